"""The default estimator: batch means, corrected for correlation between batches and for bias.

At each batch size a first-order vector autoregression is fitted to the batch means. Known biases
come off the log determinant of its long-run covariance, and the sizes are then weighed by the
evidence that each was needed. Numbers in brackets are the equations of docs/guide/methods.md.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.estimators.estimate import Estimate, Matrix, wishart_bias
from arviz_mvdiag.moments.levels import Levels, levels_of_sums
from arviz_mvdiag.moments.products import invert_lower, own_products

# Fitted constants. The methods page measures what each one buys.
# The correlation between batches at which half of the smoothing of (6) is taken to be there.
_FADE = 0.02
# Smooth batch means make successive sizes err alike, which cuts their difference's noise so much.
_SHARED_NOISE = 0.6
# Changes in log ESS below this are within the error of the bias corrections.
_TOLERANCE = 0.005
# Doubling the batch size must earn this much squared z-score, and more where its noise is large,
# since that noise has a long tail.
_PENALTY, _PENALTY_PER_SD = 4.0, 30.0
# A longer batch that raises the ESS counts half, because that is the harmful way to be wrong.
_FLATTERY_WEIGHT = 0.5
# Sigma's least eigenvalues are less extreme than a Wishart matrix's, which shows in wide regions.
_DOF_PER_DIMENSION = 1 / 3

# These keep batch means that do not vary, as a periodic chain's, invertible: a share of Lambda
# and, for directions so faint that this is lost to rounding, a share of their own variance.
_RIDGE, _ROUNDING = 1e-9, 1e-14
# Matrices smaller than this are factored faster all in one call, and larger ones one at a time.
_SMALL = 128


def fewest_pairs(p: int, first: bool = False) -> int:
    """Pairs of neighbouring batches that a size needs for its bias corrections to hold."""
    return (2 if first else 3) * p + 16


class _Fits(NamedTuple):
    """Arrays over (..., size): each autoregression, reduced to what its biases depend on."""

    size: NDArray  # b
    pairs: NDArray  # a
    log_det: NDArray  # log det Sigma / p
    r: NDArray  # tr A / p


def corrected(levels: Levels, whitener: NDArray, correlation: NDArray, draws: int) -> Estimate:
    """Sigma from the `levels` of standardised columns, as their `whitener` transforms it."""
    p, count = len(correlation), len(levels.size)
    parts = [levels] if p < _SMALL else (levels.take([at]) for at in range(count))
    found = np.hstack([_fit(*_steadied(part, correlation)) for part in parts])
    fits = _Fits(levels.size, levels.pairs, *found)
    weighed, best = _weigh(_unbiased(fits, p), fits, p, _one_further(count))
    # Sharing Lambda's bias leaves the ratio of their determinants, the ESS, unbiased.
    bias = wishart_bias(draws - 1, p) + _correlation_bias(fits, p, draws)
    log_det = float(weighed + bias + 2 * np.linalg.slogdet(whitener)[1] / p)
    fit = _Fits(*(x[best] for x in fits))
    return Estimate(
        log_det,
        partial(_matrix, levels.take([int(best)]), fit, correlation, whitener, log_det, bias),
        int(fit.size),
        # C0 gives an entry a variance of 1 / a, and C1 twice that. The loss of 1.5 p is fitted.
        entry_variance=3 / (fit.pairs - 1.5 * p),
    )


class SeriesTimes(NamedTuple):
    """Each series on its own, with its own batch size."""

    times: NDArray  # Sigma / Lambda, the integrated autocorrelation time
    dof: NDArray
    unseen: NDArray  # how much of log `times` shows only at sizes too long for a joint estimate


def series_times(levels: Levels, draws: int, p: int = 1) -> SeriesTimes:
    """The same estimator for each unit-variance series alone, beside `p` jointly estimated."""
    size, pairs, variance, lag_cov = (
        levels.size,
        levels.pairs,
        levels.cov.T + _RIDGE,
        levels.lag_cov.T,
    )
    r = np.clip(lag_cov * (1 - 1 / pairs) / variance, -1 + 1e-12, 1 - 1e-12)
    fits = _Fits(size, pairs, np.log(np.abs(variance) * (1 + r) / (1 - r)), r)
    by_size = _unbiased(fits, 1)
    # One series has too little evidence to reject size 1, which flatters real samplers by 2% to 5%.
    first = int(size[0] > 1)
    log_times, best = _weigh(by_size, fits, 1, _one_further(len(size), first))
    dof = _dof(fits, 1 / (1 - r))[np.arange(len(r)), best]
    shared, seen = max(1, int((pairs >= fewest_pairs(p)).sum())), log_times
    if shared < len(pairs) - 1:  # one size alone is too noisy to show anything
        shorter = _Fits(*(x[..., :shared] for x in fits))
        seen = _weigh(by_size[:, :shared], shorter, 1, _one_further(shared, first))[0]
    times = np.exp(log_times + wishart_bias(draws - 1, 1) + _correlation_bias(fits, 1, draws))
    return SeriesTimes(times, dof.clip(2), log_times - seen)


def times_of_sums(
    sums: NDArray, size: int, lengths: NDArray, fewest: float, draws: int
) -> SeriesTimes:
    """`series_times` from (chain, batch, series) `sums` of `size` standardised draws."""
    return series_times(levels_of_sums(sums, own_products, size, lengths, fewest), draws)


def _steadied(levels: Levels, correlation: NDArray) -> tuple[NDArray, NDArray]:
    """(2) Losing one pair's worth of correlation keeps Sigma finite on stuck chains."""
    cov = (levels.cov + _RIDGE * correlation) * (1 + _ROUNDING * np.eye(len(correlation)))
    return cov, levels.lag_cov * (1 - 1 / levels.pairs)[:, None, None]


def _fit(covs: NDArray, lag_covs: NDArray) -> NDArray:
    """(3) det Sigma = det(C0 - C1' C0^-1 C1) det(C0)^2 / det(C0 - C1)^2, and r = tr A / p."""
    p = covs.shape[-1]
    roots = np.linalg.cholesky(covs)
    inverse_roots = invert_lower(roots)
    explained = inverse_roots @ lag_covs
    residual = np.linalg.slogdet(covs - explained.mT @ explained)[1]
    gap = np.linalg.slogdet(covs - lag_covs)[1]
    own = 2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    r = np.einsum("lij,lij->l", explained, inverse_roots) / p
    return np.array([(residual + 2 * (own - gap)) / p, np.minimum(r, 1 - 1e-12)])


def _unbiased(fits: _Fits, p: int) -> NDArray:
    """(8) log det Sigma / p at each size, less its biases."""
    smoothing = -2 * np.log1p(-_smoothing(fits) * fits.r)
    biases = _residual_bias(fits, p) + _forgetting_bias(fits, p) + _alternation_bias(fits)
    return fits.log_det - biases - smoothing


def _residual_bias(fits: _Fits, p: int) -> NDArray:
    """(4) The residuals' covariance is Wishart on a - p - 1 degrees of freedom, divided by a."""
    dof = fits.pairs - p - 1
    return wishart_bias(dof, p) + np.log(dof / fits.pairs)


def _forgetting_bias(fits: _Fits, p: int) -> NDArray:
    """(5) A fitted autoregression forgets too fast. The expansion fails on stuck chains: cap it."""
    return -np.minimum((1 + (2 * p + 3) * fits.r) / (1 - fits.r) / fits.pairs, 1)


def _smoothing(fits: _Fits) -> NDArray:
    """(6) The c of a factor I - cA that undoes the smoothness that averaging adds.

    Successive batch means of a random walk differ with 2/3 + 1/(3 b^2) of the variance that an
    autoregression expects, and Sigma comes out too large by the inverse of that.
    """
    r = np.maximum(fits.r, 0)
    return (1 - np.sqrt(2 / 3 + 1 / (3 * fits.size**2))) * r / (r + _FADE)


def _alternation_bias(fits: _Fits) -> NDArray | float:
    """(7) The exact excess in log Sigma at each size for an antithetic AR(1) chain."""
    size, phi = fits.size, fits.r[..., :1].clip(-0.99, 0)
    if size[0] > 1 or not phi.any():
        return 0.0
    edge = phi * (1 - phi**size) / (size * (1 - phi) ** 2)
    sigma = (1 + phi) / (1 - phi)
    variance, lag_cov = sigma - 2 * edge, edge * (1 - phi**size)
    return np.log(variance * (variance + lag_cov) / (variance - lag_cov) / sigma)


def _weigh(log_dets: NDArray, fits: _Fits, p: int, further: NDArray) -> tuple[NDArray, NDArray]:
    """(9) and (10) Average the sizes by the evidence for each; also return the best one.

    Once batches are long enough, each doubling changes the log determinant by independent noise
    of known variance. A size scores the squared changes up to it, less a penalty for each.
    """
    change = np.diff(log_dets, axis=-1)
    unshared = 1 - _SHARED_NOISE * np.minimum(fits.r[..., 1:], fits.r[..., :-1]).clip(0)
    variance = 3 * unshared**2 / (p * fits.pairs[1:]) + _TOLERANCE**2
    evidence = change**2 / variance * np.where(change < 0, _FLATTERY_WEIGHT, 1)
    score = np.zeros_like(log_dets)
    score[..., 1:] = np.cumsum(evidence - _PENALTY - _PENALTY_PER_SD * np.sqrt(variance), axis=-1)
    weights = np.exp((score - score.max(axis=-1, keepdims=True)) / 2)
    weights /= weights.sum(axis=-1, keepdims=True)
    return (weights * log_dets[..., further]).sum(axis=-1), further[score.argmax(axis=-1)]


def _one_further(count: int, first: int = 1) -> NDArray:
    """After the last change that stands out comes one too small to see.

    So each of `count` sizes, from number `first` on, stands for the next.
    """
    at = np.arange(count)
    return np.minimum(at + (at >= first), count - 1)


def _correlation_bias(fits: _Fits, p: int, draws: int) -> NDArray:
    """(11) What correlation between the draws adds to the bias of log det Lambda / p."""
    r = np.maximum(fits.r[..., 0], 0)
    return -np.minimum(((p + 1) * r**2 / (1 - r**2) + 2 * r / (1 - r)) * fits.size[0] / draws, 1)


def _matrix(
    level: Levels,
    fit: _Fits,
    correlation: NDArray,
    whitener: NDArray,
    log_det: float,
    bias: NDArray,
) -> Matrix:
    """(12) The whitened matrix with the shape of one size's fit, and this biased `log_det`."""
    (cov,), (lag_cov,) = _steadied(level, correlation)
    cov, lag_cov, tilt = (whitener.T @ x @ whitener for x in (cov, lag_cov, level.tilt(0)))
    p, transition = len(cov), np.linalg.solve(cov, lag_cov.T).T
    all_lags = np.linalg.inv(np.eye(p) - transition)
    gain = all_lags - _smoothing(fit) * (all_lags - np.eye(p))
    # The tilt makes this the residuals' own covariance, which cannot be indefinite.
    innovations = cov + tilt - transition @ (cov + tilt) @ transition.T
    sigma = gain @ innovations @ gain.T
    sigma = (sigma + sigma.T) / 2 * np.exp(log_det - np.linalg.slogdet(sigma)[1] / p)
    dof = max(float(_dof(fit, all_lags.trace() / p)) + _DOF_PER_DIMENSION * p, p + 1)
    return Matrix(sigma, dof, float(np.exp(wishart_bias(dof, p) - bias)))


def _dof(fits: _Fits, persistence: NDArray) -> NDArray:
    """(13) Of a Wishart matrix as noisy as Sigma, where `persistence` is tr (I - A)^-1 / p."""
    smoothing = _smoothing(fits)
    damping = (1 - smoothing) / (1 - smoothing * fits.r)
    return fits.pairs / np.maximum(1 + 2 * (2 * persistence - 1) * damping**2, 1.5)
