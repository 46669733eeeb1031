"""Chains, or joined runs, that were given one seed count the same draws twice."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.sample import ROUNDING, Sample

# Short discrete chains may coincide by chance, so a match must be worth this many bits.
_CONVINCING = 48
# The draws that are compared: at least enough to be convincing, and at most.
_FEWEST, _COMPARED = 16, 512


def copied_chains(sample: Sample) -> Iterator[Fault]:
    """Series that have the same draws in two chains."""
    # Only late draws, because chains that share random numbers merge from any start.
    long = sample.long_chains
    end = sample.lengths[long].min()
    late = sample.values[:, max(end - np.clip(end - end // 2, _FEWEST, _COMPARED), 0) : end]
    if len(long) == 1:
        return
    fingerprints = (np.cos(np.arange(late.shape[1]) ** 2) @ late)[long]
    gaps = np.diff(np.sort(fingerprints, axis=0), axis=0)
    close = gaps <= ROUNDING * np.abs(fingerprints).max(axis=0)
    for series in np.flatnonzero(close.any(axis=0)).tolist():
        order = long[fingerprints[:, series].argsort(kind="stable")]
        pairs = np.sort([order[:-1], order[1:]], axis=0)[:, close[:, series]]
        for pair in pairs.T[_are_copies(*late[pairs, :, series])][:1]:
            yield Fault("copied_chains", None, (series,), facts={"chains": pair})


def repeated_draws(sample: Sample, head: NDArray) -> Iterator[Fault]:
    """The longest chain starts over: some of its (draw, series) `head` recurs in the sample.

    All its series then do, so one mixture of them is searched.
    """
    chain, stride = sample.lengths.argmax(), sample.stride
    weights = np.cos(np.arange(head.shape[1]) ** 2)
    first, kept = head @ weights, sample.values[chain, : sample.lengths[chain]] @ weights
    tie = ROUNDING * np.ptp(first)
    # The sample meets a repeat at one of its first `stride` draws, and at every stride from there.
    at, phase = np.nonzero(np.abs(kept[1:, None] - first[:stride]) <= tie)
    at, count = at + 1, min(len(first) // stride, _COMPARED)
    counts = np.minimum(np.minimum(at - 1, len(kept) - at), count)
    for later in range(1, count):
        if not (compared := np.flatnonzero(counts > later)).size:
            break
        gaps = kept[at[compared] + later] - first[phase[compared] + later * stride]
        counts[compared[np.abs(gaps) > tie]] = 0
    if counts.max(initial=0) > 1:
        best = counts.argmax()
        matched = first[phase[best] :: stride][: counts[best]]
        if _bits(matched, first, tie) >= _CONVINCING:
            yield Fault("repeated_draws", None, facts={"at": at[best] * stride - phase[best]})


def _are_copies(one: NDArray, other: NDArray) -> NDArray:
    """Whether (..., draw) arrays match."""
    tie = ROUNDING * np.ptp(one, axis=-1, keepdims=True)
    return (np.abs(one - other) <= tie).all(axis=-1) & (_bits(one, one, tie) >= _CONVINCING)


def _bits(draws: NDArray, among: NDArray, tie: NDArray) -> NDArray:
    """What a match is worth: log2 k for each change `among` k values."""
    changes = (np.abs(np.diff(draws)) > tie).sum(axis=-1)
    # A Gibbs step may flip a fair coin nearly every time, which makes any two stretches match.
    surprises = 1 + (np.abs(draws[..., 2:] - draws[..., :-2]) > tie).sum(axis=-1)
    values = 1 + (np.diff(np.sort(among)) > tie).sum(axis=-1)
    return np.minimum(changes, surprises) * np.log2(values)
