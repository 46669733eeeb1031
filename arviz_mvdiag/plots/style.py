"""Colours, sizes and labels that follow the active style."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from arviz_mvdiag.wording import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Text properties for names, which may hold dollar signs and other markup.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MINUS = "\N{MINUS SIGN}"


def ink() -> Any:
    """The colour of text, which shows on light and dark backgrounds alike."""
    from matplotlib import rcParams

    return rcParams["text.color"]


def lettering() -> float:
    """The size in points of the style's axis labels."""
    from matplotlib import rcParams
    from matplotlib.font_manager import FontProperties

    return FontProperties(size=rcParams["axes.labelsize"]).get_size_in_points()


def letters_across(box: Axes | Figure) -> int:
    """About how many letters of that size fit side by side."""
    return int(box.bbox.width / box.figure.dpi * 72 / (0.56 * lettering()))


def shortened(name: str, most: int = 26) -> str:
    """A long name without its middle, since both the variable and the index matter."""
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def folded(name: str, most: int) -> str:
    """A long name on two lines, broken before its index if it has one."""
    if len(name) <= most:
        return name
    at = name.find("[") if "[" in name[1:] else len(name) // 2
    # A line may run a little into the gap between panels before it loses letters.
    return "\n".join(shortened(line, most + 3) for line in (name[:at], name[at:]))


def name_text() -> dict[str, Any]:
    """Text properties for the name of a panel, a row or a column."""
    return {"size": lettering(), **LITERAL}


def cut_notes(drawn: int, count: int) -> list[str]:
    """A line that says so if columns are missing, since a saved figure outlives the warning."""
    return [f"The first {drawn} of {count:,} columns"] if drawn < count else []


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

    def written(value: float, position: float = 0) -> str:
        extent = np.ptp(axis.get_view_interval())
        if abs(value) < extent * 1e-9:
            return "0"
        digits = max(6, int(np.log10(abs(value) / extent)) + 4)
        return f"{value:.{digits}g}".replace("-", MINUS)

    low, high = axis.get_view_interval()
    for bins in range(5, 0, -1):
        locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole)
        ticks = locator.tick_values(low, high)
        room = letters_across(axis.axes) * abs((ticks[1] - ticks[0]) / (high - low))
        if axis is axis.axes.yaxis or max(map(len, map(written, ticks))) + 2 <= room:
            break
    else:
        axis.set_tick_params(labelrotation=30)
    axis.set_major_locator(locator)
    axis.set_major_formatter(written)
