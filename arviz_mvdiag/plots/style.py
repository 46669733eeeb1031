"""Colours, sizes and labels that follow the active style."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from arviz_mvdiag.wording import listing

if TYPE_CHECKING:
    from matplotlib.axis import Axis

# Text properties for names, which may hold dollar signs and other markup.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def ink() -> Any:
    """The colour of text, which shows on light and dark backgrounds alike."""
    from matplotlib import rcParams

    return rcParams["text.color"]


def magnification() -> float:
    """How much more room than matplotlib's default the style's lettering needs."""
    from matplotlib import rcParams
    from matplotlib.font_manager import FontProperties

    sizes = rcParams["font.size"], rcParams["xtick.labelsize"]
    return max(FontProperties(size=size).get_size_in_points() for size in sizes) / 10


def shortened(name: str, most: int = 26) -> str:
    """A long name without its middle, since both the variable and the index matter."""
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def set_aside_notes(set_aside: Mapping[str, str]) -> list[str]:
    """A line for the constant columns and one for the redundant, if there are any."""
    return [
        f"Set aside as {kind}: "
        + listing((shortened(name, 20) for name, why in set_aside.items() if why == kind), 2)
        for kind in sorted(set(set_aside.values()))
    ]


def confidence(alpha: float) -> str:
    """'95%'."""
    return f"{100 * (1 - alpha):g}%"


def count_ticks(axis: Axis) -> None:
    """Mark an axis of counts as 10,000, whether it is linear or logarithmic."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 100 * low else (1,)))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=True))
    axis.set_major_formatter("{x:,.10g}")


def value_ticks(axis: Axis, whole: bool = False) -> None:
    """A few ticks written in full, because an offset in the corner would run into other panels."""
    from matplotlib.ticker import MaxNLocator

    def written(value: float, position: int | None) -> str:
        low, high = axis.get_view_interval()
        if abs(value) < abs(high - low) * 1e-9:
            return "0"
        digits = max(6, int(np.log10(abs(value / (high - low)))) + 4)
        return f"{value:.{digits}g}".replace("-", "\N{MINUS SIGN}")

    low, high = axis.get_view_interval()
    crowded = axis.axis_name == "x" and max(abs(low), abs(high)) > 1e4 * (high - low)
    bins = 2 if crowded else 4
    axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(written)
