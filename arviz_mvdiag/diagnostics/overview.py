"""The summary table, and ArviZ's own ESS for comparison."""

from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from itertools import chain
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.efficiency import rhat_from_time
from arviz_mvdiag.diagnostics.figures import warn_of
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.analysis import Analysis, analyse
from arviz_mvdiag.engine.examination import glance
from arviz_mvdiag.engine.guards import readable, varying_columns
from arviz_mvdiag.engine.partition import in_blocks
from arviz_mvdiag.errors import (
    TOO_EARLY,
    DrawsError,
    NothingVariesError,
    TooLargeError,
)
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options, shared_options

_COLUMNS = ["p", "ess", "rhat", "arviz_ess_min", "arviz_ess_median", "note"]
_LOADED_VALUES = 2**24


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

    Warns
    -----
    MixingWarning
        If the chains disagree or are copies.
    """
    trace, estimator = readable(load(data, options), Estimator()), Estimator.of(options)
    parts = {variable.name: replace(trace, variables=[variable]) for variable in trace.variables}
    joint = "joint"
    while joint in parts:
        joint = f"({joint})"
    whole = _attempt(trace, estimator, glance)
    if isinstance(whole, NothingVariesError):
        raise whole
    if isinstance(whole, Analysis):
        warn_of(chain.from_iterable(whole.examined), trace)
    rows, sizes = {}, []
    for name, part in parts.items():
        outcome = whole if len(parts) == 1 else _attempt(part, estimator)
        sizes.append(_arviz_sizes(part, outcome))
        rows[name] = _row(outcome) | _extremes(sizes[-1])
    rows[joint] = _row(whole) | _extremes(np.concatenate(sizes))
    table = pd.DataFrame(list(rows.values()), list(rows), _COLUMNS)
    return table.astype({"p": "Int64", "ess": float, "rhat": float})


def _attempt(trace: Trace, estimator: Estimator, *examine: Callable) -> Analysis | DrawsError:
    """The analysis, or an error that another selection of these draws might avoid."""
    try:
        return analyse(trace, estimator, *examine)
    except (*TOO_EARLY, TooLargeError) as error:
        return error


def _row(outcome: Analysis | DrawsError) -> dict[str, Any]:
    if isinstance(outcome, NothingVariesError):
        return {"p": 0, "note": "constant"}
    if isinstance(outcome, DrawsError):
        return {"note": str(outcome)}
    trace, unused = outcome.trace, outcome.trace.width - outcome.p
    notes = [f"{unused:,} set aside"] * bool(unused)
    notes += [f"{len(outcome.blocks):,} blocks"] * (len(outcome.blocks) > 1)
    return {
        "p": outcome.p,
        "ess": outcome.ess,
        "rhat": rhat_from_time(trace.size / outcome.ess, trace.lengths.mean()),
        "note": "; ".join(notes),
    }


def _arviz_sizes(part: Trace, outcome: Analysis | DrawsError) -> NDArray:
    """Of the columns that vary; none if there are too many to load."""
    try:
        if isinstance(outcome, Analysis):
            return arviz_ess(part.take(outcome.varying))
        return arviz_ess(part.take(varying_columns(part)[0]))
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

    equal, sizes = trace.head(trace.lengths.min()), []
    dims = ("chain", "draw")
    # ArviZ 1 would take the sample dimensions from the user's settings.
    stated = {"sample_dims": dims} if "sample_dims" in signature(arviz.ess).parameters else {}
    for columns in in_blocks(np.arange(trace.width), max(1, _LOADED_VALUES // trace.size)):
        values = equal.take(columns).trimmed().array("ArviZ's ESS")
        # Ranks ignore units, but ArviZ takes a column of tiny range for a constant.
        values /= np.abs(values).max(axis=(0, 1)).clip(np.finfo(float).tiny)
        found = arviz.ess(xr.Dataset({"x": ((*dims, "column"), values)}), method="bulk", **stated)
        sizes.append(found["x"].values)
    return np.concatenate(sizes, dtype=float)
