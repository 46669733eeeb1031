"""Find the variables that follow from equally wide ones, element by element.

A copy, a running total or a sum of components rests on a few neighbouring elements. The draws show
that a window at a time, however many dimensions there are in all.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.variable_order import LONGEST_LAG
from arviz_mvdiag.moments.sketch import SPARE_ROWS, GrowingSpan, sketch

# The elements in a window.
_WINDOW = 64
# At most so many equally wide variables are compared, given so many columns of narrow ones.
_MOST_ALIKE, _MOST_SHARED = 8, 128
# After the first window, which ends most searches, this many are read at once.
_READ_AT_ONCE = 16
# A term with under this share of a column's standard deviation may be one of rounding.
_LEAST_WEIGHT = 1e-3


class Derived(NamedTuple):
    """A variable's `columns`, those of them `varying`, and the variables on which it `rests`."""

    columns: NDArray
    varying: NDArray
    rests: set[int]


def shared_columns(trace: Trace, order: NDArray, most: int) -> NDArray:
    """Those of the first narrow variables, such as coefficients, on which any column may depend."""
    narrow = order[np.array(trace.widths)[trace.owners[order]] <= most]
    ends = np.flatnonzero(np.diff(trace.owners[narrow], prepend=-1, append=-2))
    return narrow[: ends[ends <= most][-1]]


def elementwise_functions(
    trace: Trace, scaling: Scaling, order: NDArray, room: int
) -> list[Derived]:
    """The last in `order` are tried first. No window has more dimensions than the `room`."""
    columns = np.split(np.arange(trace.width), trace.offsets[1:-1])
    shared, found = shared_columns(trace, order, _MOST_SHARED), list[Derived]()
    wide = {at: columns[at] for at in trace.owners[order].tolist()}
    wide = {at: own for at, own in wide.items() if len(own) > _MOST_SHARED}
    for at, own in reversed(list(wide.items())):
        alike = [x for x in wide.values() if abs(len(x) - len(own)) <= LONGEST_LAG]
        dimensions = len(shared) + len(alike) * (_WINDOW + 2 * LONGEST_LAG)
        if 1 < len(alike) <= _MOST_ALIKE and dimensions <= room:
            windows = list(_windows(own, [x for x in alike if x is not own], shared))
            if explained := _explained(trace, scaling, windows, dimensions):
                found.append(new := Derived(wide.pop(at), *explained))
                for earlier in found:
                    earlier.rests.update(new.rests if at in earlier.rests else ())
    return found


def _windows(own: NDArray, others: list[NDArray], shared: NDArray) -> Iterator[list[NDArray]]:
    """The columns nearby, the `shared` ones, and then those of `own` that they may explain."""
    for start in range(0, len(own), _WINDOW):
        first, stop = max(start - LONGEST_LAG, 0), start + _WINDOW
        near = [other[first : stop + LONGEST_LAG] for other in others]
        yield [np.concatenate([*near, own[first:start]]), shared, own[start:stop]]


def _explained(
    trace: Trace, scaling: Scaling, windows: list[list[NDArray]], dimensions: int
) -> tuple[NDArray, set[int]] | None:
    """The explained columns that vary and the variables used, or None if any adds a dimension."""
    moving, used = [], set()
    for batch in np.split(np.arange(len(windows)), range(1, len(windows), _READ_AT_ONCE)):
        columns = np.unique(np.concatenate([part for at in batch for part in windows[at]]))
        seen = sketch(trace, scaling, columns, dimensions)
        for at in batch:
            *given, own = map(seen.among, windows[at])
            span = GrowingSpan(dimensions, dimensions + SPARE_ROWS)
            for part in given:
                span.take_in(part)
            if span.take_in(own).any():
                return None
            terms = (np.abs(span.outside(own.rows, own.rounding)[2]) > _LEAST_WEIGHT).any(axis=1)
            used.update(trace.owners[span.columns[terms]].tolist())
            moving.append(own.columns)
    return np.concatenate(moving), used
