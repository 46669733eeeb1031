"""Find the columns that are sums of a few others, wherever those lie.

They are such as ``ability[person] - difficulty[item] + X @ beta``, a slice, or a total. The draws
show that however many dimensions there are in all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.elementwise import shared_columns
from arviz_mvdiag.moments.pursuit import MOST_PICKS, Pursuit
from arviz_mvdiag.moments.sketch import SPARE_ROWS, Sketch, sketch

# The sketch's rows, beyond the shared columns. With them a fifth of a sum stands out from chance.
# With fewer than half as many, chance could explain too much.
_ROWS = 256
# Terms are sought among so many columns, since each is compared with every column of a suspect.
MOST_SOURCES = 2**16
# The suspects are known by so many columns from all over, and by the ends of so many variables.
_PILOTS, _MOST_VARIABLES = 32, 64
# The columns that are read, or compared with each other, at once.
_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class FewTerms:
    """A search among some columns, in an `order` that puts the likelier sources first."""

    trace: Trace
    scaling: Scaling
    order: NDArray
    room: int  # the dimensions in which the draws can show a relation

    @cached_property
    def _shared(self) -> NDArray:
        return shared_columns(self.trace, self.order)[: max(self.room + SPARE_ROWS - _ROWS, 0)]

    def _sketch(self, columns: NDArray, stride: int = 1) -> Sketch:
        dimensions = len(self._shared) + _ROWS - SPARE_ROWS
        return sketch(self.trace.thinned(stride), self.scaling, columns, dimensions)

    @cached_property
    def _sources(self) -> Sketch:
        return self._sketch(self.order[:MOST_SOURCES])

    @cached_property
    def _suspicion(self) -> NDArray:
        """For each variable, the share of its pilots that a few draws show to be sums, or NaN."""
        owners, count = self.trace.owners, len(self.trace.variables)
        if self.room < _ROWS // 2:
            return np.zeros(count)
        starts = np.flatnonzero(np.diff(owners[self.order], prepend=-1))
        ends = np.c_[starts, np.r_[starts[1:], len(self.order)] - 1]
        spread = np.linspace(0, len(self.order) - 1, _PILOTS).astype(int)
        chosen = self.order[np.union1d(spread, ends[:: -(-len(ends) // _MOST_VARIABLES)])]
        stride = max(1, self.trace.size // (len(self._shared) + _ROWS))
        seen = self._sketch(np.union1d(self.order[:MOST_SOURCES], chosen), stride)
        pilots, sources = seen.among(chosen), with_totals(self.trace, seen)
        narrow, explained = np.isin(pilots.columns, self._shared), np.zeros(count)
        for turn, shared in (narrow, self._shared[:0]), (~narrow, self._shared):
            if turn.any():
                targets = pilots.take(turn)
                barred = sources.columns == targets.columns[:, None]
                found = Pursuit(sources, seen.among(shared)).explains(targets, barred)
                np.add.at(explained, owners[targets.columns], found)
        with np.errstate(invalid="ignore"):
            return explained / np.bincount(owners[pilots.columns], minlength=count)

    def whole_variables(self) -> Iterator[tuple[NDArray, NDArray]]:
        """The columns of each variable that follows from those that remain, and those that vary."""
        owners, remaining = self.trace.owners, self.order
        suspects = remaining[self._suspicion[owners[remaining]] > 1 / 2]
        for at in dict.fromkeys(owners[suspects[::-1]]):
            own, others = remaining[owners[remaining] == at], remaining[owners[remaining] != at]
            if len((sources := self._sources.among(others)).columns):
                pursuit, moving = self._pursuit(with_totals(self.trace, sources), sources), []
                for part in self._parts(own):
                    if not pursuit.explains(part).all():
                        break
                    moving.append(part.columns)
                else:
                    remaining = others
                    yield own, np.concatenate(moving)

    def single_columns(self) -> NDArray:
        """The varying columns that follow from earlier ones, which do not."""
        suspicion = self._suspicion[self.trace.owners[self.order]]
        if not (suspicion > 0).any():
            return self.order[:0]
        place, kept = np.zeros(self.trace.width, int), np.ones(self.trace.width, bool)
        place[self.order] = np.arange(len(self.order))

        def explained(targets: Sketch) -> NDArray:
            at, last = self._sources.columns, place[targets.columns].max(initial=-1)
            earlier = self._sources.take(kept[at] & (place[at] < last))
            if not len(earlier.columns):
                return targets.columns[:0]
            sources = with_totals(self.trace, earlier)
            barred = place[sources.columns] >= place[targets.columns, None]
            return targets.columns[self._pursuit(sources, earlier).explains(targets, barred)]

        for part in self._parts(self.order[(suspicion != 0) & ~np.isin(self.order, self._shared)]):
            # Were they to rest on each other, rounding could grow from one to the next.
            kept[likely := explained(part)] = False
            kept[np.setdiff1d(likely, explained(part.among(likely)))] = True
        return np.flatnonzero(~kept)

    def _pursuit(self, sources: Sketch, columns: Sketch) -> Pursuit:
        return Pursuit(sources, columns.among(self._shared))

    def _parts(self, columns: NDArray) -> Iterator[Sketch]:
        parts = (columns[at : at + _AT_ONCE] for at in range(0, len(columns), _AT_ONCE))
        return map(self._sketch, parts)


def with_totals(trace: Trace, sources: Sketch) -> Sketch:
    """`sources`, and the totals of each variable's: of all, and at each place along each axis.

    A total leaves out its last column, which it explains if their sum is fixed. It goes by the
    number of the last that it holds.
    """
    owners, sets = trace.owners[sources.columns], []
    for owner in np.flatnonzero(np.bincount(owners) > MOST_PICKS).tolist():
        variable, own = trace.variables[owner], np.flatnonzero(owners == owner)
        positions = variable.positions[sources.columns[own] - trace.offsets[owner]]
        sets.append(own[:-1])
        for places in np.unravel_index(positions, variable.shape):
            grouped, sizes = own[places.argsort(kind="stable")], np.bincount(places)
            large = (sizes > MOST_PICKS) & (sizes < len(own))
            ends = sizes.cumsum()[large]
            sets += [grouped[end - n : end - 1] for end, n in zip(ends, sizes[large], strict=True)]
    if not sets:
        return sources
    weights = [sources.sd[members] / sources.sd[members].max() for members in sets]
    entries = np.concatenate(weights), np.concatenate(sets), np.cumsum([0, *map(len, sets)])
    matrix = csc_array(entries, shape=(len(owners), len(sets)))
    # A few rows at a time, since the sums need double precision.
    rows = np.vstack([part @ matrix for part in np.array_split(sources.rows, 8)])
    lengths = np.linalg.norm(rows, axis=0).clip(min=1e-100)
    # Columns may share their rounding, as when a rounded mean was taken from each.
    rounding = (np.sqrt(sources.rounding) @ matrix / lengths) ** 2
    totals = sources.take(np.array([members[-1] for members in sets]))
    totals = totals._replace(rows=(rows / lengths).astype(np.float32, "F"), rounding=rounding)
    return Sketch.joined([sources, totals])
