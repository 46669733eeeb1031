"""Runs that must be refused, and sound ones that must not.

Each fault takes (rng, draws, p) and spoils column 0, or a direction, of otherwise sound chains.
"""

import numpy as np

from tests.known_chains import CASES, Process, ar1, lognormal, rotated_ar1


def sound(rng, draws, p, chains=4):
    return ar1(rng, np.linspace(0.3, -0.2, p), chains, draws)


def hidden(x, rng):
    """Spread column 0 over all columns, beneath directions of far greater variance."""
    p = x.shape[-1]
    return (x * np.r_[0.01, np.ones(p - 1)]) @ np.linalg.qr(rng.standard_normal((p, p)))[0]


def _spoil(change, chains=4):
    def fault(rng, draws, p):
        x = sound(rng, draws * 4 // chains, p, chains)
        x[..., 0] = change(x[..., 0].copy(), np.linspace(0, 1, x.shape[1]), rng)
        return x

    return fault


def _hide(fault):
    return lambda rng, draws, p: hidden(fault(rng, draws, p), rng)


FIRST = np.array([[1], [0], [0], [0]])
HALF = np.array([[1], [1], [0], [0]])

IN_A_COLUMN = {
    "modes 10 sd apart": _spoil(lambda x, t, rng: x + 10 * HALF),
    "one chain 1 sd off": _spoil(lambda x, t, rng: x + FIRST),
    "one chain 0.3 sd off": _spoil(lambda x, t, rng: x + 0.3 * FIRST),
    "one chain stuck at the mean": _spoil(lambda x, t, rng: x * (1 - FIRST)),
    "one chain stuck halfway": _spoil(lambda x, t, rng: np.where(FIRST * (t > 0.5), 0, x)),
    "one chain 1.5 times wider": _spoil(lambda x, t, rng: x * (1 + 0.5 * FIRST)),
    "one chain 3 times wider": _spoil(lambda x, t, rng: x * (1 + 2 * FIRST)),
    "one chain half as wide": _spoil(lambda x, t, rng: x * (1 - 0.5 * FIRST)),
    "drift of 0.5 sd": _spoil(lambda x, t, rng: x + 0.5 * t),
    "drift of 1 sd in one chain of four": _spoil(lambda x, t, rng: x + t * FIRST),
    "drift of 0.5 sd, single chain": _spoil(lambda x, t, rng: x + 0.5 * t, chains=1),
    "drift of 5 sd, single chain": _spoil(lambda x, t, rng: x + 5 * t, chains=1),
    "late jump of 1 sd in one chain of four": _spoil(lambda x, t, rng: x + FIRST * (t > 0.9)),
    "jump of 0.5 sd, single chain": _spoil(lambda x, t, rng: x + 0.5 * (t > 0.3), chains=1),
    "one chain frozen for a while": _spoil(
        lambda x, t, rng: x * (1 - FIRST * (abs(t - 0.5) < 0.1))
    ),
    "new mode in the last 0.5%": _spoil(lambda x, t, rng: x + 10 * FIRST * (t > 0.995)),
    "short stay 5 sd away": _spoil(lambda x, t, rng: x + 5 * FIRST * (abs(t - 0.4) < 0.02)),
    "warm-up left in": _spoil(lambda x, t, rng: x + 10 * 0.98 ** np.arange(len(t))),
    # The coefficient is 0.999 for 5,000 draws.
    "AR(1) with 10 effective draws": _spoil(
        lambda x, t, rng: ar1(rng, [1 - 5 / len(t)], *x.shape)[..., 0]
    ),
}
IN_A_DIRECTION = {
    f"{name}, hidden": _hide(IN_A_COLUMN[name])
    for name in (
        "modes 10 sd apart",
        "one chain 1 sd off",
        "one chain stuck at the mean",
        "one chain 3 times wider",
        "drift of 1 sd in one chain of four",
        "AR(1) with 10 effective draws",
    )
}
FAULTS = IN_A_COLUMN | IN_A_DIRECTION


def _share(change, hide=False):
    def fault(rng, x):
        x[..., 0] = change(x[..., 0], np.arange(len(x))[:, None] % 2, rng)
        return hidden(x, rng) if hide else x

    return fault


# Faults that many chains share. Each takes (rng, sound chains).
SHARED = {
    "half the chains 0.7 sd off": _share(lambda x, half, rng: x + 0.7 * half),
    "offsets of sd 0.4": _share(lambda x, half, rng: x + 0.4 * rng.standard_normal(half.shape)),
    "half the chains twice as wide": _share(lambda x, half, rng: x * (1 + half)),
    "half the chains 1.5 sd off, hidden": _share(lambda x, half, rng: x + 1.5 * half, hide=True),
}


def with_slow_direction(rng, width, ess, factors=0):
    """4 x 2,500 independent draws, but for one direction with this `ess` and a column's variance.

    Fast `factors` that all columns share add a quarter to their variance.
    """
    x, direction = rng.standard_normal((4, 2500, width)), rng.standard_normal(width)
    direction /= np.linalg.norm(direction)
    slow = ar1(rng, [(10_000 - ess) / (10_000 + ess)], 4, 2500)
    x += (slow - x @ direction[:, None]) * direction
    loadings = rng.standard_normal((factors, width)) / np.sqrt(4 * max(factors, 1))
    return x + rng.standard_normal((4, 2500, factors)) @ loadings


def with_narrow_sum(rng, width, terms, offset):
    """4 x 2,500 independent draws, but for sums of so many `terms` that have an sd of 0.003.

    The terms are variables, or else all the columns. In one sum two chains are `offset` sds off.
    """
    x = rng.standard_normal((terms, 4, 2500, width // terms))
    x[-1] = 0.003 * x[-1] - x[:-1].sum(axis=0)
    x[-1, :2, :, 0] += 0.003 * offset
    if terms == width:
        return np.dstack(x)
    return {f"term{at}": term for at, term in enumerate(x)}


# No fault of the sampler's, but it must be noticed.
cauchy_tails = _spoil(lambda x, t, rng: rng.standard_cauchy(x.shape))


def coins(chance, p):
    """Independent indicators."""
    cov = chance * (1 - chance) * np.eye(p)
    return Process(
        lambda rng, *shape: rng.random((*shape, p)) < chance, np.full(p, chance), cov, cov
    )


SOUND = {name: (process, chains) for name, (process, chains, _) in CASES.items()} | {
    "iid p1": (rotated_ar1([0]), 1),
    "lognormal p50, sigma 1": (lognormal(np.linspace(0, 0.7, 50), 1.0), 4),
    "very short p3": (rotated_ar1([0.2, 0.5, 0.8]), 1000),
    "very short lognormal p10": (lognormal([0] * 10), 1000),
    "very short coins p5": (coins(0.1, 5), 1000),
    "short rare coins p5": (coins(0.02, 5), 100),
    "rare coins p10": (coins(0.003, 10), 4),
}
