"""A chain in which a column never moves."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import DOUBLE, Fault
from arviz_mvdiag.checks.sample import Sample

# A slow column may rest for long. A stuck chain is this many times the longest rest of the others.
_RESTS = 8
# After this many draws it will not start by itself.
_HOPELESS_DRAWS = 200


def stuck_chains(sample: Sample) -> Iterator[Fault]:
    """Series that stand still in some chains, for far longer than they ever do in the rest."""
    series, lengths = sample.series, sample.lengths
    still = series[..., 0] == series[:, np.arange(len(lengths)), lengths - 1]
    still[still] = np.fmin.reduce(series[still], axis=1) == np.fmax.reduce(series[still], axis=1)
    for at in np.flatnonzero(still.any(axis=1)).tolist():
        starts = series[at, :, 0]
        if not still[at].all():
            rest: float = _longest_rest(series[at, ~still[at]])
        else:  # a whole number may be a state that changes seldom; anything else should have moved
            rest = np.inf if (starts == starts.round()).all() else 1
        if len(stuck := np.flatnonzero(still[at] & (lengths >= _RESTS * rest))):
            draws = lengths[stuck].max() * sample.stride
            growth = None if draws >= _HOPELESS_DRAWS else DOUBLE
            yield Fault("stuck_chain", growth, (at,), draws / rest, {"chains": stuck})


def _longest_rest(chains: NDArray) -> int:
    """The most draws in a row with one value. The NaN after a chain differs from everything."""
    changes = np.flatnonzero(np.diff(chains, prepend=np.nan, append=np.nan) != 0)
    return int(np.diff(changes).max())
