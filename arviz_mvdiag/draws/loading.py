"""User input and options -> a Trace."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.draws.chains import Chains, find_chains
from arviz_mvdiag.draws.containers import as_dataset, stats_beside
from arviz_mvdiag.draws.sampler_stats import lined_up
from arviz_mvdiag.draws.selection import at_coords, choose_names, transformed
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.variable import Variable
from arviz_mvdiag.errors import DrawsError, TooFewDrawsError, TooLargeError
from arviz_mvdiag.options import Options, as_names, check_options

MAX_COLUMNS = 2_000_000
# A variable on disk that is larger than this is read piece by piece.
_STREAMED_BYTES = 2**27


def load(data: Any, options: Options, known_chains: int | None = None) -> Trace:
    """The draws that `options` select from `data`. `known_chains` settles a bare array's layout."""
    check_options(options)
    given = options.get("sample_dims")
    sample_dims = None if given is None else as_names(given)
    axes = sample_dims or (("chain", "draw") if known_chains else None)
    dataset = _streamed(as_dataset(data, options.get("group"), axes))
    if not dataset.data_vars:
        raise DrawsError("Nothing is selected: the data holds no variables.")
    chains = find_chains(dataset, sample_dims)
    if transform := options.get("transform"):
        chains = transformed(chains, transform)
    if coords := options.get("coords"):
        chains = at_coords(chains, coords)

    keys = {str(key): key for key in chains.dataset.data_vars}
    names = choose_names(list(keys), options.get("var_names"), options.get("filter_vars"))
    given = options.get("categorical")
    categorical = set(choose_names(list(keys), [] if given is None else given))
    lengths = chains.lengths()
    if not lengths.any():
        raise TooFewDrawsError("There are no draws. Check coords, and that the sampler ran.")
    if not lengths.all():
        chains = replace(chains, dataset=chains.dataset.isel({chains.chain: lengths > 0}))
    variables = [_variable(chains, keys[name]) for name in names]
    trace = Trace(
        [variable for variable in variables if variable.width],
        lengths[lengths > 0],
        partial(_ticks, chains),
        lambda: lined_up(stats_beside(data, options.get("group")), chains, sample_dims),
    )
    if not trace.variables:
        raise DrawsError("Nothing is selected. Check var_names, filter_vars and coords.")
    return replace(trace, variables=[_encode(v, trace, categorical) for v in trace.variables])


def check_width(trace: Trace) -> None:
    """Refuse more columns than the limit, before any work on them."""
    if trace.width > MAX_COLUMNS:
        widest = max(trace.variables, key=lambda variable: variable.width)
        raise TooLargeError(
            f"The selection has {trace.width:,} columns, past the limit of {MAX_COLUMNS:,}; "
            f"{widest.name} has {widest.width:,}. Choose the quantities of interest with "
            "var_names or coords."
        )


def _streamed(dataset: xr.Dataset) -> xr.Dataset:
    """Hand large variables that were opened lazily, but without chunks, to Dask."""
    on_disk = [v for v in dataset.variables.values() if not v._in_memory and v.chunks is None]
    if sum(variable.nbytes for variable in on_disk) < _STREAMED_BYTES or not find_spec("dask"):
        return dataset
    rows = max(1, _STREAMED_BYTES // 8 * dataset.sizes.get("draw", 0) // dataset.nbytes)
    stored = max(v.encoding.get("preferred_chunks", {}).get("draw", 1) for v in on_disk)
    return dataset.chunk({"draw": -(-rows // stored) * stored} if "draw" in dataset.dims else {})


def _variable(chains: Chains, key: Hashable) -> Variable:
    dataset, dims = chains.dataset, (chains.chain, chains.draw)
    variable = dataset.variables[key]
    if variable.dims[:2] != dims:
        sizes = {dim: dataset.sizes[dim] for dim in dims}
        shared = chains.draw in variable.dims and chains.chain not in variable.dims
        if shared and sizes[chains.chain] > 1:
            raise DrawsError(
                f"{key} has no {chains.chain!r} dimension, unlike the other variables. "
                f"Give it one, or leave it out with var_names='~{key}'."
            )
        variable = variable.set_dims({**sizes, **variable.sizes})
    values = variable.data if variable.chunks else np.asarray(variable.data)
    return Variable(str(key), values, partial(_element_ticks, dataset, variable.dims[2:]))


def _ticks(chains: Chains) -> tuple[Any, Any]:
    return chains.dataset.get_index(chains.chain), chains.dataset.get_index(chains.draw)


def _element_ticks(dataset: xr.Dataset, dims: tuple[Hashable, ...]) -> list[list[str]]:
    indexes = [dataset.get_index(dim).to_flat_index() for dim in dims]
    return [list(map(str, i.astype(str) if i.dtype.kind == "M" else i)) for i in indexes]


def _encode(variable: Variable, trace: Trace, categorical: set[str]) -> Variable:
    """Leave numbers as they are, and find the categories of anything else."""
    values = variable.values
    if values.dtype.kind in "fiub" and variable.name not in categorical:
        return variable
    if values.dtype.kind not in "fiubOUST":
        raise DrawsError(
            f"{variable.name} has dtype {values.dtype}, which has no mean. Convert it to real "
            f"numbers with transform, or leave it out with var_names='~{variable.name}'."
        )
    replace(trace, variables=[variable]).check_finite()
    chains = [values[chain, :length].ravel() for chain, length in enumerate(trace.lengths)]
    pooled = np.concatenate(chains)
    found = np.asarray(np.unique(pooled)) if variable.is_lazy else pd.unique(pooled)
    if _is_numeric(found) and variable.name not in categorical:
        return replace(variable, values=values.astype(float))
    return replace(variable, categories=sorted_categories(found))


def sorted_categories(labels: np.ndarray) -> np.ndarray:
    """The distinct `labels`, in an order that does not depend on when each first occurred."""
    distinct = pd.unique(labels)
    return distinct[np.argsort(distinct if _is_numeric(distinct) else list(map(str, distinct)))]


def _is_numeric(values: np.ndarray) -> bool:
    kinds = ("boolean", "integer", "floating", "mixed-integer-float")
    return pd.api.types.infer_dtype(values) in kinds
