"""Feed a trace to a summary, block by block, in memory or on Dask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.variable import Variable

_BLOCK_BYTES = 2**20  # fits a core's cache
_WIDE_BLOCK_BYTES = 40 * 2**20
_TASK_BYTES = 2**24  # outweighs Dask's cost per task


def scan(
    trace: Trace,
    scaling: Scaling,
    summarise: Callable[[NDArray, int], Any],
    finish: Callable[[Iterable[Any]], Any],
    align: int = 1,
) -> Any:
    """``finish`` of the summaries of the groups of chains. On Dask it waits for `computed`.

    ``summarise(block, start)`` gets a scaled (chain, draw, column + 1) array, whose last column is
    1 and whose first draw is number `start`, a multiple of `align`. Summaries of consecutive
    blocks are joined with ``+``. The walkers of an ensemble always share a block.
    """
    variables = trace.trimmed().variables
    together = len(trace.lengths) if trace.ensemble else 1
    if trace.is_lazy:
        read = _Reader(_outlines(variables), scaling, summarise, align)
        return _scan_lazily(trace.lengths, variables, read, finish, together)
    read = _Reader(variables, scaling, summarise, align)
    groups = _groups(trace.lengths, _block_rows(trace.width), together)
    return finish(read(0, *(v.values[chains, :end] for v in variables)) for chains, end in groups)


def computed(trace: Trace, scans: Iterable[Any]) -> list[Any]:
    """The results of some scans of `trace`. On Dask they share one reading of each chunk."""
    if not trace.is_lazy:
        return list(scans)
    import dask

    return list(dask.compute(*scans, traverse=False))


def read_block(
    variables: Sequence[Variable], pieces: Sequence[NDArray], scaling: Scaling
) -> NDArray:
    """One block, from a (chain, draw, ...) piece of each variable."""
    shape, width = pieces[0].shape[:2], len(scaling.origin)
    # Narrow variables are written fastest down columns, and wide ones along rows.
    if by_column := width < 16 * len(variables):
        block = np.empty((width + 1, *shape)).transpose(1, 2, 0)
    else:
        block = np.empty((*shape, width + 1))
    block[..., width] = 1
    start = 0
    for variable, piece in zip(variables, pieces, strict=True):
        columns = slice(start, start := start + variable.width)
        values, origin = variable.columns(piece), scaling.origin[columns]
        if values.dtype.kind in "iu" and 2**53 < np.abs(origin).max() < 2**63:
            # Floats would round these integers, but can hold their differences.
            values, origin = values.astype(np.int64), origin.astype(np.int64)
        if by_column:
            np.subtract(values.T, origin[:, None, None], block.T[columns])
        else:
            np.subtract(values, origin, block[..., columns])
    if (scaling.unit != 1).any():
        block /= np.append(scaling.unit, 1)
    return block


@dataclass(frozen=True, eq=False)
class _Reader:
    """Summarises a (chain, draw, ...) piece of each variable, a block at a time."""

    variables: Sequence[Variable]
    scaling: Scaling
    summarise: Callable[[NDArray, int], Any]
    align: int

    def __call__(self, start: int, *pieces: NDArray) -> Any:
        chains, length = pieces[0].shape[:2]
        count = -(-chains * length // _block_rows(len(self.scaling.origin)))
        step = -(-length // (count * self.align)) * self.align

        def summary(at: int) -> Any:
            parts = [piece[:, at : at + step] for piece in pieces]
            return self.summarise(read_block(self.variables, parts, self.scaling), start + at)

        # Non-finite draws show in the summary, where they are reported by name.
        with np.errstate(invalid="ignore", over="ignore"):
            return reduce(add, map(summary, range(0, length, step)))


def _block_rows(width: int) -> int:
    """Rows that fit the cache, or for wide traces enough to outweigh the p x p bookkeeping."""
    row = 8 * (width + 1)
    return max(_BLOCK_BYTES // row, min(width**2 // 24, _WIDE_BLOCK_BYTES // row))


def _groups(lengths: NDArray, rows: int, step: int) -> Iterator[tuple[slice, int]]:
    """Neighbouring chains of one length: about `rows` draws in all, or else `step` chains."""
    for first, stop in pairwise([0, *np.flatnonzero(np.diff(lengths)) + 1, len(lengths)]):
        length = int(lengths[first])
        count = max(1, rows // length // step) * step
        for start in range(first, stop, count):
            yield slice(start, min(start + count, stop)), length


def _outlines(variables: Sequence[Variable]) -> list[Variable]:
    """Each variable's description, without the values that a task must not carry along."""
    return [
        replace(v, values=np.empty((0, 0, *v.values.shape[2:])), element_labels=None)
        for v in variables
    ]


def _scan_lazily(
    lengths: NDArray,
    variables: Sequence[Variable],
    read: _Reader,
    finish: Callable[[Iterable[Any]], Any],
    together: int,
) -> Any:
    import dask
    import dask.array as da

    arrays = [da.asarray(variable.values) for variable in variables]
    width = len(read.scaling.origin)
    rows = max(_TASK_BYTES // (8 * width), _block_rows(width))
    largest = max(arrays, key=lambda array: array.nbytes)
    task, totals = dask.delayed(read.__call__), []
    for chains, length in _groups(lengths, rows, max(together, largest.chunksize[0])):
        step = max(1, rows // (chains.stop - chains.start) // read.align) * read.align
        pieces = [
            array[chains, :length].rechunk((-1, step, *array.shape[2:])).to_delayed(False).ravel()
            for array in arrays
        ]
        parts = [task(at * step, *row) for at, row in enumerate(zip(*pieces, strict=True))]
        while len(parts) > 1:
            parts = [reduce(add, parts[at : at + 2]) for at in range(0, len(parts), 2)]
        totals += parts
    return dask.delayed(finish)(totals)
