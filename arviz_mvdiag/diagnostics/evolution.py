"""How the effective sample size grew along a run."""

from contextlib import suppress

import numpy as np
import pandas as pd

from arviz_mvdiag.diagnostics.analysis import Analysis, analyse
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.options import Options

_STEPS = 20


def ess_evolution(analysis: Analysis, options: Options) -> pd.Series:
    """The ESS of ever longer beginnings of the chains, by their mean length, up to `analysis`."""
    trace, sizes = analysis.selected, {}
    longest = trace.lengths.max()
    for draws in np.unique(longest * np.arange(1, _STEPS) // _STEPS):
        head = trace.head(draws)
        # The whole run is sound, so a beginning can only be too short to have an estimate.
        with suppress(DrawsError):
            sizes[head.lengths.mean()] = analyse(head, options).ess
    sizes[trace.lengths.mean()] = analysis.ess
    return pd.Series(sizes)
