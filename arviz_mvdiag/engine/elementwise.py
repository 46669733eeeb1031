"""Find the variables that follow from equally wide ones, element by element.

A copy, a running total or a sum of components rests on a few neighbouring elements. The draws show
that a window at a time, however many dimensions there are in all.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.moments.sketch import SPARE_ROWS, GrowingSpan, sketch

# The elements in a window, and those on either side that a lag may reach.
_WINDOW, _MARGIN = 64, 8
# At most so many equally wide variables are compared, given so many columns of narrow ones.
_MOST_ALIKE, _MOST_SHARED = 8, 128
# After the first window, which ends most searches, this many are read at once.
_READ_AT_ONCE = 16


def shared_columns(trace: Trace, order: NDArray) -> NDArray:
    """The first few of narrow variables, such as coefficients, on which any column may depend."""
    return order[np.array(trace.widths)[trace.owners[order]] <= _MOST_SHARED][:_MOST_SHARED]


def elementwise_functions(
    trace: Trace, scaling: Scaling, order: NDArray, room: int
) -> Iterator[tuple[NDArray, NDArray]]:
    """The columns of each such variable, and those that vary.

    The last in `order` are tried first. No window has more dimensions than the `room`.
    """
    columns = np.split(np.arange(trace.width), trace.offsets[1:-1])
    shared = shared_columns(trace, order)
    wide = {at: columns[at] for at in trace.owners[order].tolist()}
    wide = {at: own for at, own in wide.items() if len(own) > _MOST_SHARED}
    for at, own in reversed(list(wide.items())):
        alike = [x for x in wide.values() if abs(len(x) - len(own)) <= _MARGIN]
        dimensions = len(shared) + len(alike) * (_WINDOW + 2 * _MARGIN)
        if 1 < len(alike) <= _MOST_ALIKE and dimensions <= room:
            windows = list(_windows(own, [x for x in alike if x is not own], shared))
            if (moving := _explained(trace, scaling, windows, dimensions)) is not None:
                yield wide.pop(at), moving


def _windows(own: NDArray, others: list[NDArray], shared: NDArray) -> Iterator[list[NDArray]]:
    """The columns that are given, and then those of `own` that they may explain."""
    for start in range(0, len(own), _WINDOW):
        first, stop = max(start - _MARGIN, 0), start + _WINDOW
        near = [other[first : stop + _MARGIN] for other in others]
        yield [np.concatenate([shared, *near, own[first:start]]), own[start:stop]]


def _explained(
    trace: Trace, scaling: Scaling, windows: list[list[NDArray]], dimensions: int
) -> NDArray | None:
    """The explained columns that vary, or None if any adds a dimension."""
    moving = []
    for batch in np.split(np.arange(len(windows)), range(1, len(windows), _READ_AT_ONCE)):
        columns = np.unique(np.concatenate([part for at in batch for part in windows[at]]))
        seen = sketch(trace, scaling, columns, dimensions)
        for at in batch:
            given, own = map(seen.among, windows[at])
            span = GrowingSpan(dimensions, dimensions + SPARE_ROWS)
            span.take_in(given)
            if span.take_in(own).any():
                return None
            moving.append(own.columns)
    return np.concatenate(moving)
