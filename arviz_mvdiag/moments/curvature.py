"""Tell nonlinear Deterministics from parameters that are merely correlated."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf
from scipy.special import ndtri

from arviz_mvdiag.moments.accumulator import Moments

# The draws that are fitted: so many, and four more for each of a main column's three powers.
_DRAWS, _DRAWS_PER_COLUMN = 256, 12
# So many draws show a normal column's curved share to be under 1%.
_SORTED = 1024
# The other columns that are tried.
_TRIED = 16
# Of what a linear fit leaves, cubics leave 0 to 0.4 in fitted values, and over 0.7 in parameters.
_LEFT = 1 / 2


def curved_shares(moments: Moments, columns: NDArray) -> NDArray:
    """The share of each column's variance that is not linear in its own normal scores."""
    ordered = np.sort(moments.some_draws(_SORTED).T[columns])
    scores = ndtri((np.arange(ordered.shape[1]) + 1 / 2) / ordered.shape[1])
    ordered -= ordered.mean(axis=1, keepdims=True)
    return 1 - (ordered @ scores) ** 2 / (np.vecdot(ordered, ordered) * (scores @ scores) + 1e-300)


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
