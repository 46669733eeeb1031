"""Columns that stand still: in one chain, for a long stretch, or nearly all the time."""

from collections.abc import Iterator

import numpy as np

from arviz_mvdiag.diagnostics.checks.finding import Finding
from arviz_mvdiag.diagnostics.checks.profile import Profile
from arviz_mvdiag.estimators.shifts import FALSE_ALARMS
from arviz_mvdiag.wording import counted

# The separate visits that an event needs before its frequency can be judged.
MIN_VISITS = 20


def stuck_chains(profile: Profile) -> Iterator[Finding]:
    """A chain that never moves, where the others move too often for that to be chance."""
    moves = profile.moves
    if moves.all():
        return
    activity = moves.sum(axis=1) / np.maximum((moves > 0) @ profile.counts, 1)
    chance = np.where(moves == 0, (1 - activity[:, None]) ** profile.counts, 1)
    if len(stuck := np.flatnonzero(chance.min(axis=1) * moves.size < FALSE_ALARMS)):
        still = profile.name_chains(*np.flatnonzero(moves[stuck[0]] == 0))
        yield Finding(
            f"A chain is stuck: {{}} never moved in {still}, unlike in the others. "
            "Check the starting values and the step method.",
            None if moves[stuck[0]].max() >= MIN_VISITS else 2,
            tuple(stuck.tolist()),
            between_chains=True,
        )


def stuck_stretches(profile: Profile) -> Iterator[Finding]:
    """A column that halts for a tenth of a chain, and otherwise moves in nearly every batch."""
    long = np.maximum(profile.counts // 10, 8)
    if profile.size == 1 or not (profile.counts - profile.moves >= long).any():
        return
    at = np.arange(profile.inside.shape[1])
    last_move = np.maximum.accumulate(np.where(profile.moving | ~profile.inside, at, -1), axis=2)
    halts = (at - last_move).max(axis=2)
    halts *= halts >= long
    activity = profile.moves.sum(axis=1) / np.maximum(profile.counts.sum() - halts.sum(axis=1), 1)
    if len(halted := np.flatnonzero(halts.any(axis=1) & (activity > 0.9))):
        chain = halts[halted[0]].argmax()
        yield Finding(
            f"A chain got stuck: {{}} did not move for {halts[halted[0], chain] * profile.size:,} "
            f"draws of {profile.name_chains(chain)}. Look at a trace plot, and for divergences.",
            2,
            tuple(halted.tolist()),
        )


def rare_events(profile: Profile) -> Iterator[Finding]:
    """A column that leaves its usual value in only a few batches."""
    batches = profile.counts.sum()
    quiet = np.flatnonzero(profile.moves.sum(axis=1) < MIN_VISITS)
    if not len(quiet):
        return
    levels = profile.means[quiet][:, profile.inside]
    usual = np.sort(levels, axis=1)[:, batches // 2, None]
    unusual = profile.moving[quiet][:, profile.inside] | (np.abs(levels - usual) > 1e-9)
    visits = unusual.sum(axis=1)
    if (rare := visits < min(MIN_VISITS, batches / 4)).any():
        fewest = int(visits[rare].min())
        yield Finding(
            f"Too rare to judge: {{}} left its usual value in only {counted(fewest, 'spell')}, "
            f"and {MIN_VISITS} are needed. Draw more, or leave it out with var_names.",
            MIN_VISITS / max(fewest, 1),
            tuple(quiet[rare].tolist()),
        )
