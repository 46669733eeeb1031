"""Set aside the columns that hold no draws: those never finite, and those that count the rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.trace import Trace

# Draws per chain that clear a discrete column, which spares a pass over the rest.
_GLANCE = 32
# A counter may restart or skip now and then. No chain that mixes climbs evenly nearly so often:
# a reversible one falls as often as it rises.
_EVEN_SHARE = 0.9
# Over this many steps, even a walk that always moves by 1 does so by chance once in 10 million.
_FEWEST_STEPS = 32


def without_unusable(trace: Trace) -> Trace:
    """`trace` with such columns in `unusable`. If it has no others it is kept, to be refused."""
    starts = [variable.columns(variable.values[:1, :1]) for variable in trace.variables]
    first = np.asarray(np.concatenate(starts, axis=2), float).ravel()
    # A finite value with a fraction clears its column, and most traces end here.
    suspects = np.flatnonzero(~(first > np.floor(first)))
    for draws in (_GLANCE, trace.lengths.max()):
        if not len(suspects):
            return trace
        reasons = _reasons(trace.take(suspects).head(draws), draws == trace.lengths.max())
        suspects, reasons = suspects[reasons != ""], reasons[reasons != ""]
    if len(suspects) in (0, trace.width):
        return trace
    unusable = dict(zip(trace.take(suspects).labels, reasons.tolist(), strict=True))
    return replace(trace.take(np.delete(np.arange(trace.width), suspects)), unusable=unusable)


def _reasons(trace: Trace, is_whole: bool) -> NDArray:
    """Why each column is unusable, or ''."""
    parts = [v.columns(v.values[:, : trace.lengths.max()]) for v in trace.variables]
    values, drawn = np.concatenate(parts, axis=2).astype(float), trace.drawn[..., None]
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values, axis=1)
        is_even = (steps[:, 1:] == steps[:, :-1]) & (steps[:, 1:] > 0) & drawn[:, 2:]
        counts = [(np.isfinite(values) & drawn).sum(axis=(0, 1)), is_even.sum(axis=(0, 1))]
        finite, even = np.asarray(np.stack(counts))
    needed = max(_EVEN_SHARE * drawn[:, 2:].sum(), _FEWEST_STEPS if is_whole else 0)
    return np.select([finite == 0, even >= needed], ["not finite", "row counter"], "")
