"""A coarse picture of each chain over time: what the mixing checks look at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

from arviz_mvdiag.diagnostics.analysis import Analysis, profile_size
from arviz_mvdiag.diagnostics.span import Span
from arviz_mvdiag.estimators.batch_sums import regroup
from arviz_mvdiag.estimators.frames import Series
from arviz_mvdiag.estimators.shifts import Shifts, shifts

_DIRECTIONS = 3
_SEGMENTS = 32
# The share of sound runs that the quick test passes on to the full one.
_SUSPICIONS = 0.1


@dataclass(frozen=True, eq=False)
class Profile:
    """Means over complete batches of `size` draws; each of `chains` has `counts` of them.

    Its series are the kept columns, then a few suspicious directions, all with variance 1.
    """

    span: Span
    size: int
    chains: NDArray
    counts: NDArray
    sums: NDArray
    squares: NDArray | None

    @classmethod
    def of(cls, analysis: Analysis) -> "Profile":
        """Chains shorter than one batch are left out."""
        span, survey = analysis.span, analysis.survey
        size = profile_size(span.trace.lengths)
        counts = span.trace.lengths // size
        chains = np.flatnonzero(counts)
        window = (slice(None) if counts.all() else chains, slice(counts.max()))
        squares = None if survey.squares is None else survey.squares[window]
        return cls(span, size, chains, counts[chains], survey.batches(size)[window], squares)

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
        genuine = np.arange(p + self.directions.shape[1]) < p
        if p > 1:
            sums = self._segments.reshape(-1, p) @ self._wandering
            share = (sums**2).sum(axis=0) * stretches / self.span.trace.size**2
            by_chance = (np.sqrt(p) + np.sqrt(stretches)) ** 2 / ess
            genuine[p : p + len(share)] = share > min(1.5 * by_chance, 0.7)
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
        """Whether some chain's batch means vary under half, or over twice, as widely as is usual."""
        if (shortest := self.counts.min()) < 16:
            return False
        sums = self.sums[:, :shortest]
        deviations = sums - sums[:, :1]
        variances = np.einsum("ckp,ckp->cp", deviations, deviations)
        variances -= (np.ones(shortest) @ deviations) ** 2 / shortest
        variances = variances[:, self.span.kept]
        others = (variances.sum(axis=0) - variances) / (len(variances) - 1)
        return bool(((variances < others / 4) | (variances > 4 * others)).any())

    @cached_property
    def frame(self) -> Series:
        """The series, as seen from blocks."""
        return Series(np.hstack([self.span.frame.basis(), self.span.whitener @ self.directions]))

    @cached_property
    def means(self) -> NDArray:
        """The (series, chain, batch) means."""
        return self.frame.rows(self.sums).transpose(2, 0, 1) / self.size

    @cached_property
    def location(self) -> Shifts:
        """How the means of each series differ between chains and over time."""
        p = self.span.p
        return shifts(self.means, self.counts, np.where(np.arange(len(self.means)) < p, 1, p))

    @cached_property
    def within(self) -> NDArray:
        """The (column, chain, batch) variance in each batch, of every column in block units."""
        assert self.squares is not None
        variance = self.squares - self.sums**2 / self.size
        variance *= variance > 1e-11 * self.squares
        return np.ascontiguousarray(variance.transpose(2, 0, 1)[:-1]) / self.size

    @cached_property
    def moving(self) -> NDArray:
        """Whether each column changed within each complete batch."""
        return (self.within > 0) & self.inside

    @cached_property
    def _kept_within(self) -> NDArray:
        return self.within[self.span.kept] / self.span.sd[:, None, None] ** 2

    @cached_property
    def own_squares(self) -> NDArray:
        """The mean square of the kept columns in each batch, about their own chain's centre."""
        p = self.span.p
        return self._kept_within + (self.means[:p] - self.location.centres[:p, :, None]) ** 2

    @cached_property
    def common_squares(self) -> NDArray:
        """The same about the centre of all chains, and 0 for incomplete batches."""
        centre = self.location.centres[: self.span.p].mean(axis=1)[:, None, None]
        return (self._kept_within + (self.means[: self.span.p] - centre) ** 2) * self.inside

    def chain_label(self, chain: int) -> str:
        """The user's name for a chain."""
        return f"chain {self.span.trace.ticks()[0][self.chains[chain]]}"


def _leading(rows: NDArray, count: int) -> NDArray:
    """The first right singular vectors of `rows`, as columns."""
    if len(rows) > rows.shape[1]:
        return np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count]
    vectors = rows.T @ np.linalg.eigh(rows @ rows.T)[1][:, ::-1][:, :count]
    norms = np.linalg.norm(vectors, axis=0)
    real = norms > 1e-6 * norms.max(initial=0)
    return vectors[:, real] / norms[real]
