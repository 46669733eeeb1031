"""Signals that stop sampling, but cannot break the work of keeping the draws."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


class Interrupts:
    """Notes Ctrl-C and SIGTERM. They raise KeyboardInterrupt only where that is `allowed`."""

    def __init__(self) -> None:
        self.seen: set[int] = set()
        self._armed = False

    @property
    def terminated(self) -> bool:
        return signal.SIGTERM in self.seen

    @contextmanager
    def handled(self, sigterm: bool) -> Iterator[None]:
        """Take over Ctrl-C, unless the program has its own handler, and SIGTERM if asked to."""
        taken = []
        if threading.current_thread() is threading.main_thread():  # no other may
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                taken.append(signal.SIGINT)
            if sigterm and signal.getsignal(signal.SIGTERM) not in (signal.SIG_IGN, None):
                taken.append(signal.SIGTERM)
        with ExitStack() as restore:
            for number in taken:
                restore.callback(signal.signal, number, signal.signal(number, self._on_signal))
            yield

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Let one signal through, to code that may be slow and is safe to abandon."""
        try:
            self._armed = True
            yield
        except Exception as error:
            if self._armed:
                raise
            # Compiled code can turn the exception into another.
            raise KeyboardInterrupt from error
        finally:
            self._armed = False

    def _on_signal(self, number: int, _: object) -> None:
        self.seen.add(number)
        if self._armed:
            self._armed = False
            raise KeyboardInterrupt
