"""Find the columns that are sums of a few others, wherever those lie.

They are such as ``ability[person] - difficulty[item] + X @ beta``, a slice, or a total. The draws
show that however many dimensions there are in all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.elementwise import Derived, shared_columns
from arviz_mvdiag.moments.pursuit import Pursuit
from arviz_mvdiag.moments.sketch import SPARE_ROWS, Sketch, sketch

# The sketch's rows, beyond the shared columns. With them a fifth of a sum stands out from chance.
# With fewer than half as many, chance could explain too much.
_ROWS = 256
# So many columns of narrow variables may be in every sum, besides its few terms.
_MOST_SHARED = 512
# The values in the sketch of the sources: 65,536 columns if none are shared.
_SOURCE_VALUES = 2**24
# The suspects are known by so many columns from all over, and by the ends of the variables: of all,
# or of as many as make so many pairs with a source.
_PILOTS, _PILOT_PAIRS = 32, 2**24
# The suspects that are tried as a whole. Each costs a pass over the sources.
_MOST_WHOLE = 16
# Past so many pairs with a source, which take seconds, some of a suspect's columns stand for all.
# Those are 2,048 at least, so that p can be short by only about a thousandth.
_WHOLE_PAIRS = 2**27
# The columns that are read, or compared with each other, at once.
_AT_ONCE = 1024
# A sum of up to so many columns is found term by term, and needs no total.
_FEW = 4
# The axes that a variable's totals may keep.
_MOST_AXES = 2


@dataclass(frozen=True, eq=False)
class FewTerms:
    """A search among some columns, in an `order` that puts the likelier sources first.

    Variables that are `derived` from those are sources too, as a walk is for its slices.
    """

    trace: Trace
    scaling: Scaling
    order: NDArray
    room: int  # the dimensions in which the draws can show a relation
    derived: Sequence[Derived] = ()

    @cached_property
    def _shared(self) -> NDArray:
        most = int(np.clip(self.room + SPARE_ROWS - _ROWS, 0, _MOST_SHARED))
        return shared_columns(self.trace, self.order, most)

    def _sketch(self, columns: NDArray, stride: int = 1) -> Sketch:
        dimensions = len(self._shared) + _ROWS - SPARE_ROWS
        return sketch(self.trace.thinned(stride), self.scaling, columns, dimensions)

    @cached_property
    def _source_columns(self) -> NDArray:
        columns = np.concatenate([self.order, *(variable.varying for variable in self.derived)])
        return columns[: _SOURCE_VALUES // (len(self._shared) + _ROWS)]

    @cached_property
    def _sources(self) -> Sketch:
        return self._sketch(self._source_columns)

    @cached_property
    def _suspicion(self) -> NDArray:
        """For each variable, the share of its pilots that a few draws show to be sums, or NaN."""
        owners, count = self.trace.owners, len(self.trace.variables)
        if self.room < _ROWS // 2:
            return np.zeros(count)
        starts = np.flatnonzero(np.diff(owners[self.order], prepend=-1))
        ends = np.c_[starts, np.r_[starts[1:], len(self.order)] - 1]
        spread = np.linspace(0, len(self.order) - 1, _PILOTS).astype(int)
        ends = ends[:: -(-len(ends) * len(self._source_columns) // _PILOT_PAIRS)]
        chosen = self.order[np.union1d(spread, ends)]
        stride = max(1, self.trace.size // (len(self._shared) + _ROWS))
        seen = self._sketch(np.union1d(self._source_columns, chosen), stride)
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
        owners, remaining, derived = self.trace.owners, self.order, self.derived
        suspects = remaining[self._suspicion[owners[remaining]] > 1 / 2]
        for at in list(dict.fromkeys(owners[suspects[::-1]]))[:_MOST_WHOLE]:
            own, others = remaining[owners[remaining] == at], remaining[owners[remaining] != at]
            apart = [variable for variable in derived if at not in variable.rests]
            sources = self._sources.among(np.concatenate([others, *(v.varying for v in apart)]))
            if not len(sources.columns):
                continue
            shared = sources.among(self._shared[: 0 if own[0] in self._shared else None])
            pursuit = Pursuit(with_totals(self.trace, sources), shared)
            count = min(len(own), _WHOLE_PAIRS // len(sources.columns))
            tried = own[np.linspace(0, len(own) - 1, count).round().astype(int)]
            parts = chain(self._parts(tried[:: -(-count // _PILOTS)]), self._parts(tried))
            if all(pursuit.explains(part).all() for part in parts):  # most fail in the first few
                remaining, derived = others, apart
                yield own, np.concatenate([part.columns for part in self._parts(own)])

    def resting_on_suspects(self, needed: NDArray) -> NDArray:
        """Whether each variable is the first to rest on a narrow suspect that is still `needed`."""
        owners, resting = self.trace.owners, np.zeros(len(self.trace.variables), bool)
        narrow = owners[self._shared[needed[self._shared]]]
        suspects = set(narrow[self._suspicion[narrow] > 1 / 2].tolist())
        rests = {owners[v.columns[0]]: v.rests for v in self.derived if v.rests & suspects}
        resting[[at for at in rests if rests[at] & rests.keys() <= {at}]] = True
        return resting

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
            pursuit = Pursuit(sources, earlier.among(self._shared))
            return targets.columns[pursuit.explains(targets, barred)]

        for part in self._parts(self.order[(suspicion != 0) & ~np.isin(self.order, self._shared)]):
            # Were they to rest on each other, rounding could grow from one to the next.
            kept[likely := explained(part)] = False
            kept[np.setdiff1d(likely, explained(part.among(likely)))] = True
        return np.flatnonzero(~kept)

    def _parts(self, columns: NDArray) -> Iterator[Sketch]:
        parts = (columns[at : at + _AT_ONCE] for at in range(0, len(columns), _AT_ONCE))
        return map(self._sketch, parts)


def with_totals(trace: Trace, sources: Sketch) -> Sketch:
    """`sources`, and the totals of each variable's groups of them.

    A total leaves out its last column, which it explains if their sum is fixed. It goes by the
    number of the last that it holds.
    """
    owners, members, sizes = trace.owners[sources.columns], [], []
    shapes = {variable.shape for variable in trace.variables}
    for owner in np.flatnonzero(np.bincount(owners) > _FEW).tolist():
        variable, own = trace.variables[owner], np.flatnonzero(owners == owner)
        positions = variable.positions[sources.columns[own] - trace.offsets[owner]]
        for groups in _groupings(positions, variable.shape, shapes):
            counts, grouped = np.bincount(groups), groups.argsort(kind="stable")
            held = (counts > _FEW)[groups[grouped]] & (np.diff(groups[grouped], append=-1) == 0)
            members.append(own[grouped[held]])
            sizes.append(counts[counts > _FEW] - 1)
    if not members:
        return sources
    terms, ends = np.concatenate(members), np.concatenate([[0], *sizes]).cumsum()
    largest = np.maximum.reduceat(sources.sd[terms], ends[:-1]).repeat(np.diff(ends))
    matrix = csc_array((sources.sd[terms] / largest, terms, ends), (len(owners), len(ends) - 1))
    # A few rows at a time, since the sums need double precision.
    rows = np.vstack([part @ matrix for part in np.array_split(sources.rows, 8)])
    lengths = np.linalg.norm(rows, axis=0).clip(min=1e-100)
    totals = sources.take(terms[ends[1:] - 1])._replace(
        rows=(rows / lengths).astype(np.float32, "F"),
        # Columns may share their rounding, as when a rounded mean was taken from each.
        rounding=(np.sqrt(sources.rounding) @ matrix / lengths) ** 2,
        lively=sources.lively @ matrix > 0,
    )
    return Sketch.joined([sources, totals])


def _groupings(positions: NDArray, shape: tuple[int, ...], shapes: set[tuple]) -> Iterator[NDArray]:
    """The group of each position, in each way that a variable's columns may have been added up.

    That is over some of its axes or, to make one of these `shapes`, in equal runs or by season.
    """
    places = np.array(np.unravel_index(positions, shape))
    yield np.zeros_like(positions)
    for count in range(1, min(len(shape), _MOST_AXES + 1)):
        for axes in combinations(range(len(shape)), count):
            yield np.ravel_multi_index(tuple(places[list(axes)]), [shape[at] for at in axes])
    for other in sorted(each for each in shapes if len(each) == len(shape)):
        runs, left = np.divmod(shape, other)
        if runs.prod() > _FEW and not left.any():
            for groups in places // runs[:, None], places % np.c_[list(other)]:
                yield np.ravel_multi_index(tuple(groups), other)
