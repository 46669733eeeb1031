"""From an examined trace to the verdict: gather every fault, decide, and only then word it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil, prod

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks import sampler, slowness
from arviz_mvdiag.checks.excursions import FarVisits, excursions
from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.rarity import rare_events
from arviz_mvdiag.diagnostics.efficiency import rhat_from_time
from arviz_mvdiag.diagnostics.findings import findings_of
from arviz_mvdiag.diagnostics.precision import achieved_eps, min_ess, target_rhat
from arviz_mvdiag.diagnostics.requirements import Requirements
from arviz_mvdiag.diagnostics.targets import Binding, missed_targets, tolerances
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.across_blocks import faults_across_blocks
from arviz_mvdiag.engine.analysis import Analysis, analyse
from arviz_mvdiag.engine.by_column import Columns, measure_columns
from arviz_mvdiag.engine.combinations import faults_of
from arviz_mvdiag.engine.dimensions import Dimensions, main_dimensions
from arviz_mvdiag.engine.error_bars import error_bars
from arviz_mvdiag.engine.examination import ColumnMixing, Examination, examine
from arviz_mvdiag.engine.group import ColumnErrors, ColumnGroup, Gathered
from arviz_mvdiag.engine.quantiles import wanted_quantiles, with_indicators
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.moments.sampler_sums import SamplerSums, sampler_sums


def examiner(asked: Requirements) -> Callable[[ColumnGroup], Examination]:
    """What a verdict needs done to each group of columns."""
    return partial(examine, floor=asked.min_column_ess)


@dataclass(frozen=True, eq=False)
class Decision:
    """`analysis` is of the `selected` trace and any quantiles' indicators, by an `examiner`."""

    selected: Trace
    analysis: Analysis
    asked: Requirements
    sums: SamplerSums

    @classmethod
    def of(
        cls,
        trace: Trace,
        asked: Requirements,
        estimator: Estimator,
        sums: SamplerSums | None = None,
    ) -> "Decision":
        """Read `trace`, and its sampler's statistics unless their `sums` are given."""
        judged = trace
        if asked.quantiles is not None:
            wanted = wanted_quantiles(trace, asked.quantiles)
            trace = trace.in_memory("quantiles")
            judged = with_indicators(trace, analyse(trace, Estimator()).kept, wanted)
        analysis = analyse(
            judged,
            estimator,
            examiner(asked),
            every_column=True,
            sample_size=asked.sample_size,
        )
        sums = sampler_sums(trace.sampler_stats(), {}) if sums is None else sums
        return cls(trace, analysis, asked, sums)

    def verdict(self) -> Verdict:
        """Stop if there is no fault of any kind."""
        analysis, asked, trace = self.analysis, self.asked, self.analysis.trace
        chains, p, slowest = len(trace.lengths), analysis.p, self._slowest
        missed, binding = self._targets()
        faults = [*self._mixing_faults(), *missed, *self._shortfalls()]
        # Where all is well, the draws needed are those at which the tightest requirement was met.
        growths = [
            self._needed / min(self._ess, trace.size),
            asked.min_column_ess / min(self.own_ess.min(), self.mixing.tail_ess.min()),
            self._each_needed / self.own_ess[slowest],
            binding.growth,
            min(1, slowness.SHORT * chains / trace.size),
            *(fault.growth for fault in faults if fault.growth is not None),
        ]
        hopeless, draws = any(fault.growth is None for fault in faults), trace.size / chains
        return Verdict(
            stop=not faults,
            ess=self._ess,
            min_ess=self._needed,
            rhat=rhat_from_time(trace.size / self._ess, draws),
            rhat_target=target_rhat(p, chains, asked.alpha, asked.eps),
            p=p,
            achieved_eps=achieved_eps(p, self._ess, asked.alpha),
            draws_needed=None if hopeless else ceil(draws * max(growths) - 1e-9),
            findings=findings_of(faults, trace),
            eps=float(asked.eps),
            alpha=float(asked.alpha),
            chains=chains,
            draws=int(draws),
            method=analysis.estimator.name,
            batch_size=analysis.batch_size,
            set_aside=analysis.set_aside,
            slowest=trace.labels[slowest],
            slowest_ess=float(self.own_ess[slowest]),
            divergences=sampler.divergences(self.sums),
            heavy_tailed=tuple(trace.labels[at] for at in np.flatnonzero(self.mixing.heavy)),
            blocks=len(analysis.blocks),
            binding=binding.quantity,
        )

    @cached_property
    def mixing(self) -> ColumnMixing:
        """Of every column."""
        mixing = Gathered(self.analysis.trace.width)
        for outcome in self.analysis.outcomes:
            mixing.add(outcome.columns, outcome.examined.mixing)
        return ColumnMixing(*mixing.fields)

    @cached_property
    def columns(self) -> Columns:
        """What the error bars need of every selected column."""
        analysis, width = self.analysis, self.selected.width
        if not analysis.estimator.is_default:
            return measure_columns(self.selected, analysis.estimator)[0]
        varies = np.isin(np.arange(width), analysis.varying)
        errors = ColumnErrors(*(field[..., :width] for field in self._errors))
        return Columns(errors, varies, self.mixing.heavy[:width])

    @property
    def _errors(self) -> ColumnErrors:
        assert self.analysis.errors is not None
        return self.analysis.errors

    @cached_property
    def own_ess(self) -> NDArray:
        """Of each column's mean, or of its grades if it has heavy tails."""
        return np.where(self.mixing.heavy, self.mixing.graded_ess, self._errors.ess)

    @cached_property
    def _slowest(self) -> int:
        """Single precision lets copies of a column tie, whichever way their sums were formed."""
        varying = self.analysis.varying
        return int(varying[self.own_ess[varying].astype(np.float32).argmin()])

    def _ess_of(self, blocks: list[Dimensions]) -> float:
        p = sum(len(block.columns) for block in blocks)
        return float(self.analysis.trace.size * np.exp(-sum(b.log_det for b in blocks) / p))

    @cached_property
    def _ess(self) -> float:
        return self._ess_of([every for part in self.analysis.examined for every, _ in part.blocks])

    @cached_property
    def _needed(self) -> int:
        return min_ess(self.analysis.p, self.asked.alpha, self.asked.eps)

    @cached_property
    def _each_needed(self) -> int:
        return min_ess(1, self.asked.alpha, self.asked.eps) if self.asked.each else 0

    def _mixing_faults(self) -> Iterator[Fault]:
        asked, mixing, trace = self.asked, self.mixing, self.analysis.trace
        examined, floor = self.analysis.examined, asked.min_column_ess
        yield from sampler.sampler_faults(
            self.sums, asked.max_divergent, asked.min_bfmi, self._needed
        )
        yield from self._frozen_elements()
        for part in examined:
            yield from part.faults + part.thin_faults
        yield from faults_of([each for part in examined for each in part.suspects], floor)
        yield from self._rare_events()
        yield from excursions(FarVisits(mixing.far_score, mixing.far_parts), trace.families)
        bulk = np.minimum(self.own_ess, mixing.graded_ess)
        yield from slowness.slow_columns(bulk, mixing.tail_ess, floor, len(trace.series_lengths))
        yield from slowness.short_chains(bulk.min(), trace.series_lengths)
        yield from slowness.hidden_correlation(mixing.unseen)
        main = main_dimensions([block for part in examined for block in part.blocks], trace.owners)
        columns = np.concatenate([block.columns for block in main])
        faint = columns if len(columns) < self.analysis.p else None
        yield from slowness.flattery(self._ess, self._ess_of(main), faint, self._needed)
        if len(self.analysis.blocks) > 1:
            yield from self._across_blocks(columns, bulk < slowness.DIRECTION_SHARE * floor)

    def _across_blocks(self, main: NDArray, slow: NDArray) -> Iterator[Fault]:
        """A column that is faulty by itself would taint every direction, so is left out."""
        examined, errors = self.analysis.examined, self._errors
        faulty = slow | (self.mixing.far_score > 1)
        faulty[[at for part in examined for fault in part.faults for at in fault.columns]] = True
        steps, size = [part.steps for part in examined if part.steps], examined[0].batch_size
        floor = self.asked.min_column_ess
        return faults_across_blocks(self.analysis, errors, size, ~faulty, main, steps, floor)

    def _frozen_elements(self) -> Iterator[Fault]:
        trace = self.analysis.trace
        constant = np.flatnonzero(self._errors.sd == 0)
        owners = [trace.variables[owner] for owner in trace.owners[constant]]
        # Only a continuous element must move: a discrete one may be certain.
        real = np.array([v.epsilon > 0 and v.width > 1 for v in owners], bool)
        widths = np.array([prod(variable.shape) for variable in owners])
        return sampler.frozen_elements(self.sums, constant[real], widths[real])

    def _rare_events(self) -> Iterator[Fault]:
        """Those that have an `atol` are judged by it."""
        trace, visits = self.analysis.trace, self.mixing.visits.copy()
        events = np.repeat([variable.is_event for variable in trace.variables], trace.widths)
        visits[events & (self._errors.sd == 0)] = 0
        visits[np.flatnonzero(np.isfinite(tolerances(self.selected, self.asked.atol)))] = np.nan
        batches = -(-trace.series_lengths // self.analysis.examined[0].batch_size)
        return rare_events(visits, trace.families, int(batches.sum()))

    def _shortfalls(self) -> Iterator[Fault]:
        asked, draws, needed = self.asked, self.analysis.trace.size, self._needed
        for at in self.analysis.varying[self.own_ess[self.analysis.varying] < self._each_needed]:
            growth = self._each_needed / self.own_ess[at]
            facts = {"eps": achieved_eps(1, self.own_ess[at], asked.alpha), "asked": asked.eps}
            yield Fault("column_eps", growth, (at,), growth, facts)
        if self._ess < needed:
            facts = {"ess": self._ess, "needed": needed}
            yield Fault("low_ess", needed / min(self._ess, draws), facts=facts)
        elif draws < needed:
            yield Fault("few_draws", needed / draws, facts={"draws": draws, "needed": needed})

    def _targets(self) -> tuple[list[Fault], Binding]:
        trace, asked = self.selected, self.asked
        if not (asked.atol or asked.rtol):
            return [], Binding("", 0)
        atol, rtol = tolerances(trace, asked.atol), tolerances(trace, asked.rtol)
        wanted, every = wanted_quantiles(trace, asked.quantiles), np.ones(trace.width, bool)
        bars, z = error_bars(
            trace, self.columns, every, wanted, asked.alpha, self.analysis.estimator
        )
        return missed_targets(trace, bars, z, self.columns.errors, atol, rtol)
