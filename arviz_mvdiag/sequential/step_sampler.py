"""PyMC's own step methods, extended block by block."""

import time
import warnings
from concurrent.futures import Executor
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import NDArray
from pymc.backends.base import MultiTrace
from pymc.backends.ndarray import NDArray as ChainTrace
from pymc.sampling.mcmc import setup_cores_blas_cores
from pymc.stats.convergence import log_warning_stats, log_warnings, run_convergence_checks

from arviz_mvdiag.sequential.arguments import Arguments
from arviz_mvdiag.sequential.callbacks import Callback
from arviz_mvdiag.sequential.chain import Block, ChainState, Kernel, Point
from arviz_mvdiag.sequential.interrupts import Interrupts
from arviz_mvdiag.sequential.local_pool import local_pool, process_context
from arviz_mvdiag.sequential.parts import is_plain
from arviz_mvdiag.sequential.sampler import Idata, Sampler
from arviz_mvdiag.sequential.step_setup import build_step
from arviz_mvdiag.sequential.table import Rows, column_name
from arviz_mvdiag.sequential.workers import InProcess, OnExecutor

# Blocks are small beside the run, so that the chains are nearly level whenever it is cut short.
MIN_BLOCK = 32
BLOCKS_PER_RUN = 10
# How often the loop gets to see to signals, saves and the bar while it waits.
POLL_SECONDS = 0.1
# Blocks in progress get this long to come in: several times their length, and little beside
# the half minute that schedulers leave between SIGTERM and SIGKILL.
GRACE_SECONDS = 2
WARNINGS = column_name("sample_stats", "warning")


class StepSampler(Sampler):
    """Holds the state of every chain, and has workers advance whichever are behind."""

    name = "pymc"

    def __init__(
        self, arguments: Arguments, executor: Executor | None, interrupts: Interrupts
    ) -> None:
        self._model, self._interrupts = arguments.model, interrupts
        self._quiet = arguments["quiet"]
        context = process_context(arguments["mp_ctx"], can_fork=arguments.linker != "JAXLinker")
        self._limit_blas, cores, blas_threads = setup_cores_blas_cores(
            arguments["blas_cores"], arguments.chains, arguments.cores, context
        )
        with self._limit_blas():
            step, starts, tune = build_step(arguments)
        stub = _one_draw(self._model, step, starts[0])
        columns = [column_name("posterior", name) for name in stub.varnames]
        self._kernel = kernel = Kernel(step, tune, stub.fn, columns)
        kernel.refuse_fixed_length()
        self._states = list(map(kernel.begin, starts, arguments.rngs, arguments.seeds))

        example = dict(zip(columns, map(stub.get_values, stub.varnames), strict=True))
        example |= kernel.stats.rows([[]])
        keeps_warmup = not arguments["discard_tuned_samples"]
        keeps_warmup = arguments.idata_kwargs.get("save_warmup", keeps_warmup)
        super().__init__(_preview(stub, arguments), example, len(starts), tune, keeps_warmup)

        self._workers: InProcess | OnExecutor
        if executor is not None:
            self._workers = OnExecutor(kernel, lambda: nullcontext(executor), len(starts))
        elif cores > 1:
            pool = partial(local_pool, context, cores, blas_threads)
            self._workers = OnExecutor(kernel, pool, cores)
        else:
            self._workers = InProcess(kernel, interrupts.allowed)
        function = arguments["callback"]
        self._callback = None if function is None else Callback(function, stub, kernel.stats, tune)
        self._first_new: dict[int, int] = {}
        self._cleanup = ExitStack()
        self._failure: BaseException | None = None
        self._failed_at: dict[int, int] = {}

    def advance(self, draws: int, seconds: float) -> None:
        if not self._first_new:
            self._first_new = dict(enumerate(self.table.lengths))
            self._cleanup.enter_context(self._limit_blas())
        # After a failure the other chains catch up, so that no draw before it is lost.
        goal = min([self.tune + draws, *self._failed_at.values()])
        self._order_blocks(goal, seconds)
        for chain in self._take(self._workers.collect(min(POLL_SECONDS, seconds))):
            self._call_back(chain, ending=False)
        if self._failure is not None:
            goal = min([self.tune + draws, *self._failed_at.values()])
            if goal <= max(self.iterations, self.tune) or not isinstance(self._failure, Exception):
                raise self._failure

    def gather(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while self._workers.busy and (seconds := deadline - time.monotonic()) > 0:
            self._take(self._workers.collect(seconds))

    def stop(self) -> None:
        with self._cleanup:
            self._workers.close()
        for chain in self._first_new:
            self._call_back(chain, ending=True)

    def log_warnings(self, trace: Idata) -> None:
        log_warnings(run_convergence_checks(trace, self._model))

    def chain_states(self) -> list[Any]:
        return [vars(state) for state in self._states]

    def resume(self, rows: list[Rows], chain_states: list[Any]) -> None:
        super().resume(rows, chain_states)
        self._states = [ChainState(**fields) for fields in chain_states]

    def layout(self) -> Any:
        parts = self._kernel.memory.parts
        names = {path: sorted(vars(part)) if is_plain(part) else [] for path, part in parts.items()}
        return super().layout(), names

    def never_moved(self, draws: int) -> list[str]:
        def values(variable: Any) -> NDArray:
            column = column_name("posterior", self._model.rvs_to_values[variable].name)
            return self.table.columns[column][:, self.tune : self.tune + draws]

        return [free.name for free in self._model.free_RVs if _has_frozen_coordinate(values(free))]

    def _order_blocks(self, goal: int, seconds: float) -> None:
        """Give each free slot to the shortest chain that is waiting."""
        busy = self._workers.busy
        waiting = sorted(
            (state.length, chain)
            for chain, state in enumerate(self._states)
            if chain not in busy and self.table.lengths[chain] < goal
        )
        for length, chain in waiting[: self._workers.slots - len(busy)]:
            count = min(max(MIN_BLOCK, length // BLOCKS_PER_RUN), goal - length)
            self._workers.order(chain, self._states[chain], count, seconds)

    def _take(self, blocks: dict[int, Block]) -> list[int]:
        for chain, block in blocks.items():
            # A block that was cut short leaves its draws but no state. They are drawn again,
            # from the state before them, if the chain is ever extended.
            if block.rows:
                self.table.write(chain, self._states[chain].length, block.rows)
            if block.state is not None:
                self._states[chain] = block.state
            else:
                self._failure = self._failure or block.error
                self._failed_at[chain] = self.table.lengths[chain]
            if WARNINGS in block.rows and not self._quiet:
                log_warning_stats([{"warning": w} for w in block.rows[WARNINGS].flat if w])
        return list(blocks)

    def _call_back(self, chain: int, ending: bool) -> None:
        if self._callback is not None:
            with self._interrupts.allowed():
                self._callback.show(self.table, chain, self._first_new[chain], ending)

    def _finished(self, groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
        return {name: _with_objects_stacked(group) for name, group in groups.items()}


def _one_draw(model: pm.Model, step: Any, point: Point) -> ChainTrace:
    stub = ChainTrace(model=model, test_point=point)
    stub.setup(1, 0, step.stats_dtypes)
    stub.record({name: np.asarray(value) for name, value in point.items()}, [], in_warmup=False)
    return stub


def _preview(stub: ChainTrace, arguments: Arguments) -> Idata:
    # Densities would need another compilation, and add nothing to the labels.
    skipped = {"log_likelihood": False, "log_prior": False, "save_warmup": False}
    kwargs = {"model": arguments.model, **arguments.idata_kwargs, **skipped}
    with warnings.catch_warnings(action="ignore"):  # ArviZ remarks on so short a trace
        preview = pm.to_inference_data(MultiTrace([stub]), **kwargs)
    return preview if arguments["keep_warning_stat"] else pm.util.drop_warning_stat(preview)


def _with_objects_stacked(group: xr.Dataset) -> xr.Dataset:
    """As in PyMC, a statistic of dtype object becomes a regular array if its values make one."""
    for name, variable in group.data_vars.items():
        if variable.dtype == object and variable.size and variable.shape[2:] == (1,):
            with suppress(ValueError):
                stacked = np.stack([np.vstack(list(chain[:, 0])) for chain in variable.values])
                dim = variable.dims[2]
                labels = {dim: np.arange(stacked.shape[2])}
                replacement = xr.DataArray(stacked, labels, variable.dims)
                group = group.drop_dims([dim]).assign({name: replacement})
    return group


def _has_frozen_coordinate(values: NDArray) -> bool:
    return values.dtype.kind == "f" and bool((values == values[:, :1]).all(axis=(0, 1)).any())
