"""Feed a trace to a summary, block by block, in memory or on Dask."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.units import Units
from arviz_mvdiag.draws.variable import Variable

Summary = TypeVar("Summary")
Summarise = Callable[[NDArray, int], Summary]

_BLOCK_BYTES = 2**20
_WIDE_BLOCK_BYTES = 40 * 2**20
_TASK_BYTES = 2**24


def scan(trace: Trace, units: Units, summarise: Summarise, align: int = 1) -> Iterator[Any]:
    """Yield a summary of each group of chains, in order.

    ``summarise(block, start)`` gets a (chain, draw, column + 1) array in `units`, whose last column
    is 1 and whose first draw is number `start`, a multiple of `align`. It must not keep the block.
    Summaries of consecutive blocks are joined with ``+``.
    """
    if trace.is_lazy:
        yield from _scan_lazily(trace, units, summarise, align)
        return
    for chains, length in _groups(trace.lengths, _block_rows(trace.width)):
        pieces = [variable.values[chains, :length] for variable in trace.variables]
        yield _summarise_pieces(trace.variables, units, summarise, align, 0, *pieces)


def read_block(variables: Sequence[Variable], pieces: Sequence[NDArray], units: Units) -> NDArray:
    """One block, from a (chain, draw, ...) piece of each variable."""
    shape, width = pieces[0].shape[:2], len(units.origin)
    # Narrow variables are written fastest down columns, and wide ones along rows.
    if by_column := width < 16 * len(variables):
        block = np.empty((width + 1, *shape)).transpose(1, 2, 0)
    else:
        block = np.empty((*shape, width + 1))
    block[..., width] = 1
    start = 0
    for variable, piece in zip(variables, pieces, strict=True):
        columns = slice(start, start := start + variable.width)
        if by_column:
            np.subtract(
                variable.columns(piece).T, units.origin[columns, None, None], block.T[columns]
            )
        else:
            np.subtract(variable.columns(piece), units.origin[columns], block[..., columns])
    if (units.unit != 1).any():
        block /= np.append(units.unit, 1)
    return block


def _block_rows(width: int) -> int:
    """Rows that fit the cache, or for wide traces enough to outweigh the p x p bookkeeping."""
    row = 8 * (width + 1)
    return max(_BLOCK_BYTES // row, min(width**2 // 24, _WIDE_BLOCK_BYTES // row))


def _groups(lengths: NDArray, rows: int, step: int = 1) -> Iterator[tuple[slice, int]]:
    """Neighbouring chains of one length: about `rows` draws in all, or else `step` chains."""
    for first, stop in pairwise([0, *np.flatnonzero(np.diff(lengths)) + 1, len(lengths)]):
        length = int(lengths[first])
        count = max(1, rows // length // step) * step
        for start in range(first, stop, count):
            yield slice(start, min(start + count, stop)), length


def _summarise_pieces(
    variables: Sequence[Variable],
    units: Units,
    summarise: Summarise,
    align: int,
    start: int,
    *pieces: NDArray,
) -> Any:
    chains, length = pieces[0].shape[:2]
    count = -(-chains * length // _block_rows(len(units.origin)))
    step = -(-length // (count * align)) * align
    blocks = (
        (read_block(variables, [piece[:, at : at + step] for piece in pieces], units), start + at)
        for at in range(0, length, step)
    )
    # Non-finite draws show in the summary, where they are reported by name.
    with np.errstate(invalid="ignore", over="ignore"):
        return reduce(add, (summarise(*block) for block in blocks))


def _scan_lazily(trace: Trace, units: Units, summarise: Summarise, align: int) -> tuple[Any, ...]:
    """Run the same blocks as Dask tasks, in one computation that reads each chunk once."""
    import dask
    import dask.array as da

    arrays = [da.asarray(variable.values) for variable in trace.variables]
    # Tasks get the description of each variable, without its values.
    outlines = [
        replace(v, values=np.empty((0, 0, *v.values.shape[2:])), ticks=list)
        for v in trace.variables
    ]

    def task(start: int, *pieces: NDArray) -> Any:
        return _summarise_pieces(outlines, units, summarise, align, start, *pieces)

    rows = max(_TASK_BYTES // (8 * trace.width), _block_rows(trace.width))
    largest = max(arrays, key=lambda array: array.nbytes)
    totals = []
    for chains, length in _groups(trace.lengths, rows, largest.chunksize[0]):
        step = max(1, rows // (chains.stop - chains.start) // align) * align
        pieces = [
            array[chains, :length].rechunk((-1, step, *array.shape[2:])).to_delayed(False).ravel()
            for array in arrays
        ]
        parts = [
            dask.delayed(task)(index * step, *row)
            for index, row in enumerate(zip(*pieces, strict=True))
        ]
        while len(parts) > 1:
            parts = [reduce(add, parts[at : at + 2]) for at in range(0, len(parts), 2)]
        totals += parts
    return dask.compute(*totals)
