"""Find the redundant columns of a wide trace, with no columns x columns matrix.

Batch sums keep every linear relation between the columns and, while they outnumber the
dimensions, add none. So a few hundred of them stand in for the draws.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import computed, scan
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.moments.batch_sums import BatchSums
from arviz_mvdiag.moments.extremes import Extremes
from arviz_mvdiag.moments.products import flattened
from arviz_mvdiag.moments.rank import independent_columns
from arviz_mvdiag.moments.rounding import COARSEST, DIGIT_DRAWS, rounding_variance, varies

# With this many more batches than dimensions, no independent column looks explained by chance.
SPARE_ROWS = 64
# Columns are taken in a few hundred at a time, which keeps each factorisation small.
_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class _Rows:
    """What a stretch of some chains adds to a sketch."""

    sums: BatchSums
    extremes: Extremes
    sample: tuple[NDArray, ...]

    @classmethod
    def of(cls, block: NDArray, start: int, size: int, stride: int) -> "_Rows":
        sample = block[:, -start % stride :: stride, :-1].reshape(-1, block.shape[2] - 1)
        return cls(BatchSums.of(block, start, size), Extremes.of(block), (sample.copy(),))

    def __add__(self, later: "_Rows") -> "_Rows":
        return _Rows(
            self.sums + later.sums, self.extremes + later.extremes, self.sample + later.sample
        )


def sketch(
    trace: Trace, scaling: Scaling, columns: NDArray, dimensions: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Whether each of `columns` varies; then, of those that do, their sketches and their rounding.

    Sketches are (batch, column), centred and of length 1, with room for so many `dimensions`.
    Rounding is a share of the variance.
    """
    trace, scaling = trace.take(columns), scaling.take(columns)
    size = max(1, min(trace.size // (dimensions + SPARE_ROWS), int(trace.lengths.max())))
    rows = partial(_Rows.of, size=size, stride=max(1, trace.size // DIGIT_DRAWS))
    sums, extremes, sample = computed(trace, [partial(scan, trace, scaling, rows, _joined)])[0]
    varying = varies(extremes, scaling)
    chosen = np.flatnonzero(varying)
    centred = sums[:, chosen] - sums[:, -1:] * (sums.sum(axis=0)[chosen] / trace.size)
    squares = np.einsum("kp,kp->p", centred, centred) + np.finfo(float).tiny
    variance = squares / trace.size
    rounding = rounding_variance(variance, sample[:, chosen], scaling.take(chosen)) / variance
    return varying, centred / np.sqrt(squares), rounding


def _joined(groups: Iterable[_Rows]) -> tuple[NDArray, NDArray, NDArray]:
    groups = list(groups)
    sums = np.vstack([flattened(group.sums.total()) for group in groups])
    extremes = reduce(add, (group.extremes for group in groups)).values
    return sums, extremes, np.vstack([rows for group in groups for rows in group.sample])


class GrowingSpan:
    """An orthonormal basis of the sketches taken in so far, by Gram and Schmidt's method."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.rank = capacity, 0
        self._units = np.empty((0, 0))  # a row for each dimension
        self._weights = np.empty((0, 0))  # of the kept columns in each dimension
        self._rounding = np.empty(0)

    def take_in(self, sketches: NDArray, rounding: NDArray) -> NDArray:
        """Whether each column may add a dimension. Past the capacity, all that are left may."""
        adds = np.zeros(len(rounding), bool)
        waiting = np.arange(len(rounding))
        while len(waiting) and self.rank <= self.capacity:
            units = self._units.reshape(self.rank, len(sketches))
            along = units @ sketches
            left, weights = sketches - units.T @ along, self._weights @ along
            floor = np.minimum(rounding + self._rounding @ weights**2, 2 * COARSEST)
            fresh = np.flatnonzero(np.einsum("kp,kp->p", left, left) > floor)
            # Columns from all over a variable span it better than neighbours do.
            room = min(_AT_ONCE, self.capacity + 1 - self.rank)
            step = max(1, -(-len(fresh) // room))
            tried, rest = fresh[::step], np.delete(fresh, np.s_[::step])
            if len(tried):
                cov = left[:, tried].T @ left[:, tried]
                chosen, whitener = independent_columns(cov, floor[tried].view)
                kept = tried[chosen]
                self._grow(left[:, kept] @ whitener, weights[:, kept], whitener, rounding[kept])
                adds[waiting[kept]] = True
            waiting, sketches, rounding = waiting[rest], sketches[:, rest], rounding[rest]
        adds[waiting] = True
        return adds

    def _grow(self, units: NDArray, weights: NDArray, whitener: NDArray, rounding: NDArray) -> None:
        below = np.zeros((len(whitener), self.rank))
        self._weights = np.block([[self._weights, -weights @ whitener], [below, whitener]])
        self._units = np.vstack([self._units.reshape(self.rank, len(units)), units.T])
        self._rounding = np.append(self._rounding, rounding)
        self.rank += len(rounding)
