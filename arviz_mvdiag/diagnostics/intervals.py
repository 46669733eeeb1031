"""The table of means and quantiles with their simultaneous error bars."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from arviz_mvdiag.diagnostics.figures import warn_of
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.by_column import measure_columns
from arviz_mvdiag.engine.error_bars import ErrorBars, error_bars
from arviz_mvdiag.engine.quantiles import (
    check_continuous,
    percentage,
    wanted_quantiles,
)
from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options, Quantiles, as_names, check_precision, shared_options


@shared_options
def simultaneous_intervals(
    data: Any,
    *,
    quantiles: Quantiles = (0.025, 0.975),
    means: bool | str | Sequence[str] = True,
    alpha: float = 0.05,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Means and quantiles, with Monte Carlo errors and intervals that all hold at once.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    quantiles : sequence of float or mapping, default (0.025, 0.975)
        The quantiles of every variable, or by variable name. None gives means alone.
    means : bool or list of str, default True
        Whether to include the means, or of which variables.
    alpha : float, default 0.05
        The chance that any of the intervals misses its true value.
    **options

    Returns
    -------
    DataFrame
        Indexed by column and statistic (``"mean"``, ``"2.5%"``, ...), with the ``estimate``, its
        standard error ``mcse``, and the interval from ``lower`` to ``upper``. Intervals reach
        further towards a long tail, and stay inside the bounds that the draws keep. They are
        unbounded for a quantile with no draws beyond it, and for the mean of a heavy-tailed column.

    Warns
    -----
    MixingWarning
        If the chains disagree or are copies.

    Notes
    -----
    Each interval is the estimate plus or minus z standard errors, with one z for all: the
    1 - `alpha` quantile of the largest standardised error, simulated with the errors' correlation
    [1]_. A quantile's error is that of the share of draws below it, over the density there.

    References
    ----------
    .. [1] Robertson, Flegal, Vats and Jones, arXiv:1904.11912.
    """
    check_precision(alpha=alpha)
    trace, estimator = load(data, options), Estimator.of(options)
    wanted = wanted_quantiles(trace, quantiles)
    averaged = np.full(trace.width, means is True)
    for name in () if isinstance(means, bool) else as_names(means or []):
        averaged[trace.columns_named(name)] = True
    if not (averaged.any() or any(wanted)):
        raise OptionError("Nothing is selected: ask for means, quantiles or both.")
    columns, faults = measure_columns(trace, estimator)
    bars, _ = error_bars(trace, columns, averaged, wanted, alpha, estimator)
    check_continuous(trace, bars.column[np.isnan(bars.mcse)])
    warn_of(faults, trace)
    return table_of(bars, trace.labels)


def table_of(bars: ErrorBars, labels: Sequence[str]) -> pd.DataFrame:
    """`bars`, indexed by their columns' `labels` and by statistic."""
    levels = [[labels[column] for column in bars.column], list(map(statistic, bars.probability))]
    index = pd.MultiIndex.from_arrays(levels, names=["column", "statistic"])
    return pd.DataFrame(np.column_stack(bars[2:]), index, list(ErrorBars._fields[2:]))


def statistic(probability: float) -> str:
    """The name of a row of error bars."""
    return percentage(probability) if probability else "mean"
