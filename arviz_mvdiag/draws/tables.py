"""DataFrames with a row per draw -> an xarray Dataset."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.draws.names import check_unweighted, stem
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.wording import listing

# The spellings of ArviZ, CmdStanPy, R's posterior and others, best first.
_CHAIN_HEADERS = ("chain", "chain__", ".chain")
_DRAW_HEADERS = ("draw", "iter__", "draw__", ".iteration", ".draw", "iteration", "iter")
# Row numbers that no model would name so. Others are known by their values.
_ROW_NUMBERS = ("chain__", ".chain", "iter__", "draw__", ".iteration", ".draw", "Unnamed: 0")


def is_table(columns: Mapping[Any, Any]) -> bool:
    """Whether a mapping holds columns, with the chain and the draw of each row among them."""
    order = _order_column(columns, _CHAIN_HEADERS), _order_column(columns, _DRAW_HEADERS)
    return None not in order


def from_table(table: pd.DataFrame) -> xr.Dataset:
    """Variables along a stacked dimension, each named after its column."""
    check_unweighted(list(table.columns))
    if "label" in table.columns.names:  # as ArviZ's dataset_to_dataframe gives
        table = table.set_axis(table.columns.get_level_values("label"), axis=1)
    table = _tidied(table.set_axis([_name(_parts(header)) for header in table.columns], axis=1))
    chain, draw = _order_column(table, _CHAIN_HEADERS), _order_column(table, _DRAW_HEADERS)
    if chain is None or draw is None:
        raise DrawsError(
            "A DataFrame needs columns named 'chain' and 'draw', to put its rows in order. "
            "For one chain in order, pass table.assign(chain=0, draw=range(len(table)))."
        )
    if (unplaced := table[chain].isna() | table[draw].isna()).any():
        raise DrawsError(
            f"Row {unplaced.idxmax()} of the DataFrame has no {chain!r} or no {draw!r}. Fill them "
            "in, or drop the row."
        )
    if table.index.names != [None] and table.duplicated([chain, draw]).any():
        # The long form of ``Dataset.to_dataframe``: the other levels label elements.
        table = table.rename(columns={chain: "chain", draw: "draw"})
        return table.set_index(["chain", "draw"], append=True).to_xarray()
    order = {"chain": ("_row", table[chain].to_numpy()), "draw": ("_row", table[draw].to_numpy())}
    variables = {
        f"{name}_" if name in order else name: _variable(column)
        for name, column in table.items()
        if name not in (chain, draw, *_ROW_NUMBERS)
    }
    return xr.Dataset(variables, order)


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A table per chain as one. Each is in order already, unless a column gives the order."""
    tables = [_tidied(table) for table in tables]
    check_same_columns(tables)
    whole = pd.concat(tables)
    lengths = [len(table) for table in tables]
    chain = _order_column(whole, _CHAIN_HEADERS)
    if chain is None or whole[chain].nunique() == 1:
        whole[chain or "chain"] = np.repeat(range(len(tables)), lengths)
    if _order_column(whole, _DRAW_HEADERS) is None:
        whole["draw__"] = np.concatenate([np.arange(length) for length in lengths])
    return whole


def table_groups(table: pd.DataFrame, group: str | None) -> dict[str, xr.Dataset]:
    """The groups of ``InferenceData.to_dataframe()``, whose headers start with theirs; or none."""
    headers = [_parts(header) for header in table.columns]
    groups = dict.fromkeys(parts[0] for parts in headers if len(parts) > 1)
    if not groups.keys() & {"posterior", "sample_stats", group}:
        return {}

    def part(name: str) -> xr.Dataset:
        own = [at for at, parts in enumerate(headers) if len(parts) == 1 or parts[0] == name]
        names = [_name(headers[at][1:] or headers[at]) for at in own]
        return from_table(table.iloc[:, own].set_axis(names, axis=1))

    return {name: part(name) for name in groups}


def check_same_columns(tables: Sequence[pd.DataFrame]) -> None:
    """Refuse chains whose columns cannot be matched by name."""
    for chain, table in enumerate(tables):
        if odd := set(table.columns) ^ set(tables[0].columns):
            raise DrawsError(
                f"Every chain needs the same columns, but only one of chains 0 and {chain} has "
                f"{listing(sorted(map(str, odd)))}. Pass the chains of one model."
            )


def without_empty_rows(table: pd.DataFrame) -> pd.DataFrame:
    """One column shows whether there can be any, which spares a wide table the search."""
    return table.dropna(how="all") if table.iloc[:, :1].isna().any(axis=None) else table


def _tidied(table: pd.DataFrame) -> pd.DataFrame:
    """Distinct headers, the order in columns, and an index only if it labels elements."""
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise DrawsError(
            f"A DataFrame needs distinct column names, but repeats {listing(repeated)}."
        )
    levels = [n for n in table.index.names if _spelling(n) in _CHAIN_HEADERS + _DRAW_HEADERS]
    if moved := [name for name in levels if name not in table.columns]:
        table = table.reset_index(moved)
    if len(moved) < 2 and table.index.names != [None]:
        table = table.reset_index(drop=True)
    return without_empty_rows(table)


def _parts(header: Hashable) -> list[str]:
    """The parts of a header that is a tuple, or was one before the table was saved."""
    if isinstance(header, tuple):
        return [str(part) for part in header if part != ""] or [""]
    text = str(header)
    is_saved_tuple = text.startswith("('") and text.endswith(")")
    return [part.strip("'") for part in text[1:-1].split(", ")] if is_saved_tuple else [text]


def _name(parts: Sequence[str]) -> str:
    """``theta[Choate]`` for ``("theta", "Choate")``, or for ArviZ's ``("theta[0]", "Choate")``."""
    name, *labels = parts
    array = stem(name) if name.endswith("]") else name
    return f"{array}[{', '.join(labels)}]" if labels else name


def _spelling(header: Hashable) -> str:
    return str(header).strip().lower()


def _order_column(columns: Any, headers: Sequence[str]) -> Any:
    """The column under one of `headers`, in any case. One that holds fractions is a parameter."""
    found = [name for name in columns if _spelling(name) in headers and _can_order(columns[name])]
    return min(found, key=lambda n: (n not in headers, headers.index(_spelling(n))), default=None)


def _can_order(column: Any) -> bool:
    if len(np.shape(column[:1] if isinstance(column, list) else column)) != 1:
        return False
    values = np.asarray(column)
    return values.dtype.kind != "f" or not (values > np.floor(values)).any()


def _variable(column: pd.Series) -> xr.Variable:
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = column.cat.rename_categories(str).to_numpy(object)
        return xr.Variable("_row", labels, {"categorical": True})
    values = column.infer_objects().to_numpy()
    if values.dtype == object:  # pandas' own NA would not convert to a float
        values = np.where(pd.isna(values), np.nan, values)
    return xr.Variable("_row", values)
