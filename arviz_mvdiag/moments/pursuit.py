"""Write columns as sums of a few others, picked from more than a sketch has rows.

This is forward selection, or matching pursuit: each step adds the source that explains most of what
is left. Only a fit that leaves nothing but rounding counts, so a wrong pick costs only time.
"""

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.moments.rounding import COARSEST
from arviz_mvdiag.moments.sketch import GrowingSpan, Sketch

# The picks for one column. Sums of up to about five terms are found, and leave room for wrong ones.
_MOST_PICKS = 12
# Single precision cannot measure a source with less than this share outside those picked.
_LEAST_ROOM = 1e-5
# The sources that show the strong factors, and the most that one of those is shrunk, in variance.
_FACTOR_SAMPLE, _MOST_SHRINKAGE = 1024, 1e-4
# A factor is strong at this many times the median variance. Chance gives up to about five.
_STRONG = 6
# Targets are taken together in at least this number, or so many pairs with a source: the cache's.
_FEWEST_TARGETS, _PAIRS_AT_ONCE = 64, 2**19


class Pursuit:
    """Of some `sources`, and of a few `shared` columns that may be in every sum for free."""

    def __init__(self, sources: Sketch, shared: Sketch) -> None:
        self._span = GrowingSpan(len(shared.columns), len(shared.rows))
        self._span.take_in(shared)
        self._sources, count = sources, len(sources.columns)
        some = self._outside(np.arange(0, count, -(-count // _FACTOR_SAMPLE)))[0]
        self._factors, self._shrinkage = _strong_factors(some, self._span.rank)
        self._guides = np.empty(sources.rows.T.shape, np.float32)
        self._room = np.empty(count, np.float32)
        for at in np.array_split(np.arange(count), -(-count // _FACTOR_SAMPLE)):
            left, floors = self._outside(at)
            self._guides[at] = _units(self._damped(left))
            usable = sources.lively[at] & (np.vecdot(left, left) > floors)
            self._room[at] = np.where(usable, 1, np.inf)
        # The share of a column that the best of so many unrelated ones explains.
        self._chance = 2 * np.log(count) / (len(sources.rows) - self._span.rank)

    def _outside(self, at: NDArray) -> tuple[NDArray, NDArray]:
        """What the shared columns leave of some sources, as (..., row), and what rounding could."""
        rows, rounding = self._sources.rows.T[at.ravel()].T, self._sources.rounding[at.ravel()]
        left, floors, _ = self._span.outside(rows, rounding)
        return left.T.reshape(*at.shape, len(rows)), floors.reshape(at.shape)

    def _damped(self, rows: NDArray) -> NDArray:
        """With the strong factors shrunk, which would hide a difference of two columns."""
        return (rows - (rows @ self._factors * self._shrinkage) @ self._factors.T).astype(
            np.float32
        )

    def explains(self, targets: Sketch, barred: NDArray | None = None) -> NDArray:
        """Whether each target is a sum of sources that a (target, source) mask has not `barred`."""
        left, floors, _ = self._span.outside(targets.rows, targets.rounding)
        explained = np.zeros(len(floors), bool)
        size = max(_FEWEST_TARGETS, _PAIRS_AT_ONCE // len(self._room))
        for start in range(0, len(floors), size):
            at = slice(start, start + size)
            room = np.tile(self._room, (len(floors[at]), 1))
            if barred is not None:
                room[barred[at]] = np.inf
            explained[at] = self._pick(left.T[at], floors[at], room)
        return explained

    def _pick(self, targets: NDArray, floors: NDArray, room: NDArray) -> NDArray:
        """`room` is the share of each source that lies outside a target's picks."""
        explained, open_ = np.zeros(len(targets), bool), np.arange(len(targets))
        terms = np.empty((len(targets), 0), int)
        while len(open_):
            sources, their_floors = self._outside(terms)
            left, weights, _ = _fit(targets[open_], sources)
            floor = floors[open_] + np.vecdot(weights**2, their_floors)
            explained[open_] = done = np.vecdot(left, left) <= floor.clip(max=2 * COARSEST)
            if terms.shape[1] == _MOST_PICKS:
                break
            open_, room, terms = open_[~done], room[~done], terms[~done]
            left, _, axes = _fit(self._damped(targets[open_]), self._guides[terms])
            if terms.shape[1]:
                room -= np.square(axes[..., -1] @ self._guides.T)
                room[room < _LEAST_ROOM] = np.inf
            shares = np.square(_units(left) @ self._guides.T) / room
            terms = np.c_[terms, shares.argmax(axis=1)]
            hopeful = shares.max(axis=1) > self._chance
            open_, room, terms = open_[hopeful], room[hopeful], terms[hopeful]
        return explained


def _fit(targets: NDArray, terms: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Least squares of (target, row) on (target, term, row): residuals, weights and Q."""
    axes, triangle = np.linalg.qr(terms.mT)
    along = axes.mT @ targets[..., None]
    return targets - (axes @ along)[..., 0], np.linalg.solve(triangle, along)[..., 0], axes


def _strong_factors(sources: NDArray, lost: int) -> tuple[NDArray, NDArray]:
    """Those of (source, row) `sources` that have `lost` so many dimensions already.

    With them comes the share of each that must go, to leave it as strong as the median.
    """
    squares, axes = np.linalg.eigh(sources.T @ sources)
    spanned = squares[-min(len(sources), len(squares) - lost) :]
    typical = max(np.median(spanned), _MOST_SHRINKAGE * squares[-1], np.finfo(float).tiny)
    strong = squares > _STRONG * typical
    return axes[:, strong], 1 - np.sqrt(typical / squares[strong])


def _units(rows: NDArray) -> NDArray:
    return rows / np.sqrt(np.vecdot(rows, rows) + np.finfo(rows.dtype).tiny)[:, None]
