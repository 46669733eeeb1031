"""Bring out the directions across blocks that have far less variance than a column."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.views import View, close_pairs, narrow_sums, whitening
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.engine.partition import BLOCK_COLUMNS

# Whitening by m steps keeps 1 - p / m of the evidence. So many steps a column keep 1/5, and 1/3.
_FEWEST_STEPS, _MOST_STEPS = 1.25, 1.5
# Equally wide variables are combined element by element, if there are at most so many.
_MOST_ALIKE = 16
# A variable's total is tested if it has this share of the columns, or more.
_LEAST_SHARE = 1 / 32


class Steps(NamedTuple):
    """The (step, column) changes between neighbouring draws of some standardised `columns`."""

    columns: NDArray
    values: NDArray

    @classmethod
    def of(cls, group: ColumnGroup) -> "Steps | None":
        """If `group` is one of several that are whitened together."""
        if not (width := group.whitened):
            return None
        moments = group.moments
        # Steps within disjoint pairs of draws are uncorrelated with the batch sums that are tested.
        chains, pairs = np.nonzero(moments.sampled[:, 1::2])
        if (count := min(len(pairs), int(_MOST_STEPS * width))) < _FEWEST_STEPS * width:
            return None
        chosen = np.arange(count) * len(pairs) // count
        chains, firsts = chains[chosen], 2 * pairs[chosen]
        steps = moments.sample[chains, firsts + 1] - moments.sample[chains, firsts]
        sd = np.sqrt(moments.cov.diagonal()[group.moving])
        return cls(group.columns[group.moving], (steps[:, group.moving] / sd).astype(np.float32))

    def among(self, columns: NDArray) -> "Steps":
        """Those of `columns` that are here, and took a step."""
        used = np.isin(self.columns, columns) & self.values.any(axis=0)
        return self if used.all() else Steps(self.columns[used], self.values[:, used])


def narrow_views(
    trace: Trace, columns: NDArray, kept: NDArray, steps: Sequence[Steps], batch_steps: NDArray
) -> Iterator[View]:
    """Of every narrow direction among those `columns` that have `steps`.

    If any have none, also of the likeliest: in two columns, or in one element of several variables.
    A variable with no column `kept` may be the free one, so its own pairs are tried too.
    """
    stepping = np.flatnonzero(batch_steps.any(axis=0))
    columns = np.intersect1d(columns, stepping)
    parts = [part.among(columns) for part in steps]
    whitened = np.concatenate([columns[:0], *(part.columns for part in parts)])
    if len(whitened):
        values = [part.values for part in parts]
        yield whitening(np.hstack(values, dtype=float), whitened, trace.width)
    if len(columns) > max(len(whitened), 1):
        counts = np.bincount(owners := trace.owners[stepping], minlength=len(trace.variables))
        aside = np.setdiff1d(np.flatnonzero(counts > BLOCK_COLUMNS), trace.owners[kept])
        searched = [columns, *(stepping[owners == at] for at in aside)]
        sets = [*(close_pairs(batch_steps, each) for each in searched), *_same_elements(trace)]
        yield from filter(None, [narrow_sums(batch_steps, sets)])


def totals(trace: Trace, sd: NDArray) -> NDArray:
    """The weights that add up each wide variable, whose total a model may pin down."""
    wide = np.flatnonzero(np.array(trace.widths) > max(BLOCK_COLUMNS, _LEAST_SHARE * trace.width))
    weights = (trace.owners == wide[:, None]) * sd
    weights = weights[weights.any(axis=1)]
    return weights / weights.max(axis=1, keepdims=True)


def _same_elements(trace: Trace) -> Iterator[NDArray]:
    """The (element, variable) columns of equally wide variables."""
    starts = defaultdict(list)
    for start, width in zip(trace.offsets, trace.widths, strict=False):
        starts[width].append(start)
    for width, alike in starts.items():
        if 1 < len(alike) <= _MOST_ALIKE:
            yield np.arange(width)[:, None] + alike
