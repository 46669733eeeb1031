"""Which columns of a trace are analysed together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.redundancy import needed_columns

# Up to this many dimensions the ESS is the exact joint one. Its cost grows as their cube.
EXACT_DIMENSIONS = 512
# The columns in a block, past that. The joint estimate then costs about what the checks do.
BLOCK_COLUMNS = 100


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
    if trace.width <= EXACT_DIMENSIONS:
        every = np.arange(trace.width)
        return Partition([every], every[:0], every[:0], 0)
    order, needed, varying, dimensions, complete = needed_columns(trace, scaling, limit)
    candidates, exact = order[needed[order]], complete and dimensions <= limit
    groups = [np.sort(candidates)] * bool(len(candidates)) if exact else in_blocks(candidates)
    return Partition(groups, np.flatnonzero(~needed), np.flatnonzero(varying & ~needed), dimensions)


def in_blocks(columns: NDArray, size: int = BLOCK_COLUMNS) -> list[NDArray]:
    """Neighbouring `columns` in nearly equal groups of at most `size`."""
    count = -(-len(columns) // size)
    return [np.sort(group) for group in np.array_split(columns, count)] if count else []
