"""Marginal densities, with means and quantiles in their simultaneous error bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.columns import varying_columns
from arviz_mvdiag.diagnostics.marginals import Marginal, marginals_of
from arviz_mvdiag.diagnostics.quantiles import probabilities_by_variable
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.options import Options, Quantiles, check_precision, shared_options
from arviz_mvdiag.plots.panels import Panels, columns_that_fit
from arviz_mvdiag.plots.style import (
    LITERAL,
    confidence,
    ink,
    set_aside_notes,
    shortened,
    value_ticks,
)
from arviz_mvdiag.wording import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_options
def plot_intervals(
    data: Any,
    *,
    quantiles: Quantiles = (0.025, 0.975),
    alpha: float = 0.05,
    ax: Axes | Sequence[Axes] | NDArray | None = None,
    **options: Unpack[Options],
) -> Axes | NDArray:
    """Plot each column's density, with its mean and quantiles in bands of Monte Carlo error.

    The bands are the `simultaneous_intervals` of the columns drawn: all hold at once with
    probability 1 - `alpha`. An unbounded one runs to the edge of its panel. A discrete column is
    drawn as probabilities, with its mean alone. Constant columns are left out, as are those past
    ArviZ's ``rcParams["plot.max_subplots"]``, with a warning.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    quantiles : sequence of float or mapping, default (0.025, 0.975)
        The quantiles of every variable, or by variable name. None gives means alone.
    alpha : float, default 0.05
        The chance that any of the bands misses its true value.
    ax : Axes or array of Axes, optional
        At least one for each column, in any shape; a new figure by default.
    **options

    Returns
    -------
    Axes or ndarray of Axes
        The only panel, or a flat array with one for each column.
    """
    check_precision(alpha=alpha)
    trace = load(data, options)
    wanted = probabilities_by_variable(trace, quantiles)
    trace, set_aside = varying_columns(trace)
    count = columns_that_fit(trace.width, lambda count: count, "plot_intervals")
    marginals = marginals_of(trace.take(np.arange(count)), wanted, alpha, options)
    panels = Panels.wrapped(ax, count, (3.1, 2.6 if count < 4 else 1.8))

    marks: dict[str, Any] = {}
    for axes, marginal in zip(panels.axes, marginals, strict=True):
        _distribution(axes, marginal)
        marks |= _bands(axes, marginal)
        value_ticks(axes.xaxis, whole=marginal.discrete)
    entries = {"Mean": marks.pop("mean")}
    if marks:
        names = listing(sorted(marks, key=lambda name: float(name[:-1])), 3)
        entries[f"Quantile{'s' * (len(marks) > 1)}: {names}"] = marks.popitem()[1]
    notes = [f"Bands: Monte Carlo error, {confidence(alpha)} jointly", *set_aside_notes(set_aside)]
    if any(map(len, wanted.values())) and any(marginal.discrete for marginal in marginals):
        notes.append("Quantiles of discrete columns have no error bands")
    panels.legend(entries, notes)
    return panels.result


def _distribution(axes: Axes, marginal: Marginal) -> None:
    points, heights = marginal.points, marginal.heights
    if marginal.discrete:
        axes.bar(points, heights, 0.7 * np.diff(points).min(), color=ink(), alpha=0.3, linewidth=0)
    else:
        axes.fill_between(points, heights, color=ink(), alpha=0.08, linewidth=0)
        axes.plot(points, heights, color=ink(), linewidth=1.2)
    axes.set(ylim=(0, 1.08 * heights.max()), yticks=[])
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.set_title(shortened(marginal.label, 32), size="medium", **LITERAL)


def _bands(axes: Axes, marginal: Marginal) -> dict[str, Any]:
    """Draw each statistic in its band, and return its artists by name."""
    table = marginal.intervals[["estimate", "lower", "upper"]]
    ends = table.to_numpy()
    axes.update_datalim([(end, 0) for end in ends[np.isfinite(ends)]])
    axes.autoscale_view()
    limits = axes.set_xlim(axes.get_xlim())
    marks = {}
    for name, (estimate, lower, upper) in zip(table.index, ends.clip(*sorted(limits)), strict=True):
        colour, dashes = ("C0", "-") if name == "mean" else ("C1", "--")
        marks[name] = (
            axes.axvspan(lower, upper, color=colour, alpha=0.3, linewidth=0),
            axes.axvline(estimate, color=colour, linestyle=dashes, linewidth=1.2),
        )
    return marks
