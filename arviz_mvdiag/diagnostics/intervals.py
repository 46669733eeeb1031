"""Error bars for means and quantiles that hold jointly (Robertson, Flegal, Vats and Jones)."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtrit

from arviz_mvdiag.diagnostics.analysis import analyse, profile_size
from arviz_mvdiag.diagnostics.quantiles import (
    each_column,
    ordered_draws,
    probabilities_by_variable,
    quantile_of,
)
from arviz_mvdiag.draws.loading import check_width, load
from arviz_mvdiag.draws.selection import choose_names
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.errors import NothingVariesError, OptionError
from arviz_mvdiag.options import Options, Quantiles, check_precision, shared_options

_SIMULATIONS = 8192
# Past this many intervals, treating them as independent widens each by little and saves much time.
_MOST_SIMULATED = 1000


class _Error(NamedTuple):
    """The Monte Carlo error of one mean: `batches` are its centred batch sums, of unit length."""

    mean: float
    se: float
    dof: float
    batches: NDArray | None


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
        standard error ``mcse``, and the interval from ``lower`` to ``upper``. A quantile's
        interval lies between two draws, so it need not be symmetric; it is unbounded on a side
        where the draws do not reach far enough.
    """
    check_precision(alpha=alpha)
    return intervals_of(load(data, options), quantiles, means, alpha, options)


def intervals_of(
    trace: Trace,
    quantiles: Quantiles,
    means: bool | str | Sequence[str],
    alpha: float,
    options: Options,
) -> pd.DataFrame:
    """The table of `simultaneous_intervals`."""
    check_width(trace)
    wanted = probabilities_by_variable(trace, quantiles)
    averaged = choose_names(list(wanted), None if means is True else means or [])
    if not averaged and not any(map(len, wanted.values())):
        raise OptionError("Nothing is selected: ask for means, quantiles or both.")
    trace = trace.in_memory("simultaneous_intervals")
    trace.check_finite()

    drawn, rows, errors = trace.drawn, [], []
    for label, variable, values in each_column(trace):
        error = _error(label, values, trace.lengths, options)
        if variable.name in averaged:
            rows.append((label, "mean", None, None))
            errors.append(error)
        if len(probabilities := wanted[variable.name]):
            ordered = ordered_draws(label, variable, values[drawn]) if error.se else None
            for probability in probabilities:
                rows.append((label, f"{100 * probability:g}%", probability, ordered))
                if ordered is not None:
                    below = values <= quantile_of(ordered, probability)
                    error = _error(label, below, trace.lengths, options)
                errors.append(error)
    if not any(error.se for error in errors):
        analyse(trace, options)

    level = _joint_level([error.batches for error in errors if error.batches is not None], alpha)
    table = [
        _interval(error, stdtrit(error.dof, level), probability, ordered)
        for error, (*_, probability, ordered) in zip(errors, rows, strict=True)
    ]
    index = pd.MultiIndex.from_tuples([row[:2] for row in rows], names=["column", "statistic"])
    return pd.DataFrame(table, index, ["estimate", "mcse", "lower", "upper"])


def _error(label: str, values: NDArray, lengths: NDArray, options: Options) -> _Error:
    """Each series gets its own batch size, so that a slow one is not hidden among fast ones."""
    try:
        analysis = analyse(Trace.of(label, values, lengths), options)
    except NothingVariesError:
        return _Error(float(values[0, 0]), 0.0, np.inf, None)
    span, estimate = analysis.span, analysis.estimate
    se = span.sd[0] * span.units.unit[0] * np.sqrt(estimate.cov.item() / span.trace.size)
    batches = (analysis.survey.batches(profile_size(lengths)) @ span.whitener).ravel()
    return _Error(span.center[0], se, estimate.dof, batches / (np.linalg.norm(batches) + 1e-300))


def _joint_level(batches: list[NDArray], alpha: float) -> float:
    """The normal probability at the 1 - `alpha` quantile of the largest standardised error."""
    independent = (1 + (1 - alpha) ** (1 / max(len(batches), 1))) / 2
    if not 1 < len(batches) <= _MOST_SIMULATED or alpha * _SIMULATIONS < 40:
        return independent
    # Weighting the batches at random draws errors with their correlation, whatever its rank.
    root = np.linalg.qr(np.array(batches).T, mode="r").astype(np.float32)
    weights = np.random.default_rng(0).standard_normal((_SIMULATIONS, len(root)), np.float32)
    largest = np.abs(weights @ root).max(axis=1)
    return float(np.clip(ndtr(float(np.quantile(largest, 1 - alpha))), 1 - alpha / 2, independent))


def _interval(
    error: _Error, multiple: float, probability: float | None, ordered: NDArray | None
) -> tuple[float, ...]:
    reach = multiple * error.se
    if probability is None or ordered is None:
        return error.mean, error.se, error.mean - reach, error.mean + reach
    # Woodruff's interval maps the error of the share below the quantile through the draws.
    ends = probability + np.array([0, -reach, reach])
    estimate, lower, upper = quantile_of(ordered, ends.clip(0, 1))
    bounded = error.se > 0
    lower = lower if bounded and ends[1] > 0 else -np.inf
    upper = upper if bounded and ends[2] < 1 else np.inf
    mcse = error.se * _sparsity(ordered, probability, error.se) if bounded else np.inf
    return estimate, mcse, lower, upper


def _sparsity(ordered: NDArray, probability: float, se: float) -> float:
    """One over the density at a quantile, with Hall and Sheather's bandwidth."""
    z, effective = ndtri(probability), probability * (1 - probability) / (se**2 + 1e-300)
    shape = 1.5 * np.exp(-(z**2)) / (2 * np.pi) / (2 * z**2 + 1)
    width = min(np.cbrt(1.96**2 * shape / effective), 0.9 * min(probability, 1 - probability))
    low, high = quantile_of(ordered, probability + np.array([-width, width]))
    return (high - low) / (2 * width)
