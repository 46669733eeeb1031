"""The share of small changes that a test catches: python -m tests.benchmarks.mutation"""

import argparse
import ast
import multiprocessing
import os
import shutil
import sys
import tempfile
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path

import pytest

from tests.benchmarks.table import header, row

ROOT = Path(__file__).parents[2]
# The source, and the tests that speak for it, likeliest to fail first.
PARTS = {
    "estimators": ["methods", "peers", "estimator", "reports"],
    "checks": [
        "checks",
        "check_lines",
        "directions",
        "alignment",
        "persistence",
        "heavy_tails",
        "views",
        "findings",
    ],
}
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
# Numbers this small only guard against rounding or a division by zero, so twice them does as well.
GUARD = 1e-6
SECONDS = 120  # after which a mutant is taken to hang


def is_mutable(node):
    if isinstance(node, ast.BinOp):
        return type(node.op) in SWAPS
    return (
        isinstance(node, ast.Constant) and type(node.value) in (int, float) and node.value > GUARD
    )


def mutated(source, at):
    """The source with one number doubled or one operator swapped, and that line."""
    tree = ast.parse(source)
    node = list(ast.walk(tree))[at]
    if isinstance(node, ast.BinOp):
        node.op = SWAPS[type(node.op)]()
    else:
        node.value *= 2
    return ast.unparse(tree), f"{node.lineno}:{node.col_offset} {ast.unparse(node)}"


def run_tests(copy, names):
    os.chdir(copy)
    for name in [name for name in sys.modules if name.partition(".")[0] == "tests"]:
        del sys.modules[name]
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os._exit(any(pytest.main(["-xq", "--tb=no", f"tests/test_{name}.py"]) for name in names))


def passes(copy, names):
    """In a fork, which has the libraries loaded already."""
    child = multiprocessing.get_context("fork").Process(target=run_tests, args=(copy, names))
    child.start()
    child.join(SECONDS)
    child.kill()
    return child.exitcode == 0


def rewrite(path, source):
    """Python would take a file of the same size and second for the one that it compiled."""
    path.write_text(source)
    Path(cache_from_source(path)).unlink(missing_ok=True)


def outcomes(copy, path, tests):
    source = path.read_text()
    for at, node in enumerate(ast.walk(ast.parse(source))):
        if is_mutable(node):
            changed, place = mutated(source, at)
            rewrite(path, changed)
            yield place, passes(copy, tests)
    rewrite(path, source)


if __name__ == "__main__":
    for library in ("arviz", "dask.array", "hypothesis.strategies", "scipy.stats", "scipy.signal"):
        import_module(library)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=[f"{part}/*.py" for part in PARTS])
    header("Mutants", "Source", "Caught", "Survivors")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "docs"))
        for pattern in parser.parse_args().files:
            tests = PARTS[Path(pattern).parts[0]]
            assert passes(copy, tests)
            for path in sorted((copy / "arviz_mvdiag").glob(pattern)):
                if found := list(outcomes(copy, path, tests)):
                    alive = [place for place, survived in found if survived]
                    row(path.name, f"{len(found) - len(alive)} of {len(found)}", "; ".join(alive))
