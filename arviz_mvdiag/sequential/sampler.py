"""What the stopping loop needs from a sampler."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.verdict import Verdict

Trace = Any  # InferenceData under ArviZ 0.x, DataTree under 1.x


class Sampler(ABC):
    """Compiled chains that can be extended and read.

    ``preview`` is a trace of one valid draw per chain. It supplies labels and sizes before
    any real draw exists.
    """

    tune: int = 0

    def __init__(self, preview: Trace) -> None:
        self.preview = preview
        self.template = xr.Dataset(preview["posterior"].data_vars)

    @property
    @abstractmethod
    def iterations(self) -> int:
        """The length of the shortest chain, tuning included."""

    @abstractmethod
    def start(self, max_draws: int) -> None:
        """Get ready for at most this many draws per chain."""

    @abstractmethod
    def advance(self, draws: int, seconds: float) -> None:
        """Work towards this many draws per chain for a moment, no longer than ``seconds``."""

    @abstractmethod
    def stop(self) -> None:
        """End every process and thread. The draws stay readable."""

    @abstractmethod
    def values(self, name: str, draws: int) -> NDArray:
        """The first draws of a variable, as (chain, draw, ...)."""

    @abstractmethod
    def hand_back(self, draws: int) -> Trace:
        """Give ``pm.sample`` the first draws, the way the loop that was replaced would."""

    @abstractmethod
    def log_warnings(self, trace: Trace) -> None:
        """Log PyMC's own findings, such as divergences."""

    def faults(self, verdict: Verdict, draws: int) -> tuple[str, ...]:
        """Reasons to distrust a "stop" that only the sampler can know."""
        return ()

    @property
    def draws(self) -> int:
        """The draws that every chain has made since tuning."""
        return max(0, self.iterations - self.tune)

    @property
    def bytes_per_draw(self) -> int:
        """The memory that one more draw of every chain takes."""
        groups = [name for name in ("posterior", "sample_stats") if name in self.preview]
        return sum(x.nbytes for name in groups for x in self.preview[name].data_vars.values())

    @property
    def capacity(self) -> float:
        """The most draws per chain that the sampler can be asked for."""
        return math.inf

    def posterior(self, names: Iterable[str], draws: int) -> xr.Dataset:
        """The first draws of some variables, labelled as in the finished trace."""
        variables = {name: (self.template[name].dims, self.values(name, draws)) for name in names}
        coords = self.template.drop_vars("draw").coords
        return xr.Dataset(variables, coords).assign_coords(draw=np.arange(draws))
