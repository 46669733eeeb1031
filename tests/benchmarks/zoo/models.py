"""Models that people fit, with their usual Deterministics. Data are simulated unless credited.

Each function builds its model in the open ``pm.Model``. With ``centred=True`` a hierarchical one
keeps its posterior, and gains a funnel.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit

# Rubin (1981).
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
# Hours to failure, from Hamada, Wilson, Reese and Martz (2008).
LAMPS = np.array([
    387, 182, 244, 600, 627, 332, 418, 300, 798, 584, 660, 39, 274, 174, 50, 34,
    1895, 158, 974, 345, 1755, 1752, 473, 81, 954, 1407, 230, 464, 380, 131, 1205,
], float)  # fmt: skip
VOTES = np.array([120, 83, 41, 17, 6, 2, 0])
COUNTS = np.random.default_rng(1).poisson(np.where(np.arange(110) < 40, 3.0, 1.0))
STUDY_ERRORS = np.random.default_rng(2).uniform(0.6, 1.4, 1998)
STUDIES = np.random.default_rng(3).normal(0.5, np.hypot(1, STUDY_ERRORS))
STEP_SD = 0.4
LEVELS = np.random.default_rng(4).normal(np.random.default_rng(5).normal(0, STEP_SD, 1000).cumsum())


def _effects(name, mean, scale, size, centred):
    if centred:
        return pm.Normal(name, mean, scale, shape=size)
    return pm.Deterministic(name, mean + scale * pm.Normal(f"{name}_z", shape=size))


def normals():
    pm.Normal("x", shape=300)


def proportion():
    pm.Binomial("y", 40, pm.Beta("share", 1, 1), observed=3)


def rate():
    pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[0, 2, 1, 0, 1])


def votes():
    pm.Multinomial("y", VOTES.sum(), pm.Dirichlet("share", np.ones(len(VOTES))), observed=VOTES)


def regression(units=1.0, offset=0.0):
    rng = np.random.default_rng(6)
    x = rng.uniform(0, 4, 60)
    y = offset + rng.normal(1 + 0.5 * x, 0.8)
    slope = pm.Normal("slope", 0, 5 / units)
    fitted = pm.Deterministic("fitted", pm.Normal("intercept", 0, 5 + offset) + slope * x * units)
    pm.Normal("y", fitted, pm.HalfNormal("sigma", 2), observed=y)


def robust_regression():
    rng = np.random.default_rng(7)
    x = rng.normal(size=(120, 4)) + 0.6 * rng.normal(size=(120, 1))
    y = x @ [1, 0, -0.5, 0.2] + rng.standard_t(3, 120)
    fitted = pm.Deterministic("fitted", pm.Normal("a", 0, 3) + x @ pm.Normal("b", 0, 2, shape=4))
    nu, sigma = pm.Gamma("nu", 2, 0.1), pm.HalfCauchy("sigma", 2)
    pm.StudentT("y", nu=nu, mu=fitted, sigma=sigma, observed=y)


def logistic():
    rng = np.random.default_rng(8)
    x = np.c_[np.ones(100), rng.normal(size=(100, 2))]
    chance = pm.Deterministic("chance", pm.math.sigmoid(x @ pm.Normal("b", 0, 2, shape=3)))
    pm.Bernoulli("y", chance, observed=rng.random(100) < expit(x @ [0.3, 1, -0.7]))


def ordinal():
    rng = np.random.default_rng(9)
    x = rng.normal(size=(200, 3))
    y = np.digitize(rng.logistic(x @ [1, -0.5, 0]), [-1.5, 0, 0.7, 2])
    ordered = pm.distributions.transforms.ordered
    cuts = pm.Normal("cuts", [-2, -1, 1, 2], 2, transform=ordered)
    eta = x @ pm.Normal("b", 0, 2, shape=3)
    pm.OrderedLogistic("y", eta, cuts, compute_p=False, observed=y)


def lamps():
    lam, beta = pm.Gamma("lam", 2.5, 2350), pm.Gamma("beta", 1, 1)
    pm.Deterministic("mttf", lam ** (-1 / beta) * pt.gamma(1 + 1 / beta))
    pm.Weibull("y", alpha=beta, beta=lam ** (-1 / beta), observed=LAMPS)


def schools(centred=False):
    theta = _effects("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), 8, centred)
    pm.Normal("y", theta, ERRORS, observed=EFFECTS)


def radon(centred=False, counties=150, spread=0.35):
    rng = np.random.default_rng(10)
    county, floor = rng.integers(counties, size=6 * counties), rng.integers(2, size=6 * counties)
    y = rng.normal(rng.normal(1.4, spread, counties)[county] - 0.6 * floor, 0.75)
    level = _effects("level", pm.Normal("mu", 0, 5), pm.Exponential("tau", 1), counties, centred)
    fitted = level[county] + pm.Normal("basement", 0, 2) * floor
    pm.Normal("y", fitted, pm.Exponential("sigma", 1), observed=y)


def hospitals(centred=False):
    rng = np.random.default_rng(11)
    operations = rng.integers(30, 250, 14)
    deaths = rng.binomial(operations, expit(rng.normal(-2.5, 0.15, 14)))
    logit = _effects("logit", pm.Normal("mu", -2, 2), pm.HalfNormal("tau", 1), 14, centred)
    pm.Binomial("y", operations, pm.Deterministic("risk", pm.math.sigmoid(logit)), observed=deaths)


def disease_counts():
    rng = np.random.default_rng(12)
    x, exposure = rng.normal(size=400), rng.uniform(1, 6, 400)
    y = rng.poisson(exposure * np.exp(rng.normal(0.3 * x, 0.5)))
    area = pm.HalfNormal("tau", 1) * pm.Normal("z", shape=400)
    risk = pm.Deterministic("risk", pt.exp(pm.Normal("a", 0, 2) + pm.Normal("b") * x + area))
    pm.Poisson("y", exposure * risk, observed=y)


def meta_analysis():
    theta = _effects("theta", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), len(STUDIES), True)
    pm.Normal("y", theta, STUDY_ERRORS, observed=STUDIES)


def item_response():
    rng = np.random.default_rng(13)
    logit = rng.lognormal(0, 0.3, 15) * (rng.normal(size=(120, 1)) - rng.normal(size=15))
    sharpness = pm.LogNormal("sharpness", 0, 0.4, shape=15)
    gap = pm.Normal("ability", shape=120)[:, None] - pm.Normal("difficulty", 0, 1.5, shape=15)
    pm.Bernoulli("y", logit_p=sharpness * gap, observed=rng.random(logit.shape) < expit(logit))


def horseshoe(centred=False):
    """Regularised, as in Piironen and Vehtari (2017)."""
    rng = np.random.default_rng(14)
    x = rng.normal(size=(80, 20))
    y = rng.normal(x[:, :3] @ [2, -1, 0.7])
    tau, local = pm.HalfCauchy("tau", 0.05), pm.HalfCauchy("local", 1, shape=20)
    slab = pm.InverseGamma("slab", 2, 8)
    scale = tau * local * pt.sqrt(slab / (slab + (tau * local) ** 2))
    pm.Normal("y", x @ _effects("b", 0, scale, 20, centred), pm.HalfNormal("sigma", 2), observed=y)


def covariances():
    cov = 0.5 * np.eye(4) + 0.5 * np.outer([1, 0.8, -0.5, 0.1], [1, 0.8, -0.5, 0.1])
    chol, _, _ = pm.LKJCholeskyCov("chol", n=4, eta=2, sd_dist=pm.Exponential.dist(1))
    y = np.random.default_rng(15).multivariate_normal(np.zeros(4), cov, 50)
    pm.MvNormal("y", pm.Normal("mu", 0, 2, shape=4), chol=chol, observed=y)


def gaussian_process():
    rng = np.random.default_rng(16)
    x = np.sort(rng.uniform(-3, 3, 60))
    kernel = pm.LogNormal("eta", 0, 0.4) ** 2 * pm.gp.cov.Matern52(1, pm.LogNormal("ell", 0, 0.3))
    f = pm.gp.HSGP(m=[20], c=1.8, cov_func=kernel).prior("f", x[:, None])
    pm.Normal("y", f, pm.HalfNormal("sigma", 1), observed=rng.normal(np.sin(1.5 * x), 0.7))


def local_level():
    start = pm.Normal.dist(0, 5)
    level = pm.GaussianRandomWalk("level", sigma=STEP_SD, init_dist=start, shape=len(LEVELS))
    pm.Normal("y", level, 1, observed=LEVELS)


def volatility(centred=False):
    rng = np.random.default_rng(17)
    returns = rng.normal(0, np.exp(rng.normal(0, 0.03, 200).cumsum()))
    step = pm.Exponential("step", 10)
    if centred:
        path = pm.GaussianRandomWalk("path", sigma=step, init_dist=pm.Normal.dist(), shape=200)
    else:
        steps = pt.concatenate([pm.Normal("start", shape=1), step * pm.Normal("z", shape=199)])
        path = pm.Deterministic("path", steps.cumsum())
    pm.Normal("y", 0, pt.exp(path), observed=returns)


def changepoint():
    switch = pm.DiscreteUniform("switch", 1, len(COUNTS) - 1)
    early, late = pm.Exponential("early", 1), pm.Exponential("late", 1)
    pm.Poisson("y", pt.where(np.arange(len(COUNTS)) < switch, early, late), observed=COUNTS)


def occupancy():
    rng = np.random.default_rng(18)
    seen = rng.binomial(4, 0.45 * (rng.random(30) < 0.6))
    present = pm.Bernoulli("present", pm.Beta("share", 1, 1), shape=30, initval=np.ones(30, int))
    pm.Binomial("y", 4, 0.002 + present * pm.Uniform("detection", 0.1, 0.9), observed=seen)


def selection_data():
    rng = np.random.default_rng(19)
    x = rng.normal(size=(50, 8))
    return x, rng.normal(x[:, :3] @ [1, 0.6, 0.3])


def variable_selection():
    x, y = selection_data()
    b = pm.Deterministic("b", pm.Bernoulli("on", 0.4, shape=8) * pm.Normal("size", shape=8))
    pm.Normal("y", x @ b, 1, observed=y)


def funnel():
    """Neal (2003)."""
    pm.Normal("x", 0, pt.exp(pm.Normal("log_variance", 0, 3) / 2), shape=9)


def mixture():
    rng = np.random.default_rng(20)
    y = rng.normal(rng.choice([-2.5, 2.5], 150, p=[0.4, 0.6]))
    weight, mu = pm.Dirichlet("weight", np.ones(2)), pm.Normal("mu", 0, 5, shape=2)
    pm.NormalMixture("y", weight, mu, pm.HalfNormal("sigma", 2), observed=y)


def factor():
    rng = np.random.default_rng(21)
    y = rng.normal(np.outer(rng.normal(size=60), [1, 0.8, -0.9, 0.7, 1.1]), 0.6)
    fitted = pm.Normal("score", shape=60)[:, None] * pm.Normal("loading", shape=5)
    pm.Normal("y", fitted, pm.HalfNormal("sigma", 1), observed=y)


def period():
    t = np.arange(40.0)
    y = np.random.default_rng(22).normal(np.sin(0.9 * t) + np.sin(2.1 * t), 0.5)
    wave = pm.HalfNormal("amplitude", 2) * pt.sin(pm.Uniform("frequency", 0, 3) * t)
    pm.Normal("y", wave, pm.HalfNormal("sigma", 2), observed=y)


def beacons():
    """Two positions known roughly, and their distance closely, but not which comes first."""
    position = pm.Normal("position", [3.0, -2.0], 10)
    pm.Normal("y", abs(position[1] - position[0]), 0.15, observed=1.0)


def dummy_trap():
    """An intercept beside an effect for every group: only their sums are identified."""
    rng = np.random.default_rng(23)
    group = rng.integers(3, size=90)
    fitted = pm.Normal("intercept", 0, 100) + pm.Normal("effect", 0, 100, shape=3)[group]
    pm.Normal("y", fitted, pm.HalfNormal("sigma", 2), observed=rng.normal(group))


def saturation():
    """Michaelis and Menten's curve, seen only where it is straight: a curved ridge."""
    dose = np.linspace(0.05, 1, 40)
    y = np.random.default_rng(24).normal(20 * dose / (30 + dose), 0.01)
    fitted = pm.LogNormal("top", 2, 2) * dose / (pm.LogNormal("half", 2, 2) + dose)
    pm.Normal("y", fitted, pm.HalfNormal("sigma", 0.1), observed=y)
