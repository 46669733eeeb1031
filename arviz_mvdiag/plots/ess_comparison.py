"""ArviZ's ESS of each column, beside the multivariate ESS and its spectrum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.overview import arviz_ess
from arviz_mvdiag.diagnostics.precision import min_ess
from arviz_mvdiag.diagnostics.spectrum import analyse_spectrum
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.options import Options, check_precision, shared_options
from arviz_mvdiag.plots.panels import Panels
from arviz_mvdiag.plots.style import (
    LITERAL,
    MINUS,
    count_ticks,
    ink,
    lettering,
    name_text,
    set_aside_notes,
    shortened,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With more rows than this, only the slowest keep a name and a line to themselves.
_MOST_ROWS, _SLOWEST = 24, 10
# Sizes further apart than this ratio go on a logarithmic axis.
_FAR = 30
_DIRECTION_LETTERS = 32


@shared_options
def plot_ess_comparison(
    data: Any,
    *,
    eps: float = 0.05,
    alpha: float = 0.05,
    ax: Sequence[Axes] | NDArray | None = None,
    **options: Unpack[Options],
) -> NDArray:
    """Plot ArviZ's bulk ESS of each column beside the multivariate ESS and its spectrum.

    The multivariate ESS is the geometric mean of the spectrum, so a direction far to its left is
    one that it flatters. Directions are named after the columns that load on them most. Both
    panels run from slowest to fastest; of many rows, all are drawn and the slowest are named.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws. For ArviZ's ESS, unequal chains are cut to the shortest.
    eps, alpha : float, default 0.05
        The precision and error rate that set the minimum, as in `stopping_rule`.
    ax : pair of Axes, optional
        Where to draw the columns and the spectrum; a new figure by default.
    **options

    Returns
    -------
    ndarray of Axes
        The two panels.

    Warns
    -----
    MixingWarning
        If the chains disagree or are copies.
    """
    check_precision(eps=eps, alpha=alpha)
    analysis, spectrum = analyse_spectrum(load(data, options), options)
    own = arviz_ess(varying := analysis.trace.take(analysis.varying))
    needed = min_ess(analysis.p, alpha, eps)

    columns = [shortened(label) for label in varying.labels]
    directions = [_direction(loadings) for loadings in spectrum["loadings"]]
    letters = max(map(len, columns)) + max(map(len, directions))
    inches = 7.5 + 0.075 * letters, 2.4 + 0.19 * min(varying.width, _MOST_ROWS)
    panels = Panels.grid(ax, (2,), inches)
    left, right = panels.axes
    _ranking(left, own, columns, "C0")
    _ranking(right, spectrum["ess"].to_numpy(), directions, "C1")
    left.set_title("Each column (ArviZ's bulk ESS)", **name_text())
    right.set_title("Each direction (the spectrum)", **name_text())

    sizes = np.array([*own, *spectrum["ess"], max(needed, 1)])
    low, high = np.nanmin(sizes), np.nanmax(sizes)
    for axes in panels.axes:
        joint = axes.axvline(analysis.ess, color="C1", linewidth=1.5, zorder=1.8)
        minimum = axes.axvline(needed, color=ink(), linestyle="--", linewidth=1)
        if high > _FAR * low:
            axes.set(xscale="log", xlim=(low / 1.5, high * 1.5))
        else:
            axes.set(xlim=(0, 1.06 * high))
        axes.set_xlabel("Effective sample size")
        count_ticks(axes.xaxis)
    entries = {
        f"Multivariate ESS: {int(analysis.ess):,}": joint,
        f"Minimum for eps = {eps:g}: {needed:,}": minimum,
    }
    notes = set_aside_notes(analysis.set_aside)
    if np.ptp(varying.lengths):
        notes.append(f"ArviZ's ESS is for the first {varying.lengths.min():,} draws of each chain")
    panels.legend(entries, notes, "lower left")
    return panels.axes


def _ranking(axes: Axes, sizes: NDArray, names: list[str], colour: str) -> None:
    """A dot for each size, smallest on top. A crowd shares the rows below the slowest few."""
    order = np.argsort(sizes, kind="stable")
    named = len(order) if len(order) <= _MOST_ROWS else _SLOWEST
    rows, labels = list(map(float, range(named))), [names[at] for at in order[:named]]
    axes.plot(sizes[order[:named]], rows, "o", color=colour, markersize=6)
    if others := len(order) - named:
        crowd = np.linspace(named + 0.5, _MOST_ROWS - 1, others)
        axes.plot(sizes[order[named:]], crowd, "o", color=colour, markersize=2.5)
        axes.axhspan(named - 0.25, _MOST_ROWS, color=ink(), alpha=0.06, linewidth=0)
        rows.append(crowd.mean())
        labels.append(f"{others:,} more")
    axes.set_yticks(rows, labels, size=0.9 * lettering(), **LITERAL)
    axes.set_ylim(min(len(order), _MOST_ROWS) - 0.3, -0.7)
    axes.grid(axis="y", visible=True)


def _direction(loadings: dict[str, float]) -> str:
    """As many of the leading columns as fit, with their signs: 'tau + mu …'."""
    first, *others = loadings
    name = shortened(first)
    for label in others:
        longer = f"{name} {'+' if loadings[label] > 0 else MINUS} {label}"
        if len(longer) > _DIRECTION_LETTERS:
            return f"{name} …"
        name = longer
    return name
