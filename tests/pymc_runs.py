"""Models, a custom step and comparisons that the tests of sample_until share."""

import threading

import numpy as np
import pymc as pm
import pytensor
import pytest
import xarray as xr
from pymc.step_methods.compound import BlockedStep

from arviz_mvdiag.sequential.until import sample_until

QUIET = {"progressbar": False, "compute_convergence_checks": False, "random_seed": 1}
UNREACHABLE = 1e-4


class Walk(BlockedStep):
    """An AR(1) chain whose tuning lives in attributes that PyMC knows nothing about."""

    def __init__(self, vars, hook=None, **_):
        self.vars = [pm.modelcontext(None).rvs_to_values.get(var, var) for var in vars]
        self.hook = hook
        self.tune = True
        self.count = 0
        self.memory = {"phi": 0.0}
        self.lock = threading.Lock() if hook else None  # cannot be copied

    def step(self, point):
        self.count += 1
        if self.hook:
            self.hook(self)
        if self.tune:
            self.memory["phi"] += self.rng.uniform(0, 0.02)
        names = [variable.name for variable in self.vars]
        return point | {name: self.move(point[name]) for name in names}, []

    def move(self, x):
        phi = self.memory["phi"]
        return phi * x + np.sqrt(1 - phi**2) * self.rng.standard_normal(x.shape)


def plain_model():
    with pm.Model(coords={"side": ["left", "right"]}) as model:
        x = pm.Normal("x", dims="side")
        pm.Normal("z")
        pm.Deterministic("square", x**2, dims="side")
    return model


def smooth_model():
    with pm.Model(coords={"unit": list("abc")}) as model:
        mu = pm.Normal("mu", dims="unit")
        sigma = pm.LogNormal("sigma", 0, 0.3)
        pm.Deterministic("ratio", mu / sigma, dims="unit")
        shift = pm.Data("shift", [0.0, 0.1, 0.2], dims="unit")
        pm.Normal("y", mu + shift, sigma, observed=[0.3, -1.0, 0.8], dims="unit")
    return model


def mixed_model():
    with pm.Model() as model:
        pm.Normal("x", pm.Bernoulli("on", 0.4) + 0.2 * pm.Poisson("count", 3))
    return model


def reproducible_compilation():
    """A fixture. With fastmath, code from Numba's cache can round otherwise than fresh code."""
    with pytest.MonkeyPatch.context() as patch, pytensor.config.change_flags(numba__fastmath=False):
        patch.setenv("PYTENSOR_FLAGS", "numba__fastmath=False", prepend=",")
        yield


def walk(model, eps=0.2, *, kind=Walk, hook=None, **kwargs):
    with model:
        settings = {"step": kind(model.free_RVs, hook), "tune": 50, "chains": 3, "cores": 1}
        return sample_until(eps, **QUIET | settings | kwargs)


def groups(trace):
    names = trace.children if isinstance(trace, xr.DataTree) else trace.groups()
    return {name: xr.Dataset(trace[name].data_vars) for name in names}


def assert_same_trace(ours, theirs):
    ours, theirs = groups(ours), groups(theirs)
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        clocks = [stat for stat in expected if "time" in stat or "perf_counter" in stat]
        assert ours[name].keys() == expected.keys()
        xr.testing.assert_equal(ours[name].drop_vars(clocks), expected.drop_vars(clocks))


def sizes(trace):
    return trace["posterior"].sizes["chain"], trace["posterior"].sizes["draw"]
