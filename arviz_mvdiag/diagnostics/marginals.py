"""Each column's distribution, with simultaneous intervals for its mean and quantiles."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.density import density, masses
from arviz_mvdiag.diagnostics.intervals import intervals_of
from arviz_mvdiag.diagnostics.quantiles import each_column, ordered_draws
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.variable import Variable
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.options import Options


class Marginal(NamedTuple):
    """`heights` are the density at `points`, or the probability of each if `discrete`."""

    label: str
    discrete: bool
    points: NDArray
    heights: NDArray
    intervals: pd.DataFrame


def marginals_of(
    trace: Trace, wanted: Mapping[str, NDArray], alpha: float, options: Options
) -> list[Marginal]:
    """The marginal of each column, with the quantiles `wanted` of its variable unless discrete."""
    trace = trace.in_memory("A density")
    columns, quantiles, curves = [], {}, []
    for at, (label, variable, values) in enumerate(each_column(trace)):
        # A variable may mix discrete and continuous columns, and its labels may repeat.
        columns.append(Variable(str(at), values))
        draws = values[trace.drawn]
        try:
            ordered = ordered_draws(label, variable, draws)
        except DrawsError:
            curves.append((label, True, *masses(draws)))
        else:
            curves.append((label, False, *density(ordered, wanted[variable.name])))
            quantiles[str(at)] = wanted[variable.name].tolist()
    table = intervals_of(replace(trace, variables=columns), quantiles, True, alpha, options)
    return [Marginal(*curve, table.loc[[str(at)]].droplevel(0)) for at, curve in enumerate(curves)]
