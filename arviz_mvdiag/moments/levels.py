"""The covariances of batch means at lags 0 and 1, from the products of their sums."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.moments.lag_products import Rung, rungs_of


class Levels(NamedTuple):
    """For each batch `size`: that size times the covariances of the batch means, C0 and C1."""

    size: NDArray
    pairs: NDArray
    cov: NDArray
    lag_cov: NDArray
    ends: tuple[NDArray, ...]  # each chain's first and last sums, or rows with the same products

    def take(self, chosen: Sequence[int]) -> "Levels":
        """A copy of some of them."""
        arrays = (field.take(chosen, axis=0) for field in self[:-1])
        return Levels._make([*arrays, tuple(self.ends[at] for at in chosen)])

    def tilt(self, at: int) -> NDArray:
        """T: the later members of the pairs have covariance C0 + T, and the earlier C0 - T."""
        first, last = self.ends[at][:, 0], self.ends[at][:, 1]
        return (last.T @ last - first.T @ first) / (2 * self.size[at] * self.pairs[at])


def levels(
    squares: NDArray,
    rungs: Iterator[Rung],
    cross: Callable,
    size: int,
    lengths: NDArray,
    fewest: float,
) -> Levels:
    """(1) The level of the first `size`, then each of its doublings that has `fewest` pairs.

    `squares` are those of the smallest sums. Each chain's two end batches count half at lag 0, as
    in Burg's method. That keeps the fitted autoregression stable, and unbiased on short chains.
    """
    sizes = size << np.arange(max(1, int(lengths.max()) // size // 2).bit_length())
    in_ends = np.minimum(sizes[:, None], lengths) + (lengths - 1) % sizes[:, None] + 1
    weights = lengths.sum() - in_ends.sum(axis=1) / 2
    count = max(1, int(np.count_nonzero(weights >= fewest * sizes)))
    (covs, lag_covs), every_end = np.empty((2, count, *squares.shape)), []
    for at, (lag, gain, ends) in enumerate(islice(rungs, count)):
        covs[at], lag_covs[at] = squares - cross(ends, ends) / 2, lag
        squares = squares + gain
        every_end.append(ends)
    sizes, weights = sizes[:count], weights[:count]
    np.divide(covs.T, weights, out=covs.T)
    np.divide(lag_covs.T, weights, out=lag_covs.T)
    return Levels(sizes, weights / sizes, covs, lag_covs, tuple(every_end))


def levels_of_sums(
    sums: NDArray, cross: Callable, size: int, lengths: NDArray, fewest: float
) -> Levels:
    """Those of centred (chain, batch, column) `sums` of `size` draws."""
    rungs = rungs_of(sums, (lengths - 1) // size, cross)
    return levels(cross(sums, sums), rungs, cross, size, lengths, fewest)
