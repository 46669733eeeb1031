"""The joint confidence region for the posterior means."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.analysis import Analysis, analyse
from arviz_mvdiag.diagnostics.mixing import warn_if_chains_disagree
from arviz_mvdiag.diagnostics.precision import log_ball_volume
from arviz_mvdiag.draws.loading import load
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
            point = point.to_dict()
        if isinstance(point, Mapping):
            point = [
                _look_up(point, *at) for at in zip(self.center.index, self._places, strict=True)
            ]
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


def _look_up(point: Mapping[str, Any], label: str, place: _Place) -> Any:
    if label in point:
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
        If the chains disagree.
    """
    check_precision(alpha=alpha)
    analysis = analyse(load(data, options), options)
    warn_if_chains_disagree(analysis)
    return region_of(analysis, alpha)


def region_of(analysis: Analysis, alpha: float) -> ConfidenceRegion:
    """The region of an analysis."""
    span, estimate = analysis.span, analysis.estimate
    critical = estimate.critical_value(alpha, span.p)
    if critical == np.inf:
        raise TooFewDrawsError(
            f"Too few draws for a region: the estimate has {estimate.dof:.0f} degrees of freedom "
            f"for {counted(span.p, 'column')}. Lower batch_size, draw more, or choose fewer "
            "quantities with var_names.",
            2 * int(span.trace.lengths.max()),
        )
    root = np.linalg.cholesky(estimate.cov * critical / span.trace.size)
    to_ball = np.linalg.solve(root, span.whitener[span.kept].T).T
    unit = span.units.unit[span.kept]
    log_volume = log_ball_volume(span.p) + np.log(unit).sum() - np.linalg.slogdet(to_ball)[1]
    kept = span.trace.take(span.kept).variables
    places = [_Place(v.name, v.shape, int(at)) for v in kept for at in v.positions]
    center = pd.Series(span.center, span.labels, name="mean")
    return ConfidenceRegion(center, alpha, log_volume, analysis.set_aside, unit, to_ball, places)
