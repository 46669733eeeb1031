"""Quantiles as means: a quantile is as precise as the share of draws that lie below it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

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


def quantile_of(ordered: NDArray, probabilities: NDArray | float) -> NDArray:
    """As ``np.quantile``, for draws that are sorted already."""
    position = np.asarray(probabilities) * (len(ordered) - 1)
    below = position.astype(int)
    above = np.minimum(below + 1, len(ordered) - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below])


class Quantile(NamedTuple):
    """One quantile of a column, with the column's draws in order."""

    label: str
    probability: float
    ordered: NDArray


def percentage(probability: float) -> str:
    """Such as ``2.5%``."""
    return f"{100 * probability:g}%"


def indicators(trace: Trace, wanted: dict[str, NDArray]) -> Iterator[tuple[Quantile, Variable]]:
    """Each quantile wanted of each column, and a variable that says which draws lie below it."""
    drawn = trace.drawn
    chosen = replace(trace, variables=[v for v in trace.variables if len(wanted[v.name])])
    for label, variable, values in each_column(chosen):
        ordered = ordered_draws(label, variable, values[drawn])
        for probability in wanted[variable.name]:
            name = f"{label} ({percentage(probability)} quantile)"
            below = Variable(name, values <= quantile_of(ordered, probability))
            yield Quantile(label, probability, ordered), below
