"""The loop: extend, check, save, and end for one of a few reasons."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from arviz_mvdiag.draws.threads import one_blas_thread
from arviz_mvdiag.sequential.checkpoint import Checkpoint
from arviz_mvdiag.sequential.interrupts import Interrupts
from arviz_mvdiag.sequential.progress import Bar, Status
from arviz_mvdiag.sequential.record import Ending, record_text
from arviz_mvdiag.sequential.rule import Rule
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.sequential.schedule import Check, is_hopeless, next_length

# The default max_draws. Checking and saving each need a few copies of the draws.
MEMORY_BUDGET = 2**30
FEWEST_DRAWS = 1000
MOST_DRAWS = 1_000_000


def default_max_draws(bytes_per_draw: int) -> int:
    """As many draws per chain as fit the budget, but no fewer than ``pm.sample`` would make."""
    return min(max(MEMORY_BUDGET // bytes_per_draw, FEWEST_DRAWS), MOST_DRAWS)


@dataclass
class Run:
    """One run of a sampler against a rule, and how it went.

    A resumed run makes its checks from the start again, on the saved draws. It so comes to
    check and stop where an unbroken run under the present rule would.
    """

    sampler: Sampler
    rule: Rule
    max_draws: int
    max_seconds: float
    checkpoint: Checkpoint | None
    bar: Bar
    interrupts: Interrupts

    checks: list[Check] = field(default_factory=list, init=False)
    ended: Ending = field(default="running", init=False)
    error: BaseException | None = field(default=None, init=False)
    _deadline: float = field(default=math.inf, init=False)

    def drive(self) -> None:
        """Sample to the end. An error is kept, not raised."""
        self._attempt(self._sample)
        if self.ended in ("max_seconds", "interrupted", "error"):
            self._attempt(self.sampler.gather)
        self._attempt(self.sampler.stop)
        if not (self._is_judged or self.error or self.interrupts.terminated):
            self._attempt(lambda: self.checks.append(self._check(self.sampler.draws)))
        self._attempt(self._save)
        self._attempt(lambda: self.bar.close(self._status()))

    def record(self) -> str:
        """How the run has gone so far."""
        return record_text(self.ended, self.sampler.draws, self.checks, self.sampler.retuned)

    @property
    def _is_judged(self) -> bool:
        return self.sampler.draws == (self.checks[-1].draws if self.checks else 0)

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except KeyboardInterrupt:
            self.ended = "error" if self.error else "interrupted"
        except BaseException as error:
            self.ended, self.error = "error", self.error or error

    def _sample(self) -> None:
        saved = self.sampler.draws
        limit = saved if self._was_enough() else max(self.max_draws, saved)
        self.max_draws = self.sampler.allow(limit)
        length = min(next_length([]), self.max_draws)
        while self._extend(length):
            self.checks.append(self._check(length))
            ending = self._ending()
            if ending is None:
                length = min(next_length(self.checks), self.max_draws)
            elif length < saved:  # saved draws are never given up
                length = saved
            else:
                self.ended = ending
                return

    def _was_enough(self) -> bool:
        """Whether the rule holds on saved draws that may end between two scheduled checks."""
        saved = self.checkpoint and self.checkpoint.saved
        draws = self.sampler.draws
        return bool(saved and saved.judged and draws and self._check(draws).stop)

    def _extend(self, length: int) -> bool:
        """Bring every chain to this length, unless a signal or the clock ends the run first."""
        while not self.interrupts.seen:
            if self.sampler.draws >= length:
                return True
            self.bar.show(self._status())
            began = time.monotonic()
            self._deadline = min(self._deadline, began + self.max_seconds)
            if began >= self._deadline:
                self.ended = "max_seconds"
                return False
            try:
                self.sampler.advance(length, self._deadline - began)
            finally:
                self.sampler.seconds += time.monotonic() - began
            if self.checkpoint and self.checkpoint.is_due(self.sampler):
                self._save()
        self.ended = "interrupted"
        return False

    def _check(self, draws: int) -> Check:
        with one_blas_thread(), self.interrupts.allowed():
            return self.rule.check(self.sampler, draws)

    def _ending(self) -> Ending | None:
        if self.checks[-1].stop:
            return "rule_met"
        if is_hopeless(self.checks):
            verdict = self.checks[-1].verdict
            return "unreachable" if verdict is not None and verdict.unreachable else "not_mixing"
        return "max_draws" if self.checks[-1].draws == self.max_draws else None

    def _save(self) -> None:
        if self.checkpoint is not None:
            self.checkpoint.save(self.sampler, self.record(), self._is_judged)

    def _status(self) -> Status:
        check, draws = self.checks[-1] if self.checks else None, self.sampler.draws
        seconds = self._deadline - time.monotonic()
        if self.sampler.iterations < self.sampler.tune:
            return Status(True, self.sampler.iterations, self.sampler.tune, seconds, check)
        if check is not None and check.stop:
            return Status(False, draws, draws, seconds, check)
        forecast = check.draws_needed if check is not None else None
        total = max(forecast or 0, next_length(self.checks), draws)
        return Status(False, draws, min(total, self.max_draws), seconds, check)
