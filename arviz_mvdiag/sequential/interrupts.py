"""Ctrl-C that stops sampling, but cannot break the work of saving the draws."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupts:
    """Raises KeyboardInterrupt once while ``armed``. At other times Ctrl-C is only noted."""

    def __init__(self) -> None:
        self.armed = True
        # Compiled code can swallow the exception, or turn it into another.
        self.seen = False

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Take over Ctrl-C, unless this thread cannot or the program has its own handler."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, self._on_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Let one Ctrl-C through."""
        try:
            self.armed = True
            yield
        finally:
            self.armed = False

    def _on_signal(self, *_: object) -> None:
        self.seen = True
        if self.armed:
            self.armed = False
            raise KeyboardInterrupt
