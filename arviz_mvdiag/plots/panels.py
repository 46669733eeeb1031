"""The axes to draw on: how many are allowed, and whether they are new or the caller's."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.plots.style import LITERAL, lettering, letters_across
from arviz_mvdiag.wording import counted

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Panels:
    """An array of `axes`. The figure is ours to arrange only if it is `new`."""

    axes: NDArray
    new: bool

    @classmethod
    def grid(cls, ax: Any, shape: tuple[int, ...], inches: tuple[float, float]) -> Panels:
        """The caller's axes, which must fill `shape`, or else a new figure of `inches`."""
        if ax is None:
            return cls(_subplots((1, 1, *shape)[-2:], inches).reshape(shape), True)
        given = _as_axes(ax)
        if given.size != prod(shape) or (given.squeeze().ndim > 1 and given.shape != shape):
            raise _misfit(given, f"an array of shape {shape}" if max(shape) > 1 else "one Axes")
        return cls(given.reshape(shape), False)

    @classmethod
    def wrapped(cls, ax: Any, count: int, each: tuple[float, float]) -> Panels:
        """The first `count` of the caller's axes, or else new rows of panels of `each` inches."""
        if ax is not None:
            given = _as_axes(ax)
            if given.size < count:
                raise _misfit(given, f"at least {count} Axes")
            return cls(given.ravel()[:count], False)
        rows = ceil(count / max(3, ceil(count**0.5 * 0.75)))
        across = ceil(count / rows)
        inches = max(each[0] * across, 6), each[1] * rows + 0.8
        axes = _subplots((rows, across), inches).ravel()
        for spare in axes[count:]:
            spare.remove()
        return cls(axes[:count], True)

    @property
    def result(self) -> Axes | NDArray:
        """What a plot returns: as in ``plt.subplots``, a lone panel is not in an array."""
        return self.axes.item() if self.axes.size == 1 else self.axes

    def legend(
        self, entries: dict[str, Artist | tuple], notes: Sequence[str], loc: str = "best"
    ) -> None:
        """One legend for all panels: below a new figure, or at `loc` in the caller's top right."""
        corner = np.atleast_2d(self.axes)[0, -1]
        if self.new:
            one_row = sum(len(label) + 7 for label in entries) <= letters_across(corner.figure)
            owner, size = corner.figure, 0.95 * lettering()
            place: dict[str, Any] = {"loc": "outside lower center", "frameon": False}
            place["ncols"] = len(entries) if one_row else 2
        else:
            owner, size, place = corner, 0.75 * lettering(), {"loc": loc}
        legend = owner.legend(
            entries.values(),
            entries.keys(),
            title="\n".join(notes),
            fontsize=size,
            title_fontsize=size,
            **place,
        )
        for text in [legend.get_title(), *legend.get_texts()]:
            text.set(multialignment="center", **LITERAL)


def columns_that_fit(count: int, panels: Callable[[int], int], plot: str) -> int:
    """How many of `count` columns ``plot.max_subplots`` allows, given the `panels` they need."""
    import arviz

    limit = arviz.rcParams["plot.max_subplots"]
    if limit is None or panels(count) <= limit:
        return count
    fitting = max(fewer for fewer in range(count) if panels(fewer) <= limit)
    warnings.warn(
        f"rcParams['plot.max_subplots'] ({limit}) is smaller than the number of subplots "
        f"({panels(count):,}) in {plot}, generating only those for the first {fitting} of "
        f"{counted(count, 'column')}. Choose columns with var_names or coords, or raise the limit.",
        stacklevel=3,
    )
    return fitting


def _subplots(shape: tuple[int, ...], inches: tuple[float, float]) -> NDArray:
    import matplotlib.pyplot as plt

    # Sizes are given for matplotlib's 10-point labels, and ArviZ's styles write larger.
    figure = plt.figure(figsize=np.multiply(inches, lettering() / 10), layout="constrained")
    return figure.subplots(shape[0], shape[1], squeeze=False)


def _as_axes(ax: Any) -> NDArray:
    from matplotlib.axes import Axes

    given = np.asarray(ax, object)
    if not all(isinstance(item, Axes) for item in given.flat):
        raise OptionError(f"ax must be a matplotlib Axes or an array of them, not {ax!r}.")
    return given


def _misfit(given: NDArray, needed: str) -> OptionError:
    found = f"an array of shape {given.shape}" if given.ndim else "one Axes"
    return OptionError(f"ax must be {needed} for this plot, not {found}. Omit it for a new figure.")
