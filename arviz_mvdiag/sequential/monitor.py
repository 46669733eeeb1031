"""The stopping rule for draws that arrive block by block."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from arviz_mvdiag.diagnostics.analysis import (
    Analysis,
    conclude,
    profile_batches,
    profile_size,
)
from arviz_mvdiag.diagnostics.methods import is_default
from arviz_mvdiag.diagnostics.precision import min_ess, target_rhat
from arviz_mvdiag.diagnostics.screening import WIDE
from arviz_mvdiag.diagnostics.stopping import checked_analysis, judge
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.draws.appending import aligned, appended, with_categories
from arviz_mvdiag.draws.blocks import read_block
from arviz_mvdiag.draws.loading import check_width, load
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.units import PILOT_DRAWS, Units
from arviz_mvdiag.errors import (
    NothingVariesError,
    NotPositiveDefiniteError,
    OptionError,
    TooFewDrawsError,
)
from arviz_mvdiag.estimators.ladder import Ladder
from arviz_mvdiag.estimators.tally import MOST_COMPARED, Survey, Tally
from arviz_mvdiag.options import (
    Options,
    Quantiles,
    check_options,
    check_precision,
    shared_options,
)


@dataclass(frozen=True, eq=False)
class _Run:
    """The draws so far: all in `kept`, or else only the first few, with a `tally` of them all."""

    kept: Trace
    length: int
    tally: Tally | None = None


@shared_options
class Monitor:
    """The stopping rule for any sampler that hands over its draws in blocks.

    With the default estimator it keeps running sums, not draws: about ``2 log2(n)`` matrices of
    columns x columns, and a few hundred batch sums of each column. An update costs the new block,
    and beyond that only the logarithm of the draws seen. With `quantiles`, another `method`, a
    fixed `batch_size` or over 1,024 columns it keeps every draw, and each update reads them all.

    Parameters
    ----------
    eps, alpha : float, default 0.05
        As in `stopping_rule`.
    quantiles : sequence of float or mapping, optional
        As in `stopping_rule`.
    **options

    Attributes
    ----------
    verdict : Verdict or None
        What the last update returned.
    """

    def __init__(
        self,
        eps: float = 0.05,
        alpha: float = 0.05,
        *,
        quantiles: Quantiles = None,
        **options: Unpack[Options],
    ) -> None:
        check_precision(eps=eps, alpha=alpha)
        check_options(options)
        if "draw" in (options.get("coords") or {}):
            raise OptionError(
                "Monitor cannot select draws with coords: leave them out of its blocks."
            )
        self._eps, self._alpha, self._quantiles, self._options = eps, alpha, quantiles, options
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
            run = self._extended(self._load(new_draws))
        except TooFewDrawsError:  # the block is empty
            if self.verdict is None:
                raise
            return self.verdict
        try:
            verdict = judge(self._analyse(run), self._eps, self._alpha)
        except (TooFewDrawsError, NothingVariesError, NotPositiveDefiniteError) as error:
            verdict = self._too_early(run, error)
        self._run, self.verdict = run, verdict
        return verdict

    def _load(self, data: Any) -> Trace:
        chains = None if self._run is None else len(self._run.kept.lengths)
        block = load(data, self._options, chains).in_memory("Monitor.update")
        check_width(block)
        block.check_finite()
        return aligned(block, self._run.kept if self._run else None)

    def _extended(self, block: Trace) -> _Run:
        run = self._run
        if run is None or run.tally is None:
            kept = appended(run.kept if run else None, block)
            length = int(kept.lengths[0])
            summable = is_default(self._options) and self._quantiles is None and kept.width <= WIDE
            if not summable or length < PILOT_DRAWS:
                return _Run(kept, length)
            return _tallied(_Run(appended(None, kept.head(PILOT_DRAWS)), 0), kept)
        kept = with_categories(run.kept, block)
        if kept.width > run.kept.width:
            position = {label: at for at, label in enumerate(kept.labels)}
            positions = [*(position[label] for label in run.kept.labels), kept.width]
            run = _Run(kept, run.length, run.tally.widened(np.array(positions)))
        return _tallied(run, with_categories(block, kept))

    def _analyse(self, run: _Run) -> Analysis:
        if run.tally is None:
            return checked_analysis(run.kept, self._quantiles, self._options)
        whole = replace(run.kept, lengths=np.full_like(run.kept.lengths, run.length))
        survey = Survey.of([run.tally], apart=len(whole.lengths) <= MOST_COMPARED)
        return conclude(whole, Units.of(run.kept), survey, self._options)

    def _too_early(self, run: _Run, error: ValueError) -> Verdict:
        p, chains = run.kept.width, len(run.kept.lengths)
        needed = min_ess(p, self._alpha, self._eps)
        return Verdict(
            stop=False,
            ess=np.nan,
            min_ess=needed,
            rhat=np.nan,
            rhat_target=target_rhat(p, chains, self._alpha, self._eps),
            p=p,
            achieved_eps=np.nan,
            draws_needed=max(-(-needed // chains), getattr(error, "draws_needed", 2 * run.length)),
            reasons=(str(error),),
            eps=self._eps,
            alpha=self._alpha,
            chains=chains,
            draws=run.length,
            method=self._options.get("method", "corrected"),
            batch_size=None,
            set_aside={},
        )


@np.errstate(over="ignore", invalid="ignore")  # reported by name when the sums are judged
def _tallied(run: _Run, new: Trace) -> _Run:
    """Add `new` to the running sums, and merge them down to a bounded size."""
    pieces = [variable.values[:, : new.lengths[0]] for variable in new.variables]
    block = read_block(new.variables, pieces, Units.of(run.kept))
    size = profile_size(new.lengths + run.length)
    tally = Tally.of(block, run.length, size, size, None, len(block) <= MOST_COMPARED)
    ladder = (run.tally.ladder if run.tally else None) or Ladder()
    if run.tally:
        tally = replace(run.tally.coarsened(size), ladder=None) + tally
    ladder = ladder.extended(block).compacted(profile_batches(len(block)))
    return _Run(
        run.kept, run.length + block.shape[1], replace(tally.coarsened(size), ladder=ladder)
    )
