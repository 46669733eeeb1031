"""Which columns carry a dimension of their own."""

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.estimators.products import invert_lower

# Sums of products carry about 15 digits, so a variance 12 digits down is the last to be trusted.
_ARITHMETIC = 1e-12
# Variation within this many times a column's resolution is rounding.
_ROUNDING = 4.0
# The largest share of a variance that is put down to rounded digits.
_COARSEST = 1e-3
# An earlier column is preferred while it has this share of the best unexplained variance.
_PREFERENCE = 0.01


def noise_floor(
    variance: NDArray, mean: NDArray, origin: NDArray, resolution: NDArray, step: NDArray
) -> NDArray:
    """The variance that rounding alone can give each column.

    Its products were summed about `origin`, from which its `mean` is measured. It was stored with
    a relative precision of `resolution`, and perhaps rounded to multiples of `step`.
    """
    summing = _ARITHMETIC * (np.abs(variance) + mean**2 / 100)
    storing = (_ROUNDING * resolution) ** 2 * (variance + (origin + mean) ** 2)
    # A coarse step is more likely a discrete variable's own than rounding.
    return summing + storing + np.minimum((2 * step) ** 2, _COARSEST * np.abs(variance))


def independent_columns(cov: NDArray, floor: NDArray) -> tuple[NDArray, NDArray]:
    """Columns that span the rest up to rounding, in order, and a matrix that whitens them.

    Every column must vary by more than its `floor`.
    """
    sd = np.sqrt(cov.diagonal())
    corr, floor = cov / sd / sd[:, None], floor / sd**2
    kept = np.arange(len(cov))
    try:
        inverse = invert_lower(np.linalg.cholesky(corr))
        if (inverse**2 @ floor < 1).all():
            return kept, inverse.T / sd[:, None]
    except np.linalg.LinAlgError:
        pass
    kept, inverse = _pivot(corr, floor)
    order = kept.argsort()
    return kept[order], (inverse.T / sd[kept, None])[order]


def _pivot(corr: NDArray, floor: NDArray) -> tuple[NDArray, NDArray]:
    """Pivoted Cholesky: the pivots in the order taken, and the inverse of their factor.

    A column's unexplained part is a combination of it and the pivots, and must exceed the rounding
    of all of them.
    """
    factor, inverse = np.empty_like(corr), np.zeros_like(corr)
    unexplained = np.ones(len(corr))
    kept = np.empty(len(corr), int)
    rank = 0
    while (best := (open_ := np.where(unexplained > floor, unexplained, 0)).max()) > 0:
        kept[rank] = column = (open_ >= _PREFERENCE * best).argmax()
        sd, loading = np.sqrt(unexplained[column]), factor[:rank, column].copy()
        unexplained[column] = 0
        combination = np.append(-loading @ inverse[:rank, :rank], 1) / sd
        if combination**2 @ floor[kept[: rank + 1]] < 1:
            inverse[rank, : rank + 1] = combination
            factor[rank] = (corr[column] - loading @ factor[:rank]) / sd
            unexplained -= factor[rank] ** 2
            rank += 1
    return kept[:rank], inverse[:rank, :rank]
