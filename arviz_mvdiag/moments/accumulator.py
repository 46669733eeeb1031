"""Everything that one pass over the draws gathers, be they arrays, Dask chunks or a live run."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import ChainStack
from arviz_mvdiag.draws.thinned import Thinned
from arviz_mvdiag.moments.batch_sums import BatchSums
from arviz_mvdiag.moments.extremes import Extremes
from arviz_mvdiag.moments.frames import Jointly
from arviz_mvdiag.moments.lag_products import LagProducts, RunningLagProducts
from arviz_mvdiag.moments.levels import Levels, levels
from arviz_mvdiag.moments.products import square

# The batch sums kept of each column, at most: enough to count rare events and to correlate errors.
_BATCHES = 512
# The draws kept of each column, at least. With 20 for each of the 400 effective draws that the
# checks ask for, thinning hides next to nothing from them.
SAMPLE_SIZE = 8192
# However many the chains, each keeps enough draws to show a trend, a copy, or that it lies apart.
_SAMPLE_PER_CHAIN = 16
# The first draws of a chain that are kept whole, by which a repeat is known in a thinned sample.
_HEAD = 4096
# Sums smaller than this in all are cheaper to keep than to reduce block by block.
_KEPT_BYTES = 2**24


def batches_per_chain(chains: int) -> int:
    """The most batch sums that are kept of each chain."""
    return max(4, _BATCHES // chains)


def kept_batch_size(lengths: NDArray) -> int:
    """The least power of two that leaves no more batches than that."""
    return 2 ** ((int(lengths.max()) - 1) // batches_per_chain(len(lengths))).bit_length()


def series_of(block: NDArray, ensemble: bool) -> NDArray:
    """The rows whose long-run covariance is Sigma.

    Independent chains are such rows already. The W walkers of an ensemble are one chain, whose
    total over sqrt(W) has the long-run covariance of a single draw, dependence included.
    """
    return block.sum(axis=0, keepdims=True) / np.sqrt(len(block)) if ensemble else block


@dataclass(frozen=True)
class Plan:
    """What to gather. Sizes are powers of two, so that a growing run need only merge its sums."""

    batch_size: int
    stride: int  # of the thinned sample
    depth: int | None  # the batch sizes whose lag products are formed on the way; None for none
    ensemble: bool

    @classmethod
    def of(cls, lengths: NDArray, width: int, ensemble: bool, sample_size: int) -> "Plan":
        """For chains of these `lengths`, keeping at least `sample_size` draws."""
        longest, draws = int(lengths.max()), int(lengths.sum())
        series = lengths[:1] if ensemble else lengths
        surplus = min(draws // sample_size, (longest - 1) // (_SAMPLE_PER_CHAIN - 1))
        stride = 2 ** (max(surplus, 1).bit_length() - 1)
        return cls(kept_batch_size(series), stride, _depth(series, width), ensemble)


def _depth(lengths: NDArray, width: int) -> int:
    """Enough sizes to keep the rest small, and none with too few batches for so many columns."""
    draws = int(lengths.sum())
    if (size := 8 * draws * width) < _KEPT_BYTES // 16:
        return 0
    wanted = max(5, (size // _KEPT_BYTES).bit_length())
    return min(wanted, (draws // (3 * width)).bit_length(), int(lengths.max()).bit_length())


@dataclass(frozen=True, eq=False)
class Accumulator:
    """A stretch of some chains. Blocks are (chain, draw, column), and end in a column of 1s."""

    plan: Plan
    gram: NDArray  # the sum of the draws' outer products
    series_gram: NDArray | None  # the same of an ensemble's `series_of`
    extremes: Extremes
    sums: BatchSums
    sample: tuple[NDArray, ...]  # every draw whose number is a multiple of the stride
    head: NDArray  # the first draws of the first chain
    lags: RunningLagProducts | None

    @classmethod
    def of(cls, block: NDArray, start: int, plan: Plan) -> "Accumulator":
        """One block, whose first draw is number `start`."""
        series = series_of(block, plan.ensemble)
        sample = block[:, -start % plan.stride :: plan.stride]
        return cls(
            plan,
            square(block),
            square(series) if plan.ensemble else None,
            Extremes.of(block),
            BatchSums.of(series, start, plan.batch_size),
            (sample if plan.stride == 1 else sample.copy("K"),),
            block[:1, : max(_HEAD - start, 0)].copy("K"),
            None if plan.depth is None else RunningLagProducts.of(series, plan.depth),
        )

    def __add__(self, later: "Accumulator") -> "Accumulator":
        """Merge the stretch that follows."""

        def joined(mine: Any, theirs: Any) -> Any:
            return None if mine is None or theirs is None else mine + theirs

        return Accumulator(
            self.plan,
            self.gram + later.gram,
            joined(self.series_gram, later.series_gram),
            self.extremes + later.extremes,
            self.sums + later.sums,
            self.sample + later.sample,
            np.hstack([self.head, later.head]) if later.head.size else self.head,
            joined(self.lags, later.lags),
        )

    def updated(self, block: NDArray, start: int, plan: Plan) -> "Accumulator":
        """After a block that may start anywhere, merged down to the `plan` for the longer run."""
        assert self.lags is not None
        series = series_of(block, plan.ensemble)
        merged = self._coarsened(plan) + Accumulator.of(block, start, replace(plan, depth=None))
        lags = self.lags.extended(series).compacted(batches_per_chain(len(series)))
        return replace(merged._coarsened(plan), lags=lags)

    def _coarsened(self, plan: Plan) -> "Accumulator":
        sample = np.hstack(self.sample)[:, :: plan.stride // self.plan.stride].copy()
        return replace(self, plan=plan, sums=self.sums.coarsened(plan.batch_size), sample=(sample,))

    def widened(self, positions: NDArray) -> "Accumulator":
        """Move the columns to `positions`; those in between have been zero so far."""
        width = positions[-1] + 1

        def widen(item: Any) -> Any:
            if isinstance(item, tuple):
                return tuple(map(widen, item))
            if is_dataclass(item) and not isinstance(item, type):
                return replace(item, **{f.name: widen(getattr(item, f.name)) for f in fields(item)})
            if not isinstance(item, np.ndarray):
                return item
            is_matrix = item.ndim == 2
            wider = np.zeros((width, width) if is_matrix else (*item.shape[:2], width))
            wider[np.ix_(positions, positions) if is_matrix else (..., positions)] = item
            return wider

        return widen(self)


@dataclass(frozen=True, eq=False)
class Moments:
    """Whole chains, as `Accumulator` has them. Shorter chains are padded with zeros."""

    plan: Plan
    lengths: NDArray
    gram: NDArray
    series_gram: NDArray
    extremes: NDArray  # (2, column)
    sums: NDArray  # (series, batch, column)
    sample: NDArray | Thinned  # (chain, draw, column)
    head: NDArray  # (draw, column), of the first of the longest chains
    lags: LagProducts | None

    @classmethod
    @np.errstate(invalid="ignore", over="ignore")  # non-finite sums are reported by name later
    def of(
        cls, groups: Iterable[Accumulator], lengths: NDArray, sample: Thinned | None = None
    ) -> "Moments":
        """Join groups of chains, holding the matrices of one at a time.

        A `sample` that is given takes the place of theirs.
        """
        gram: Any = 0.0
        lags: LagProducts | None = None
        extremes: list[Extremes] = []
        ahead = np.count_nonzero(lengths < lengths.max())  # shorter chains come first
        for group in groups:
            plan, gram, series_gram = group.plan, gram + group.gram, group.series_gram
            if not extremes:
                sums = ChainStack(lengths[:1] if plan.ensemble else lengths, plan.batch_size)
                samples = ChainStack(lengths, plan.stride)
            if not ahead:
                head = group.head[0]
            ahead -= len(group.sample[0])
            extremes.append(group.extremes)
            sums.add(group.sums.total())
            if sample is None:
                samples.add(np.hstack(group.sample) if group.sample[1:] else group.sample[0])
            if group.lags:
                lags = group.lags.closed() if lags is None else lags + group.lags.closed()
            del group  # before the next group's matrices exist
        return cls(
            plan,
            lengths,
            gram,
            gram if series_gram is None else series_gram,
            reduce(add, extremes).values,
            sums.rows,
            samples.rows if sample is None else sample,
            head,
            lags,
        )

    @cached_property
    def draws(self) -> int:
        """N, the number of draws in all chains."""
        return int(self.lengths.sum())

    @property
    def series_lengths(self) -> NDArray:
        """The lengths of the chains that `series_of` gives."""
        return self.lengths[:1] if self.plan.ensemble else self.lengths

    @cached_property
    def sample_lengths(self) -> NDArray:
        """The number of each chain's draws in the sample."""
        return -(-self.lengths // self.plan.stride)

    @property
    def sampled(self) -> NDArray:
        """A (chain, draw) mask of the sample that is False on padding."""
        return np.arange(self.sample.shape[1]) < self.sample_lengths[:, None]

    def some_draws(self, count: int) -> NDArray:
        """At least `count` (draw, column) rows from all over the sample, if it has so many."""
        drawn = np.flatnonzero(self.sampled)
        return self.sample[np.divmod(drawn[:: max(1, len(drawn) // count)], self.sample.shape[1])]

    @cached_property
    def mean(self) -> NDArray:
        """Of each column."""
        return self.gram[-1, :-1] / self.draws

    @cached_property
    def cov(self) -> NDArray:
        """Lambda, the sample covariance of all the draws."""
        return (self.gram[:-1, :-1] - self.gram[-1, :-1] * self.mean[:, None]) / (self.draws - 1)

    def levels(self, frame: Jointly, fewest: float) -> Levels:
        """The lag products in `frame`, at each batch size that has `fewest` pairs."""
        assert self.lags is not None
        squares, lengths = frame.matrix(self.series_gram), self.series_lengths
        return levels(squares, self.lags.rungs(lengths, frame), frame.cross, 1, lengths, fewest)
