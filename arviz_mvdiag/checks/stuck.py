"""A chain in which a column never moves."""

from collections.abc import Iterator

import numpy as np

from arviz_mvdiag.checks.fault import DOUBLE, Fault
from arviz_mvdiag.checks.sample import Sample

# Moves come in clusters, so a chance worked out as if they were independent must be this small.
_BEYOND_CHANCE = 1e-20
# A chain that has missed this many moves will not start by itself.
_HOPELESS_MOVES = 200


def stuck_chains(sample: Sample) -> Iterator[Fault]:
    """The other chains must move too often for its standing still to be chance."""
    series, lengths = sample.series, sample.lengths
    still = np.fmin.reduce(series, axis=2) == np.fmax.reduce(series, axis=2)
    if not len(suspects := np.flatnonzero(still.any(axis=1))):
        return
    for at, moves in zip(suspects.tolist(), sample.moves(suspects), strict=True):
        activity = moves.sum() / max((lengths - 1)[moves > 0].sum(), 1)
        stuck = np.flatnonzero(still[at] & ((1 - activity) ** (lengths - 1) < _BEYOND_CHANCE))
        if len(stuck):
            missed = activity * lengths[stuck].max() * sample.stride
            growth = None if missed >= _HOPELESS_MOVES else DOUBLE
            yield Fault("stuck_chain", growth, (at,), missed, {"chains": stuck})
