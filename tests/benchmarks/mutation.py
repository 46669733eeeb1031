"""The share of small changes that a test catches: python -m tests.benchmarks.mutation"""

import argparse
import ast
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.table import header, row

ROOT = Path(__file__).parents[2]
# The source, and the tests that speak for it.
PARTS = {
    "estimators/corrected.py": ["test_estimator.py", "test_reports.py", "test_findings.py"],
    "checks/*.py": [
        *("test_checks.py", "test_check_lines.py"),
        *("test_findings.py", "test_heavy_tails.py", "test_verdict.py"),
    ],
}
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}


def is_mutable(node):
    if isinstance(node, ast.BinOp):
        return type(node.op) in SWAPS
    return isinstance(node, ast.Constant) and type(node.value) in (int, float) and node.value != 0


def mutated(source, at):
    """The source with one number doubled or one operator swapped, and that line."""
    tree = ast.parse(source)
    node = list(ast.walk(tree))[at]
    if isinstance(node, ast.BinOp):
        node.op = SWAPS[type(node.op)]()
    else:
        node.value *= 2
    return ast.unparse(tree), f"{node.lineno}: {ast.unparse(node)}"


def survivors(copy, pattern, tests, count):
    sites = [
        (path, at)
        for path in sorted((copy / "arviz_mvdiag").glob(pattern))
        for at, node in enumerate(ast.walk(ast.parse(path.read_text())))
        if is_mutable(node)
    ]
    command = [sys.executable, "-B", "-m", "pytest", "-xq", *(f"tests/{name}" for name in tests)]
    subprocess.run(command, cwd=copy, capture_output=True, check=True)
    for path, at in random.Random(0).sample(sites, count):
        source = path.read_text()
        changed, place = mutated(source, at)
        path.write_text(changed)
        if subprocess.run(command, cwd=copy, capture_output=True).returncode == 0:
            yield f"{path.name}:{place}"
        path.write_text(source)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mutants", type=int, default=80, help="of each part, chosen at random")
    count = parser.parse_args().mutants
    header("Mutants", "Source", "Caught", "Survivors")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "docs"))
        for pattern, tests in PARTS.items():
            alive = list(survivors(copy, pattern, tests, count))
            row(pattern, f"{count - len(alive)} of {count}", "; ".join(alive))
