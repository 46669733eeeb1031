"""Moments in, the long-run covariance Sigma out."""
