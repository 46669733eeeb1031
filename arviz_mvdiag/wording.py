"""Phrases that messages share."""

from collections.abc import Iterable
from html import escape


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
