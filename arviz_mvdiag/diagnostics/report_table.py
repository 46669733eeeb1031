"""How a report reads: in a terminal, a notebook, Markdown and LaTeX."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import wraps
from math import floor, isfinite, isnan, log10
from pathlib import Path
from textwrap import fill
from typing import Any, ClassVar

import pandas as pd

from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.wording import as_html, as_latex, as_markdown

_FIGURES = ["mean", "sd", "lower", "upper"]
COLUMNS = [*_FIGURES, *(f"mcse_{name}" for name in _FIGURES), "ess"]
# Numbers outside 1e-5 to 1e7 are written with an exponent.
_PLAIN_EXPONENTS = range(-5, 7)
_NONE = "-"


def rounded(value: float, error: float) -> str:
    """`value` down to the first digit of twice its `error`, the last that a rerun may repeat."""
    if not isfinite(value) or error == float("inf"):
        return _NONE
    if isnan(error) or error <= 0:
        return f"{value:.12g}"
    place = floor(log10(2 * error))
    digits = Decimal(round(Decimal(value).scaleb(-place))).scaleb(place)
    return f"{digits:f}" if digits.adjusted() in _PLAIN_EXPONENTS else f"{digits:e}"


def _export(write: Callable[..., str]) -> Any:
    """A method that takes pandas' `buf`, and is pandas' own once the table is no longer whole."""

    @wraps(write)
    def method(self: "Report", buf: Any = None, **options: Any) -> str | None:
        if not self._is_whole():
            return getattr(pd.DataFrame(self), write.__name__)(buf=buf, **options)
        text = write(self, **options)
        if buf is None:
            return text
        if hasattr(buf, "write"):
            buf.write(text)
        else:
            Path(buf).write_text(text, encoding="utf-8")
        return None

    return method


class Report(pd.DataFrame):
    """What `report` returns: a DataFrame that prints each figure rounded by its own error.

    It keeps doing so, beside the verdict, when rows are selected or sorted.

    Attributes
    ----------
    verdict : Verdict
        What `stopping_rule` says of the same draws.
    ci_prob : float
        The posterior mass between ``lower`` and ``upper``.
    """

    _metadata: ClassVar = ["verdict", "ci_prob"]
    verdict: Verdict
    ci_prob: float

    @property
    def _constructor(self) -> type:
        return Report

    def _is_whole(self) -> bool:
        is_numbers = list(self.columns) == COLUMNS and (self.dtypes == "float64").all()
        return is_numbers and hasattr(self, "verdict")

    def rounded(self) -> pd.DataFrame:
        """The table as text, with the exports' headings, for pandas' own ways to format it."""
        ends = [f"{100 * (1 + sign * self.ci_prob) / 2:g}%" for sign in (-1, 1)]
        headings = dict(zip(_FIGURES, ["mean", "sd", *ends], strict=True))
        cells = {h: list(map(rounded, self[x], self[f"mcse_{x}"])) for x, h in headings.items()}
        for name, heading in headings.items():
            # One digit of an error, or two where the first is a 1.
            cells[f"MCSE {heading}"] = [rounded(error, error / 4) for error in self[f"mcse_{name}"]]
        cells["ESS"] = [f"{ess:,.0f}" if isfinite(ess) else _NONE for ess in self["ess"]]
        return pd.DataFrame(cells, [str(label) for label in self.index])

    def _notes(self) -> list[str]:
        key = (
            f"The two percentiles bound the {100 * self.ci_prob:g}% credible interval. MCSE is the "
            "Monte Carlo standard error of a figure, which shrinks as the run grows; each figure "
            "is rounded by its own."
        )
        return [key, self.verdict.headline, *self.verdict.reasons]

    def _rows(self, most: int | None = None) -> list[list[str]]:
        """The headings and the cells, with the middle left out past `most` rows."""
        if most is None or len(self) <= most:
            table = self.rounded()
            return [["", *table.columns], *map(list, table.itertuples())]
        first, last = self.iloc[: most // 2]._rows(), self.iloc[len(self) - most // 2 :]._rows()
        return [*first, ["..."] * len(first[0]), *last[1:]]

    def _text(self, most: int | None) -> str:
        rows = self._rows(most)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([r[0].ljust(widths[0]), *map(str.rjust, r[1:], widths[1:])]) for r in rows
        ]
        return "\n".join([*lines, "", fill(self._notes()[0], 88), "", str(self.verdict)])

    def _html(self, most: int | None) -> str:
        def row(cells: list[str], tag: str) -> str:
            others = "".join(f"<{tag}>{as_html(cell)}</{tag}>" for cell in cells[1:])
            return f"<tr><th>{as_html(cells[0])}</th>{others}</tr>"

        headings, *rows = self._rows(most)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table class="dataframe"><thead>'
            f"{row(headings, 'th')}</thead><tbody>{''.join(row(cells, 'td') for cells in rows)}"
            f"</tbody></table><p>{self._notes()[0]}</p></div>{self.verdict._repr_html_()}"
        )

    def __repr__(self) -> str:
        if not self._is_whole():
            return repr(pd.DataFrame(self))
        return self._text(pd.get_option("display.max_rows"))

    def _repr_html_(self) -> str | None:
        if not self._is_whole():
            return pd.DataFrame(self)._repr_html_()
        return self._html(pd.get_option("display.max_rows"))

    @_export
    def to_string(self) -> str:
        """Every row, as printed."""
        return self._text(None)

    @_export
    def to_html(self) -> str:
        """Every row, as in a notebook."""
        return self._html(None)

    @_export
    def to_markdown(self) -> str:
        """A pipe table, and then the verdict."""
        headings, *rows = [[as_markdown(row[0]), *row[1:]] for row in self._rows()]
        rule = [":--", *["--:"] * (len(headings) - 1)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows])
        return "\n\n".join([table, *map(as_markdown, self._notes())]) + "\n"

    @_export
    def to_latex(self, caption: str | None = None, label: str | None = None) -> str:
        """A tabular that needs no package, and the verdict; a float, if it has either argument."""
        headings, *rows = self._rows()
        lines = [" & ".join(map(as_latex, headings))]
        lines += [
            " & ".join([f"{{{as_latex(row[0])}}}", *map(_latex_number, row[1:])]) for row in rows
        ]
        head, *body = (rf"{line} \\" for line in lines)
        opening = rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}"
        table = "\n".join([opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"])
        text = "\n\n".join([table, *map(as_latex, self._notes())]) + "\n"
        titles = {"caption": caption, "label": label}
        if commands := "".join(f"\\{name}{{{x}}}\n" for name, x in titles.items() if x):
            return f"\\begin{{table}}\n{commands}{text}\\end{{table}}\n"
        return text


def _latex_number(cell: str) -> str:
    number = re.sub(r"e\+?(-?\d+)", r" \\times 10^{\1}", cell).replace(",", "{,}")
    return "--" if cell == _NONE else f"${number}$"
