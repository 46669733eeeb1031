"""Whatever holds the draws -> an xarray Dataset, and the sampler's statistics beside it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from arviz_mvdiag.draws.arrays import from_arrays, named_parts
from arviz_mvdiag.draws.files import names_files, read_files
from arviz_mvdiag.draws.fits import converted
from arviz_mvdiag.draws.tables import from_table, is_table, joined, table_groups
from arviz_mvdiag.errors import DrawsError


class Source(NamedTuple):
    """One group's draws. `stats` is their statistics as they were given: few calls read them."""

    draws: xr.Dataset
    stats: Mapping[Any, Any]


def read(data: Any, group: str | None, axes: Sequence[str] | None) -> Source:
    """The draws in `data`. `axes` names the leading axes of bare arrays, where they are known."""
    if not isinstance(data, xr.DataTree | xr.Dataset):
        data = _opened(data, group)
    if isinstance(data, xr.DataTree):
        if data.has_data and group in (None, data.name) and "posterior" not in data.children:
            siblings = {} if data.parent is None else data.parent.children
            return Source(data.to_dataset(), _stats_of(siblings, str(data.name)))
        data = data.children
    elif not _has_groups(data, group):
        return Source(as_dataset(data, axes), {})
    name = group or "posterior"
    if name not in data:
        raise KeyError(f"There is no group {name!r}. Set group to one of {list(data)}.")
    return Source(as_dataset(data[name], axes), _stats_of(data, name))


def as_dataset(data: Any, axes: Sequence[str] | None) -> xr.Dataset:
    """The variables of one group."""
    if isinstance(data, xr.DataTree):
        return data.to_dataset()
    if isinstance(data, xr.Dataset):
        return data
    if isinstance(data, xr.DataArray):
        return data.to_dataset(name="x" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame | pd.Series):
        return from_table(pd.DataFrame(data))
    if (parts := named_parts(data)) is not None:
        if is_table(parts):
            return from_table(pd.DataFrame(dict(parts)))
        return from_arrays(parts, axes)
    if isinstance(data, list | tuple) or hasattr(data, "__array__"):
        return from_arrays({"x": data}, axes)
    raise DrawsError(
        f"Cannot read draws from a {type(data).__name__}. Convert it with its library's "
        "to_inference_data or one of ArviZ's from_* functions, or pass a dict of arrays, a "
        "DataFrame, a path or a list of Stan's CSV files."
    )


def _opened(data: Any, group: str | None) -> Any:
    """Files, fits and tables as the groups that they hold, and anything else as it is."""
    if names_files(data):
        return read_files(data)
    if isinstance(data, list | tuple) and named_parts(data) is None:
        is_tables = len(data) and all(isinstance(chain, pd.DataFrame) for chain in data)
        data = joined(data) if is_tables else data
    if isinstance(data, pd.DataFrame):
        return table_groups(data, group) or data
    return converted(data)


def _has_groups(data: Any, group: str | None) -> bool:
    if isinstance(data, xr.Dataset) or not isinstance(data, Mapping):
        return False
    members = (data.get(name) for name in (group, "posterior") if name)
    return hasattr(data, "groups") or any(isinstance(member, Mapping) for member in members)


def _stats_of(groups: Mapping[str, Any], group: str) -> Mapping[Any, Any]:
    name = "warmup_sample_stats" if group.startswith("warmup") else "sample_stats"
    return {} if "prior" in group else groups.get(name, {})
