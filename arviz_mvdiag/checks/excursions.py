"""A few far-off draws that matter to the mean: warm-up, or a mode that was barely found.

Both tests use Renyi's law. Under a power tail of index k, j times the gap in logs below the j-th
largest of independent values is exponential with mean k. With k taken as the mean of the next m
such gaps, their ratio exceeds x with chance (1 + x / m)^-m.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc

from arviz_mvdiag.checks.fault import DOUBLE, FALSE_ALARMS, Fault
from arviz_mvdiag.checks.rarity import MIN_VISITS
from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.checks.tails import EPISODE, FEWEST, Tails

# An excursion holds at most this share of the draws. Longer ones show as drift, or as a low ESS.
_SHARE = 1 / 100
# It matters only if it adds this share to the squared error of the mean.
_MATERIAL = 1 / 4
# A batch is outlying at four standard errors, which is 35 times the median square.
_OUTLYING = 35
# Hill's estimate for a normal law at that depth. Anything less comes from ties or a bound.
_LIGHTEST = 0.1
# Counts thin out one value at a time. A gap of under this many of their spacings skips none.
_NEXT = 1.5
# Visits are timed to one of so many parts of a chain. Enough visits then span a third of the run.
PARTS = 64


class FarVisits(NamedTuple):
    """For each series: a score that fails over 1, and the `parts` of the run with such visits."""

    score: NDArray
    parts: NDArray  # (part, series), whichever the chain


def far_visits(tails: Tails, extremes: NDArray, batches: NDArray) -> FarVisits:
    """A gap among the furthest draws, beyond which few visits lie, and they matter.

    Here j counts effective draws. `extremes` are (2, series), and `batches` the (chain, batch,
    series) centred sums, both of all the draws: thinning may have missed the furthest.
    """
    sample, most = tails.sample, _most(tails)
    parts = np.zeros((PARTS, len(tails.logs)), bool)
    if not (testable := _is_testable(tails)).any():
        return FarVisits(np.zeros(len(testable)), parts)
    furthest = np.log(np.abs(extremes - sample.median).max(axis=0) + 1e-300)
    logs = np.column_stack([furthest, tails.logs[:, 1 : 2 * most + 1]])
    gaps = _gaps(logs)
    widest = gaps[:, :most].argmax(axis=1)
    below = gaps[np.arange(len(gaps))[:, None], widest[:, None] + 1 + np.arange(most)]
    ratios = gaps[:, :most].max(axis=1) / np.maximum(below.mean(axis=1), _LIGHTEST) / _times(tails)
    chance = FALSE_ALARMS / (sample.tested * most * sample.stride)
    scores = testable * ratios / (most * np.expm1(-np.log(chance) / most))
    for at in np.flatnonzero(scores > 1).tolist():
        outer, inner = np.exp(logs[at, widest[at] : widest[at] + 2])
        if outer - inner < _NEXT * _spacing(sample, at):
            scores[at] = 0
            continue
        squares = batches[..., at].astype(float) ** 2
        outlying = squares[squares > _OUTLYING * np.median(squares[squares > 0])]
        beyond = tails.distances(at) > np.sqrt(outer) * np.sqrt(inner)
        arrivals = np.nonzero(np.diff(beyond.astype(int), prepend=0) == 1)[1]
        parts[arrivals * PARTS // beyond.shape[1], at] = True
        # A chain that ends out there might have stayed for any length of time.
        unfinished = beyond[np.arange(len(beyond)), sample.lengths - 1].any()
        matters = unfinished or outlying.sum() > _MATERIAL * squares.sum()
        scores[at] *= matters and len(arrivals) < MIN_VISITS
    return FarVisits(scores, parts)


def excursions(visits: FarVisits, families: NDArray) -> Iterator[Fault]:
    """Series whose far `visits` fail, unless their family makes such visits all through the run.

    The fitted values of a mixture follow its latent indicators, of which some element is rare at
    any length of run. Warm-up and a barely found mode come at a few times, whichever the element.
    """
    failed = visits.score > 1
    for family in np.unique(families[failed]):
        if visits.parts[:, families == family].any(axis=1).sum() < MIN_VISITS:
            for at in np.flatnonzero(failed & (families == family)).tolist():
                yield Fault("excursion", DOUBLE, (at,), visits.score[at])


def far_starts(tails: Tails, batches: NDArray) -> Iterator[Fault]:
    """Series whose chains start far out, in first `batches` that matter."""
    firsts, later = batches[:, 0], np.einsum("ckp,ckp->p", batches[:, 1:], batches[:, 1:])
    # Chains that start on one side bias the mean, and those on both sides widen its error.
    added = np.maximum(firsts.sum(axis=0) ** 2, (firsts**2).sum(axis=0))
    for at in np.flatnonzero((added > _MATERIAL * later) & _is_testable(tails)).tolist():
        chance = _chance_of_starts(tails.distances(at), _times(tails)[at]) + 1e-300
        if (score := np.log(chance) / np.log(FALSE_ALARMS / tails.sample.tested)) > 1:
            yield Fault("excursion", DOUBLE, (at,), score)


def _spacing(sample: Sample, series: int) -> float:
    """The least gap between its values."""
    gaps = np.diff(sample.ordered[series])
    return gaps[gaps > sample.tie[series]].min()


def _most(tails: Tails) -> int:
    """The most draws in an excursion."""
    return max(int(_SHARE * tails.sample.size), FEWEST)


def _is_testable(tails: Tails) -> NDArray:
    """Whether each series has a tail beneath so many draws, to compare them with."""
    return (tails.away > 4 * _most(tails)) & (tails.logs.shape[1] > 2 * _most(tails))


def _times(tails: Tails) -> NDArray:
    """The correlation time of each series' slower tail."""
    return np.maximum(tails.sample.size / tails.sample.effective_sizes[1:].min(axis=0), 1)


def _chance_of_starts(distances: NDArray, time: float) -> float:
    """That sound chains start so far out, given their (chain, draw) `distances` from the median.

    Warm-up slides in, so it leaves no gap, and a long run's sample keeps little of it but the first
    draw. That draw's rank is uniform, and is extended by the tail of the later draws. Fisher's sum
    finds chains that all start out, and the least rank one that does so alone.
    """
    firsts, drawn = distances[:, 0], ~np.isnan(distances)
    ordered = np.sort(distances[drawn])
    ranks = len(ordered) - ordered.searchsorted(firsts) + time
    later = np.s_[:, int(EPISODE * distances.shape[1]) + 1 :]
    logs = np.log(np.sort(distances[later][drawn[later]])[: -FEWEST - 2 : -1] + 1e-300)
    ratios = (np.log(firsts + 1e-300) - logs[0]).clip(0) / max(_gaps(logs).mean(), _LIGHTEST)
    surprises = np.log(len(ordered) / ranks).clip(0) + FEWEST * np.log1p(ratios / FEWEST)
    return 2 * min(gammaincc(len(firsts), surprises.sum()), len(firsts) * np.exp(-surprises.max()))


def _gaps(logs: NDArray) -> NDArray:
    """Below the j-th of some falling `logs`, times j."""
    return -np.diff(logs) * np.arange(1, logs.shape[-1])
