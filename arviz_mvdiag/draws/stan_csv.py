"""Stan's CSV files -> a Dataset, with the variables that ArviZ would give and no warm-up."""

import re
from collections.abc import Sequence
from io import BytesIO
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.draws.arrays import from_arrays
from arviz_mvdiag.draws.names import element_columns
from arviz_mvdiag.draws.tables import check_same_columns, without_empty_rows
from arviz_mvdiag.errors import DrawsError

_Layout = tuple[list[str], tuple[int, ...]]

_SETTING = re.compile(rb"\n#[ \t]*(\w+) *= *(\w+)")
_NOT_MCMC = ("laplace", "optimize", "pathfinder", "variational")


def read_stan_csvs(paths: Sequence[str]) -> xr.Dataset:
    """A chain from each file."""
    tables = [_kept_draws(path) for path in paths]
    check_same_columns(tables)
    arrays = {
        name: [table[columns].to_numpy().reshape(len(table), *shape) for table in tables]
        for name, (columns, shape) in _layout(list(tables[0])).items()
    }
    labels = {"chain": range(len(tables)), "draw": range(max(map(len, tables)))}
    return from_arrays(arrays, ("chain", "draw")).assign_coords(labels)


def _kept_draws(path: str) -> pd.DataFrame:
    content = Path(path).read_bytes()
    # A run that is going on, or was killed, may end in the middle of a number.
    whole_lines = BytesIO(content[: content.rfind(b"\n") + 1])
    settings = {key.decode(): value.decode() for key, value in _SETTING.findall(content)}
    if (method := settings.get("method")) in _NOT_MCMC:
        raise DrawsError(f"{path} comes from Stan's method={method}, which makes no Markov chain.")
    try:
        table = pd.read_csv(whole_lines, comment="#", index_col=False, skipinitialspace=True)
    except ValueError as error:
        raise DrawsError(f"Cannot read {path} as Stan's CSV file: {error}".strip()) from error
    table = without_empty_rows(table)
    has_density = "lp__" in table and (table.empty or table["lp__"].dtype.kind in "fi")
    if "save_warmup" not in settings or not has_density:
        raise DrawsError(
            f"{path} is not a CSV file as Stan's sampler writes it: settings in comments, then a "
            "header with lp__, then only numbers between commas. Read it with pandas, leave out "
            "any warm-up, and pass the DataFrame, or a list with one per chain."
        )
    # The fixed_param sampler has no step size, and writes no warm-up whatever the settings say.
    if settings["save_warmup"] in ("0", "false") or "stepsize__" not in table:
        return table
    warmup = int(settings.get("num_warmup") or settings["warmup"])  # CmdStan's name, or RStan's
    return table.iloc[-(-warmup // int(settings["thin"])) :]


def _layout(header: list[str]) -> dict[str, _Layout]:
    """Each variable's columns in row-major order, which is not Stan's, and its shape."""
    arrays: dict[str, tuple[str, _Layout]] = {}
    for name, columns in element_columns(dict.fromkeys(header)).items():
        indices = {c: tuple(map(int, re.findall(r"\d+", c[len(name) :]))) for c in columns}
        shape = tuple(np.max(list(indices.values()), axis=0))
        if prod(shape) == len(columns):
            layout = sorted(columns, key=indices.__getitem__), shape
            arrays |= dict.fromkeys(columns, (name, layout))
    return dict(arrays.get(column, (column, ([column], ()))) for column in header)
