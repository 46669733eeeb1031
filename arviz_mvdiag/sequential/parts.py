"""Everything that a step or an argument holds, by the path that leads to it."""

import copyreg
import hashlib
from collections import deque
from collections.abc import Iterator
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from pymc.step_methods.state import WithSamplingState

CODE = (type, BuiltinFunctionType, FunctionType, MethodType, ModuleType, partial, np.ufunc)
# Models, compiled functions, locks, files and loggers serve every chain alike.
MACHINERY = (
    "_ctypes.",
    "_io.",
    "_thread.",
    "jaxlib.",
    "logging.",
    "multiprocessing.",
    "numba.",
    "pymc.model.",
    "pymc.pytensorf.",
    "pymc.util.",  # a model's lists of variables
    "pytensor.",
    "queue.",
    "threading.",
)


def is_fixed(value: Any) -> bool:
    """Whether `value` is shared between chains, rather than copied."""
    modules = (f"{base.__module__}." for base in type(value).__mro__)
    return isinstance(value, CODE) or any(module.startswith(MACHINERY) for module in modules)


def is_plain(value: Any) -> bool:
    """Whether `value` is an object that its attributes describe in full."""
    if isinstance(value, WithSamplingState):
        return True
    if not hasattr(value, "__dict__") or is_fixed(value):
        return False
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:
        return False
    blank = (copyreg.__newobj__, (type(value),))  # type: ignore[attr-defined]
    return recipe[:2] == blank and recipe[2] is (vars(value) or None) and not any(recipe[3:])


def walk(value: Any, path: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """`value` and all that it holds, in an order that is the same in every process."""
    seen = set() if seen is None else seen
    yield path, value
    if id(value) in seen and not isinstance(value, tuple):
        return
    seen.add(id(value))
    children: list[tuple[str, Any]] = []
    if isinstance(value, list | tuple | deque):
        children = [(f"[{at}]", item) for at, item in enumerate(value)]
    elif isinstance(value, set | frozenset):
        children = [(f"[{at}]", item) for at, item in enumerate(sorted(value, key=str))]
    elif isinstance(value, dict):
        children = [(f"[{key}]", value[key]) for key in sorted(value, key=str)]
    elif is_plain(value):
        children = [(f".{name}", item) for name, item in sorted(vars(value).items())]
    for suffix, child in children:
        yield from walk(child, path + suffix, seen)


def digest(value: Any) -> str:
    """A hash of the data in `value`. Code counts by its name, and a generator not at all."""
    hashed = hashlib.sha256()
    for path, item in walk(value):
        hashed.update(path.encode() + _contents(item))
    return hashed.hexdigest()


def _contents(item: Any) -> bytes:
    if isinstance(item, np.generic):
        item = item.item()
    if isinstance(item, float) and item.is_integer():
        item = int(item)
    if isinstance(item, bool | int | float | str | bytes | slice | None):
        return repr(item).encode()
    if hasattr(item, "__array__") and not is_fixed(item):
        array = np.asarray(item)
        values = digest(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
        return f"{array.dtype}{array.shape}".encode() + values
    if isinstance(item, list | tuple):
        return b"sequence"
    return str(getattr(item, "__qualname__", type(item).__qualname__)).encode()
