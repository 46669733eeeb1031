"""Which model is run how. Thresholds were set on `TUNING`; `PUBLISHED` is held out.

A sound case is run for long enough that eps = 0.1 and an ESS of 400 in every column are met with
room to spare. A broken one has a fault that biases it, or leaves it far from converged.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tests.benchmarks.zoo import models, truths


@dataclass(frozen=True)
class Case:
    """`truth` gives exact means; without it they come from a long run of `reference`."""

    build: Callable
    sampler: str  # "nutpie", "NUTS", "Metropolis", "Slice" or "compound"
    draws: int
    truth: Callable | None = None
    reference: Callable | None = None
    settings: dict = field(default_factory=dict)
    sound: bool = True


def sound(build, sampler, draws, truth=None, **settings):
    return Case(build, sampler, draws, truth, build, settings)


def broken(build, sampler, draws, truth=None, reference=None, **settings):
    return Case(build, sampler, draws, truth, reference, settings, sound=False)


def centred(build, sampler, draws, truth=None, **settings):
    return broken(partial(build, centred=True), sampler, draws, truth, build, **settings)


def from_either(name, *values):
    """Chains start in each mode in turn: a mode that none visits leaves no mark on the draws."""
    return [{name: np.array(value, float)} for value in values] * 2


_SMALL_RADON = partial(models.radon, counties=40, spread=0.1)
_FAR_REGRESSION = partial(models.regression, units=1e4, offset=500)

TUNING = {
    "proportion, Slice": sound(models.proportion, "Slice", 1000, truths.proportion),
    "regression, NUTS": sound(models.regression, "NUTS", 1500),
    "logistic, Metropolis": sound(models.logistic, "Metropolis", 6000),
    "changepoint, compound": sound(models.changepoint, "compound", 2500, truths.changepoint),
    "variable selection, compound": sound(
        models.variable_selection, "compound", 6000, truths.variable_selection, target_accept=0.99
    ),
    "schools, NUTS": sound(models.schools, "NUTS", 1500, truths.schools),
    "covariances, nutpie": sound(models.covariances, "nutpie", 1000),
    "horseshoe, nutpie": sound(models.horseshoe, "nutpie", 2000, target_accept=0.99),
    "radon, nutpie": sound(models.radon, "nutpie", 1000),
    "300 normals, NUTS": sound(models.normals, "NUTS", 1000, truths.normals),
    "local level, nutpie": sound(models.local_level, "nutpie", 1000, truths.local_level),
    "centred schools, NUTS": centred(models.schools, "NUTS", 3000, truths.schools),
    "centred radon, nutpie": centred(_SMALL_RADON, "nutpie", 4000),
    "centred horseshoe, nutpie": centred(models.horseshoe, "nutpie", 2000),
    "funnel, nutpie": broken(models.funnel, "nutpie", 4000, truths.funnel),
    "mixture, NUTS": broken(
        models.mixture, "NUTS", 700, initvals=from_either("mu", [-2, 2], [2, -2])
    ),
    "dummy trap, Metropolis": broken(models.dummy_trap, "Metropolis", 4000),
    "untuned regression, Metropolis": broken(
        _FAR_REGRESSION, "Metropolis", 4000, reference=_FAR_REGRESSION, tune=0
    ),
}

PUBLISHED = {
    "rate, Metropolis": sound(models.rate, "Metropolis", 4000, truths.rate),
    "lamps, NUTS": sound(models.lamps, "NUTS", 4000, truths.lamps),
    "votes, Slice": sound(models.votes, "Slice", 1500, truths.votes),
    "ordinal, nutpie": sound(models.ordinal, "nutpie", 1000),
    "robust regression, NUTS": sound(models.robust_regression, "NUTS", 1000),
    "schools, nutpie": sound(models.schools, "nutpie", 4000, truths.schools),
    "occupancy, compound": sound(models.occupancy, "compound", 1500),
    "Gaussian process, nutpie": sound(models.gaussian_process, "nutpie", 1500, target_accept=0.95),
    "item response, nutpie": sound(models.item_response, "nutpie", 1000),
    "volatility, nutpie": sound(models.volatility, "nutpie", 2000, target_accept=0.99),
    "disease counts, nutpie": sound(models.disease_counts, "nutpie", 1000),
    "meta-analysis, nutpie": sound(models.meta_analysis, "nutpie", 1000, truths.meta_analysis),
    "centred schools, nutpie": centred(models.schools, "nutpie", 4000, truths.schools),
    "centred schools, careful nutpie": centred(
        models.schools, "nutpie", 4000, truths.schools, target_accept=0.95
    ),
    "centred schools, Metropolis": centred(models.schools, "Metropolis", 4000, truths.schools),
    "centred hospitals, NUTS": centred(models.hospitals, "NUTS", 2500),
    "centred volatility, nutpie": centred(models.volatility, "nutpie", 1500),
    "factor, NUTS": broken(
        models.factor, "NUTS", 700, initvals=from_either("loading", [1] * 5, [-1] * 5)
    ),
    "period, NUTS": broken(models.period, "NUTS", 700, initvals=from_either("frequency", 0.9, 2.1)),
    "saturation, Slice": broken(models.saturation, "Slice", 2000),
    # No single column shows these two faults.
    "frozen slope, Metropolis": broken(
        partial(models.regression, units=1e9), "Metropolis", 6000, tune=0
    ),
    "two beacons, NUTS": broken(
        models.beacons,
        "NUTS",
        2500,
        initvals=from_either("position", [0, 1], [0, -1]),
        tune=0,
        step_scale=0.18,
    ),
    "barely tuned regression, NUTS": broken(
        _FAR_REGRESSION, "NUTS", 1000, reference=_FAR_REGRESSION, tune=10, max_treedepth=6
    ),
}
CASES = TUNING | PUBLISHED
