"""Marginal densities, with means and quantiles in their simultaneous error bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.guards import varying_columns
from arviz_mvdiag.engine.quantiles import wanted_quantiles
from arviz_mvdiag.options import Options, Quantiles, check_precision, shared_options
from arviz_mvdiag.plots.marginals import Marginal, marginals_of
from arviz_mvdiag.plots.panels import Panels, columns_that_fit
from arviz_mvdiag.plots.style import (
    confidence,
    cut_notes,
    folded,
    ink,
    name_text,
    set_aside_notes,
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
    probability 1 - `alpha`. One that is unbounded, or far wider than the draws, runs off its panel,
    as do far outliers. A discrete column is drawn as probabilities, with its mean alone. Constant
    columns are left out, as are those past ArviZ's ``rcParams["plot.max_subplots"]``, with a
    warning.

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

    Warns
    -----
    MixingWarning
        If the chains disagree or are copies.
    """
    check_precision(alpha=alpha)
    trace = load(data, options)
    wanted = wanted_quantiles(trace, quantiles)
    varying, set_aside = varying_columns(trace)
    shown = varying[: columns_that_fit(len(varying), lambda count: count, "plot_intervals")]
    count, wanted = len(shown), [wanted[column] for column in shown]
    marginals = marginals_of(trace.take(shown), wanted, alpha, options)
    panels = Panels.wrapped(ax, count, (3.1, 2.6 if count < 4 else 1.8))

    marks: dict[str, Any] = {}
    for axes, marginal in zip(panels.axes, marginals, strict=True):
        _distribution(axes, marginal)
        marks |= _bands(axes, marginal)
        value_ticks(axes.xaxis, whole=marginal.discrete)
    entries = {"Mean": marks.pop("mean")}
    if marks:
        names = sorted(marks, key=lambda name: float(name.rstrip("%")))
        entries[f"{listing(names, 3)} quantile{'s' * (len(names) > 1)}"] = marks[names[0]]
    notes = [f"Bands: Monte Carlo error, at {confidence(alpha)} joint confidence"]
    notes += cut_notes(count, len(varying)) + set_aside_notes(set_aside)
    if any(wanted) and any(marginal.discrete for marginal in marginals):
        notes.append("Discrete columns show only their mean")
    panels.legend(entries, notes)
    return panels.result


def _distribution(axes: Axes, marginal: Marginal) -> None:
    points, heights = marginal.points, marginal.heights
    if marginal.discrete:
        # The edge keeps a bar in sight when the values lie far apart.
        width = 0.4 * np.diff(points).min()
        axes.bar(points, heights, width, color=ink(), edgecolor=ink(), alpha=0.3, linewidth=0.8)
    else:
        axes.fill_between(points, heights, color=ink(), alpha=0.08, linewidth=0)
        axes.plot(points, heights, color=ink(), linewidth=1.2)
    axes.set(ylim=(0, 1.08 * heights.max()), yticks=[])
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.set_title(folded(marginal.label, 30), **name_text())


def _bands(axes: Axes, marginal: Marginal) -> dict[str, Any]:
    """Draw each statistic in its band, and return its artists by name."""
    table = marginal.intervals[["estimate", "lower", "upper"]]
    ends = table.to_numpy()
    # A band far wider than the draws runs off the panel, or it would squeeze them into a line.
    (low, high), reach = marginal.points[[0, -1]], np.ptp(marginal.points) / 4
    near = ends[np.isfinite(ends)].clip(low - reach, high + reach)
    axes.update_datalim([(end, 0) for end in [*near, *ends[:, 0]]])
    axes.autoscale_view()
    left, right = sorted(axes.set_xlim(axes.get_xlim()))
    marks = {}
    for name, (estimate, lower, upper) in zip(table.index, ends.clip(left, right), strict=True):
        colour, dashes = ("C0", "-") if name == "mean" else ("C1", "--")
        marks[name] = (
            axes.axvspan(lower, upper, color=colour, alpha=0.3, linewidth=0),
            axes.axvline(estimate, color=colour, linestyle=dashes, linewidth=1.2),
        )
    return marks
