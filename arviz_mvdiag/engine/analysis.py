"""The one way from a trace to its estimates, with every guard on the way."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import computed, scan
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.thinned import Thinned
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.group import ColumnErrors, ColumnGroup, Gathered
from arviz_mvdiag.engine.guards import (
    check_support,
    check_varies,
    naming_bad_values,
    readable,
    too_many_dimensions,
)
from arviz_mvdiag.engine.partition import in_blocks, partition, whitened_widths
from arviz_mvdiag.estimators.estimate import Estimate
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.moments.accumulator import SAMPLE_SIZE, Accumulator, Moments, Plan
from arviz_mvdiag.moments.basis import Basis

# A larger sample, as thousands of short chains have, is read again from memory rather than kept.
_SAMPLE_BYTES = 2**25


class Outcome(NamedTuple):
    """What is kept of a group of columns. Positions are those in the selection."""

    varying: NDArray
    kept: list[NDArray]  # in each block
    log_dets: list[float]  # of each block's whitened Sigma, per dimension
    batch_sizes: list[int | None]
    examined: Any  # what the caller's `examine` made of the group
    columns: NDArray
    errors: ColumnErrors | None

    @classmethod
    def of(
        cls, group: ColumnGroup, examine: Callable[[ColumnGroup], Any], errors: bool
    ) -> "Outcome":
        """Reduce a group to arrays that grow only with its width."""
        return cls(
            group.columns[group.varies],
            [group.columns[basis.kept] for basis in group.blocks],
            [estimate.log_det for estimate in group.estimates],
            [estimate.batch_size for estimate in group.estimates],
            examine(group),
            group.columns,
            group.errors if errors else None,
        )


@dataclass(frozen=True, eq=False)
class Analysis:
    """The joint ESS of a trace. `group` is there if one group of columns made it.

    `errors` are there if every column was examined.
    """

    trace: Trace = field(repr=False)
    estimator: Estimator
    outcomes: list[Outcome]
    varying: NDArray
    group: ColumnGroup | None
    errors: ColumnErrors | None

    @classmethod
    def of(
        cls,
        trace: Trace,
        group: ColumnGroup | None,
        examine: Callable[[ColumnGroup], Any],
        every_column: bool,
        others: Iterable[Outcome] = (),
        redundant: Sequence[int] | NDArray = (),
    ) -> "Analysis":
        """From the one `group` that makes the joint ESS, if any, and the outcomes of `others`.

        `redundant` columns vary, though no outcome may say so.
        """
        moves = np.zeros(trace.width, bool)
        moves[np.array(redundant, int)] = True
        errors = Gathered(trace.width)

        def taken(outcome: Outcome) -> Outcome:
            moves[outcome.varying] = True
            if outcome.errors is not None:
                errors.add(outcome.columns, outcome.errors)
            return outcome._replace(errors=None)

        outcomes = list(map(taken, others))
        with naming_bad_values(trace):
            if group is not None:
                moves[group.columns[group.varies]] = True
            check_varies(trace, moves)
            if group is not None:
                check_support(trace, group, int(moves.sum()))
                outcomes.insert(0, taken(Outcome.of(group, examine, every_column)))
        estimator = Estimator() if group is None else group.estimator
        whole = ColumnErrors(*errors.fields) if every_column else None
        return cls(trace, estimator, outcomes, np.flatnonzero(moves), group, whole)

    @cached_property
    def blocks(self) -> list[NDArray]:
        """The columns kept in each block."""
        return [kept for outcome in self.outcomes for kept in outcome.kept]

    @cached_property
    def kept(self) -> NDArray:
        """The columns that carry the dimensions."""
        return np.sort(np.concatenate(self.blocks))

    @property
    def p(self) -> int:
        """The number of dimensions."""
        return len(self.kept)

    @cached_property
    def ess(self) -> float:
        """N (det Lambda / det Sigma)^(1/p), with both matrices taken as block diagonal."""
        log_dets = [log_det for outcome in self.outcomes for log_det in outcome.log_dets]
        total = sum(len(kept) * x for kept, x in zip(self.blocks, log_dets, strict=True))
        return float(self.trace.size * np.exp(-total / self.p))

    @property
    def batch_size(self) -> int | None:
        """The estimator's; of several blocks, the largest."""
        return max((size for o in self.outcomes for size in o.batch_sizes if size), default=None)

    @property
    def set_aside(self) -> dict[str, str]:
        """Why each column that is not kept was left out."""
        reasons = np.full(self.trace.width, "constant", object)
        reasons[self.varying] = "redundant"
        unused = np.setdiff1d(np.arange(self.trace.width), self.kept, assume_unique=True)
        return {self.trace.labels[at]: reasons[at] for at in unused} | self.trace.unusable

    @property
    def examined(self) -> list[Any]:
        """What `examine` made of each group."""
        return [outcome.examined for outcome in self.outcomes]

    @cached_property
    def joint(self) -> "Joint":
        """The matrices of an exact analysis."""
        assert self.group is not None
        (basis,), (estimate,) = self.group.blocks, self.group.estimates
        labels = [self.trace.labels[column] for column in self.kept]
        return Joint(basis, estimate, self.group.scaling.take(basis.kept), labels)


class Joint(NamedTuple):
    """`estimate` is Sigma of the draws as `basis` whitens them, so Lambda is the identity."""

    basis: Basis
    estimate: Estimate
    scaling: Scaling  # of the kept columns
    labels: list[str]

    @property
    def center(self) -> NDArray:
        """The mean of each kept column, in its own units."""
        return self.scaling.restore(self.basis.moments.mean[self.basis.kept])

    @property
    def sd(self) -> NDArray:
        """Its standard deviation."""
        return self.basis.sd * self.scaling.unit

    @property
    def standardised_cov(self) -> NDArray:
        """Sigma of the kept columns, each divided by its standard deviation."""
        return self.basis.colourer @ self.estimate.cov @ self.basis.colourer.T


def analyse(
    trace: Trace,
    estimator: Estimator,
    examine: Callable[[ColumnGroup], Any] = lambda group: None,
    *,
    exact: bool = False,
    every_column: bool = False,
    sample_size: int = SAMPLE_SIZE,
) -> Analysis:
    """Read the draws and estimate. `examine` sees each group of columns while it is in memory.

    An `exact` analysis is never made of blocks. Unless `every_column` is set, the redundant
    columns of a wide trace are not examined.
    """
    exact |= not estimator.is_default
    trace = readable(trace, estimator, trace.width if exact else 1)
    scaling = Scaling.of(trace)
    with naming_bad_values(trace):
        parts = partition(trace, scaling, exact)
    if exact and len(parts.joint) > 1:
        raise too_many_dimensions(trace, parts.dimensions, sum(map(len, parts.joint)))
    read = partial(read_groups, trace, scaling, sample_size=sample_size)
    outcome, group, others = partial(Outcome.of, examine=examine, errors=every_column), None, []
    if len(parts.joint) == 1:
        lags = every_column or estimator.is_default
        (group,) = read(parts.joint, estimator, lambda group: group, lags=lags, exact=exact)
    else:
        others.append(read(parts.joint, estimator, outcome))
    if every_column:
        others.append(read(in_blocks(parts.spare), Estimator(), outcome, joint=False))
    return Analysis.of(trace, group, examine, every_column, chain(*others), parts.redundant)


def read_groups(
    trace: Trace,
    scaling: Scaling,
    groups: Sequence[NDArray],
    estimator: Estimator,
    work: Callable[[ColumnGroup], Any],
    *,
    sample_size: int = SAMPLE_SIZE,
    lags: bool = True,
    joint: bool = True,
    exact: bool = False,
) -> Iterator[Any]:
    """The result of `work` on each group of columns. On Dask, the workers do it where they can."""
    on_workers = len(groups) > 1 and estimator.is_default
    lengths, width = trace.lengths, trace.width

    def scanned(columns: NDArray, whitened: int) -> Any:
        part, own = trace.take(columns), scaling.take(columns)
        plan = estimator.adapt(Plan.of(lengths, len(columns), trace.ensemble, sample_size), part)
        plan = plan if lags else replace(plan, depth=None)
        is_large = 8 * len(columns) * part.size // plan.stride > _SAMPLE_BYTES
        sample = Thinned(part, own, plan.stride) if is_large and not part.is_lazy else None

        def finish(chains: Iterable[Accumulator]) -> Any:
            moments = Moments.of(chains, lengths, sample)
            group = ColumnGroup(own, moments, estimator, width, joint, exact, whitened)
            return work(group) if on_workers else group

        return scan(part, own, partial(Accumulator.of, plan=plan), finish, 2 ** (plan.depth or 0))

    with naming_bad_values(trace):
        together = joint and len(groups) > 1
        widths = whitened_widths(trace, groups).tolist() if together else [0] * len(groups)
        each = zip(groups, widths, strict=True)
        results = computed(trace, [partial(scanned, *group) for group in each])
        if on_workers:
            yield from results
        else:  # all are read first, so that an error in `work` leaves no threads waiting
            for group in list(results):
                yield work(replace(group, source=(trace.take(group.columns), group.scaling)))
