"""The default estimator: batch means, corrected for correlation between batches and for bias.

At each batch size a first-order vector autoregression A is fitted to the batch means, which gives
Sigma = H + H' - I, with H = (I - A)^-1, in units of their covariance. Known biases come off its log
determinant, and the sizes are then weighed by the evidence that each was needed. Every step is
affine invariant. The draws arrive whitened, so that Lambda is the identity.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.estimators.estimate import Estimate, wishart_bias
from arviz_mvdiag.estimators.ladder import Level

# Doubling the batch size must earn this much squared z-score: two standard errors.
_PENALTY = 4.0
# A longer batch that raises the ESS counts half, because that is the harmful way to be wrong.
_FLATTERY_WEIGHT = 0.5
# Changes in log ESS below this are within the error of the bias corrections.
_TOLERANCE = 0.005
# Keeps the batch means of a periodic chain, which do not vary, invertible.
_RIDGE = 1e-9


def fewest_pairs(p: int, first: bool = False) -> int:
    """Pairs of neighbouring batches that a level needs for its bias corrections to hold."""
    return (2 if first else 3) * p + 16


class _Fits(NamedTuple):
    """Arrays over (..., level): each autoregression, reduced to what its biases depend on."""

    size: NDArray
    pairs: NDArray
    log_det: NDArray  # log det Sigma / p
    lag_one: NDArray  # tr A / p
    all_lags: NDArray  # tr (A + A^2 + ...) / p


def corrected(levels: Iterable[Level], draws: int) -> Estimate:
    """Sigma from the `levels` of whitened draws."""
    sizes, pairs, covs, lag_covs, tilts = map(np.array, zip(*levels, strict=True))
    p = covs.shape[-1]
    covs += _RIDGE * np.eye(p)
    # Losing one pair's worth of correlation keeps Sigma finite on stuck chains.
    lag_covs *= (1 - 1 / pairs)[:, None, None]
    precisions, gains = np.linalg.inv(covs), np.linalg.inv(covs - lag_covs)
    # With the tilt this is the mean of the forward and backward fits, each positive definite.
    half = covs @ ((gains + gains.mT) @ covs + (gains - gains.mT) @ tilts)
    sigmas = (half + half.mT) / 2 - covs
    fits = _Fits(
        sizes,
        pairs,
        np.linalg.slogdet(sigmas)[1] / p,
        np.einsum("lij,lij->l", lag_covs, precisions) / p,
        np.einsum("lij,lij->l", covs, gains) / p - 1,
    )
    log_det, weights = _weigh(_unbiased(fits, p), fits, p)
    lambda_bias = _lambda_bias(fits, p, draws)

    best = int(weights.argmax())
    sigma = sigmas[best]
    if sizes[best] > 1:
        damping = np.eye(p) - _overlap(fits, p)[best] * lag_covs[best] @ precisions[best]
        sigma = damping @ sigma @ damping.T
    # Sharing Lambda's bias leaves the ratio of their determinants, the ESS, unbiased.
    sigma = sigma * np.exp(log_det + lambda_bias - np.linalg.slogdet(sigma)[1] / p)
    # The p / 3 matches the quantiles of simulated regions, which are lighter than Wishart's.
    dof = max(_dof(fits, p)[best] + p / 3, p + 1)
    scale = np.exp(wishart_bias(dof, p) - lambda_bias)
    return Estimate((sigma + sigma.T) / 2, dof, int(sizes[best]), float(scale))


class Marginals(NamedTuple):
    """Each series on its own, with its own batch size."""

    times: NDArray  # Sigma / Lambda, the integrated autocorrelation time
    dof: NDArray
    unseen: NDArray  # how much of log `times` shows only at sizes too long for a joint estimate


def marginals(levels: Iterable[Level], draws: int, p: int) -> Marginals:
    """The same estimator for each unit-variance series alone, beside `p` jointly estimated."""
    diagonals = [
        (x.size, x.pairs, x.cov.diagonal() + _RIDGE, x.lag_cov.diagonal() + 0) for x in levels
    ]
    sizes, pairs, variances, lag_covs = (np.array(x).T for x in zip(*diagonals, strict=True))
    r = np.clip(lag_covs / variances, -1, 1) * (1 - 1 / pairs)
    log_det = np.log(np.abs(variances) * (1 + r) / (1 - r))
    fits = _Fits(sizes, pairs, log_det, r, r / (1 - r))
    by_level = _unbiased(fits, 1)
    log_times, weights = _weigh(by_level, fits, 1)
    dof = np.take_along_axis(_dof(fits, 1), weights.argmax(axis=1)[:, None], axis=1)[:, 0]
    shared = max(1, np.count_nonzero(pairs >= fewest_pairs(p)))
    seen = _weigh(by_level[:, :shared], _Fits(*(x[..., :shared] for x in fits)), 1)[0]
    times = np.exp(log_times + _lambda_bias(fits, 1, draws))
    return Marginals(times, dof.clip(2), log_times - seen)


def _unbiased(fits: _Fits, p: int) -> NDArray:
    """log det Sigma / p at each level, less its biases."""
    size, pairs, log_det, lag_one, all_lags = fits
    residual_dof = pairs - p - 1
    residual = wishart_bias(residual_dof, p) + np.log(residual_dof / pairs)
    # A fitted autoregression forgets too fast. The expansion fails on stuck chains, hence the cap.
    forgetting = np.minimum((2 * p * lag_one * (1 + all_lags) + 1 + 2 * all_lags) / pairs, 1)
    overlap = 2 * np.log1p(-_overlap(fits, p) * lag_one)
    return log_det - residual + forgetting + overlap - _alternation(size, lag_one[..., :1])


def _overlap(fits: _Fits, p: int) -> NDArray:
    """The c of a factor I - cA that undoes the smoothness that averaging adds.

    Neighbouring batch means of a slow chain are more alike than an autoregression allows for, and
    Sigma comes out up to 3/2 too large: (1 - c)^2 = 2/3 gives c near 0.2. The effect vanishes at
    size 1, and fades with the correlation between batches.
    """
    r = np.maximum(fits.lag_one + (p * fits.lag_one + 1) / fits.pairs, 0)
    return 0.2 * (1 - 1 / fits.size**2) * r / (r + 0.04)


def _alternation(size: NDArray, lag_one: NDArray) -> NDArray:
    """The exact excess in log Sigma at each size for an antithetic AR(1) chain."""
    phi = np.clip(lag_one, -0.99, 0) * (size[0] == 1)
    edge = phi * (1 - phi**size) / (size * (1 - phi) ** 2)
    sigma = (1 + phi) / (1 - phi)
    variance, lag_cov = sigma - 2 * edge, edge * (1 - phi**size)
    return np.log(variance * (variance + lag_cov) / (variance - lag_cov) / sigma)


def _lambda_bias(fits: _Fits, p: int, draws: int) -> NDArray:
    """The bias in log det Lambda / p: Wishart's, and more for correlated draws."""
    lag_one, all_lags = fits.lag_one[..., 0], fits.all_lags[..., 0]
    correlation = (p * lag_one / (1 + np.abs(lag_one)) + 2) * all_lags * fits.size[0] / draws
    return wishart_bias(draws - 1, p) - np.minimum(correlation, 1)


def _weigh(log_dets: NDArray, fits: _Fits, p: int) -> tuple[NDArray, NDArray]:
    """Average the levels by the evidence for each; also return the weights.

    Once batches are long enough, each doubling changes the log determinant by independent noise
    of known variance. A level scores the squared changes up to it, less a penalty for each.
    """
    change = np.diff(log_dets, axis=-1)
    smoothing = 1 - 0.4 * np.maximum(fits.lag_one[..., 1:], 0)
    variance = 3 * smoothing**2 / (p * (fits.pairs[1:] - 1.5 * p)) + _TOLERANCE**2
    score = np.zeros_like(log_dets)
    evidence = change**2 / variance * np.where(change < 0, _FLATTERY_WEIGHT, 1)
    score[..., 1:] = np.cumsum(evidence - _PENALTY, axis=-1)
    weights = np.exp((score - score.max(axis=-1, keepdims=True)) / 2)
    weights /= weights.sum(axis=-1, keepdims=True)
    # After the last change that stands out comes one too small to see, so go a level further.
    further = log_dets.copy()
    further[..., 1:-1] = log_dets[..., 2:]
    return (weights * further).sum(axis=-1), weights


def _dof(fits: _Fits, p: int) -> NDArray:
    """The degrees of freedom of a Wishart matrix that is as noisy as Sigma at each level."""
    c = _overlap(fits, p)
    damping = (1 - c) / (1 - c * fits.lag_one)
    return fits.pairs / np.maximum(1 + 2 * (1 + 2 * fits.all_lags) * damping**2, 1.5)
