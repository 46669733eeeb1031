"""Which columns of a trace are analysed together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.moments.sketch import SPARE_ROWS, GrowingSpan, sketch

# Up to this many dimensions the ESS is the exact joint one. Its cost grows as their cube.
EXACT_DIMENSIONS = 512
# The same limit for what needs the whole matrix, which then takes about a minute and 5 GB.
MAX_DIMENSIONS = 4000
# The columns in a block, past that. The joint estimate then costs about what the checks do.
BLOCK_COLUMNS = 100
# The values of a sketch that are held at once.
_SKETCH_VALUES = 2**21
# A search in d dimensions adds a tenth to the time where d^3 is this many times the trace's values.
_CHEAP_SEARCH = 100


class Partition(NamedTuple):
    """Groups of columns that make the `joint` ESS, and the `spare` ones that add nothing to it.

    `dimensions` are those found, and `redundant` the spare columns that vary.
    """

    joint: list[NDArray]
    spare: NDArray
    redundant: NDArray
    dimensions: int


def partition(trace: Trace, scaling: Scaling, limit: int) -> Partition:
    """One group if the columns are few, or have at most `limit` dimensions; otherwise blocks."""
    order = np.arange(trace.width)
    if trace.width <= EXACT_DIMENSIONS:
        return Partition([order], order[:0], order[:0], 0)
    # Narrow variables are likelier to be the free ones. The order given must not matter.
    ranking = sorted(range(len(trace.variables)), key=lambda at: _rank(trace, at))
    order = np.concatenate([order[trace.offsets[at] : trace.offsets[at + 1]] for at in ranking])
    needed, varying, dimensions, complete = _search(trace, scaling, order, limit)
    candidates = order[needed[order]]
    exact = complete and dimensions <= limit
    groups = [np.sort(candidates)] * bool(len(candidates)) if exact else in_blocks(candidates)
    return Partition(groups, np.flatnonzero(~needed), np.flatnonzero(varying & ~needed), dimensions)


def in_blocks(columns: NDArray, size: int = BLOCK_COLUMNS) -> list[NDArray]:
    """Neighbouring `columns` in nearly equal groups of at most `size`."""
    count = -(-len(columns) // size)
    return [np.sort(group) for group in np.array_split(columns, count)] if count else []


def _rank(trace: Trace, at: int) -> tuple[int, str]:
    return trace.widths[at], trace.variables[at].name


def _narrower_columns(trace: Trace, most: int) -> int:
    """Those of all variables but the widest or, if too many, of as many as are cheap to search."""
    ends = np.cumsum([0, *sorted(trace.widths)[:-1]])
    if ends[-1] > most:
        most = min(most, np.cbrt(_CHEAP_SEARCH * trace.size * trace.width))
    return int(ends[ends <= most][-1])


def _search(
    trace: Trace, scaling: Scaling, order: NDArray, limit: int
) -> tuple[NDArray, NDArray, int, bool]:
    """Whether each column may be needed, and varies; the dimensions found; whether all were seen.

    Past `limit`, it goes on only while the wider variables are linear functions of the narrower.
    """
    pairs = trace.size - len(trace.lengths)
    room = max(pairs - SPARE_ROWS, pairs // 2)
    dimensions = max(limit, narrower := _narrower_columns(trace, min(room, MAX_DIMENSIONS)))
    span = GrowingSpan(min(dimensions, room), dimensions + SPARE_ROWS)
    needed, varying = np.ones(trace.width, bool), np.zeros(trace.width, bool)
    start, count = 0, EXACT_DIMENSIONS + 1
    while start < trace.width and span.rank <= span.capacity:
        if start == narrower:
            span.capacity = max(span.rank, min(limit, room))
        columns = np.sort(
            order[start : min(start + count, narrower if start < narrower else len(order))]
        )
        found, sketches, rounding = sketch(trace, scaling, columns, dimensions)
        varying[columns] = needed[columns] = found
        needed[columns[found]] = span.take_in(sketches, rounding)
        start, count = start + len(columns), max(count, _SKETCH_VALUES // dimensions)
    return needed, varying, span.rank, span.rank <= span.capacity
