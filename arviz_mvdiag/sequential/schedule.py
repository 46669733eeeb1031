"""When to check next, and when to give up. Only the draws decide, so a seed fixes both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from arviz_mvdiag.diagnostics.verdict import Verdict

FIRST_CHECK = 32
MIN_GROWTH = 1.02
MAX_GROWTH = 2
EARLY_GROWTH = 16
# The forecast is noisy, and draws past the first length that would do are wasted.
SHARE_OF_FORECAST = 0.6
# A slow but sound sampler looks stuck at first. Bad signs count from this length on,
# and must last while the run grows by this factor.
GRACE_DRAWS = 1500
PATIENCE = 4
# A parameter that wanders without bound always seems to need just a longer run. It shows as
# only a handful of effective draws, however long the run is.
WANDERING_DRAWS = 30_000
HANDFUL = 5


@dataclass(frozen=True)
class Check:
    """What the rule said at one length. ``draws_needed`` is None if more draws will not help."""

    draws: int
    draws_needed: int | None
    reasons: tuple[str, ...]
    verdict: Verdict | None = None

    @property
    def stop(self) -> bool:
        return self.verdict is not None and self.verdict.stop


def next_length(checks: Sequence[Check]) -> int:
    """The draws per chain at which to check next."""
    if not checks:
        return FIRST_CHECK
    last = checks[-1]
    longest = MAX_GROWTH * last.draws
    if last.verdict is None or last.draws_needed is None:
        return longest
    gap = last.draws_needed - last.draws
    step = max(MIN_GROWTH * last.draws, last.draws + SHARE_OF_FORECAST * gap)
    # The rule never holds on fewer draws than its target, so checks before that can be sparse.
    leap = min(last.verdict.min_ess / last.verdict.chains, EARLY_GROWTH * last.draws)
    return math.ceil(max(min(step, longest), leap))


def is_hopeless(checks: Sequence[Check]) -> bool:
    """Whether more draws have looked useless for long enough to believe it."""
    last = checks[-1].verdict
    if last is not None and _wanders(last):
        return True
    streak = takewhile(lambda check: check.draws_needed is None, reversed(checks))
    lengths = [check.draws for check in streak if check.draws >= GRACE_DRAWS]
    return bool(lengths) and max(lengths) >= PATIENCE * min(lengths)


def _wanders(verdict: Verdict) -> bool:
    return verdict.draws >= WANDERING_DRAWS and verdict.slowest_ess < max(HANDFUL, verdict.chains)
