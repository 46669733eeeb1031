"""nutpie, run in the background and read as it goes."""

import json
import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import nutpie
import pyarrow
import xarray as xr
from numpy.typing import NDArray
from pymc.stats.convergence import log_warnings, warn_divergences

from arviz_mvdiag.sequential.arguments import Arguments
from arviz_mvdiag.sequential.nutpie_setup import add_model_data, compile_for_nutpie
from arviz_mvdiag.sequential.sampler import DRAWN_GROUPS, Idata, Sampler
from arviz_mvdiag.sequential.table import Rows, column_name

SETTINGS = "inference_library_settings"
# A wait aims short of the forecast, since draws past the next check may be wasted.
# Nor is it longer than the run so far, because chains speed up as they tune.
SHARE_OF_FORECAST = 0.9
SHORTEST_WAIT = 0.01
REFRESH_SECONDS = 0.2
# Few runs end this early, so the chains go on during these checks. Later ones get the cores.
UNPAUSED_DRAWS = 1000
# Every look copies the whole trace, so looks are spaced by a multiple of their cost.
WAIT_PER_LOOK = 20
# nutpie reports a failed chain only when all the others have finished. One that stands still
# for this long, while another makes this many draws, has failed.
STALL_SECONDS = 5
STALL_DRAWS = 5000
FAILED = "A nutpie chain failed, and printed why to stderr."
# A look copies what nutpie has reserved, and its threads, the table and the checks need as much.
ROOM_PER_RESERVED = 3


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
    """One background job, which runs a little past each check.

    nutpie's own conversion copies the whole trace and pads short chains with values that look
    like draws, so this asks for its Arrow tables. It cannot restore a chain: after a checkpoint,
    a new job tunes afresh and its draws are appended.
    """

    name = "nutpie"

    def __init__(self, arguments: Arguments) -> None:
        self._compiled, self._settings = compile_for_nutpie(arguments)
        with warnings.catch_warnings(action="ignore"), _panics_as_errors():
            # ArviZ remarks on so short a trace.
            preview = self._start(draws=1, return_raw_trace=False).abort()
            brief = self._start(draws=1, tune=1, maxdepth=1, chains=1).wait()
        add_model_data(preview, arguments.model)
        (values,), (stats,) = brief.get_arrow_trace()
        self._reserved = [math.prod(_shape(column)) for column in (*values.columns, *stats.columns)]
        self._wanted = [
            (group, name) for group in DRAWN_GROUPS if group in preview for name in preview[group]
        ]
        tune = self._settings["tune"]
        if tune is None:  # PyMC 6 leaves the default to nutpie
            tune = json.loads(preview["sample_stats"].attrs[SETTINGS])["settings"]["num_tune"]
        example = self._rows(values, stats, 0, 1)
        super().__init__(preview, example, arguments.chains, tune, "warmup_posterior" in preview)

        self._job: Any = None
        self._tables: list[tuple[Any, Any]] = []
        self._earlier = self._max_draws = 0
        self._pace = self._seconds_run = self._look_seconds = 0.0
        self._last_move = (0, 0, 0.0)  # the shortest chain, the longest, and the seconds run

    def allow(self, max_draws: int) -> int:
        # nutpie reserves room for every draw, and aborts the interpreter if it is refused.
        self._earlier = self.draws
        new = max_draws - self._earlier
        while new > 1 and not self._can_reserve(self.tune + new):
            new = new * 3 // 4
        self._max_draws = self._earlier + new
        return self._max_draws

    @_panics_as_errors()
    def advance(self, draws: int, seconds: float) -> None:
        if self._job is None:
            seed = self._settings["seed"]
            if self._earlier:  # the same seed would repeat the earlier draws
                seed = int(np.random.SeedSequence([seed, self._earlier]).generate_state(1)[0])
            self._job = self._start(draws=self._max_draws - self._earlier, seed=seed)
        goal = self.tune + draws - self._earlier
        if self._made < goal:
            self._run_towards(goal, seconds)
        self._copy_to_table(min(goal, self._made))
        if self._made < goal:
            self._check_all_move()
            # Waiting raises a chain's error but discards the draws, so it comes after the look.
            with suppress(TimeoutError):
                self._keep(self._job.wait(timeout=0.001))

    def gather(self) -> None:
        if self._job is not None:
            with suppress(Exception), _panics_as_errors():  # it fails once a chain has
                self._look()
            self._copy_to_table(self._made)

    def stop(self) -> None:
        if self._job is not None:
            with suppress(Exception), _panics_as_errors():  # it fails once a chain has
                self._job.cancel()
        self._job, self._tables = None, []

    def log_warnings(self, trace: Idata) -> None:
        log_warnings(warn_divergences(trace))

    @property
    def _made(self) -> int:
        """The iterations of the job's shortest chain, at the last look."""
        return min((values.num_rows for values, _ in self._tables), default=0)

    def _run_towards(self, goal: int, seconds: float) -> None:
        before, began = self._made, time.monotonic()
        forecast = SHARE_OF_FORECAST * (goal - before) * self._pace
        longest = max(REFRESH_SECONDS, WAIT_PER_LOOK * self._look_seconds)
        self._job.resume()
        time.sleep(max(SHORTEST_WAIT, min(forecast, self._seconds_run, longest, seconds)))
        self._job.pause()  # or the chains would take the cores from the look
        ran = time.monotonic() - began
        self._look()
        self._pace = ran / max(self._made - before, 1)
        self._seconds_run += ran
        if self._made < max(goal, self.tune + UNPAUSED_DRAWS):
            self._job.resume()

    def _start(self, **changes: Any) -> Any:
        settings = self._settings | {"blocking": False, "return_raw_trace": True} | changes
        return nutpie.sample(self._compiled, **settings)

    def _can_reserve(self, iterations: int) -> bool:
        """Ask for address space in the pieces that nutpie will. No page of it is touched."""
        copies = ROOM_PER_RESERVED * len(self.table.lengths)
        try:
            return bool([np.empty((iterations, width)) for width in self._reserved * copies])
        except (MemoryError, ValueError):
            return False

    def _look(self) -> None:
        began = time.monotonic()
        self._keep(self._job.inspect())
        self._look_seconds = time.monotonic() - began

    def _keep(self, raw: Any) -> None:
        tables = list(zip(*raw.get_arrow_trace(), strict=True))
        if len(tables) == len(self.table.lengths):  # a chain that has failed is left out
            self._tables = tables

    def _copy_to_table(self, stop: int) -> None:
        """Copy the job's iterations up to `stop`, but not its tuning if it follows other draws."""
        start = self.iterations - self._earlier
        if stop <= start:
            return
        if self._earlier and self._earlier not in self.retuned:
            self.retuned.append(self._earlier)
        for chain, tables in enumerate(self._tables):
            self.table.write(chain, self._earlier + start, self._rows(*tables, start, stop))

    def _rows(self, values: Any, stats: Any, start: int, stop: int) -> Rows:
        return {
            column_name(group, name): _to_numpy(
                (stats if group == "sample_stats" else values).column(name), start, stop
            )
            for group, name in self._wanted
        }

    def _check_all_move(self) -> None:
        longest = max((values.num_rows for values, _ in self._tables), default=0)
        shortest_then, longest_then, then = self._last_move
        if self._made > shortest_then:
            self._last_move = (self._made, longest, self._seconds_run)
        elif longest - longest_then > STALL_DRAWS and self._seconds_run - then > STALL_SECONDS:
            raise RuntimeError(FAILED)

    def _finished(self, groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
        attrs = groups["sample_stats"].attrs
        if SETTINGS in attrs:  # they are the preview's
            described = json.loads(attrs[SETTINGS])
            described["settings"]["num_draws"] = groups["posterior"].sizes["draw"]
            attrs[SETTINGS] = json.dumps(described)
        return groups


def _shape(column: Any) -> list[int]:
    return [int(size) for size in column.field.metadata.get(b"shape", b"").split(b",") if size]


def _to_numpy(column: Any, start: int, stop: int) -> NDArray:
    """Some rows of an Arrow column. Missing ones are NaN, None or zero, as nutpie leaves them."""
    rows, shape = pyarrow.array(column).slice(start, stop - start), _shape(column)
    present = rows.drop_null()
    flat = present.flatten() if hasattr(present, "flatten") else present
    values = flat.to_numpy(zero_copy_only=False).reshape(len(present), *shape)
    if len(present) == len(rows):
        return values
    missing = {"f": np.nan, "O": None}.get(values.dtype.kind, 0)
    filled = np.full((len(rows), *shape), missing, values.dtype)
    filled[rows.is_valid().to_numpy(zero_copy_only=False)] = values
    return filled
