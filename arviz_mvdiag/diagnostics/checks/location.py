"""Means that differ between chains, or change along one."""

from collections.abc import Iterator

import numpy as np

from arviz_mvdiag.diagnostics.checks.finding import Finding, failing, is_lasting
from arviz_mvdiag.diagnostics.checks.profile import Profile
from arviz_mvdiag.estimators.shifts import FALSE_ALARMS

# A start is an outlier when its mean square is this many times that of every later batch.
_START_RATIO = 20
# An excursion holds a batch's mean away. A skewed chain's spike mostly adds to its variance.
_SUSTAINED = 0.15


def separate_chains(profile: Profile) -> Iterator[Finding]:
    """Chains that sit in different places."""
    location = profile.location
    if failed := failing(location.apart):
        lasting = is_lasting(location).any()
        advice = (
            "Each chain has settled in its own mode: reparameterise, or use a sampler that "
            "moves between modes."
            if lasting
            else "They may be in different modes, or mixing slowly."
        )
        yield Finding(
            f"The chains disagree about {{}}: {profile.name_chains(location.chain[failed[0]])} "
            f"lies furthest from the rest. {advice}",
            None if lasting else 2,
            failed,
            between_chains=True,
        )


def drift(profile: Profile) -> Iterator[Finding]:
    """A mean that changes along a chain, or a start far from everything after it."""
    if failed := failing(profile.location.moved):
        yield Finding(
            "The draws of {} drift or jump along the run. Tune for longer or drop the early "
            "draws, and look at a trace plot.",
            2,
            failed,
        )
    if profile.inside.shape[1] > 1:
        squares = profile.common_squares
        start, later = squares[..., 0].max(axis=1), squares[..., 1:].max(axis=(1, 2))
        if failed := failing(start / (_START_RATIO * later + 1e-100)):
            yield Finding(
                "The first draws of {} drift in from far away. Tune for longer, or drop them.",
                2,
                failed,
            )


def excursions(profile: Profile) -> Iterator[Finding]:
    """A short stay far away, such as a new mode found just before the end.

    It lies beyond where the tail of the other batches' mean squares, extended as a power law,
    has any real chance of reaching.
    """
    ordered, batches = profile.ordered_squares, profile.counts.sum()
    near, far = batches // 4, batches // 20
    if far < 8 or profile.size == 1:
        return
    low, high = ordered[:, near] + 1e-100, ordered[:, far] + 1e-100
    # The floor is for mean squares that tie, and the factor below for the noise in the exponent.
    exponent = np.maximum(np.log(high / low) / np.log(near / far), 0.05)
    reach = 1.2 * exponent * np.log(far * profile.width / FALSE_ALARMS)
    squares, displaced = profile.closing_squares
    beyond = (squares * (displaced > _SUSTAINED * squares)).max(axis=(1, 2))
    if failed := failing(np.log(beyond / high + 1e-100) / reach * profile.is_continuous):
        yield Finding(
            "The draws of {} jump far away for a short while, which may be a mode that the run "
            "has barely found. Look at a trace plot, and draw more.",
            2,
            failed,
        )
