"""Tails too heavy for the mean to have a standard error."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.checks.finding import Finding, failing
from arviz_mvdiag.diagnostics.checks.profile import Profile


def heavy_tails(profile: Profile, times: NDArray) -> Iterator[Finding]:
    """Hill's estimate of the tail exponent of the batches' mean squares: over 1, no variance."""
    # A column that mostly rests at one value has its tail only among the batches where it moves.
    batches = profile.moves.sum(axis=1) if profile.size > 1 else profile.counts.sum()
    counts = np.full(profile.width, np.minimum(batches // 4, profile.span.trace.size // 64))
    logs = np.log(profile.ordered_squares[:, : counts.max() + 1] + 1e-300)
    independent = counts / np.maximum(times[: profile.width] / profile.size, 1)
    errors = (_hill(logs, counts) - 1) * np.sqrt(independent) * (independent >= 8)
    # 1.5 standard errors past 1 are reason to go on. Giving up takes 2.5, and no sign of a bound.
    if failed := failing(errors / 1.5):
        lasting = ((errors > 2.5) & (_hill(logs, counts // 4) > 1)).any()
        yield Finding(
            "The tails of {} look too heavy for the mean to have a standard error. Judge its "
            "logarithm instead, with transform, or leave it out.",
            None if lasting else 2,
            failed,
        )


def _hill(logs: NDArray, counts: NDArray) -> NDArray:
    """The mean excess of each row's `counts` largest values, which come first."""
    excess = np.maximum(logs - logs[np.arange(len(logs)), counts, None], 0)
    return excess.sum(axis=1) / np.maximum(counts, 1)
