"""The dimensions that the draws really have."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.units import Units
from arviz_mvdiag.errors import DrawsError, NothingVariesError, TooFewDrawsError
from arviz_mvdiag.estimators.corrected import fewest_pairs
from arviz_mvdiag.estimators.frames import Columns
from arviz_mvdiag.estimators.rank import independent_columns, noise_floor
from arviz_mvdiag.wording import counted, listing

# The share of a column's variance that makes a dimension a main one, and a faint one.
_MAIN, _FAINT = 0.1, 1e-6


@dataclass(frozen=True, eq=False)
class Span:
    """The moments of a trace's columns in block units, and which columns are `kept`.

    ``block @ whitener`` is centred and has the identity as its covariance.
    """

    trace: Trace
    units: Units
    mean: NDArray
    cov: NDArray
    varies: NDArray
    kept: NDArray
    whitener: NDArray

    @classmethod
    def of(cls, trace: Trace, units: Units, gram: NDArray) -> "Span":
        """From the products of blocks, whose last column is 1."""
        mean, variance, floor = column_moments(trace, units, gram[-1], gram.diagonal())
        check_varies(trace, varies := variance > floor)
        cov = (gram[:-1, :-1] - gram[-1, :-1] * mean[:, None]) / (trace.size - 1)
        return cls(trace, units, mean, cov, varies, *_whitened(mean, cov, floor, varies))

    @cached_property
    def main(self) -> "Span":
        """Without the faint dimensions, where those are the most; otherwise this span itself.

        Smooth nonlinear Deterministics add ever fainter dimensions, with ever wilder tails.
        """
        if np.abs(self.standard_whitener).max() ** 2 < 1 / _FAINT:
            return self
        kept, whitener = _whitened(self.mean, self.cov, _MAIN * self.cov.diagonal(), self.varies)
        return replace(self, kept=kept, whitener=whitener) if 2 * len(kept) <= self.p else self

    def among(self, chosen: NDArray) -> "Span":
        """Only the kept columns that the mask `chosen` picks."""
        if chosen.all():
            return self
        mask = np.isin(np.arange(len(self.mean)), self.kept[chosen])
        kept, whitener = _whitened(self.mean, self.cov, np.zeros(len(mask)), mask)
        return replace(self, kept=kept, whitener=whitener)

    @property
    def p(self) -> int:
        """The number of dimensions."""
        return len(self.kept)

    @cached_property
    def labels(self) -> list[str]:
        """The names of the kept columns."""
        return [self.trace.labels[column] for column in self.kept]

    @cached_property
    def sd(self) -> NDArray:
        """The standard deviation of each kept column, in block units."""
        return np.sqrt(self.cov.diagonal()[self.kept])

    @cached_property
    def frame(self) -> Columns:
        """The kept columns, standardised."""
        return Columns(self.mean, self.kept, self.sd)

    @cached_property
    def standard_whitener(self) -> NDArray:
        """The p x p matrix that whitens the `frame`."""
        return self.whitener[self.kept] * self.sd[:, None]

    @property
    def center(self) -> NDArray:
        """The mean of each kept column, in its own units."""
        return (self.units.origin + self.units.unit * self.mean)[self.kept]

    @cached_property
    def correlations(self) -> NDArray:
        """Between each kept column (row) and each whitened one: it undoes the whitening."""
        return self.cov[self.kept] @ self.whitener[:-1] / self.sd[:, None]

    def loadings(self, directions: NDArray) -> list[dict[str, float]]:
        """For each whitened unit vector (column), the weights of the columns that mostly make it.

        Weights are on standardised columns. They are ranked by weight times correlation, which
        sums to 1 and, unlike the weight alone, is not inflated by nearly collinear columns.
        """
        weights = self.standard_whitener @ directions
        shares = np.abs(weights * (self.correlations @ directions))
        result = []
        for weight, share in zip(weights.T, shares.T, strict=True):
            leading = np.argsort(-share, kind="stable")[:8]
            leading = leading[share[leading] >= 0.1 * share.max()]
            sign = np.sign(weight[leading[0]])
            result.append({self.labels[at]: float(sign * weight[at]) for at in leading})
        return result


def _whitened(
    mean: NDArray, cov: NDArray, floor: NDArray, varies: NDArray
) -> tuple[NDArray, NDArray]:
    """The independent columns, and the matrix that centres and whitens blocks."""
    varying = np.flatnonzero(varies)
    among = cov if varies.all() else cov[np.ix_(varying, varying)]
    chosen, inverse = independent_columns(among, floor[varying])
    whitener = np.zeros((len(cov) + 1, len(chosen)))
    whitener[varying[chosen]] = inverse
    whitener[-1] = -mean @ whitener[:-1]
    return varying[chosen], whitener


def column_moments(
    trace: Trace, units: Units, sums: NDArray, squares: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Each column's mean, variance and noise floor, from totals over blocks."""
    sums, squares = sums[:-1], squares[:-1]
    lost = ~np.isfinite(squares) | ((squares < 1e-280) & (sums != 0))
    if lost.any():
        trace.check_finite()
        raise DrawsError(
            f"{trace.labels[lost.argmax()]} spans too many orders of magnitude to be squared. "
            "Take its logarithm with transform, or leave it out with var_names."
        )
    mean = sums / trace.size
    variance = squares / trace.size - mean**2
    floor = noise_floor(variance, mean, units.origin / units.unit, units.resolution, units.step)
    return mean, variance, floor


def check_varies(trace: Trace, varies: NDArray) -> None:
    """Raise unless some column `varies`."""
    if not varies.any():
        raise NothingVariesError(
            f"Nothing varies: {listing(trace.labels)} never changed in "
            f"{counted(trace.size, 'draw')}. If these are free parameters the sampler is stuck; "
            "otherwise select other variables."
        )


def too_few_draws(trace: Trace, p: int, at_most: int) -> TooFewDrawsError:
    """The error for a run that cannot support `p` dimensions, which may really be `at_most`."""
    chains = len(trace.lengths)
    # When the draws themselves cap the rank, the columns beyond it are not known to be redundant.
    most = at_most if p >= (trace.size - chains) // 2 else p
    needed = -(-fewest_pairs(most, first=True) // chains) + 1
    needed = max(needed, int(trace.lengths.max()) + 1)
    columns = counted(most, "independent column")
    return TooFewDrawsError(
        f"Too few draws: {counted(chains, 'chain')} with {counted(trace.size, 'draw')} in all "
        f"cannot support {columns if most == p else f'up to {columns}'}. That takes at least "
        f"{needed:,} draws per chain. Draw more, or choose fewer quantities with var_names.",
        needed,
    )
