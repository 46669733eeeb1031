"""Labelled input -> checked numeric blocks with column labels."""
