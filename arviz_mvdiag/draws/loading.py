"""User input and options -> a Trace."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.draws.chains import Chains, find_chains
from arviz_mvdiag.draws.containers import read
from arviz_mvdiag.draws.elements import gathered
from arviz_mvdiag.draws.names import check_unweighted, element_columns, parameters
from arviz_mvdiag.draws.sampler_stats import lined_up, without_warmup
from arviz_mvdiag.draws.selection import at_coords, choose_names, transformed
from arviz_mvdiag.draws.storage import is_unread
from arviz_mvdiag.draws.text import holds_numbers
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.unusable import without_unusable
from arviz_mvdiag.draws.variable import Variable, indexed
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
    source = read(data, options.get("group"), axes)
    if not source.draws:
        raise DrawsError("Nothing is selected: the data holds no variables.")
    check_unweighted(source.draws.variables)
    chains = without_warmup(source, find_chains(_streamed(source.draws), sample_dims), sample_dims)
    if transform := options.get("transform"):
        chains = transformed(chains, transform)
    if coords := options.get("coords"):
        chains = at_coords(chains, coords)

    lengths = chains.lengths()
    if not lengths.any():
        raise TooFewDrawsError(
            "There are no draws. Check coords, and that the sampler got past its warm-up."
        )
    if not lengths.all():
        chains = replace(chains, dataset=chains.dataset.isel({chains.chain: lengths > 0}))
    ensemble = options.get("ensemble")
    if ensemble is None:
        ensemble = source.draws.attrs.get("inference_library") == "emcee"
    stats = partial(lined_up, source, chains, sample_dims)
    outline = Trace(
        [], lengths[lengths > 0], partial(_ticks, chains), stats, ensemble=bool(ensemble)
    )
    trace = replace(outline, variables=_selected(chains, outline, options))
    _check_width(trace)
    return without_unusable(trace)


def _check_width(trace: Trace) -> None:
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
    from_files = [v for v in dataset.variables.values() if v.encoding]
    if sum(variable.nbytes for variable in from_files) < _STREAMED_BYTES:
        return dataset
    on_disk = list(filter(is_unread, from_files))
    if sum(variable.nbytes for variable in on_disk) < _STREAMED_BYTES or not find_spec("dask"):
        return dataset
    rows = max(1, _STREAMED_BYTES // 8 * dataset.sizes.get("draw", 0) // dataset.nbytes)
    stored = max(v.encoding.get("preferred_chunks", {}).get("draw", 1) for v in on_disk)
    return dataset.chunk({"draw": -(-rows // stored) * stored} if "draw" in dataset.dims else {})


def _selected(chains: Chains, outline: Trace, options: Options) -> list[Variable]:
    """The variables that `options` choose, as numbers or categories."""
    keys = {str(key): key for key in chains.dataset.data_vars}
    arrays, usual = element_columns(keys), parameters(keys)
    by_name = {name: [name] for name in keys} | arrays
    wanted, labels = options.get("var_names"), options.get("categorical")
    categorical = set(() if labels is None else choose_names(usual, labels, None, by_name))
    variables = []
    for name in choose_names(usual, wanted, options.get("filter_vars"), by_name):
        variable = _variable(chains, keys[name], options.get("labeller"))
        if variable.width:
            is_marked = chains.dataset.variables[keys[name]].attrs.get("categorical") is True
            variables.append(_encode(variable, outline, is_marked or name in categorical))
    if not variables:
        raise DrawsError("Nothing is selected. Check var_names, filter_vars and coords.")
    apart = () if wanted is None else as_names(wanted)
    return gathered(variables, arrays, apart) if arrays else variables


def _variable(chains: Chains, key: Hashable, labeller: Any) -> Variable:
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
    if not hasattr(values := variable.data, "chunks"):
        values = np.asarray(values)
    return Variable(
        str(key), values, partial(_labels, str(key), dataset, variable.dims[2:], labeller)
    )


def _ticks(chains: Chains) -> tuple[Any, Any]:
    return chains.dataset.get_index(chains.chain), chains.dataset.get_index(chains.draw)


def _labels(name: str, dataset: xr.Dataset, dims: tuple[Hashable, ...], labeller: Any) -> list[str]:
    indexes = [dataset.get_index(dim).to_flat_index() for dim in dims]
    if labeller is None:
        return indexed(name, [i.astype(str) if i.dtype.kind == "M" else i for i in indexes])

    def label(element: tuple[tuple[int, Any], ...]) -> str:
        isel, sel = ({d: at[k] for d, at in zip(dims, element, strict=True)} for k in (0, 1))
        return str(labeller.make_label_flat(name, sel, isel))

    return list(map(label, product(*map(enumerate, indexes))))


def _encode(variable: Variable, outline: Trace, is_categorical: bool) -> Variable:
    """Leave numbers as they are, and find the categories of anything else."""
    values = variable.values
    if values.dtype.kind in "fiub" and not is_categorical:
        return variable
    if values.dtype.kind not in "fiubOUST":
        raise DrawsError(
            f"{variable.name} has dtype {values.dtype}, which has no mean. Convert it to real "
            f"numbers with transform, or leave it out with var_names='~{variable.name}'."
        )
    trace = replace(outline, variables=[variable])
    chains = [values[chain, :length].ravel() for chain, length in enumerate(trace.lengths)]
    pooled = np.concatenate(chains)
    found = np.asarray(np.unique(pooled)) if variable.is_lazy else pd.unique(pooled)
    if not is_categorical and holds_numbers(trace, found[pd.notna(found)]):
        return replace(variable, values=values.astype(float))
    trace.check_finite()
    return replace(variable, categories=sorted_categories(found))


def sorted_categories(labels: np.ndarray) -> np.ndarray:
    """The distinct `labels`, in an order that does not depend on when each first occurred."""
    distinct = pd.unique(labels)
    return distinct[np.argsort(distinct if _is_numeric(distinct) else list(map(str, distinct)))]


def _is_numeric(values: np.ndarray) -> bool:
    kinds = ("boolean", "integer", "floating", "mixed-integer-float")
    return pd.api.types.infer_dtype(values) in kinds
