"""Whatever holds the draws -> an xarray Dataset."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.wording import listing

# A bare array with more rows than this, and more rows than columns, probably has draws first.
_PLAUSIBLE_CHAINS = 16
# The spellings of ArviZ, CmdStanPy and R's posterior.
_CHAIN_COLUMNS = ("chain", "chain__", ".chain")
_DRAW_COLUMNS = ("draw", "iter__", "draw__", ".iteration", ".draw")


def as_dataset(data: Any, group: str | None, axes: Sequence[str] | None) -> xr.Dataset:
    """The draws in `data`. `axes` names the leading axes of bare arrays, where they are known."""
    if isinstance(data, xr.Dataset):
        return data
    if isinstance(data, xr.DataArray):
        return data.to_dataset(name="x" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame | pd.Series):
        return _from_table(pd.DataFrame(data))
    if isinstance(data, xr.DataTree):
        if data.has_data and group in (None, data.name) and "posterior" not in data.children:
            return data.to_dataset()
        return _pick_group(data.children, group).to_dataset()
    if isinstance(data, Mapping):
        if isinstance(data.get(group or "posterior"), Mapping) or hasattr(data, "groups"):
            return as_dataset(_pick_group(data, group), None, axes)
        return _from_arrays(data, axes)
    if isinstance(data, list | tuple) and any(isinstance(x, Mapping | PathLike) for x in data):
        raise DrawsError(
            "A list must hold an array per chain. Join traces with xarray.concat first."
        )
    if isinstance(data, list | tuple) or hasattr(data, "__array__"):
        return _from_arrays({"x": data}, axes)
    import arviz

    source = fspath(data) if isinstance(data, PathLike) else data
    return as_dataset(arviz.convert_to_dataset(source, group=group or "posterior"), None, axes)


def stats_beside(data: Any, group: str | None) -> xr.Dataset | None:
    """The sampler's statistics for the draws of `group`, if `data` holds any."""
    if isinstance(data, xr.DataTree) and data.parent is not None and data.has_data:
        data, group = data.parent, data.name
    group = group or "posterior"
    if not isinstance(data, Mapping) or isinstance(data, xr.Dataset) or "prior" in group:
        return None
    name = "warmup_sample_stats" if group.startswith("warmup") else "sample_stats"
    return as_dataset(data[name], None, ("chain", "draw")) if name in data else None


def _pick_group(groups: Mapping[str, Any], group: str | None) -> Any:
    name = group or "posterior"
    if name not in groups:
        raise KeyError(f"There is no group {name!r}. Set group to one of {list(groups)}.")
    return groups[name]


def _from_arrays(arrays: Mapping[Any, Any], axes: Sequence[str] | None) -> xr.Dataset:
    if {"chain", "draw"} <= arrays.keys():
        return _from_table(pd.DataFrame(dict(arrays)))
    variables = {str(name): _label(str(name), values, axes) for name, values in arrays.items()}
    try:
        return xr.Dataset(variables)
    except ValueError as error:
        shapes = listing(f"{name} {values.shape}" for name, values in variables.items())
        raise DrawsError(
            f"The variables must share their chains and draws, but their shapes are {shapes}."
        ) from error


def _label(name: str, values: Any, axes: Sequence[str] | None) -> xr.DataArray | xr.Variable:
    if isinstance(values, xr.DataArray | xr.Variable):
        return values
    if isinstance(values, list | tuple) and len(values) and np.ndim(values[0]):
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
        "array.mean(axis=1) with sample_dims='draw'."
    )
    return (
        f"Bare arrays are read as (chain, draw, ...), but {name} has shape {shape}: more chains "
        f"than draws. {guess} If it does hold many short chains, pass "
        "sample_dims=('chain', 'draw')."
    )


def _from_table(table: pd.DataFrame) -> xr.Dataset:
    """A row per draw -> variables along a stacked dimension."""
    if table.index.nlevels > 2 and {"chain", "draw"} <= set(table.index.names):
        return table.to_xarray()
    if {"chain", "draw"} & set(table.index.names) - set(table.columns):
        table = table.reset_index()
    chain = next((name for name in _CHAIN_COLUMNS if name in table), None)
    draw = next((name for name in _DRAW_COLUMNS if name in table), None)
    if chain is None or draw is None:
        raise DrawsError(
            "A DataFrame needs columns named 'chain' and 'draw', to put its rows in order. "
            "For one chain in order, pass table.assign(chain=0, draw=range(len(table)))."
        )
    if table.columns.has_duplicates or table[[chain, draw]].isna().any(axis=None):
        raise DrawsError(
            "A DataFrame needs distinct column names and a chain and draw in each row."
        )
    variables = {
        str(name): ("sample", _column_values(column))
        for name, column in table.items()
        if name not in _CHAIN_COLUMNS + _DRAW_COLUMNS and not _is_bookkeeping(str(name))
    }
    order = {"chain": table[chain].to_numpy(), "draw": table[draw].to_numpy()}
    return xr.Dataset(variables, {name: ("sample", values) for name, values in order.items()})


def _is_bookkeeping(column: str) -> bool:
    """Stan's sampler statistics, and the row numbers that a saved table gains."""
    return column.endswith("__") or column == "Unnamed: 0"


def _column_values(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(str).to_numpy(object)
    return column.infer_objects().to_numpy()
