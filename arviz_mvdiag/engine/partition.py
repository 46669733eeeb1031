"""Which columns of a trace are analysed together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.redundancy import needed_columns
from arviz_mvdiag.engine.spanning import MAX_DIMENSIONS
from arviz_mvdiag.engine.variable_order import narrowest_first

# Up to this many dimensions the ESS is the exact joint one. Its cost grows as their cube.
EXACT_DIMENSIONS = 512
# The columns in a block, past that. The joint estimate then costs about what the checks do.
BLOCK_COLUMNS = 100
# Whitening p columns adds a third to their time where p^2 is this many times the draws, and takes
# 100 MB for this many columns. Each needs three draws.
_CHEAP_WHITENING, _MOST_WHITENED, _DRAWS_TO_WHITEN = 400, 2048, 3


class Partition(NamedTuple):
    """Groups of columns that make the `joint` ESS, and the `spare` ones that add nothing to it.

    `dimensions` are those found, and `redundant` the spare columns that vary.
    """

    joint: list[NDArray]
    spare: NDArray
    redundant: NDArray
    dimensions: int


def partition(trace: Trace, scaling: Scaling, exact: bool) -> Partition:
    """One group if the dimensions are few, or as many as an `exact` analysis takes; else blocks."""
    if trace.width <= EXACT_DIMENSIONS:
        every = np.arange(trace.width)
        return Partition([every], every[:0], every[:0], 0)
    # No estimator makes do with under two draws a dimension, so the search for them ends there.
    limit = min(MAX_DIMENSIONS, trace.size // 2) if exact else EXACT_DIMENSIONS
    needed, varying, dimensions, complete = needed_columns(trace, scaling, limit, exact)
    order = narrowest_first(trace)
    candidates, is_one = order[needed[order]], complete and dimensions <= limit
    groups = [np.sort(candidates)] * bool(len(candidates)) if is_one else in_blocks(candidates)
    return Partition(groups, np.flatnonzero(~needed), np.flatnonzero(varying & ~needed), dimensions)


def whitened_widths(trace: Trace, groups: Sequence[NDArray]) -> NDArray:
    """For each group, the columns that the checks whiten with it, or 0.

    They are those of the first groups, as far as it is cheap, and up to the end of some variable.
    Groups of whole numbers, such as quantiles' indicators, are passed over.
    """
    draws, widths = trace.size, np.zeros(len(groups), int)
    most = min(np.sqrt(_CHEAP_WHITENING * draws), _MOST_WHITENED, draws / _DRAWS_TO_WHITEN)
    owners = [set(trace.owners[group].tolist()) for group in groups]
    real = [at for at, own in enumerate(owners) if any(trace.variables[v].epsilon for v in own)]
    ends = np.cumsum([len(groups[at]) for at in real])
    lasts = {owner: place for place, at in enumerate(real) for owner in owners[at]}
    if last := max((place for place in lasts.values() if ends[place] <= most), default=0):
        widths[real[: last + 1]] = ends[last]
    return widths


def in_blocks(columns: NDArray, size: int = BLOCK_COLUMNS) -> list[NDArray]:
    """Neighbouring `columns` in nearly equal groups of at most `size`."""
    count = -(-len(columns) // size)
    groups = np.array_split(columns, count) if count > 1 else [columns] * count
    return list(map(np.sort, groups))
