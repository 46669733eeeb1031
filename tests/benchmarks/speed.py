"""Time and memory: python -m tests.benchmarks.speed [table ...]"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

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


def diagnose(data):
    return az.diagnose(data, show_diagnostics=False)


def targets():
    columns = ["ess", "stopping_rule", "mcmcse / ess", "az.diagnose / rule", "ess / np.cov"]
    header("The default estimator: times in ms, and ratios", "Chains", "Shape", *columns)
    for family in FAMILIES:
        for shape in SHAPES:
            x = draws(shape, family)
            data = labelled(x)
            ess, rule, arviz = (milliseconds(f, data) for f in (mv.ess, mv.stopping_rule, diagnose))
            cov = milliseconds(np.cov, x.reshape(-1, shape[2]).T)
            row(family, name(shape), *figures(ess, rule, mcmcse(x) / ess, arviz / rule, ess / cov))


def states(shape):
    """Independent AR(1) columns, as a state-space model's latent variables roughly are."""
    rng, phi = np.random.default_rng(0), np.linspace(-0.3, 0.5, shape[2])
    x = rng.standard_normal(shape)
    for at in range(1, shape[1]):
        x[:, at] += phi * x[:, at - 1]
    return x


def wide():
    calls = (mv.ess, mv.stopping_rule, mv.report, mv.simultaneous_intervals, mv.ess_spectrum)
    ratios = "az.diagnose / rule", "az.summary / report"
    header("Wide traces: times in ms, and ratios", "Shape", *(f.__name__ for f in calls), *ratios)
    for shape in [(4, 1000, p) for p in (200, 1000, 3000, 10_000, 100_000)] + [(4, 2500, 3000)]:
        data = labelled(x := states(shape))
        times = [milliseconds(call, data) for call in calls]
        # ArviZ takes each column on its own, so it is timed on at most 1,000 and scaled up.
        part = labelled(x[..., :1000])
        peers = [milliseconds(f, part) * max(shape[2] / 1000, 1) for f in (diagnose, az.summary)]
        row(name(shape), *figures(*times, peers[0] / times[1], peers[1] / times[2]))


def unequal():
    header("15,000 chains of 10 columns, in ms", "Lengths", "ess", "stopping_rule")
    rng = np.random.default_rng(0)
    for title, lengths in {
        "30": np.full(15_000, 30),
        "20 to 40": rng.integers(20, 41, 15_000),
    }.items():
        x = rng.standard_normal((15_000, lengths.max(), 10))
        x[np.arange(lengths.max()) >= lengths[:, None]] = np.nan
        row(title, *figures(*(milliseconds(f, labelled(x)) for f in (mv.ess, mv.stopping_rule))))


def methods():
    header(f"Other methods on {name(SHAPES[2])}", "Method", "ms", "mcmcse / ours")
    data = labelled(x := draws(SHAPES[2]))
    for method in ("bm", "obm", "bartlett", "tukey", "initseq"):
        ours = milliseconds(partial(mv.ess, method=method), data)
        call = "mcse.initseq(x)" if method == "initseq" else f'mcse.multi(x, method="{method}")'
        row(method, *figures(ours, mcmcse(x, call) / ours))


def memory():
    header("Extra memory on a 1 GB trace, in MB", "Trace", "ess", "stopping_rule")
    rng = np.random.default_rng(0)
    traces = {
        "4 x 625,000 x 50": lambda: labelled(rng.standard_normal((4, 625_000, 50))),
        "4 x 1,250,000 x 50, float32": lambda: labelled(
            rng.standard_normal((4, 1_250_000, 50), np.float32)
        ),
        "4 x 62,500 x 500 scalar variables": lambda: scalars(rng.standard_normal((4, 62_500, 500))),
        "4 x 31,250 x 1,000": lambda: labelled(rng.standard_normal((4, 31_250, 1000))),
        "4 x 1,000 x 31,250": lambda: labelled(rng.standard_normal((4, 1000, 31_250))),
        "4 x 312 x 100,000": lambda: labelled(rng.standard_normal((4, 312, 100_000))),
        "1,000 x 1,250 x 100": lambda: labelled(rng.standard_normal((1000, 1250, 100))),
        "5,000 x 250 x 100": lambda: labelled(rng.standard_normal((5000, 250, 100))),
        "2,000 x 125 x 500": lambda: labelled(rng.standard_normal((2000, 125, 500))),
        "20,000 x 62 x 100": lambda: labelled(rng.standard_normal((20_000, 62, 100))),
    }
    for title, build in traces.items():
        data = build()
        row(title, *figures(*(peak_megabytes(f, data) for f in (mv.ess, mv.stopping_rule))))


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

    header("A 4 GB Zarr trace, 4 x 2,500,000 x 50", "Chunks", "Call", "Seconds", "Peak MB")
    calls = ("trace.x.sum(skipna=False).compute()", "mv.ess(trace)")
    for chunks in [(1, 50_000, 50), (4, 30_000, 10)]:
        x = da.random.default_rng(0).standard_normal((4, 2_500_000, 50), chunks=chunks)
        with tempfile.TemporaryDirectory() as folder:
            xr.Dataset({"x": (("chain", "draw", "k"), x)}).to_zarr(folder, consolidated=False)
            for call in (*calls, "mv.stopping_rule(trace)"):
                command = [sys.executable, "-c", _ON_DISK.format(call), folder]
                seconds, peak = map(float, subprocess.check_output(command).split())
                row(name(chunks), f"`{call}`", *figures(seconds, peak / 1000))


def _peak_of_process():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def cluster():
    import dask.array as da
    from distributed import Client

    header(
        "4 x 1,000 x 200,000 from Zarr, on two workers", "Call", "Seconds", "Peak MB of a worker"
    )
    x = da.random.default_rng(0).standard_normal((4, 1000, 200_000), chunks=(4, 1000, 1000))
    with tempfile.TemporaryDirectory() as folder:
        xr.Dataset({"x": (("chain", "draw", "k"), x)}).to_zarr(folder, consolidated=False)
        settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
        with Client(host="127.0.0.1", **settings) as client:
            start = time.perf_counter()
            assert mv.stopping_rule(xr.open_zarr(folder, consolidated=False), eps=0.1)
            seconds = time.perf_counter() - start
            row("stopping_rule", *figures(seconds, max(client.run(_peak_of_process).values())))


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


def breadth():
    import matplotlib

    matplotlib.use("agg")
    arrays = [draws(SHAPES[0]), draws(SHAPES[2]), states((4, 1000, 3000))]
    traces = [labelled(x) for x in arrays]
    header("The other functions, in ms", "Call", *(name(x.shape) for x in arrays))
    calls = {function: getattr(mv, function) for function in ("rhat", "summary")}
    calls["stopping_rule, two quantiles"] = partial(mv.stopping_rule, quantiles=(0.025, 0.975))
    calls["Monitor, ten updates"] = _monitored
    calls |= {plot: _drawn(getattr(mv, plot)) for plot in mv.__all__ if plot.startswith("plot_")}
    for title, function in calls.items():
        row(title, *figures(*(milliseconds(function, data, budget=0.2) for data in traces)))

    header("ess on other kinds of input, in ms", "Input", *(name(x.shape) for x in arrays))
    kinds = {
        "float32": lambda x: labelled(x.astype(np.float32)),
        "scalar variables": scalars,
        "DataFrame": lambda x: xr.Dataset(dict(scalars(x)["posterior"].data_vars)).to_dataframe(),
        "4 parameters, the rest linear": lambda x: x[..., :4] @ x[0, :4],
        "Dask": lambda x: xr.DataArray(x, dims=("chain", "draw", "k")).chunk(draw=5000, k=500),
    }
    for title, shape_it in kinds.items():
        row(title, *figures(*(milliseconds(mv.ess, shape_it(x), budget=0.2) for x in arrays)))


TABLES = {
    table.__name__: table
    for table in (targets, wide, methods, unequal, memory, disk, cluster, breadth)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(TABLES)}; all by default")
    warnings.simplefilter("ignore")
    print(f"ArviZ {az.__version__}, NumPy {np.__version__}, mcmcse {peers.mcmcse_version()}")
    for table in parser.parse_args().tables or TABLES:
        TABLES[table]()
