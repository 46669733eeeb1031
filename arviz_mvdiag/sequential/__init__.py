"""Judging a run as it grows."""
