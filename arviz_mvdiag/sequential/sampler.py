"""What the stopping loop needs from a sampler, and the trace that its draws make."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from arviz_mvdiag.sequential.table import Rows, Table, column_name

Idata = Any  # InferenceData under ArviZ 0.x, DataTree under 1.x

DRAWN_GROUPS = ("posterior", "sample_stats", "unconstrained_posterior")


class Sampler(ABC):
    """Compiled chains that can be extended, saved and read.

    `preview` is a trace of any length from the sampler's own library: it supplies the groups,
    labels and attributes. `example` is one valid row of every column.
    """

    name: str

    def __init__(
        self, preview: Idata, example: Rows, chains: int, tune: int, keeps_warmup: bool
    ) -> None:
        self._preview, self._example = preview, example
        self.tune, self._keeps_warmup = tune, keeps_warmup
        self.table = Table(chains, example)
        self.templates = {
            name: preview[name].to_dataset() if isinstance(preview, xr.DataTree) else preview[name]
            for name in preview
            if not name.startswith("warmup_")
        }
        self.seconds = 0.0
        # The draws per chain at which the sampler had to tune afresh.
        self.retuned: list[int] = []

    @abstractmethod
    def advance(self, draws: int, seconds: float) -> None:
        """Work towards this many draws per chain for a moment, no longer than `seconds`."""

    @abstractmethod
    def gather(self) -> None:
        """Add the work in progress to the table, for a run that is cut short."""

    @abstractmethod
    def stop(self) -> None:
        """End every process and thread. The table stays readable."""

    @abstractmethod
    def log_warnings(self, trace: Idata) -> None:
        """Log PyMC's own findings, such as divergences."""

    def allow(self, max_draws: int) -> int:
        """Plan for at most this many draws per chain, and say how many are possible."""
        return max_draws

    def chain_states(self) -> list[Any]:
        """What a checkpoint needs beside the table to continue each chain, as plain data."""
        return []

    def resume(self, rows: list[Rows], chain_states: list[Any]) -> None:
        """Take over the chains of an earlier call."""
        for chain, own in enumerate(rows):
            self.table.write(chain, 0, own)

    def layout(self) -> Any:
        """What saved chains must have in common with these, whichever versions made them."""
        return {name: (x.dtype.str, x.shape[2:]) for name, x in self.table.columns.items()}

    def never_moved(self, draws: int) -> list[str]:
        """The free variables that are stuck on the sampler's own scale."""
        return []

    @property
    def iterations(self) -> int:
        """The length of the shortest chain, tuning included."""
        return min(self.table.lengths)

    @property
    def draws(self) -> int:
        """The draws that every chain has made since tuning."""
        return max(0, self.iterations - self.tune)

    def names(self, group: str) -> list[str]:
        """The variables of a group of the trace."""
        return list(map(str, self.templates.get(group, ())))

    def dataset(self, group: str, names: Iterable[str], start: int, stop: int) -> xr.Dataset:
        """A view of some iterations, labelled as in the finished trace."""
        columns = {name: self.table.columns[column_name(group, name)] for name in names}
        return self._labelled(
            group, {n: x[:, start:stop] for n, x in columns.items()}, stop - start
        )

    def made_up(self, names: Iterable[str], draws: int) -> xr.Dataset:
        """A posterior that repeats one valid draw."""
        shape = (len(self.table.lengths), draws)
        rows = {name: self._example[column_name("posterior", name)][0] for name in names}
        tiled = {name: np.full((*shape, *row.shape), row) for name, row in rows.items()}
        return self._labelled("posterior", tiled, draws)

    def drawn_groups(self, draws: int) -> dict[str, xr.Dataset]:
        """The groups of the trace that hold iterations."""
        tuned = min(self.tune, self.iterations)
        spans = {"": (self.tune, self.tune + draws)}
        if self._keeps_warmup and self.tune:
            spans["warmup_"] = (0, tuned)
        attrs = {"sampling_time": self.seconds, "tuning_steps": tuned}
        return {
            prefix + group: self.dataset(group, self.names(group), *span).assign_attrs(attrs)
            for prefix, span in spans.items()
            for group in DRAWN_GROUPS
            if group in self.templates
        }

    def trace(self, draws: int) -> Idata:
        """The first draws, as ``pm.sample`` would return them. Nothing large is copied."""
        groups = self.templates | self._finished(self.drawn_groups(draws))
        if isinstance(self._preview, xr.DataTree):
            trace = xr.DataTree.from_dict(groups)
        else:
            trace = type(self._preview)(**groups)
        trace.attrs = dict(self._preview.attrs)
        return trace

    def _finished(self, groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
        return groups

    def _labelled(self, group: str, arrays: dict[str, NDArray], draws: int) -> xr.Dataset:
        template = self.templates.get(group, xr.Dataset())
        origin = int(self.templates["posterior"]["chain"][0])  # ArviZ can count from 1
        counts = {"chain": len(self.table.lengths), "draw": draws}
        labels = template.coords.to_dataset().drop_vars(counts, errors="ignore").coords
        variables = {name: (template[name].dims, array) for name, array in arrays.items()}
        samples = {dim: origin + np.arange(count) for dim, count in counts.items()}
        return xr.Dataset(variables, samples, dict(template.attrs)).assign_coords(labels)
