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
# Chains' covariances are compared if there are at most this many, with a draw for every other
# dimension. With fewer, noise hides even a chain that is three times as wide.
_MOST_COMPARED, _DRAWS_PER_DIMENSION = 64, 1 / 2
# Of the power method: enough to find an axis whose variance is a fifth more than any other's.
_ITERATIONS = 24
# This share of a covariance keeps it invertible where a chain is stuck, or columns are few.
_RIDGE = 1e-6
# So many steps show the strong factors.
_MOST_STEPS = 128
# Wandering ones, the furthest chain's, and the narrowest and the widest of any chain.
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
        (_, draws, width), length = self.sample.values.shape, self._stretch
        count = draws // (2 * length)

        def middles(values: NDArray) -> NDArray:
            pairs = values[:, : 2 * length * count].reshape(len(values), count, 2 * length, width)
            weights = np.full(length // 2, 2 / length, values.dtype)
            return weights @ pairs[:, :, length // 4 : 3 * length // 4]

        means = self.sample.by_chain(middles)
        means[length * (2 * np.arange(count) + 1) > self.sample.lengths[:, None]] = 0
        return means

    def even_steps(self) -> NDArray:
        """The (step, column) changes between pairs of neighbours in the even stretches."""
        chains, at = np.nonzero(self.is_even()[:, 1::2])
        chains, at = (x[:: -(-len(at) // _MOST_STEPS)] for x in (chains, at))
        steps = self.sample.values[chains, 2 * at + 1]
        steps -= self.sample.values[chains, 2 * at]
        return steps

    def is_even(self) -> NDArray:
        """A (chain, draw) mask of the even stretches, as far as each chain reached."""
        return ~self._is_odd & (np.arange(len(self._is_odd)) < self.sample.lengths[:, None])

    def even_grams(self, dimensions: int) -> NDArray | None:
        """The long chains' mean outer products over their even stretches, if worth comparing."""
        long = self.sample.long_chains
        even = np.flatnonzero(~self._is_odd[: self.sample.lengths[long].min()])
        if not 1 < len(long) <= _MOST_COMPARED or len(even) < _DRAWS_PER_DIMENSION * dimensions:
            return None
        rows = self.sample.values[long[:, None], even]
        return rows.mT @ rows / len(even)

    def odd_sample(self, weights: NDArray, tested: int) -> Sample:
        """The odd stretches of `chains`, along the directions that have these column `weights`."""
        lengths = self._is_odd.cumsum()[self.sample.lengths[self.chains] - 1]
        odd = self.sample.by_chain(lambda values: (values @ weights).compress(self._is_odd, axis=1))
        # Those of every block are kept until the end, and single precision is enough to grade them.
        return Sample(odd[self.chains].astype(np.float32), lengths, 1, tested)


def wandering(means: NDArray) -> NDArray:
    """Unit columns along which (chain, stretch, column) `means`, then whole chains, differ most."""
    rows = means.reshape(-1, means.shape[2])
    if len(rows) > rows.shape[1]:
        squares, axes = np.linalg.eigh(rows.T @ rows)
        leading = (axes * np.sqrt(np.abs(squares)))[:, -_WANDERING:]
    else:
        leading = rows.T @ np.linalg.eigh(rows @ rows.T)[1][:, -_WANDERING:]
    offsets = means.sum(axis=1)
    furthest = offsets[np.vecdot(offsets, offsets).argmax()]
    directions = np.column_stack([leading, furthest])
    lengths = np.linalg.norm(directions, axis=0)
    real = lengths > 1e-6 * lengths.max()
    return directions[:, real] / lengths[real]


def misshapen(covs: NDArray) -> NDArray:
    """The narrowest axis of the most misshapen of some whitened `covs`, and the widest of any."""
    covs = covs + _RIDGE * np.eye(covs.shape[1])
    stein_loss = np.trace(covs, axis1=1, axis2=2) - np.linalg.slogdet(covs)[1]
    matrices = np.concatenate([np.linalg.inv(covs[None, stein_loss.argmax()]), covs])
    matrices /= np.abs(matrices).max(axis=(1, 2), keepdims=True)
    # The power method costs far less than an eigendecomposition of each. Any uneven start will do.
    axes = np.cos(np.arange(covs.shape[1]) ** 2)[:, None]
    for _ in range(_ITERATIONS):
        axes = matrices @ axes
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    variances = axes[1:].mT @ covs @ axes[1:]
    return axes[[0, 1 + variances.argmax()], :, 0].T
