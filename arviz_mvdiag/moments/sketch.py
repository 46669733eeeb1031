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
from arviz_mvdiag.moments.products import flattened, square
from arviz_mvdiag.moments.rank import independent_columns
from arviz_mvdiag.moments.rounding import COARSEST, DIGIT_DRAWS, rounding_variance, varies

# With this many more batches than dimensions, no independent column looks explained by chance.
SPARE_ROWS = 64
# A stuck chain's batches are all alike, so each row adds up batches from distant parts of the run.
_BATCHES_PER_ROW = 3
# Columns are taken in a few hundred at a time, which keeps each factorisation small.
_AT_ONCE = 256
# Random directions outside the span cheaply measure what is left of a column, to a factor of 4.
_PROBES, _PROBE_ERROR = 32, 4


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
    ascending, given = np.unique(columns, return_inverse=True)
    trace, scaling = trace.take(ascending), scaling.take(ascending)
    size = trace.size // (_BATCHES_PER_ROW * (dimensions + SPARE_ROWS))
    size = max(1, min(size, int(trace.lengths.max())))
    rows = partial(_Rows.of, size=size, stride=max(1, trace.size // DIGIT_DRAWS))
    sums, extremes, sample = computed(trace, [partial(scan, trace, scaling, rows, _joined)])[0]
    varying, sums = varies(extremes, scaling), _folded(sums, dimensions + SPARE_ROWS)
    chosen = given[varying[given]]
    centred = sums[:, chosen] - sums[:, -1:] * (sums.sum(axis=0)[chosen] / trace.size)
    squares = np.einsum("kp,kp->p", centred, centred) + np.finfo(float).tiny
    variance = squares / trace.size
    rounding = rounding_variance(variance, sample[:, chosen], scaling.take(chosen)) / variance
    return varying[given], centred / np.sqrt(squares), rounding


def _folded(rows: NDArray, count: int) -> NDArray:
    """At most `count` rows, to which any later ones are added in turn."""
    for start in range(count, len(rows), count):
        rows[: min(count, len(rows) - start)] += rows[start : start + count]
    return rows[:count]


def _joined(groups: Iterable[_Rows]) -> tuple[NDArray, NDArray, NDArray]:
    groups = list(groups)
    sums = np.vstack([flattened(group.sums.total()) for group in groups])
    extremes = reduce(add, (group.extremes for group in groups)).values
    return sums, extremes, np.vstack([rows for group in groups for rows in group.sample])


class GrowingSpan:
    """An orthonormal basis of the sketches taken in so far, by Gram and Schmidt's method."""

    def __init__(self, capacity: int, rows: int) -> None:
        self.capacity, self.rank = capacity, 0
        self._units = np.zeros((capacity + 1, rows))  # a row for each dimension
        self._weights = np.zeros((capacity + 1, capacity + 1))  # of the kept columns in each
        self._rounding = np.empty(capacity + 1)
        self._probes = np.random.default_rng(0).standard_normal((_PROBES, rows))

    def take_in(self, sketches: NDArray, rounding: NDArray) -> NDArray:
        """Whether each column may add a dimension. Past the capacity, all that are left may."""
        adds, waiting = np.zeros(len(rounding), bool), np.ones(len(rounding), bool)
        while self.rank <= self.capacity and waiting.any():
            left = ((self._probes[:, : len(sketches)] @ sketches) ** 2).mean(axis=0)
            waiting &= _PROBE_ERROR * left > rounding
            # Columns from all over a variable span it better than neighbours do.
            tried = np.flatnonzero(waiting)[:: max(1, -(-waiting.sum() // _AT_ONCE))]
            kept, untried = self._grow(sketches[:, tried], rounding[tried])
            adds[tried[kept]], waiting[np.delete(tried, untried)] = True, False
        return adds | waiting

    def _grow(self, sketches: NDArray, rounding: NDArray) -> tuple[NDArray, NDArray]:
        """Add those outside the span by more than rounding. Say which, and which found no room."""
        old = slice(self.rank)
        units = self._units[old, : len(sketches)]
        along = units @ sketches
        left, weights = sketches - units.T @ along, self._weights[old, old] @ along
        floor = np.minimum(rounding + self._rounding[old] @ weights**2, 2 * COARSEST)
        outside = np.flatnonzero(np.einsum("kp,kp->p", left, left) > floor)
        fresh, untried = np.split(outside, [self.capacity + 1 - self.rank])
        if not len(fresh):
            return fresh, untried
        chosen, whitener = independent_columns(square(left[:, fresh]), floor[fresh].view)
        kept, new = fresh[chosen], slice(self.rank, self.rank + len(chosen))
        self._units[new, : len(sketches)] = whitener.T @ left[:, kept].T
        self._weights[old, new], self._weights[new, new] = -weights[:, kept] @ whitener, whitener
        self._probes -= self._probes @ self._units[new].T @ self._units[new]
        self._rounding[new], self.rank = rounding[kept], new.stop
        return kept, untried
