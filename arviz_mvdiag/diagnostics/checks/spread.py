"""Spreads that differ between chains, or change along one."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.checks.finding import MIN_SERIES_ESS, Finding, failing, is_lasting
from arviz_mvdiag.diagnostics.checks.profile import Profile
from arviz_mvdiag.estimators.shifts import Shifts, shifts

# Spreads that differ by less than this ratio are not "clearly different".
_CLEAR = 1.25
# The square root of a spread is nearly symmetric, but its tails still call for this margin.
_MARGIN = 1.5
# A direction that its covariance has singled out already needs less evidence than a column.
_CONFIRMING = 0.7
# Shorter chains say too little about their own spread.
_FEWEST_DRAWS = 64


def unequal_spread(profile: Profile, times: NDArray) -> Iterator[Finding]:
    """In the columns. The spread of a discrete one follows from its mean, which is tested."""
    if profile.size * profile.counts.max() < _FEWEST_DRAWS:
        return
    roots = shifts(np.sqrt(np.sqrt(profile.own_squares)), profile.counts)
    if failed := failing(scores := _scores(roots) * profile.is_continuous / _MARGIN):
        # A slow column's chains differ in spread until each has been everywhere.
        explored = MIN_SERIES_ESS * times[: profile.width] < profile.span.trace.size
        lasting = ((scores > 1) & explored & is_lasting(roots)).any()
        sentence = _sentence(profile, roots, failed[0])
        yield Finding(sentence, None if lasting else 2, failed, between_chains=True)
    clear = roots.step > (np.sqrt(_CLEAR) - 1) * roots.centres.mean(axis=1)
    if failed := failing(roots.moved * clear * profile.is_continuous / _MARGIN):
        yield Finding(
            "The spread of {} drifts or jumps along the run. Look at a trace plot.", 2, failed
        )


def unequal_shape(profile: Profile, grams: list[NDArray], ess: float) -> Iterator[Finding]:
    """In a direction: one that some chain's covariance singles out, and its batch means confirm."""
    main = profile.span.main
    continuous = profile.is_continuous[np.searchsorted(profile.columns, main.kept)]
    comparable = 1 < len(grams) == len(profile.chains) and profile.counts.min() >= 32
    if continuous.sum() < 2 or not comparable:
        return
    span = main.among(continuous)
    shares = span.trace.lengths / span.trace.size
    # Chance spreads a chain's eigenvalues this far, by Marchenko and Pastur; twice that is suspect.
    chance = np.minimum(np.sqrt(span.p / shares / min(ess, span.trace.size)), 0.99)
    ratios = np.array([(1 - chance) ** 2 / 2, 2 * (1 + chance) ** 2])
    least, most = ratios / (shares * ratios + 1 - shares)
    own = span.frame.matrix(np.array(grams)) / span.trace.lengths[:, None, None]
    pooled = np.tensordot(shares, own, 1)
    try:
        np.linalg.cholesky(own - least[:, None, None] * pooled)
        np.linalg.cholesky(most[:, None, None] * pooled - own)
    except np.linalg.LinAlgError:
        whitener = span.standard_whitener
        extremes = np.linalg.eigh(whitener.T @ own @ whitener)[1][..., [0, -1]]
        directions = np.concatenate(extremes, axis=1)
        means = (profile.sums @ (span.whitener @ directions)).transpose(2, 0, 1)
        centres = np.median(means[..., : profile.counts.min()], axis=2, keepdims=True)
        roots = shifts(np.sqrt(np.abs(means - centres)), profile.counts)
        for worst in failing(_scores(roots) / _CONFIRMING)[:1]:
            growth = None if is_lasting(roots)[worst] else 2
            sentence = _sentence(profile, roots, worst)
            weights = span.whitener[:-1] @ directions[:, [worst]]
            along = profile.span.whitener[:-1].T @ span.cov @ weights
            yield Finding(sentence, growth, along=along, between_chains=True)


def _own_and_others(roots: Shifts) -> tuple[NDArray, NDArray]:
    number, chains = roots.centres.shape
    own = roots.centres[np.arange(number), roots.chain]
    return own, (roots.centres.sum(axis=1) - own) / max(chains - 1, 1)


def _scores(roots: Shifts) -> NDArray:
    own, others = _own_and_others(roots)
    clear = np.maximum(own, others) > np.sqrt(_CLEAR) * np.minimum(own, others)
    return roots.apart * clear


def _sentence(profile: Profile, roots: Shifts, worst: int) -> str:
    own, others = _own_and_others(roots)
    return (
        f"The chains disagree about the spread of {{}}: it is clearly "
        f"{'wider' if own[worst] > others[worst] else 'narrower'} in "
        f"{profile.name_chains(roots.chain[worst])}. Some chain is missing part of the "
        "posterior: look for divergences, and reparameterise."
    )
