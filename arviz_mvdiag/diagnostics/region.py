"""The joint confidence region for the posterior means."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.figures import analyse_and_warn
from arviz_mvdiag.diagnostics.precision import log_ball_volume
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.analysis import Analysis
from arviz_mvdiag.errors import OptionError, TooFewDrawsError
from arviz_mvdiag.options import Options, check_precision, shared_options
from arviz_mvdiag.wording import counted, listing


class _Place(NamedTuple):
    """Where a column lies in a value of its variable."""

    name: str
    shape: tuple[int, ...]
    position: int


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceRegion:
    """An ellipsoid that holds the true posterior means with probability 1 - `alpha`.

    Attributes
    ----------
    center : Series
        The estimated means of the columns kept.
    alpha : float
        One minus the confidence level.
    log_volume : float
        The logarithm of `volume`, which stays in range when there are many columns.
    set_aside : dict
        ``"constant"`` or ``"redundant"``, for each column that was left out.
    """

    center: pd.Series
    alpha: float
    log_volume: float
    set_aside: dict[str, str]
    _unit: NDArray
    _to_ball: NDArray
    _places: list[_Place]

    @property
    def volume(self) -> float:
        """The volume, in the draws' own units. With many columns it may round to 0 or inf."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_volume))

    def contains(self, point: Any) -> bool:
        """Whether `point` lies in the region.

        Parameters
        ----------
        point : array_like or mapping
            A vector in the order of `center`, or a mapping from each variable's name to its value,
            or from each label of `center` to a number.

        Returns
        -------
        bool
        """
        if isinstance(point, pd.Series) and not isinstance(point.index, pd.RangeIndex):
            point = point.to_numpy() if point.index.equals(self.center.index) else dict(point)
        if isinstance(point, Mapping):
            labels = self.center.index
            columns = zip(labels, self._places, labels.duplicated(keep=False), strict=True)
            point = [_look_up(point, *column) for column in columns]
        vector = np.atleast_1d(np.asarray(point, float))
        if vector.shape != self.center.shape or np.isnan(vector).any():
            raise OptionError(
                f"point needs {counted(len(self.center), 'number')}, for "
                f"{listing(self.center.index)}, or a mapping by variable name."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            offset = (vector - self.center.to_numpy()) / self._unit @ self._to_ball
            return bool(offset @ offset <= 1)

    def __repr__(self) -> str:
        return (
            f"{100 * (1 - self.alpha):g}% confidence region for "
            f"{counted(len(self.center), 'mean')}, of volume "
            f"{Decimal(self.log_volume).exp():.3g}, centred on\n"
            f"{self.center.to_string(max_rows=20)}"
        )


def _look_up(point: Mapping[str, Any], label: str, place: _Place, repeated: bool) -> Any:
    if label in point:
        if repeated:
            raise OptionError(f"Several columns are labelled {label}: give {place.name!r} whole.")
        return np.asarray(point[label]).item()
    if place.name not in point:
        raise KeyError(f"point has no value for {place.name!r}.")
    value = np.asarray(point[place.name])
    if value.shape != place.shape:
        raise OptionError(f"point[{place.name!r}] needs shape {place.shape}, not {value.shape}.")
    return value.flat[place.position]


@shared_options
def confidence_region(
    data: Any, *, alpha: float = 0.05, **options: Unpack[Options]
) -> ConfidenceRegion:
    """The region in which the true posterior means lie, given the Monte Carlo error.

    It is not a credible region: it shrinks to a point as the run grows.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    alpha : float, default 0.05
        One minus the confidence level.
    **options

    Returns
    -------
    ConfidenceRegion

    Warns
    -----
    MixingWarning
        If the chains disagree or are copies.

    Notes
    -----
    The region is every mu with ``N (mean - mu)' Sigma^-1 (mean - mu)`` below the 1 - `alpha`
    quantile of Hotelling's T-squared, on the degrees of freedom of the estimate of Sigma [1]_.

    References
    ----------
    .. [1] Vats, Flegal and Jones (2019), Multivariate output analysis for Markov chain Monte Carlo.
    """
    check_precision(alpha=alpha)
    return _region_of(analyse_and_warn(load(data, options), options, exact=True), alpha)


def _region_of(analysis: Analysis, alpha: float) -> ConfidenceRegion:
    (basis, estimate, scaling, labels), trace = analysis.joint, analysis.trace
    critical = estimate.critical_value(alpha, basis.p)
    if critical == np.inf:
        raise TooFewDrawsError(
            f"Too few draws for a region: the estimate has {estimate.matrix.dof:.0f} degrees of "
            f"freedom for {counted(basis.p, 'column')}. Lower batch_size, draw more, or choose "
            "fewer quantities with var_names.",
            2 * int(trace.lengths.max()),
        )
    root = np.linalg.cholesky(estimate.cov * critical / trace.size)
    to_ball = np.linalg.solve(root, basis.whitener[basis.kept].T).T
    unit = scaling.unit
    log_volume = log_ball_volume(basis.p) + np.log(unit).sum() - np.linalg.slogdet(to_ball)[1]
    kept = trace.take(analysis.kept).variables
    places = [_Place(v.name, v.shape, int(at)) for v in kept for at in v.positions]
    center = pd.Series(analysis.joint.center, labels, name="mean")
    return ConfidenceRegion(center, alpha, log_volume, analysis.set_aside, unit, to_ball, places)
