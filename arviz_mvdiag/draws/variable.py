"""One variable's draws, seen as numeric columns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Variable:
    """`values` has shape (chain, draw, ...), in memory or on Dask.

    Each element is a column, or one indicator column for each of its `categories`. `subset`
    picks among those columns. `ticks` gives the coordinate labels along each trailing axis; it is
    a function because most calls never need them.
    """

    name: str
    values: Any
    ticks: Callable[[], list[list[str]]] = field(default=list, repr=False)
    categories: NDArray | None = None
    subset: NDArray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one draw's columns, before `subset`."""
        extra = () if self.categories is None else (len(self.categories),)
        return (*self.values.shape[2:], *extra)

    @cached_property
    def width(self) -> int:
        """The number of columns."""
        return prod(self.shape) if self.subset is None else len(self.subset)

    @property
    def positions(self) -> NDArray:
        """Where each column lies in the flattened `shape`."""
        return np.arange(self.width) if self.subset is None else self.subset

    @property
    def is_lazy(self) -> bool:
        """Whether the values are on Dask."""
        return not isinstance(self.values, np.ndarray)

    def labels(self) -> list[str]:
        """Column names in ArviZ's style, such as ``theta[Choate]``, or ``dish=salad``."""
        ticks = self.ticks() or [list(map(str, range(size))) for size in self.values.shape[2:]]
        labels = [f"{self.name}[{', '.join(at)}]" if at else self.name for at in product(*ticks)]
        if self.categories is not None:
            labels = [f"{label}={category}" for label in labels for category in self.categories]
        return labels if self.subset is None else [labels[at] for at in self.subset]

    def take(self, columns: NDArray) -> "Variable":
        """Only these columns."""
        return self if len(columns) == self.width else replace(self, subset=self.positions[columns])

    def columns(self, values: NDArray) -> NDArray:
        """A (chain, draw, ...) piece of the values, as (chain, draw, column)."""
        flat = values.reshape(*values.shape[:2], prod(values.shape[2:]))
        if self.categories is None:
            return flat if self.subset is None else flat[..., self.subset]
        element, category = np.divmod(self.positions, len(self.categories))
        return flat[..., element] == self.categories[category]
