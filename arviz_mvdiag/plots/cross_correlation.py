"""A matrix of autocorrelations and cross-correlations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.guards import varying_columns
from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.options import Options, is_count, shared_options
from arviz_mvdiag.plots.correlations import cross_correlations
from arviz_mvdiag.plots.panels import Panels, columns_that_fit
from arviz_mvdiag.plots.style import cut_notes, folded, ink, name_text, set_aside_notes, value_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shared_options
def plot_cross_correlation(
    data: Any,
    *,
    max_lag: int | None = None,
    ax: Axes | NDArray | None = None,
    **options: Unpack[Options],
) -> Axes | NDArray:
    """Plot autocorrelations on the diagonal of a matrix, and cross-correlations off it.

    Panel (i, j) correlates column i with column j some draws later, so panel (j, i) holds its
    negative lags. Draws are centred on the mean of all chains: chains that disagree show as
    correlation that does not fade. Constant columns are left out, as are those past ArviZ's
    ``rcParams["plot.max_subplots"]``, with a warning.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    max_lag : int, optional
        The largest lag, if the chains are that long. By default, enough to see the
        autocorrelations fade, from 20 up to 1,000 or a tenth of a chain.
    ax : array of Axes, optional
        A p x p grid to draw p columns on; a new figure by default.
    **options

    Returns
    -------
    Axes or ndarray of Axes
        The p x p panels, or the only one.
    """
    if max_lag is not None and not is_count(max_lag):
        raise OptionError(f"max_lag must be a positive integer or None, not {max_lag!r}.")
    trace = load(data, options)
    varying, set_aside = varying_columns(trace)
    p = columns_that_fit(len(varying), lambda p: p * p, "plot_cross_correlation")
    correlations = cross_correlations(trace.take(varying[:p]), max_lag)
    panels = Panels.grid(ax, (p, p), (max(1.55 * p + 1, 6), max(1.25 * p + 1.2, 4.4)))

    lags = np.arange(correlations.shape[2])
    limits = min(correlations.min(), 0) - 0.08, 1.08
    entries = {}
    for (row, column), axes in np.ndenumerate(panels.axes):
        colour, values = "C0" if row == column else "C1", correlations[row, column]
        axes.axhline(0, color=ink(), linewidth=0.6)
        axes.fill_between(lags, values, color=colour, alpha=0.3, linewidth=0)
        (line,) = axes.plot(lags, values, color=colour, linewidth=1.5)
        entries["Autocorrelation" if row == column else "Cross-correlation (row leads)"] = line
        axes.set(xlim=(0, lags[-1]), ylim=limits)
        value_ticks(axes.xaxis, whole=True)
        value_ticks(axes.yaxis)
        axes.tick_params(labelbottom=row == p - 1, labelleft=column == 0)
    for at, label in enumerate(trace.take(varying[:p]).labels):
        name = folded(label, max(15, 45 // p))
        panels.axes[0, at].set_title(name, **name_text())
        panels.axes[at, 0].set_ylabel(name, **name_text())
        panels.axes[-1, at].set_xlabel("Lag")
    panels.legend(entries, cut_notes(p, len(varying)) + set_aside_notes(set_aside))
    return panels.result
