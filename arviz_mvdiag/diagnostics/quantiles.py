"""Quantiles as means: a quantile is as precise as the share of draws that lie below it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.selection import choose_names
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.variable import Variable
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.options import Quantiles, check_probabilities


def probabilities_by_variable(trace: Trace, quantiles: Quantiles) -> dict[str, NDArray]:
    """The quantiles wanted of each variable."""
    names = [variable.name for variable in trace.variables]
    if not isinstance(quantiles, Mapping):
        return dict.fromkeys(names, check_probabilities(() if quantiles is None else quantiles))
    choose_names(names, list(quantiles))
    return {name: check_probabilities(quantiles.get(name, ())) for name in names}


def each_column(trace: Trace) -> Iterator[tuple[str, Variable, NDArray]]:
    """The label, the variable and the (chain, draw) values of each column of a trace in memory."""
    for variable in trace.variables:
        columns = variable.columns(variable.values[:, : trace.lengths.max()])
        for at, label in enumerate(variable.labels()):
            yield label, variable, np.ascontiguousarray(columns[..., at])


def ordered_draws(label: str, variable: Variable, draws: NDArray) -> NDArray:
    """The sorted `draws` of a column whose quantiles are wanted, which must be continuous."""
    ordered = np.sort(draws)
    whole = draws.dtype.kind != "f" or (ordered == ordered.round()).all()
    distinct = np.count_nonzero(ordered[1:] != ordered[:-1]) + 1
    # A Metropolis chain repeats its value too, but never comes back to one it has left.
    returns = np.count_nonzero(draws[1:] != draws[:-1]) > 2 * distinct
    if distinct > 1 and (whole or returns) and distinct < min(len(draws) / 2, 500):
        raise DrawsError(
            f"{label} is discrete, so its quantiles jump and have no Monte Carlo standard error. "
            "Name the continuous variables, as in quantiles={'mu': (0.025, 0.975)}, or estimate "
            f"a probability such as {variable.name} <= 3 as a mean, with transform."
        )
    return ordered.astype(float, copy=False)


def quantile_of(ordered: NDArray, probabilities: NDArray) -> NDArray:
    """As ``np.quantile``, for draws that are sorted already."""
    position = probabilities * (len(ordered) - 1)
    below = position.astype(int)
    above = np.minimum(below + 1, len(ordered) - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below])


def with_indicators(trace: Trace, columns: NDArray, wanted: dict[str, NDArray]) -> Trace:
    """Add, for each of `columns` and each quantile wanted of it, whether a draw lies below."""
    indicators, drawn = [], trace.drawn
    for label, variable, values in each_column(trace.take(columns)):
        if len(probabilities := wanted[variable.name]):
            limits = quantile_of(ordered_draws(label, variable, values[drawn]), probabilities)
            indicators += [
                Variable(f"{label} ({100 * probability:g}% quantile)", values <= limit)
                for probability, limit in zip(probabilities, limits, strict=True)
            ]
    return replace(trace, variables=[*trace.variables, *indicators])
