"""The draws furthest from the median: tails with no variance, and lone excursions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import DOUBLE, FALSE_ALARMS, Fault
from arviz_mvdiag.checks.rarity import MIN_VISITS, SAME
from arviz_mvdiag.checks.sample import Sample

# The shares of the draws on which the tail index is estimated, and the fewest draws that will do.
_DEPTHS, _FEWEST = np.array([1 / 10, 1 / 40, 1 / 160]), 20
# An index over 1/2 means no variance. This is one standard error less, at 4,000 draws.
_HEAVY = 0.45
# A power tail keeps its index at every depth, to within this many standard errors.
_CONSISTENT = 2.5
# An excursion holds at most this share of the draws. Longer ones show as drift, or as a low ESS.
_EXCURSION = 1 / 100
# It matters only if the error bar rests on it: if it holds this share of the long-run variance.
_MATERIAL = 1 / 4
# Hill's estimate for a normal law at that depth. Anything less comes from ties or a bound.
_LIGHTEST = 0.1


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
        """Distances are shares of the series' range."""
        ordered, median = sample.ordered, sample.median[:, None]
        count = int(_DEPTHS[0] * sample.size) + 1
        reach = ordered[:, -1:] - ordered[:, :1] + 1e-300
        # The k-th largest distance is among the k outermost draws on either side.
        ends = np.maximum(
            median - ordered[:, :count], ordered[:, : -count - 1 : -1][:, ::-1] - median
        )
        distances = np.sort(ends, axis=1)[:, ::-1] / reach
        # Ties at the median matter only where they hold a good share of the draws.
        tied, (low, high) = np.zeros(len(ordered), int), sample.cuts(1 / 2 - _DEPTHS[0])
        nearest = np.minimum(sample.median - low, high - sample.median)
        for at in np.flatnonzero(nearest <= SAME * reach[:, 0]):
            tied[at] = np.count_nonzero(np.abs(ordered[at] - median[at]) <= SAME * reach[at])
        return cls(sample, np.log(distances + 1e-300), sample.size - tied)

    def heavy(self) -> NDArray:
        """Whether each series' tail index is too large for its mean to have a standard error."""
        first, count = self._index(_DEPTHS[0], np.arange(len(self.logs)))
        heavy = (first > _HEAVY) & (count >= _FEWEST)
        for depth in _DEPTHS[1:] if heavy.any() else ():
            index, count = self._index(depth, np.flatnonzero(heavy))
            # The estimate has variance (1 + index^2) / count.
            lighter = (1 / 2 - index) * np.sqrt(count / 1.25) > _CONSISTENT
            heavy[heavy] = ~(lighter & (count >= _FEWEST))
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

    def excursions(self, batch_errors: NDArray) -> Iterator[Fault]:
        """A few visits beyond a gap, such as a mode that the run has barely found.

        Under a power tail of index k, the gap in logs below the j-th largest of independent draws
        is exponential with mean k / j (Renyi). Here k is Hill's estimate from below the gap, and j
        counts effective draws. `batch_errors` are each series' standardised batch sums.
        """
        sample, most = self.sample, int(_EXCURSION * self.sample.size)
        if most < _FEWEST:
            return
        each = np.arange(len(self.logs))[:, None]
        gaps = -np.diff(self.logs[:, : most + 1]) * np.arange(1, most + 1)
        below = self.logs[each, gaps.argmax(axis=1)[:, None] + 1 + np.arange(most)]
        index = np.maximum(below.mean(axis=1) - below[:, -1], _LIGHTEST)
        time = np.maximum(sample.size / sample.effective_sizes[1:].min(axis=0), 1)
        scores = gaps.max(axis=1) / index / time / np.log(sample.tested * most / FALSE_ALARMS)
        for at in np.flatnonzero((scores > 1) & (self.away > 4 * most)).tolist():
            squares = batch_errors[at].astype(float) ** 2
            # An excursion may straddle two batches.
            material = (squares[1:] + squares[:-1]).max() > _MATERIAL * squares.sum()
            distances = np.abs(sample.series[at] - sample.median[at]) / np.ptp(sample.ordered[at])
            beyond = distances > np.exp(below[at, 0]) * (1 + SAME)
            visits = np.count_nonzero(np.diff(beyond.astype(int), prepend=0) == 1)
            if material and visits < MIN_VISITS and not sample.discrete[at]:
                yield Fault("excursion", DOUBLE, (at,), scores[at])
