"""What a check reports, and the error budget that the checks share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# The chance that one test of significance refuses a sound run, however many columns it has. About
# ten are made. Most use Bonferroni's bound, so together they refuse about 0.3% of sound runs.
FALSE_ALARMS = 0.001
# Trends get more, since warm-up that was left in is the commonest fault.
FALSE_TRENDS = 2 * FALSE_ALARMS
# The growth to ask for when the draws do not say how far there is to go.
DOUBLE = 2.0


class Fault(NamedTuple):
    """One reason not to stop, before it is put into words.

    `growth` is how many times longer the run should be, or None if more draws will not help.
    Several `columns` stand for a combination of them. `severity` orders the faults of a `kind`,
    and `facts` are the figures and chain numbers for its message.
    """

    kind: str
    growth: float | None
    columns: tuple[int, ...] = ()
    severity: float = 0.0
    facts: Mapping[str, Any] = {}
