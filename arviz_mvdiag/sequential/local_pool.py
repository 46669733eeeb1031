"""The executor for ``cores`` above 1: processes that end with the call, or with their parent."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from loky import ProcessPoolExecutor
from loky.backend import get_context
from threadpoolctl import threadpool_limits


def process_context(wanted: Any, can_fork: bool) -> Any:
    """The context that ``mp_ctx`` asks for. By default fork, where that is Python's default."""
    if wanted is not None:
        return multiprocessing.get_context(wanted) if isinstance(wanted, str) else wanted
    default = multiprocessing.get_context()
    # Unlike spawn, loky's way of starting does not run the user's script again.
    return default if can_fork and default.get_start_method() == "fork" else get_context("loky")


@contextmanager
def local_pool(context: Any, cores: int, blas_threads: int | None) -> Iterator[Executor]:
    """Start `cores` workers, and kill them afterwards, in the middle of a draw if need be."""
    if context.get_start_method() == "fork":  # as in PyMC: limiting BLAS is not safe after a fork
        blas_threads = None
    theirs, ours = multiprocessing.Pipe(duplex=False)
    with theirs, ours:
        pool = ProcessPoolExecutor(
            cores, context=context, initializer=_prepare, initargs=(theirs, ours, blas_threads)
        )
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)


def _prepare(lifeline: Connection, parents_end: Connection, blas_threads: int | None) -> None:
    # Collecting a forked parent's garbage is slow, and can wait for threads that were not forked.
    gc.freeze()
    # A terminal or a scheduler signals every process. The parent decides what that means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parents_end.close()
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()
    # Else a step that uses this generator would meet the same numbers in each forked worker.
    np.random.seed()  # noqa: NPY002
    if blas_threads:
        threadpool_limits(blas_threads)


def _exit_when_closed(lifeline: Connection) -> None:
    try:
        lifeline.recv()
    finally:
        os._exit(1)
