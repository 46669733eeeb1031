"""The least and the greatest value of each column."""

from dataclasses import dataclass
from functools import partial, reduce
from math import gcd
from operator import add

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import computed, scan
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace

_ABREAST = 40  # shares a good factor with round numbers and with powers of two


@dataclass(frozen=True, eq=False)
class Extremes:
    """Of some blocks. A NaN anywhere shows in them."""

    rows: NDArray  # a block of one chain and two draws

    @classmethod
    def of(cls, block: NDArray, start: int = 0) -> "Extremes":
        """Of one block."""
        # NumPy pays for each row that it reduces, so draws that lie by row are first laid abreast.
        abreast = gcd(block.shape[1], _ABREAST) if block.flags.c_contiguous else 1
        rows, shape = block.reshape(len(block), -1, abreast * block.shape[2]), (abreast, -1)
        least, greatest = rows.min(axis=(0, 1)).reshape(shape), rows.max(axis=(0, 1)).reshape(shape)
        return cls(np.array([[least.min(axis=0), greatest.max(axis=0)]]))

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes.of(np.hstack([self.rows, other.rows]))

    @property
    def values(self) -> NDArray:
        """(2, column), without the column of 1s."""
        return self.rows[0, :, :-1]


def extremes(trace: Trace, scaling: Scaling) -> NDArray:
    """Those of a whole trace, by a pass that gathers nothing else."""
    found = partial(scan, trace, scaling, Extremes.of, lambda groups: reduce(add, groups).values)
    return next(computed(trace, [found]))
