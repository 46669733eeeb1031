"""The progress bar, in a terminal or a notebook."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.theme import Theme

from arviz_mvdiag.sequential.schedule import Check

REFRESH_SECONDS = 0.2


@dataclass(frozen=True)
class Status:
    """Where a run stands. After tuning, ``total`` is a forecast."""

    tuning: bool
    done: int
    total: int
    seconds_allowed: float
    check: Check | None


class Bar:
    """One line with ESS against its target, the draws made and the time left."""

    def __init__(self, visible: bool, theme: object = None) -> None:
        self._visible = visible
        self._console = Console(theme=theme if isinstance(theme, Theme) else None)
        self._cleanup = ExitStack()
        self._draw: Callable[[Table], None] | None = None
        self._due = 0.0
        self._phase_began: dict[bool, tuple[float, int]] = {}

    def show(self, status: Status) -> None:
        """Redraw, unless that was done a moment ago."""
        now = time.monotonic()
        # Tuning and sampling go at different speeds.
        began, done_then = self._phase_began.setdefault(status.tuning, (now, status.done))
        if not self._visible or now < self._due:
            return
        self._due = now + REFRESH_SECONDS
        seconds = status.seconds_allowed
        if status.done > done_then:
            pace = (now - began) / (status.done - done_then)
            seconds = min(seconds, pace * (status.total - status.done))
        self._draw = self._draw or self._open()
        self._draw(_line(status, seconds))

    def close(self, status: Status) -> None:
        """Leave the final state on screen."""
        with self._cleanup:
            if self._draw is not None:
                self._draw(_line(status, math.inf))

    def _open(self) -> Callable[[Table], None]:
        if self._console.is_jupyter:
            # rich's own live display would need ipywidgets.
            from IPython.display import display

            return display(Table.grid(), display_id=True).update
        if not self._console.is_terminal:  # there rich leaves its one line unfinished
            self._cleanup.callback(self._console.line)
        live = self._cleanup.enter_context(Live(console=self._console, auto_refresh=False))
        return partial(live.update, refresh=True)


def _line(status: Status, seconds_left: float) -> Table:
    words = []
    if status.check is not None and (verdict := status.check.verdict) is not None:
        words.append(f"ESS {verdict.ess:,.0f} of {verdict.min_ess:,}")
        if not verdict.stop and verdict.draws_needed is None:
            words.append("mixing poorly")
    if status.tuning:
        words.append(f"tuning {status.done:,} of {status.total:,}")
    else:
        words.append(f"{status.done:,} draws")
    if math.isfinite(seconds_left):
        words.append(f"{timedelta(seconds=math.ceil(max(seconds_left, 0)))} left")
    line = Table.grid(padding=(0, 1))
    line.add_row(ProgressBar(max(status.total, 1), status.done, width=20), " | ".join(words))
    return line
