"""What the sampler recorded about each draw, lined up with the draws selected."""

from collections.abc import Sequence
from math import prod

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from arviz_mvdiag.draws.chains import Chains, find_chains

# ArviZ's names for the statistics that the verdict reads.
NAMES = ("diverging", "energy", "accepted")


def lined_up(
    stats: xr.Dataset | None, selected: Chains, sample_dims: Sequence[str] | None
) -> dict[str, NDArray]:
    """Each statistic as (chain, draw, step) floats, with NaN where a chain has no draw.

    Several steps of one kind each record their own. Statistics that cannot be matched to the
    draws, by label or by position, are read whole: a divergence is better counted than lost.
    """
    if stats is None or not (names := [name for name in NAMES if name in stats]):
        return {}
    own = find_chains(stats[names], sample_dims)
    dataset, dims = own.dataset, (own.chain, own.draw)
    for dim, theirs in zip(dims, (selected.chain, selected.draw), strict=True):
        have, wanted = dataset.get_index(dim), selected.dataset.get_index(theirs)
        if not have.equals(wanted) and have.is_unique and wanted.isin(have).all():
            dataset = dataset.isel({dim: have.get_indexer(wanted)})
    chains, draws = (dataset.sizes[dim] for dim in dims)
    lengths = selected.lengths()
    found = {}
    for name in names:
        values = np.array(dataset.variables[name].transpose(*dims, ...), float)
        found[name] = values.reshape(chains, draws, prod(values.shape[2:]))
        if (chains, draws) == (len(lengths), selected.dataset.sizes[selected.draw]):
            found[name][np.arange(draws) >= lengths[:, None]] = np.nan
    return found
