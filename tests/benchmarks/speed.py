"""Time and memory: python -m tests.benchmarks.speed [table ...]"""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial

import arviz as az
import numpy as np
import xarray as xr

import arviz_mvdiag as mv
from tests.benchmarks import peers
from tests.benchmarks.table import header, row
from tests.known_chains import rotated_ar1, two_speeds

SHAPES = [(4, 1000, 10), (4, 1000, 200), (4, 25_000, 50), (4, 250_000, 10), (4, 10_000, 500)]
FAMILIES = {
    "AR(1)": lambda p: rotated_ar1(np.linspace(0, 0.9, p)),
    "two speeds": lambda p: two_speeds(p, 0.2, 0.95, 0.3),
}


def draws(shape, family="AR(1)"):
    return FAMILIES[family](shape[2]).sample(np.random.default_rng(0), *shape[:2])


def labelled(x):
    """As PyMC returns it, with this ArviZ."""
    posterior = xr.Dataset(x if isinstance(x, dict) else {"x": (("chain", "draw", "k"), x)})
    posterior = posterior.assign_coords({dim: range(n) for dim, n in posterior.sizes.items()})
    if az.__version__ < "1":
        return az.InferenceData(posterior=posterior)
    return xr.DataTree.from_dict({"posterior": posterior})


def scalars(x):
    return labelled({f"v{k}": (("chain", "draw"), x[..., k].copy()) for k in range(x.shape[2])})


def name(shape):
    return " x ".join(f"{size:,}" for size in shape)


def milliseconds(function, *arguments, budget=1.0):
    """The best of as many calls as fit in `budget` seconds, and at least two."""
    times = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def peak_megabytes(function, *arguments):
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def mcmcse(x, call="multiESS(x)"):
    return 1000 * peers.seconds(x, call, 50 if x.size < 1e5 else 2)


def figures(*values):
    return [
        f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 1 else f"{value:.1f}"
        for value in values
    ]


def targets():
    header(
        "Default estimator and batch means, in ms",
        *("Chains", "Shape", "ess", "stopping_rule", "bm", "mcmcse", "az.ess", "np.cov"),
        *("mcmcse / ess", "az.ess / ess", "ess / np.cov", "rule / ess", "bm / np.cov"),
    )
    for family in FAMILIES:
        for shape in SHAPES:
            x = draws(shape, family)
            data = labelled(x)
            ours = (mv.ess, mv.stopping_rule, partial(mv.ess, method="bm"))
            ess, rule, bm = (milliseconds(function, data) for function in ours)
            cov = milliseconds(np.cov, x.reshape(-1, shape[2]).T)
            arviz, peer = milliseconds(az.ess, data), mcmcse(x)
            ratios = peer / ess, arviz / ess, ess / cov, rule / ess, bm / cov
            row(family, name(shape), *figures(ess, rule, bm, peer, arviz, cov, *ratios))


def methods():
    columns = (
        "Chains",
        "Method",
        "Chosen size",
        "Size 16",
        "Size 1,000",
        "mcmcse",
        "mcmcse / ours",
    )
    header(f"Other methods on {name(SHAPES[2])}, in ms", *columns)
    for family in FAMILIES:
        x = draws(SHAPES[2], family)
        data = labelled(x)
        for method in ("obm", "bartlett", "tukey", "initseq"):
            sizes = (None,) if method == "initseq" else (None, 16, 1000)
            times = [
                milliseconds(partial(mv.ess, method=method, batch_size=b), data) for b in sizes
            ]
            call = "mcse.initseq(x)" if method == "initseq" else f'mcse.multi(x, method="{method}")'
            peer = mcmcse(x, call)
            row(family, method, *figures(*[*times, np.nan, np.nan][:3], peer, peer / times[0]))


def scaling():
    header("Time for ten times the draws, as a ratio", "From", "ess", "stopping_rule", "bm")
    for chains, length, p in [(4, 25_000, 10), (4, 250_000, 10), (4, 10_000, 50), (4, 4000, 200)]:
        short, long = (labelled(draws((chains, n, p))) for n in (length, 10 * length))
        calls = (mv.ess, mv.stopping_rule, partial(mv.ess, method="bm"))
        ratios = (milliseconds(call, long) / milliseconds(call, short) for call in calls)
        row(name((chains, length, p)), *figures(*ratios))


def memory():
    header("Extra memory on a 1 GB trace, in MB", "Trace", "ess", "stopping_rule", "bm")
    rng = np.random.default_rng(0)
    traces = {
        "4 x 625,000 x 50": lambda: labelled(rng.standard_normal((4, 625_000, 50))),
        "4 x 1,250,000 x 50, float32": lambda: labelled(
            rng.standard_normal((4, 1_250_000, 50), np.float32)
        ),
        "4 x 62,500 x 500 scalar variables": lambda: scalars(rng.standard_normal((4, 62_500, 500))),
        "4 x 31,250 x 1,000": lambda: labelled(rng.standard_normal((4, 31_250, 1000))),
        "1,000 x 1,250 x 100": lambda: labelled(rng.standard_normal((1000, 1250, 100))),
    }
    for title, build in traces.items():
        data = build()
        calls = (mv.ess, mv.stopping_rule, partial(mv.ess, method="bm"))
        row(title, *figures(*(peak_megabytes(call, data) for call in calls)))


_ON_DISK = """
import re, sys, time, xarray as xr, arviz_mvdiag as mv
trace = xr.open_zarr(sys.argv[1], consolidated=False)
start = time.perf_counter()
{}
seconds = time.perf_counter() - start
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def disk():
    import dask.array as da

    header("A 4 GB Zarr trace, 4 x 2,500,000 x 50", "Chunks", "Call", "Seconds", "GB/s", "Peak MB")
    calls = ("trace.x.sum(skipna=False).compute()", "mv.ess(trace)", "mv.ess(trace, method='bm')")
    for chunks in [(1, 50_000, 50), (4, 30_000, 10)]:
        x = da.random.default_rng(0).standard_normal((4, 2_500_000, 50), chunks=chunks)
        with tempfile.TemporaryDirectory() as folder:
            xr.Dataset({"x": (("chain", "draw", "k"), x)}).to_zarr(folder, consolidated=False)
            for call in (*calls, "mv.stopping_rule(trace)"):
                command = [sys.executable, "-c", _ON_DISK.format(call), folder]
                seconds, peak = map(float, subprocess.check_output(command).split())
                row(name(chunks), f"`{call}`", *figures(seconds, 4 / seconds, peak / 1000))


def _drawn(plot):
    import matplotlib.pyplot as plt

    def draw(data):
        np.ravel(plot(data))[0].figure.canvas.draw()
        plt.close("all")

    return draw


def _monitored(data):
    posterior, monitor = xr.Dataset(dict(data["posterior"].data_vars)), mv.Monitor()
    for block in np.array_split(np.arange(posterior.sizes["draw"]), 10):
        monitor.update(posterior.isel(draw=slice(block[0], block[-1] + 1)))


def _measured(function, data):
    taken = figures(milliseconds(function, data, budget=0.2), peak_megabytes(function, data))
    return " ms, ".join(taken) + " MB"


def breadth():
    import matplotlib

    matplotlib.use("agg")
    shapes = [SHAPES[0], SHAPES[1], SHAPES[2]]
    arrays = [draws(shape) for shape in shapes]
    traces = [labelled(x) for x in arrays]
    header("Every function", "Call", *map(name, shapes))
    calls = {
        function: getattr(mv, function)
        for function in (
            *("ess", "rhat", "asymptotic_cov", "ess_spectrum", "confidence_region"),
            *("stopping_rule", "simultaneous_intervals", "summary"),
        )
    }
    calls["stopping_rule, two quantiles"] = partial(mv.stopping_rule, quantiles=(0.025, 0.975))
    calls["Monitor, ten updates"] = _monitored
    calls |= {plot: _drawn(getattr(mv, plot)) for plot in mv.__all__ if plot.startswith("plot_")}
    calls |= {"az.ess": az.ess, "az.summary": az.summary}
    for title, function in calls.items():
        row(title, *(_measured(function, data) for data in traces))
    for call in ("multiESS(x)", "mcse.q.mat(x, 0.025)"):
        row(f"mcmcse {call}", *(f"{figures(mcmcse(x, call))[0]} ms" for x in arrays))

    header("ess on every kind of input", "Input", *map(name, shapes))
    kinds = {
        "array": lambda x: x,
        "float32": lambda x: labelled(x.astype(np.float32)),
        "scalar variables": scalars,
        "draws last": lambda x: {"x": xr.DataArray(x.T.copy(), dims=("k", "draw", "chain"))},
        "stacked": lambda x: az.extract(labelled(x)),
        "DataFrame": lambda x: xr.Dataset(dict(scalars(x)["posterior"].data_vars)).to_dataframe(),
        "padded with NaN": lambda x: [chain[: len(chain) - 99 * k] for k, chain in enumerate(x)],
        "each column twice": lambda x: {"x": x, "again": x},
        "Dask": lambda x: xr.DataArray(x, dims=("chain", "draw", "k")).chunk(draw=5000),
    }
    for title, shape_it in kinds.items():
        row(title, *(_measured(mv.ess, shape_it(x)) for x in arrays))

    header("Special traces", "Trace", "ess", "stopping_rule", "summary", "az.ess")
    few = draws((4, 1000, 4))
    special = {
        "500 scalar variables, 4 x 1,000": scalars(draws((4, 1000, 500))),
        "4 parameters, 5,000 Deterministics": labelled(few @ draws((1, 4, 5000))[0]),
        "1,000 x 20 x 10": labelled(draws((1000, 20, 10))),
    }
    for title, data in special.items():
        row(title, *(_measured(f, data) for f in (mv.ess, mv.stopping_rule, mv.summary, az.ess)))

    header("Import", "Module", "ms")
    for module in ("xarray", "arviz_mvdiag", "arviz"):
        command = [sys.executable, "-W", "ignore", "-c", f"import {module}"]
        row(module, *figures(milliseconds(subprocess.check_call, command)))


TABLES = {table.__name__: table for table in (targets, methods, scaling, memory, disk, breadth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(TABLES)}; all by default")
    warnings.simplefilter("ignore")
    print(f"ArviZ {az.__version__}, NumPy {np.__version__}, mcmcse {peers.mcmcse_version()}")
    for table in parser.parse_args().tables or TABLES:
        TABLES[table]()
