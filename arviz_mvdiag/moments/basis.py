"""The dimensions that some columns really have, and the map that whitens them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.moments.accumulator import Moments
from arviz_mvdiag.moments.curvature import are_functions, straightened_sources
from arviz_mvdiag.moments.frames import Jointly
from arviz_mvdiag.moments.rank import has_faint_dimensions, independent_columns
from arviz_mvdiag.moments.rounding import ARITHMETIC, COARSEST, DIGIT_DRAWS, rounding_variance

# A dimension with this share of its column's variance is a main one, and with this share it is so
# however curved the column.
_MAIN, _SURELY_MAIN = 0.1, 0.9
# A direction is named after at most 8 columns, each with a tenth of the leading one's part in it.
_MOST_NAMED, _LEAST_PART = 8, 0.1


@dataclass(frozen=True, eq=False)
class Basis:
    """The `kept` columns of some `moments` span all of `columns`.

    ``frame.rows(block) @ standard_whitener``, or ``block @ whitener``, is centred and has the
    identity as its covariance.
    """

    moments: Moments
    columns: NDArray
    kept: NDArray
    standard_whitener: NDArray

    @classmethod
    def of(cls, moments: Moments, scaling: Scaling, columns: NDArray) -> "Basis":
        """Set aside each of the varying `columns` that the others explain to within rounding."""

        def floor() -> NDArray:
            variance = moments.cov.diagonal()[columns]
            # Products summed far from the mean have lost digits to cancellation.
            lost = ARITHMETIC * moments.mean[columns] ** 2 / 100
            sample = moments.some_draws(DIGIT_DRAWS)[:, columns]
            return rounding_variance(variance, sample, scaling.take(columns)) + lost

        chosen, whitener = independent_columns(_among(moments.cov, columns), floor, 2 * COARSEST)
        return cls._of_choice(moments, columns, columns[chosen], whitener)

    @classmethod
    def _of_choice(
        cls, moments: Moments, columns: NDArray, kept: NDArray, whitener: NDArray
    ) -> "Basis":
        sd = np.sqrt(moments.cov.diagonal()[kept])
        return cls(moments, columns, kept, whitener * sd[:, None])

    @property
    def main(self) -> "Basis":
        """Without the faint dimensions, where those are the most; otherwise this basis itself.

        Smooth nonlinear Deterministics add ever fainter dimensions, with ever wilder tails. They
        are known by reaching down to rounding or, if they are too few for that, by a fit.
        """
        # Caching itself would make a cycle, which keeps the draws until the garbage is collected.
        return self._without_faint or self

    @cached_property
    def _without_faint(self) -> "Basis | None":
        faint = has_faint_dimensions(self.standard_whitener)
        unexplained = 1 / np.vecdot(self.standard_whitener, self.standard_whitener)
        if not faint and 2 * np.count_nonzero(unexplained < _SURELY_MAIN) < self.p:
            return None
        main = straightened_sources(self.moments, self.kept)
        if faint or 2 * np.count_nonzero(unexplained < _MAIN) >= self.p:
            cov = _among(self.moments.cov, self.columns)
            chosen, _ = independent_columns(cov, lambda: _MAIN * cov.diagonal())
            main = min(main, self.columns[chosen], key=len)
        if 2 * len(main) > self.p:
            return None
        if not (faint or are_functions(self.moments, self.kept, self.correlation, _MAIN)):
            return None
        cov = _among(self.moments.cov, main)
        chosen, whitener = independent_columns(cov, lambda: ARITHMETIC * cov.diagonal())
        return self._of_choice(self.moments, self.columns, main[chosen], whitener)

    @property
    def p(self) -> int:
        """The number of dimensions."""
        return len(self.kept)

    @cached_property
    def sd(self) -> NDArray:
        """The standard deviation of each kept column, in the units of blocks."""
        return np.sqrt(self.moments.cov.diagonal()[self.kept])

    @cached_property
    def frame(self) -> Jointly:
        """The kept columns, standardised."""
        return Jointly(self.moments.mean, self.kept, self.sd)

    @cached_property
    def correlation(self) -> NDArray:
        """Between the kept columns."""
        return _among(self.moments.cov, self.kept) / self.sd / self.sd[:, None]

    @cached_property
    def whitener(self) -> NDArray:
        """The (column + 1) x p matrix that centres and whitens blocks."""
        whitener = np.zeros((len(self.moments.gram), self.p))
        whitener[self.kept] = self.standard_whitener / self.sd[:, None]
        whitener[-1] = -self.moments.mean @ whitener[:-1]
        return whitener

    @cached_property
    def colourer(self) -> NDArray:
        """The inverse of `standard_whitener`, transposed: it takes whitened rows back."""
        return self.correlation @ self.standard_whitener

    def loadings(self, directions: NDArray) -> list[dict[int, float]]:
        """For each whitened unit vector (column), the weights of the columns that mostly make it.

        Weights are on standardised columns. A column's part is its weight times its correlation
        with the direction, which, unlike the weight alone, nearly collinear columns do not inflate.
        """
        weights = self.standard_whitener @ directions
        parts = np.abs(weights * (self.correlation @ weights))
        result = []
        for weight, part in zip(weights.T, parts.T, strict=True):
            leading = leading_columns(part)
            signed = weight[leading] * np.sign(weight[leading[0]])
            result.append(dict(zip(self.kept[leading].tolist(), signed.tolist(), strict=True)))
        return result


def leading_columns(parts: NDArray) -> NDArray:
    """The few columns with the largest `parts` in a direction, largest first."""
    large = np.flatnonzero(parts >= _LEAST_PART * parts.max())
    return large[np.argsort(-parts[large], kind="stable")[:_MOST_NAMED]]


def _among(cov: NDArray, columns: NDArray) -> NDArray:
    return cov if len(columns) == len(cov) else cov[np.ix_(columns, columns)]
