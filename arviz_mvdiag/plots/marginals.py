"""Each column's distribution, with simultaneous intervals for its mean and quantiles."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.diagnostics.figures import warn_of
from arviz_mvdiag.diagnostics.intervals import table_of
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.by_column import measure_columns
from arviz_mvdiag.engine.error_bars import error_bars
from arviz_mvdiag.engine.quantiles import Wanted
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options
from arviz_mvdiag.plots.density import density, masses


class Marginal(NamedTuple):
    """`heights` are the density at `points`, or the probability of each if `discrete`."""

    label: str
    discrete: bool
    points: NDArray
    heights: NDArray
    intervals: pd.DataFrame


def marginals_of(trace: Trace, wanted: Wanted, alpha: float, options: Options) -> list[Marginal]:
    """The marginal of each column, with the quantiles `wanted` unless it is discrete."""
    estimator, sample = (
        Estimator.of(options),
        Sample(trace.trimmed().array("A density"), trace.lengths),
    )
    columns, faults = measure_columns(trace, estimator)
    bars, _ = error_bars(trace, columns, np.ones(trace.width, bool), wanted, alpha, estimator)
    warn_of(faults, trace, stacklevel=4)
    marginals = []
    for at, (ordered, discrete) in enumerate(zip(sample.ordered, sample.discrete, strict=True)):
        own = bars.take((bars.column == at) & ~np.isnan(bars.mcse))
        curve = masses(ordered) if discrete else density(ordered, own.probability[1:])
        table = table_of(own, trace.labels).droplevel(0)
        marginals.append(Marginal(trace.labels[at], discrete, *curve, table))
    return marginals
