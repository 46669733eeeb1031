"""The confidence ellipse of each pair of means, beside the box of separate intervals."""

from __future__ import annotations

from itertools import combinations
from math import comb
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.figures import analyse_and_warn
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.analysis import Joint
from arviz_mvdiag.engine.guards import varying_columns
from arviz_mvdiag.options import Options, check_precision, shared_options
from arviz_mvdiag.plots.ellipses import ellipse, interval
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

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_options
def plot_confidence_region(
    data: Any,
    *,
    alpha: float = 0.05,
    ax: Axes | NDArray | None = None,
    **options: Unpack[Options],
) -> Axes | NDArray:
    """Plot the confidence ellipse for each pair of means, and the box of separate intervals.

    Each ellipse holds its two true means with probability 1 - `alpha`. Each side of the dashed
    box does so for one mean, so the box holds both less often. The dotted box is widened by
    Bonferroni's rule to hold both. All show Monte Carlo error, not the posterior's spread.

    Constant and redundant columns are left out, as are those past ArviZ's
    ``rcParams["plot.max_subplots"]``, with a warning. A lone column is drawn as an interval.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    alpha : float, default 0.05
        One minus the confidence level.
    ax : Axes or array of Axes, optional
        A (p - 1) x (p - 1) grid to draw p columns on; a new figure by default.
    **options

    Returns
    -------
    Axes or ndarray of Axes
        The only panel, or the grid. Panel (i, j) has column j across and column i + 1 up, and
        those above the diagonal are switched off.

    Warns
    -----
    MixingWarning
        If the chains disagree or are copies.
    """
    check_precision(alpha=alpha)
    trace = load(data, options)
    varying, set_aside = varying_columns(trace)
    p = columns_that_fit(len(varying), lambda p: comb(p, 2), "plot_confidence_region")
    analysis = analyse_and_warn(trace.take(varying[:p]), options, exact=True)
    joint = analysis.joint
    # Every shape comes first, so that a refusal leaves no empty figure behind.
    separate, widened = (
        np.array([interval(joint, at, rate) for at in range(analysis.p)])
        for rate in (alpha, alpha / 2)
    )
    outlines = {pair: ellipse(joint, [*pair], alpha) for pair in combinations(range(analysis.p), 2)}

    side = max(analysis.p - 1, 1)
    width = max(1.5 * side + 1.5, 6.4)
    panels = Panels.grid(ax, (side, side), (width, 0.9 * width if outlines else 2.2))
    if outlines:
        entries = _pairs(panels.axes, joint, outlines, separate, widened, confidence(alpha))
    else:
        entries = _lone_interval(panels.axes.item(), joint, separate[0], confidence(alpha))
    notes = cut_notes(p, len(varying)) + set_aside_notes(set_aside | analysis.set_aside)
    # Left to matplotlib, the legend lands inside the ellipse, on top of the means.
    rising = analysis.p == 2 and joint.standardised_cov[0, 1] > 0
    panels.legend(entries, notes, "upper left" if rising else "upper right")
    return panels.result


def _pairs(
    grid: NDArray,
    joint: Joint,
    outlines: dict[tuple[int, int], NDArray],
    separate: NDArray,
    widened: NDArray,
    level: str,
) -> dict[str, Any]:
    """Draw the lower triangle, and return the legend's entries."""
    names = [folded(label, max(15, 45 // len(grid))) for label in joint.labels]
    for (across, up), outline in outlines.items():
        axes, pair = grid[up - 1, across], [across, up]
        (area,) = axes.fill(*outline, color="C0", alpha=0.25, linewidth=0)
        (edge,) = axes.plot(*outline, color="C0", linewidth=1.5)
        dashed = _box(axes, separate[pair], "--")
        dotted = _box(axes, widened[pair], ":")
        (mean,) = axes.plot(*joint.center[pair], "o", color=ink(), markersize=4)
        axes.margins(0.08)
        value_ticks(axes.xaxis)
        value_ticks(axes.yaxis)
        axes.tick_params(labelbottom=up == len(grid), labelleft=across == 0)
    for at in range(len(grid)):
        grid[-1, at].set_xlabel(names[at], **name_text())
        grid[at, 0].set_ylabel(names[at + 1], **name_text())
    grid[0, 0].figure.align_labels([*grid[-1], *grid[:, 0]])
    for spare in grid[np.triu_indices(len(grid), 1)]:
        spare.set_axis_off()
    return {
        "Estimated means": mean,
        f"{level} region for the pair": (area, edge),
        f"{level} interval for each": dashed,
        "With Bonferroni's correction": dotted,
    }


def _box(axes: Axes, sides: NDArray, dashes: str) -> Any:
    x, y = sides[0][[0, 1, 1, 0, 0]], sides[1][[0, 0, 1, 1, 0]]
    return axes.plot(x, y, linestyle=dashes, color="C1", linewidth=1.3)[0]


def _lone_interval(axes: Axes, joint: Joint, ends: NDArray, level: str) -> dict[str, Any]:
    (line,) = axes.plot(ends, [0, 0], "|-", color="C0", markersize=14)
    (mean,) = axes.plot(joint.center, [0], "o", color=ink())
    axes.set_xlabel(folded(joint.labels[0], 50), **name_text())
    axes.set_yticks([])
    axes.margins(x=0.2)
    value_ticks(axes.xaxis)
    return {"Estimated mean": mean, f"{level} interval": line}
