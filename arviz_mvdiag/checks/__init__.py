"""Checks for the faults that a determinant averages away: arrays in, `Fault`s out."""
