"""The selected draws, as numeric columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arviz_mvdiag.draws.variable import Variable
from arviz_mvdiag.errors import DrawsError, TooLargeError
from arviz_mvdiag.wording import listing

# The most that a method which needs every draw at once will load from disk.
MAX_LOADED_BYTES = 2**31


@dataclass(frozen=True, eq=False)
class Trace:
    """Variables that share their chains. Values past a chain's length are padding.

    `ticks` gives the labels of the chains and of the draws, and `sampler_stats` what
    `sampler_stats.lined_up` does. They are functions because most calls never need them.
    `unusable` has the label of each column that was set aside on loading, and the reason.
    `ensemble` says that the chains are the walkers of one ensemble.
    """

    variables: Sequence[Variable]
    lengths: NDArray
    ticks: Callable[[], Sequence[Any]] = field(repr=False)
    sampler_stats: Callable[[], dict[str, NDArray]] = field(default=dict, repr=False)
    unusable: dict[str, str] = field(default_factory=dict)
    ensemble: bool = False

    @cached_property
    def widths(self) -> list[int]:
        """The number of columns of each variable."""
        return [variable.width for variable in self.variables]

    @cached_property
    def offsets(self) -> list[int]:
        """Where each variable's columns start, then the number of columns."""
        return [0, *accumulate(self.widths)]

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.offsets[-1]

    @cached_property
    def size(self) -> int:
        """The number of draws in all chains."""
        return int(self.lengths.sum())

    @cached_property
    def labels(self) -> list[str]:
        """The name of each column."""
        return [label for variable in self.variables for label in variable.labels()]

    @cached_property
    def is_lazy(self) -> bool:
        """Whether any variable is on Dask."""
        return any(variable.is_lazy for variable in self.variables)

    @property
    def series_lengths(self) -> NDArray:
        """The lengths of the independent chains, of which an ensemble is one."""
        return self.lengths[:1] if self.ensemble else self.lengths

    @property
    def drawn(self) -> NDArray:
        """A (chain, draw) mask that is False on padding."""
        return np.arange(self.lengths.max()) < self.lengths[:, None]

    def take(self, columns: NDArray) -> "Trace":
        """Only these columns, which are in increasing order."""
        if len(columns) == self.width:
            return self
        owners, starts = np.unique(self.owners[columns], return_index=True)
        parts = zip(owners, np.split(columns, starts[1:]), strict=False)
        taken = [self.variables[owner].take(at - self.offsets[owner]) for owner, at in parts]
        return replace(self, variables=taken)

    @cached_property
    def owners(self) -> NDArray:
        """The position of each column's variable."""
        return np.repeat(np.arange(len(self.variables)), self.widths)

    @property
    def families(self) -> NDArray:
        """A number that each column shares with its variable's other elements, by category."""
        categories = [
            np.zeros(v.width, int) if v.categories is None else v.positions % len(v.categories)
            for v in self.variables
        ]
        return self.owners + len(self.variables) * np.concatenate(categories)

    def columns_named(self, name: str) -> NDArray:
        """The columns of the variable with this name, or else those with this label."""
        names = [variable.name for variable in self.variables]
        if name in names:
            return np.flatnonzero(self.owners == names.index(name))
        if name not in self.labels:
            raise KeyError(f"No variable matches {name!r}. Choose from {listing(names, 20)}.")
        return np.flatnonzero([label == name for label in self.labels])

    def trimmed(self) -> "Trace":
        """The same columns, as `Variable.trimmed` leaves them."""
        return replace(self, variables=[variable.trimmed() for variable in self.variables])

    def first_chain(self, draws: int) -> "Trace":
        """The first `draws` of the first chain."""
        variables = [replace(v, values=v.values[:1, :draws]) for v in self.variables]
        return replace(self, variables=variables, lengths=np.minimum(self.lengths[:1], draws))

    def head(self, draws: int) -> "Trace":
        """The first `draws` of each chain."""
        variables = [replace(v, values=v.values[:, :draws]) for v in self.variables]
        return replace(self, variables=variables, lengths=np.minimum(self.lengths, draws))

    def thinned(self, stride: int) -> "Trace":
        """Every `stride`-th draw of each chain."""
        variables = [replace(v, values=v.values[:, ::stride]) for v in self.variables]
        return replace(self, variables=variables, lengths=-(-self.lengths // stride))

    def in_memory(self, purpose: str) -> "Trace":
        """The same trace, read from disk. `purpose` names what needs it, for the error."""
        if not self.is_lazy:
            return self
        needed = sum(variable.values.nbytes for variable in self.variables if variable.is_lazy)
        if needed > MAX_LOADED_BYTES:
            raise TooLargeError(
                f"{purpose} needs the whole trace in memory, and this one holds "
                f"{needed / 1e9:.1f} GB. Select less with var_names or coords, or call .load() on "
                "it first if it fits. The methods 'corrected' and 'bm' read it piece by piece."
            )
        import dask

        loaded = dask.compute(*(variable.values for variable in self.variables))
        variables = [replace(v, values=x) for v, x in zip(self.variables, loaded, strict=True)]
        return replace(self, variables=variables)

    def array(self, purpose: str) -> NDArray:
        """A new (chain, draw, column) array of floats, with zeros for padding."""
        longest = self.lengths.max()
        variables = self.in_memory(purpose).variables
        parts = [variable.columns(variable.values[:, :longest]) for variable in variables]
        values = np.concatenate(parts, axis=2, dtype=float)
        values[~self.drawn] = 0
        return values

    def check_finite(self) -> None:
        """Raise at the first missing or infinite value inside a chain."""
        for variable in self.variables:
            values = variable.values[:, : self.lengths.max()]
            if values.dtype.kind not in "fO":
                continue
            # Categories hide a missing value, so look at the elements behind them.
            if variable.categories is not None:
                variable = replace(variable, categories=None, subset=None)
            values = variable.columns(values)
            bad = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(np.asarray(values))
            rows = np.asarray(bad.any(axis=2))
            rows &= np.arange(rows.shape[1]) < self.lengths[:, None]
            if rows.any():
                chain, draw = np.argwhere(rows)[0]
                element = np.asarray(bad[chain, draw]).argmax()
                value, label = np.asarray(values[chain, draw])[element], variable.labels()[element]
                chains, draws = self.ticks()
                raise DrawsError(
                    f"{label} is {'NaN' if pd.isna(value) else 'infinite'} in chain "
                    f"{chains[chain]}, draw {draws[draw]}. Mend the model or transform that gave "
                    f"it, or leave it out with var_names='~{variable.name}'."
                )
