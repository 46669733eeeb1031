"""A few far-off draws that matter to the mean: warm-up, or a mode that was barely found.

Both tests use Renyi's law. Under a power tail of index k, j times the gap in logs below the j-th
largest of independent values is exponential with mean k. With k taken as the mean of the next m
such gaps, their ratio exceeds x with chance (1 + x / m)^-m.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc

from arviz_mvdiag.checks.fault import DOUBLE, FALSE_ALARMS, Fault
from arviz_mvdiag.checks.rarity import MIN_VISITS
from arviz_mvdiag.checks.tails import EPISODE, FEWEST, Tails

# An excursion holds at most this share of the draws. Longer ones show as drift, or as a low ESS.
_SHARE = 1 / 100
# It matters only if it adds this share to the squared error of the mean.
_MATERIAL = 1 / 4
# A batch is outlying at four standard errors, which is 35 times the median square.
_OUTLYING = 35
# Hill's estimate for a normal law at that depth. Anything less comes from ties or a bound.
_LIGHTEST = 0.1


def excursions(tails: Tails, extremes: NDArray, batches: NDArray) -> Iterator[Fault]:
    """Given the (2, series) `extremes` and (chain, batch, series) centred sums of all the draws."""
    sample, most = tails.sample, max(int(_SHARE * tails.sample.size), FEWEST)
    if tails.logs.shape[1] <= 2 * most:
        return
    times = np.maximum(sample.size / sample.effective_sizes[1:].min(axis=0), 1)
    scores = _far_visits(tails, extremes, batches, times, most)
    firsts, later = batches[:, 0], np.einsum("ckp,ckp->p", batches[:, 1:], batches[:, 1:])
    # Chains that start on one side bias the mean, and those on both sides widen its error.
    added = np.maximum(firsts.sum(axis=0) ** 2, (firsts**2).sum(axis=0))
    for at in np.flatnonzero(added > _MATERIAL * later).tolist():
        chance = _chance_of_starts(tails.distances(at), times[at]) + 1e-300
        scores[at] = max(scores[at], np.log(chance) / np.log(FALSE_ALARMS / sample.tested))
    for at in np.flatnonzero((scores > 1) & (tails.away > 4 * most)).tolist():
        yield Fault("excursion", DOUBLE, (at,), scores[at])


def _far_visits(
    tails: Tails, extremes: NDArray, batches: NDArray, times: NDArray, most: int
) -> NDArray:
    """Scores for a gap among the `most` furthest draws, beyond which few visits lie.

    Here j counts effective draws. Thinning may have missed the furthest, which `extremes` has.
    """
    sample = tails.sample
    furthest = np.log(np.abs(extremes - sample.median).max(axis=0) + 1e-300)
    logs = np.column_stack([furthest, tails.logs[:, 1 : 2 * most + 1]])
    gaps = _gaps(logs)
    widest = gaps[:, :most].argmax(axis=1)
    below = gaps[np.arange(len(gaps))[:, None], widest[:, None] + 1 + np.arange(most)]
    ratios = gaps[:, :most].max(axis=1) / np.maximum(below.mean(axis=1), _LIGHTEST) / times
    chance = FALSE_ALARMS / (sample.tested * most * sample.stride)
    scores = ratios / (most * np.expm1(-np.log(chance) / most))
    for at in np.flatnonzero(scores > 1).tolist():
        squares = batches[..., at].astype(float) ** 2
        outlying = squares[squares > _OUTLYING * np.median(squares[squares > 0])]
        beyond = tails.distances(at) > np.exp(logs[at, widest[at] : widest[at] + 2].mean())
        visits = np.count_nonzero(np.diff(beyond.astype(int), prepend=0) == 1)
        # A chain that ends out there might have stayed for any length of time.
        unfinished = beyond[np.arange(len(beyond)), sample.lengths - 1].any()
        matters = unfinished or outlying.sum() > _MATERIAL * squares.sum()
        scores[at] *= matters and visits < MIN_VISITS
    return scores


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
