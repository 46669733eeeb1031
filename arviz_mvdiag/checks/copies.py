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


def repeated_draws(sample: Sample) -> Iterator[Fault]:
    """A chain that starts over. All its series then do, so one that is continuous is looked at."""
    chain = sample.lengths.argmax()
    for series in np.flatnonzero(~sample.discrete)[:1].tolist():
        draws = sample.series[series, chain, : sample.lengths[chain]]
        # The first draw itself may be a value that recurs, such as the zero of a spike and slab.
        mark = np.abs(draws[:_FEWEST]).argmax()
        returns = (draws[mark + 1 :] == draws[mark]) & (draws[mark:-1] != draws[mark])
        for start in (np.flatnonzero(returns) + 1).tolist():
            count = min(start, len(draws) - start, _COMPARED)
            if _are_copies(draws[:count], draws[start : start + count]):
                yield Fault("repeated_draws", None, (series,), facts={"at": start * sample.stride})
                return


def _are_copies(one: NDArray, other: NDArray) -> NDArray:
    """Whether (..., draw) arrays match. A change among k values is worth log2 k bits."""
    tie = ROUNDING * np.ptp(one, axis=-1, keepdims=True)
    changes, gaps = ((np.abs(np.diff(x)) > tie).sum(axis=-1) for x in (one, np.sort(one)))
    return (np.abs(one - other) <= tie).all(axis=-1) & (changes * np.log2(gaps + 1) >= _CONVINCING)
