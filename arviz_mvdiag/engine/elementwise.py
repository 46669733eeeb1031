"""Find the variables that follow from equally wide ones, element by element.

A copy, a running total or a sum of components rests on a few neighbouring elements. The draws show
that a window at a time, however many dimensions there are in all.
"""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.variable_order import LONGEST_LAG, alike_variables, line_up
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
    shared, found = shared_columns(trace, order, _MOST_SHARED), list[Derived]()
    sets = {at: alike for alike in alike_variables(trace) for at in alike}
    remaining = dict.fromkeys(trace.owners[order].tolist())
    for at in reversed(list(remaining)):
        alike = [each for each in sets.get(at, ()) if each in remaining]
        dimensions = len(shared) + len(alike) * (_WINDOW + 2 * LONGEST_LAG)
        is_wide = trace.widths[at] > _MOST_SHARED
        if is_wide and 1 < len(alike) <= _MOST_ALIKE and dimensions <= room:
            for own, *others in _layouts(trace, [at, *(each for each in alike if each != at)]):
                windows = list(_windows(own, others, shared))
                if explained := _explained(trace, scaling, windows, dimensions):
                    found.append(new := Derived(np.sort(own[own >= 0]), *explained))
                    for earlier in found:
                        earlier.rests.update(new.rests if at in earlier.rests else ())
                    del remaining[at]
                    break
    return found


def _layouts(trace: Trace, variables: list[int]) -> Iterator[list[NDArray]]:
    """The columns of some `variables`, along each axis of the first in turn, with -1 for gaps.

    A lag along that axis is then a short way off, in those variables that line up with the first.
    """
    shapes = [trace.variables[at].shape for at in variables]
    lined_up = [line_up(shape, shapes[0]) for shape in shapes]
    common, grids = np.max(list(compress(shapes, lined_up)), axis=0), []
    for at, shape, is_lined_up in zip(variables, shapes, lined_up, strict=True):
        grid = np.full(shape, -1)
        grid.flat[trace.variables[at].positions] = np.arange(*trace.offsets[at : at + 2])
        if is_lined_up:
            grid = np.pad(grid, [(0, gap) for gap in common - shape], constant_values=-1)
        grids.append(grid if is_lined_up else grid.ravel())
    for axis in reversed(range(len(common))):
        yield [np.moveaxis(grid, min(axis, grid.ndim - 1), -1).ravel() for grid in grids]


def _windows(own: NDArray, others: list[NDArray], shared: NDArray) -> Iterator[list[NDArray]]:
    """The columns nearby, the `shared` ones, and then those of `own` that they may explain."""
    for start in range(0, len(own), _WINDOW):
        first, stop = max(start - LONGEST_LAG, 0), start + _WINDOW
        near = np.concatenate(
            [*(other[first : stop + LONGEST_LAG] for other in others), own[first:start]]
        )
        if (own[start:stop] >= 0).any():
            yield [part[part >= 0] for part in (near, shared, own[start:stop])]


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
