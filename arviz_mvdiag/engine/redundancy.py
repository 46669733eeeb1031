"""Find the columns of a wide trace that are linear functions of the others."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import PILOT_DRAWS, Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.elementwise import elementwise_functions
from arviz_mvdiag.moments.sketch import SPARE_ROWS, GrowingSpan, sketch

# The most dimensions that are ever held in one matrix, which then takes about a minute and 5 GB.
MAX_DIMENSIONS = 4000
# The values of a sketch that are held at once, and the columns with which most searches end.
_SKETCH_VALUES, _FIRST_CHUNK = 2**21, 520
# A search in d dimensions adds a quarter to the time where d^3 is this many times the values.
_CHEAP_SEARCH = 250
# Variables of fewer columns are searched several at a time.
_NARROW = 32


class Found(NamedTuple):
    """Whether each column may be `needed`, and is `varying`; `complete` if all were seen."""

    order: NDArray  # of the search
    needed: NDArray
    varying: NDArray
    dimensions: int
    complete: bool

    def divided(self, trace: Trace) -> NDArray:
        """Whether each variable has both needed and redundant columns."""
        in_each = partial(np.logical_or.reduceat, indices=trace.offsets[:-1])
        return in_each(self.needed) & in_each(self.varying & ~self.needed)


def needed_columns(trace: Trace, scaling: Scaling, limit: int) -> Found:
    """Columns that span the rest. Past `limit` dimensions, whole variables are kept if possible."""
    found = _spanning(trace, scaling, limit)
    if found.complete:
        return found
    follows, varying = elementwise_functions(trace, scaling, found.order, _room(trace))
    if not follows.any():
        return found
    rest, needed = np.flatnonzero(~follows), ~follows
    found = _spanning(trace.take(rest), scaling.take(rest), limit)
    needed[rest], varying[rest] = found.needed, found.varying
    return found._replace(order=rest[found.order], needed=needed, varying=varying)


def _spanning(trace: Trace, scaling: Scaling, limit: int) -> Found:
    order = _free_first(trace)
    found = _search(trace, scaling, order, limit, *_reach(trace))
    if found.complete and found.dimensions > limit and (divided := found.divided(trace)).any():
        # Blocks depend on which columns are kept. A variable that was cut in two may be the source
        # of narrower ones, which shows when it goes first.
        sources_first = order[np.argsort(~divided[trace.owners[order]], kind="stable")]
        again = _search(trace, scaling, sources_first, limit, trace.width, found.dimensions)
        if again.complete and again.divided(trace).sum() < divided.sum():
            return again._replace(order=order)
    return found


def _free_first(trace: Trace) -> NDArray:
    """The columns, by variable, in an order that does not depend on the one given.

    Narrow variables are likelier to be the free ones. Of two as wide as each other, such as a walk
    and its steps, the one with less correlated columns suits blocks better.
    """
    repeated = {w for w, count in Counter(trace.widths).items() if count > 1 and w >= _NARROW}
    columns = np.split(np.arange(trace.width), trace.offsets[1:-1])

    def rank(at: int) -> tuple[int, float, str]:
        width = trace.widths[at]
        likeness = _likeness(trace.take(columns[at])) if width in repeated else 0
        return width, likeness, trace.variables[at].name

    return np.concatenate([columns[at] for at in sorted(range(len(columns)), key=rank)])


@np.errstate(all="ignore")  # bad values are reported by name later
def _likeness(trace: Trace) -> float:
    """The mean squared correlation of neighbouring columns in the first draws, in twentieths."""
    steps = np.diff(trace.first_chain(PILOT_DRAWS).array("Reading the first draws")[0], axis=0)
    steps /= np.linalg.norm(steps, axis=0)
    return np.nan_to_num((steps[:, 1:] * steps[:, :-1]).sum(axis=0) ** 2).mean() // 0.05


def _room(trace: Trace) -> int:
    """The most dimensions in which the draws can show a linear relation."""
    pairs = trace.size - len(trace.lengths)
    return max(pairs - SPARE_ROWS, pairs // 2)


def _reach(trace: Trace) -> tuple[int, int]:
    """How many columns may add dimensions past the limit, and how many dimensions that may be.

    They are those of all variables, where that is cheap; or else of all but the widest, where that
    is possible; or else of as many of the narrowest as is cheap.
    """
    possible = min(_room(trace), MAX_DIMENSIONS)
    cheap = min(possible, int(np.cbrt(_CHEAP_SEARCH * trace.size * trace.width)))
    ends = np.cumsum([0, *sorted(trace.widths)[:-1]])
    if 0 < ends[-1] <= cheap and max(trace.widths) <= cheap:
        return trace.width, min(trace.width, cheap)
    narrower = int(ends[-1] if ends[-1] <= possible else ends[ends <= cheap][-1])
    return narrower, narrower


def _search(
    trace: Trace, scaling: Scaling, order: NDArray, limit: int, free: int, most: int
) -> Found:
    """Take in columns until they pass `limit` dimensions, or `most` within the first `free`."""
    dimensions, room = max(limit, most), _room(trace)
    span = GrowingSpan(min(dimensions, room), dimensions + SPARE_ROWS)
    needed, varying = np.ones(trace.width, bool), np.zeros(trace.width, bool)
    for start, stop in _chunks(trace, order, free, _SKETCH_VALUES // dimensions):
        if span.rank > span.capacity:
            break
        if start == free:
            span.capacity = max(span.rank, min(limit, room))
        columns = order[start:stop]
        found, sketches, rounding = sketch(trace, scaling, columns, dimensions)
        varying[columns] = needed[columns] = found
        needed[columns[found]] = span.take_in(sketches, rounding)
    return Found(order, needed, varying, span.rank, span.rank <= span.capacity)


def _chunks(trace: Trace, order: NDArray, cut: int, size: int) -> Iterator[tuple[int, int]]:
    """Stretches of `order`. A wide variable shares none, so that earlier ones keep their turn."""
    owners = trace.owners[order]
    wide = np.where(np.array(trace.widths)[owners] < _NARROW, -1, owners)
    changes = np.flatnonzero(np.diff(wide)) + 1
    edges = {0, cut, min(_FIRST_CHUNK, trace.width), trace.width, *changes}
    for start, stop in pairwise(sorted(edges)):
        yield from pairwise([*range(start, stop, size), stop])
