"""What every estimator returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, fdtri


@dataclass(frozen=True, eq=False)
class Estimate:
    """A long-run covariance. ``cov * wishart_scale`` is about as noisy as Wishart(dof) / dof."""

    cov: NDArray
    dof: float
    batch_size: int | None
    wishart_scale: float = 1.0

    def critical_value(self, alpha: float) -> float:
        """The 1 - `alpha` quantile of N (mean - mu)' cov^-1 (mean - mu): Hotelling's T-squared."""
        p = len(self.cov)
        spare = self.dof - p + 1
        if spare <= 0:
            return np.inf
        return float(self.wishart_scale * self.dof * p / spare * fdtri(p, spare, 1 - alpha))


def wishart_bias(dof: NDArray | float, p: int) -> NDArray:
    """The mean of log det / p of a Wishart(dof) / dof matrix whose own mean is the identity."""
    dof = np.asarray(dof)
    return digamma((dof[..., None] - np.arange(p)) / 2).sum(axis=-1) / p + np.log(2 / dof)
