"""Checks for the faults that a determinant averages away. Each yields its findings, worst first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.profile import Profile
from arviz_mvdiag.estimators.corrected import Marginals
from arviz_mvdiag.estimators.shifts import FALSE_ALARMS, Shifts, shifts
from arviz_mvdiag.wording import counted, listing

# With fewer effective draws than this, a standard error is itself little better than a guess.
MIN_SERIES_ESS = 100
# The separate visits that an event needs before its frequency can be judged.
MIN_VISITS = 20
# Spreads that differ by less than this ratio are not "clearly different".
_SPREAD_RATIO = 1.25
# Settled chains that differ by twice the critical t, a score of 4, will not meet by waiting.
_BEYOND_DOUBT = 4
# A start is an outlier when its mean square is this many times that of every later batch.
_START_RATIO = 20
# The overstatement of log ESS that is worth a refusal: the most error the estimator has elsewhere.
_UNSEEN = 0.1


@dataclass(frozen=True)
class Finding:
    """A fault in some `series` of a profile, or in columns named outright by `labels`.

    `sentence` has ``{}`` where their names go. `growth` is how many times longer the run should
    be, or None if more draws will not help.
    """

    sentence: str
    growth: float | None
    series: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    between_chains: bool = False


def _failing(scores: NDArray) -> tuple[int, ...]:
    """The series that score over 1, worst first."""
    return tuple(sorted((scores > 1).nonzero()[0].tolist(), key=lambda at: -scores[at]))


def _chain(profile: Profile, chain: int | np.integer) -> str:
    return profile.chain_label(int(chain)).replace("{", "{{").replace("}", "}}")


def copied_chains(profile: Profile) -> Iterator[Finding]:
    """Chains run from one seed count the same draws twice."""
    if len(profile.chains) == 1:
        return
    # Only the second half, because chains that share random numbers merge from any start.
    shortest = profile.counts.min()
    means = profile.means[: profile.span.p, :, shortest // 2 : shortest]
    fingerprints = means @ np.cos(np.arange(means.shape[2]) ** 2)
    gaps = np.diff(np.sort(fingerprints, axis=1), axis=1)
    copied, twins = [], ""
    for column in np.flatnonzero(gaps.min(axis=1) < 1e-9):
        at = gaps[column].argmin()
        first, second = sorted(fingerprints[column].argsort()[at : at + 2])
        # Short discrete chains may coincide by chance, so the match must be worth 48 bits.
        if np.allclose(*means[column, [first, second]]) and _bits(means[column, first]) >= 48:
            copied.append(int(column))
            twins = twins or f"{_chain(profile, first)} and {_chain(profile, second)}"
    if copied:
        yield Finding(
            f"There are the same draws of {{}} in {twins}. Give each chain its own seed; a custom "
            "PyMC step must take its random numbers from self.rng.",
            None,
            tuple(copied),
        )


def _bits(signature: NDArray) -> float:
    signature = signature.round(9)
    return np.count_nonzero(np.diff(signature)) * np.log2(len(np.unique(signature)))


def frozen_columns(profile: Profile) -> Iterator[Finding]:
    """Columns that stand still: in whole chains while others move, or nearly all the time.

    Redundant columns are included, so that a rare category is found whichever one was set aside.
    """
    span, inside = profile.span, profile.inside
    moving = profile.moving
    per_chain = moving.sum(axis=2)
    restful = (2 * per_chain.sum(axis=1) < inside.sum()) | (per_chain.min(axis=1) == 0)
    quiet = np.flatnonzero(span.varies & restful)
    if not len(quiet):
        return
    moving, per_chain = moving[quiet], per_chain[quiet]
    labels = np.array(span.trace.labels, object)[quiet]

    activity = per_chain.sum(axis=1) / np.maximum((per_chain > 0) @ profile.counts, 1)
    chance = np.where(per_chain == 0, (1 - activity[:, None]) ** profile.counts, 1)
    stuck = chance.min(axis=1) * chance.shape[1] * span.p < FALSE_ALARMS
    if stuck.any():
        first = stuck.argmax()
        still = listing(_chain(profile, c) for c in np.flatnonzero(per_chain[first] == 0))
        yield Finding(
            f"A chain is stuck: {{}} never moved in {still}, unlike in the others. "
            "Check the starting values and the step method.",
            None if per_chain[first].max() >= MIN_VISITS else 2,
            labels=tuple(labels[stuck]),
            between_chains=True,
        )

    levels = profile.sums[inside][:, quiet].T
    usual = np.sort(levels, axis=1)[:, levels.shape[1] // 2, None]
    visits = (moving[:, inside] | ~np.isclose(levels, usual, rtol=1e-9, atol=0)).sum(axis=1)
    rare = visits < min(MIN_VISITS, inside.sum() / 4)
    if rare.any():
        fewest = int(visits[rare].min())
        yield Finding(
            f"Too rare to judge: {{}} left its usual value in only {counted(fewest, 'spell')}, "
            f"and {MIN_VISITS} are needed. Draw more, or leave it out with var_names.",
            MIN_VISITS / max(fewest, 1),
            labels=tuple(labels[rare]),
        )


def _lasting(found: Shifts) -> NDArray:
    """Whether chains differ beyond doubt, and none has ever crossed over."""
    return found.settled & (found.apart > _BEYOND_DOUBT) & (found.moved <= 1)


def separate_chains(profile: Profile) -> Iterator[Finding]:
    """Chains that sit in different places."""
    location = profile.location
    if failed := _failing(location.apart):
        worst = failed[0]
        lasting = _lasting(location).any()
        advice = (
            "Each chain has settled in its own mode: reparameterise, or use a sampler that "
            "moves between modes."
            if lasting
            else "They may be in different modes, or mixing slowly."
        )
        yield Finding(
            f"The chains disagree about {{}}: {_chain(profile, location.chain[worst])} lies "
            f"furthest from the rest. {advice}",
            None if lasting else 2,
            failed,
            between_chains=True,
        )


def drift(profile: Profile) -> Iterator[Finding]:
    """A mean that changes along a chain, or a start far from everything after it."""
    if failed := _failing(profile.location.moved):
        yield Finding(
            "The draws of {} drift or jump along the run. Tune for longer or drop the early "
            "draws, and look at a trace plot.",
            2,
            failed,
        )
    if profile.inside.shape[1] > 1:
        squares = profile.common_squares
        start, later = squares[..., 0].max(axis=1), squares[..., 1:].max(axis=(1, 2))
        if failed := _failing(start / (_START_RATIO * later + 1e-300)):
            yield Finding(
                "The first draws of {} drift in from far away. Tune for longer, or drop them.",
                2,
                failed,
            )


def unequal_spread(profile: Profile, times: NDArray) -> Iterator[Finding]:
    """A spread that differs between chains, or changes along one."""
    # The square root of a batch's sd is nearly symmetric, but its tails still call for a margin.
    spread = shifts(np.sqrt(np.sqrt(profile.own_squares)), profile.counts)
    margin, ratio = 1.5, np.sqrt(_SPREAD_RATIO)
    own = spread.centres[np.arange(profile.span.p), spread.chain]
    others = (spread.centres.sum(axis=1) - own) / max(len(profile.chains) - 1, 1)
    clear = np.maximum(own, others) > ratio * np.minimum(own, others)
    if failed := _failing(spread.apart * clear / margin):
        worst = failed[0]
        # A slow column's chains differ in spread until each has been everywhere.
        explored = MIN_SERIES_ESS * times[: profile.span.p] < profile.span.trace.size
        lasting = (clear & explored & _lasting(spread)).any()
        yield Finding(
            f"The chains disagree about the spread of {{}}: it is clearly "
            f"{'wider' if own[worst] > others[worst] else 'narrower'} in "
            f"{_chain(profile, spread.chain[worst])}. Some chain is missing part of the "
            "posterior: look for divergences, and reparameterise.",
            None if lasting else 2,
            failed,
            between_chains=True,
        )
    clear = spread.step > (ratio - 1) * spread.centres.mean(axis=1)
    if failed := _failing(spread.moved * clear / margin):
        yield Finding(
            "The spread of {} drifts or jumps along the run, as when a chain gets stuck for a "
            "while. Look at a trace plot.",
            2,
            failed,
        )


def heavy_tails(profile: Profile, times: NDArray) -> Iterator[Finding]:
    """Hill's estimate of the tail exponent of the batches' mean squares: over 1, no variance."""
    squares = np.sort(profile.common_squares.reshape(profile.span.p, -1), axis=1)
    # A column that mostly rests at one value has its tail only among the batches where it moves.
    batches = (
        profile.moving.sum(axis=(1, 2))[profile.span.kept]
        if profile.size > 1
        else profile.counts.sum()
    )
    counts = np.broadcast_to(np.minimum(batches // 4, profile.span.trace.size // 64), len(squares))
    logs = np.log(squares[:, : -counts.max() - 2 : -1] + 1e-300)
    excess = (logs - logs[np.arange(len(logs)), counts, None]).clip(0).sum(axis=1)
    counts = np.maximum(counts, 1)
    independent = counts / np.maximum(times[: len(logs)] / profile.size, 1)
    exponents = excess / counts * (independent >= 8)
    # One standard error past 1 is reason to go on; 2.5 of them, to give up.
    errors = (exponents - 1) * np.sqrt(independent)
    if failed := _failing(errors):
        yield Finding(
            "The tails of {} look too heavy for the mean to have a standard error. Judge its "
            "logarithm or a bounded function of it, with transform, or leave it out.",
            None if errors.max() > 2.5 else 2,
            failed,
        )


def slow_series(profile: Profile, times: NDArray, ess: float) -> Iterator[Finding]:
    """A column or direction with few effective draws, or that outlasts a whole chain."""
    trace = profile.span.trace
    needed = max(MIN_SERIES_ESS, len(trace.lengths))
    shortfall = needed * times / trace.size * profile.is_genuine(ess)
    if failed := _failing(shortfall):
        yield Finding(
            f"Barely explored: {{}} moves so slowly, or drifts so far, that it has about "
            f"{counted(round(needed / shortfall.max()) or 1, 'effective draw')} of the {needed:,} "
            "that any one direction needs.",
            float(shortfall.max()),
            failed,
        )


def hidden_correlation(profile: Profile, each: Marginals) -> Iterator[Finding]:
    """With many columns, the joint estimate runs out of batches long before single ones do."""
    p = profile.span.p
    unseen = each.unseen[:p]
    if (excess := unseen.sum() / p - _UNSEEN) > 0 and excess > 3 * unseen.std() / np.sqrt(p):
        yield Finding(
            f"The run is too short to measure the slow correlation in {{}} for all {p:,} columns "
            "at once, so the ESS is overstated. Draw more, or choose fewer with var_names.",
            2,
            _failing(unseen / _UNSEEN),
        )
