"""Two ways to read sums of products of raw blocks, whose last column counts the draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.estimators.products import cross


@dataclass(frozen=True, eq=False)
class Columns:
    """Some `columns`, centred and divided by their `sd`. Products are full matrices.

    `mean` is that of every column. No step costs more than one pass over its argument.
    """

    mean: NDArray
    columns: NDArray
    sd: NDArray

    @cached_property
    def _chosen(self) -> NDArray | slice:
        return slice(-1) if len(self.columns) == len(self.mean) else self.columns

    def rows(self, rows: NDArray) -> NDArray:
        """(..., column) sums of blocks, in this frame."""
        centred = rows[..., self._chosen] - rows[..., -1:] * self.mean[self.columns]
        centred /= self.sd
        return centred

    def matrix(self, products: NDArray) -> NDArray:
        """Products of raw rows, in this frame."""
        return self.rows(self.rows(products).mT).mT

    def basis(self) -> NDArray:
        """The matrix that takes blocks to this frame."""
        return self.rows(np.eye(len(self.mean) + 1))

    cross = staticmethod(cross)


@dataclass(frozen=True, eq=False)
class Series:
    """Each series ``block @ basis`` on its own. Products are diagonals."""

    basis: NDArray

    def rows(self, rows: NDArray) -> NDArray:
        """(chain, row, column) sums of blocks, in this frame, stored series by series."""
        flat = self.basis.T @ rows.reshape(-1, rows.shape[2]).T
        return flat.reshape(len(flat), *rows.shape[:2]).transpose(1, 2, 0)

    def matrix(self, products: NDArray) -> NDArray:
        """Products of raw rows, in this frame."""
        return np.einsum("ik,ik->k", self.basis, products @ self.basis)

    @staticmethod
    def cross(left: NDArray, right: NDArray) -> NDArray:
        """The sum of products of (chain, row, series) arrays."""
        return np.vecdot(left.mT, right.mT).sum(axis=0)
