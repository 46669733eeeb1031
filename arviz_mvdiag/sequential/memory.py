"""All that a step remembers, as plain data that can be sent away, saved, and put back.

PyMC's ``sampling_state`` is not enough: it misses whatever a step does not declare, such as the
count of divergences in NUTS or the tuning of most custom steps. So this follows every attribute.

A state is a tree of lists ``[kind, ...]`` whose leaves are JSON values and NumPy arrays, or
as a last resort `Pickled`.
"""

import io
import pickle
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
import pytensor
from pymc.step_methods.state import WithSamplingState
from pymc.util import RandomGeneratorState, get_state_from_generator, random_generator_from_state
from pytensor.compile import SharedVariable

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.sequential.parts import is_fixed, is_plain, walk

State = Any
COLLECTIONS: dict[str, Any] = {"list": list, "dict": dict, "set": set}
GENERATORS = (np.random.Generator, np.random.RandomState)
BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


@dataclass(frozen=True)
class Pickled:
    """A value that has no plainer form. It can go to a worker, but not into a checkpoint."""

    class_name: str
    data: bytes


class Memory:
    """Reads and replaces the state of one step, so that chains can share its compiled code.

    The objects that the step was built with are its `parts`. A state names them by their paths,
    and is put back into them, so that whatever else refers to them still does.
    """

    def __init__(self, step: Any) -> None:
        self._step = step
        found = walk(step, "step")
        self.parts = {path: item for path, item in found if is_fixed(item) or is_plain(item)}
        self.paths = {id(item): path for path, item in reversed(self.parts.items())}
        # The only classes of which a state can make new objects.
        kinds = [type(item) for item in self.parts.values() if is_plain(item)]
        self.classes = {kind.__qualname__: kind for kind in [*_family(WithSamplingState), *kinds]}

    def read(self) -> State:
        """A copy of the step's present state."""
        return _Reader(self).read(self._step)

    @contextmanager
    def lent(self, state: State, seed: int | None = None) -> Iterator[None]:
        """Give the step this state for a while. A `seed` renews every generator in it."""
        writer = _Writer(self, seed)
        try:
            writer.write(state)
            yield
        finally:
            for part, contents in writer.displaced:
                _fill(part, contents)


class _Reader:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        # Holding each value keeps its id from being used again.
        self._seen: dict[int, tuple[int, Any]] = {}

    def read(self, value: Any) -> State:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is tuple:
            return ["tuple", *map(self.read, value)]
        if id(value) in self._seen:
            return ["again", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value
        return self._describe(value)

    def _describe(self, value: Any) -> State:
        kind = type(value)
        if (path := self._memory.paths.get(id(value))) is not None:
            has_contents = isinstance(value, SharedVariable) or not is_fixed(value)
            return ["part", path, self.read(_contents(value))] if has_contents else ["fixed", path]
        if isinstance(value, np.generic) or (kind is np.ndarray and _is_simple(value.dtype)):
            return ["array" if kind is np.ndarray else "scalar", np.array(value)]
        if kind is list and _are_alike(value):  # DEMetropolisZ keeps an array for every draw
            return ["rows", np.array(value)]
        if kind in COLLECTIONS.values():
            return [kind.__name__, list(map(self.read, value.items() if kind is dict else value))]
        if kind is deque:
            return ["deque", value.maxlen, list(map(self.read, value))]
        if isinstance(value, np.dtype) and _is_simple(value):
            return ["dtype", value.str]
        if kind is np.random.Generator:
            return ["generator", self.read(tuple(get_state_from_generator(value)))]
        if kind is np.random.RandomState:
            return ["random_state", self.read(value.get_state(legacy=False))]
        if isinstance(value, SharedVariable):
            return ["shared", self.read(_contents(value))]
        if self._memory.classes.get(kind.__qualname__) is kind and is_plain(value):
            return ["object", kind.__qualname__, self.read(vars(value))]
        return self._pickled(value)

    def _pickled(self, value: Any) -> State:
        """The parts and generators inside it are read apart, so that they stay one of a kind."""
        apart: list[Any] = []
        paths = self._memory.paths

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, item: Any) -> int | None:
                if id(item) not in paths and type(item) not in GENERATORS:
                    return None
                apart.append(item)
                return len(apart) - 1

        stream, name = io.BytesIO(), type(value).__qualname__
        try:
            Pickler(stream).dump(value)
        except Exception as error:
            raise OptionError(
                f"This step cannot be extended: it keeps a {name} that cannot be copied, so "
                "chains could not take turns. Use pm.sample, then stopping_rule."
            ) from error
        return ["pickle", Pickled(name, stream.getvalue()), self.read(apart)]


class _Writer:
    def __init__(self, memory: Memory, seed: int | None) -> None:
        self._memory = memory
        self._seeds = None if seed is None else np.random.SeedSequence(seed)
        self._made: list[Any] = []
        self.displaced: list[tuple[Any, Any]] = []

    def write(self, state: State) -> Any:
        if not isinstance(state, list):
            return state
        kind, *details = state
        if kind == "again":
            if (made := self._made[details[0]]) is None:  # a pickle that a part inside it holds
                raise OptionError("This step cannot be extended: its state cannot be copied.")
            return made
        if kind == "tuple":
            return tuple(map(self.write, details))
        at = len(self._made)
        self._made.append(None)
        # A value is listed before it is filled, since what it holds may refer back to it.
        self._made[at] = value = self._make(kind, details)
        if kind in ("part", "object"):
            _fill(value, self.write(details[1]))
        elif kind in ("list", "deque"):
            value.extend(map(self.write, details[-1]))
        elif kind in ("dict", "set"):
            value.update(map(self.write, details[0]))
        return value

    def _make(self, kind: str, details: list[Any]) -> Any:
        detail = details[0]
        match kind:
            case "list" | "dict" | "set":
                return COLLECTIONS[kind]()
            case "deque":
                return deque(maxlen=detail)
            case "fixed":
                return self._memory.parts[detail]
            case "part":
                part = self._memory.parts[detail]
                self.displaced.append((part, _contents(part)))
                return part
            case "object":
                return object.__new__(self._memory.classes[detail])
            case "array":
                return np.array(detail)
            case "scalar":
                return detail[()]
            case "rows":
                return list(np.array(detail))
            case "dtype":
                return np.dtype(detail)
            case "generator":
                return self._renewed(_generator(RandomGeneratorState(*self.write(detail))))
            case "random_state":
                generator = np.random.RandomState()
                generator.set_state(self.write(detail))
                return self._renewed(generator)
            case "shared":
                return pytensor.shared(self.write(detail))
            case "pickle" if isinstance(detail, Pickled):
                return _unpickled(detail, self.write(details[1]))
        raise ValueError(f"A step's state has no kind {kind!r}.")

    def _renewed(self, generator: Any) -> Any:
        if self._seeds is None:
            return generator
        # The one bit generator that both classes of generator can be restored with.
        return type(generator)(np.random.MT19937(self._seeds.spawn(1)[0]))


def _unpickled(pickled: Pickled, apart: list[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, at: int) -> Any:
            return apart[at]

    return Unpickler(io.BytesIO(pickled.data)).load()


def _contents(part: Any) -> Any:
    return part.get_value(borrow=True) if isinstance(part, SharedVariable) else vars(part)


def _fill(part: Any, contents: Any) -> None:
    if isinstance(part, SharedVariable):
        part.set_value(contents, borrow=True)
    else:
        object.__setattr__(part, "__dict__", contents)


def _generator(state: RandomGeneratorState) -> np.random.Generator:
    # PyMC calls whatever has this name in np.random, and the name may come from a file.
    if (name := state.bit_generator_state["bit_generator"]) not in BIT_GENERATORS:
        raise ValueError(f"NumPy has no bit generator {name}.")
    return random_generator_from_state(state)


def _is_simple(dtype: np.dtype) -> bool:
    return dtype.kind not in "OVT"


def _are_alike(items: list[Any]) -> bool:
    if set(map(type, items)) != {np.ndarray}:
        return False
    (dtype, shape), *others = {(item.dtype, item.shape) for item in items}
    return not others and _is_simple(dtype) and len(shape) == 1


def _family(kind: Any) -> Iterator[type]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)
