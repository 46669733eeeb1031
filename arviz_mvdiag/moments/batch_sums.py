"""Sums over batches of draws, gathered from blocks that may start and end anywhere."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class BatchSums:
    """`parts` pairs the number of a first batch with (chain, batch, column) sums from there on."""

    size: int
    parts: tuple[tuple[int, NDArray], ...]

    @classmethod
    def of(cls, block: NDArray, start: int, size: int) -> "BatchSums":
        """Batches are counted from draw 0, and `block` begins at draw `start`."""
        chains, length, width = block.shape
        head = min(-start % size, length)
        tail = length - (length - head) % size
        parts = []
        for low, high in ((0, head), (head, tail), (tail, length)):
            if high > low:
                span = min(size, high - low)
                batches = block[:, low:high].reshape(chains, -1, span, width)
                parts.append(((start + low) // size, np.ones(span) @ batches))
        return cls(size, tuple(parts))

    def __add__(self, later: "BatchSums") -> "BatchSums":
        return BatchSums(self.size, self.parts + later.parts)

    def total(self) -> NDArray:
        """The (chain, batch, column) sums. The last batch may be incomplete."""
        first, last = self.parts[-1]
        sums = np.zeros((len(last), first + last.shape[1], last.shape[2]))
        for first, part in self.parts:
            sums[:, first : first + part.shape[1]] += part
        return sums

    def coarsened(self, size: int) -> "BatchSums":
        """The same draws as one part, in batches of a multiple of the present size."""
        return BatchSums(size, ((0, regroup(self.total(), size // self.size)),))


def draws_in_batches(lengths: NDArray, size: int, count: int) -> NDArray:
    """The (chain, batch) number of draws in each of `count` batches of this `size`."""
    return (lengths[:, None] - size * np.arange(count)).clip(0, size)


def regroup(sums: NDArray, factor: int) -> NDArray:
    """Join every `factor` neighbouring batches."""
    return sums if factor == 1 else BatchSums.of(sums, 0, factor).total()
