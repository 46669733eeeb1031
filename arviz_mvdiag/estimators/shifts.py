"""Do chains differ in level, or change level along the way, by more than their own noise?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

# The chance, for each test, that sound chains fail it in any series.
FALSE_ALARMS = 0.001
# Values are clipped this many interdecile ranges past the deciles: 3.3 sd for a normal law.
_FENCE = 0.8
# Fitting a mean and the best step uses up about this many correlation times of each chain.
_FITTED_TIMES = 10
# The best of all cuts of a chain is as extreme as the best of about this many independent ones.
_CUTS = 16
# Keeps the working arrays in the cache.
_VALUES_AT_ONCE = 2**15


class Shifts(NamedTuple):
    """For each series. A score is a squared t statistic over its critical value: 1 fails."""

    centres: NDArray  # (series, chain) means, robust to outliers
    apart: NDArray  # the score of the chain furthest from the others
    chain: NDArray  # which chain that is
    moved: NDArray  # the score of the largest step in one chain, or in all at once
    step: NDArray  # the height of the largest step in one chain
    settled: NDArray  # whether each chain is many correlation times long


def shifts(series: NDArray, counts: NDArray, searched: NDArray | int = 1) -> Shifts:
    """Test (series, chain, batch) values, of which each chain has `counts`.

    A series that was chosen as the most suspicious direction in `searched` dimensions gets
    Scheffé's critical value, which holds for every direction at once.
    """
    step = max(1, _VALUES_AT_ONCE // series[0].size)
    if len(series) <= step:
        return _shifts(series, counts, searched, len(series))
    searched = np.broadcast_to(searched, len(series))
    groups = [slice(at, at + step) for at in range(0, len(series), step)]
    parts = [_shifts(series[at], counts, searched[at], len(series)) for at in groups]
    return Shifts(*map(np.concatenate, zip(*parts, strict=True)))


def _shifts(series: NDArray, counts: NDArray, searched: NDArray | int, family: int) -> Shifts:
    """The tests of some series, out of a `family` of them that shares the false alarms."""
    number, chains, longest = series.shape
    inside = np.arange(longest) < counts[:, None]
    total = counts.sum()
    values = _clipped(series, inside)
    centres = values.sum(axis=2) / counts
    values -= centres[..., None]
    values *= inside

    before = np.arange(1, longest + 1)
    share = np.maximum(before * (1 - before / counts[:, None]), 0)
    running = values.cumsum(axis=2)
    pooled = running.sum(axis=1) ** 2 * _reciprocal(share.sum(axis=0))
    heights = running * _reciprocal(share)
    running *= heights
    cut = running.argmax(axis=2)
    explained = running.max(axis=2)
    height = heights[np.arange(number)[:, None], np.arange(chains), cut]

    # The noise is what each chain's mean and best step leave, so that neither fault can hide in it.
    values += (height * (cut + 1) / counts)[..., None]
    values -= height[..., None] * (before <= cut[..., None] + 1)
    values *= inside
    squares = np.einsum("sck,sck->sc", values, values)
    floor = 1e-12 * (centres**2).max(axis=1) + 1e-100
    variance = squares.sum(axis=1) / total + floor
    lag_one = np.einsum("sck,sck->s", values[..., 1:], values[..., :-1]) / total / variance
    time = np.maximum((1 + lag_one) / (1 - lag_one), 0.7)
    times_per_chain = total / chains / time
    precision = np.maximum(1 - _FITTED_TIMES / times_per_chain, 0) / time
    chain_precision = precision[:, None] / np.maximum(squares / counts, variance[:, None])

    offsets = centres - (centres @ counts / total)[:, None]
    apart = offsets**2 * counts * total * _reciprocal(total - counts) * chain_precision
    stepped = explained * chain_precision

    dof = np.maximum(total / (1 + 2 * time), 1)
    tests = np.array([[chains], [(chains + 1) * _CUTS]]) * family
    for_chains, for_steps = np.sqrt(searched * fdtri(searched, dof, 1 - FALSE_ALARMS / tests))
    skewness = np.abs(np.einsum("sck,sck->s", values * values, values)) / total / variance**1.5

    def scores(t_squared: NDArray, critical: NDArray, batches: NDArray) -> NDArray:
        """A mean of few skewed batches has a longer tail, by Cornish and Fisher's first term."""
        lean = (skewness * np.sqrt(time) * (critical**2 - 1) / searched / 6)[:, None]
        return (t_squared / (critical[:, None] + lean / np.sqrt(batches)) ** 2).max(axis=1)

    sides = np.maximum(np.minimum(cut + 1, counts - cut - 1), 1)
    together = np.maximum(share.sum(axis=0)[pooled.argmax(axis=1), None], 1)
    moved = np.maximum(
        scores(stepped, for_steps, sides),
        scores((pooled.max(axis=1) * precision / variance)[:, None], for_steps, together),
    )
    return Shifts(
        centres,
        scores(apart, for_chains, counts),
        (offsets**2 * counts).argmax(axis=1),
        moved,
        np.abs(height[np.arange(number), stepped.argmax(axis=1)]),
        times_per_chain >= 3 * _FITTED_TIMES,
    )


def _clipped(series: NDArray, inside: NDArray) -> NDArray:
    """Skewed chains throw out single huge batches, which must not pass for a shift."""
    flat = series.reshape(len(series), -1)
    ordered = np.sort(flat if inside.all() else flat[:, inside.ravel()], axis=1)
    tenth = ordered.shape[1] // 10
    low, high = ordered[:, tenth, None, None], ordered[:, -tenth - 1, None, None]
    reach = _FENCE * (high - low)
    clipped = np.minimum(series, high + reach)
    np.maximum(clipped, low - reach, out=clipped)
    clipped *= inside
    return clipped


def _reciprocal(weights: NDArray) -> NDArray:
    return (weights > 0) / np.maximum(weights, 1e-9)
