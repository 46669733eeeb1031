"""Stand-ins for whitening, where the columns are too many to have a covariance matrix.

Each is a linear map that brings out one kind of direction. They are made from *steps*, the changes
between neighbouring draws or batches, which a slow or lasting fault hardly touches.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csc_array, hstack
from scipy.spatial import KDTree

from arviz_mvdiag.checks.directions import wandering
from arviz_mvdiag.draws.threads import one_blas_thread
from arviz_mvdiag.moments.products import flattened

# An axis is shrunk, or taken out, if it has this many times the median variance of the steps.
_DAMPED, _REMOVED = 2, 1.5
# The least share of a variance that means anything, in sums that are held in single precision.
_RIDGE = 1e-10
# A combination with more than this share of its columns' variance shows a fault in the columns.
_NARROW = 0.05
# In so many random coordinates, columns that nearly cancel lie this close, and others seldom do.
_COORDINATES, _CLOSE = 8, 0.2
# The steps of so many sets of columns fit the cache.
_SETS_AT_ONCE = 1024


class View(NamedTuple):
    """A matrix M, as the maps of (row, column) arrays to ``x @ M``, and back to ``x @ M.T``."""

    forth: Callable[[NDArray], NDArray]
    back: Callable[[NDArray], NDArray]

    def of(self, sums: NDArray) -> NDArray:
        """(..., column) `sums`, as seen."""
        seen = self.forth(flattened(sums))
        return seen.reshape(*sums.shape[:-1], seen.shape[1])

    def wandering(self, means: NDArray) -> NDArray:
        """The (direction, column) weights along which `means` seem to differ most."""
        seen = self.of(means)
        if not seen.any():
            return flattened(means)[:0]
        return self.back(wandering(seen).T).astype(means.dtype)


def factor_views(steps: NDArray, rows: NDArray, used: NDArray) -> tuple[View, View]:
    """Strong but fast factors would hide a slow one. They are shrunk, or else taken out.

    Shrinking keeps a strong factor that is slow. But its axes are too noisy to free a weak one,
    whereas the scores on them are precise. So the second view regresses the `used` `rows` on
    those.
    """
    squares, mixtures = np.linalg.eigh(steps @ steps.T)
    typical = max(np.median(squares), 1e-6 * squares[-1])
    strong = squares > _REMOVED * typical
    axes = (mixtures[:, strong] / np.sqrt(squares[strong])).T @ steps
    shrinkage = (1 - typical / squares[strong]) * (squares[strong] > _DAMPED * typical)
    loadings = np.linalg.pinv(rows @ axes.T * used[:, None]) @ rows * steps.any(axis=0)
    return _less(axes, shrinkage[:, None] * axes), _less(axes, loadings)


def _less(axes: NDArray, loadings: NDArray) -> View:
    return View(lambda x: x - x @ axes.T @ loadings, lambda x: x - x @ loadings.T @ axes)


def whitening(steps: NDArray, columns: NDArray, width: int) -> View:
    """Every narrow direction among some `columns`, from more (step, column) `steps` than those."""
    gram = steps.T @ steps
    gram[np.diag_indices_from(gram)] += _RIDGE * len(steps)
    with one_blas_thread():  # SciPy's threads would fight NumPy's for the cores
        upper = cholesky(gram.T, overwrite_a=True, check_finite=False)

    def solved(rows: NDArray, transposed: bool) -> NDArray:
        with one_blas_thread():
            return solve_triangular(upper, rows.T, int(transposed), check_finite=False).T

    def back(rows: NDArray) -> NDArray:
        weights = np.zeros((len(rows), width))
        weights[:, columns] = solved(rows, False)
        return weights

    return View(lambda rows: solved(rows[:, columns], True), back)


def narrow_sums(steps: NDArray, sets: Sequence[NDArray]) -> View | None:
    """The narrow combinations within some `sets`, which are (set, member) arrays of columns."""
    parts = []
    pieces = (np.split(each, range(_SETS_AT_ONCE, len(each), _SETS_AT_ONCE)) for each in sets)
    for members in chain.from_iterable(pieces):
        rows = steps.T[members].astype(float)
        lengths = np.linalg.norm(rows, axis=2)
        lengths[lengths == 0] = 1
        shares, axes = np.linalg.eigh(rows @ rows.mT / lengths[..., None] / lengths[:, None])
        at, axis = np.nonzero((shares > _RIDGE) & (shares < _NARROW))
        weights = axes[at, :, axis] / lengths[at] / np.sqrt(shares[at, axis, None])
        starts = np.arange(0, weights.size + 1, members.shape[1])
        entries = weights.astype(steps.dtype).ravel(), members[at].ravel(), starts
        parts.append(csc_array(entries, shape=(steps.shape[1], len(weights))))
    matrix = hstack(parts)
    return View(lambda x: x @ matrix, lambda x: x @ matrix.T) if matrix.shape[1] else None


def close_pairs(steps: NDArray, columns: NDArray) -> NDArray:
    """The (pair, 2) `columns` whose `steps` are nearly alike, or opposite."""
    mixtures = np.random.default_rng(0).standard_normal((len(steps), _COORDINATES), steps.dtype)
    points = (steps.T @ mixtures)[columns]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    tree = KDTree(np.vstack([points, -points]), balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(points, [2], eps=1, distance_upper_bound=_CLOSE)
    found = np.flatnonzero(np.isfinite(distances))
    return np.unique(np.sort(columns[np.c_[found, nearest[found] % len(points)]]), axis=0)
