"""Some columns that were read together, and what is estimated from their moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.variable import as_index
from arviz_mvdiag.estimators.corrected import SeriesTimes, fewest_pairs, series_times
from arviz_mvdiag.estimators.estimate import Estimate
from arviz_mvdiag.estimators.methods import Estimator, Source
from arviz_mvdiag.moments.accumulator import Moments
from arviz_mvdiag.moments.basis import Basis
from arviz_mvdiag.moments.frames import Separately
from arviz_mvdiag.moments.rounding import varies
from arviz_mvdiag.moments.sketch import SPARE_ROWS

# Where the draws cannot support all the columns at once, each block has this many a dimension:
# enough for batches of two.
_DRAWS_PER_DIMENSION = 8


class ColumnErrors(NamedTuple):
    """Each column on its own, in its own units. One that never moves has an infinite `ess`."""

    mean: NDArray
    sd: NDArray
    least: NDArray
    greatest: NDArray
    ess: NDArray
    dof: NDArray  # of the estimate of `ess`
    skewness: NDArray  # of the mean's error
    batches: NDArray  # (chain, batch, column) sums of the standardised draws

    @property
    def se(self) -> NDArray:
        """The standard error of the mean."""
        return self.sd / np.sqrt(self.ess)


class Gathered:
    """Groups' (..., column) arrays, put in their places as they come so that none is held twice."""

    def __init__(self, width: int) -> None:
        self._width, self.fields = width, list[NDArray]()

    def add(self, columns: NDArray, fields: Sequence[NDArray]) -> None:
        """Those of some increasing `columns`."""
        if len(columns) == self._width:
            self.fields = list(fields)
            return
        if not self.fields:
            self.fields = [np.empty((*x.shape[:-1], self._width), x.dtype) for x in fields]
        for whole, part in zip(self.fields, fields, strict=True):
            whole[..., as_index(columns)] = part


@dataclass(frozen=True, eq=False)
class ColumnGroup:
    """The `moments` of some columns. Positions are within the group, unless named otherwise.

    A group that is not `joint` is only looked at column by column. One that is `exact` is never
    cut into blocks.
    """

    scaling: Scaling
    moments: Moments
    estimator: Estimator
    among: int  # the columns in the selection
    joint: bool = True
    exact: bool = False
    whitened: int = 0  # the columns that the checks whiten together, if this group's are some
    source: Source | None = None

    @property
    def columns(self) -> NDArray:
        """Their positions in the selection."""
        return self.scaling.columns

    @cached_property
    def varies(self) -> NDArray:
        """Whether each column varies by more than rounding."""
        return varies(self.moments.extremes, self.scaling)

    @cached_property
    def moving(self) -> NDArray:
        """The columns that change at all. Each goes through the mixing checks."""
        return np.flatnonzero(self.varies | (self.moments.extremes[1] > self.moments.extremes[0]))

    @cached_property
    def blocks(self) -> list[Basis]:
        """One basis of all the columns that vary or, if the draws are too few for that, several."""
        varying, lengths = np.flatnonzero(self.varies), self.moments.series_lengths
        if not (self.joint and len(varying)):
            return []
        whole, pairs = self.basis_of(varying), lengths.sum() - len(lengths)
        if self.exact or pairs >= fewest_pairs(whole.p, first=True):
            return [whole]
        size = max(1, (pairs - fewest_pairs(0)) // _DRAWS_PER_DIMENSION)
        # With hardly more draws than dimensions, columns look redundant by chance.
        kept = whole.kept if whole.p < pairs - SPARE_ROWS else varying
        return [self.basis_of(part) for part in np.array_split(kept, -(-len(kept) // size))]

    def basis_of(self, columns: NDArray) -> Basis:
        """Of some columns that vary."""
        return Basis.of(self.moments, self.scaling, columns)

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Sigma of each block, whitened."""
        return [self.estimator(basis, self.source) for basis in self.blocks]

    def sample(self, columns: NDArray | slice | None = None) -> Sample:
        """The thinned draws of some columns, or else of all and of the column of 1s."""
        moments = self.moments
        values = moments.sample if columns is None else moments.sample[..., columns]
        return Sample(values, moments.sample_lengths, moments.plan.stride, self.among)

    @cached_property
    def _frame(self) -> Separately:
        moving, moments = self.moving, self.moments  # the first raises on bad values
        return Separately(moments.mean, moving, np.sqrt(moments.cov.diagonal()[moving]))

    @cached_property
    def times(self) -> SeriesTimes:
        """Of the `moving` columns, each with its own batch size, so that a slow one is not lost."""
        levels = self.moments.levels(self._frame, fewest_pairs(1))
        p = max((basis.p for basis in self.blocks), default=1)
        return series_times(levels, self.moments.draws, p)

    def spread_out(self, values: NDArray, fill: float) -> NDArray:
        """(..., moving column) `values`, with `fill` for the other columns."""
        if len(self.moving) == len(self.columns):
            return values
        result = np.full((*values.shape[:-1], len(self.columns)), fill, values.dtype)
        result[..., self.moving] = values
        return result

    @cached_property
    def errors(self) -> ColumnErrors:
        """By the default estimator."""
        times, batches = self.times, self._frame.rows(self.moments.sums).astype(np.float32)
        least, greatest = self.scaling.restore(self.moments.extremes)
        squares = np.einsum("ckp,ckp->p", batches, batches, dtype=float) + 1e-100
        cubes = np.einsum("ckp,ckp,ckp->p", batches, batches, batches, dtype=float)
        return ColumnErrors(
            self.scaling.restore(self.moments.mean),
            self.spread_out(self._frame.sd, 0) * self.scaling.unit,
            least,
            greatest,
            self.spread_out(self.moments.draws / times.times, np.inf),
            self.spread_out(times.dof, np.inf),
            self.spread_out(cubes / squares**1.5, 0),
            self.spread_out(batches, 0),
        )
