"""Products of neighbouring batch sums, at batch sizes 1, 2, 4, ...

They are all that the default estimator needs, and they merge across blocks of draws. Rows end in
a count of the draws they hold, so centring can wait until the mean is known.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.estimators.frames import Columns, Series
from arviz_mvdiag.estimators.products import cross, square, stack_chains

# From this many columns, products cost more than the passes that `_halve_wide` spends to save them.
_WIDE = 256


def _halve(rows: NDArray, cross: Callable = cross) -> tuple[NDArray, NDArray, NDArray]:
    """The products of neighbours, what pairing them adds to the squares, and the pairs' sums."""
    even, odd = rows[:, 0::2], rows[:, 1::2]
    if rows.strides[2] > rows.itemsize:  # BLAS needs one contiguous axis
        even, odd = even.copy("K"), odd.copy("K")
    paired, following = even[:, : odd.shape[1]], even[:, 1:]
    within, between = cross(odd, paired), cross(following, odd[:, : following.shape[1]])
    return within + between, within + within.T, paired + odd


def _halve_wide(rows: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Three quarters of the work: the first of those less the second, and the sums' own squares.

    `Ladder.closed` recovers what `_halve` gives, once the squares of the rows are known.
    """
    even, odd = rows[:, 0::2], rows[:, 1::2]
    rises, inner = np.empty_like(odd), even.shape[1] - 1
    np.subtract(even[:, 1:], even[:, :inner], out=rises[:, :inner])
    rises[:, inner:] = -even[:, inner : odd.shape[1]]
    sums = even[:, : odd.shape[1]] + odd
    return cross(rises, odd), square(sums), sums


@dataclass(frozen=True, eq=False)
class _Rung:
    """The rows seen at one batch size: their products, each chain's two ends, and their number."""

    lag: Any = 0.0
    gain: Any = 0.0
    first: Any = None
    last: Any = None
    count: int = 0

    def extended(self, rows: NDArray) -> tuple["_Rung", NDArray]:
        """This rung after more rows, and the rows that they complete on the next."""
        if not rows.shape[1]:
            return self, rows
        waiting = np.concatenate([self.last, rows], axis=1) if self.count % 2 else rows
        lag, gain, sums = _halve(waiting) if rows.shape[2] < _WIDE else _halve_wide(waiting)
        return self + _Rung(lag, gain, rows[:, :1].copy(), rows[:, -1:].copy(), rows.shape[1]), sums

    def __add__(self, later: "_Rung") -> "_Rung":
        if not (self.count and later.count):
            return self if self.count else later
        lag = self.lag + later.lag
        if self.count % 2 == 0:
            lag += cross(later.first, self.last)
        return _Rung(lag, self.gain + later.gain, self.first, later.last, self.count + later.count)


@dataclass(frozen=True, eq=False)
class Ladder:
    """Chains of equal length, so far. `top` keeps the sums that are too long for any rung."""

    rungs: tuple[_Rung, ...] = ()
    top: tuple[NDArray, ...] = ()

    @classmethod
    def of(cls, block: NDArray, depth: int) -> "Ladder":
        """A ladder of `depth` rungs over one block."""
        return cls((_Rung(),) * depth).extended(block)

    def extended(self, rows: NDArray, closing: bool = False) -> "Ladder":
        """The ladder after more draws. `closing` also passes on each incomplete last batch."""
        rungs = []
        for rung in self.rungs:
            rung, rows = rung.extended(rows)
            if closing and rung.count % 2:
                rows = np.concatenate([rows, rung.last], axis=1)
            rungs.append(rung)
        return Ladder(tuple(rungs), (*self.top, rows))

    def __add__(self, later: "Ladder") -> "Ladder":
        """Join ladders that meet at a boundary of the top's batches."""
        rungs = (a + b for a, b in zip(self.rungs, later.rungs, strict=True))
        return Ladder(tuple(rungs), self.top + later.top)

    def compacted(self, most: int) -> "Ladder":
        """Add rungs until the top has at most `most` rows per chain."""
        rungs, rows = self.rungs, np.concatenate(self.top, axis=1)
        while rows.shape[1] > most:
            rung, rows = _Rung().extended(rows)
            rungs += (rung,)
        return Ladder(rungs, (rows,))

    def closed(self, gram: NDArray) -> "Products":
        """The products, as if the chains ended here. `gram` holds the squares of the draws."""
        ladder = self.extended(self.top[0][:, :0], closing=True)
        rungs = []
        for rung in ladder.rungs:
            lag, gain = rung.lag, rung.gain
            if len(gram) >= _WIDE:
                squares = gain + square(rung.last) if rung.count % 2 else gain
                gain, gram = squares - gram, squares
                lag = lag + gain
            rungs.append((lag, gain, np.hstack([rung.first, rung.last])))
        return Products(rungs, [np.concatenate(ladder.top, axis=1)])


class Level(NamedTuple):
    """Batch means of one size: `size` times their covariances at lags 0 and 1.

    The later members of the pairs have covariance ``cov + tilt``, and the earlier ``cov - tilt``.
    """

    size: int
    pairs: float
    cov: NDArray
    lag_cov: NDArray
    tilt: NDArray


@dataclass(frozen=True, eq=False)
class Products:
    """Finished chains: (lag, gain, end rows) for each rung, and the tops of their groups."""

    rungs: list[tuple[NDArray, NDArray, NDArray]]
    tops: list[NDArray]

    def __add__(self, other: "Products") -> "Products":
        """Join further chains."""
        rungs = [
            (a[0] + b[0], a[1] + b[1], np.concatenate([a[2], b[2]]))
            for a, b in zip(self.rungs, other.rungs, strict=True)
        ]
        return Products(rungs, self.tops + other.tops)

    def levels(
        self, gram: NDArray, lengths: NDArray, frame: Columns | Series, fewest: float, size: int = 1
    ) -> Iterator[Level]:
        """The first level, then each that has `fewest` pairs, as `frame` sees them.

        `gram` holds the squares of the lowest rung's rows, which are sums of `size` draws. Each
        chain's two end batches count half at lag 0, as in Burg's method. That keeps the fitted
        autoregression stable, and unbiased on short chains.
        """
        sizes = size * 2 ** np.arange(int(max(1, lengths.max() // size)).bit_length())[:, None]
        ends = np.minimum(sizes, lengths) + (lengths - 1) % sizes + 1
        weights = (lengths - ends / 2).sum(axis=1)
        pairs = weights / sizes[:, 0]
        usable = (pairs >= fewest) & (2 * sizes[:, 0] <= lengths.max())
        top, chains = None, np.arange(len(lengths))
        gram = frame.matrix(gram)
        for depth in range(max(1, int(usable.sum()))):
            if depth < len(self.rungs):
                lag, gain, ends = self.rungs[depth]
                lag, gain, ends = frame.matrix(lag), frame.matrix(gain), frame.rows(ends)
                first, last = ends[None, :, 0], ends[None, :, 1]
            else:
                if top is None:
                    top = stack_chains([frame.rows(rows) for rows in self.tops])
                first, last = top[None, :, 0], top[None, chains, (lengths - 1) // sizes[depth]]
                lag, gain, halved = _halve(top, frame.cross)
                top = np.concatenate([halved, top[:, -1:]], axis=1) if top.shape[1] % 2 else halved
            first, last = frame.cross(first, first / 2), frame.cross(last, last / 2)
            moments = (x / weights[depth] for x in (gram - first - last, lag, last - first))
            yield Level(int(sizes[depth, 0]), pairs[depth], *moments)
            gram = gram + gain
