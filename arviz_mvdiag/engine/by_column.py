"""Each column on its own, and the series that are made from it, such as a quantile's indicator."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.variable import Variable
from arviz_mvdiag.engine.analysis import read_groups
from arviz_mvdiag.engine.examination import glance, heavy_tailed
from arviz_mvdiag.engine.group import ColumnErrors, ColumnGroup, Gathered
from arviz_mvdiag.engine.guards import check_varies, readable
from arviz_mvdiag.engine.partition import BLOCK_COLUMNS, in_blocks
from arviz_mvdiag.estimators.corrected import fewest_pairs, times_of_sums
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.moments.accumulator import kept_batch_size, series_of
from arviz_mvdiag.moments.batch_sums import regroup


class Columns(NamedTuple):
    """What the error bars of means need to know of every column of a trace."""

    errors: ColumnErrors
    varies: NDArray
    heavy: NDArray


class SeriesErrors(NamedTuple):
    """Of each series' mean, as in `ColumnErrors`. `se` is 0 for one that never changes."""

    se: NDArray
    dof: NDArray
    batches: NDArray


def measure_columns(trace: Trace, estimator: Estimator) -> tuple[Columns, list[Fault]]:
    """Each column on its own, and the faults that show at a glance."""

    def work(group: ColumnGroup) -> tuple:
        return (*_errors_of(group), group.varies, heavy_tailed(group)), glance(group)

    (*errors, varies, heavy), faults = _each_group(trace, estimator, work)
    check_varies(trace, varies)
    return Columns(ColumnErrors(*errors), varies, heavy), faults


def errors_of_series(values: NDArray, like: Trace, estimator: Estimator) -> SeriesErrors:
    """The errors of (..., chain, draw) `values` that were worked out from the draws of `like`."""
    if not estimator.is_default:
        trace = replace(like, variables=[Variable("series", np.moveaxis(values, (-2, -1), (0, 1)))])
        errors = ColumnErrors(*_each_group(trace, estimator, lambda g: (_errors_of(g), []))[0])
        return SeriesErrors(errors.se, errors.dof, errors.batches)
    # Only each series' own products are needed, so this spares the matrices of a `ColumnGroup`.
    lengths, rows = like.series_lengths, values.astype(float, "C").reshape(-1, *values.shape[-2:])
    chains, undrawn = np.nonzero(~like.drawn)
    rows[:, chains, undrawn] = 0
    rows -= rows.sum(axis=(1, 2), keepdims=True) / like.size
    rows[:, chains, undrawn] = 0
    sd = np.sqrt(np.vecdot(rows, rows).sum(axis=1) / (like.size - 1))
    rows /= np.where(sd > 0, sd, 1)[:, None, None]
    block = series_of(rows.transpose(1, 2, 0), like.ensemble)
    found = times_of_sums(block, 1, lengths, fewest_pairs(1), like.size)
    batches = regroup(block, kept_batch_size(lengths)).astype(np.float32)
    return SeriesErrors(sd * np.sqrt(found.times / like.size), found.dof, batches)


def _each_group(
    trace: Trace, estimator: Estimator, work: Callable[[ColumnGroup], tuple]
) -> tuple[list[NDArray], list[Fault]]:
    """The (..., column) arrays and the faults that `work` gives for each group, joined."""
    trace, whole, faults = readable(trace, estimator), Gathered(trace.width), []
    groups = in_blocks(np.arange(trace.width), BLOCK_COLUMNS if estimator.is_default else 1)
    parts = read_groups(trace, Scaling.of(trace), groups, estimator, work)
    for columns, (fields, found) in zip(groups, parts, strict=True):
        whole.add(columns, fields)
        faults += found
    return whole.fields, faults


def _errors_of(group: ColumnGroup) -> ColumnErrors:
    if group.estimator.is_default or not group.blocks:
        return group.errors
    (estimate,) = group.estimates
    ess = group.moments.draws / estimate.cov[0]
    return group.errors._replace(ess=ess, dof=np.array([estimate.matrix.dof]))
