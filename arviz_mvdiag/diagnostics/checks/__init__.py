"""Checks for the faults that a determinant averages away. Each yields its findings, worst first."""
