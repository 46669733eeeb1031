"""Thin out the redundant columns of a wide trace before any column x column matrix exists."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.span import check_varies, column_moments, too_few_draws
from arviz_mvdiag.draws.blocks import scan
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.units import Units
from arviz_mvdiag.errors import TooLargeError
from arviz_mvdiag.estimators.batch_sums import BatchSums
from arviz_mvdiag.estimators.products import totals
from arviz_mvdiag.estimators.rank import independent_columns

WIDE = 1024
MAX_DIMENSION = 4000
_SKETCH_ROWS = (512, 2048, 2 * MAX_DIMENSION)


def screen(trace: Trace, units: Units) -> tuple[NDArray, NDArray]:
    """The columns worth analysing, and whether each of the trace's columns varies.

    Randomly weighted sums of draws keep every linear relation between the columns and, while they
    outnumber the dimensions, add none. Larger sketches are tried until one is large enough.
    """
    for rows in _SKETCH_ROWS:
        size = max(1, trace.size // rows)
        sketch, moments = _sketch(trace, units, size)
        mean, variance, floor = column_moments(trace, units, *moments)
        check_varies(trace, varies := variance > floor)
        varying = np.flatnonzero(varies)
        capacity = min((len(sketch) - len(trace.lengths) * (size == 1)) // 2, MAX_DIMENSION)
        kept = _spanning(sketch, mean, floor, varying, capacity)
        if len(kept) <= capacity:
            return np.union1d(kept, _narrow(trace, varies)), varies
        if size == 1 and capacity < MAX_DIMENSION:
            raise too_few_draws(trace, len(kept), len(varying))
        if len(varying) <= min(rows, MAX_DIMENSION):
            return varying, varies
    raise TooLargeError(
        f"The selection has more than {MAX_DIMENSION:,} independent columns, which is the limit. "
        "Choose the quantities of interest with var_names or coords."
    )


def _narrow(trace: Trace, varies: NDArray) -> NDArray:
    """The columns of the smallest variables: likely the free ones, so they must be checked."""
    widths = np.diff(trace.offsets)
    order = widths.argsort(kind="stable")
    small = np.isin(np.arange(len(widths)), order[widths[order].cumsum() <= WIDE // 4])
    return np.flatnonzero(small.repeat(widths) & varies)


def _sketch(trace: Trace, units: Units, size: int) -> tuple[NDArray, NDArray]:
    """Rows with the variance of one draw; and each column's sum and sum of squares."""
    groups = list(scan(trace, units, partial(_Sketch, size=size)))
    rows = np.concatenate([g.sums.total().reshape(-1, trace.width + 1) for g in groups])
    return rows, np.sum([group.totals for group in groups], axis=0)


class _Sketch:
    def __init__(self, block: NDArray, start: int, size: int) -> None:
        self.totals = totals(block)
        # A chirp is as good as random here, and is the same however the draws are cut into blocks.
        weights = np.cos(np.arange(start, start + block.shape[1], dtype=float) ** 2)
        block *= weights[:, None] * np.sqrt(2 / size)
        self.sums = BatchSums.of(block, start, size)

    def __add__(self, later: "_Sketch") -> "_Sketch":
        later.totals, later.sums = self.totals + later.totals, self.sums + later.sums
        return later


def _spanning(
    sketch: NDArray, mean: NDArray, floor: NDArray, columns: NDArray, capacity: int
) -> NDArray:
    """Take in `columns` a batch at a time, until all are seen or more than `capacity` are kept."""
    kept = columns[:0]
    while len(columns) and len(kept) <= capacity:
        count = max(128, min(len(kept), capacity + 1 - len(kept)))
        trial, columns = np.concatenate([kept, columns[:count]]), columns[count:]
        centred = sketch[:, trial] - sketch[:, -1:] * mean[trial]
        cov = centred.T @ centred / len(centred)
        # Half the floor leaves the borderline columns to the exact analysis.
        kept = trial[independent_columns(cov, floor[trial] / 2)[0]]
    return kept
