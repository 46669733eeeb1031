"""Error bars for means and quantiles that hold jointly (Robertson, Flegal, Vats and Jones)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtrit

from arviz_mvdiag.checks.rarity import MIN_VISITS
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.by_column import Columns, SeriesErrors, errors_of_series
from arviz_mvdiag.engine.group import ColumnErrors
from arviz_mvdiag.engine.quantiles import SortedColumns, Wanted, quantile_of, sorted_columns
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.moments.products import flattened

_SIMULATIONS = 8192
# Past this many intervals, treating them as independent widens each by little and saves much time.
_MOST_SIMULATED = 1000
# The simulations must put this many past the critical value to place it.
_FEWEST_BEYOND = 40
# The slope of Q has relative variance 1 / (2 h phi n) and bias k h^2 / 6, with k = Q''' / Q'. Their
# sum is least at h^5 = 4.5 / (k^2 phi n). This allows for k = 4, nearly that of a Cauchy tail.
_BANDWIDTH = 0.3


class ErrorBars(NamedTuple):
    """A row for each mean, whose `probability` is 0, and for each quantile.

    The quantiles of a discrete column have NaN in place of their errors.
    """

    column: NDArray
    probability: NDArray
    estimate: NDArray
    mcse: NDArray
    lower: NDArray
    upper: NDArray

    def take(self, rows: NDArray) -> "ErrorBars":
        """Only these rows."""
        return ErrorBars(*(field[rows] for field in self))


def error_bars(
    trace: Trace,
    columns: Columns,
    averaged: NDArray,
    wanted: Wanted,
    alpha: float,
    estimator: Estimator,
) -> tuple[ErrorBars, float]:
    """Of the means that the mask `averaged` picks, and the quantiles `wanted` of each column.

    With them comes the number of standard errors that they would span in a long run.
    """
    errors, varying = columns.errors, np.flatnonzero(columns.varies)
    counts = np.array(list(map(len, wanted)))
    uncertain = np.flatnonzero(averaged & columns.varies & ~columns.heavy)
    shares: Iterable[tuple[SortedColumns, SeriesErrors]] = (
        (part, errors_of_series(part.below(), trace, estimator))
        for part in sorted_columns(trace, varying, wanted)
    )
    count = len(uncertain) + counts[varying].sum()
    level = (1 + (1 - alpha) ** (1 / max(count, 1))) / 2
    if 1 < count <= _MOST_SIMULATED and alpha * _SIMULATIONS >= _FEWEST_BEYOND:
        shares = list(shares)
        batches = [errors.batches[..., uncertain], *(share.batches for _, share in shares)]
        level = min(level, _simulated_level(flattened(np.dstack(batches)), alpha))

    means = mean_bars(trace, columns, level)
    parts = [means.take(averaged), *(_quantile_bars(*share, level) for share in shares)]
    parts += _constant_quantiles(means.take(~columns.varies & (counts > 0)), wanted)
    bars = ErrorBars(*map(np.concatenate, zip(*parts, strict=True)))
    return bars.take(np.lexsort((bars.probability, bars.column))), float(ndtri(level))


def _simulated_level(batches: NDArray, alpha: float) -> float:
    """The normal probability at the 1 - `alpha` quantile of the largest standardised error.

    Weighting the (batch, series) sums at random draws errors with their correlation, whatever its
    rank.
    """
    root = np.linalg.qr(batches / (np.linalg.norm(batches, axis=0) + 1e-30), mode="r")
    weights = np.random.default_rng(0).standard_normal((len(root), _SIMULATIONS), np.float32)
    largest = np.abs(np.transpose(root) @ weights).max(axis=0)
    return max(ndtr(float(np.quantile(largest, 1 - alpha))), 1 - alpha / 2)


def mean_bars(trace: Trace, columns: Columns, level: float) -> ErrorBars:
    """A run that has missed a long tail has both too small a mean and too small an error.

    So the interval reaches further towards the tail, by the Cornish-Fisher term for t statistics.
    """
    errors, heavy = columns.errors, columns.heavy
    multiple, se = stdtrit(errors.dof, level), errors.se
    lean = errors.skewness * (2 * multiple**2 + 1) / 6
    lower = np.maximum(errors.mean - se * (multiple - lean.clip(max=0)), errors.least)
    upper = np.minimum(errors.mean + se * (multiple + lean.clip(min=0)), errors.greatest)
    se[heavy] = np.inf
    lower[heavy] = np.where(errors.least[heavy] < 0, -np.inf, 0)
    upper[heavy] = np.where(errors.greatest[heavy] > 0, np.inf, 0)
    # An event of chance q is missed by n independent draws with probability exp(-n q). A few spells
    # do not show how long it can last, so n is that of the slowest column.
    if (rare := _is_rare_event(trace, errors)).any():
        one_spell = 1 / min(errors.ess.min(), trace.size)
        reach, mean = -np.log1p(-level) * one_spell * rare, errors.mean
        se[rare] = np.maximum(se[rare], one_spell)
        lower[rare] = np.minimum(lower, mean - reach * (mean > 1 / 2))[rare].clip(0)
        upper[rare] = np.maximum(upper, mean + reach * (mean < 1 / 2))[rare].clip(max=1)
    return ErrorBars(np.arange(len(se)), np.zeros(len(se)), errors.mean, se, lower, upper)


def _is_rare_event(trace: Trace, errors: ColumnErrors) -> NDArray:
    """Whether each column is seldom 0 or seldom 1, in a variable of events or whole numbers.

    Some samplers store events as floats, so they are also known by their values.
    """
    binary = np.isin(errors.least, (0, 1)) & np.isin(errors.greatest, (0, 1))
    whole = np.array([v.values.dtype.kind in "biu" for v in trace.variables])
    of_events = whole | np.logical_and.reduceat(binary, trace.offsets[:-1])
    of_events &= [variable.categories is None for variable in trace.variables]
    # The relative error of a frequency is one over the root of the spells behind it.
    seldom = np.minimum(errors.mean, 1 - errors.mean) <= np.sqrt(MIN_VISITS) * errors.se
    return of_events[trace.owners] & binary & seldom


def _constant_quantiles(means: ErrorBars, wanted: Wanted) -> Iterator[ErrorBars]:
    for column, value in zip(means.column, means.estimate, strict=True):
        probabilities = np.array(wanted[column])
        values = np.full(len(probabilities), value)
        yield ErrorBars(
            np.full(len(values), column), probabilities, values, 0 * values, values, values
        )


def _quantile_bars(part: SortedColumns, shares: SeriesErrors, level: float) -> ErrorBars:
    """Woodruff's interval: the error of the share below each quantile, read off the draws."""
    ordered, estimate, probability = part.sample.ordered, part.quantiles(), part.probabilities
    se, dof = shares.se.reshape(estimate.shape), shares.dof.reshape(estimate.shape)
    mcse, tail = quantile_errors(part, se), np.minimum(probability, 1 - probability)
    se = np.where(se > 0, se, tail)
    # A chain visits a tail in a few clusters. They make `se` noisier, and the share skewed except
    # on the arcsine scale.
    clusters = (tail / se) ** 2
    multiple = stdtrit(1 / (1 / dof + 1 / (2 * clusters + 1)), level)
    angle, reach = np.arcsin(np.sqrt(probability)), multiple * se / (2 * np.sqrt(tail - tail**2))
    lower, upper = (
        quantile_of(ordered, np.sin((angle + side).clip(0, np.pi / 2)) ** 2)
        for side in (-reach, reach)
    )
    # The run may not have reached far enough out, so that side leans past the draws, as means do.
    outwards = multiple * mcse * (1 + multiple * (0.5 - tail) / np.sqrt(clusters))
    lower = np.where(probability < 0.5, np.minimum(lower, estimate - outwards), lower)
    upper = np.where(probability > 0.5, np.maximum(upper, estimate + outwards), upper)
    lower[np.isinf(mcse)], upper[np.isinf(mcse)] = -np.inf, np.inf
    # All the clusters lie on one side of the true quantile with probability exp(-clusters).
    least, greatest = ordered[:, :1], ordered[:, -1:]
    inside = (clusters > -np.log1p(-level)) & np.isfinite(mcse)
    lower = np.maximum(lower, np.where(inside, least, -_ceiling(-least)))
    upper = np.minimum(upper, np.where(inside, greatest, _ceiling(greatest)))
    lower[np.isnan(mcse)] = upper[np.isnan(mcse)] = np.nan
    fields = np.broadcast_arrays(part.columns[:, None], probability, estimate, mcse, lower, upper)
    return ErrorBars(*(field.ravel() for field in fields))


def _ceiling(greatest: NDArray) -> NDArray:
    """The bound that draws seem to keep below: 0, or 1 as shares and correlations do, or none."""
    return np.where(greatest <= 0, 0, np.where((greatest > 0.5) & (greatest <= 1), 1, np.inf))


def quantile_errors(part: SortedColumns, se: NDArray) -> NDArray:
    """The errors `se` of the shares below the quantiles, over the density there.

    With z the normal score, 1 / density = Q'(z) / phi(z), and Q(z) is nearly straight, so its slope
    can be taken over a wide z +- h. A quantile with no draws beyond it has an infinite error, and
    one of a discrete column has none.
    """
    ordered, probability = part.sample.ordered, part.probabilities
    tail, z = np.minimum(probability, 1 - probability), ndtri(probability)
    phi, effective = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), (tail - tail**2) / (se**2 + 1e-300)
    h = (_BANDWIDTH / (phi * effective)) ** (1 / 5)
    low, high = (quantile_of(ordered, ndtr(z + side)) for side in (-h, h))
    beyond_the_draws = (se == 0) | (tail * ordered.shape[1] < 1)
    errors = np.where(beyond_the_draws, np.inf, se * (high - low) / (2 * h * phi))
    return np.where(part.sample.discrete[:, None], np.nan, errors)
