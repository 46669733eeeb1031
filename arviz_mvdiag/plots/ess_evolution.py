"""The effective sample size against the length of the run."""

from __future__ import annotations

from contextlib import suppress
from textwrap import fill
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from arviz_mvdiag.diagnostics.decision import Decision
from arviz_mvdiag.diagnostics.requirements import Requirements
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.analysis import analyse
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options, shared_options
from arviz_mvdiag.plots.panels import Panels
from arviz_mvdiag.plots.style import count_ticks, ink, letters_across, name_text, set_aside_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Past this ratio between the run and its target, linear axes would hide the run in a corner.
_FAR = 10
_STEPS = 20


@shared_options
def plot_ess_evolution(
    data: Any,
    *,
    eps: float = 0.05,
    alpha: float = 0.05,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Plot the multivariate ESS as the run grew, with the minimum and the projected stop.

    In a healthy run the ESS grows in a straight line. The title gives the verdict of
    `stopping_rule`, and no stop is projected when more draws will not help. The axes are
    logarithmic when the target is far off.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    eps, alpha : float, default 0.05
        The precision and error rate that set the minimum, as in `stopping_rule`.
    ax : Axes, optional
        Where to draw; a new figure by default.
    **options

    Returns
    -------
    Axes
    """
    asked, trace, estimator = Requirements(eps, alpha), load(data, options), Estimator.of(options)
    verdict = Decision.of(trace, asked, estimator).verdict()
    sizes = pd.Series(_beginnings(trace, estimator) | {trace.lengths.mean(): verdict.ess})
    panels = Panels.grid(ax, (1,), (8, 4.8))
    axes = panels.axes.item()

    draws, needed = sizes.index[-1], verdict.draws_needed
    (run,) = axes.plot(sizes.index, sizes.to_numpy(), "o-", color="C0", markersize=4)
    minimum = axes.axhline(verdict.min_ess, color=ink(), linestyle="--", linewidth=1)
    entries = {
        f"Multivariate ESS: {int(verdict.ess):,}": run,
        f"Minimum for eps = {eps:g}: {verdict.min_ess:,}": minimum,
    }
    if needed is not None:
        projected = verdict.ess * needed / draws
        if not verdict.stop:
            axes.plot([draws, needed], [verdict.ess, projected], ":", color="C0")
        (stop,) = axes.plot(needed, projected, "D", color="C1", markersize=8)
        entries[f"{'Enough from:' if verdict.stop else 'Projected stop:'} {needed:,}"] = stop

    axes.margins(0.06, 0.1)
    if max((needed or 0) / draws, verdict.min_ess / sizes.max()) > _FAR:
        axes.set(xscale="log", yscale="log")
    else:
        axes.update_datalim([(0, 0), (0, verdict.min_ess)])
        axes.autoscale_view()
        axes.set(xlim=(0, None), ylim=(0, None))
    count_ticks(axes.xaxis)
    count_ticks(axes.yaxis)
    axes.set(xlabel="Draws per chain", ylabel="Effective sample size")
    _title(axes, verdict)
    notes = set_aside_notes(verdict.set_aside)
    if trace.size < verdict.ess:
        notes.append("The number of draws in all chains must reach the minimum too")
    panels.legend(entries, notes)
    return axes


def _beginnings(trace: Trace, estimator: Estimator) -> dict[float, float]:
    """The ESS of ever longer beginnings of the chains, by their mean length."""
    sizes = {}
    for draws in np.unique(trace.lengths.max() * np.arange(1, _STEPS) // _STEPS):
        head = trace.head(draws)
        # The whole run is sound, so a beginning can only be too short to have an estimate.
        with suppress(DrawsError):
            sizes[head.lengths.mean()] = analyse(head, estimator).ess
    return sizes


def _title(axes: Axes, verdict: Verdict) -> None:
    """The verdict, and its first reason unless the picture shows that already."""
    letters = max(20, letters_across(axes))
    lines = [verdict.headline]
    lines += [finding.message for finding in verdict.findings if finding.kind != "low_ess"][:1]
    wrapped = (fill(line, letters, max_lines=2, placeholder=" …") for line in lines)
    axes.set_title("\n".join(wrapped), **name_text())
