"""The summary table, and ArviZ's own ESS for comparison."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.analysis import Analysis, analyse
from arviz_mvdiag.diagnostics.columns import varying_columns
from arviz_mvdiag.diagnostics.efficiency import rhat_from_time
from arviz_mvdiag.diagnostics.mixing import warn_if_chains_disagree
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.errors import (
    DrawsError,
    NothingVariesError,
    NotPositiveDefiniteError,
    TooFewDrawsError,
    TooLargeError,
)
from arviz_mvdiag.estimators.corrected import fewest_pairs
from arviz_mvdiag.options import Options, shared_options

_COLUMNS = ["p", "ess", "rhat", "arviz_ess_min", "arviz_ess_median", "note"]


@shared_options
def summary(data: Any, **options: Unpack[Options]) -> pd.DataFrame:
    """Multivariate ESS and R-hat for each variable and for all together, beside ArviZ's ESS.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    **options

    Returns
    -------
    DataFrame
        A row per variable, then the row ``joint``. ``p`` is the dimension. ``arviz_ess_min`` and
        ``arviz_ess_median`` summarise ArviZ's bulk ESS of the columns that vary. Where a figure
        cannot be had it is missing, and ``note`` says why.
    """
    trace = load(data, options)
    parts = {variable.name: replace(trace, variables=[variable]) for variable in trace.variables}
    joint = "joint"
    while joint in parts:
        joint = f"({joint})"
    whole = _attempt(trace, options)
    if isinstance(whole, NothingVariesError):
        raise whole
    if isinstance(whole, Analysis):
        warn_if_chains_disagree(whole)
    rows, sizes = {}, []
    for name, part in parts.items():
        outcome = whole if len(parts) == 1 else _attempt(part, options)
        sizes.append(_arviz_sizes(part, outcome))
        rows[name] = _row(outcome) | _extremes(sizes[-1])
    rows[joint] = _row(whole) | _extremes(np.concatenate(sizes))
    table = pd.DataFrame(list(rows.values()), list(rows), _COLUMNS)
    return table.astype({"p": "Int64", "ess": float, "rhat": float})


def _attempt(trace: Trace, options: Options) -> Analysis | DrawsError:
    """The analysis, or an error that another selection of these draws might avoid."""
    try:
        return analyse(trace, options)
    except (NothingVariesError, TooFewDrawsError, TooLargeError, NotPositiveDefiniteError) as error:
        if trace.size - len(trace.lengths) < fewest_pairs(1, first=True):
            raise
        return error


def _row(outcome: Analysis | DrawsError) -> dict[str, Any]:
    if isinstance(outcome, NothingVariesError):
        return {"p": 0, "note": "constant"}
    if isinstance(outcome, DrawsError):
        return {"note": str(outcome)}
    trace, unused = outcome.selected, len(outcome.varied) - outcome.span.p
    return {
        "p": outcome.span.p,
        "ess": outcome.ess,
        "rhat": rhat_from_time(trace.size / outcome.ess, trace.lengths.mean()),
        "note": f"{unused:,} set aside" if unused else "",
    }


def _arviz_sizes(part: Trace, outcome: Analysis | DrawsError) -> NDArray:
    """Of the columns that vary; none if there are too many to load."""
    try:
        if isinstance(outcome, Analysis):
            return arviz_ess(part.take(np.flatnonzero(outcome.varied)))
        return arviz_ess(varying_columns(part)[0])
    except (NothingVariesError, TooLargeError):
        return np.empty(0)


def _extremes(sizes: NDArray) -> dict[str, float]:
    sizes = sizes[np.isfinite(sizes)]
    if not len(sizes):
        return {}
    return {"arviz_ess_min": sizes.min(), "arviz_ess_median": float(np.median(sizes))}


def arviz_ess(trace: Trace) -> NDArray:
    """ArviZ's bulk ESS of each column. It needs equal chains, so they are cut to the shortest."""
    import arviz

    values = trace.head(trace.lengths.min()).array("ArviZ's ESS")
    # Ranks ignore units, but ArviZ takes a column of tiny range for a constant.
    values /= np.abs(values).max(axis=(0, 1)).clip(np.finfo(float).tiny)
    columns = xr.Dataset({"x": (("chain", "draw", "column"), values)})
    return np.asarray(arviz.ess(columns, method="bulk")["x"].values, float)
