"""The Monte Carlo error of each column's mean, taken alone.

Each gets its own batch size, so that a slow column is not hidden among fast ones.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.analysis import analyse, check_length, profile_size, survey_of
from arviz_mvdiag.diagnostics.methods import is_default
from arviz_mvdiag.diagnostics.span import column_moments, too_few_draws
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.units import Units
from arviz_mvdiag.estimators.corrected import fewest_pairs, marginals
from arviz_mvdiag.estimators.frames import Columns, Series
from arviz_mvdiag.options import Options

# Columns are read this many at a time, since only the diagonals of their products are wanted.
_AT_ONCE = 32


class StandardErrors(NamedTuple):
    """For each column. `batches` are its centred batch sums at unit length, or 0 if constant."""

    mean: NDArray
    se: NDArray
    dof: NDArray
    batches: NDArray


def standard_errors(trace: Trace, options: Options) -> StandardErrors:
    """The errors of all columns, constant and redundant ones included."""
    check_length(trace)
    groups = np.split(np.arange(trace.width), range(_AT_ONCE, trace.width, _AT_ONCE))
    parts = [_errors(trace.take(group), options) for group in groups]
    return StandardErrors(*map(np.concatenate, zip(*parts, strict=True)))


def _errors(trace: Trace, options: Options) -> StandardErrors:
    units = Units.of(trace)
    survey = survey_of(trace, units, {}, checked=False)
    mean, variance, floor = column_moments(trace, units, survey.gram[-1], survey.gram.diagonal())
    varying = np.flatnonzero(variance > floor)
    sd = np.sqrt(variance[varying] * trace.size / (trace.size - 1))
    frame = Series(Columns(mean, varying, sd).basis())
    if is_default(options):
        if trace.size - len(trace.lengths) < fewest_pairs(1, first=True):
            raise too_few_draws(trace, 1, 1)
        times, dof, _ = marginals(survey.levels(trace.lengths, frame, 1), trace.size, 1)
    else:
        estimates = [analyse(trace.take(column), options).estimate for column in varying[:, None]]
        times, dof = np.array([[e.cov.item(), e.dof] for e in estimates]).reshape(-1, 2).T

    batches = survey.batches(profile_size(trace.lengths))
    sums = batches.reshape(-1, trace.width + 1) @ frame.basis
    errors = StandardErrors(
        units.origin + units.unit * mean,
        np.zeros(trace.width),
        np.full(trace.width, np.inf),
        np.zeros((trace.width, len(sums))),
    )
    errors.se[varying] = units.unit[varying] * sd * np.sqrt(times / trace.size)
    errors.dof[varying] = dof
    errors.batches[varying] = (sums / (np.linalg.norm(sums, axis=0) + 1e-100)).T
    return errors
