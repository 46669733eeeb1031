"""Coverage on real ensemble samplers: python -m tests.benchmarks.ensembles"""

import argparse
import logging
import warnings

import emcee
import numpy as np
import pymc as pm
from scipy.special import digamma

import arviz_mvdiag as mv
from tests.benchmarks.table import header, row


def _correlated(x):
    return -((x**2).sum(axis=1) - 0.19 * x.sum(axis=1) ** 2) / 2


def _banana(x):
    return -(x[:, 0] ** 2) / 2 - (x[:, 1] - 0.5 * x[:, 0] ** 2) ** 2 / 2


def _log_gammas(x):
    return (2 * x - np.exp(x)).sum(axis=1)


def with_emcee(log_density, walkers, steps, p):
    def run(seed):
        sampler = emcee.EnsembleSampler(walkers, p, log_density, vectorize=True)
        sampler.random_state = np.random.RandomState(seed).get_state()
        sampler.run_mcmc(np.random.default_rng(seed).normal(size=(walkers, p)), 500 + steps)
        return sampler.get_chain(discard=500).swapaxes(0, 1)

    return run


def with_pymc(build, walkers, steps):
    with pm.Model() as model:
        build()

    def run(seed):
        step = pm.DEMetropolis(model=model)
        quiet = {"quiet": True, "compute_convergence_checks": False, "cores": 1}
        trace = pm.sample(
            steps, tune=300, chains=walkers, step=step, model=model, random_seed=seed, **quiet
        )
        return trace["posterior"]["x"].to_numpy()

    return run


def cases():
    yield "emcee, correlated normal", with_emcee(_correlated, 32, 4000, 5), np.zeros(5)
    yield "emcee, banana", with_emcee(_banana, 16, 6000, 2), [0, 0.5]
    yield "emcee, skewed", with_emcee(_log_gammas, 24, 4000, 3), np.full(3, digamma(2))
    yield "DEMetropolis, normal", with_pymc(lambda: pm.Normal("x", shape=3), 10, 1500), np.zeros(3)
    yield "DEMetropolis, gamma", with_pymc(lambda: pm.Gamma("x", 2, 1, shape=2), 8, 1500), [2, 2]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    header(f"Ensembles, {runs} runs of each", "Case", "Shape", "Coverage", "Stop at eps = 0.15")
    for name, run, truth in cases():
        shares = []
        for seed in range(runs):
            x = run(seed)
            region, verdict = (
                mv.confidence_region(x, ensemble=True),
                mv.stopping_rule(x, ensemble=True, eps=0.15),
            )
            shares.append([region.contains(truth), verdict.stop])
        shape = " x ".join(f"{size:,}" for size in x.shape)
        row(name, shape, *(f"{share:.3f}" for share in np.mean(shares, axis=0)))
