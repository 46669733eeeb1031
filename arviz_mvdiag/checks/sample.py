"""The thinned draws of some series, sorted and graded by their own quantiles.

Grades are coarse ranks. They are bounded, and the same after any increasing map, so tests on them
hold for skewed, heavy-tailed and discrete series alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import gcd, prod

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.thinned import Thinned
from arviz_mvdiag.estimators.corrected import fewest_pairs, times_of_sums
from arviz_mvdiag.moments.batch_sums import draws_in_batches

# The tails are ArviZ's. With the quartiles, grades keep 89% of a normal mean's efficiency.
TAIL, QUARTILE = 0.05, 0.25
# The variance of each grade, for a continuous series.
LEVEL_VARIANCE, SPREAD_VARIANCE = 0.8, 0.44
# Batches of grades in all, and per chain at least. They give an ESS to within about a tenth.
_BATCHES, _BATCHES_PER_CHAIN = 512, 16
# A few long batches look correlated by chance in some of 10,000 series. That chance falls
# exponentially with their number, which therefore grows with the log of the number tested.
_PAIRS_PER_NAT = 3
# A column with this many values has quantiles as smooth as a continuous one's.
_MOST_CATEGORIES = 500
# The share of a range within which values are the same but for rounding.
ROUNDING = 1e-9
# The values that are graded at once, to stay in the cache. A batch's tests take the room of four.
_VALUES_AT_ONCE, _VALUES_PER_BATCH = 2**19, 4


@dataclass(frozen=True, eq=False)
class Sample:
    """(chain, draw, series) `values`, of which each chain has `lengths`: every `stride`-th draw.

    They are some of the `tested` series of a run, which share its false alarms.
    """

    values: NDArray | Thinned
    lengths: NDArray
    stride: int = 1
    tested: int = 1

    @cached_property
    def size(self) -> int:
        """The number of draws in all chains."""
        return int(self.lengths.sum())

    @cached_property
    def long_chains(self) -> NDArray:
        """Those with at least half as many draws as the longest."""
        return np.flatnonzero(2 * self.lengths >= self.lengths.max())

    @property
    def series_at_once(self) -> int:
        """How many series with these chains should be tested together."""
        each = max(prod(self.values.shape[:2]), _VALUES_PER_BATCH * self.batch_draws.size)
        return max(1, _VALUES_AT_ONCE // each)

    def by_chain(self, function: Callable[[NDArray], NDArray]) -> NDArray:
        """A `function` of the values that treats each chain alone, given a few at a time."""
        count = -(-_VALUES_AT_ONCE // prod(self.values.shape[1:]))
        starts = range(0, len(self.lengths), count)
        return np.concatenate([function(self.values[at : at + count]) for at in starts])

    @cached_property
    def batch_size(self) -> int:
        """The draws in a batch of grades."""
        return -(-self.values.shape[1] // self._per_chain(_BATCHES))

    def _per_chain(self, batches: int) -> int:
        return max(_BATCHES_PER_CHAIN, batches // len(self.lengths))

    @cached_property
    def batch_draws(self) -> NDArray:
        """The (chain, batch) number of draws in each batch."""
        count = -(-self.values.shape[1] // self.batch_size)
        return draws_in_batches(self.lengths, self.batch_size, count)

    @cached_property
    def series(self) -> NDArray:
        """The values as (series, chain, draw), filled with NaN to a whole number of batches."""
        chains, longest, width = self.values.shape
        series = np.empty((width, chains, self.batch_draws.shape[1] * self.batch_size))
        series[..., :longest] = self.values[:].transpose(2, 0, 1)
        series[:, np.arange(series.shape[2]) >= self.lengths[:, None]] = np.nan
        return series

    @cached_property
    def ordered(self) -> NDArray:
        """The (series, draw) values of all chains, least first."""
        flat = self.series.reshape(len(self.series), -1)
        return np.sort(flat, axis=1)[:, : self.size]

    @property
    def median(self) -> NDArray:
        """Of each series."""
        return self.ordered[:, self.size // 2]

    def cuts(self, share: float) -> tuple[NDArray, NDArray]:
        """Each series' quantiles that leave this `share` below, and above."""
        at = int(share * self.size)
        return self.ordered[:, at], self.ordered[:, -1 - at]

    @cached_property
    def _counts(self) -> NDArray:
        """Draws at or below, and at or above, the tails' cuts, then the quartiles', by batch."""
        beyond = np.empty((4, *self.series.shape), bool)
        for at, share in ((0, TAIL), (2, QUARTILE)):
            low, high = self.cuts(share)
            np.less_equal(self.series, low[:, None, None], out=beyond[at])
            np.greater_equal(self.series, high[:, None, None], out=beyond[at + 1])
        # The processor counts up to eight neighbouring flags at once, as the bits of one word.
        word = gcd(self.batch_size, 8)
        counts = np.bitwise_count(beyond.reshape(-1).view(f"u{word}")).astype(np.float32)
        if (words := self.batch_size // word) > 1:
            counts = counts.reshape(-1, words) @ np.ones(words, np.float32)
        return counts.reshape(4, -1, *self.batch_draws.shape)

    @cached_property
    def _level(self) -> NDArray:
        low, high, below, above = self._counts
        return high + above - low - below

    def grades(self, batches: int) -> tuple[NDArray, NDArray]:
        """Sums over at most so many `batches`, as (grade, chain, batch), and the draws in each.

        Each series has a level, from -2 in the lower tail to 2 in the upper. After those, each has
        a spread, which is 0 between the quartiles, 1 outside them and 2 in a tail.
        """
        sums = np.concatenate([self._level, self._counts.sum(axis=0)])
        factor = -(-sums.shape[2] // self._per_chain(batches))
        return _joined(sums, factor), _joined(self.batch_draws, factor)

    @cached_property
    def _shares(self) -> NDArray:
        return self._counts.sum(axis=(2, 3)).astype(float) / self.size

    @cached_property
    def grade_variances(self) -> NDArray:
        """Of a single draw's level in each series, and then of its spread."""
        low, high, below, above = self._shares
        # Ties can put a draw beyond a lower and an upper cut at once.
        both = np.maximum(self._shares[0::2, None] + self._shares[1::2] - 1, 0).sum(axis=(0, 1))
        squares = 3 * (low + high) + below + above
        level = squares - 2 * both - (high + above - low - below) ** 2
        return np.concatenate([level, squares + 2 * both - (high + above + low + below) ** 2])

    @cached_property
    def effective_sizes(self) -> NDArray:
        """The ESS in the whole run of each series' level, lower tail and upper tail, as three rows.

        It is infinite where the grade never changes.
        """
        low, high, below, above = self._shares
        means = np.concatenate([high + above - low - below, low, high])
        variances = np.concatenate([self.grade_variances[: len(low)], low - low**2, high - high**2])
        changes = variances > 0.1 / self.size
        sums = np.concatenate([self._level, *self._counts[:2]])
        sums -= np.multiply.outer(means, self.batch_draws, dtype=np.float32)
        sums /= np.sqrt(np.where(changes, variances, np.inf), dtype=np.float32)[:, None, None]
        fewest = max(fewest_pairs(1), _PAIRS_PER_NAT * np.log(self.tested))
        times = times_of_sums(
            sums.transpose(1, 2, 0), self.batch_size, self.lengths, fewest, self.size
        ).times
        sizes = np.where(changes, self.size * self.stride / _unthinned(times, self.stride), np.inf)
        return sizes.reshape(3, -1)

    @cached_property
    def discrete(self) -> NDArray:
        """Whether each series takes few values."""
        return is_discrete(self.ordered, self.series)

    @cached_property
    def tie(self) -> NDArray:
        """How near each series' values must be to count as one: rounding, if it is discrete."""
        return ROUNDING * self.discrete * (self.ordered[:, -1] - self.ordered[:, 0])


def _joined(sums: NDArray, factor: int) -> NDArray:
    """The totals of every `factor` neighbours along the last axis."""
    totals = sums[..., ::factor].astype(float)
    for at in range(1, factor):
        later = sums[..., at::factor]
        totals[..., : later.shape[-1]] += later
    return totals


def _unthinned(times: NDArray, stride: int) -> NDArray:
    """Correlation times before thinning, as for an AR(1), whose phi thinning raises to a power."""
    if stride == 1:
        return times
    phi = np.maximum((times - 1) / (times + 1), 0) ** (1 / stride)
    return (1 + phi) / np.maximum(1 - phi, 1e-15)


def is_discrete(ordered: NDArray, series: NDArray) -> NDArray:
    """Whether each of the (series, chain, draw) `series`, also given `ordered`, is discrete.

    It has few values, which are whole numbers or recur. A Metropolis chain repeats its value too,
    but never comes back to one that it has left.
    """
    distinct = np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1) + 1
    few = distinct < min(ordered.shape[1] / 2, _MOST_CATEGORIES)
    if few.any():
        whole = (ordered[few] == ordered[few].round()).all(axis=1)
        moves = np.count_nonzero(np.abs(np.diff(series[few])) > 0, axis=(1, 2))
        few[few] = whole | (moves > 2 * distinct[few])
    return few
