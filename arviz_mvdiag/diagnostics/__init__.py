"""The public functions, the one analysis that they share, and the wording of the verdict."""
