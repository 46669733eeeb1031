"""More families with a known long-run covariance, few columns among them.

`CASES` maps a name to (process, chains, draws), as in `known_chains`.
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.signal import lfilter

from tests.known_chains import Process, grid_metropolis, lognormal, rotated_ar1, two_speeds, var1


def arma(ar, ma, p):
    """Independent ARMA columns, run in from zero for long enough to forget it."""
    poles, zeros = np.r_[1, -np.array(ar, float)], np.r_[1, ma]
    response = lfilter(zeros, poles, np.r_[1, np.zeros(5000)])

    def sample(rng, chains, draws):
        noise = rng.standard_normal((chains, 500 + draws, p))
        return lfilter(zeros, poles, noise, axis=1)[:, 500:]

    identity = np.eye(p)
    return Process(
        sample, np.zeros(p), identity * (response @ response), identity * response.sum() ** 2
    )


def side_by_side(*processes):
    """Independent processes as one."""
    return Process(
        lambda rng, *shape: np.concatenate([p.sample(rng, *shape) for p in processes], axis=-1),
        np.concatenate([p.mean for p in processes]),
        block_diag(*(p.target_cov for p in processes)),
        block_diag(*(p.long_run_cov for p in processes)),
    )


def rotation(angle, shrink):
    """A chain that circles its mean: as far from reversible as can be."""
    cos, sin = np.cos(angle), np.sin(angle)
    return var1(shrink * np.array([[cos, -sin], [sin, cos]]), np.eye(2))


CASES = {
    "iid p1": (rotated_ar1([0]), 4, 1000),
    "antithetic p1": (rotated_ar1([-0.7]), 4, 1000),
    "slow p1": (rotated_ar1([0.9]), 4, 1000),
    "two speeds p1": (two_speeds(1, 0.2, 0.95, 0.3), 4, 5000),
    "two speeds p2": (two_speeds(2, -0.3, 0.8, 0.2), 4, 1000),
    "lognormal p1": (lognormal([0.9]), 4, 1000),
    "metropolis p1": (grid_metropolis(lambda x: -x * x / 2, 20, lambda x: (x,)), 4, 1000),
    "oscillating p2": (arma([1.4, -0.7], [], 2), 4, 1000),
    "circling p2": (rotation(0.5, 0.9), 4, 1000),
    "moving average p3": (arma([], [-0.5], 3), 4, 1000),
    "ar(2) p5": (arma([0.5, 0.3], [], 5), 4, 1000),
    "one hidden drift p20": (
        side_by_side(two_speeds(1, 0, 0.98, 0.2), rotated_ar1([0] * 19)),
        4,
        4000,
    ),
    "very short p3": (rotated_ar1([0.2, 0.5, 0.8]), 1000, 20),
}

# Skewed and sticky, with one or two columns: the default estimator's worst case.
SKEWED = {
    "exponential": (grid_metropolis(lambda x: x - np.exp(x), 50, lambda x: (np.exp(x),)), 4, 2000),
    "exponential, small steps": (
        grid_metropolis(lambda x: x - np.exp(x), 15, lambda x: (np.exp(x),)),
        4,
        2000,
    ),
    "gamma": (grid_metropolis(lambda x: np.log(x + 5.01) - 1.2 * x, 40, lambda x: (x,)), 4, 2000),
    "lognormal": (grid_metropolis(lambda x: -x * x / 2, 60, lambda x: (np.exp(0.6 * x),)), 4, 2000),
    "large steps p2": (
        grid_metropolis(lambda x: -2 * x * x, 90, lambda x: (x, np.exp(x))),
        4,
        2000,
    ),
}
