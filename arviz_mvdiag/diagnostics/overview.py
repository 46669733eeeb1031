"""The summary table, and ArviZ's own ESS for comparison."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.analysis import analyse
from arviz_mvdiag.diagnostics.efficiency import rhat_from_time
from arviz_mvdiag.diagnostics.mixing import warn_if_chains_disagree
from arviz_mvdiag.draws.loading import MAX_COLUMNS, load
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.errors import (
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
    last = _row(trace, options, whole=True)
    rows, sizes = {}, []
    for name, part in parts.items():
        row = dict(last) if len(parts) == 1 else _row(part, options, whole=False)
        varied = row.pop("varied", np.ones(part.width, bool))
        try:
            fits = varied.any() and part.width <= MAX_COLUMNS
            sizes.append(arviz_ess(part.take(np.flatnonzero(varied))) if fits else np.empty(0))
        except TooLargeError as error:
            sizes.append(np.empty(0))
            row["note"] = row["note"] or str(error)
        rows[name] = row | _extremes(sizes[-1])
    rows[joint] = last | _extremes(np.concatenate(sizes))
    table = pd.DataFrame(list(rows.values()), list(rows), _COLUMNS)
    return table.astype({"p": "Int64", "ess": float, "rhat": float})


def _row(trace: Trace, options: Options, whole: bool) -> dict[str, Any]:
    try:
        analysis = analyse(trace, options)
    except NothingVariesError:
        if whole:
            raise
        return {"p": 0, "note": "constant", "varied": np.zeros(trace.width, bool)}
    except (TooFewDrawsError, TooLargeError, NotPositiveDefiniteError) as error:
        if trace.size - len(trace.lengths) < fewest_pairs(1, first=True):
            raise
        return {"note": str(error)}
    if whole:
        warn_if_chains_disagree(analysis)
    unused = trace.width - analysis.span.p
    return {
        "p": analysis.span.p,
        "ess": analysis.ess,
        "rhat": rhat_from_time(trace.size / analysis.ess, trace.lengths.mean()),
        "note": f"{unused:,} set aside" if unused else "",
        "varied": analysis.varied,
    }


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
