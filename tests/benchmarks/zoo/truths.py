"""Posterior means, by closed form or quadrature. Each is a dict by variable name."""

from itertools import product

import numpy as np
from scipy.special import gamma, gammaln, poch, softmax

from tests.benchmarks.zoo import models


def normals():
    return {"x": np.zeros(300)}


def proportion():
    return {"share": 4 / 42}


def rate():
    return {"rate": 6 / 6}


def votes():
    return {"share": (models.VOTES + 1) / (models.VOTES + 1).sum()}


def funnel():
    return {"log_variance": 0.0}


def _normal_effects(y, errors, tau, log_prior):
    """Given tau on a grid, mu ~ Normal(0, 5) and the effects integrate out exactly."""
    precisions = 1 / (errors**2 + tau[:, None] ** 2)
    precision = 1 / 25 + precisions.sum(axis=1)
    mu = precisions @ y / precision
    fit = np.log(precisions).sum(axis=1) - np.log(precision) - precisions @ y**2 + precision * mu**2
    weights = softmax(log_prior + fit / 2)
    z = tau[:, None] * precisions * (y - mu[:, None])
    theta = mu[:, None] + tau[:, None] * z
    means = {"mu": mu, "tau": tau, "theta": theta, "theta_z": z}
    return {name: weights @ values for name, values in means.items()}


def schools():
    tau = np.arange(0.005, 300, 0.01)
    return _normal_effects(models.EFFECTS, models.ERRORS, tau, -np.log1p((tau / 5) ** 2))


def meta_analysis():
    tau = np.linspace(0.7, 1.3, 601)
    return _normal_effects(models.STUDIES, models.STUDY_ERRORS, tau, -(tau**2) / 8)


def local_level():
    steps = np.diff(np.eye(len(models.LEVELS)), axis=0) / models.STEP_SD
    precision = steps.T @ steps + np.eye(len(models.LEVELS))
    precision[0, 0] += 1 / 25
    return {"level": np.linalg.solve(precision, models.LEVELS)}


def changepoint():
    days, total = len(models.COUNTS), models.COUNTS.sum()
    switch, before = np.arange(1, days), models.COUNTS.cumsum()[:-1]
    shapes, rates = 1 + np.array([before, total - before]), 1 + np.array([switch, days - switch])
    weights = softmax((gammaln(shapes) - shapes * np.log(rates)).sum(axis=0))
    early, late = shapes / rates @ weights
    return {"switch": switch @ weights, "early": early, "late": late}


def variable_selection():
    """Each of the 256 subsets of the predictors is a conjugate regression."""
    (x, y), on = models.selection_data(), np.array(list(product([0, 1], repeat=8)))
    designs = x * on[:, None]
    covs = np.eye(len(y)) + designs @ designs.mT
    solved = np.linalg.solve(covs, y)
    fit = -(np.linalg.slogdet(covs)[1] + solved @ y) / 2
    weights = softmax(fit + on.sum(axis=1) * np.log(0.4 / 0.6))
    b = weights @ (solved @ x * on)
    return {"on": weights @ on, "size": b, "b": b}


def lamps():
    beta, hours = np.linspace(0.4, 2.2, 1001), models.LAMPS
    shape, rate = 2.5 + len(hours), 2350 + np.power.outer(hours, beta).sum(axis=0)
    fit = len(hours) * np.log(beta) + beta * np.log(hours).sum() - shape * np.log(rate)
    weights = softmax(fit - beta)
    mttf = gamma(1 + 1 / beta) * rate ** (1 / beta) * poch(shape, -1 / beta)
    return {"beta": weights @ beta, "lam": weights @ (shape / rate), "mttf": weights @ mttf}
