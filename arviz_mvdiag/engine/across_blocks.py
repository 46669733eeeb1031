"""Look for faults in directions that no one block of columns holds."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.alignment import aligned, is_worth_testing, stretch_means
from arviz_mvdiag.checks.directions import Halves
from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.persistence import parted_chains
from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.checks.slowness import DIRECTION_SHARE
from arviz_mvdiag.checks.views import View, factor_views
from arviz_mvdiag.engine.analysis import Analysis
from arviz_mvdiag.engine.combinations import Suspects, faults_of, placed
from arviz_mvdiag.engine.group import ColumnErrors
from arviz_mvdiag.engine.narrow import Steps, narrow_views, totals
from arviz_mvdiag.moments.basis import leading_columns
from arviz_mvdiag.moments.batch_sums import draws_in_batches
from arviz_mvdiag.moments.products import flattened

# Batches are too few to show a high ESS. A direction is slow if it takes this many of them to
# forget, as one with 60 effective draws does. One with 400 takes about 1.5.
_SLOW_BATCHES = 3


def faults_across_blocks(
    analysis: Analysis,
    errors: ColumnErrors,
    size: int,
    sound: NDArray,
    main: NDArray,
    steps: Sequence[Steps],
    floor: float,
) -> Iterator[Fault]:
    """From the batches of `errors`, which are sums of `size` draws, in the `sound` columns.

    Narrow directions are sought among the `main` columns, with the groups' `steps` if any.
    """
    trace = analysis.trace
    lengths, batches = trace.series_lengths, errors.batches
    chains = np.flatnonzero(counts := lengths // size)
    whole = Sample(batches if counts.all() else batches[chains], counts[chains])
    halves, draws = Halves(whole), draws_in_batches(lengths[chains], size, batches.shape[1])
    batch_steps = halves.even_steps()
    batch_steps *= sound
    damped, freed = factor_views(batch_steps, flattened(whole.values[:]), halves.is_even().ravel())
    views = [damped, *narrow_views(trace, main, analysis.kept, steps, batch_steps)]
    del batch_steps  # a quarter of the batches' size

    for fault, direction in _thin_faults(whole, sound, views):
        yield placed(fault, _leading(direction), chains[whole.long_chains])
    for view in views:
        wandering = partial(_wandering, view, sound)
        for fault, direction in parted_chains(whole.values[:], draws, wandering, len(views)):
            yield placed(fault, _leading(direction), chains)
    means = halves.even_means() * sound
    # `freed` is fitted to the even batches, so it can only choose directions for the odd ones.
    chosen = [view.wandering(means) for view in (*views, freed)]
    directions = np.vstack([*chosen, totals(trace, errors.sd * sound)], dtype=batches.dtype)
    if len(directions) and len(halves.chains):
        sample = halves.odd_sample(directions.T, len(directions))
        suspects = Suspects(sample, chains[halves.chains], list(map(_leading, directions)))
        yield from faults_of([suspects], min(floor, sample.size / _SLOW_BATCHES / DIRECTION_SHARE))


def _thin_faults(
    sample: Sample, sound: NDArray, views: Sequence[View]
) -> Iterator[tuple[Fault, NDArray]]:
    if is_worth_testing(sample, len(sound)):
        means = stretch_means(sample) * sound
        for view in views:
            if is_worth_testing(sample, (seen := view.of(means)).shape[2]):
                for fault, direction in aligned(seen, len(views)):
                    yield fault, view.back(direction[None])[0]


def _wandering(view: View, sound: NDArray, means: NDArray) -> NDArray:
    return view.wandering(means * sound)


def _leading(weights: NDArray) -> tuple[int, ...]:
    return tuple(leading_columns(weights**2).tolist())
