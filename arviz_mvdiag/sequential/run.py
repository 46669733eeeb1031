"""The loop: extend, check, and end for one of a few reasons."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from threadpoolctl import ThreadpoolController

from arviz_mvdiag.sequential.interrupts import Interrupts
from arviz_mvdiag.sequential.progress import Bar, Status
from arviz_mvdiag.sequential.record import Ending
from arviz_mvdiag.sequential.rule import Rule
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.sequential.schedule import Check, is_hopeless, next_length

# The default max_draws. Checking and building the trace each need a few copies of the draws.
MEMORY_BUDGET = 2**30
FEWEST_DRAWS = 1000
MOST_DRAWS = 1_000_000


def default_max_draws(bytes_per_draw: int) -> int:
    """As many draws per chain as fit the budget, but no fewer than ``pm.sample`` would make."""
    return min(max(MEMORY_BUDGET // bytes_per_draw, FEWEST_DRAWS), MOST_DRAWS)


@dataclass
class Run:
    """One run of a sampler against a rule, and how it went."""

    rule: Rule
    requested_max_draws: int | None
    max_seconds: float
    bar: Bar

    interrupts: Interrupts = field(default_factory=Interrupts, init=False)
    checks: list[Check] = field(default_factory=list, init=False)
    ended: Ending = field(default="interrupted", init=False)
    error: BaseException | None = field(default=None, init=False)
    draws: int = field(default=0, init=False)
    _deadline: float = field(default=math.inf, init=False)
    _blas: ThreadpoolController = field(default_factory=ThreadpoolController, init=False)

    def drive(self, sampler: Sampler) -> int:
        """Sample to the end and return the draws to keep. An error is kept, not raised."""
        self.rule.rehearse(sampler)
        self.sampler = sampler
        wanted = self.requested_max_draws or default_max_draws(sampler.bytes_per_draw)
        self.max_draws = int(min(wanted, sampler.capacity))
        try:
            self._attempt(self._sample)
            sampler.stop()
            self._settle()
        finally:
            self.bar.close(self._status(self.draws))
        return self.draws

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            with self.interrupts.allowed():
                work()
        except BaseException as error:
            if self.interrupts.seen or isinstance(error, KeyboardInterrupt):
                self.ended = "interrupted"
            else:
                self.ended, self.error = "error", error

    def _sample(self) -> None:
        self.sampler.start(self.max_draws)
        self._deadline = time.monotonic() + self.max_seconds
        while (ending := self._extend_and_check()) is None:
            pass
        self.ended = ending

    def _extend_and_check(self) -> Ending | None:
        length = min(next_length(self.checks), self.max_draws)
        while self.sampler.draws < length:
            self.bar.show(self._status(self.sampler.draws))
            if self.interrupts.seen:
                return "interrupted"
            if (seconds := self._deadline - time.monotonic()) <= 0:
                return "max_seconds"
            self.sampler.advance(length, seconds)
        self._check(length)
        if self.checks[-1].stop:
            return "rule_met"
        if is_hopeless(self.checks):
            return "not_mixing"
        return "max_draws" if length == self.max_draws else None

    def _check(self, draws: int) -> None:
        # On matrices this small, BLAS threads lose more in waiting for a core than they gain.
        with self._blas.limit(limits=1, user_api="blas"):
            self.checks.append(self.rule.check(self.sampler, draws))

    def _settle(self) -> None:
        """Fix the length of the trace, and see that the last check describes it."""
        checked = self.checks[-1].draws if self.checks else 0
        # The sampler may have run past the check that ended the run.
        on_schedule = self.ended in ("rule_met", "not_mixing", "max_draws")
        self.draws = checked if on_schedule else self.sampler.draws
        if self.draws > checked and self.error is None:
            self._attempt(lambda: self._check(self.draws))

    def _status(self, draws: int) -> Status:
        check = self.checks[-1] if self.checks else None
        seconds = self._deadline - time.monotonic()
        if self.sampler.iterations < self.sampler.tune:
            return Status(True, self.sampler.iterations, self.sampler.tune, seconds, check)
        if check is not None and check.stop:
            return Status(False, draws, draws, seconds, check)
        forecast = check.draws_needed if check is not None else None
        total = max(forecast or 0, next_length(self.checks), draws)
        return Status(False, draws, min(total, self.max_draws), seconds, check)
