"""The format of a checkpoint's file. docs/guide/resuming.md describes it."""

import hashlib
import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from arviz_mvdiag.errors import CheckpointError
from arviz_mvdiag.sequential.identity import Identity
from arviz_mvdiag.sequential.memory import Pickled
from arviz_mvdiag.sequential.record import ATTRIBUTE
from arviz_mvdiag.sequential.sampler import DRAWN_GROUPS, Sampler
from arviz_mvdiag.sequential.table import Rows, column_name

FORMAT = 1
DIGEST_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Saved:
    """What an earlier call left. It had `judged` these very draws, unless it was killed."""

    identity: Identity
    rows: list[Rows]
    chain_states: list[Any]
    seconds: float
    retuned: list[int]
    judged: bool
    checksum: bytes


def encode(sampler: Sampler, identity: Identity, record: str, judged: bool) -> memoryview:
    """The whole file. It is built in memory, because HDF5 can crash on a full disk."""
    groups = {name: _storable(x) for name, x in sampler.drawn_groups(sampler.draws).items()}
    groups["posterior"].attrs[ATTRIBUTE] = record
    shown = _columns(groups)
    start, stop = sampler.tune, sampler.tune + sampler.draws
    state = {
        "identity": identity,
        "rest": [
            {
                name: [rows[:start], rows[stop:]] if name in shown else [rows]
                for name, rows in sampler.table.rows(chain).items()
            }
            for chain in range(len(sampler.table.lengths))
        ],
        "chain_states": sampler.chain_states(),
        "seconds": sampler.seconds,
        "retuned": sampler.retuned,
        "judged": judged,
    }
    arrays = io.BytesIO()
    text = json.dumps(state, default=lambda value: _pack(value, arrays))
    groups["resume"] = xr.Dataset(
        {"arrays": ("byte", np.frombuffer(arrays.getbuffer(), np.uint8))},
        attrs={"format": FORMAT, "state": text},
    )
    file = io.BytesIO()
    xr.DataTree.from_dict(groups).to_netcdf(file, engine="h5netcdf")
    checksum = hashlib.sha256(file.getbuffer()).digest()
    file.seek(0, io.SEEK_END)
    file.write(checksum)
    return file.getbuffer()


def decode(file: bytes) -> Saved:
    """Read a file, and raise unless every byte is as it was written."""
    checksum = file[-DIGEST_BYTES:]
    if hashlib.sha256(memoryview(file)[:-DIGEST_BYTES]).digest() != checksum:
        raise CheckpointError("it is damaged, or was not written by sample_until")
    with xr.open_datatree(io.BytesIO(file), engine="h5netcdf", decode_timedelta=False) as tree:
        resume = tree["resume"]
        if resume.attrs["format"] != FORMAT:
            raise CheckpointError(f"it has format {resume.attrs['format']}; upgrade arviz_mvdiag")
        arrays = resume["arrays"].to_numpy()
        state = json.loads(resume.attrs["state"], object_hook=lambda item: _unpack(item, arrays))
        shown = _columns({name: node.to_dataset() for name, node in tree.children.items()})
    rows = [
        {
            name: np.concatenate([head, shown[name][chain], *tail]) if tail else head
            for name, (head, *tail) in rest.items()
        }
        for chain, rest in enumerate(state.pop("rest"))
    ]
    return Saved(rows=rows, checksum=checksum, **state)


def _columns(groups: dict[str, xr.Dataset]) -> dict[str, NDArray]:
    """The table's columns that the groups hold, from the end of tuning to the shortest chain."""
    return {
        column_name(group, name): variable.to_numpy()
        for group in DRAWN_GROUPS
        for name, variable in groups.get(group, {}).items()
    }


def _storable(group: xr.Dataset) -> xr.Dataset:
    """Without variables of objects, and with any labels that netCDF has no type for as text."""
    variables = {name: x.variable for name, x in group.data_vars.items() if x.dtype != object}
    labels = {dim: group.indexes[dim].to_numpy() for dim in group.dims if dim in group.indexes}
    coords = {
        dim: np.array(list(map(str, values))) if values.dtype == object else values
        for dim, values in labels.items()
    }
    return xr.Dataset(variables, coords, group.attrs)


def _pack(value: NDArray | Pickled, arrays: io.BytesIO) -> dict[str, Any]:
    if isinstance(value, Pickled):
        raise CheckpointError(
            f"the step keeps a {value.class_name}, which only a pickle could hold"
        )
    if value.dtype.hasobject:
        present = np.flatnonzero([item is not None for item in value.flat]).tolist()
        kept = [[at, value.flat[at]] for at in present if _is_data(value.flat[at])]
        return {"/objects": kept, "shape": value.shape}
    # The order is kept because it decides how BLAS rounds.
    order: Any = "F" if np.isfortran(value) else "C"
    offset = arrays.tell()
    arrays.write(value.tobytes(order))
    return {"/offset": offset, "dtype": value.dtype.str, "shape": value.shape, "order": order}


def _unpack(item: dict[str, Any], arrays: NDArray) -> Any:
    if "/objects" in item:
        objects = np.empty(item["shape"], object)
        for at, value in item["/objects"]:
            objects.reshape(-1)[at] = value
        return objects
    if "/offset" in item:
        flat = np.frombuffer(
            arrays, item["dtype"], np.prod(item["shape"], dtype=int), item["/offset"]
        )
        return flat.reshape(item["shape"], order=item["order"])
    return item


def _is_data(value: Any) -> bool:
    return isinstance(value, str | int | float | np.ndarray)
