"""PyMC runs whose truth comes from many independent chains."""

import tempfile
from pathlib import Path

import numpy as np

from tests.known_chains import Process

CHAINS, DRAWS, BATCH = 80, 5000, 500


def _schools(pm):
    effects, errors = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 5)
    pm.Normal("y", mu + tau * pm.Normal("z", shape=8), errors, observed=effects)


def _groups(pm):
    observed = 1.5 * np.random.default_rng(0).standard_normal(20)
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.LogNormal("tau", 0, 0.5), shape=20)
    pm.Normal("y", theta, 1.3, observed=observed)


def _logistic(pm):
    rng = np.random.default_rng(0)
    design = rng.standard_normal((100, 5)) + 0.7 * rng.standard_normal((100, 1))
    outcome = rng.logistic(design @ [1, -1, 0.5, 0, 0]) > 0
    pm.Bernoulli("y", logit_p=design @ pm.Normal("beta", 0, 2, shape=5), observed=outcome)


def _location_scale(pm):
    observed = np.random.default_rng(0).standard_normal(12)
    pm.Normal("y", pm.Normal("mu", 0, 3), pm.HalfNormal("sigma", 3), observed=observed)


MODELS = {
    "NUTS, eight schools p10": (_schools, False),
    "NUTS, centred groups p22": (_groups, False),
    "NUTS, logistic p5": (_logistic, False),
    "Metropolis, logistic p5": (_logistic, True),
    "Metropolis, normal p2": (_location_scale, True),
}


def pool(name):
    """All the chains of one model. They take minutes, so they are kept in the temporary folder."""
    path = Path(tempfile.gettempdir(), f"arviz_mvdiag {name} {CHAINS}x{DRAWS}.npy")
    if not path.exists():
        import pymc as pm

        build, metropolis = MODELS[name]
        with pm.Model():
            build(pm)
            posterior = pm.sample(
                DRAWS,
                step=pm.Metropolis() if metropolis else None,
                chains=CHAINS,
                cores=1,
                random_seed=0,
                progressbar=False,
                compute_convergence_checks=False,
            )["posterior"]
        columns = [v.values.reshape(CHAINS, DRAWS, -1) for v in posterior.data_vars.values()]
        np.save(path, np.concatenate(columns, axis=2))
    return np.load(path)


def truth_and_runs(name, chains=4, draws=1000):
    """The pool's own moments, and the pool cut into runs that share no draws."""
    x = pool(name)
    p = x.shape[2]

    def batch_means(size):
        return size * np.cov(x.reshape(-1, size, p).mean(axis=1).T)

    # Long batches, with their leading bias extrapolated away.
    truth = Process(
        None, x.mean(axis=(0, 1)), batch_means(1), 2 * batch_means(BATCH) - batch_means(BATCH // 2)
    )
    runs = x.reshape(-1, chains, DRAWS // draws, draws, p).swapaxes(1, 2)
    return truth, list(runs.reshape(-1, chains, draws, p))
