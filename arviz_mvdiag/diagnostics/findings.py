"""Faults, gathered by kind and put into words."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.rarity import MIN_VISITS
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.wording import counted, listing

_MOST_NAMED = 8


@dataclass(frozen=True)
class Finding:
    """One reason not to stop.

    Attributes
    ----------
    kind : str
        What was found, such as ``"divergences"`` or ``"slow_column"``. The guide lists them all.
    columns : tuple of str
        The labels of the columns concerned, worst first. Empty if it concerns the whole run.
    message : str
        The finding in words, with what to do.
    growth : float or None
        How many times longer the run should be; None if more draws will not help.
    """

    kind: str
    columns: tuple[str, ...]
    message: str
    growth: float | None


def _effective(ess: float) -> str:
    return counted(max(int(ess), 1), "effective draw")


# Causes come before their symptoms. Each takes the names, and the facts of the worst fault.
_MESSAGES: dict[str, Callable[..., str]] = {
    "never_accepted": lambda names, **_: (
        f"A step of the sampler never accepted a proposal for {names or 'some variable'}, in one "
        "chain or more. Check the starting values, and the scale of the proposals."
    ),
    "copied_chains": lambda names, chains, **_: (
        f"There are the same draws of {names} in {chains}. Give each chain its own seed; a custom "
        "PyMC step must take its random numbers from self.rng."
    ),
    "repeated_draws": lambda lag, **_: (
        f"The draws repeat themselves {lag:,} later, as when runs with the same seed are joined. "
        "Drop the repeat, and give each run its own seed."
    ),
    "stuck_chain": lambda names, chains, **_: (
        f"A chain is stuck: {names} never moved in {chains}. Check the starting values and the "
        "step method."
    ),
    "divergences": lambda count, share, limit, bfmi, **_: (
        f"There are {counted(count, 'divergence')}, in {100 * share:.2g}% of the draws, "
        + (
            f"past the limit of {100 * limit:g}%"
            if share > limit
            else f"with an E-BFMI of {bfmi:.2f}, which marks a funnel"
        )
        + ". The sampler is missing part of the posterior: reparameterise, or raise target_accept."
    ),
    "chains_disagree": lambda names, chains, lasting, **_: (
        f"The chains disagree about {names}: {chains} lies furthest from the rest. "
        + (
            "Each chain has settled in its own mode: reparameterise, or use a sampler that moves "
            "between modes."
            if lasting
            else "They may be in different modes, or mixing slowly."
        )
    ),
    "spreads_disagree": lambda names, chains, wider, **_: (
        f"The chains disagree about the spread of {names}: it is clearly "
        f"{'wider' if wider else 'narrower'} in {chains}. Some chain is missing part of the "
        "posterior, such as a tail or a funnel."
    ),
    "drift": lambda names, **_: (
        f"The draws of {names} drift, jump or halt along the run. Tune for longer or drop the "
        "early draws, and look at a trace plot."
    ),
    "excursion": lambda names, **_: (
        f"The draws of {names} lie far away for a short while. At the start that is warm-up, to be "
        "dropped; later it may be a mode that the run has barely found. Look at a trace plot."
    ),
    "low_bfmi": lambda bfmi, ess, needed, **_: (
        f"The E-BFMI is {bfmi:.2f}: the sampler moves slowly between the bulk and the tails, so "
        f"the energy has about {_effective(ess)} of the {needed:,} needed. Reparameterise, or draw "
        "more."
    ),
    "rare_event": lambda names, visits, **_: (
        f"Too rare to judge: {names} left its usual value in {counted(visits, 'spell')}, and "
        f"{MIN_VISITS} are needed. Draw more, say with atol how closely it matters, or leave it "
        "out with var_names."
    ),
    "slow_column": lambda names, ess, needed, **_: (
        f"Too slow: each column needs {needed:,.0f} effective draws, and the ESS of {names} is as "
        f"low as {max(int(ess), 1):,}."
    ),
    "slow_tail": lambda names, ess, needed, **_: (
        f"Too slow in the tails: each needs {needed:,.0f} effective draws, and the tail ESS of "
        f"{names} is as low as {max(int(ess), 1):,}."
    ),
    "slow_direction": lambda names, ess, needed, **_: (
        f"Barely explored: {names} has about {_effective(ess)} of the {needed:,.0f} that any one "
        "direction needs."
    ),
    "short_chains": lambda needed, **_: (
        f"The chains are too short to show whether they mix. Draw at least {needed} from each."
    ),
    "overstated_ess": lambda names, **_: (
        f"The run is too short to measure the slow correlation in {names} for so many columns at "
        "once, so the ESS is overstated. Draw more, or choose fewer with var_names."
    ),
    "faint_dimensions": lambda names, ess, **_: (
        "The ESS is flattered by faint dimensions, such as nonlinear Deterministics add. The main "
        f"ones, spanned by {names}, have an ESS of {int(ess):,}. Draw more, or choose the "
        "quantities of interest with var_names."
    ),
    "short_batches": lambda ess, **_: (
        f"This method overstates the ESS, which the default one puts at {int(ess):,}. Draw more, "
        "or use the default estimator."
    ),
    "unreachable_target": lambda names, why, **_: f"The target for {names} cannot be met: {why}.",
    "target": lambda names, worst, statistic, error, target, **_: (
        f"The target is not met for {names}: the {statistic} of {worst} is known to within "
        f"{error:.3g}, and {target:.3g} is asked for."
    ),
    "column_eps": lambda names, worst, eps, asked, **_: (
        f"On its own, eps is above {asked:g} for {names}: it is {eps:.3g} for {worst}."
    ),
    "low_ess": lambda ess, needed, **_: (
        f"The ESS is {int(ess):,}, below the minimum of {needed:,}."
    ),
    "few_draws": lambda draws, needed, **_: (
        f"There are {draws:,} draws, and the rule never stops before {needed:,}."
    ),
}


def findings_of(faults: Iterable[Fault], trace: Trace) -> tuple[Finding, ...]:
    """One finding for each kind of fault, with the greatest growth that any of that kind needs."""
    by_kind = defaultdict(list)
    for fault in faults:
        by_kind[fault.kind].append(fault)
    return tuple(_finding(by_kind[kind], trace) for kind in sorted(by_kind, key=[*_MESSAGES].index))


def _finding(faults: Sequence[Fault], trace: Trace) -> Finding:
    # Rounding lets copies of a column tie, whichever way their sums were formed.
    faults = sorted(
        faults, key=lambda f: (len(f.columns) > 1, -float(f"{f.severity:.6g}"), f.columns)
    )
    # Several combinations are most often one fault, so only the worst is named.
    combinations = [fault.columns for fault in faults if len(fault.columns) > 1][:1]
    named = [
        fault.columns
        for fault in faults
        if len(fault.columns) == 1 or fault.columns in combinations
    ]
    labels = [[trace.labels[column] for column in columns] for columns in dict.fromkeys(named)]
    names = [f"a combination of {listing(x)}" if x[1:] else x[0] for x in labels]
    growths = [fault.growth for fault in faults if fault.growth is not None]
    lasting = len(growths) < len(faults)
    facts: dict[str, Any] = dict(
        faults[0].facts, names=listing(names, _MOST_NAMED), lasting=lasting
    )
    facts["worst"] = names[0] if names else ""
    if "chains" in facts:
        facts["chains"] = listing(f"chain {trace.ticks()[0][at]}" for at in facts["chains"])
    columns = tuple(label for parts in labels for label in parts)
    message = _MESSAGES[faults[0].kind](**facts)
    return Finding(faults[0].kind, columns, message, None if lasting else float(max(growths)))
