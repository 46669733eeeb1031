"""Everything that one pass over the draws gathers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.estimators.batch_sums import BatchSums, regroup
from arviz_mvdiag.estimators.corrected import fewest_pairs
from arviz_mvdiag.estimators.frames import Columns, Series
from arviz_mvdiag.estimators.ladder import Ladder, Level, Products
from arviz_mvdiag.estimators.products import square, stack_chains

# The most chains whose products are also kept apart, to compare their shapes.
MOST_COMPARED = 8


@dataclass(frozen=True, eq=False)
class _Grams:
    """The products of all chains together, or of each."""

    matrices: tuple[NDArray, ...]

    def __add__(self, later: "_Grams") -> "_Grams":
        return _Grams(tuple(a + b for a, b in zip(self.matrices, later.matrices, strict=True)))


@dataclass(frozen=True, eq=False)
class Tally:
    """A stretch of some chains. Blocks are (chain, draw, column), and end in a column of 1s."""

    grams: _Grams
    sums: BatchSums
    squares: BatchSums | None
    ladder: Ladder | None

    @classmethod
    def of(
        cls,
        block: NDArray,
        start: int,
        size: int,
        square_size: int | None,
        depth: int | None,
        apart: bool,
    ) -> "Tally":
        """Sums in batches of `size`; squares and a ladder too, unless their argument is None.

        `apart` keeps each chain's products apart.
        """
        return cls(
            _Grams(tuple(map(square, block if apart else [block]))),
            BatchSums.of(block, start, size),
            None if square_size is None else BatchSums.of(block * block, start, square_size),
            None if depth is None else Ladder.of(block, depth),
        )

    def __add__(self, later: "Tally") -> "Tally":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Tally(*(None if a is None else a + b for a, b in pairs))  # type: ignore[arg-type]

    def coarsened(self, size: int) -> "Tally":
        """The same draws, with sums and squares in batches of `size`."""
        squares = self.squares and self.squares.coarsened(size)
        return replace(self, sums=self.sums.coarsened(size), squares=squares)

    def widened(self, positions: NDArray) -> "Tally":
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
class Survey:
    """Whole chains. `sums` and `squares` have shape (chain, batch, column), padded with zeros."""

    gram: NDArray
    size: int
    sums: NDArray
    squares: NDArray | None
    products: Products | None
    chain_grams: list[NDArray]  # empty unless the chains were kept apart

    @classmethod
    @np.errstate(invalid="ignore", over="ignore")  # non-finite sums are reported by name later
    def of(cls, tallies: Iterable[Tally], apart: bool) -> "Survey":
        """Join the tallies of groups of chains, holding one at a time."""
        gram: Any = 0.0
        products: Products | None = None
        sums, squares, grams = [], [], list[NDArray]()
        for tally in tallies:
            own = reduce(add, tally.grams.matrices)
            gram = gram + own
            grams += tally.grams.matrices if apart else ()
            sums.append(tally.sums.total())
            if tally.squares:
                squares.append(tally.squares.total())
            if tally.ladder:
                closed = tally.ladder.closed(own)
                products = closed if products is None else products + closed
                del closed
            size = tally.sums.size
            del tally  # before the next group's matrices exist
        stacked = stack_chains(squares) if squares else None
        return cls(gram, size, stack_chains(sums), stacked, products, grams)

    def levels(self, lengths: NDArray, frame: Columns | Series, p: int) -> Iterator[Level]:
        """The ladder's levels in `frame`, as far as they can support `p` dimensions."""
        assert self.products is not None
        return self.products.levels(self.gram, lengths, frame, fewest_pairs(p))

    def batches(self, size: int) -> NDArray:
        """The sums in batches of `size`, a multiple of the survey's own."""
        return regroup(self.sums, size // self.size)
