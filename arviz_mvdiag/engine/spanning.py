"""Find any linear relation among a wide trace's columns, as far as their span can be held."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.variable_order import NARROW, put_first
from arviz_mvdiag.moments.sketch import SPARE_ROWS, GrowingSpan, doubtful_columns, sketch

# The most dimensions that are ever held in one matrix, which then takes about a minute and 5 GB.
MAX_DIMENSIONS = 4000
# The values of a sketch that are held at once, and the columns with which most searches end.
_SKETCH_VALUES, _FIRST_CHUNK = 2**21, 520
# Ruling out a relation among d columns adds 3% to the time where d^3 is this many times the values.
_CHEAP_SEARCH = 30
# So many columns past a limit show whether it is passed, and so many new orders are tried.
_FEW, _RETRIES = 32, 3


class Found(NamedTuple):
    """Whether each column may be `needed`, and is known to be `varying`.

    There are at least so many `dimensions`, and no more if the search was `complete`.
    """

    needed: NDArray
    varying: NDArray
    dimensions: int = 0
    complete: bool = False

    def without(self, parts: Iterable[tuple[NDArray, NDArray]]) -> "Found":
        """With the columns of some `parts` set aside. Each also lists those of them that vary."""
        needed, moves = self.needed.copy(), self.varying.copy()
        for redundant, varying in parts:
            needed[redundant], moves[varying] = False, True
        return self._replace(needed=needed, varying=moves)

    def left(self, order: NDArray) -> NDArray:
        """Those columns of `order` that may be needed."""
        return order[self.needed[order]]

    def divided(self, trace: Trace) -> NDArray:
        """Whether each variable has both needed and redundant columns."""
        in_each = partial(np.logical_or.reduceat, indices=trace.offsets[:-1])
        return in_each(self.needed) & in_each(self.varying & ~self.needed)


def up_to_limit(trace: Trace, scaling: Scaling, order: NDArray, known: Found, limit: int) -> Found:
    """A search up to the `limit`, unless the first columns plainly pass it."""
    most = min(limit, room_in(trace))
    if len(order) > most:
        first = sketch(trace, scaling, order[: most + _FEW], most + _FEW)
        if (count := int(first.lively.sum())) > most and not len(doubtful_columns(first)):
            return known._replace(dimensions=count)
    return _search(trace, scaling, order, known, limit)


def past_limit(trace: Trace, scaling: Scaling, order: NDArray, known: Found, limit: int) -> Found:
    """A search for any linear relation among as many whole variables as can be held.

    It takes in a few more columns, or as many as is cheap, and the variables that those explain.
    """
    order, is_new = known.left(order), not known.needed.all()
    if is_new and (found := up_to_limit(trace, scaling, order, known, limit)).complete:
        return found
    possible, owners = min(room_in(trace), MAX_DIMENSIONS), trace.owners[order]
    ends = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
    whole, cheap = ends[ends <= possible][-1], np.cbrt(_CHEAP_SEARCH * trace.size * len(order))
    reach = int(min(max(whole + _FEW, cheap), possible, len(order)))
    pilots = ends[ends > reach][-_FEW:] - 1
    tried = np.r_[order[:whole], order[pilots], order[whole:reach]]
    if not len(doubtful := doubtful_columns(sketch(trace, scaling, tried, len(tried)))):
        return known
    waits = ~np.isin(owners[whole:], owners[pilots[np.isin(order[pilots], doubtful)]])
    order = np.r_[order[:whole], order[whole:][waits.argsort(kind="stable")]]
    return _whole_variables_kept(trace, scaling, order, known, max(reach, limit))


def _whole_variables_kept(
    trace: Trace, scaling: Scaling, order: NDArray, known: Found, most: int
) -> Found:
    """Blocks depend on which columns are kept.

    A variable that a search cuts in two may be the source of narrower ones, which shows when it
    goes first.
    """
    best = found = _search(trace, scaling, order, known, most)
    sources = np.zeros(len(trace.variables), bool)
    for _ in range(_RETRIES):
        if not ((divided := found.divided(trace)) & ~sources).any():
            break
        sources |= divided
        sources_first = put_first(trace, order, sources)
        if (sources_first == order).all():
            break
        found = _search(trace, scaling, sources_first, known, most)
        if (
            found.complete >= best.complete
            and found.divided(trace).sum() < best.divided(trace).sum()
        ):
            best = found
    return best


def room_in(trace: Trace) -> int:
    """The most dimensions in which the draws can show a linear relation."""
    pairs = trace.size - len(trace.lengths)
    return max(pairs - SPARE_ROWS, pairs // 2)


def _search(trace: Trace, scaling: Scaling, order: NDArray, known: Found, most: int) -> Found:
    """Take in columns until they pass `most` dimensions."""
    span = GrowingSpan(min(most, room_in(trace)), most + SPARE_ROWS)
    needed, varying = known.needed.copy(), known.varying.copy()
    for start, stop in _chunks(trace, order, _SKETCH_VALUES // most):
        if span.rank > span.capacity:
            break
        seen = sketch(trace, scaling, order[start:stop], most)
        needed[order[start:stop]], varying[seen.columns] = False, True
        needed[seen.columns] = span.take_in(seen)
    return Found(needed, varying, span.rank, span.rank <= span.capacity)


def _chunks(trace: Trace, order: NDArray, size: int) -> Iterator[tuple[int, int]]:
    """Stretches of `order`. Only narrow variables share one, so earlier ones keep their turn."""
    owners = trace.owners[order]
    wide = np.where(np.array(trace.widths)[owners] < NARROW, -1, owners)
    changes = np.flatnonzero(np.diff(wide)) + 1
    edges = {0, min(_FIRST_CHUNK, len(order)), len(order), *changes}
    for start, stop in pairwise(sorted(edges)):
        yield from pairwise([*range(start, stop, size), stop])
