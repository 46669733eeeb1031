"""Sums over the draws that merge across blocks, and the dimensions that they reveal."""
