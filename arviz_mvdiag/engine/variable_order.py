"""Orders of a wide trace's columns that do not depend on the order in which they were given."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import PILOT_DRAWS
from arviz_mvdiag.draws.trace import Trace

# Variables of fewer columns are narrow. Widths that differ by no more than a lag are alike.
NARROW, LONGEST_LAG = 32, 8
# Variables with a higher squared correlation are copies.
_COPY = 0.999


def narrowest_first(trace: Trace, rank: Callable[[int], Any] = lambda at: 0) -> NDArray:
    """The columns, by their variable's `rank`, then its width and its name."""
    columns = np.split(np.arange(trace.width), trace.offsets[1:-1])
    keys = [(rank(at), v.width, v.name, at) for at, v in enumerate(trace.variables)]
    return np.concatenate([columns[key[-1]] for key in sorted(keys)])


def free_first(trace: Trace) -> NDArray:
    """Narrow variables are likelier to be the free ones.

    Of two that are alike in width, such as a walk and its steps, the one with less correlated
    columns suits blocks better. So do two components, rather than one and their sum. Failing that,
    the slower is the safer to keep.
    """
    widths = np.array(trace.widths)
    ranks = [(width, 0.0, 0.0, 0.0) for width in trace.widths]
    wide = np.flatnonzero(widths >= NARROW)
    wide = wide[widths[wide].argsort(kind="stable")]
    for alike in np.split(wide, np.flatnonzero(np.diff(widths[wide]) > LONGEST_LAG) + 1):
        if len(alike := np.sort(alike)) > 1:
            width = widths[alike].min()
            columns = np.array(trace.offsets)[alike, None] + np.arange(width)
            for at, likeness in zip(alike, _likeness(trace.take(columns.ravel())), strict=True):
                ranks[at] = (width, *likeness)
    return narrowest_first(trace, ranks.__getitem__)


def put_first(trace: Trace, order: NDArray, variables: NDArray) -> NDArray:
    """`order`, with the columns of the variables under a mask moved to the front."""
    return order[np.argsort(~variables[trace.owners[order]], kind="stable")]


@np.errstate(all="ignore")  # bad values are reported by name later
def _likeness(trace: Trace) -> Iterator[tuple[float, float, float]]:
    """How the first draws of each of some equally wide variables are correlated.

    That is with neighbouring columns, in twentieths of the square; with the same element of the
    others, of which copies count once; and over time, as the mean square of standardised steps.
    """
    draws = trace.first_chain(PILOT_DRAWS).array("Reading the first draws")[0]
    draws = draws.reshape(len(draws), len(trace.variables), -1)
    lengths = np.linalg.norm(steps := np.diff(draws, axis=0), axis=0)
    steps, speed = np.nan_to_num(steps / lengths), np.nan_to_num(lengths / draws.std(axis=0))
    along = ((steps[..., 1:] * steps[..., :-1]).sum(axis=0) ** 2).mean(axis=1)
    some = steps[..., :: steps.shape[2] // NARROW].T
    across = ((some @ some.mT) ** 2).mean(axis=0) / (some**2).sum(axis=2).mean(axis=0).clip(1e-9)
    across = (across * (across < _COPY)) @ (1 / (across >= _COPY).sum(axis=0).clip(1))
    return zip(along // 0.05, across.round(6), (speed**2).mean(axis=1).round(1), strict=True)
