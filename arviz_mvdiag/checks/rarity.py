"""Events that occurred too seldom for their frequency to be judged."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.sample import ROUNDING, TAIL, Sample

# The separate visits that an event needs: its frequency is then known to within about a half.
MIN_VISITS = 20


def count_visits(sample: Sample, reach: NDArray, sums: NDArray, weights: NDArray) -> NDArray:
    """The batches in which each series left its usual value, if it seldom does.

    It is infinite for other discrete series, and NaN for continuous ones. `reach` is the range of
    each series, and its (batch, series) `sums` of all the draws have these `weights`.
    """
    low, high = sample.cuts(TAIL)
    resting = high - low <= sample.tie
    visits = np.where(sample.discrete, np.inf, np.nan)
    if resting.any():
        unusual = np.abs(sums[:, resting] - weights[:, None] * sample.median[resting])
        visits[resting] = np.count_nonzero(
            unusual > ROUNDING * reach[resting] * weights[:, None], 0
        )
    return visits


def rare_events(visits: NDArray, families: NDArray, batches: int) -> Iterator[Fault]:
    """Series with few `visits`, out of so many `batches`.

    An array of latent indicators has some rare element at any length of run, so the visits of
    each of the `families` are pooled.
    """
    enough = min(MIN_VISITS, batches / 4)
    for at in np.flatnonzero(visits < enough).tolist():
        if np.nansum(visits[families == families[at]]) < enough:
            growth = MIN_VISITS / max(visits[at], 1)
            yield Fault("rare_event", growth, (at,), growth, {"visits": int(visits[at])})
