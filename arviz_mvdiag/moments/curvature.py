"""Tell nonlinear Deterministics from parameters that are merely correlated."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf
from scipy.special import ndtri

from arviz_mvdiag.moments.accumulator import Moments
from arviz_mvdiag.moments.rank import independent_columns

# The draws that are fitted: so many, and four more for each of a main column's three powers.
_DRAWS, _DRAWS_PER_COLUMN = 256, 12
# In so many draws, a normal column's own normal scores leave under 1% of its variance.
_SORTED = 1024
# A column is curved if they leave this share. Of a fitted value's scores, others leave under this.
_CURVED, _UNEXPLAINED_SCORE = 0.02, 0.04
# The other columns that are tried.
_TRIED = 16
# Of what a linear fit leaves, cubics leave 0 to 0.4 in fitted values, and over 0.7 in parameters.
_LEFT = 1 / 2


def straightened_sources(moments: Moments, columns: NDArray) -> NDArray:
    """Those `columns` that explain the rest once each is replaced by its normal scores.

    That undoes a link, however curved. All are returned if most are nearly normal as they are.
    """
    values = moments.some_draws(_SORTED).T[columns]
    values -= values.mean(axis=1, keepdims=True)
    ordered = np.sort(values)
    normal = ndtri((np.arange(values.shape[1]) + 1 / 2) / values.shape[1])
    squares = np.vecdot(values, values) * (normal @ normal) + 1e-300
    curved = 1 - (ordered @ normal) ** 2 / squares
    if 2 * np.count_nonzero(curved > _CURVED) < len(columns):
        return columns
    # Sources are straighter than their functions, so they go first.
    order = np.argsort(curved // _CURVED, kind="stable")
    scores = [normal[_middle_ranks(ordered[at], values[at])] for at in order]
    cov = np.atleast_2d(np.cov(scores)) + 1e-9 * np.eye(len(order))  # some may not have moved
    chosen, _ = independent_columns(cov, lambda: _UNEXPLAINED_SCORE * cov.diagonal())
    return np.sort(columns[order[chosen]])


def _middle_ranks(ordered: NDArray, values: NDArray) -> NDArray:
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) // 2


def are_functions(moments: Moments, columns: NDArray, corr: NDArray, share: float) -> bool:
    """Whether most `columns` are smooth functions of those that explain all but a `share`.

    A fitted value is a link of a linear predictor, and so may each main column be. So it is fitted
    by a sum of cubics in the main columns, and then by a cubic in that sum.
    """
    main, others = _divided(columns, corr, share)
    rows = moments.some_draws(_DRAWS + _DRAWS_PER_COLUMN * len(main))
    x, y = _standardised(rows[:, main]), rows[:, others[:: -(-len(others) // _TRIED)]]
    cubic = np.linalg.qr(np.column_stack([np.ones(len(x)), x, x * x, x * x * x]))[0]
    linear, left = _left(cubic[:, : 1 + len(main)], y), _left(cubic, y)
    fit = _standardised(y - left).T
    link = np.linalg.qr(_left(cubic, np.dstack([fit * fit, fit * fit * fit])))[0]
    left = _left(link, left.T[..., None])[..., 0].T
    spare = (len(x) - 3 * len(main) - 3) / (len(x) - len(main) - 1)  # degrees of freedom
    return bool(np.mean(left.var(axis=0) < _LEFT * spare * linear.var(axis=0)) > 1 / 2)


def _divided(columns: NDArray, corr: NDArray, share: float) -> list[NDArray]:
    """The main `columns` and the others, by a pivoted Cholesky that ignores their given order."""
    corr = corr.copy()
    np.fill_diagonal(corr, 1)  # all tie for the first pivot, which goes to the most central
    order = np.argsort(-(corr**2).sum(axis=0), kind="stable")
    _, pivots, rank, _ = dpstrf(corr[np.ix_(order, order)], tol=share)
    return np.split(columns[order[pivots - 1]], [min(rank, len(columns) - 1)])


def _left(axes: NDArray, values: NDArray) -> NDArray:
    """The residuals from orthonormal `axes`."""
    return values - axes @ (axes.mT @ values)


def _standardised(values: NDArray) -> NDArray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
