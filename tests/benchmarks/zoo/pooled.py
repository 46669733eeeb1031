"""The true ESS of the zoo's sound cases, from all of a case's runs together."""

import numpy as np
import pymc as pm

from tests.benchmarks.zoo import cases, runs
from tests.known_chains import Process

RUNS = 40
# More columns than this would leave the pooled determinant too noisy to serve as the truth.
MOST_COLUMNS = 40
# Batches are this many times the slowest correlation time, before their bias is extrapolated away.
BATCH_TIMES = 6


def free_columns(name, count):
    """A case's free variables as (chain, draw, column) runs, narrowest variable first."""
    with pm.Model() as model:
        cases.CASES[name].build()
    samples = [runs.run(name, seed)["posterior"] for seed in range(count)]
    # The horseshoe's scales have no variance, and so no ESS.
    names = [v.name for v in model.free_RVs if v.name not in ("local", "slab")]
    names.sort(key=lambda key: samples[0][key].size)
    parts = [[s[key].values.reshape(*s[key].shape[:2], -1) for key in names] for s in samples]
    arrays = [np.dstack(part)[..., :MOST_COLUMNS].astype(float) for part in parts]
    pivots = np.abs(
        np.linalg.qr(np.vstack(arrays[0] - arrays[0].mean(axis=(0, 1))), "r").diagonal()
    )
    return [x[..., pivots > 1e-8] for x in arrays]


def _long_run_cov(chains, size):
    """Batch means at 2 `size`, with their leading bias extrapolated away, over sliding batches."""
    totals = np.pad(chains.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])

    def batch_means(size):
        sums = np.vstack(totals[:, size:] - totals[:, :-size])
        return sums.T @ sums / len(sums) / size

    return 2 * batch_means(2 * size) - batch_means(size)


def truth_and_runs(name, count):
    """The pooled moments, the standard error of their log ESS, and the runs."""
    samples = free_columns(name, count)
    pool = np.concatenate(samples)
    mean, p = pool.mean(axis=(0, 1)), pool.shape[2]
    pool -= mean
    cov, size = np.atleast_2d(np.cov(np.vstack(pool).T)), 8
    for _ in range(3):
        slowest = (_long_run_cov(pool, size).diagonal() / cov.diagonal()).max()
        size = int(np.clip(BATCH_TIMES * slowest, 8, pool.shape[1] / 8))
    # A jackknife over ten parts removes the determinant's bias, and gives its error.
    parts = np.array([_long_run_cov(part, size) for part in np.array_split(pool, 10)])
    sigma = parts.mean(axis=0)
    whole, others = (np.linalg.slogdet(x)[1] / p for x in (sigma, (10 * sigma - parts) / 9))
    sigma *= np.exp(9 * (whole - others.mean()))
    return Process(None, mean, cov, sigma), 3 * others.std(), samples
