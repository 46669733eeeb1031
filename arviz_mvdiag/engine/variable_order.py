"""Orders of a wide trace's columns that do not depend on the order in which they were given."""

from collections.abc import Callable, Iterator
from math import prod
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
    ranks = [(width, 0.0, 0.0, 0.0) for width in trace.widths]
    for alike in alike_variables(trace):
        width = min(trace.widths[at] for at in alike)
        columns = np.array(trace.offsets)[alike, None] + np.arange(width)
        for at, likeness in zip(alike, _likeness(trace.take(columns.ravel())), strict=True):
            ranks[at] = (width, *likeness)
    return narrowest_first(trace, ranks.__getitem__)


def alike_variables(trace: Trace) -> list[list[int]]:
    """Sets of two or more that are not narrow, and differ in width or shape by a lag at most."""
    variables, sets = trace.variables, list[list[int]]()
    for at in sorted(range(len(variables)), key=lambda at: (trace.widths[at], variables[at].shape)):
        if (own := variables[at]).width >= NARROW:
            for alike in reversed(sets):
                last = variables[alike[-1]]
                if own.width - last.width <= LONGEST_LAG or line_up(own.shape, last.shape):
                    alike.append(at)
                    break
            else:
                sets.append([at])
    return [sorted(alike) for alike in sets if len(alike) > 1]


def line_up(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether two shapes are the same, but for the one step that a difference loses."""
    return len(one) == len(other) and sum(abs(a - b) for a, b in zip(one, other, strict=True)) <= 1


def put_first(trace: Trace, order: NDArray, variables: NDArray) -> NDArray:
    """`order`, with the columns of the variables under a mask moved to the front."""
    return order[np.argsort(~variables[trace.owners[order]], kind="stable")]


@np.errstate(all="ignore")  # bad values are reported by name later
def _likeness(trace: Trace) -> Iterator[tuple[float, float, float]]:
    """How the first draws of each of some equally wide variables are correlated.

    That is with neighbouring elements, in twentieths of the square; with the same element of the
    others, of which copies count once; and over time, as the mean square of standardised steps.
    """
    draws = trace.first_chain(PILOT_DRAWS).array("Reading the first draws")[0]
    draws = draws.reshape(len(draws), len(trace.variables), -1)
    lengths = np.linalg.norm(steps := np.diff(draws, axis=0), axis=0)
    steps, speed = np.nan_to_num(steps / lengths), np.nan_to_num(lengths / draws.std(axis=0))
    along = np.array([_along(steps[:, at], v.shape) for at, v in enumerate(trace.variables)])
    some = steps[..., :: steps.shape[2] // NARROW].T
    across = ((some @ some.mT) ** 2).mean(axis=0) / (some**2).sum(axis=2).mean(axis=0).clip(1e-9)
    across = (across * (across < _COPY)) @ (1 / (across >= _COPY).sum(axis=0).clip(1))
    return zip(
        (along / 0.05).round(), across.round(6), (speed**2).mean(axis=1).round(1), strict=True
    )


def _along(steps: NDArray, shape: tuple[int, ...]) -> float:
    """The squared correlation of unit `steps` with their neighbours, beyond chance, on all axes."""
    lags = {prod(shape[axis + 1 :]) for axis in range(len(shape))}
    squares = (
        (np.vecdot(steps.T[lag:], steps.T[:-lag]) ** 2).mean()
        for lag in lags
        if lag < steps.shape[1]
    )
    return sum(square - 1 / max(len(steps), 1) for square in squares)
