"""Put the most suspicious combinations of columns through the checks."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.agreement import disagreements
from arviz_mvdiag.checks.directions import MOST_DIRECTIONS, Halves, misshapen, wandering
from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.checks.slowness import slow_directions
from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.engine.partition import BLOCK_COLUMNS
from arviz_mvdiag.moments.basis import Basis, leading_columns


def faults_in_combinations(group: ColumnGroup, explained: NDArray, floor: float) -> Iterator[Fault]:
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
