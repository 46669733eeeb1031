"""The draws furthest from the median, and whether their tails leave a variance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.sample import Sample

# The shares of the draws on which the tail index is estimated, and the fewest draws that will do.
_DEPTHS, FEWEST = np.array([1 / 10, 1 / 40, 1 / 160]), 20
# An index over 1/2 means no variance. This is one standard error less, at 4,000 draws.
_HEAVY = 0.45
# Losing its furthest draws can lower a true power tail's estimate this far.
_STILL_HEAVY = 0.35
# A power tail keeps its index at every depth, to within this many standard errors.
_CONSISTENT = 2.5
# The share of each chain, on either side of the furthest draw, that counts as the same episode.
EPISODE = 1 / 32
# This many more far draws are enough to pass for a tail.
_LEADING = 3


@dataclass(frozen=True, eq=False)
class Tails:
    """`logs` of each series' largest distances from its median, largest first.

    `away` counts the draws that differ from the median, since only those have a tail.
    """

    sample: Sample
    logs: NDArray
    away: NDArray

    @classmethod
    def of(cls, sample: Sample) -> "Tails":
        """As many distances as the estimates need."""
        ordered, median = sample.ordered, sample.median[:, None]
        count = min(max(int(_DEPTHS[0] * sample.size), 2 * FEWEST), sample.size // 2) + 1
        # The k-th largest distance is among the k outermost draws on either side.
        ends = np.maximum(median - ordered[:, :count], ordered[:, -count:] - median)
        # Ties at the median matter only where they hold a good share of the draws.
        tied, (low, high) = np.zeros(len(ordered), int), sample.cuts(1 / 2 - _DEPTHS[0])
        nearest = np.minimum(sample.median - low, high - sample.median)
        for at in np.flatnonzero(nearest <= sample.tie):
            tied[at] = np.count_nonzero(np.abs(ordered[at] - median[at]) <= sample.tie[at])
        return cls(sample, np.log(np.sort(ends, axis=1)[:, ::-1] + 1e-300), sample.size - tied)

    def heavy(self) -> NDArray:
        """Whether each series' mean has no standard error.

        One far episode, such as warm-up, looks like a power tail too. So where most of the furthest
        draws come at one time, the tail must still be heavy without them.
        """
        heavy, sample = self._has_index_over(_HEAVY), self.sample
        for at in np.flatnonzero(heavy).tolist():
            distances = self.distances(at)
            times = np.nonzero(distances > np.exp(self.logs[at, _LEADING : _LEADING + 2].mean()))[1]
            furthest = np.nanargmax(distances) % distances.shape[1]
            apart = np.abs(np.arange(distances.shape[1]) - furthest) > EPISODE * distances.shape[1]
            if 2 * apart[times].sum() <= len(times):
                rest = sample.series[at][apart & ~np.isnan(distances)]
                others = Sample(rest[None, :, None], np.array([len(rest)]))
                heavy[at] = Tails.of(others)._has_index_over(_STILL_HEAVY)[0]
        return heavy

    def distances(self, at: int) -> NDArray:
        """Of one series' (chain, draw) values from its median."""
        return np.abs(self.sample.series[at] - self.sample.median[at])

    def _has_index_over(self, limit: float) -> NDArray:
        first, count = self._index(_DEPTHS[0], np.arange(len(self.logs)))
        heavy = (first > limit) & (count >= FEWEST)
        for depth in _DEPTHS[1:] if heavy.any() else ():
            index, count = self._index(depth, np.flatnonzero(heavy))
            # The estimate has variance (1 + index^2) / count.
            lighter = (1 / 2 - index) * np.sqrt(count / 1.25) > _CONSISTENT
            heavy[heavy] = ~(lighter & (count >= FEWEST))
        return heavy

    def _index(self, depth: float, chosen: NDArray) -> tuple[NDArray, NDArray]:
        """Dekkers, Einmahl and de Haan's moment estimate, and the number of draws behind it.

        With M1 and M2 the mean excess of the logs and of its square, it is
        M1 + 1 - 1 / (2 (1 - M1^2 / M2)). Unlike Hill's M1, it does not take skew for a power tail.
        """
        logs = self.logs[chosen]
        threshold = logs[np.arange(len(logs)), (depth * self.away[chosen]).astype(int)]
        excess = np.maximum(logs - threshold[:, None], 0)
        count = np.count_nonzero(excess, axis=1)
        m1, m2 = (x / np.maximum(count, 1) for x in (excess.sum(axis=1), np.vecdot(excess, excess)))
        return m1 + 1 - 0.5 / np.maximum(1 - m1**2 / (m2 + 1e-300), 1e-9), count
