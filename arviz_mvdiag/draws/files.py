"""Paths -> the groups in the files."""

import os
from typing import Any

import xarray as xr

from arviz_mvdiag.draws.stan_csv import read_stan_csvs
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.wording import listing


def names_files(data: Any) -> bool:
    """Whether `data` is a path or a list of paths. Other strings in a list are a chain's labels."""
    if not (isinstance(data, list | tuple) and data):
        return isinstance(data, str | os.PathLike)
    if isinstance(first := data[0], str):
        return first.lower().endswith((".csv", ".nc", ".zarr")) or os.path.isfile(first)
    return isinstance(first, os.PathLike)


def read_files(given: Any) -> xr.DataTree:
    """Stan's CSV files, one per chain, or one netCDF file or Zarr store, which is opened lazily."""
    paths = list(map(os.path.expanduser, given if isinstance(given, list | tuple) else [given]))
    if all(path.lower().endswith(".csv") for path in paths):
        return xr.DataTree.from_dict({"posterior": read_stan_csvs(paths)})
    if len(paths) > 1:
        raise DrawsError(
            f"Only Stan's CSV files can be given as a list, not {listing(paths)}. Open other "
            "files yourself, and join them with xarray.concat or pass a DataFrame per chain."
        )
    try:
        return _open_zarr(paths[0]) if os.path.isdir(paths[0]) else xr.open_datatree(paths[0])
    except (ImportError, OSError, ValueError) as error:
        if not os.path.exists(paths[0]):
            raise FileNotFoundError(f"There is no file {paths[0]}.") from error
        raise DrawsError(
            f"Cannot read {paths[0]} as a netCDF file, which needs h5netcdf and h5py, or a Zarr "
            "store, which needs zarr. List Stan's CSV files one by one, and read any other table "
            "with pandas."
        ) from error


def _open_zarr(path: str) -> xr.DataTree:
    import zarr

    # PyMC 5 keeps its own state in a group that xarray cannot open.
    names = [name for name in zarr.open_group(path, mode="r").group_keys() if name[0] != "_"]
    return xr.DataTree.from_dict({name: _open_group(path, name) for name in names or ["/"]})


def _open_group(store: str, name: str) -> xr.Dataset:
    """A sampler's store has no consolidated metadata, and its fill value 0 is a draw as well."""
    group = xr.open_dataset(store, group=name, engine="zarr", consolidated=False, decode_cf=False)
    for variable in group.variables.values():
        if variable.attrs.get("_FillValue") == 0:
            del variable.attrs["_FillValue"]
    # A store lists its variables in no fixed order, and order decides which are redundant.
    return xr.decode_cf(group[sorted(group.data_vars, key=str)])
