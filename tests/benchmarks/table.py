"""Print Markdown tables a row at a time."""

import re


def header(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(re.sub(r"\bnan\b", "-", str(cell)) for cell in cells), "|", flush=True)
