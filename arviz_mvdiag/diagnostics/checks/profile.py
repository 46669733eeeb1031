"""A coarse picture of each chain over time: what the mixing checks look at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

from arviz_mvdiag.diagnostics.analysis import Analysis, profile_size
from arviz_mvdiag.diagnostics.span import Span
from arviz_mvdiag.estimators.batch_sums import regroup
from arviz_mvdiag.estimators.frames import Columns, Series
from arviz_mvdiag.estimators.shifts import Shifts, shifts
from arviz_mvdiag.wording import listing

_DIRECTIONS = 3
_SEGMENTS = 32
# The share of sound runs that the quick test passes on to the full one.
_SUSPICIONS = 0.1


@dataclass(frozen=True, eq=False)
class Profile:
    """Means over complete batches of `size` draws; each of `chains` has `counts` of them.

    Its series are the columns that vary, then a few suspicious directions, all with variance 1.
    Redundant columns count, so that a fault is found whichever of them was set aside.
    """

    span: Span
    size: int
    chains: NDArray
    counts: NDArray
    all_sums: NDArray  # with each chain's incomplete last batch
    all_squares: NDArray | None

    @classmethod
    def of(cls, analysis: Analysis) -> "Profile":
        """Chains shorter than one batch are left out."""
        span, survey = analysis.span, analysis.survey
        size = profile_size(span.trace.lengths)
        counts = span.trace.lengths // size
        chains = np.flatnonzero(counts)
        rows = slice(None) if counts.all() else chains
        squares = None if survey.squares is None else survey.squares[rows]
        return cls(span, size, chains, counts[chains], survey.batches(size)[rows], squares)

    @cached_property
    def columns(self) -> NDArray:
        """The columns that vary."""
        return np.flatnonzero(self.span.varies)

    @property
    def width(self) -> int:
        """Their number."""
        return len(self.columns)

    @cached_property
    def kept(self) -> NDArray:
        """The series that are kept columns."""
        return np.searchsorted(self.columns, self.span.kept)

    @property
    def sums(self) -> NDArray:
        """The (chain, batch, column) sums of blocks."""
        return self.all_sums[:, : self.counts.max()]

    @cached_property
    def inside(self) -> NDArray:
        """A (chain, batch) mask of the complete batches."""
        return np.arange(self.counts.max()) < self.counts[:, None]

    @cached_property
    def _segments(self) -> NDArray:
        """Whitened sums over some 32 stretches of the run, as (chain, stretch, column)."""
        per_chain = -(-_SEGMENTS // len(self.chains))
        return regroup(self.sums, -(-self.sums.shape[1] // per_chain)) @ self.span.whitener

    @cached_property
    def _wandering(self) -> NDArray:
        return _leading(self._segments.reshape(-1, self.span.p), _DIRECTIONS)

    @cached_property
    def directions(self) -> NDArray:
        """Whitened unit vectors along which stretches, and then whole chains, differ most."""
        if self.span.p == 1:
            return np.empty((1, 0))
        if self._segments.shape[1] == 1:
            return self._wandering
        offsets = self._segments.sum(axis=1) / self.counts[:, None]
        norms = np.sqrt((offsets**2).sum(axis=1))
        furthest = norms.argsort()[::-1][: min(_DIRECTIONS, len(self.chains) - 1)]
        between = offsets[furthest].T / (norms[furthest] + 1e-100)
        return np.hstack([self._wandering, between])

    def is_genuine(self, ess: float) -> NDArray:
        """For each series, False if it is a direction that may wander only because it was sought.

        The search always finds some share of the variance between stretches: about the edge of the
        Marchenko-Pastur law, for draws worth `ess`.
        """
        p, stretches = self.span.p, self._segments[..., 0].size
        genuine = np.arange(self.width + self.directions.shape[1]) < self.width
        if p > 1:
            sums = self._segments.reshape(-1, p) @ self._wandering
            share = (sums**2).sum(axis=0) * stretches / self.span.trace.size**2
            by_chance = (np.sqrt(p) + np.sqrt(stretches)) ** 2 / ess
            genuine[self.width :][: len(share)] = share > min(1.5 * by_chance, 0.7)
        return genuine

    def may_disagree(self) -> bool:
        """A quick, lenient test of the chain means against their stretches, to spare `location`."""
        chains, stretches, p = self._segments.shape
        if stretches < 4 or not self.inside.all():
            return True
        columns = self._segments @ self.span.correlations.T
        series = np.concatenate([columns, self._segments @ self._segments.sum(axis=1).T], axis=2)
        means = series.sum(axis=1) / stretches
        dof = chains * (stretches - 1)
        noise = ((series - means[:, None]) ** 2).sum(axis=(0, 1)) / dof * (1 - 1 / chains)
        searched = np.array([1, p])
        limits = searched * fdtri(searched, dof, 1 - _SUSPICIONS / means.size)
        return bool((stretches * means**2 > limits.repeat([p, chains]) * noise).any())

    def spreads_may_differ(self) -> bool:
        """Whether a chain's batch means vary under half, or over twice, as widely as the rest."""
        if (shortest := self.counts.min()) < 16:
            return False
        sums = self.sums[:, :shortest]
        deviations = sums - sums[:, :1]
        variances = np.einsum("ckp,ckp->cp", deviations, deviations)
        variances -= (np.ones(shortest) @ deviations) ** 2 / shortest
        variances = variances[:, self.columns]
        others = (variances.sum(axis=0) - variances) / (len(variances) - 1)
        return bool(((variances < others / 4) | (variances > 4 * others)).any())

    @cached_property
    def _sd(self) -> NDArray:
        return np.sqrt(self.span.cov.diagonal()[self.columns])

    @cached_property
    def frame(self) -> Series:
        """The series, as seen from blocks."""
        columns = Columns(self.span.mean, self.columns, self._sd).basis()
        return Series(np.hstack([columns, self.span.whitener @ self.directions]))

    @cached_property
    def _draws(self) -> NDArray:
        return np.maximum(self.all_sums[..., -1], 1)

    @cached_property
    def _all_means(self) -> NDArray:
        return self.frame.rows(self.all_sums).transpose(2, 0, 1) / self._draws

    @cached_property
    def means(self) -> NDArray:
        """The (series, chain, batch) means."""
        return np.ascontiguousarray(self._all_means[..., : self.counts.max()])

    @cached_property
    def location(self) -> Shifts:
        """How the means of each series differ between chains and over time."""
        searched = np.where(np.arange(len(self.means)) < self.width, 1, self.span.p)
        return shifts(self.means, self.counts, searched)

    @cached_property
    def _within(self) -> NDArray:
        """The (column, chain, batch) variance within each batch."""
        assert self.all_squares is not None
        sums, squares = (
            x.transpose(2, 0, 1)[self.columns] for x in (self.all_sums, self.all_squares)
        )
        variance = squares - sums**2 / self._draws
        variance *= variance > 1e-11 * squares
        return variance / (self._draws * self._sd[:, None, None] ** 2)

    @cached_property
    def moving(self) -> NDArray:
        """Whether each column changed within each batch."""
        return (self._within[..., : self.counts.max()] > 0) & self.inside

    @cached_property
    def moves(self) -> NDArray:
        """The (column, chain) number of batches in which it did."""
        return self.moving.sum(axis=2)

    @cached_property
    def is_continuous(self) -> NDArray:
        """Whether each column moves in nearly every batch, as far as batches can tell."""
        return (self.moves.sum(axis=1) > 0.9 * self.counts.sum()) | (self.size == 1)

    @cached_property
    def own_squares(self) -> NDArray:
        """The mean square of the columns in each batch, about their own chain's centre."""
        offsets = self.means[: self.width] - self.location.centres[: self.width, :, None]
        return self._within[..., : self.counts.max()] + offsets**2

    @cached_property
    def closing_squares(self) -> tuple[NDArray, NDArray]:
        """Mean squares about the centre of all chains, and the part due to the batch's mean.

        The incomplete last batches are included, by the share of a batch that they hold.
        """
        centre = self.location.centres[: self.width].mean(axis=1)[:, None, None]
        shares = self.all_sums[..., -1] / self.size
        displaced = (self._all_means[: self.width] - centre) ** 2 * shares
        return self._within * shares + displaced, displaced

    @cached_property
    def common_squares(self) -> NDArray:
        """Those mean squares for the complete batches, and 0 for others."""
        return self.closing_squares[0][..., : self.counts.max()] * self.inside

    @cached_property
    def ordered_squares(self) -> NDArray:
        """Each column's `common_squares`, largest first."""
        return np.sort(self.common_squares.reshape(self.width, -1), axis=1)[:, ::-1]

    def name_chains(self, *chains: int | np.integer) -> str:
        """The user's names for some chains, escaped for the sentence of a finding."""
        labels = self.span.trace.ticks()[0]
        names = listing(f"chain {labels[self.chains[chain]]}" for chain in chains)
        return names.replace("{", "{{").replace("}", "}}")


def _leading(rows: NDArray, count: int) -> NDArray:
    """The first right singular vectors of `rows`, as columns."""
    if len(rows) > rows.shape[1]:
        return np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count]
    vectors = rows.T @ np.linalg.eigh(rows @ rows.T)[1][:, ::-1][:, :count]
    norms = np.linalg.norm(vectors, axis=0)
    real = norms > 1e-6 * norms.max(initial=0)
    return vectors[:, real] / norms[real]
