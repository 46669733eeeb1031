"""Chains run from one seed count the same draws twice."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.sample import ROUNDING, Sample

# Short discrete chains may coincide by chance, so a match must be worth this many bits.
_CONVINCING = 48
# The draws that are compared, at most.
_COMPARED = 512


def copied_chains(sample: Sample) -> Iterator[Fault]:
    """Series that have the same draws in two chains."""
    # Only late draws, because chains that share random numbers merge from any start.
    long = sample.long_chains
    end = sample.lengths[long].min()
    late = sample.values[:, max(end // 2, end - _COMPARED) : end]
    if len(long) == 1:
        return
    fingerprints = (np.cos(np.arange(late.shape[1]) ** 2) @ late)[long]
    gaps = np.diff(np.sort(fingerprints, axis=0), axis=0)
    close = gaps <= ROUNDING * np.abs(fingerprints).max(axis=0)
    for series in np.flatnonzero(close.any(axis=0)).tolist():
        order = fingerprints[:, series].argsort(kind="stable")
        for at in np.flatnonzero(close[:, series]):
            if _are_copies(*late[pair := long[np.sort(order[at : at + 2])], :, series]):
                yield Fault("copied_chains", None, (series,), facts={"chains": pair})
                break


def _are_copies(one: NDArray, other: NDArray) -> bool:
    same = np.abs(one - other).max() <= ROUNDING * np.ptp(one)
    return same and np.count_nonzero(np.diff(one)) * np.log2(len(np.unique(one))) >= _CONVINCING
