"""What a check reports, and the thresholds that several share."""

from dataclasses import dataclass

from numpy.typing import NDArray

from arviz_mvdiag.estimators.shifts import Shifts

# With fewer effective draws than this, a standard error is itself little better than a guess.
MIN_SERIES_ESS = 100
# Settled chains that differ by twice the critical t, a score of 4, will not meet by waiting.
_BEYOND_DOUBT = 4


@dataclass(frozen=True, eq=False)
class Finding:
    """A fault in some `series` of a profile, or `along` a whitened direction of its own.

    `sentence` has ``{}`` where their names go. `growth` is how many times longer the run should
    be, or None if more draws will not help.
    """

    sentence: str
    growth: float | None
    series: tuple[int, ...] = ()
    along: NDArray | None = None
    between_chains: bool = False


def failing(scores: NDArray) -> tuple[int, ...]:
    """The series that score over 1, worst first."""
    return tuple(sorted((scores > 1).nonzero()[0].tolist(), key=lambda at: -scores[at]))


def is_lasting(found: Shifts) -> NDArray:
    """Whether chains differ beyond doubt, and none has ever crossed over."""
    return found.settled & (found.apart > _BEYOND_DOUBT) & (found.moved <= 1)
