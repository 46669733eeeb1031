"""One chain of a PyMC step method, run a block at a time."""

import io
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pymc.step_methods import CompoundStep
from pymc.util import random_generator_from_state
from pytensor.compile import Function
from pytensor.graph import Variable

Point = dict[str, NDArray]
Step = Any  # BlockedStep or CompoundStep, which share no useful base

BLOCK_SECONDS = 0.1


@dataclass
class Block:
    """Consecutive draws with their sampler statistics, and the error that cut them short."""

    draws: list[tuple[Point, list[dict[str, Any]]]] = field(default_factory=list)
    error: BaseException | None = None


@dataclass
class Chain:
    """Makes the same calls on ``step``, in the same order, as ``pm.sample`` does."""

    step: Step
    point: Point
    seed: Any  # a generator's state: pickling a generator can lose its seed sequence
    tune: int
    max_draws: int
    length: int = 0

    def run(self, count: int) -> Block:
        """Make up to ``count`` draws: fewer if they are slow, so that the caller stays in touch."""
        block = Block()
        deadline = time.monotonic() + BLOCK_SECONDS
        try:
            for _ in range(count):
                block.draws.append(self._draw())
                if time.monotonic() > deadline:
                    break
        except BaseException as error:
            block.error = error
        return block

    def _draw(self) -> tuple[Point, list[dict[str, Any]]]:
        if self.length == 0:
            self._begin()
        if self.length == self.tune:
            self.step.stop_tuning()
        moved, stats = self.step.step(self.point)
        # The trace relies on the order and dtypes of a point, which a custom step may not keep.
        self.point = {
            name: np.asarray(moved.get(name, old), old.dtype) for name, old in self.point.items()
        }
        self.length += 1
        # Copies, since a step may write into the same objects next time.
        return {name: value.copy() for name, value in self.point.items()}, list(map(dict, stats))

    def _begin(self) -> None:
        self.point = {name: np.array(value) for name, value in self.point.items()}
        rng = random_generator_from_state(self.seed)
        if hasattr(self.step, "setup_chain"):
            self.step.setup_chain(rng, self.tune, self.max_draws)
        else:  # PyMC 5
            self.step.set_rng(rng)
        self.step.tune = bool(self.tune)
        if hasattr(self.step, "reset_tuning"):
            self.step.reset_tuning()
        if hasattr(self.step, "iter_count"):
            self.step.iter_count = 0


class StepState:
    """A private copy of all that a step remembers, so that chains can share its compiled code.

    PyMC's ``sampling_state`` is not enough: it misses any attribute that a custom step does not
    declare, and one chain's tuning would leak into the next.
    """

    def __init__(self, step: Step) -> None:
        self._steps = list(_walk(step))
        self._attributes = _copy_data([vars(step) for step in self._steps], keep=self._steps)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Lend this state to the step."""
        originals = [vars(step) for step in self._steps]
        try:
            self._install(self._attributes)
            yield
        finally:
            self._install(originals)

    def _install(self, attributes: list[dict[str, Any]]) -> None:
        for step, own in zip(self._steps, attributes, strict=True):
            step.__dict__ = own


def compile_ahead(step: Step, point: Point) -> None:
    """Take a throwaway step, or Numba would compile on first use in every process."""
    for part in _walk(step):
        # A custom step may have side effects, and is left alone.
        if type(part).__module__.startswith("pymc.") and not isinstance(part, CompoundStep):
            with StepState(part).in_use():
                part.step({name: np.array(value) for name, value in point.items()})


def _walk(step: Step) -> Iterator[Step]:
    yield step
    if isinstance(step, CompoundStep):
        for method in step.methods:
            yield from _walk(method)


def _copy_data(value: Any, keep: list[Any]) -> Any:
    """A deep copy that shares code, models, generators, and whatever cannot be copied."""
    # A copied generator would give every chain the same numbers.
    shared_types = (type, Function, Variable, pm.Model, np.random.Generator, np.random.RandomState)
    shared = {id(item): item for item in keep}

    class Writer(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            if id(item) in shared or isinstance(item, shared_types) or not _can_copy(item):
                shared[id(item)] = item
                return id(item)
            return None

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return shared[key]

    stream = io.BytesIO()
    Writer(stream, protocol=4).dump(value)
    stream.seek(0)
    return Reader(stream).load()


def _can_copy(item: Any) -> bool:
    try:
        # A string here is the name of a global.
        return not isinstance(item.__reduce_ex__(4), str)
    except Exception:
        return False
