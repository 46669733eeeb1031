"""Share the cores between whole tasks."""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 4  # more would only wait for Python's lock


def side_by_side(calls: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    """The results of `calls`, in order and as they come."""
    if len(calls) <= 1:
        yield from map(operator.call, calls)
        return
    threads = min(_MOST_THREADS, os.cpu_count() or 1)
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(operator.call, calls)


def one_blas_thread() -> Any:
    """On small matrices, BLAS threads lose more in waiting for a core than they gain."""
    return _blas().limit(limits=1, user_api="blas")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
