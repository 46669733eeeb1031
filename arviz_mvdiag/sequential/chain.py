"""Advancing a chain of a PyMC step: a state goes in, and draws and the next state come out."""

import pickle
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymc.step_methods.compound import flatten_steps

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.sequential.memory import Memory, State
from arviz_mvdiag.sequential.parts import digest
from arviz_mvdiag.sequential.step_stats import StatColumns, Stats
from arviz_mvdiag.sequential.table import Rows

Point = dict[str, NDArray]
Guard = Callable[[], AbstractContextManager[Any]]

# Long beside a round trip to a worker, and short enough that Ctrl-C feels prompt.
BLOCK_SECONDS = 0.25
# A large state makes for longer blocks, so that moving it stays a small part of the work.
BLOCK_PER_RESTORE = 100
# PyMC 6 tells a step how many draws it will make. A step that cares is refused.
NOMINAL_DRAWS = 1000


@dataclass(frozen=True)
class ChainState:
    """All that decides the draws of a chain after its first `length` iterations."""

    length: int
    point: Point
    memory: State


@dataclass(frozen=True)
class Block:
    """Consecutive draws, and either the state after them or the error that cut them short."""

    rows: Rows
    state: ChainState | None
    error: BaseException | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.rows, self.state, self.error and _portable(self.error))


class Kernel:
    """A compiled step. It makes the same calls on it, in the same order, as ``pm.sample`` does.

    `expand` turns a point into the values of the table's `columns`, Deterministics included.
    """

    def __init__(
        self, step: Any, tune: int, expand: Callable[..., Any], columns: list[str]
    ) -> None:
        self._step, self._tune, self._expand, self._columns = step, tune, expand, columns
        self.memory = Memory(step)
        self.stats = StatColumns(step.stats_dtypes)
        self._in_use = threading.Lock()  # compiled functions are not safe in threads

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._step, self._tune, self._expand, self._columns)

    def begin(self, point: Point, rng: np.random.Generator, seed: int) -> ChainState:
        """The state before the first draw."""
        # The seed is for generators that PyMC does not know of, or chains would share their noise.
        with self.memory.lent(self.memory.read(), seed):
            if hasattr(self._step, "setup_chain"):
                self._step.setup_chain(rng, self._tune, NOMINAL_DRAWS)
            else:  # PyMC 5, and early releases of 6
                self._step.set_rng(rng)
            self._step.tune = bool(self._tune)
            if hasattr(self._step, "reset_tuning"):
                self._step.reset_tuning()
            if hasattr(self._step, "iter_count"):
                self._step.iter_count = 0
            return ChainState(0, _copied(point), self.memory.read())

    def refuse_fixed_length(self) -> None:
        """Refuse a step that plans for its last draw, since that is not known until it is made."""
        for method in flatten_steps(self._step):
            setup = getattr(method, "setup_chain", None)
            if setup is None or setup.__module__.startswith("pymc."):
                continue
            plans = set()
            for draws in (NOMINAL_DRAWS, 2 * NOMINAL_DRAWS):
                with self.memory.lent(self.memory.read()):
                    setup(np.random.default_rng(0), self._tune, draws)
                    plans.add(digest(self.memory.read()))
            if len(plans) > 1:
                raise OptionError(
                    f"{type(method).__name__} cannot be extended: it needs to know the number of "
                    "draws in advance. Use pm.sample, then stopping_rule."
                )

    def advance(
        self, state: ChainState, count: int, seconds: float, guard: Guard = nullcontext
    ) -> Block:
        """Make up to `count` draws, inside `guard`: fewer if they are slow or `seconds` pass."""
        draws: list[tuple[list[NDArray], Stats]] = []
        with self._in_use:
            began = time.monotonic()
            with self.memory.lent(state.memory):
                restoring = time.monotonic() - began
                deadline = began + min(seconds, max(BLOCK_SECONDS, BLOCK_PER_RESTORE * restoring))
                point = _copied(state.point)
                try:
                    with guard():
                        for length in range(state.length, state.length + count):
                            point, stats = self._draw(point, length)
                            # Copies, since the same objects may be written to next time.
                            values = list(map(np.array, self._expand(*point.values())))
                            draws.append((values, list(map(dict, stats))))
                            if time.monotonic() > deadline:
                                break
                    after = ChainState(
                        state.length + len(draws), _copied(point), self.memory.read()
                    )
                except BaseException as error:
                    return Block(self._rows(draws), None, error)
        return Block(self._rows(draws), after)

    def _draw(self, point: Point, length: int) -> tuple[Point, Stats]:
        if length == self._tune:
            self._step.stop_tuning()
        moved, stats = self._step.step(point)
        # `expand` relies on the order and dtypes of a point, which a custom step may not keep.
        kept = {name: np.asarray(moved.get(name, old), old.dtype) for name, old in point.items()}
        return kept, stats

    def _rows(self, draws: list[tuple[list[NDArray], Stats]]) -> Rows:
        if not draws:
            return {}
        values, stats = zip(*draws, strict=True)
        columns = map(np.array, zip(*values, strict=True))
        return dict(zip(self._columns, columns, strict=True)) | self.stats.rows(list(stats))


def _copied(point: Point) -> Point:
    return {name: np.array(value) for name, value in point.items()}


def _portable(error: BaseException) -> BaseException:
    """The error in a form that survives pickling, with its traceback as a note."""
    note = "In the worker:\n" + "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error
