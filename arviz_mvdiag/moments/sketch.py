"""Find the redundant columns of a wide trace, with no columns x columns matrix.

Batch sums keep every linear relation between the columns and, while they outnumber the
dimensions, add none. So a few hundred of them stand in for the draws.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import sgetrf

from arviz_mvdiag.draws.blocks import computed, scan
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.threads import one_blas_thread
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.moments.batch_sums import BatchSums
from arviz_mvdiag.moments.extremes import Extremes
from arviz_mvdiag.moments.products import flattened, square
from arviz_mvdiag.moments.rank import FAINT, independent_columns
from arviz_mvdiag.moments.rounding import COARSEST, DIGIT_DRAWS, rounding_variance, varies

# With this many more batches than dimensions, no independent column looks explained by chance.
SPARE_ROWS = 64
# A stuck chain's batches are all alike, so each row adds up batches from distant parts of the run.
_BATCHES_PER_ROW = 3
# Columns are taken in a few hundred at a time, which keeps each factorisation small.
_AT_ONCE = 256
# They are read as many at a time, or more if so many values of a sketch still fit the cache.
_VALUES_AT_ONCE = 2**18
# Random directions outside the span cheaply measure what is left of a column, to a factor of 4.
_PROBES, _PROBE_ERROR = 32, 4
# A pivot gives a column's unexplained share to about this factor, with its sources' rounding.
_PIVOT_ERROR = 100


class Sketch(NamedTuple):
    """Some varying `columns`, as (batch, column) `rows`, centred and of length 1.

    `rounding` is a share of the variance, and at least a thousand times what the rows lose by being
    in single precision. A column that is not `lively` seldom moves: it fills so few rows that it
    may match another by chance.
    """

    columns: NDArray
    rows: NDArray
    rounding: NDArray
    sd: NDArray
    lively: NDArray

    @classmethod
    def joined(cls, parts: Iterable["Sketch"]) -> "Sketch":
        """Side by side."""
        return cls(*map(np.hstack, zip(*parts, strict=True)))

    def take(self, chosen: NDArray | slice) -> "Sketch":
        """Those at some positions, or under a mask."""
        return Sketch(*(field[..., chosen] for field in self))

    def among(self, columns: NDArray) -> "Sketch":
        """Those of `columns` that are here."""
        return self.take(np.isin(self.columns, columns))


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


def sketch(trace: Trace, scaling: Scaling, columns: NDArray, dimensions: int) -> Sketch:
    """Of those `columns` that vary, in their order, with room for so many `dimensions`."""
    count = dimensions + SPARE_ROWS
    size = max(1, min(trace.size // (_BATCHES_PER_ROW * count), int(trace.lengths.max())))
    rows = partial(_Rows.of, size=size, stride=max(1, trace.size // DIGIT_DRAWS))

    def scanned(part: NDArray) -> Any:
        ascending, given = np.unique(part, return_inverse=True)
        own = scaling.take(ascending)
        finish = partial(_finished, columns=part, given=given, scaling=own, count=count)
        return scan(trace.take(ascending), own, rows, finish)

    parts = _parts(trace, columns, max(_AT_ONCE, _VALUES_AT_ONCE // count))
    return Sketch.joined(computed(trace, [partial(scanned, part) for part in parts]))


def _parts(trace: Trace, columns: NDArray, size: int) -> Iterator[NDArray]:
    """At most `size` at a time. Dask reads all that lies between them, so there none is far off."""
    is_wide = np.array(trace.widths)[trace.owners[columns]] > size
    stretch = np.where(is_wide & trace.is_lazy, columns // size, -1)
    for near in np.split(columns, np.flatnonzero(np.diff(stretch)) + 1):
        yield from np.array_split(near, -(-len(near) // size))


def _finished(
    groups: Iterable[_Rows], columns: NDArray, given: NDArray, scaling: Scaling, count: int
) -> Sketch:
    """The sketch of `columns`, which the `groups` of chains hold at the `given` positions."""
    groups = list(groups)
    moving = varies(reduce(add, (group.extremes for group in groups)).values, scaling)[given]
    chosen = given[moving]
    sample = np.vstack([rows for group in groups for rows in group.sample])[:, chosen]
    sums = _folded(np.vstack([flattened(group.sums.total()) for group in groups]), count)
    totals, scaling = sums.sum(axis=0), scaling.take(chosen)
    sums -= sums[:, -1:] * (totals / totals[-1])
    squares = np.einsum("kp,kp->p", sums, sums) + np.finfo(float).tiny
    sums /= np.sqrt(squares)
    variance = squares[chosen] / totals[-1]
    return Sketch(
        columns[moving],
        sums.astype(np.float32).T[chosen].T,
        rounding_variance(variance, sample, scaling) / variance,
        np.sqrt(variance) * scaling.unit,
        np.count_nonzero(np.diff(sample, axis=0), axis=0) > 2,
    )


def doubtful_columns(sketch: Sketch) -> NDArray:
    """The lively columns that earlier ones may explain.

    Elimination in single precision shows that at a tenth of the cost of a `GrowingSpan`. In rows of
    unit variance, the square of pivot k is about k times its column's unexplained share.
    """
    columns, rows, rounding, _, _ = sketch if sketch.lively.all() else sketch.take(sketch.lively)
    shares = np.zeros(len(columns))
    if len(columns):
        with one_blas_thread():  # SciPy's threads would fight NumPy's for the cores
            pivots = sgetrf(rows)[0].diagonal()
        shares[: len(pivots)] = len(rows) * pivots**2 / np.arange(1, len(pivots) + 1)
    return columns[shares <= FAINT + _PIVOT_ERROR * rounding]


def _folded(rows: NDArray, count: int) -> NDArray:
    """At most `count` rows, to which any later ones are added in turn."""
    for start in range(count, len(rows), count):
        rows[: min(count, len(rows) - start)] += rows[start : start + count]
    return rows[:count]


class GrowingSpan:
    """An orthonormal basis of the sketches taken in so far, by Gram and Schmidt's method."""

    def __init__(self, capacity: int, rows: int) -> None:
        self.capacity, self.rank = capacity, 0
        self.columns = np.empty(0, int)  # those kept
        self._units = np.zeros((capacity + 1, rows))  # a row for each dimension
        self._weights = np.zeros((capacity + 1, capacity + 1))  # of the kept columns in each
        self._rounding = np.empty(capacity + 1)
        self._probes = np.random.default_rng(0).standard_normal((_PROBES, rows))

    def take_in(self, sketch: Sketch) -> NDArray:
        """Whether each column may add a dimension. Past the capacity, all that are left may."""
        sketches, rounding = sketch.rows, sketch.rounding
        adds, waiting = np.zeros(len(rounding), bool), np.ones(len(rounding), bool)
        while self.rank <= self.capacity and waiting.any():
            left = ((self._probes[:, : len(sketches)] @ sketches) ** 2).mean(axis=0)
            waiting &= _PROBE_ERROR * left > rounding
            # Columns from all over a variable span it better than neighbours do.
            tried = np.flatnonzero(waiting)[:: max(1, -(-waiting.sum() // _AT_ONCE))]
            kept, untried = self._grow(sketches[:, tried], rounding[tried])
            self.columns = np.r_[self.columns, sketch.columns[tried[kept]]]
            adds[tried[kept]], waiting[np.delete(tried, untried)] = True, False
        return adds | waiting

    def outside(self, sketches: NDArray, rounding: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """What the span leaves of each column, what rounding could leave, and the weights used."""
        old = slice(self.rank)
        units = self._units[old, : len(sketches)]
        along = units @ sketches
        left, weights = sketches - units.T @ along, self._weights[old, old] @ along
        return left, np.minimum(rounding + self._rounding[old] @ weights**2, 2 * COARSEST), weights

    def _grow(self, sketches: NDArray, rounding: NDArray) -> tuple[NDArray, NDArray]:
        """Add those outside the span by more than rounding. Say which, and which found no room."""
        old, (left, floor, weights) = slice(self.rank), self.outside(sketches, rounding)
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
