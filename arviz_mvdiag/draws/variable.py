"""One variable's draws, seen as numeric columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray


def indexed(name: str, ticks: Sequence[Iterable[object]]) -> list[str]:
    """``name[i, j]`` for each combination of the `ticks` along some axes."""
    texts = [list(map(str, axis)) for axis in ticks]
    return [f"{name}[{', '.join(at)}]" if at else name for at in product(*texts)]


def as_index(positions: NDArray) -> slice | NDArray:
    """Increasing `positions`, as a slice if they are adjacent, so that indexing copies nothing."""
    first, last = positions[0], positions[-1]
    return slice(first, last + 1) if last - first == len(positions) - 1 else positions


@dataclass(frozen=True, eq=False)
class Variable:
    """`values` has shape (chain, draw, ...), in memory or on Dask.

    Each element is a column, or one indicator column for each of its `categories`. `subset`
    picks among those columns. `element_labels` is a function because most calls never need
    them.
    """

    name: str
    values: Any
    element_labels: Callable[[], list[str]] | None = field(default=None, repr=False)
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

    @property
    def epsilon(self) -> float:
        """The relative spacing of the numbers that the columns can hold; 0 if they are exact."""
        exact = self.categories is not None or self.values.dtype.kind != "f"
        return 0.0 if exact else float(np.finfo(self.values.dtype).eps)

    @property
    def is_event(self) -> bool:
        """Whether it is one yes or no in each draw."""
        return self.values.dtype.kind == "b" and prod(self.shape) == 1

    def labels(self) -> list[str]:
        """Column names in ArviZ's style, such as ``theta[Choate]``, or ``dish=salad``."""
        if self.element_labels is None:
            labels = indexed(self.name, [range(size) for size in self.values.shape[2:]])
        else:
            labels = self.element_labels()
        if self.categories is not None:
            labels = [f"{label}={category}" for label in labels for category in self.categories]
        return labels if self.subset is None else [labels[at] for at in self.subset]

    def take(self, columns: NDArray) -> "Variable":
        """Only these columns."""
        return self if len(columns) == self.width else replace(self, subset=self.positions[columns])

    def trimmed(self) -> "Variable":
        """The same columns, without the values around them, and so without their labels."""
        if self.subset is None or self.values.ndim == 2:
            return self
        row = prod(self.shape[1:])
        first, last = self.subset[[0, -1]] // row
        values, subset = self.values[:, :, first : last + 1], self.subset - first * row
        whole = len(subset) == (last + 1 - first) * row
        return Variable(self.name, values, None, self.categories, None if whole else subset)

    def columns(self, values: NDArray) -> NDArray:
        """A (chain, draw, ...) piece of the values, as (chain, draw, column)."""
        flat = values.reshape(*values.shape[:2], prod(values.shape[2:]))
        if self.categories is None:
            return flat if self.subset is None else flat[..., as_index(self.subset)]
        element, category = np.divmod(self.positions, len(self.categories))
        return flat[..., element] == self.categories[category]
