"""What sample_until costs, and whether stopping spoils the answer.

python -m tests.benchmarks.sample_until [timing | resuming | coverage] [--repeats N] [--runs N]
"""

import argparse
import logging
import math
import multiprocessing
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
from distributed import Client
from scipy import stats

import arviz_mvdiag as mv
from arviz_mvdiag.sequential.record import sampling_record
from arviz_mvdiag.sequential.until import sample_until

CORES = 2
SEARCHED_RUNS = 40  # the search for the first good length costs as much as the run
COUNTS = np.array([1, 6])
SUCCESSES, TRIALS = 2, 12
# Skewed on purpose: there a run's mean and its estimated error are correlated, so bias can show.
TRUTH = [stats.gamma(2 + count, scale=1 / 2) for count in COUNTS]
TRUTH.append(stats.beta(1 + SUCCESSES, 1 + TRIALS - SUCCESSES))


def regression(parameters: int) -> pm.Model:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, parameters - 1))
    y = x @ rng.standard_normal(parameters - 1) + rng.standard_normal(len(x))
    with pm.Model() as model:
        beta = pm.Normal("beta", shape=parameters - 1)
        pm.Normal("y", x @ beta, pm.HalfNormal("sigma"), observed=y)
    return model


def conjugate() -> pm.Model:
    with pm.Model() as model:
        pm.Poisson("counts", pm.Gamma("rate", 2, 1, shape=len(COUNTS)), observed=COUNTS)
        pm.Binomial("successes", TRIALS, pm.Beta("share", 1, 1), observed=SUCCESSES)
    return model


CASES: dict[str, tuple[Callable[[], pm.Model], Callable[[], dict[str, Any]]]] = {
    "NUTS, 3 parameters": (lambda: regression(3), lambda: {"nuts_sampler": "pymc"}),
    "NUTS, 100 parameters": (lambda: regression(100), lambda: {"nuts_sampler": "pymc"}),
    "Metropolis, 3 parameters": (conjugate, lambda: {"step": pm.Metropolis()}),
    "nutpie, 3 parameters": (lambda: regression(3), lambda: {"nuts_sampler": "nutpie"}),
    "nutpie, 100 parameters": (lambda: regression(100), lambda: {"nuts_sampler": "nutpie"}),
}

RESUMED = [("NUTS, 100 parameters", 0.05), ("NUTS, 100 parameters", 0.025)]


def rule_holds(trace: Any, draws: int, eps: float = 0.05) -> bool:
    names = [name for name in trace["posterior"].data_vars if not name.endswith("__")]
    head = trace["posterior"].isel(draw=slice(draws))
    return mv.stopping_rule(head, eps=eps, var_names=names).stop


def overshoot(trace: Any) -> float:
    """The final length over the first at which the rule holds, searched in steps of 1%."""
    verdict = sampling_record(trace).verdict
    assert verdict is not None
    assert verdict.stop
    draws = math.ceil(verdict.min_ess / verdict.chains)
    while draws < verdict.draws and not rule_holds(trace, draws, verdict.eps):
        draws = math.ceil(1.01 * draws)
    return max(verdict.draws / draws, 1)


def timed(sample: Callable[..., Any], case: str, seed: int, **kwargs: Any) -> tuple[Any, float]:
    """A whole call as a user would make it, building the step included."""
    build, sampler = CASES[case]
    with build():
        began = time.perf_counter()
        trace = sample(
            chains=4, cores=CORES, random_seed=seed, progressbar=False, **sampler(), **kwargs
        )
        return trace, time.perf_counter() - began


def doubling(case: str, seed: int) -> float:
    """Seconds spent starting again from 1,000 draws, twice as long each time, checks left out."""
    draws, total = 1000, 0.0
    while True:
        trace, seconds = timed(pm.sample, case, seed, draws=draws)
        total += seconds
        if rule_holds(trace, draws):
            return total
        draws *= 2


def timing(repeats: int) -> None:
    print(
        "| Model | Draws | `sample_until` | `pm.sample` | Ratio | Length ratio | Doubling | Saved |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for case in CASES:
        timed(pm.sample, case, 0, draws=100, tune=20)  # fills the compilers' caches
        rows = []
        for seed in range(repeats):
            trace, ours = timed(sample_until, case, seed)
            draws = sampling_record(trace).draws
            plain = timed(pm.sample, case, seed, draws=draws)[1]
            rows.append((draws, ours, plain, ours / plain, overshoot(trace)))
        draws, ours, plain, ratio, length = np.median(rows, axis=0)
        again = doubling(case, 0)
        print(
            f"| {case} | {draws:,.0f} | {ours:.1f} s | {plain:.1f} s | {ratio:.2f} "
            f"| {length:.2f} | {again:.1f} s | {1 - ours / again:.0%} |",
            flush=True,
        )


def resuming() -> None:
    """Whole calls, one seed each, after a short one that fills caches and imports libraries."""
    print("| Model | Draws | Plain | With a checkpoint | Ratio | File | Called again | On Dask |")
    print("|---|---|---|---|---|---|---|---|")
    cluster = {"n_workers": CORES, "threads_per_worker": 1, "dashboard_address": None}
    for case, eps in RESUMED:
        with tempfile.TemporaryDirectory() as scratch:
            warm, folder = Path(scratch, "warm"), Path(scratch, "run")
            timed(sample_until, case, 0, eps=0.5, tune=100, checkpoint=warm)
            trace, plain = timed(sample_until, case, 0, eps=eps)
            saving, again = (
                timed(sample_until, case, 0, eps=eps, checkpoint=folder)[1] for _ in range(2)
            )
            size = (folder / "checkpoint.nc").stat().st_size / 1e6
        with Client(host="127.0.0.1", **cluster) as client:
            client.run(warnings.simplefilter, "ignore")
            timed(sample_until, case, 0, eps=0.5, tune=100, executor=client.get_executor())
            dask = timed(sample_until, case, 0, eps=eps, executor=client.get_executor())[1]
        print(
            f"| {case} | {sampling_record(trace).draws:,} | {plain:.1f} s | {saving:.1f} s "
            f"| {saving / plain:.2f} | {size:.1f} MB | {again:.1f} s | {dask:.1f} s |",
            flush=True,
        )


@cache
def compiled_metropolis() -> dict[str, Any]:
    quieten()
    with conjugate() as model:
        return {"model": model, "step": pm.Metropolis()}


def one_run(seed: int) -> tuple[float, ...]:
    settings = {"chains": 2, "cores": 1, "tune": 200, "quiet": True, "random_seed": seed}
    trace = sample_until(0.2, **settings, **compiled_metropolis())
    mean, sd = np.array([(law.mean(), law.std()) for law in TRUTH]).T
    covered = mv.confidence_region(trace).contains({"rate": mean[:2], "share": mean[2]})
    draws = np.dstack([trace["posterior"]["rate"], trace["posterior"]["share"]])
    length = overshoot(trace) if seed < SEARCHED_RUNS else np.nan
    return covered, length, *((draws.mean(axis=(0, 1)) - mean) / sd)


def coverage(runs: int) -> None:
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        covered, length, *errors = np.transpose(list(pool.map(one_run, range(runs))))
    print(f"| Over {runs} runs | Value | Standard error |\n|---|---|---|")
    print(
        f"| Coverage of the 95% region | {covered.mean():.3f} | {(0.95 * 0.05 / runs) ** 0.5:.3f} |"
    )
    for name, error in zip(("rate[0]", "rate[1]", "share"), errors, strict=True):
        print(f"| Bias of {name}, in posterior sd | {error.mean():+.4f} | {stats.sem(error):.4f} |")
    print(f"| Median length ratio, first {SEARCHED_RUNS} runs | {np.nanmedian(length):.3f} | |")


def quieten() -> None:
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="pymc|arviz$")


if __name__ == "__main__":
    parts = {
        "timing": lambda: timing(arguments.repeats),
        "resuming": resuming,
        "coverage": lambda: coverage(arguments.runs),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=list(parts), help="default: all")
    parser.add_argument("--repeats", type=int, default=9, help="timed runs per model")
    parser.add_argument("--runs", type=int, default=200, help="runs for coverage")
    arguments = parser.parse_args()
    quieten()
    print(f"PyMC {pm.__version__}, {CORES} cores")
    for part in [arguments.part] if arguments.part else parts:
        print()
        parts[part]()
