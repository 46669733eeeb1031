"""Chains run from one seed count the same draws twice."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.checks.finding import Finding
from arviz_mvdiag.diagnostics.checks.profile import Profile

# Short discrete chains may coincide by chance, so a match must be worth this many bits.
_CONVINCING = 48


def copied_chains(profile: Profile) -> Iterator[Finding]:
    """Columns that have the same batch means in two chains."""
    if len(profile.chains) == 1:
        return
    # Only the second half, because chains that share random numbers merge from any start.
    shortest = profile.counts.min()
    means = profile.means[: profile.width, :, shortest // 2 : shortest]
    fingerprints = means @ np.cos(np.arange(means.shape[2]) ** 2)
    gaps = np.diff(np.sort(fingerprints, axis=1), axis=1)
    copied, twins = [], ""
    for column in np.flatnonzero(gaps.min(axis=1) < 1e-9):
        at = gaps[column].argmin()
        pair = sorted(fingerprints[column].argsort()[at : at + 2])
        if np.allclose(*means[column, pair]) and _bits(means[column, pair[0]]) >= _CONVINCING:
            copied.append(int(column))
            twins = twins or profile.name_chains(*pair)
    if copied:
        yield Finding(
            f"There are the same draws of {{}} in {twins}. Give each chain its own seed; a custom "
            "PyMC step must take its random numbers from self.rng.",
            None,
            tuple(copied),
        )


def _bits(series: NDArray) -> float:
    series = series.round(9)
    return np.count_nonzero(np.diff(series)) * np.log2(len(np.unique(series)))
