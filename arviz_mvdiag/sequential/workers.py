"""Having blocks made: in this process, or on an executor that may lose them."""

import threading
import uuid
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future
from concurrent.futures import wait as wait_for
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property

import cloudpickle

from arviz_mvdiag.sequential.chain import Block, ChainState, Guard, Kernel

# A block that loses its worker this often is taken to be the cause.
ATTEMPTS = 3
# A cluster outlives a run, and may serve a few at once. Its workers keep this many models.
KEPT_KERNELS = 4

# The kernels of this process's own runs, which threads share and forked workers inherit.
_own: dict[str, Kernel] = {}
_received: deque[tuple[str, Kernel]] = deque(maxlen=KEPT_KERNELS)
_receiving = threading.Lock()


class InProcess:
    """Chains that take turns in the calling thread."""

    slots = 1

    def __init__(self, kernel: Kernel, guard: Guard) -> None:
        self._kernel, self._guard = kernel, guard
        self.busy: dict[int, Block] = {}

    def order(self, chain: int, state: ChainState, count: int, seconds: float) -> None:
        self.busy[chain] = self._kernel.advance(state, count, seconds, self._guard)

    def collect(self, seconds: float) -> dict[int, Block]:
        blocks, self.busy = self.busy, {}
        return blocks

    def close(self) -> None:
        pass


class OnExecutor:
    """Up to `slots` blocks at a time, on the executor that `open_executor` gives."""

    def __init__(
        self,
        kernel: Kernel,
        open_executor: Callable[[], AbstractContextManager[Executor]],
        slots: int,
    ) -> None:
        self._kernel, self._open_executor, self.slots = kernel, open_executor, slots
        self._key = uuid.uuid4().hex
        self._executor: Executor | None = None
        self._cleanup = ExitStack()
        self._needs_kernel: set[int] = set()
        self._losses: Counter[int] = Counter()
        self.busy: dict[int, Future[Block | None]] = {}

    def order(self, chain: int, state: ChainState, count: int, seconds: float) -> None:
        """Start on a block of this chain."""
        if self._executor is None:
            _own[self._key] = self._kernel
            self._executor = self._cleanup.enter_context(self._open_executor())
        # The model and its data travel only after a worker has said that it lacks them.
        pickled = self._pickled if chain in self._needs_kernel else None
        self._needs_kernel.discard(chain)
        try:
            future = self._executor.submit(_advance, self._key, pickled, state, count, seconds)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self.busy[chain] = future

    def collect(self, seconds: float) -> dict[int, Block]:
        """Wait for blocks. A chain that is no longer busy, yet has no block, must order again."""
        wait_for(self.busy.values(), seconds, FIRST_COMPLETED)
        blocks, broken = {}, False
        for chain in [chain for chain, future in self.busy.items() if future.done()]:
            try:
                block = self.busy.pop(chain).result()
            except (Exception, CancelledError) as error:
                broken |= isinstance(error, BrokenExecutor)
                self._losses[chain] += 1
                if self._losses[chain] >= ATTEMPTS:
                    blocks[chain] = Block({}, None, error)
                continue
            if block is None:
                self._needs_kernel.add(chain)
            else:
                blocks[chain], self._losses[chain] = block, 0
        if broken:
            self.close()
        return blocks

    def close(self) -> None:
        """Abandon the blocks in progress. The next order opens the executor again."""
        abandoned, self.busy, self._executor = self.busy, {}, None
        _own.pop(self._key, None)
        self._cleanup.close()
        for future in abandoned.values():
            future.cancel()

    @cached_property
    def _pickled(self) -> bytes:
        return cloudpickle.dumps(self._kernel)


def _advance(
    key: str, pickled: bytes | None, state: ChainState, count: int, seconds: float
) -> Block | None:
    """What a worker runs. It returns None if it needs the kernel and was not sent it."""
    with _receiving:
        kernel = _own.get(key) or dict(_received).get(key)
        if kernel is None:
            if pickled is None:
                return None
            kernel = cloudpickle.loads(pickled)
            _received.append((key, kernel))
    return kernel.advance(state, count, seconds)
