"""Columns such as ``beta[1]`` and ``beta[2]`` -> one variable, ``beta``."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np

from arviz_mvdiag.draws.variable import Variable


class Elements(Variable):
    """A vector whose ticks are the names of its columns, which stay their labels."""

    def labels(self) -> list[str]:
        """The columns' own names."""
        (names,) = self.ticks()
        return [names[at] for at in self.positions]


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


def _join(name: str, columns: Sequence[Variable]) -> Elements:
    # Stacking along the last axis would write each column with a stride.
    values = np.moveaxis(np.stack([column.values for column in columns]), 0, -1)
    return Elements(name, values, partial(list, [[column.name for column in columns]]))
