"""Feed a trace to a summary, block by block, in memory or on Dask."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.threads import one_blas_thread, side_by_side
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.variable import Variable, as_index

_BLOCK_BYTES = 2**22  # stays in the cache, and outweighs Python's cost per block
_WIDE_BLOCK_BYTES = 2**24
_TASK_BYTES = 2**24  # outweighs Dask's cost per task
_NARROW = 64  # columns, whose long chains are then read side by side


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
    reads = (partial(read, 0, *(v.values[at, :end] for v in variables)) for at, end in groups)
    if trace.width <= _NARROW and 8 * trace.width * trace.lengths.min() > _BLOCK_BYTES:
        return finish(side_by_side(list(reads)))
    return finish(map(operator.call, reads))


def computed(trace: Trace, scans: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    """The results of some calls of `scan` on parts of `trace`, made side by side.

    On Dask they share one reading of each chunk.
    """
    if trace.is_lazy:
        import dask

        with one_blas_thread():
            return iter(dask.compute(*(call() for call in scans), traverse=False))
    return side_by_side(scans)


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
            total = summary(0)
            for at in range(step, length, step):  # `reduce` would hold on to the last two terms
                total += summary(at)
        return total


def _block_rows(width: int) -> int:
    """Rows that fit the cache, or for wide traces enough to outweigh the p x p bookkeeping."""
    row = 8 * (width + 1)
    return max(_BLOCK_BYTES // row, min(width**2 // 24, _WIDE_BLOCK_BYTES // row))


def _groups(lengths: NDArray, rows: int, step: int) -> Iterator[tuple[slice | NDArray, int]]:
    """Chains of one length, shortest first: about `rows` draws in all, or else `step` chains."""
    order = lengths.argsort(kind="stable")
    for first, stop in pairwise([0, *np.flatnonzero(np.diff(lengths[order])) + 1, len(order)]):
        length = int(lengths[order[first]])
        count = max(1, rows // length // step) * step
        for start in range(first, stop, count):
            yield as_index(order[start : min(start + count, stop)]), length


class ChainStack:
    """(chain, row, column) arrays of the groups of a scan as one, with the chains in order.

    A row stands for `size` draws. Shorter chains end in rows of zeros.
    """

    def __init__(self, lengths: NDArray, size: int) -> None:
        self._order, self._filled = lengths.argsort(kind="stable"), 0
        self._shape = len(lengths), -(-int(lengths.max()) // size)

    def add(self, group: NDArray) -> None:
        """Put the next group in its place, so that it need not be kept."""
        if len(group) == len(self._order):
            self.rows = group
            return
        if not self._filled:
            self.rows = np.zeros((*self._shape, group.shape[2]))
        chains = self._order[self._filled : self._filled + len(group)]
        self.rows[as_index(chains), : group.shape[1]] = group
        self._filled += len(group)


def stack_chains(groups: Iterable[NDArray], lengths: NDArray, size: int) -> NDArray:
    """The `ChainStack` of some `groups`."""
    stack = ChainStack(lengths, size)
    for group in groups:
        stack.add(group)
    return stack.rows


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
        step = max(1, rows // len(lengths[chains]) // read.align) * read.align
        pieces = [
            array[chains, :length].rechunk((-1, step, *array.shape[2:])).to_delayed(False).ravel()
            for array in arrays
        ]
        parts = [task(at * step, *row) for at, row in enumerate(zip(*pieces, strict=True))]
        while len(parts) > 1:
            parts = [reduce(operator.add, parts[at : at + 2]) for at in range(0, len(parts), 2)]
        totals += parts
    return dask.delayed(finish)(totals)
