"""Chains that differ from each other, or from themselves over time, by more than their noise."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from arviz_mvdiag.checks.fault import DOUBLE, FALSE_ALARMS, FALSE_TRENDS, Fault
from arviz_mvdiag.checks.persistence import persistence
from arviz_mvdiag.checks.sample import LEVEL_VARIANCE, SPREAD_VARIANCE, Sample

# The batches that are compared: each spans a few of the 400 effective draws that a column needs.
_BATCHES = 256
# A chain's own mixing is measured on this many stretches of it.
_STRETCHES = 8
# Chains this many of their own standard deviations apart have no draws in common.
_SEPARATE = 6
# The effective draws in each chain, about its own mean, after which chains that differ will not
# meet by waiting: separate chains, and chains that overlap, whose offsets may yet be wandering.
_SETTLED_IF_SEPARATE, _SETTLED_IF_OVERLAPPING = 100, 1000
# Giving up on a run takes a contrast this many times its critical value.
_BEYOND_DOUBT = 2
# This many chains give a variance to within about a tenth.
_REPLICATES = 128
# Trends are a ramp, and steps at these shares of a chain, as warm-up or a late mode would leave.
_STEPS = np.array([1, 2, 4, 8, 12, 14, 15]) / 16
_TRENDS = 1 + len(_STEPS)
# A trend whose sum of squares is this share of the draws outweighs any one spell in a tail.
_BROAD = 1 / 80


class _Tests(NamedTuple):
    """For each series. A score is a contrast over its critical value, so that over 1 fails."""

    apart: NDArray  # of the chain furthest from the others, or of all the chains' lasting offsets
    chain: NDArray  # the furthest
    offset: NDArray  # of that chain's mean grade from that of all
    drift: NDArray  # of the clearest change along one chain, or along all at once


def disagreements(sample: Sample) -> Iterator[Fault]:
    """The clearest fault in each series."""
    width = len(sample.series)
    tests = _tests(sample)
    scores = np.maximum(tests.apart, tests.drift).reshape(2, width)
    if not len(failed := np.flatnonzero(scores.max(axis=0) > 1)):
        return
    # A chain that is out of place is in the tails as well, so the level comes first.
    rows = np.where(scores[0, failed] > 1, failed, failed + width)
    beyond_doubt = (tests.apart[rows] > _BEYOND_DOUBT) & (tests.drift[rows] <= 1)
    lasting = beyond_doubt & _have_settled(sample, failed)
    for series, row, is_lasting in zip(failed.tolist(), rows, lasting, strict=True):
        if tests.drift[row] > tests.apart[row]:
            yield Fault("drift", DOUBLE, (series,), tests.drift[row])
        else:
            kind = "chains_disagree" if row < width else "spreads_disagree"
            facts = {"chains": [tests.chain[row]], "wider": tests.offset[row] > 0}
            yield Fault(kind, None if is_lasting else DOUBLE, (series,), tests.apart[row], facts)


def _tests(sample: Sample) -> _Tests:
    """t tests on the batch sums of each series' level, and then of each one's spread.

    The noise is what is left by each chain's mean and by the clearest change along the run, so
    that neither fault can hide in it. It is never put below the variance of independent grades:
    in a sample of 10,000, that passes over differences of about 0.1 standard deviations.
    """
    sums, draws = sample.grades(_BATCHES)
    number, chains, batches = sums.shape
    each, lengths = np.arange(number), draws.sum(axis=1)
    means = sums.sum(axis=2) / lengths
    offsets = means - (means @ lengths / lengths.sum())[:, None]
    chain_weights = _reciprocal(lengths * (1 - lengths / lengths.sum()))
    furthest = ((offsets * lengths) ** 2 * chain_weights).argmax(axis=1)
    residuals = sums - means[..., None] * draws

    # Each shape is fitted by least squares to each chain, and in the last row to all chains.
    shapes = _shapes(batches)
    centres = draws @ shapes / lengths[:, None]
    weights = _reciprocal(_with_total(draws @ shapes**2 - lengths[:, None] * centres**2))
    totals = (_with_total(residuals).reshape(-1, batches) @ shapes).reshape(number, chains + 1, -1)
    row, shape = np.divmod((totals**2 * weights).reshape(number, -1).argmax(1), shapes.shape[1])
    affected = (row[:, None] == np.arange(chains)) | (row[:, None] == chains)
    heights = affected * (totals[each, row, shape] * weights[row, shape])[:, None]
    residuals -= heights[..., None] * (shapes.T[shape, None] - centres.T[shape, :, None]) * draws

    noise, dof = _long_run_variance(residuals * np.sqrt(_reciprocal(draws)), int((draws > 0).sum()))
    time = noise / np.maximum(sample.grade_variances, 1 / sample.size)
    floor = np.repeat([LEVEL_VARIANCE, SPREAD_VARIANCE], number // 2)

    drift_noise = noise
    if chains >= _REPLICATES:
        # The AR(1) overstates the noise in a short window, and many chains can measure it.
        across = totals[each, :-1, shape].var(axis=1) * chains * weights[-1, shape]
        drift_noise = np.where(row == chains, across, noise)

    def score(total: NDArray, weight: NDArray, noise: NDArray, count: int) -> NDArray:
        chance = FALSE_ALARMS / sample.tested / count / 2
        normal = -stdtrit(dof, chance) * np.sqrt(np.maximum(noise, floor) / (weight + 1e-300))
        # Real chains stay in a tail for spells of random length. Bernstein's term allows for the
        # longest of those, which the normal approximation would take for a fault.
        return np.abs(total) / (normal - 2 / 3 * np.log(chance) * time)

    offset = offsets[each, furthest]
    apart = score(offset * lengths[furthest], chain_weights[furthest], noise, chains)
    long = sample.long_chains
    whole = sums[:, long, : (draws[long] == draws.max()).all(axis=0).sum()] / draws.max()
    apart = np.maximum(apart, persistence(whole, floor, FALSE_ALARMS / sample.tested / 2))
    drift = score(totals[each, row, shape], weights[row, shape], drift_noise, weights.size)

    # Broad trends in the level are few, and normal on real chains, so less is asked of them.
    level, trends = slice(number // 2), weights[:, :_TRENDS]
    if count := np.count_nonzero(broad := trends * (trends * sample.size * _BROAD < 1)):
        squares = (totals[level, :, :_TRENDS] ** 2 * broad).max(axis=(1, 2))
        critical = -stdtrit(dof[level], FALSE_TRENDS / sample.tested / count / 2)
        trend = np.sqrt(squares / np.maximum(noise, floor)[level]) / critical
        drift[level] = np.maximum(drift[level], trend)
    return _Tests(apart, furthest, offset, drift)


@lru_cache(32)
def _shapes(batches: int) -> NDArray:
    """(batch, shape) changes to look for: the trends, then overlapping windows of 2, 4, ..."""
    at = np.arange(batches)
    shapes: list[NDArray] = [at[:, None] / batches, at[:, None] >= (_STEPS * batches).round()]
    for length in 2 ** np.arange(1, max(batches - 1, 1).bit_length()):
        starts = np.arange(1 - length // 2, batches, length // 2) - 1
        shapes.append((at[:, None] >= starts) & (at[:, None] < starts + length))
    return np.hstack(shapes)


def _long_run_variance(residuals: NDArray, batches: int) -> tuple[NDArray, NDArray]:
    """From an AR(1) fit to (series, chain, batch) `residuals`, with its degrees of freedom."""
    chains = residuals.shape[1]
    per_chain, free = batches / chains, max(batches - chains - 1, 1)
    squares = np.einsum("sck,sck->s", residuals, residuals) + 1e-300
    r = np.einsum("sck,sck->s", residuals[..., 1:], residuals[..., :-1]) / squares
    # Taking out each chain's mean lowers r, by Kendall's (1 + 3r) / n, and the variance with it.
    r = np.clip(r + (1 + 3 * r) / per_chain, 0, 1 - 1e-9)
    time = np.minimum((1 + r) / (1 - r), max(per_chain / 2, 1))
    variance = squares / batches / np.maximum(1 - time / per_chain, 1 / 2)
    return variance * time, np.maximum(free / (1 + 2 * time), 1)


def _have_settled(sample: Sample, chosen: NDArray) -> NDArray:
    """Whether, in each `chosen` series, every chain has long explored the place where it is.

    A slow sampler leaves a few series looking so by chance, so most of them must.
    """
    long = sample.lengths >= max(sample.lengths.max() // 2, 2 * _STRETCHES)
    if not long.any():
        return np.zeros(len(chosen), bool)
    length = sample.lengths[long].min() // _STRETCHES
    values = sample.series[chosen][:, long, : _STRETCHES * length]
    within = values.var(axis=2).mean(axis=1)
    stretches = values.reshape(*values.shape[:2], _STRETCHES, length).mean(axis=3)
    sizes = _STRETCHES * within / (stretches.var(axis=2, ddof=1).mean(axis=1) + 1e-300)
    separate = np.ptp(values.mean(axis=2), axis=1) ** 2 > _SEPARATE**2 * within
    needed = np.where(separate, _SETTLED_IF_SEPARATE, _SETTLED_IF_OVERLAPPING)
    # A chain that stands still has explored nothing.
    sizes *= (np.ptp(values, axis=2) > 0).any(axis=1)
    return (sizes >= needed) & (np.median(sizes) >= _SETTLED_IF_SEPARATE)


def _with_total(by_chain: NDArray) -> NDArray:
    return np.concatenate([by_chain, by_chain.sum(axis=-2, keepdims=True)], axis=-2)


def _reciprocal(weights: NDArray) -> NDArray:
    """1 / weights, and 0 for those that are 0 but for rounding."""
    return (weights > 1e-6) / np.maximum(weights, 1e-6)
