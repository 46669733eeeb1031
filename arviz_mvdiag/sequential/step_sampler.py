"""PyMC's own step methods, extended block by block."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pymc.backends.base import MultiTrace
from pymc.sampling.parallel import Draw
from pymc.stats.convergence import log_warning_stats, log_warnings, run_convergence_checks
from pymc.util import get_state_from_generator

from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.sequential.chain import Block, Chain, Point, Step, compile_ahead
from arviz_mvdiag.sequential.pools import LocalPool, ProcessPool
from arviz_mvdiag.sequential.sampler import Sampler, Trace

# Blocks are small beside the run, so that the chains are nearly level whenever it is cut short.
MIN_BLOCK = 16
BLOCKS_PER_RUN = 20


class StepSampler(Sampler):
    """Takes the arguments of PyMC's sampling loops, and fills ``traces`` as they would."""

    def __init__(
        self,
        idata_kwargs: dict[str, Any],
        *,
        model: pm.Model,
        step: Step,
        start: list[Point],
        rngs: list[np.random.Generator],
        traces: list[Any],
        tune: int,
        cores: int,
        callback: Callable[..., None] | None,
        mp_ctx: Any = None,
        blas_cores: int | None = None,
        **_: Any,
    ) -> None:
        self.tune = tune
        self._model, self._step, self._starts, self._rngs = model, step, start, rngs
        self._traces, self._callback = traces, callback
        self._pool = LocalPool() if mp_ctx is None else ProcessPool(mp_ctx, blas_cores)
        self._cores = cores
        self._made = [0] * len(traces)
        self._idle = set(range(len(traces)))
        self._goal = 0
        self._failure: BaseException | None = None
        super().__init__(self._starting_trace(idata_kwargs))

    @property
    def iterations(self) -> int:
        return min(map(len, self._traces))

    def start(self, max_draws: int) -> None:
        compile_ahead(self._step, self._starts[0])
        seeds = map(get_state_from_generator, self._rngs)
        self._pool.open(
            [
                Chain(self._step, point, seed, self.tune, max_draws)
                for point, seed in zip(self._starts, seeds, strict=True)
            ]
        )

    def advance(self, draws: int, seconds: float) -> None:
        if self._failure is None:
            self._goal = self.tune + draws
        self._order_blocks()
        blocks = self._pool.collect()
        for index, block in blocks.items():
            self._made[index] += len(block.draws)
            self._idle.add(index)
            if block.error is not None:
                # The other chains catch up first, so that no draw before the failure is lost.
                self._failure = self._failure or block.error
                self._goal = min(self._goal, self._made[index])
        self._order_blocks()  # the workers need not wait while their draws are recorded
        for index, block in blocks.items():
            self._record(index, block)
        if self._failure is not None and self._goal <= max(self.iterations, self.tune):
            raise self._failure

    def stop(self) -> None:
        self._pool.close()

    def values(self, name: str, draws: int) -> NDArray:
        kept = slice(self.tune, self.tune + draws)
        return np.stack([trace.get_values(name)[kept] for trace in self._traces])

    def hand_back(self, draws: int) -> None:
        # Given chains of unequal length, PyMC would drop the short ones.
        self._traces[:] = [trace[: self.tune + draws] for trace in self._traces]

    def log_warnings(self, trace: Trace) -> None:
        log_warnings(run_convergence_checks(trace, self._model))

    def faults(self, verdict: Verdict, draws: int) -> tuple[str, ...]:
        # The rule sets constant columns aside, but on the sampler's own scale
        # no continuous coordinate is constant by design.
        if "constant" not in verdict.set_aside.values():
            return ()
        return tuple(
            f"The sampler has never moved all or part of {variable.name}."
            for variable in self._model.free_RVs
            if _has_frozen_coordinate(self.values(self._model.rvs_to_values[variable].name, draws))
        )

    def _order_blocks(self) -> None:
        """Give each free core to the shortest chain that is waiting."""
        free_cores = self._cores - (len(self._traces) - len(self._idle))
        waiting = sorted((self._made[index], index) for index in self._idle)
        for made, index in waiting[:free_cores]:
            if made < self._goal:
                size = max(MIN_BLOCK, made // BLOCKS_PER_RUN)
                self._idle.remove(index)
                self._pool.order(index, min(size, self._goal - made))

    def _record(self, index: int, block: Block) -> None:
        trace = self._traces[index]
        for point, stats in block.draws:
            position = len(trace)
            if position == trace.draws:
                room = max(self._goal, self._made[index]) - position
                trace.setup(room, index, trace.sampler_vars)
            tuning = position < self.tune
            trace.record(point, stats, in_warmup=tuning)
            log_warning_stats(stats)
            if self._callback is not None:
                self._callback(trace=trace, draw=Draw(index, False, position, tuning, stats, point))

    def _starting_trace(self, idata_kwargs: dict[str, Any]) -> Trace:
        stubs = [trace[:0] for trace in self._traces]
        for stub, point in zip(stubs, self._starts, strict=True):
            stub.setup(1, stub.chain, stub.sampler_vars)
            stub.record({name: np.asarray(x) for name, x in point.items()}, [], in_warmup=False)
        # Densities would need another compilation, and add nothing to the labels.
        skipped = {"log_likelihood": False, "log_prior": False, "save_warmup": False}
        with warnings.catch_warnings(action="ignore"):  # ArviZ remarks on so short a trace
            return pm.to_inference_data(
                MultiTrace(stubs), **{"model": self._model, **idata_kwargs, **skipped}
            )


def _has_frozen_coordinate(values: NDArray) -> bool:
    return values.dtype.kind == "f" and bool((values == values[:, :1]).all(axis=(0, 1)).any())
