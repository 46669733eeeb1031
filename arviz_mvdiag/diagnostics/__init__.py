"""The public functions, and the deciding and wording of the verdict."""
