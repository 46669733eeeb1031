"""A quick subset of the zoo in tests/benchmarks: real runs, sampled afresh."""

from collections import Counter

import pytest

import arviz_mvdiag as mv
from tests.benchmarks.zoo import runs
from tests.benchmarks.zoo.__main__ import EPS, covers


def verdicts(name, count):
    samples = [runs.sample(name, seed) for seed in range(count)]
    return samples, [mv.stopping_rule(sample, eps=EPS) for sample in samples]


def test_the_centred_schools_are_refused():
    _, found = verdicts("centred schools, nutpie", 20)
    assert sum(map(bool, found)) <= 1


def test_the_non_centred_schools_stop_with_the_right_answer():
    samples, found = verdicts("schools, nutpie", 20)
    assert sum(map(bool, found)) >= 18
    assert any(verdict.stop and verdict.divergences for verdict in found)
    truth = runs.truth("schools, nutpie")
    # At 95% coverage, fewer than 16 of 20 has a chance of 0.003.
    assert sum(covers(sample, truth) for sample in samples) >= 16


@pytest.mark.parametrize(
    "name", ["300 normals, NUTS", "radon, nutpie", "votes, Slice", "rate, Metropolis"]
)
def test_sound_runs_stop(name):
    _, (verdict,) = verdicts(name, 1)
    assert verdict, verdict


def test_a_horseshoe_is_judged_on_its_mixing():
    _, (verdict,) = verdicts("horseshoe, nutpie", 1)
    assert verdict, verdict
    # The draws differ between processors. Each of the 20 Cauchy scales is named in 98% of runs, so
    # four misses have a chance of 0.0006. The coefficients' tails are light.
    named = Counter(name.partition("[")[0] for name in verdict.heavy_tailed)
    assert named["local"] >= 17
    assert set(named) <= {"local", "tau", "slab"}


@pytest.mark.parametrize(
    "name", ["funnel, nutpie", "saturation, Slice", "frozen slope, Metropolis"]
)
def test_broken_runs_do_not(name):
    assert not any(verdicts(name, 1)[1])
