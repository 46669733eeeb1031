"""Run the checks that need a group's draws, while they are in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.agreement import disagreements
from arviz_mvdiag.checks.copies import copied_chains, repeated_draws
from arviz_mvdiag.checks.excursions import PARTS, far_starts, far_visits
from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.glance import may_disagree
from arviz_mvdiag.checks.rarity import count_visits
from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.checks.slowness import DIRECTION_SHARE
from arviz_mvdiag.checks.stuck import stuck_chains
from arviz_mvdiag.checks.tails import Tails
from arviz_mvdiag.draws.variable import as_index
from arviz_mvdiag.engine.combinations import Suspects, combinations, faults_of
from arviz_mvdiag.engine.dimensions import Dimensions, judged_dimensions
from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.engine.narrow import Steps
from arviz_mvdiag.engine.partition import in_blocks
from arviz_mvdiag.moments.products import flattened

# A positive column that comes this near to 1 and never passes it is taken to be bounded by it.
_NEAR_ONE = 0.01


class ColumnMixing(NamedTuple):
    """For each column: the ESS of its grades and of its worse tail, and what `checks` count."""

    graded_ess: NDArray
    tail_ess: NDArray
    heavy: NDArray
    visits: NDArray
    unseen: NDArray  # NaN unless it is kept
    far_score: NDArray
    far_parts: NDArray


class Examination(NamedTuple):
    """One group's part of a verdict. Columns are given by their position in the selection."""

    batch_size: int  # of the batches in the group's `errors`
    mixing: ColumnMixing
    faults: list[Fault]  # of single columns
    thin_faults: list[Fault]
    suspects: list[Suspects]
    blocks: list[tuple[Dimensions, Dimensions]]  # as `judged_dimensions` gives them
    steps: Steps | None


def examine(group: ColumnGroup, floor: float) -> Examination:
    """For columns that each need an ESS of `floor`."""
    faults, width = _repeats(group), len(group.columns)
    figures = (np.full(width, fill) for fill in (np.inf, np.inf, False, np.nan, np.nan, 0.0))
    mixing = ColumnMixing._make([*figures, np.zeros((PARTS, width), bool)])
    sums = flattened(group.moments.sums)
    for columns, sample in _samples(group):
        tails, extremes = Tails.of(sample), group.moments.extremes[:, columns]
        batches = group.errors.batches[..., columns]
        far = far_visits(tails, extremes, batches)
        visits = count_visits(sample, np.ptp(extremes, axis=0), sums[:, columns], sums[:, -1])
        # A column that moves only by rounding has no tails or events of its own.
        real = group.varies[columns]
        found = [*_chain_faults(sample), *copied_chains(sample)]
        found += [fault for fault in far_starts(tails, batches) if real[fault.columns]]
        faults += _placed(found, group.columns[columns])
        mixing.graded_ess[columns] = sample.effective_sizes[0]
        mixing.tail_ess[columns] = sample.effective_sizes[1:].min(axis=0)
        mixing.heavy[columns] = _heavy(group, columns, tails)
        mixing.visits[columns[real]] = visits[real]
        mixing.far_score[columns], mixing.far_parts[:, columns] = far.score * real, far.parts & real
    blocks = []
    for basis, estimate in zip(group.blocks, group.estimates, strict=True):
        mixing.unseen[basis.kept] = group.spread_out(group.times.unseen, 0)[basis.kept]
        blocks.append(judged_dimensions(group, basis, estimate, mixing.heavy, mixing.graded_ess))
    explained = _named_by(faults, group.columns) | (mixing.graded_ess < DIRECTION_SHARE * floor)
    explained |= mixing.far_score > 1
    batch_size, (thin, suspects) = group.moments.plan.batch_size, combinations(group, explained)
    return Examination(
        batch_size,
        mixing,
        faults,
        thin,
        suspects,
        blocks,
        Steps.of(group),
    )


def glance(group: ColumnGroup) -> list[Fault]:
    """Copied chains, and those that disagree, at little cost to a sound run."""
    whiteners, faults = [basis.whitener for basis in group.blocks], _repeats(group)
    suspect = len(group.moving) and may_disagree(group.sample(), whiteners)
    for columns, sample in _samples(group):
        found = chain(copied_chains(sample), _chain_faults(sample) if suspect else ())
        faults += _placed(found, group.columns[columns])
    if suspect:
        thin, suspects = combinations(group, _named_by(faults, group.columns))
        faults += [*thin, *faults_of(suspects, 0)]
    return faults


def heavy_tailed(group: ColumnGroup) -> NDArray:
    """Whether each column's mean has no standard error."""
    heavy = np.zeros(len(group.columns), bool)
    for columns, sample in _samples(group):
        heavy[columns] = _heavy(group, columns, Tails.of(sample))
    return heavy


def _heavy(group: ColumnGroup, columns: NDArray, tails: Tails) -> NDArray:
    """A small probability has a long tail too, but a bounded one."""
    least, greatest = group.errors.least[columns], group.errors.greatest[columns]
    is_probability = (least >= 0) & (greatest > _NEAR_ONE) & (greatest <= 1)
    return tails.heavy() & group.varies[columns] & ~is_probability


def _samples(group: ColumnGroup) -> Iterator[tuple[NDArray, Sample]]:
    """The moving columns, a few at a time."""
    for columns in in_blocks(group.moving, group.sample().series_at_once):
        yield columns, group.sample(as_index(columns))


def _repeats(group: ColumnGroup) -> list[Fault]:
    return list(repeated_draws(group.sample(), group.moments.head[:, :-1]))


def _chain_faults(sample: Sample) -> Iterator[Fault]:
    return chain(stuck_chains(sample), disagreements(sample))


def _placed(faults: Iterable[Fault], positions: NDArray) -> list[Fault]:
    return [f._replace(columns=tuple(positions[list(f.columns)].tolist())) for f in faults]


def _named_by(faults: Iterable[Fault], columns: NDArray) -> NDArray:
    return np.isin(columns, [column for fault in faults for column in fault.columns])
