"""Matrix routines that the estimators share. Rows have shape (chain, row, column)."""

from math import prod

import numpy as np
from numpy.typing import NDArray

# For fewer columns `matmul` keeps Python's lock, however long. `dot` does not, but needs a copy.
_THIN = 23


def cross(left: NDArray, right: NDArray) -> NDArray:
    """The sum of left[c, k] right[c, k]' over chains c and rows k."""
    # Flattening several chains of strided rows would copy them.
    if len(left) > 1 and left.shape[1] >= max(32, left.shape[2] // 2):
        return (left.mT @ right).sum(axis=0)
    left, right = flattened(left), flattened(right)
    if left.shape[1] < _THIN < len(left) // _THIN:
        return np.dot(np.asfortranarray(left).T, np.asfortranarray(right))
    return left.T @ right


def own_products(left: NDArray, right: NDArray) -> NDArray:
    """The diagonal of `cross`: each column with itself."""
    return np.einsum("ckp,ckp->p", left, right)


def square(rows: NDArray) -> NDArray:
    """``cross(rows, rows)``, at half the cost."""
    flat = flattened(rows)
    return np.dot(flat.T, flat)


def flattened(rows: NDArray) -> NDArray:
    """The rows of all chains, one after another."""
    return rows.reshape(prod(rows.shape[:-1]), rows.shape[-1])


def invert_lower(lower: NDArray) -> NDArray:
    """The inverse of triangular matrices, by halves, which NumPy's general inverse cannot use."""
    half = lower.shape[-1] // 2
    if half < 16:
        return np.linalg.inv(lower)
    inverse = np.zeros_like(lower)
    inverse[..., :half, :half] = first = invert_lower(lower[..., :half, :half])
    inverse[..., half:, half:] = second = invert_lower(lower[..., half:, half:])
    inverse[..., half:, :half] = -second @ lower[..., half:, :half] @ first
    return inverse
