"""Run the ``python`` blocks of the README and the guide.

Each page runs from top to bottom in a namespace and a temporary folder of its own. An ``output``
block right after a ``python`` block holds what that printed, and ``--update`` rewrites it. Without
the flag a difference is only noted, because seeded samplers differ between platforms and versions.
"""

import argparse
import io
import re
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from textwrap import dedent

import matplotlib.pyplot as plt

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs/index.md", *sorted(ROOT.glob("docs/guide/*.md"))]
BLOCK = re.compile(
    r"^(?P<indent> *)```python\n(?P<code>.*?)^(?P=indent)```$"
    r"(?:\n+```output\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)


def run(page: Path, text: str) -> str:
    """Run the blocks in `text`, and return it with what they printed in its output blocks."""
    namespace = {"__name__": "__main__"}

    def execute(block: re.Match) -> str:
        # Blank lines in front make a traceback point at the line in the page.
        code = "\n" * text.count("\n", 0, block.start("code")) + dedent(block["code"])
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(code, page, "exec"), namespace)
        plt.close("all")
        if block["output"] is None:
            return block[0]
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return f"{text[block.start() : block.start('output')]}{lines}```"

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return BLOCK.sub(execute, text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="by default, the README and the guide")
    parser.add_argument("--update", action="store_true", help="rewrite the output blocks")
    arguments = parser.parse_args()
    plt.switch_backend("agg")
    for page in arguments.pages or PAGES:
        text = page.read_text(encoding="utf-8")
        fresh = run(page.resolve(), text)
        note = ""
        if fresh != text and arguments.update:
            page.write_text(fresh, encoding="utf-8")
            note = "; output updated"
        elif fresh != text:
            note = "; the output differs from the page's"
        print(
            f"{page.parent.name}/{page.name}: ran {len(BLOCK.findall(text))} blocks{note}",
            flush=True,
        )


if __name__ == "__main__":
    main()
