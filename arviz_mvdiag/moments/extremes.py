"""The least and the greatest value of each column."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import computed, scan
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace


@dataclass(frozen=True, eq=False)
class Extremes:
    """Of some blocks. A NaN anywhere shows in them."""

    rows: NDArray  # a block of one chain and two draws

    @classmethod
    def of(cls, block: NDArray, start: int = 0) -> "Extremes":
        """Of one block."""
        return cls(np.array([[block.min(axis=(0, 1)), block.max(axis=(0, 1))]]))

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes.of(np.hstack([self.rows, other.rows]))

    @property
    def values(self) -> NDArray:
        """(2, column), without the column of 1s."""
        return self.rows[0, :, :-1]


def extremes(trace: Trace, scaling: Scaling) -> NDArray:
    """Those of a whole trace, by a pass that gathers nothing else."""
    found = partial(scan, trace, scaling, Extremes.of, lambda groups: reduce(add, groups).values)
    return computed(trace, [found])[0]
