"""The ``callback`` of ``pm.sample``."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pymc.backends.ndarray import NDArray as ChainTrace
from pymc.sampling.parallel import Draw

from arviz_mvdiag.sequential.step_stats import StatColumns
from arviz_mvdiag.sequential.table import Table, column_name


class Callback:
    """Shows each new draw to the user's function, with a PyMC trace of its chain so far.

    It stays a draw behind, because only the next draw or the run's end tells whether one is last.
    """

    def __init__(
        self, function: Callable[..., Any], blank: ChainTrace, stats: StatColumns, tune: int
    ) -> None:
        self._function, self._blank, self._stats, self._tune = function, blank, stats, tune
        self._traces: dict[int, ChainTrace] = {}
        self._failed = False

    def show(self, table: Table, chain: int, first_new: int, ending: bool) -> None:
        """Catch up with a chain. Draws before `first_new` were made by an earlier call."""
        if self._failed:
            return
        self._failed = True  # until the function has returned
        if chain not in self._traces:
            self._traces[chain] = self._blank[:0]
            self._traces[chain].setup(0, chain, self._blank.sampler_vars)
        trace, rows, length = self._traces[chain], table.rows(chain), table.lengths[chain]
        names = [variable.name for variable in trace.model.value_vars]
        for at in range(len(trace), length if ending else length - 1):
            if at == trace.draws:
                trace.setup(length, chain, trace.sampler_vars)  # at least doubles its room
            point = {name: np.array(rows[column_name("posterior", name)][at]) for name in names}
            stats, tuning = self._stats.stats(rows, at), at < self._tune
            trace.record(point, stats, in_warmup=tuning)
            if at >= first_new:
                draw = Draw(chain, at == length - 1, at, tuning, stats, point)
                self._function(trace=trace, draw=draw)
        self._failed = False
