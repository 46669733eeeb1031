"""The default estimator, slowly and plainly. Numbers are the equations of docs/guide/methods.md."""

from types import SimpleNamespace

import numpy as np
from numpy.linalg import inv, slogdet
from scipy.special import digamma


def wishart_bias(dof, p):
    return np.mean([digamma((dof - j) / 2) for j in range(p)]) + np.log(2 / dof)


def fit(chains, b, covariance):
    """The autoregression of the batch means of centred (draw, column) `chains`."""
    p, c0, c1, tilt, weight = len(covariance), 0, 0, 0, 0
    for chain in chains:  # (1)
        batches = [chain[start : start + b] for start in range(0, len(chain), b)]
        s = np.array([batch.sum(axis=0) for batch in batches])
        c0 = c0 + s.T @ s - (np.outer(s[0], s[0]) + np.outer(s[-1], s[-1])) / 2
        c1 = c1 + s[1:].T @ s[:-1]
        tilt = tilt + (np.outer(s[-1], s[-1]) - np.outer(s[0], s[0])) / 2
        weight += len(chain) - (len(batches[0]) + len(batches[-1])) / 2
    a = weight / b
    c0 = c0 / weight + 1e-9 * covariance  # (2)
    c0 += 1e-14 * np.diag(c0.diagonal())
    transition = (1 - 1 / a) * c1 / weight @ inv(c0)
    gain, innovations = inv(np.eye(p) - transition), c0 - transition @ c0 @ transition.T
    r = np.trace(transition) / p
    c = (1 - np.sqrt(2 / 3 + 1 / (3 * b**2))) * max(r, 0) / (max(r, 0) + 0.02)  # (6)
    sigma = gain @ innovations @ gain.T  # (3)
    later, damped = c0 + tilt / weight, (np.eye(p) - c * transition) @ gain  # (12)
    shape = damped @ (later - transition @ later @ transition.T) @ damped.T
    return SimpleNamespace(b=b, a=a, r=r, c=c, g=np.trace(gain) / p, sigma=sigma, shape=shape)


def unbiased(level, first, p):
    b, a, r = level.b, level.a, level.r
    residual = wishart_bias(a - p - 1, p) + np.log((a - p - 1) / a)  # (4)
    forgetting = -min((1 + (2 * p + 3) * r) / (a * (1 - r)), 1)  # (5)
    smoothing = -2 * np.log(1 - level.c * r)  # (6)
    phi = np.clip(first.r, -0.99, 0)  # (7)
    time, edge = (1 + phi) / (1 - phi), phi * (1 - phi**b) / (b * (1 - phi) ** 2)
    v0, v1 = time - 2 * edge, edge * (1 - phi**b)
    alternation = np.log(v0 * (v0 + v1) / (v0 - v1) / time)
    return slogdet(level.sigma)[1] / p - residual - forgetting - smoothing - alternation  # (8)


def estimate(chains, column=False):
    """The ESS, Sigma, its degrees of freedom and its bias, from a list of (draw, column) chains."""
    draws = np.concatenate(chains)
    n, p = draws.shape
    covariance, longest = np.atleast_2d(np.cov(draws.T)), max(map(len, chains))
    chains = [chain - draws.mean(axis=0) for chain in chains]
    levels = [fit(chains, 1, covariance)]
    while 4 * levels[-1].b <= longest:
        b = 2 * levels[-1].b
        ends = [min(b, len(chain)) + (len(chain) - 1) % b + 1 for chain in chains]
        if (n - sum(ends) / 2) / b < 3 * p + 16:
            break
        levels.append(fit(chains, b, covariance))
    logs = [unbiased(level, levels[0], p) for level in levels]

    scores = [0]
    for k in range(1, len(levels)):  # (9)
        change, shared = logs[k] - logs[k - 1], max(min(levels[k].r, levels[k - 1].r), 0)
        variance = 3 * (1 - 0.6 * shared) ** 2 / (p * levels[k].a) + 0.005**2
        evidence = change**2 / variance * (0.5 if change < 0 else 1)
        scores.append(scores[-1] + evidence - 4 - 30 * np.sqrt(variance))
    weights = np.exp((np.array(scores) - max(scores)) / 2)  # (10)
    further = [min(k + 1, len(levels) - 1) if k or column else 0 for k in range(len(levels))]
    r = max(levels[0].r, 0)  # (11)
    bias = wishart_bias(n - 1, p) - min(((p + 1) * r**2 / (1 - r**2) + 2 * r / (1 - r)) / n, 1)
    log_det = np.average([logs[k] for k in further], weights=weights) + bias
    ess = n * np.exp(slogdet(covariance)[1] / p - log_det)

    best = levels[further[np.argmax(scores)]]
    noise = 1 + 2 * (2 * best.g - 1) * ((1 - best.c) / (1 - best.c * best.r)) ** 2
    dof = max(best.a / max(noise, 1.5) + (0 if column else p / 3), p + 1)  # (13)
    return ess, best.shape * np.exp(log_det - slogdet(best.shape)[1] / p), dof, bias
