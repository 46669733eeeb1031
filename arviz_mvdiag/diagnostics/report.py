"""The table of results: each column's mean, sd and credible interval, with their errors."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.decision import Decision
from arviz_mvdiag.diagnostics.report_table import COLUMNS, Report
from arviz_mvdiag.diagnostics.requirements import Requirements
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.by_column import errors_of_series
from arviz_mvdiag.engine.error_bars import mean_bars, quantile_errors
from arviz_mvdiag.engine.quantiles import sorted_columns
from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import shared_options


@shared_options
def report(data: Any, *, ci_prob: float = 0.95, **options: Any) -> Report:
    """A table of results that shows only the digits that the run supports, and the verdict.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    ci_prob : float, default 0.95
        The posterior mass in the equal-tailed credible interval.
    eps, alpha, quantiles, min_column_ess, max_divergent, min_bfmi, each, atol, rtol : optional
        For the verdict, as in `stopping_rule`.
    **options

    Returns
    -------
    Report
        A DataFrame of plain floats, with a row per column: its ``mean``, ``sd``, the ``lower`` and
        ``upper`` ends of the credible interval, the Monte Carlo standard error of each
        (``mcse_mean``, ...) and its ``ess``.

    Notes
    -----
    The error of the sd is that of the mean squared deviation, over twice the sd. Heavy tails make
    the errors of the mean and the sd infinite. The quantiles of a discrete column have none.
    """
    if not (isinstance(ci_prob, Real) and 0 < ci_prob < 1):
        raise OptionError(f"ci_prob must lie strictly between 0 and 1, not {ci_prob!r}.")
    asked, shared = Requirements.split(options)
    decision = Decision.of(load(data, shared), asked, Estimator.of(shared))
    trace, columns = decision.selected, decision.columns
    mean, sd = columns.errors.mean, columns.errors.sd
    ends, mcse_ends, mcse_sd = _spreads(decision, float(ci_prob))
    mcse_sd[columns.heavy] = np.inf
    ess = np.where(columns.heavy, decision.own_ess[: trace.width], columns.errors.ess)
    mcse_mean = mean_bars(trace, columns, 1 - asked.alpha / 2).mcse
    values = [
        mean,
        sd,
        *ends.T,
        mcse_mean,
        mcse_sd,
        *mcse_ends.T,
        np.where(columns.varies, ess, np.nan),
    ]
    table = Report(np.column_stack(values), trace.labels, COLUMNS).rename_axis("column")
    table.verdict, table.ci_prob = decision.verdict(), float(ci_prob)
    return table


def _spreads(decision: Decision, ci_prob: float) -> tuple[NDArray, NDArray, NDArray]:
    """The (column, 2) ends of the credible intervals, their errors, and the errors of the sds."""
    trace, (errors, varies, _) = decision.selected, decision.columns
    ends = np.column_stack([errors.mean, errors.mean])
    mcse_ends, mcse_sd = np.zeros_like(ends), np.zeros(trace.width)
    wanted: list[tuple[float, ...]] = [((1 - ci_prob) / 2, (1 + ci_prob) / 2)] * trace.width
    for part in sorted_columns(trace, np.flatnonzero(varies), wanted):
        at = part.columns
        squares = ((part.series - errors.mean[at, None, None]) / errors.sd[at, None, None]) ** 2
        series = np.vstack([squares, part.below().reshape(-1, *squares.shape[1:])])
        se = errors_of_series(series, trace, decision.analysis.estimator).se
        ends[at], mcse_sd[at] = part.quantiles(), errors.sd[at] * se[: len(at)] / 2
        mcse_ends[at] = quantile_errors(part, se[len(at) :].reshape(-1, 2))
    return ends, mcse_ends, mcse_sd
