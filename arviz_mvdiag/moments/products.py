"""Matrix routines that the estimators share. Rows have shape (chain, row, column)."""

from math import prod

import numpy as np
from numpy.typing import NDArray

# Few columns are multiplied in pieces of so many rows. Those stay in the fastest cache, and BLAS
# takes them as they lie. Their many products also make `matmul` give up Python's lock.
_THIN, _PIECE = 64, 256


def cross(left: NDArray, right: NDArray) -> NDArray:
    """The sum of left[c, k] right[c, k]' over chains c and rows k."""
    chains, rows, width = left.shape
    if width < _THIN and rows >= 4 * _PIECE:
        whole = rows - rows % _PIECE
        lefts, rights = (x[:, :whole].reshape(chains, -1, _PIECE, width) for x in (left, right))
        return (lefts.mT @ rights).sum(axis=(0, 1)) + cross(left[:, whole:], right[:, whole:])
    # Flattening several chains of strided rows would copy them.
    if chains > 1 and rows >= max(32, width // 2):
        return (left.mT @ right).sum(axis=0)
    return flattened(left).T @ flattened(right)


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
