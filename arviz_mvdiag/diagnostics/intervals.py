"""Error bars for means and quantiles that hold jointly (Robertson, Flegal, Vats and Jones)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtrit

from arviz_mvdiag.diagnostics.quantiles import (
    Quantile,
    indicators,
    percentage,
    probabilities_by_variable,
    quantile_of,
)
from arviz_mvdiag.diagnostics.span import check_varies
from arviz_mvdiag.diagnostics.standard_errors import StandardErrors, standard_errors
from arviz_mvdiag.draws.loading import check_width, load
from arviz_mvdiag.draws.selection import choose_names
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.options import Options, Quantiles, check_precision, shared_options

_SIMULATIONS = 8192
# Past this many intervals, treating them as independent widens each by little and saves much time.
_MOST_SIMULATED = 1000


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
        further towards a long tail. A quantile with no draws beyond it has an unbounded one.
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
    if any(map(len, wanted.values())):
        trace = trace.in_memory("quantiles")
    own = standard_errors(trace, options)
    check_varies(trace, varies := own.se > 0)
    found = list(indicators(trace.take(np.flatnonzero(varies)), wanted))
    below = replace(trace, variables=[variable for _, variable in found])
    shares = standard_errors(below, options) if found else StandardErrors(*(x[:0] for x in own))
    names = np.repeat(list(wanted), [variable.width for variable in trace.variables])
    has_mean = np.isin(names, averaged)
    level = _joint_level(np.concatenate([own.batches[has_mean & varies], shares.batches]), alpha)

    of_means = _mean_intervals(own, level)
    of_quantiles = {
        (quantile.label, quantile.probability): _quantile_interval(quantile, se, dof, level)
        for (quantile, _), se, dof in zip(found, shares.se, shares.dof, strict=True)
    }
    index, rows = [], []
    for label, name, row in zip(trace.labels, names, of_means, strict=True):
        if name in averaged:
            index.append((label, "mean"))
            rows.append(row)
        for probability in wanted[name]:
            index.append((label, percentage(probability)))
            # Every quantile of a constant column is its mean.
            rows.append(of_quantiles.get((label, probability), row))
    labels = pd.MultiIndex.from_tuples(index, names=["column", "statistic"])
    return pd.DataFrame(np.array(rows), labels, ["estimate", "mcse", "lower", "upper"])


def _joint_level(batches: NDArray, alpha: float) -> float:
    """The normal probability at the 1 - `alpha` quantile of the largest standardised error."""
    independent = (1 + (1 - alpha) ** (1 / max(len(batches), 1))) / 2
    if not 1 < len(batches) <= _MOST_SIMULATED or alpha * _SIMULATIONS < 40:
        return independent
    # Weighting the batches at random draws errors with their correlation, whatever its rank.
    root = np.asarray(np.linalg.qr(batches.T, mode="r"), np.float32)
    weights = np.random.default_rng(0).standard_normal((len(root), _SIMULATIONS), np.float32)
    largest = np.abs(root.T @ weights).max(axis=0)
    return float(np.clip(ndtr(float(np.quantile(largest, 1 - alpha))), 1 - alpha / 2, independent))


def _mean_intervals(errors: StandardErrors, level: float) -> NDArray:
    """A run that has missed a long tail has both too small a mean and too small an error.

    So the interval reaches further towards the tail, by the Cornish-Fisher term for t statistics.
    """
    multiple = stdtrit(errors.dof, level)
    skewness = (errors.batches**3).sum(axis=1)
    lean = skewness * (2 * multiple**2 + 1) / 6
    lower = errors.mean - errors.se * (multiple - lean.clip(max=0))
    upper = errors.mean + errors.se * (multiple + lean.clip(min=0))
    return np.column_stack([errors.mean, errors.se, lower, upper])


def _quantile_interval(
    quantile: Quantile, se: float, dof: float, level: float
) -> tuple[float, float, float, float]:
    """Woodruff's interval: the error `se` of the share below the quantile, read off the draws."""
    _, probability, ordered = quantile
    estimate, tail = float(quantile_of(ordered, probability)), min(probability, 1 - probability)
    if se == 0 or tail * len(ordered) < 1:
        return estimate, np.inf, -np.inf, np.inf
    # A chain visits a tail in a few clusters. They make `se` noisier, and the share skewed except
    # on the arcsine scale.
    clusters = (tail / se) ** 2
    multiple = stdtrit(1 / (1 / dof + 1 / (2 * clusters + 1)), level)
    reach = multiple * se / (2 * np.sqrt(probability * (1 - probability)))
    angles = np.arcsin(np.sqrt(probability)) + np.array([-reach, reach])
    lower, upper = quantile_of(ordered, np.sin(angles.clip(0, np.pi / 2)) ** 2)
    # The run may not have reached far enough out, so that side leans past the draws, as means do.
    mcse = se * _sparsity(ordered, probability, se)
    outwards = multiple * mcse * (1 + multiple * (0.5 - tail) / np.sqrt(clusters))
    if probability < 0.5:
        lower = min(lower, estimate - outwards)
    elif probability > 0.5:
        upper = max(upper, estimate + outwards)
    return estimate, mcse, lower, upper


def _sparsity(ordered: NDArray, probability: float, se: float) -> float:
    """One over the density at a quantile, with Hall and Sheather's bandwidth."""
    z, effective = ndtri(probability), probability * (1 - probability) / (se**2 + 1e-300)
    shape = 1.5 * np.exp(-(z**2)) / (2 * np.pi) / (2 * z**2 + 1)
    width = min(np.cbrt(1.96**2 * shape / effective), 0.9 * min(probability, 1 - probability))
    low, high = quantile_of(ordered, probability + np.array([-width, width]))
    return (high - low) / (2 * width)
