"""The default estimator: batch means, corrected for correlation between batches and for bias.

At each batch size a first-order vector autoregression A is fitted to the batch means, which gives
Sigma = H + H' - I, with H = (I - A)^-1, in units of their covariance. Known biases come off its log
determinant, and the sizes are then weighed by the evidence that each was needed. Every step is
affine invariant.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.estimators.estimate import Estimate, wishart_bias
from arviz_mvdiag.moments.lag_products import Level
from arviz_mvdiag.moments.products import invert_lower

# Doubling the batch size must earn this much squared z-score: two standard errors.
_PENALTY = 4.0
# With fewer pairs of batches than this, noise alone can halve the ESS of one series among many.
_FEW_PAIRS = 200
# A longer batch that raises the ESS counts half, because that is the harmful way to be wrong.
_FLATTERY_WEIGHT = 0.5
# Changes in log ESS below this are within the error of the bias corrections.
_TOLERANCE = 0.005
# Keeps the batch means of a periodic chain, which do not vary, invertible.
_RIDGE = 1e-9
# Keeps them so in a direction so faint that the ridge is lost to rounding.
_ROUNDING = 1e-14
# The step of a numerical derivative.
_NUDGE = 1e-4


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


def corrected(
    levels: Iterable[Level], whitener: NDArray, correlation: NDArray, draws: int
) -> Estimate:
    """Sigma from the `levels` of standardised columns, as their `whitener` transforms it."""
    steadied = [_steadied(level, correlation) for level in levels]
    p = len(correlation)
    # Small matrices go faster in one call, and large ones one at a time.
    step = len(steadied) if p < 64 else 1
    parts = [_fit(steadied[at : at + step]) for at in range(0, len(steadied), step)]
    fits = _Fits(*map(np.concatenate, zip(*parts, strict=True)))
    log_det, weights = _weigh(_unbiased(fits, p), fits, p, _PENALTY)
    # Sharing Lambda's bias leaves the ratio of their determinants, the ESS, unbiased.
    lambda_bias = _lambda_bias(fits, p, draws)
    log_det += lambda_bias + 2 * np.linalg.slogdet(whitener)[1] / p

    best = int(weights.argmax())
    overlap = _overlap(fits, p)
    # The p / 3 matches the quantiles of simulated regions, which are lighter than Wishart's.
    dof = max(_dof(fits, overlap)[best] + p / 3, p + 1)
    scale = np.exp(wishart_bias(dof, p) - lambda_bias)
    make_cov = partial(_sigma, steadied[best], overlap[best], whitener, float(log_det))
    noise = 3 / (fits.pairs[best] - 1.5 * p)
    return Estimate(float(log_det), make_cov, dof, steadied[best].size, noise, float(scale))


def _steadied(level: Level, lambda_: NDArray | float) -> Level:
    """Losing one pair's worth of correlation keeps Sigma finite on stuck chains."""
    size, pairs, cov, lag_cov, tilt = level
    if cov.ndim == 2:
        cov = cov + np.diag(_ROUNDING * cov.diagonal())
    return Level(size, pairs, cov + _RIDGE * lambda_, lag_cov * (1 - 1 / pairs), tilt)


def _fit(levels: list[Level]) -> _Fits:
    """det Sigma is det(residual covariance) / det(I - A)^2, and needs no inverse of I - A."""
    sizes, pairs, covs, lag_covs = map(np.array, list(zip(*levels, strict=True))[:4])
    p = covs.shape[-1]
    roots = np.linalg.cholesky(covs)
    inverse_roots = invert_lower(roots)
    explained = inverse_roots @ lag_covs
    gaps = covs - lag_covs
    matrices = (covs - explained.mT @ explained, gaps, gaps + _NUDGE * covs)
    residual, gap, nudged = (np.linalg.slogdet(matrix)[1] / p for matrix in matrices)
    own = 2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1) / p
    lag_one = np.einsum("lij,lij->l", explained, inverse_roots) / p
    # The slope of log det(sI - A) at s = 1 is the trace of H.
    all_lags = np.expm1(nudged - gap) / _NUDGE - 1
    return _Fits(sizes, pairs, residual - 2 * (gap - own), lag_one, all_lags)


def _sigma(level: Level, overlap: float, whitener: NDArray, log_det: float) -> NDArray:
    """The whitened matrix that has the shape of one level's fit, and this `log_det`."""
    cov, lag_cov, tilt = (whitener.T @ matrix @ whitener for matrix in level[2:])
    gain = np.linalg.inv(cov - lag_cov)
    # With the tilt this is the mean of the forward and backward fits, each positive definite.
    half = cov @ ((gain + gain.T) @ cov + (gain - gain.T) @ tilt)
    sigma = (half + half.T) / 2 - cov
    if overlap:
        damping = np.eye(len(cov)) - overlap * np.linalg.solve(cov, lag_cov.T).T
        sigma = damping @ sigma @ damping.T
    return (sigma + sigma.T) / 2 * np.exp(log_det - np.linalg.slogdet(sigma)[1] / len(cov))


class SeriesTimes(NamedTuple):
    """Each series on its own, with its own batch size."""

    times: NDArray  # Sigma / Lambda, the integrated autocorrelation time
    dof: NDArray
    unseen: NDArray  # how much of log `times` shows only at sizes too long for a joint estimate


def series_times(levels: Iterable[Level], draws: int, among: int, p: int = 1) -> SeriesTimes:
    """The same estimator for each unit-variance series alone, beside `p` jointly estimated.

    Users read the slowest `among` many columns, and noise in a long batch would often make that
    one. So the evidence asked for a longer batch grows with their number.
    """
    steadied = zip(*(_steadied(level, 1) for level in levels), strict=True)
    sizes, pairs, variances, lag_covs, _ = (np.array(field).T for field in steadied)
    r = np.clip(lag_covs / variances, -1 + 1e-12, 1 - 1e-12)
    log_det = np.log(np.abs(variances) * (1 + r) / (1 - r))
    fits = _Fits(sizes, pairs, log_det, r, r / (1 - r))
    penalty = _PENALTY + np.log(among) * np.minimum(_FEW_PAIRS / pairs[1:], 1)
    by_level = _unbiased(fits, 1)
    log_times, weights = _weigh(by_level, fits, 1, penalty)
    dof = _dof(fits, _overlap(fits, 1))[np.arange(len(r)), weights.argmax(axis=1)]
    shared, seen = max(1, int((pairs >= fewest_pairs(p)).sum())), log_times
    if shared < len(pairs) - 1:  # one level alone is too noisy to show anything
        seen = _weigh(
            by_level[:, :shared], _Fits(*(x[..., :shared] for x in fits)), 1, penalty[: shared - 1]
        )[0]
    times = np.exp(log_times + _lambda_bias(fits, 1, draws))
    return SeriesTimes(times, dof.clip(2), log_times - seen)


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
    if size[0] > 1 or (lag_one >= 0).all():
        return np.zeros(1)
    phi = np.clip(lag_one, -0.99, 0)
    edge = phi * (1 - phi**size) / (size * (1 - phi) ** 2)
    sigma = (1 + phi) / (1 - phi)
    variance, lag_cov = sigma - 2 * edge, edge * (1 - phi**size)
    return np.log(variance * (variance + lag_cov) / (variance - lag_cov) / sigma)


def _lambda_bias(fits: _Fits, p: int, draws: int) -> NDArray:
    """The bias in log det Lambda / p: Wishart's, and more for correlated draws."""
    lag_one, all_lags = fits.lag_one[..., 0], fits.all_lags[..., 0]
    correlation = (p * lag_one / (1 + np.abs(lag_one)) + 2) * all_lags * fits.size[0] / draws
    return wishart_bias(draws - 1, p) - np.minimum(correlation, 1)


def _weigh(
    log_dets: NDArray, fits: _Fits, p: int, penalty: NDArray | float
) -> tuple[NDArray, NDArray]:
    """Average the levels by the evidence for each; also return the weights.

    Once batches are long enough, each doubling changes the log determinant by independent noise
    of known variance. A level scores the squared changes up to it, less a penalty for each.
    """
    change = np.diff(log_dets, axis=-1)
    smoothing = 1 - 0.4 * np.maximum(fits.lag_one[..., 1:], 0)
    variance = 3 * smoothing**2 / (p * (fits.pairs[1:] - 1.5 * p)) + _TOLERANCE**2
    score = np.zeros_like(log_dets)
    evidence = change**2 / variance * np.where(change < 0, _FLATTERY_WEIGHT, 1)
    score[..., 1:] = np.cumsum(evidence - penalty, axis=-1)
    weights = np.exp((score - score.max(axis=-1, keepdims=True)) / 2)
    weights /= weights.sum(axis=-1, keepdims=True)
    # After the last change that stands out comes one too small to see, so go a level further.
    further = log_dets.copy()
    further[..., 1:-1] = log_dets[..., 2:]
    return (weights * further).sum(axis=-1), weights


def _dof(fits: _Fits, overlap: NDArray) -> NDArray:
    """The degrees of freedom of a Wishart matrix that is as noisy as Sigma at each level."""
    damping = (1 - overlap) / (1 - overlap * fits.lag_one)
    return fits.pairs / np.maximum(1 + 2 * (1 + 2 * fits.all_lags) * damping**2, 1.5)
