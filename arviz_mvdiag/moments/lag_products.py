"""Products of batch sums at lags 0 and 1, for batch sizes 1, 2, 4, ...

They are all that the default estimator needs, and they merge across blocks of draws. Rows end in
a count of the draws that they hold, so centring can wait until the mean is known.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import stack_chains
from arviz_mvdiag.moments.frames import Jointly
from arviz_mvdiag.moments.products import cross

# The end rows of thousands of chains are condensed whenever they take this much room.
_END_BYTES = 2**21


def _pair_up(rows: NDArray, cross: Callable = cross) -> tuple[NDArray, NDArray, NDArray]:
    """From sums S[k]: the total of S[k + 1] S[k]', a gain, and the sums of twice the size.

    The squares of the doubled sums are those of the S[k] plus the gain, which holds the products
    within each pair. So no size but the first needs squaring.
    """
    even, odd = rows[:, 0::2], rows[:, 1::2]
    if rows.strides[2] > rows.itemsize:  # BLAS needs one contiguous axis
        even, odd = even.copy("K"), odd.copy("K")
    paired, following = even[:, : odd.shape[1]], even[:, 1:]
    within, between = cross(odd, paired), cross(following, odd[:, : following.shape[1]])
    return within + between, within + within.T, paired + odd


@dataclass(frozen=True, eq=False)
class _OneSize:
    """The sums seen at one batch size: their products, each chain's two ends, and their number."""

    lag: Any = 0.0
    gain: Any = 0.0
    first: Any = None
    last: Any = None
    count: int = 0

    def extended(self, rows: NDArray) -> tuple["_OneSize", NDArray]:
        """These products after more sums, and the sums of twice the size that those complete."""
        if not rows.shape[1]:
            return self, rows
        waiting = np.concatenate([self.last, rows], axis=1) if self.count % 2 else rows
        lag, gain, doubled = _pair_up(waiting)
        new = _OneSize(lag, gain, rows[:, :1].copy(), rows[:, -1:].copy(), rows.shape[1])
        return self + new, doubled

    def __add__(self, later: "_OneSize") -> "_OneSize":
        if not (self.count and later.count):
            return self if self.count else later
        lag, count = self.lag + later.lag, self.count + later.count
        if self.count % 2 == 0:
            lag += cross(later.first, self.last)
        return _OneSize(lag, self.gain + later.gain, self.first, later.last, count)


@dataclass(frozen=True, eq=False)
class RunningLagProducts:
    """Chains of equal length, so far: products at the smallest `sizes`, and the `rest` as sums."""

    sizes: tuple[_OneSize, ...] = ()
    rest: tuple[NDArray, ...] = ()

    @classmethod
    def of(cls, block: NDArray, depth: int) -> "RunningLagProducts":
        """The products of one block, at `depth` sizes."""
        return cls((_OneSize(),) * depth).extended(block)

    def extended(self, rows: NDArray, closing: bool = False) -> "RunningLagProducts":
        """After more draws. `closing` also passes on each size's incomplete last batch."""
        sizes = []
        for size in self.sizes:
            size, rows = size.extended(rows)
            if closing and size.count % 2:
                rows = np.concatenate([rows, size.last], axis=1)
            sizes.append(size)
        return RunningLagProducts(tuple(sizes), (*self.rest, rows))

    def __add__(self, later: "RunningLagProducts") -> "RunningLagProducts":
        """Join stretches that meet at a boundary of the longest batches."""
        sizes = (a + b for a, b in zip(self.sizes, later.sizes, strict=True))
        return RunningLagProducts(tuple(sizes), self.rest + later.rest)

    def compacted(self, most: int) -> "RunningLagProducts":
        """Add sizes until the rest has at most `most` sums per chain."""
        sizes, rows = self.sizes, np.concatenate(self.rest, axis=1)
        while rows.shape[1] > most:
            size, rows = _OneSize().extended(rows)
            sizes += (size,)
        return RunningLagProducts(sizes, (rows,))

    def closed(self) -> "LagProducts":
        """The products, as if the chains ended here."""
        whole = self.extended(self.rest[0][:, :0], closing=True)
        sizes = [
            (size.lag, size.gain, [np.hstack([size.first, size.last])]) for size in whole.sizes
        ]
        return LagProducts(sizes, [np.concatenate(whole.rest, axis=1)])


class Level(NamedTuple):
    """Batch means of one size: `size` times their covariances at lags 0 and 1, C0 and C1."""

    size: int
    pairs: float
    cov: NDArray
    lag_cov: NDArray
    ends: NDArray  # each chain's first and last sums, or rows with the same products

    def tilt(self) -> NDArray:
        """T: the later members of the pairs have covariance C0 + T, and the earlier C0 - T."""
        first, last = self.ends[:, 0], self.ends[:, 1]
        return (last.T @ last - first.T @ first) / (2 * self.size * self.pairs)


@dataclass(frozen=True, eq=False)
class LagProducts:
    """Finished chains: (lag, gain, end rows) at the smallest sizes, and the rest as sums.

    End rows and sums are listed by group of chains.
    """

    sizes: list[tuple[NDArray, NDArray, list[NDArray]]]
    rest: list[NDArray]

    def __add__(self, other: "LagProducts") -> "LagProducts":
        """Join further chains."""
        pairs = zip(self.sizes, other.sizes, strict=True)
        sizes = [(a[0] + b[0], a[1] + b[1], _condensed(a[2] + b[2])) for a, b in pairs]
        return LagProducts(sizes, self.rest + other.rest)

    def levels(
        self,
        squares: NDArray,
        lengths: NDArray,
        frame: Jointly,
        fewest: float,
        size: int = 1,
        rest: NDArray | None = None,
    ) -> Iterator[Level]:
        """(1) The first level, then each that has `fewest` pairs, as `frame` sees them.

        `squares` are those of the smallest sums, of `size` draws. They are in the frame, as is the
        `rest` if it is given. Each chain's two end batches count half at lag 0, as in Burg's
        method. That keeps the fitted autoregression stable, and unbiased on short chains.
        """
        sizes = size * 2 ** np.arange(int(max(1, lengths.max() // size)).bit_length())[:, None]
        in_ends = np.minimum(sizes, lengths) + (lengths - 1) % sizes + 1
        weights = (lengths - in_ends / 2).sum(axis=1)
        pairs = weights / sizes[:, 0]
        usable = (pairs >= fewest) & (2 * sizes[:, 0] <= lengths.max())
        chains = np.arange(len(lengths))[:, None]
        end_batches = ((lengths - 1) // sizes)[..., None] * [0, 1]
        for depth in range(max(1, int(usable.sum()))):
            if depth < len(self.sizes):
                lag, gain, groups = self.sizes[depth]
                lag, gain = frame.matrix(lag), frame.matrix(gain)
                ends = frame.rows(np.vstack(groups))
            else:
                if rest is None:
                    rest = frame.rows(stack_chains(self.rest, lengths, 2**depth))
                ends = rest[chains, end_batches[depth]]
                lag, gain, doubled = _pair_up(rest, frame.cross)
                rest = np.hstack([doubled, rest[:, -1:]]) if rest.shape[1] % 2 else doubled
            cov = (squares - frame.cross(ends, ends / 2)) / weights[depth]
            yield Level(int(sizes[depth, 0]), pairs[depth], cov, lag / weights[depth], ends)
            squares = squares + gain


def _condensed(ends: list[NDArray]) -> list[NDArray]:
    """Only the products of end rows matter, and the R of their QR factorisation has the same."""
    if sum(rows.nbytes for rows in ends) < _END_BYTES or sum(map(len, ends)) < 2 * ends[0].shape[2]:
        return ends
    return [np.swapaxes(np.linalg.qr(np.vstack(ends).swapaxes(0, 1), mode="r"), 0, 1)]


def levels_of_sums(
    sums: NDArray, size: int, lengths: NDArray, frame: Jointly, fewest: float
) -> Iterator[Level]:
    """The levels of (chain, batch, column) `sums` of `size` draws, and of their doublings."""
    rows = frame.rows(sums)
    return LagProducts([], []).levels(frame.cross(rows, rows), lengths, frame, fewest, size, rows)
