"""The stopping rule for draws that arrive block by block."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arviz_mvdiag.checks.sampler import divergences
from arviz_mvdiag.diagnostics.decision import Decision, examiner
from arviz_mvdiag.diagnostics.findings import Finding
from arviz_mvdiag.diagnostics.precision import min_ess, target_rhat
from arviz_mvdiag.diagnostics.requirements import Requirements
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.draws.appending import aligned, appended, places, with_categories
from arviz_mvdiag.draws.blocks import read_block
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.draws.scaling import PILOT_DRAWS, Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.analysis import Analysis
from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.engine.guards import readable
from arviz_mvdiag.engine.partition import EXACT_DIMENSIONS
from arviz_mvdiag.errors import TOO_EARLY, OptionError, TooFewDrawsError
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.moments.accumulator import Accumulator, Moments, Plan
from arviz_mvdiag.moments.sampler_sums import SamplerSums, sampler_sums
from arviz_mvdiag.options import shared_options


@dataclass(frozen=True, eq=False)
class _Run:
    """The draws so far: all in `kept`, or else only the first few, with the `sums` of them all."""

    kept: Trace
    length: int
    sums: Accumulator | None = None


@shared_options
class Monitor:
    """The stopping rule for any sampler that hands over its draws in blocks.

    With the default estimator it keeps running sums, and a thinned sample of at most 16,384 draws.
    An update costs the new block, and beyond that only the logarithm of the draws seen. With
    `quantiles`, another `method`, a fixed `batch_size` or over 512 columns it keeps every draw,
    and each update reads them all.

    Parameters
    ----------
    eps, alpha : float, default 0.05
        As in `stopping_rule`.
    quantiles, min_column_ess, max_divergent, min_bfmi, each, atol, rtol : optional
        As in `stopping_rule`.
    **options

    Attributes
    ----------
    verdict : Verdict or None
        What the last update returned.
    """

    def __init__(
        self, eps: float = Requirements.eps, alpha: float = Requirements.alpha, **options: Any
    ) -> None:
        self._asked, self._options = Requirements.split(options | {"eps": eps, "alpha": alpha})
        self._estimator = Estimator.of(self._options)
        if "draw" in (options.get("coords") or {}):
            raise OptionError(
                "Monitor cannot select draws with coords: leave them out of its blocks."
            )
        self._sampler_sums: SamplerSums = {}
        self._run: _Run | None = None
        self.verdict: Verdict | None = None

    def update(self, new_draws: Any) -> Verdict:
        """Take the next draws of every chain, and judge all the draws so far.

        Parameters
        ----------
        new_draws : InferenceData, DataTree, Dataset, DataFrame, dict or array
            The same chains and variables as before, with any one number of draws in each chain.
            A block that is rejected with an error leaves the monitor as it was.

        Returns
        -------
        Verdict
            What `stopping_rule` would return. Where that would raise because the draws are still
            too few, this says to keep sampling, and its `ess` is NaN.
        """
        try:
            block = self._load(new_draws)
        except TooFewDrawsError:  # the block is empty
            if self.verdict is None:
                raise
            return self.verdict
        run, stats = self._extended(block), sampler_sums(block.sampler_stats(), self._sampler_sums)
        try:
            verdict = self._decide(run, stats).verdict()
        except TOO_EARLY as error:
            verdict = self._too_early(run, stats, error)
        self._run, self._sampler_sums, self.verdict = run, stats, verdict
        return verdict

    def _load(self, data: Any) -> Trace:
        chains = None if self._run is None else len(self._run.kept.lengths)
        block = load(data, self._options, chains).in_memory("Monitor.update")
        block.check_finite()
        return aligned(block, self._run.kept if self._run else None)

    def _extended(self, block: Trace) -> _Run:
        run = self._run
        if run is None or run.sums is None:
            kept = appended(run.kept if run else None, block)
            length = int(kept.lengths[0])
            summable = self._estimator.is_default and self._asked.quantiles is None
            if not summable or kept.width > EXACT_DIMENSIONS or length < PILOT_DRAWS:
                return _Run(kept, length)
            return self._summed(_Run(appended(None, kept.head(PILOT_DRAWS)), 0), kept)
        kept = with_categories(run.kept, block)
        if kept.width > run.kept.width:
            run = _Run(kept, run.length, run.sums.widened(places(run.kept, kept)))
        return self._summed(run, with_categories(block, kept))

    @np.errstate(over="ignore", invalid="ignore")  # reported by name when the sums are judged
    def _summed(self, run: _Run, new: Trace) -> _Run:
        pieces = [variable.values[:, : new.lengths[0]] for variable in new.variables]
        block = read_block(new.variables, pieces, Scaling.of(run.kept))
        plan = Plan.of(new.lengths + run.length, new.width, new.ensemble, self._asked.sample_size)
        sums = run.sums or Accumulator.of(block[:, :1], 0, replace(plan, depth=0))
        start = run.length or 1
        sums = sums.updated(block[:, start - run.length :], start, plan)
        return _Run(run.kept, run.length + block.shape[1], sums)

    def _decide(self, run: _Run, stats: SamplerSums) -> Decision:
        if run.sums is None:
            return Decision.of(run.kept, self._asked, self._estimator, stats)
        whole = replace(run.kept, lengths=np.full_like(run.kept.lengths, run.length))
        moments = Moments.of([run.sums], readable(whole, self._estimator).lengths)
        group = ColumnGroup(Scaling.of(run.kept), moments, self._estimator, whole.width)
        analysis = Analysis.of(whole, group, examiner(self._asked), every_column=True)
        return Decision(whole, analysis, self._asked, stats)

    def _too_early(self, run: _Run, stats: SamplerSums, error: ValueError) -> Verdict:
        p, chains, eps, alpha = (
            run.kept.width,
            len(run.kept.lengths),
            self._asked.eps,
            self._asked.alpha,
        )
        needed = min_ess(p, alpha, eps)
        length = max(-(-needed // chains), getattr(error, "draws_needed", 2 * run.length))
        return Verdict(
            stop=False,
            ess=np.nan,
            min_ess=needed,
            rhat=np.nan,
            rhat_target=target_rhat(p, chains, alpha, eps),
            p=p,
            achieved_eps=np.nan,
            draws_needed=length,
            findings=(Finding("too_early", (), str(error), length / run.length),),
            eps=eps,
            alpha=alpha,
            chains=chains,
            draws=run.length,
            method=self._estimator.name,
            batch_size=None,
            set_aside={},
            divergences=divergences(stats),
        )
