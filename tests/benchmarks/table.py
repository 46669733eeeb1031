"""Print Markdown tables a row at a time."""


def header(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(str(cell).replace("nan", "-") for cell in cells), "|", flush=True)
