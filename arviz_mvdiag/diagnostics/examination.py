"""Run the checks that need a group's draws, while they are in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.agreement import disagreements
from arviz_mvdiag.checks.copies import copied_chains
from arviz_mvdiag.checks.directions import MOST_DIRECTIONS, Halves, misshapen, wandering
from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.glance import may_disagree
from arviz_mvdiag.checks.rarity import count_visits
from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.checks.slowness import DIRECTION_SHARE, slow_directions
from arviz_mvdiag.checks.stuck import stuck_chains
from arviz_mvdiag.checks.tails import Tails
from arviz_mvdiag.diagnostics.group import ColumnErrors, ColumnGroup
from arviz_mvdiag.diagnostics.partition import BLOCK_COLUMNS, in_blocks
from arviz_mvdiag.draws.blocks import as_index
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.moments.basis import Basis, leading_columns
from arviz_mvdiag.moments.products import flattened

# The values that are graded at once, to stay in the cache.
_VALUES_AT_ONCE = 2**18
# A positive column that comes this near to 1 and never passes it is taken to be bounded by it.
_NEAR_ONE = 0.01


class ColumnMixing(NamedTuple):
    """For each column: the ESS of its grades and of its worse tail, and what `checks` count."""

    graded_ess: NDArray
    tail_ess: NDArray
    heavy: NDArray
    visits: NDArray
    unseen: NDArray  # NaN unless it is kept


class Dimensions(NamedTuple):
    """Some kept `columns`, and the log determinant of their whitened Sigma."""

    columns: NDArray
    log_det: float


class Examination(NamedTuple):
    """One group's part of a verdict. Columns are given by their position in the selection."""

    columns: NDArray
    batch_size: int  # of the batches in `errors`
    errors: ColumnErrors
    mixing: ColumnMixing
    faults: list[Fault]
    judged: list[Dimensions]  # each block, with its heavy-tailed columns judged by their grades
    main: list[Dimensions]  # the same without faint dimensions


def examine(group: ColumnGroup, floor: float) -> Examination:
    """For columns that each need an ESS of `floor`."""
    faults, parts = list[Fault](), []
    reach, sums = np.ptp(group.moments.extremes, axis=0), flattened(group.moments.sums)
    for columns, sample in _samples(group):
        tails, errors = Tails.of(sample), flattened(group.errors.batches[..., columns]).T
        # A column that moves only by rounding has no tails or events of its own.
        real, ends = group.varies[columns], group.moments.extremes[:, columns]
        excursions = (fault for fault in tails.excursions(ends, errors) if real[fault.columns])
        found = chain(_chain_faults(sample), copied_chains(sample), excursions)
        faults += _placed(found, group.columns[columns])
        visits = count_visits(sample, reach[columns], sums[:, columns], sums[:, -1])
        level, *both = sample.effective_sizes
        parts.append(
            [
                level,
                np.minimum(*both),
                _heavy(group, columns, tails),
                np.where(real, visits, np.nan),
            ]
        )
    joined = np.hstack(parts) if parts else np.empty((4, 0))
    graded, tail, heavy, visits = map(group.spread_out, joined, (np.inf, np.inf, 0, np.nan))
    unseen = np.full(len(group.columns), np.nan)
    judged, main = [], []
    for basis, estimate in zip(group.blocks, group.estimates, strict=True):
        unseen[basis.kept] = group.spread_out(group.times.unseen, 0)[basis.kept]
        every, strong = _judged(group, basis, estimate.log_det, heavy > 0, graded)
        judged += every
        main += strong
    explained = _named_by(faults, group.columns) | (graded < DIRECTION_SHARE * floor)
    faults += _direction_faults(group, explained, floor)
    mixing = ColumnMixing(graded, tail, heavy > 0, visits, unseen)
    batch_size = group.moments.plan.batch_size
    return Examination(group.columns, batch_size, group.errors, mixing, faults, judged, main)


def glance(group: ColumnGroup) -> list[Fault]:
    """Copied chains, and those that disagree, at little cost to a sound run."""
    whole = group.sample()
    faults = _placed(copied_chains(group.sample(slice(-1))), group.columns)
    if len(group.moving) and may_disagree(whole, [basis.whitener for basis in group.blocks]):
        for columns, sample in _samples(group):
            faults += _placed(_chain_faults(sample), group.columns[columns])
        faults += _direction_faults(group, _named_by(faults, group.columns), 0)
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


def faults_across_blocks(batches: NDArray, counts: NDArray, floor: float) -> list[Fault]:
    """A slow factor spread over many blocks shows in the (chain, batch, column) batch sums.

    Each chain has `counts` complete batches.
    """
    chains = np.flatnonzero(counts)
    halves = Halves(Sample(batches if counts.all() else batches[chains], counts[chains]))
    if not (means := halves.even_means()).any():
        return []
    directions = wandering(means)
    sample = halves.odd_sample(directions, MOST_DIRECTIONS)
    # Batches are too few to show a higher ESS than a share of their number.
    floor = min(floor, sample.size)
    found = chain(disagreements(sample), slow_directions(sample, floor))
    names = [tuple(leading_columns(weights**2).tolist()) for weights in directions.T]
    return [_in_direction(fault, names, chains[halves.chains]) for fault in found]


def _samples(group: ColumnGroup) -> Iterator[tuple[NDArray, Sample]]:
    """The moving columns, a few at a time."""
    size = max(1, _VALUES_AT_ONCE // group.moments.sample[..., 0].size)
    for columns in in_blocks(group.moving, size):
        yield columns, group.sample(as_index(columns))


def _chain_faults(sample: Sample) -> Iterator[Fault]:
    return chain(stuck_chains(sample), disagreements(sample))


def _placed(faults: Iterable[Fault], positions: NDArray) -> list[Fault]:
    return [f._replace(columns=tuple(positions[list(f.columns)].tolist())) for f in faults]


def _named_by(faults: Iterable[Fault], columns: NDArray) -> NDArray:
    return np.isin(columns, [fault.columns[0] for fault in faults])


def _direction_faults(group: ColumnGroup, explained: NDArray, floor: float) -> Iterator[Fault]:
    """A column that is faulty by itself would taint every direction, so those are left out."""
    for basis in group.blocks:
        if len(rest := basis.columns[~explained[basis.columns]]) > 1:
            basis = basis if len(rest) == len(basis.columns) else group.basis_of(rest)
            yield from _faults_within(group, basis, floor)


def _faults_within(group: ColumnGroup, basis: Basis, floor: float) -> list[Fault]:
    halves = Halves(group.sample())
    if basis.p == 1 or not (means := halves.even_means() @ basis.whitener).any():
        return []
    directions, main = wandering(means), basis.main
    weights, loadings = basis.whitener @ directions, basis.loadings(directions)
    if (grams := halves.even_grams(main.p)) is not None:
        axes = misshapen(main.whitener.T @ grams @ main.whitener)
        weights, loadings = (
            np.hstack([weights, main.whitener @ axes]),
            loadings + main.loadings(axes),
        )
    sample = halves.odd_sample(weights, MOST_DIRECTIONS * -(-group.among // BLOCK_COLUMNS))
    found = chain(disagreements(sample), slow_directions(sample, floor))
    names = [tuple(group.columns[list(loading)].tolist()) for loading in loadings]
    return [_in_direction(fault, names, halves.chains) for fault in found]


def _in_direction(fault: Fault, names: list[tuple[int, ...]], chains: NDArray) -> Fault:
    facts = dict(fault.facts)
    if "chains" in facts:
        facts["chains"] = chains[facts["chains"]]
    return fault._replace(columns=names[fault.columns[0]], facts=facts)


def _judged(
    group: ColumnGroup, basis: Basis, log_det: float, heavy: NDArray, graded_ess: NDArray
) -> tuple[list[Dimensions], list[Dimensions]]:
    """A block's dimensions as the verdict counts them, with and without the faint ones.

    Those that only heavy-tailed columns span have no Sigma. Each counts as the mean of those
    columns' grades.
    """
    by_grades, light = [], basis.columns[~heavy[basis.columns]]
    if len(light) < len(basis.columns):
        wild, p = np.setdiff1d(basis.columns, light), basis.p
        time = float(np.log(group.moments.draws / graded_ess[wild].clip(max=1e300)).mean())
        if not len(light):
            return ([whole := Dimensions(group.columns[basis.kept], p * time)], [whole])
        basis = group.basis_of(light)
        log_det, count = group.estimator(basis, group.source).log_det, max(p - basis.p, 0)
        by_grades = [Dimensions(group.columns[wild[:count]], len(wild[:count]) * time)]
    main = basis.main
    main_log_det = log_det if main is basis else Estimator()(main, None).log_det
    return (
        [Dimensions(group.columns[basis.kept], basis.p * log_det), *by_grades],
        [Dimensions(group.columns[main.kept], main.p * main_log_det), *by_grades],
    )
