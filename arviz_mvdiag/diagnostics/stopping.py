"""The stopping rule of Vats, Flegal and Jones, guarded by the mixing checks."""

from dataclasses import replace
from math import ceil
from typing import Any, Unpack

from arviz_mvdiag.diagnostics.analysis import Analysis, analyse
from arviz_mvdiag.diagnostics.efficiency import rhat_from_time
from arviz_mvdiag.diagnostics.mixing import Fault, find_faults
from arviz_mvdiag.diagnostics.precision import achieved_eps, min_ess, target_rhat
from arviz_mvdiag.diagnostics.quantiles import indicators, probabilities_by_variable
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.options import Options, Quantiles, check_precision, shared_options


@shared_options
def stopping_rule(
    data: Any,
    *,
    eps: float = 0.05,
    alpha: float = 0.05,
    quantiles: Quantiles = None,
    **options: Unpack[Options],
) -> Verdict:
    """Whether the draws are enough to stop sampling and, if not, how many are needed.

    The answer is "stop" when the multivariate ESS and the number of draws have both reached
    `min_ess`, and no column or direction shows a mixing fault. It cannot prove that the chains
    have found the whole posterior, and it speaks only for the quantities selected.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    eps : float, default 0.05
        The Monte Carlo error to tolerate, relative to the posterior's spread.
    alpha : float, default 0.05
        One minus the confidence level.
    quantiles : sequence of float or mapping, optional
        Quantiles to judge together with the means, for all variables or by variable name.
    **options

    Returns
    -------
    Verdict
        True when sampling can stop. Print it to see what to do next.
    """
    check_precision(eps=eps, alpha=alpha)
    return judge(checked_analysis(load(data, options), quantiles, options), eps, alpha)


def checked_analysis(trace: Trace, quantiles: Quantiles, options: Options) -> Analysis:
    """The analysis that a verdict rests on."""
    if quantiles is not None:
        wanted = probabilities_by_variable(trace, quantiles)
        trace = trace.in_memory("quantiles")
        below = [v for _, v in indicators(trace.take(analyse(trace, {}).columns), wanted)]
        trace = replace(trace, variables=[*trace.variables, *below])
    return analyse(trace, options, checked=True)


def judge(analysis: Analysis, eps: float, alpha: float) -> Verdict:
    """The verdict on a checked analysis."""
    trace, p, ess = analysis.selected, analysis.span.p, analysis.ess
    chains, needed = len(trace.lengths), min_ess(p, alpha, eps)
    faults, column_ess = find_faults(analysis, needed)
    growth = needed / min(ess, trace.size)
    if ess < needed:
        faults.append(Fault(f"The ESS is {int(ess):,}, below the minimum of {needed:,}.", growth))
    elif trace.size < needed:
        reason = f"There are {trace.size:,} draws, and the rule never stops before {needed:,}."
        faults.append(Fault(reason, growth))
    growths = [growth, *(fault.growth for fault in faults if fault.growth is not None)]
    hopeless = any(fault.growth is None for fault in faults)
    draws = trace.size / chains
    return Verdict(
        stop=not faults,
        ess=ess,
        min_ess=needed,
        rhat=rhat_from_time(trace.size / ess, draws),
        rhat_target=target_rhat(p, chains, alpha, eps),
        p=p,
        achieved_eps=achieved_eps(p, ess, alpha),
        draws_needed=None if hopeless else ceil(draws * max(growths) - 1e-9),
        reasons=tuple(fault.reason for fault in faults),
        eps=eps,
        alpha=alpha,
        chains=chains,
        draws=int(draws),
        method=analysis.method,
        batch_size=analysis.estimate.batch_size,
        set_aside=analysis.set_aside,
        slowest=analysis.span.labels[column_ess.argmin()],
        slowest_ess=float(column_ess.min()),
    )
