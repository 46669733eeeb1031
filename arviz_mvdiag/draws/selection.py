"""Apply `transform`, `coords` and `var_names`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from arviz_mvdiag.draws.chains import Chains
from arviz_mvdiag.draws.containers import as_dataset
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
    dataset = as_dataset(result, None, dims)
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
        if variable._in_memory and isinstance(variable.data, np.ndarray):
            variable.data = np.broadcast_to(variable.data, variable.shape)
    return views


def at_coords(chains: Chains, coords: Mapping[str, Any]) -> Chains:
    """Keep the labels in `coords`. A single label keeps its dimension, to appear in names."""
    dataset = chains.dataset
    for dim, labels in coords.items():
        single = not isinstance(labels, slice) and np.ndim(labels) == 0
        try:
            dataset = dataset.sel({dim: [labels] if single else labels})
        except (KeyError, IndexError) as error:
            known = f"labels {listing(dataset[dim].values)}" if dim in dataset.dims else None
            raise KeyError(
                f"coords asks for {dim}={labels!r}, but the draws have the "
                f"{known or f'dimensions {listing(dataset.dims)}'}."
            ) from error
    return replace(chains, dataset=dataset)


def choose_names(names: Sequence[str], wanted: Any, mode: str | None = None) -> list[str]:
    """The names that `wanted` selects. As in ArviZ, any ``~name`` means "all but these"."""
    if wanted is None:
        return list(names)
    known = set(names)
    patterns = as_names(wanted)
    negated = [pattern[1:] for pattern in patterns if pattern[:1] == "~" and pattern not in known]

    def matches(pattern: str) -> list[str]:
        if mode is None:
            return [pattern] if pattern in known else []
        try:
            expression = re.compile(pattern if mode == "regex" else re.escape(pattern))
        except re.error as error:
            raise OptionError(f"{pattern!r} is not a regular expression: {error}.") from error
        return [name for name in names if expression.search(name)]

    chosen = dict.fromkeys(name for pattern in negated or patterns for name in matches(pattern))
    stripped = [pattern if pattern in known else pattern.removeprefix("~") for pattern in patterns]
    unknown = [pattern for pattern in stripped if not matches(pattern)]
    if unknown and (mode is None or not (chosen or negated)):
        raise KeyError(
            f"No variable matches {listing(map(repr, unknown))}. Choose from {listing(names, 20)}."
        )
    return [name for name in names if name not in chosen] if negated else list(chosen)
