"""Apply `transform`, `coords` and `var_names`."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from arviz_mvdiag.draws.chains import Chains
from arviz_mvdiag.draws.containers import as_dataset
from arviz_mvdiag.draws.storage import is_unread
from arviz_mvdiag.errors import DrawsError, OptionError
from arviz_mvdiag.options import as_names
from arviz_mvdiag.wording import listing


def transformed(chains: Chains, transform: Callable[[xr.Dataset], Any]) -> Chains:
    """The quantities of interest. Whatever `transform` does, the caller's arrays are safe."""
    try:
        result = transform(_read_only(chains.dataset))
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        result = transform(chains.dataset.copy(deep=True))
    if not (isinstance(result, Mapping) or hasattr(result, "__array__")):
        raise OptionError(
            f"transform must return a Dataset, DataArray or dict, not {type(result).__name__}."
        )
    dims = (str(chains.chain), str(chains.draw))
    dataset = as_dataset(result, dims)
    if not set(dims) <= set(dataset.dims):
        raise DrawsError(
            f"transform must keep the dimensions {dims}, but its result has {tuple(dataset.dims)}."
        )
    inherited = {
        dim: chains.dataset[dim]
        for dim in dims
        if dim in chains.dataset.coords and dim not in dataset.coords
        if dataset.sizes[dim] == chains.dataset.sizes[dim]
    }
    return replace(chains, dataset=dataset.assign_coords(inherited) if inherited else dataset)


def _read_only(dataset: xr.Dataset) -> xr.Dataset:
    """Views that cost no memory, unlike a copy."""
    views = dataset.copy()
    for name in views.data_vars:
        variable = views.variables[name]
        if not is_unread(variable) and isinstance(variable.data, np.ndarray):
            variable.data = np.broadcast_to(variable.data, variable.shape)
    return views


def at_coords(chains: Chains, coords: Mapping[str, Any]) -> Chains:
    """Keep the labels in `coords`. A single label keeps its dimension, to appear in names."""
    dataset = chains.dataset
    for dim, labels in coords.items():
        single = not isinstance(labels, slice) and np.ndim(labels) == 0
        indexer = {dim: [labels] if single else labels}
        try:
            if dim in dataset.dims and dim not in dataset.coords:
                # Positions stand in for labels, and must outlast the selection to stay true.
                dataset = dataset.assign_coords({dim: dataset.get_index(dim)}).isel(indexer)
            else:
                dataset = dataset.sel(indexer)
        except (KeyError, IndexError) as error:
            known = f"labels {listing(dataset[dim].values)}" if dim in dataset.dims else None
            raise KeyError(
                f"coords asks for {dim}={labels!r}, but the draws have the "
                f"{known or f'dimensions {listing(dataset.dims)}'}."
            ) from error
    return replace(chains, dataset=dataset)


def choose_names(
    names: Sequence[str],
    wanted: Any,
    mode: str | None = None,
    by_name: Mapping[str, list[str]] | None = None,
) -> list[str]:
    """The names that `wanted` selects. As in ArviZ, any ``~name`` means "all but these".

    `by_name` says what each exact name selects, if that is not just each of `names` itself.
    """
    if wanted is None:
        return list(names)
    known = by_name or {name: [name] for name in names}
    patterns = as_names(wanted)
    negated = [pattern[1:] for pattern in patterns if pattern[:1] == "~" and pattern not in known]
    plain = [pattern for pattern in patterns if pattern[:1] != "~" or pattern in known]

    def matches(pattern: str) -> list[str]:
        if mode is None:
            return known.get(pattern, [])
        try:
            expression = re.compile(pattern if mode == "regex" else re.escape(pattern))
        except re.error as error:
            raise OptionError(f"{pattern!r} is not a regular expression: {error}.") from error
        return [name for name in names if expression.search(name)] or known.get(pattern, [])

    chosen = dict.fromkeys(name for pattern in negated or plain for name in matches(pattern))
    unknown = [pattern for pattern in plain if not matches(pattern)]
    if unknown and (mode is None or not (chosen or negated)):
        raise KeyError(
            f"No variable matches {listing(map(repr, unknown))}. Choose from {listing(names, 20)}."
        )
    if absent := [pattern for pattern in negated if not matches(pattern)]:
        message = f"No variable matches {listing(map(repr, absent))}, so none is left out for it."
        warnings.warn(message, stacklevel=5)  # past _selected, load and the public function
    return [name for name in names if name not in chosen] if negated else list(chosen)
