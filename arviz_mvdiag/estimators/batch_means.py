"""Textbook batch means, and a batch size for the windowed methods."""

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.moments.batch_sums import regroup
from arviz_mvdiag.moments.products import square


def batch_means(sums: NDArray, size: int, lengths: NDArray) -> NDArray:
    """Sigma from (chain, batch, column) sums of centred draws. Incomplete batches are dropped."""
    complete = sums[np.arange(sums.shape[1]) < lengths[:, None] // size]
    return square(complete) / (size * (len(complete) - 1))


def shortest_batch(lengths: NDArray, p: int) -> int:
    """Where `choose_batch_size` starts: a power of two near the cube root of all the draws."""
    limit = min(np.cbrt(lengths.sum()), lengths.mean() / 4, lengths.sum() / (8 * p))
    return 2 ** int(np.log2(max(limit, 1)) + 1e-9)


def choose_batch_size(sums: NDArray, size: int, lengths: NDArray) -> int:
    """Double `size` for as long as the bias that it removes outweighs the error that it adds.

    `sums` are of whitened draws, so the choice is the same after any affine map of the columns.
    """
    p = sums.shape[2]

    def mean_variance(sums: NDArray, size: int) -> float:
        complete = np.arange(sums.shape[1]) < lengths[:, None] // size
        return np.einsum("ckp,ckp->ck", sums, sums)[complete].mean() / size

    variance = mean_variance(sums, size)
    while (batches := (lengths // (2 * size)).sum()) >= 2 * p + 16:
        sums = regroup(sums, 2)
        longer = mean_variance(sums, 2 * size)
        # The bias halves with each doubling. The error is that of one entry, or of the determinant.
        if 2 * abs(longer - variance) <= longer * max(np.sqrt(1 / batches), p / (2 * batches)):
            break
        size, variance = 2 * size, longer
    return size
