"""Precision asked for in a quantity's own units, or as a share of its estimate."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import DOUBLE, Fault
from arviz_mvdiag.diagnostics.intervals import statistic
from arviz_mvdiag.diagnostics.requirements import Tolerances
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.error_bars import ErrorBars
from arviz_mvdiag.engine.group import ColumnErrors
from arviz_mvdiag.moments.accumulator import SAMPLE_SIZE

# An estimate within this many half-widths of zero, about three standard errors, may be zero.
_NEAR_ZERO = 1.5
# If the half-width is under this share of the posterior sd as well, rtol is out of reach.
_RESOLVED = 0.05
# So it is for an event that has never occurred, once its chance is known to be below this:
# to within 10%, that would take more draws than `sample_until` allows by default.
_NEGLIGIBLE_CHANCE = 1e-4
# A target that is missed asks for up to this much growth, even if the long-run bar would meet it.
_NUDGE = 1.1


class Binding(NamedTuple):
    """The quantity that is furthest from its target, and the growth that it needs."""

    quantity: str
    growth: float


def tolerances(trace: Trace, given: Tolerances) -> NDArray:
    """Each column's `atol` or `rtol`, infinite where there is none."""
    if not isinstance(given, Mapping):
        return np.full(trace.width, np.inf if given is None else float(given))
    found = np.full(trace.width, np.inf)
    for name, tolerance in given.items():
        found[trace.columns_named(name)] = tolerance
    return found


def missed_targets(
    trace: Trace, bars: ErrorBars, z: float, errors: ColumnErrors, atol: NDArray, rtol: NDArray
) -> tuple[list[Fault], Binding]:
    """Error bars shrink as the root of the draws, so a miss by a factor r needs r^2 the draws.

    A short run's bars are noisy and lean outwards, so the forecast is made from the `z` standard
    errors that they tend to.
    """
    bars = bars.take(np.isfinite(np.minimum(atol, rtol))[bars.column])
    at, size, half = bars.column, np.abs(bars.estimate), (bars.upper - bars.lower) / 2
    # The bar of an event that never occurred is all on one side, and shrinks with the draws.
    unseen = (errors.sd[at] == 0) & (half > 0)
    half[unseen] *= 2
    signed = (errors.least[at] < 0) & (errors.greatest[at] > 0)
    doubtful = signed & (size < _NEAR_ZERO * half)
    relative = np.isfinite(rtol[at])
    with np.errstate(divide="ignore", invalid="ignore"):
        target = np.fmin(atol[at], np.where(relative, rtol[at] * size, np.inf))
        now, later = (np.where(half > 0, x / target, 0) for x in (half, z * bars.mcse))
        forecast = np.where(now > 1, np.maximum(later**2, np.minimum(now**2, _NUDGE)), now**2)
        growth = np.where(unseen, now, forecast)
        # While the estimate may be zero, the forecast is for one as large as its error bar.
        hopeful = np.maximum(half / atol[at], 1 / (_NEAR_ZERO * rtol[at])) ** 2
    growth = np.where(doubtful & relative, np.minimum(growth, np.maximum(hopeful, DOUBLE)), growth)
    obstacles = {
        "its mean has no standard error": (
            # A short run may only look heavy-tailed.
            np.isinf(half) & (bars.probability == 0) & (trace.size >= SAMPLE_SIZE)
        ),
        "rtol is a share of an estimate that cannot be told from zero, so use atol": (
            relative & doubtful & (half < _RESOLVED * errors.sd[at])
        ),
        "rtol is a share of the chance of an event that has never occurred, so use atol": (
            relative & unseen & (size == 0) & (half < _NEGLIGIBLE_CHANCE)
        ),
    }
    growth[np.isinf(growth)] = DOUBLE
    faults = []
    for row in np.flatnonzero(half > target):
        if why := next((why for why, rows in obstacles.items() if rows[row]), None):
            faults.append(Fault("unreachable_target", None, (at[row],), facts={"why": why}))
        else:
            facts = {"statistic": _named(bars, row), "error": half[row], "target": target[row]}
            faults.append(Fault("target", growth[row], (at[row],), growth[row], facts))
    worst = growth.argmax()
    quantity = f"the {_named(bars, worst)} of {trace.labels[at[worst]]}"
    return faults, Binding(quantity, float(growth[worst]))


def _named(bars: ErrorBars, row: int | np.integer) -> str:
    return statistic(bars.probability[row]) + (" quantile" if bars.probability[row] else "")
