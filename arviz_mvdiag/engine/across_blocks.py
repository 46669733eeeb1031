"""Look for faults in directions that no one block of columns holds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.alignment import aligned, is_worth_testing, stretch_means
from arviz_mvdiag.checks.directions import Halves
from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.persistence import parted_chains
from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.checks.slowness import DIRECTION_SHARE
from arviz_mvdiag.checks.views import View, close_pairs, factor_views, narrow_sums, whitening
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.combinations import Suspects, faults_of, placed
from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.moments.basis import leading_columns
from arviz_mvdiag.moments.batch_sums import draws_in_batches

# Batches are too few to show a high ESS. A direction is slow if it takes this many of them to
# forget, as one with 60 effective draws does. One with 400 takes about 1.5.
_SLOW_BATCHES = 3
# Whitening p columns adds a quarter to the time where p^2 is this many times the draws, and takes
# 100 MB for this many columns.
_CHEAP_WHITENING, _MOST_WHITENED = 400, 2048
# Whitening by m steps keeps 1 - p / m of the evidence. These steps a column keep 1/5, and 1/3.
_FEWEST_STEPS, _MOST_STEPS = 1.25, 1.5
# Equally wide variables are combined element by element, if there are at most so many.
_MOST_ALIKE = 16


class Steps(NamedTuple):
    """The (step, column) changes between neighbouring draws of some standardised `columns`."""

    columns: NDArray
    values: NDArray

    @classmethod
    def of(cls, group: ColumnGroup) -> "Steps | None":
        """If `group` is one of several that can be whitened together."""
        moments, width = group.moments, len(group.columns) + group.beside
        if not group.beside or width > min(
            np.sqrt(_CHEAP_WHITENING * moments.draws), _MOST_WHITENED
        ):
            return None
        # Pairs of draws that share no draw say nothing of the batch sums that are tested.
        chains, seconds = np.nonzero(moments.sample[:, 1::2, -1])
        if len(chains) < _FEWEST_STEPS * width:
            return None
        chosen = np.linspace(
            0, len(chains) - 1, min(len(chains), int(_MOST_STEPS * width)), dtype=int
        )
        chains, firsts = chains[chosen], 2 * seconds[chosen]
        steps = moments.sample[chains, firsts + 1] - moments.sample[chains, firsts]
        sd = np.sqrt(moments.cov.diagonal()[group.moving])
        return cls(group.columns[group.moving], (steps[:, group.moving] / sd).astype(np.float32))


def faults_across_blocks(
    trace: Trace, batches: NDArray, size: int, main: NDArray, steps: Sequence[Steps], floor: float
) -> Iterator[Fault]:
    """From the (chain, batch, column) sums of `size` draws.

    Narrow directions are sought among the `main` columns, with the groups' `steps` if any.
    """
    lengths = trace.series_lengths
    chains = np.flatnonzero(counts := lengths // size)
    whole = Sample(batches if counts.all() else batches[chains], counts[chains])
    halves, draws = Halves(whole), draws_in_batches(lengths[chains], size, batches.shape[1])
    damped, freed = factor_views(batch_steps := halves.even_steps(), halves.even_rows())
    narrow = _narrow_view(
        trace, main[np.count_nonzero(batch_steps, axis=0)[main] > 0], steps, batch_steps
    )
    views = [damped, narrow] if narrow else [damped]
    for view in views:
        if is_worth_testing(whole, batches.shape[2]):
            for fault, direction in aligned(view.of(stretch_means(whole)), len(views)):
                yield placed(
                    fault, _leading(view.back(direction[None])[0]), chains[whole.long_chains]
                )
        for fault, direction in parted_chains(whole.values, draws, view.wandering, len(views)):
            yield placed(fault, _leading(direction), chains)
    means = halves.even_means()
    if len(directions := np.vstack([view.wandering(means) for view in (*views, freed)])):
        sample = halves.odd_sample(directions.T, len(directions))
        suspects = Suspects(sample, chains[halves.chains], list(map(_leading, directions)))
        yield from faults_of([suspects], min(floor, sample.size / _SLOW_BATCHES / DIRECTION_SHARE))


def _narrow_view(
    trace: Trace, columns: NDArray, steps: Sequence[Steps], batch_steps: NDArray
) -> View | None:
    """Of every narrow direction if possible, and otherwise of those in a few likely columns."""
    if len(columns) < 2:
        return None
    if not steps:
        return narrow_sums(batch_steps, [close_pairs(batch_steps, columns), *_same_elements(trace)])
    used = [np.isin(part.columns, columns) & part.values.any(axis=0) for part in steps]
    values = np.hstack(
        [part.values[:, at] for part, at in zip(steps, used, strict=True)], dtype=float
    )
    columns = np.concatenate([part.columns[at] for part, at in zip(steps, used, strict=True)])
    return whitening(values, columns, trace.width) if len(columns) else None


def _same_elements(trace: Trace) -> Iterator[NDArray]:
    """The (element, variable) columns of equally wide variables."""
    starts = defaultdict(list)
    for start, width in zip(trace.offsets, trace.widths, strict=False):
        starts[width].append(start)
    for width, alike in starts.items():
        if 1 < len(alike) <= _MOST_ALIKE:
            yield np.arange(width)[:, None] + alike


def _leading(weights: NDArray) -> tuple[int, ...]:
    return tuple(leading_columns(weights**2).tolist())
