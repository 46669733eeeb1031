"""Columns such as ``beta[1]`` and ``beta[2]`` -> one variable, ``beta``, with their labels."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from arviz_mvdiag.draws.variable import Variable


def gathered(
    variables: Sequence[Variable], arrays: Mapping[str, list[str]], apart: Collection[str]
) -> list[Variable]:
    """Join the numeric columns of each of `arrays`, except those to keep `apart`."""
    owner = {column: name for name, columns in arrays.items() for column in columns}
    groups: dict[str, list[Variable]] = {}
    for variable in variables:
        joins = variable.name in owner and variable.name not in apart and not variable.shape
        groups.setdefault(owner[variable.name] if joins else variable.name, []).append(variable)
    return [_join(name, group) if name in arrays else group[0] for name, group in groups.items()]


def _join(name: str, columns: Sequence[Variable]) -> Variable:
    # Stacking along the last axis would write each column with a stride.
    values = np.moveaxis(np.stack([column.values for column in columns]), 0, -1)
    return Variable(name, values, lambda: [column.labels()[0] for column in columns])
