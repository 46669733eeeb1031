"""Combinations of the columns in which a fault may hide, though no single column shows it.

A search among many directions always finds one that looks faulty. So each chain is cut into
stretches: directions are chosen on the even ones, and tested on the odd ones.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.sample import Sample

# In all chains. Each is then many effective draws long, and a short fault still spans both kinds.
_STRETCHES = 64
# The directions in which stretches differ most that are tested.
_WANDERING = 2
# Chains' covariances are compared if there are at most this many, each with 2 draws a dimension.
_MOST_COMPARED, _DRAWS_PER_DIMENSION = 8, 2
# Wandering ones, the furthest chain's, and one chain's widest and narrowest.
MOST_DIRECTIONS = _WANDERING + 3


@dataclass(frozen=True, eq=False)
class Halves:
    """The even and odd stretches of a sample."""

    sample: Sample

    @cached_property
    def _stretch(self) -> int:
        """The draws in each: a multiple of four."""
        per_chain = max(2, _STRETCHES // len(self.sample.lengths))
        return 4 * max(1, self.sample.values.shape[1] // (4 * per_chain))

    @cached_property
    def _is_odd(self) -> NDArray:
        return np.arange(self.sample.values.shape[1]) // self._stretch % 2 == 1

    @cached_property
    def chains(self) -> NDArray:
        """Those that are long enough to have an odd stretch."""
        return np.flatnonzero(self.sample.lengths > self._stretch)

    def even_means(self) -> NDArray:
        """The (chain, stretch, column) means of the even stretches, and 0 past a chain's end.

        Only the middle half of each is used, so that it is not correlated with its neighbours.
        """
        values, length = self.sample.values, self._stretch
        count = values.shape[1] // (2 * length)
        pairs = values[:, : 2 * length * count].reshape(
            len(values), count, 2 * length, values.shape[2]
        )
        weights = np.full(length // 2, 2 / length, values.dtype)
        means = weights @ pairs[:, :, length // 4 : 3 * length // 4]
        return (
            means * (length * (2 * np.arange(count) + 1) <= self.sample.lengths[:, None])[..., None]
        )

    def even_grams(self, most_dimensions: int) -> NDArray | None:
        """Each chain's mean outer product over its even stretches, if they can be compared."""
        lengths = self.sample.lengths
        even = np.flatnonzero(~self._is_odd[: lengths.min()])
        if (
            not 1 < len(lengths) <= _MOST_COMPARED
            or len(even) < _DRAWS_PER_DIMENSION * most_dimensions
        ):
            return None
        rows = self.sample.values.take(even, axis=1)
        return rows.mT @ rows / len(even)

    def odd_sample(self, weights: NDArray, tested: int) -> Sample:
        """The odd stretches of `chains`, along the directions that have these column `weights`."""
        lengths = self._is_odd.cumsum()[self.sample.lengths[self.chains] - 1]
        values = self.sample.values
        return Sample((values @ weights)[self.chains].compress(self._is_odd, 1), lengths, 1, tested)


def wandering(means: NDArray) -> NDArray:
    """Unit columns along which (chain, stretch, column) `means`, then whole chains, differ most."""
    rows = means.reshape(-1, means.shape[2])
    if len(rows) > rows.shape[1]:
        leading = np.linalg.eigh(rows.T @ rows)[1][:, -_WANDERING:]
    else:
        leading = rows.T @ np.linalg.eigh(rows @ rows.T)[1][:, -_WANDERING:]
    offsets = means.sum(axis=1)
    furthest = offsets[np.vecdot(offsets, offsets).argmax()]
    directions = np.column_stack([leading, furthest])
    lengths = np.linalg.norm(directions, axis=0)
    real = lengths > 1e-6 * lengths.max()
    return directions[:, real] / lengths[real]


def misshapen(covs: NDArray) -> NDArray:
    """The narrowest and widest axes of the whitened covariance least like the identity."""
    stein_loss = np.trace(covs, axis1=1, axis2=2) - np.linalg.slogdet(covs)[1]
    return np.linalg.eigh(covs[stein_loss.argmax()])[1][:, [0, -1]]
