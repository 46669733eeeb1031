"""Find the chains in a Dataset: which dimensions they lie along, their order and their ends."""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.options import as_names


@dataclass(frozen=True)
class Chains:
    """A Dataset with a chain and a draw dimension. `drawn` is False on padding, if there is any."""

    dataset: xr.Dataset
    chain: Hashable = "chain"
    draw: Hashable = "draw"
    drawn: xr.DataArray | None = None

    def lengths(self) -> np.ndarray:
        """The number of draws in each chain."""
        sizes = self.dataset.sizes
        if self.drawn is None:
            return np.full(sizes[self.chain], sizes[self.draw])
        labels = {dim: self.dataset[dim].values for dim in (self.chain, self.draw)}
        changed = {
            dim: values
            for dim, values in labels.items()
            if not np.array_equal(values, self.drawn[dim].values)
        }
        return self.drawn.sel(changed).values.sum(axis=1)


def find_chains(dataset: xr.Dataset, sample_dims: Sequence[str] | None) -> Chains:
    """Lay `dataset` out by chain and draw, with the draws in the order of sampling."""
    dims = _sample_dims(dataset, sample_dims)
    if len(dims) == 1 and _is_stacked(dataset, dims[0]):
        chains = _unstack(dataset, dims[0])
    else:
        *others, draw = sorted(dims, key=lambda dim: {"chain": -1, "draw": 1}.get(dim, 0))
        if not others:
            dataset, others = dataset.expand_dims("chain"), ["chain"]
        if len(others) > 1:
            dataset, others = dataset.stack(_chain=others, create_index=False), ["_chain"]
        chains = Chains(_in_order(dataset, draw), others[0], draw)
    return _mark_padding(chains)


def _sample_dims(dataset: xr.Dataset, given: Sequence[str] | None) -> list[str]:
    present = set(dataset.dims)
    if given is not None:
        choices = [list(given)]
    else:
        # Only a user who has imported ArviZ can have changed its setting.
        settings = getattr(sys.modules.get("arviz_base"), "rcParams", {})
        stated = [dataset.attrs.get("sample_dims"), settings.get("data.sample_dims")]
        choices = [as_names(dims) for dims in stated if dims is not None]
        choices += [["chain", "draw"], ["draw"]]
    for dims in choices:
        if dims and present.issuperset(dims):
            if "chain" in present and "chain" not in dims and dataset.sizes["chain"] > 1:
                return ["chain", *dims]
            if given is None and dims == ["draw"] and present & {"walker", "chains"}:
                break
            return dims
    stacked = [str(dim) for dim in present if _is_stacked(dataset, dim)]
    if stacked and set(given or ()) <= {"chain", "draw"}:
        return stacked[:1]
    raise DrawsError(
        f"Cannot find the dimensions {tuple(given or ('chain', 'draw'))} among "
        f"{tuple(dataset.dims)}. Name the chain and draw dimensions, in that order, with "
        "sample_dims."
    )


def _is_stacked(dataset: xr.Dataset, dim: Hashable) -> bool:
    variables = dataset.variables
    return all(name in variables and variables[name].dims == (dim,) for name in ("chain", "draw"))


def _has_order(labels: np.ndarray) -> bool:
    return labels.dtype.kind in "iufMm"


def _in_order(dataset: xr.Dataset, draw: Hashable) -> xr.Dataset:
    """Undo a shuffle. Repeated labels mean runs joined end to end, which are in order already."""
    if draw not in dataset.variables:
        return dataset
    labels = np.asarray(dataset.variables[draw].data)
    if _has_order(labels) and (labels[1:] < labels[:-1]).any() and pd.Index(labels).is_unique:
        return dataset.isel({draw: labels.argsort()})
    return dataset


def _unstack(dataset: xr.Dataset, dim: Hashable) -> Chains:
    chain, chain_labels = pd.factorize(dataset["chain"].values, sort=True)
    draw_labels = dataset["draw"].values
    index = dataset.indexes.get(dim)
    if _has_order(draw_labels):
        draw = draw_labels
    elif isinstance(index, pd.MultiIndex):
        draw = index.codes[index.names.index("draw")]
    else:
        draw = pd.factorize(draw_labels)[0]
    order = np.lexsort((draw, chain))
    if len(order) == 0:
        raise DrawsError("There are no draws.")
    repeats = order[1:][(np.diff(chain[order]) == 0) & (draw[order][1:] == draw[order][:-1])]
    if len(repeats):
        raise DrawsError(
            f"Chain {chain_labels[chain[repeats[0]]]}, draw {draw_labels[repeats[0]]} occurs more "
            "than once. Give each draw once, with a column for each quantity."
        )
    lengths = np.bincount(chain)[:, None]
    steps = np.arange(lengths.max())
    rows = order[lengths.cumsum(axis=0) - lengths + np.minimum(steps, lengths - 1)]
    labels = {"chain": chain_labels, "draw": draw_labels[rows[lengths.argmax()]]}
    dataset = dataset.drop_vars([name for name, c in dataset.coords.items() if dim in c.dims])
    dataset = dataset.isel({dim: xr.Variable(("chain", "draw"), rows)}).assign_coords(labels)
    drawn = steps < lengths
    return Chains(dataset, drawn=None if drawn.all() else xr.DataArray(drawn, labels))


def _mark_padding(chains: Chains) -> Chains:
    """Padding is a chain's last draws, where every variable that can hold NaN has nothing else.

    It is found before selection, because samplers pad integers with 0.
    """
    dataset, dims = chains.dataset, (chains.chain, chains.draw)
    coords = dataset.coords
    variables = [
        variable
        for name, variable in dataset.variables.items()
        if variable.dtype.kind in "fO" and dims[0] in variable.dims and dims[1] in variable.dims
        if name not in coords and variable.size
    ]
    if not variables:
        return chains
    smallest = min(variables, key=lambda variable: variable.size)
    last_draws = smallest.data[(slice(None),) * smallest.dims.index(chains.draw) + (-1,)]
    if not pd.isna(np.asarray(last_draws)).any():
        return chains
    present = {
        str(position): variable.notnull().any([dim for dim in variable.dims if dim not in dims])
        for position, variable in enumerate(variables)
    }
    filled = xr.Dataset(present).compute().to_dataarray().any("variable").transpose(*dims).values
    drawn = np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1]
    if not drawn.any():
        return chains
    if chains.drawn is not None:
        drawn &= chains.drawn.values
    labels = {dim: dataset[dim].values for dim in dims}
    return replace(chains, dataset=dataset.assign_coords(labels), drawn=xr.DataArray(drawn, labels))
