"""nutpie, run in the background and read as it goes."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import nutpie
import pyarrow
from numpy.typing import NDArray
from pymc.stats.convergence import log_warnings, warn_divergences

from arviz_mvdiag.sequential.sampler import Sampler, Trace

SHORTEST_WAIT = 0.02
SHARE_OF_FORECAST = 0.8
REFRESH_SECONDS = 0.2
# Every look copies the whole trace, so looks are spaced by a multiple of their cost.
WAIT_PER_LOOK = 20
# nutpie reports a failed chain only when all the others have finished. One that stands still
# for this long, while another makes this many draws, has failed.
STALL_SECONDS = 5
STALL_DRAWS = 5000
FAILED = "A nutpie chain failed, and printed why to stderr."


@contextmanager
def _panics_as_errors() -> Iterator[None]:
    """A failed chain surfaces as a Rust panic, which ``except Exception`` would miss."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # the class cannot be imported
            raise
        raise RuntimeError(FAILED) from error


class NutpieSampler(Sampler):
    """Takes the arguments of ``nutpie.sample``. Its chains run past each check, and are cut back.

    nutpie's public ``inspect`` converts the whole trace on every call and pads short chains with
    values that look like draws, so this reads the Arrow tables underneath it.
    """

    def __init__(self, compiled: Any, **settings: Any) -> None:
        self._compiled = compiled
        self._chains = settings["chains"]
        # With fewer threads than chains, the later chains would never start.
        self._settings = settings | {"cores": self._chains, "blocking": False}
        self._settings.pop("progress_callback", None)
        self._job: Any = None
        self._tables: list[Any] = []
        self._stats: list[Any] = []
        self._seconds_run = self._look_seconds = 0.0
        self._last_move = (0, 0, 0.0)  # the shortest chain, the longest, and the seconds run
        brief = {"draws": 1, "tune": 1, "maxdepth": 1, "save_warmup": False, "progress_bar": False}
        with warnings.catch_warnings(action="ignore"):  # ArviZ remarks on so short a trace
            preview = nutpie.sample(compiled, chains=self._chains, seed=settings["seed"], **brief)
        super().__init__(preview)

    @property
    def iterations(self) -> int:
        return min((table.num_rows for table in self._tables), default=0)

    @property
    def capacity(self) -> float:
        # nutpie reserves room for every draw, and aborts the interpreter if it is refused.
        return _physical_memory() // 4 // self.bytes_per_draw

    def start(self, max_draws: int) -> None:
        self._job = nutpie.sample(self._compiled, **self._settings | {"draws": max_draws})
        self.tune = self._settings["tune"]
        if self.tune is None:  # PyMC 6 leaves the default to nutpie
            self.tune = self._job._settings.as_dict()["settings"]["num_tune"]

    @_panics_as_errors()
    def advance(self, draws: int, seconds: float) -> None:
        self._job.resume()
        remaining = self.tune + draws - self.iterations
        forecast = remaining * self._seconds_run / max(self.iterations, 1)
        longest = max(REFRESH_SECONDS, WAIT_PER_LOOK * self._look_seconds)
        wait = max(SHORTEST_WAIT, min(SHARE_OF_FORECAST * forecast, longest, seconds))
        time.sleep(wait)
        self._look()
        self._seconds_run += wait + self._look_seconds
        self._check_all_move()
        if self.draws >= draws:
            self._job.pause()
        else:
            # Waiting raises a chain's error but discards the draws, so it comes after the look.
            with suppress(TimeoutError):
                self._job._sampler.wait(0.001)
                self._look()

    def stop(self) -> None:
        if self._job is None:
            return
        for action in (self._look, self._job.cancel):
            with suppress(Exception), _panics_as_errors():  # both fail once a chain has
                action()

    def values(self, name: str, draws: int) -> NDArray:
        shape = (draws, *self.template[name].shape[2:])
        chains = []
        for table in self._tables:
            column = pyarrow.array(table.column(name)).slice(self.tune, draws)
            flat = column.flatten() if hasattr(column, "flatten") else column
            chains.append(flat.to_numpy(zero_copy_only=False).reshape(shape))
        return np.stack(chains)

    def hand_back(self, draws: int) -> Trace:
        length = self.tune + draws
        cut = [[table.slice(0, length) for table in kind] for kind in (self._tables, self._stats)]
        return self._job._extract(
            SimpleNamespace(
                is_zarr=lambda: False, is_arrow=lambda: True, get_arrow_trace=lambda: cut
            )
        )

    def log_warnings(self, trace: Trace) -> None:
        log_warnings(warn_divergences(trace))

    def _check_all_move(self) -> None:
        longest = max((table.num_rows for table in self._tables), default=0)
        shortest_then, longest_then, then = self._last_move
        if self.iterations > shortest_then:
            self._last_move = (self.iterations, longest, self._seconds_run)
        elif longest - longest_then > STALL_DRAWS and self._seconds_run - then > STALL_SECONDS:
            raise RuntimeError(FAILED)

    def _look(self) -> None:
        began = time.monotonic()
        tables, stats = self._job._sampler.inspect().get_arrow_trace()
        if len(tables) == self._chains:  # a chain that has failed is left out
            self._tables, self._stats = tables, stats
        self._look_seconds = time.monotonic() - began


def _physical_memory() -> int:
    if not hasattr(os, "sysconf"):  # Windows
        return 16 * 2**30
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
