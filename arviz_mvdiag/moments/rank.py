"""Which columns carry a dimension of their own."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.moments.products import invert_lower
from arviz_mvdiag.moments.rounding import ARITHMETIC

# An earlier column is preferred while it has this share of the best unexplained variance.
_PREFERENCE = 0.01
# Pivots this far below their rounding can still be factored, so enough of them are always found.
_LENIENCE = 10
# A dimension with less than this share of its column's variance is a faint one.
FAINT = 1e-6


def independent_columns(
    cov: NDArray, floor: Callable[[], NDArray], highest_floor: float = np.inf
) -> tuple[NDArray, NDArray]:
    """Columns that span the rest up to rounding, in order, and a matrix that whitens them.

    `floor` gives the variance of each column's rounding. It is not called if a share of
    `highest_floor` of each variance would leave every column independent.
    """
    sd = np.sqrt(cov.diagonal())
    corr, everything = cov / sd / sd[:, None], np.arange(len(cov))
    try:
        inverse = invert_lower(np.linalg.cholesky(corr))
    except np.linalg.LinAlgError:
        inverse = np.full((1, len(cov)), 1 / ARITHMETIC)
    if (inverse**2).sum(axis=1).max() * highest_floor < 1:
        return everything, inverse.T / sd[:, None]
    shares = floor() / sd**2
    if (inverse**2 @ shares).max() < 1:
        return everything, inverse.T / sd[:, None]
    kept, inverse = _pivot(corr, shares, _PREFERENCE)
    if has_faint_dimensions(inverse):
        # Where dimensions fade away with no gap, pivots would make the count depend on the order
        # of the columns. Eigenvalues do not: count those that outweigh all the rounding together.
        scale = np.sqrt(shares)
        count = np.count_nonzero(np.linalg.eigvalsh(corr / scale / scale[:, None]) > len(corr))
        kept, inverse = _pivot(corr, shares / _LENIENCE, 1)
        kept, inverse = kept[:count], inverse[:count, :count]
    order = kept.argsort()
    return kept[order], (inverse.T / sd[kept, None])[order]


def has_faint_dimensions(whitener: NDArray) -> bool:
    """Whether the `whitener` of some standardised columns has to magnify one enormously."""
    return bool(np.abs(whitener).max(initial=0) ** 2 > 1 / FAINT)


def _pivot(corr: NDArray, floor: NDArray, preference: float) -> tuple[NDArray, NDArray]:
    """Pivoted Cholesky: the pivots in the order taken, and the inverse of their factor.

    A column's unexplained part is a combination of it and the pivots, and must exceed the rounding
    of all of them.
    """
    factor, inverse = np.empty_like(corr), np.zeros_like(corr)
    unexplained = np.ones(len(corr))
    # All columns tie at first. This breaks ties by the draws, and not by the columns' order.
    centrality = 1 + 1e-6 * (corr**2).mean(axis=0)
    kept = np.empty(len(corr), int)
    rank = 0
    while (best := (open_ := unexplained * centrality * (unexplained > floor)).max()) > 0:
        kept[rank] = column = (open_ >= preference * best).argmax()
        sd, loading = np.sqrt(unexplained[column]), factor[:rank, column].copy()
        unexplained[column] = 0
        combination = np.append(-loading @ inverse[:rank, :rank], 1) / sd
        if combination**2 @ floor[kept[: rank + 1]] < 1:
            inverse[rank, : rank + 1] = combination
            factor[rank] = (corr[column] - loading @ factor[:rank]) / sd
            unexplained -= factor[rank] ** 2
            rank += 1
    return kept[:rank], inverse[:rank, :rank]
