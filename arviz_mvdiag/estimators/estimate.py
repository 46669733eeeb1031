"""What every estimator returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, fdtri


class Matrix(NamedTuple):
    """Sigma itself. ``cov * wishart_scale`` is about as noisy as Wishart(dof) / dof."""

    cov: NDArray
    dof: float
    wishart_scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Estimate:
    """The long-run covariance of whitened draws.

    `log_det` is log det / p, which is all that the ESS needs, so the matrix waits until it is
    asked for.
    """

    log_det: float
    make_matrix: Callable[[], Matrix]
    batch_size: int | None
    entry_variance: float  # of an entry of log Sigma off its diagonal, were Lambda known

    @classmethod
    def of(cls, cov: NDArray, dof: float, batch_size: int | None) -> "Estimate":
        """Raises LinAlgError unless `cov` is positive definite by more than rounding."""
        pivots = np.linalg.cholesky(cov).diagonal()
        if pivots.min() < 1e-6:
            raise np.linalg.LinAlgError("The estimate is singular.")
        return cls(2 * float(np.log(pivots).mean()), partial(Matrix, cov, dof), batch_size, 1 / dof)

    @cached_property
    def matrix(self) -> Matrix:
        """Sigma, and how noisy it is."""
        return self.make_matrix()

    @property
    def cov(self) -> NDArray:
        """Sigma."""
        return self.matrix.cov

    def critical_value(self, alpha: float, p: int) -> float:
        """The 1 - `alpha` quantile of Hotelling's T-squared, for `p` of the means."""
        _, dof, scale = self.matrix
        spare = dof - p + 1
        if spare <= 0:
            return np.inf
        return float(scale * dof * p / spare * fdtri(p, spare, 1 - alpha))


def wishart_bias(dof: NDArray | float, p: int) -> NDArray:
    """The mean of log det / p of a Wishart(dof) / dof matrix whose own mean is the identity."""
    dof = np.asarray(dof)
    return digamma((dof[..., None] - np.arange(p)) / 2).sum(axis=-1) / p + np.log(2 / dof)
