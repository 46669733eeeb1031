"""Running sums of what the sampler recorded about each draw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class StatisticSums:
    """One statistic, as (chain, step) arrays."""

    count: NDArray
    total: NDArray
    squares: NDArray  # about the chain's mean
    jumps: NDArray  # the squared differences between successive draws
    greatest: NDArray
    first: NDArray
    last: NDArray

    @classmethod
    def of(cls, values: NDArray) -> "StatisticSums":
        """From (chain, draw, step) `values`, passing over any that are not finite."""
        known = np.isfinite(values)
        values = np.where(known, values, np.nan)
        count, total = known.sum(axis=1), np.nansum(values, axis=1)
        squares = np.nansum((values - (total / np.maximum(count, 1))[:, None]) ** 2, axis=1)
        jumps = np.nansum(np.diff(values, axis=1) ** 2, axis=1)
        return cls(
            count,
            total,
            squares,
            jumps,
            np.fmax.reduce(values, axis=1),
            values[:, 0],
            values[:, -1],
        )

    def __add__(self, later: "StatisticSums") -> "StatisticSums":
        count = self.count + later.count
        between = (self.mean - later.mean) ** 2 * self.count * later.count / np.maximum(count, 1)
        return StatisticSums(
            count,
            self.total + later.total,
            self.squares + later.squares + between,
            self.jumps + later.jumps + np.nan_to_num(later.first - self.last) ** 2,
            np.fmax(self.greatest, later.greatest),
            self.first,
            later.last,
        )

    @property
    def mean(self) -> NDArray:
        """Of each chain."""
        return self.total / np.maximum(self.count, 1)


SamplerSums = dict[str, StatisticSums]


def sampler_sums(statistics: dict[str, NDArray], earlier: SamplerSums) -> SamplerSums:
    """The `earlier` sums, after the draws that have these `statistics`."""
    new = {name: StatisticSums.of(values) for name, values in statistics.items() if values.size}
    both = {name: earlier[name] + new[name] for name in new.keys() & earlier.keys()}
    return earlier | new | both
