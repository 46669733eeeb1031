"""What the sampler recorded about each draw, lined up with the draws selected."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.arrays import from_arrays
from arviz_mvdiag.draws.chains import Chains, find_chains
from arviz_mvdiag.draws.containers import Source

# ArviZ's names for the statistics that the verdict reads.
NAMES = ("diverging", "energy", "accepted")
# Stan keeps its own among the draws.
_STAN_NAMES = {"diverging": "divergent__", "energy": "energy__"}


def lined_up(
    source: Source,
    selected: Chains,
    sample_dims: Sequence[str] | None,
    names: Sequence[str] = NAMES,
) -> dict[str, NDArray]:
    """Each statistic as (chain, draw, step) floats, with NaN where a chain has no draw.

    Several steps of one kind each record their own. Statistics that cannot be matched to the
    draws, by label or by position, are read whole: a divergence is better counted than lost.
    Those that are not a number per draw are passed over.
    """
    found = {}
    for name in names:
        try:
            steps = [_own_chains(step, source, sample_dims) for step in _records(source, name)]
            if matched := [_matched(own, selected) for own in steps if own.draw == selected.draw]:
                found[name] = np.concatenate(matched, axis=2)
        except (TypeError, ValueError):
            continue
    return found


def without_warmup(source: Source, chains: Chains, sample_dims: Sequence[str] | None) -> Chains:
    """A PyMC ``ZarrTrace`` whose run did not end still has its warm-up among the draws."""
    if "in_warmup" not in iter(source.stats):  # a DataTree's own test takes far longer
        return chains
    marks = lined_up(source, chains, sample_dims, ["in_warmup"]).get("in_warmup")
    labels = chains.dataset.get_index(chains.draw)
    if marks is None or marks.shape[1] != len(labels) or not (marks == 1).any():
        return chains
    after = int(np.flatnonzero((marks == 1).any(axis=(0, 2)))[-1]) + 1
    if after == len(labels):  # a group of warm-up alone, which the user asked for
        return chains
    labelled = chains.dataset.assign_coords({chains.draw: labels})
    return replace(chains, dataset=labelled.isel({chains.draw: slice(after, None)}))


def _records(source: Source, name: str) -> list[Any]:
    """The statistic as each step recorded it. A ``ZarrTrace`` has ``sampler_0__energy``."""
    stan_name = _STAN_NAMES.get(name, name + "__")
    spelling = re.compile(rf"(sampler_\d+__)?{name}|{stan_name}")
    keys = sorted(key for key in source.stats if spelling.fullmatch(str(key)))
    if not keys and stan_name in source.draws:
        return [source.draws[stan_name]]
    return [source.stats[key] for key in keys]


def _own_chains(record: Any, source: Source, sample_dims: Sequence[str] | None) -> Chains:
    dataset = from_arrays({"record": record}, sample_dims or ("chain", "draw"))
    is_labelled = "draw" in dataset.indexes and "draw" in source.draws.indexes
    if source.draws.attrs.get("inference_library") == "cmdstanpy" and is_labelled:
        # ArviZ leaves a saved warm-up in the statistics alone, so only their ends coincide.
        warmup = dataset.get_index("draw").max() - source.draws.get_index("draw").max()
        dataset = dataset.assign_coords(draw=dataset["draw"] - warmup)
    return find_chains(dataset.assign_attrs(source.draws.attrs), sample_dims)


def _matched(own: Chains, selected: Chains) -> NDArray:
    dataset, dims = own.dataset, (own.chain, own.draw)
    for dim, theirs in zip(dims, (selected.chain, selected.draw), strict=True):
        have, wanted = dataset.get_index(dim), selected.dataset.indexes.get(theirs)
        if wanted is not None and have.is_unique and wanted.isin(have).all():
            dataset = dataset.isel({dim: have.get_indexer(wanted)})
    values = np.array(dataset.variables["record"].transpose(*dims, ...), float)
    values = values.reshape(*values.shape[:2], prod(values.shape[2:]))
    lengths = selected.lengths()
    if values.shape[:2] == (len(lengths), selected.dataset.sizes[selected.draw]):
        values[np.arange(values.shape[1]) >= lengths[:, None]] = np.nan
    return values
