"""Products of batch sums at lags 0 and 1, for batch sizes 1, 2, 4, ...

They are all that the default estimator needs, and they merge across blocks of draws. Rows end in
a count of the draws that they hold, so centring can wait until the mean is known.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import stack_chains
from arviz_mvdiag.moments.frames import Jointly
from arviz_mvdiag.moments.products import cross

# The end rows of thousands of chains are condensed whenever they take this much room.
_END_BYTES = 2**21

# At one batch size: the lag product and the gain of `_pair_up`, and each chain's two end sums.
Rung = tuple[NDArray, NDArray, NDArray]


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

    def rungs(self, lengths: NDArray, frame: Jointly) -> Iterator[Rung]:
        """At sizes 1, 2, 4, ..., as `frame` sees them. Those of the rest wait until asked for."""
        for lag, gain, groups in self.sizes:
            yield frame.matrix(lag), frame.matrix(gain), frame.rows(np.vstack(groups))
        size = 2 ** len(self.sizes)
        rest = frame.rows(stack_chains(self.rest, lengths, size))
        yield from rungs_of(rest, (lengths - 1) // size, frame.cross)


def rungs_of(rows: NDArray, last: NDArray, cross: Callable) -> Iterator[Rung]:
    """Those of centred sums and of their doublings. `last` is each chain's last batch."""
    chains, ends = np.arange(len(last))[:, None], last[:, None] * [0, 1]
    while True:
        lag, gain, doubled = _pair_up(rows, cross)
        yield lag, gain, rows[chains, ends]
        rows = np.concatenate([doubled, rows[:, -1:]], axis=1) if rows.shape[1] % 2 else doubled
        ends //= 2


def _condensed(ends: list[NDArray]) -> list[NDArray]:
    """Only the products of end rows matter, and the R of their QR factorisation has the same."""
    if sum(rows.nbytes for rows in ends) < _END_BYTES or sum(map(len, ends)) < 2 * ends[0].shape[2]:
        return ends
    return [np.swapaxes(np.linalg.qr(np.vstack(ends).swapaxes(0, 1), mode="r"), 0, 1)]
