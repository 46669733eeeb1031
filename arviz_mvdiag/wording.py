"""Phrases that messages share, and text kept as text in markup."""

import re
from collections.abc import Iterable
from html import escape

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def listing(items: Iterable[object], most: int | None = 5) -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items]
    if most is not None and len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    """'1 chain' or '4,000 draws'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_html(text: str) -> str:
    """`text` as nothing but text. MathJax would read a pair of dollar signs as a formula."""
    return escape(text).replace("$", "<span>$</span>")


def as_markdown(text: str) -> str:
    """`text` as nothing but text, on one line."""
    escaped = re.sub(r"[\\`*_\[\]|$~#]", r"\\\g<0>", " ".join(text.split()))
    return escape(escaped, quote=False)


def as_latex(text: str) -> str:
    """`text` as nothing but text, on one line."""
    return " ".join(text.split()).translate(_LATEX)
