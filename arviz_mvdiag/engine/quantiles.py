"""Quantiles as means: a quantile is as precise as the share of draws that lie below it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.variable import Variable
from arviz_mvdiag.engine.partition import in_blocks
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.options import Quantiles, check_probabilities

# Columns are loaded from disk this many bytes at a time, and sorted a cache's worth at a time.
_LOADED_BYTES, _SORTED_BYTES = 2**28, 2**20


# The probabilities of the quantiles wanted of each column.
Wanted = list[tuple[float, ...]]


def wanted_quantiles(trace: Trace, quantiles: Quantiles) -> Wanted:
    """Those asked of all the columns, or by name."""
    if not isinstance(quantiles, Mapping):
        return [check_probabilities(() if quantiles is None else quantiles)] * trace.width
    wanted: Wanted = [()] * trace.width
    for name, given in quantiles.items():
        probabilities = check_probabilities(given)
        for column in trace.columns_named(name):
            wanted[column] = probabilities
    return wanted


def quantile_of(ordered: NDArray, probabilities: NDArray) -> NDArray:
    """As ``np.quantile``, for sorted (column, draw) values and (column, k) `probabilities`."""
    position = probabilities * (ordered.shape[1] - 1)
    below = position.astype(int)
    rows = np.arange(len(ordered))[:, None]
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, ordered.shape[1] - 1)]
    return low + (position - below) * (high - low)


def percentage(probability: float) -> str:
    """Such as ``2.5%``."""
    return f"{100 * probability:g}%"


class SortedColumns(NamedTuple):
    """All the draws of some `columns`, of each of which the same quantiles are wanted."""

    columns: NDArray
    probabilities: NDArray
    sample: Sample

    def quantiles(self) -> NDArray:
        """(column, probability)."""
        return quantile_of(self.sample.ordered, self.probabilities[None])

    @property
    def series(self) -> NDArray:
        """(column, chain, draw)."""
        return self.sample.series[..., : self.sample.values.shape[1]]

    def below(self) -> NDArray:
        """(column, probability, chain, draw): whether the draw is at or below the quantile."""
        return self.series[:, None] <= self.quantiles()[..., None, None]


def sorted_columns(trace: Trace, columns: NDArray, wanted: Wanted) -> Iterator[SortedColumns]:
    """Those of `columns` that have quantiles `wanted`, a few at a time."""
    alike = defaultdict(list)
    for column in columns.tolist():
        alike[wanted[column]].append(column)
    alike.pop((), None)
    for probabilities, chosen in alike.items():
        for many in in_blocks(np.array(chosen), max(1, _LOADED_BYTES // (8 * trace.size))):
            loaded = trace.take(many).trimmed().in_memory("quantiles")
            for few in in_blocks(np.arange(len(many)), max(1, _SORTED_BYTES // (8 * trace.size))):
                values = loaded.take(few).trimmed().array("quantiles")
                yield SortedColumns(
                    many[few], np.array(probabilities), Sample(values, trace.lengths)
                )


def check_continuous(trace: Trace, discrete: NDArray) -> None:
    """Raise if any columns are listed as `discrete`."""
    for column in discrete[:1]:
        name = trace.variables[trace.owners[column]].name
        raise DrawsError(
            f"{trace.labels[column]} is discrete, so its quantiles jump and have no Monte Carlo "
            "standard error. Name the continuous variables, as in quantiles={'mu': 0.975}, or "
            f"estimate a probability such as {name} <= 3 as a mean, with transform."
        )


def with_indicators(trace: Trace, columns: NDArray, wanted: Wanted) -> Trace:
    """`trace`, with a variable for each quantile of `columns` that says which draws lie below."""
    added = []
    for part in sorted_columns(trace, columns, wanted):
        check_continuous(trace, part.columns[part.sample.discrete])
        below = part.below()
        for (at, which), _ in np.ndenumerate(below[..., 0, 0]):
            label, share = trace.labels[part.columns[at]], percentage(part.probabilities[which])
            added.append(Variable(f"{label} ({share} quantile)", below[at, which]))
    return replace(trace, variables=[*trace.variables, *added])
