"""Two ways to read sums of products of blocks, whose last column counts the draws."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.moments.products import cross, own_products


@dataclass(frozen=True, eq=False)
class Jointly:
    """Some `columns`, centred and divided by their `sd`. Products are full matrices.

    `mean` is that of every column. No step costs more than one pass over its argument.
    """

    mean: NDArray
    columns: NDArray
    sd: NDArray
    cross: ClassVar = staticmethod(cross)

    @cached_property
    def _chosen(self) -> NDArray | slice:
        return slice(-1) if len(self.columns) == len(self.mean) else self.columns

    def rows(self, rows: NDArray) -> NDArray:
        """(..., column) sums of blocks, in this frame."""
        chosen = rows[..., self._chosen]
        centred = np.multiply(rows[..., -1:], -self.mean[self.columns], out=np.empty_like(chosen))
        centred += chosen
        centred /= self.sd
        return centred

    def matrix(self, products: NDArray) -> NDArray:
        """Products of the rows of blocks, in this frame."""
        return self.rows(self.rows(products).mT).mT


class Separately(Jointly):
    """The same columns, each on its own. Products are the diagonals of those matrices."""

    cross = staticmethod(own_products)

    def matrix(self, products: NDArray) -> NDArray:
        at, mean = self._chosen, self.mean[self.columns]
        linear = products[-1, at] + products[at, -1] - mean * products[-1, -1]
        return (products.diagonal()[at] - mean * linear) / self.sd**2
