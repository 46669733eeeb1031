"""Where chains run: in turns in this process, or each in a process of its own."""

import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from arviz_mvdiag.sequential.chain import BLOCK_SECONDS, Block, Chain, StepState


class LocalPool:
    """Chains that take turns on one step."""

    def __init__(self) -> None:
        self._chains: list[tuple[Chain, StepState]] = []
        self._orders: deque[tuple[int, int]] = deque()

    def open(self, chains: Sequence[Chain]) -> None:
        self._chains = [(chain, StepState(chain.step)) for chain in chains]

    def order(self, index: int, count: int) -> None:
        self._orders.append((index, count))

    def collect(self) -> dict[int, Block]:
        index, count = self._orders.popleft()
        chain, state = self._chains[index]
        with state.in_use():
            return {index: chain.run(count)}

    def close(self) -> None:
        self._chains.clear()


class ProcessPool:
    """A process per chain, as in ``pm.sample``. Each sleeps until a block is ordered from it."""

    def __init__(self, context: Any, blas_threads: int | None) -> None:
        self._context = context
        self._blas_threads = blas_threads
        self._processes: list[multiprocessing.Process] = []
        self._pipes: list[Connection] = []
        self._busy: set[int] = set()

    def open(self, chains: Sequence[Chain]) -> None:
        forks = self._context.get_start_method() == "fork"
        for chain in chains:
            ours, theirs = self._context.Pipe()
            self._pipes.append(ours)
            # As in PyMC: limiting BLAS threads is not safe after a fork.
            job = (chain, None) if forks else (cloudpickle.dumps(chain), self._blas_threads)
            process = self._context.Process(target=_serve, args=(theirs, *job), daemon=True)
            self._processes.append(process)
            with theirs:
                process.start()

    def order(self, index: int, count: int) -> None:
        self._busy.add(index)
        # If the process has died, collect() says so.
        with suppress(ConnectionError):
            self._pipes[index].send(count)

    def collect(self) -> dict[int, Block]:
        ready = wait([self._pipes[index] for index in self._busy], BLOCK_SECONDS)
        done = {index for index in self._busy if self._pipes[index] in ready}
        self._busy -= done
        return {index: self._receive(index) for index in done}

    def close(self) -> None:
        started = [process for process in self._processes if process.pid is not None]
        for process in started:
            process.kill()
        for process in started:
            process.join()
        for pipe in self._pipes:
            pipe.close()

    def _receive(self, index: int) -> Block:
        try:
            return self._pipes[index].recv()
        except (EOFError, OSError):
            process = self._processes[index]
            process.join(timeout=1)
            message = f"The process of chain {index} died with exit code {process.exitcode}."
            return Block(error=RuntimeError(message))


def _serve(pipe: Connection, job: Chain | bytes, blas_threads: int | None) -> None:
    # Ctrl-C reaches every process in a terminal. The parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    chain = cloudpickle.loads(job) if isinstance(job, bytes) else job
    if blas_threads:
        threadpool_limits(blas_threads)
    while True:
        block = chain.run(pipe.recv())
        if block.error is not None:
            block.error = _portable(block.error)
        pipe.send(block)


def _exit_with_parent() -> None:
    """Leave no worker behind even if the parent is killed outright."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _portable(error: BaseException) -> BaseException:
    """The error in a form that survives the pipe, with its traceback as a note."""
    note = "In the chain's process:\n" + "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error
