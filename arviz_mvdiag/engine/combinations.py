"""Put the most suspicious combinations of columns through the checks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.agreement import disagreements
from arviz_mvdiag.checks.alignment import aligned, is_worth_testing, stretch_means
from arviz_mvdiag.checks.directions import MOST_DIRECTIONS, Halves, misshapen, wandering
from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.checks.slowness import slow_directions
from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.engine.partition import BLOCK_COLUMNS
from arviz_mvdiag.moments.basis import Basis


class Suspects(NamedTuple):
    """Some directions: their `sample` in these `chains`, and the columns that mostly make each."""

    sample: Sample
    chains: NDArray
    names: list[tuple[int, ...]]


def combinations(group: ColumnGroup, explained: NDArray) -> tuple[list[Fault], list[Suspects]]:
    """The thinly spread faults in each block, and its suspects.

    A column that is faulty by itself would taint every direction, so those are left out.
    """
    sample, blocks = group.sample(), -(-group.among // BLOCK_COLUMNS)
    faults, suspects = list[Fault](), list[Suspects]()
    for basis in group.blocks:
        if len(rest := basis.columns[~explained[basis.columns]]) > 1:
            basis = basis if len(rest) == len(basis.columns) else group.basis_of(rest)
            suspects += _suspects(Halves(sample), basis, group.columns, MOST_DIRECTIONS * blocks)
            faults += _thin_faults(sample, basis.main, group.columns, blocks)
    return faults, suspects


def _suspects(halves: Halves, basis: Basis, columns: NDArray, tested: int) -> Iterator[Suspects]:
    if basis.p == 1 or not (means := halves.even_means() @ basis.whitener).any():
        return
    directions, main = wandering(means), basis.main
    weights, leading = basis.whitener @ directions, basis.loadings(directions)
    if (grams := halves.even_grams(main.p)) is not None:
        axes = misshapen(main.whitener.T @ grams @ main.whitener)
        weights, leading = np.hstack([weights, main.whitener @ axes]), leading + main.loadings(axes)
    names = [tuple(columns[list(each)].tolist()) for each in leading]
    yield Suspects(halves.odd_sample(weights, tested), halves.chains, names)


def _thin_faults(sample: Sample, basis: Basis, columns: NDArray, tested: int) -> Iterator[Fault]:
    if is_worth_testing(sample, basis.p):
        for fault, direction in aligned(stretch_means(sample) @ basis.whitener, tested):
            (leading,) = basis.loadings(direction[:, None])
            yield placed(fault, tuple(columns[list(leading)].tolist()), sample.long_chains)


def placed(fault: Fault, columns: tuple[int, ...], chains: NDArray) -> Fault:
    """A direction's `fault`, given the `columns` that make it and the `chains` that were tested."""
    facts = dict(fault.facts)
    if "chains" in facts:
        facts["chains"] = chains[facts["chains"]]
    return fault._replace(columns=columns, facts=facts)


def faults_of(suspects: Sequence[Suspects], floor: float) -> Iterator[Fault]:
    """Those of many blocks are tested together, which costs little more than those of one."""
    series = [
        (each.sample.values[..., at], name)
        for each in suspects
        for at, name in enumerate(each.names)
    ]
    count = suspects[0].sample.series_at_once if suspects else 1
    for start in range(0, len(series), count):
        values, names = zip(*series[start : start + count], strict=True)
        sample = replace(suspects[0].sample, values=np.array(values).transpose(1, 2, 0))
        for fault in chain(disagreements(sample), slow_directions(sample, floor)):
            yield placed(fault, names[fault.columns[0]], suspects[0].chains)
