"""Bare arrays, by name and however nested -> an xarray Dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.draws.tables import check_same_columns
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.wording import listing

# A bare array with more rows than this, and more rows than columns, probably has draws first.
_PLAUSIBLE_CHAINS = 16


def named_parts(data: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, namedtuple, dataclass or structured array; None for the rest."""
    if isinstance(data, np.ndarray):
        return {name: data[name] for name in data.dtype.names} if data.dtype.names else None
    if isinstance(data, tuple) and hasattr(data, "_asdict"):
        return data._asdict()
    if is_dataclass(data):
        return {field.name: getattr(data, field.name) for field in fields(data)}
    return data if isinstance(data, Mapping) else None


def from_arrays(arrays: Mapping[Any, Any], axes: Sequence[str] | None) -> xr.Dataset:
    """A variable for each array. Nested ones are named by their path, as in ``layer.bias``."""
    variables = {}
    for name, values in _leaves(arrays):
        variable = _label(name, values, axes)
        # xarray would take a variable that has the name of its dimension for a coordinate.
        key = f"{name}_" if name in variable.dims and variable.ndim > 1 else name
        if key in variables:
            raise DrawsError(f"Two variables are both named {key}. Rename one.")
        variables[key] = variable
    try:
        return xr.Dataset(variables)
    except ValueError as error:
        shapes = listing(f"{name} {values.shape}" for name, values in variables.items())
        raise DrawsError(
            f"The variables must share their chains and draws, but their shapes are {shapes}."
        ) from error


def _leaves(arrays: Mapping[Any, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for name, values in arrays.items():
        if (parts := named_parts(values)) is not None:
            yield from _leaves(parts, f"{path}{name}.")
        elif values is not None:
            yield f"{path}{name}", values


def _label(name: str, values: Any, axes: Sequence[str] | None) -> xr.DataArray | xr.Variable:
    if isinstance(values, xr.DataArray | xr.Variable):
        return values
    first = values[0] if isinstance(values, list | tuple) and len(values) else 0
    if named_parts(first) is not None or np.ndim(first):
        values = _pad(values)
    elif not hasattr(values, "dask"):
        values = np.asanyarray(values)
    if axes is None:
        axes = ("chain", "draw")
        if values.ndim > 1 and values.shape[0] > max(values.shape[1], _PLAUSIBLE_CHAINS):
            raise DrawsError(_ambiguous(name, values.shape))
    leading = list(axes[len(axes) - values.ndim :] if values.ndim < len(axes) else axes)
    trailing = [f"{name}_dim_{axis}" for axis in range(values.ndim - len(leading))]
    return xr.Variable(leading + trailing, values)


def _pad(chains: Sequence[Any]) -> np.ndarray:
    """A list of chains as one array, with NaN after the short ones."""
    if any(named_parts(chain) is not None for chain in chains):
        raise DrawsError(
            "A list must hold an array per chain, or a DataFrame per chain. Join traces with "
            "xarray.concat first, and named arrays with numpy.stack."
        )
    if tables := [chain for chain in chains if isinstance(chain, pd.DataFrame)]:
        check_same_columns(tables)
        chains = [c[tables[0].columns] if isinstance(c, pd.DataFrame) else c for c in chains]
    arrays = [xr.DataArray(chain).values for chain in chains]  # masked values become NaN
    if len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    if len({array.shape[1:] for array in arrays}) > 1:
        shapes = listing(array.shape for array in arrays)
        raise DrawsError(f"Chains may differ only in length, but their shapes are {shapes}.")
    dtype = np.result_type(np.float32, *arrays) if arrays[0].dtype.kind in "fiub" else object
    padded = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), np.nan, dtype)
    for row, chain in zip(padded, arrays, strict=True):
        row[: len(chain)] = chain
    return padded


def _ambiguous(name: str, shape: tuple[int, ...]) -> str:
    guess = (
        "If it is (draw, parameter), pass sample_dims='draw'."
        if len(shape) == 2
        else "If it is (draw, chain, ...), pass sample_dims=('draw', 'chain'). If it is emcee's "
        "(draw, walker, parameter), walkers are not independent chains: pass "
        "sample_dims=('draw', 'chain'), ensemble=True."
    )
    return (
        f"Bare arrays are read as (chain, draw, ...), but {name} has shape {shape}: more chains "
        f"than draws. {guess} If it does hold many short chains, pass "
        "sample_dims=('chain', 'draw')."
    )
