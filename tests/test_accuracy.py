"""A quick subset of tests/benchmarks/accuracy.py. Bounds on shares allow 3.3 binomial sd."""

import numpy as np
import pytest

import arviz_mvdiag as mv
from tests import known_chains, other_chains
from tests.benchmarks.accuracy import LABELLED, interval_truths, run_to_the_rule

pytestmark = pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")


def assert_covers(hits):
    assert np.mean(hits) == pytest.approx(0.95, abs=3.3 * np.sqrt(0.95 * 0.05 / len(hits)))


def log_errors(process, runs):
    sizes = [mv.ess(x, **LABELLED) / (x.shape[0] * x.shape[1]) for x in runs]
    return np.log(np.array(sizes) / process.efficiency)


def test_error_and_coverage_on_known_chains(rng):
    errors, hits = {}, []
    for name, (process, *shape) in known_chains.CASES.items():
        runs = [process.sample(rng, *shape) for _ in range(30 if len(process.mean) < 50 else 4)]
        errors[name] = np.sqrt(np.mean(log_errors(process, runs) ** 2))
        hits += [mv.confidence_region(x, **LABELLED).contains(process.mean) for x in runs]
    assert max(errors.values()) <= 0.10, errors
    assert np.mean(list(errors.values())) <= 0.035
    assert_covers(hits)


def test_regions_with_few_draws_a_dimension_are_not_too_large(rng):
    """The 50% region, since its coverage moves most when the degrees of freedom are wrong."""
    runs = (rng.standard_normal((4, 150, 100)) for _ in range(200))
    hits = [mv.confidence_region(x, alpha=0.5).contains(np.zeros(100)) for x in runs]
    assert np.mean(hits) == pytest.approx(0.5, abs=3.3 * np.sqrt(0.25 / len(hits)))


@pytest.mark.parametrize("name", other_chains.CASES)
def test_other_families_are_not_flattered(rng, name):
    process, *shape = other_chains.CASES[name]
    errors = log_errors(process, [process.sample(rng, *shape) for _ in range(40)])
    assert abs(errors.mean()) < 0.15
    assert np.sqrt(np.mean(errors**2)) < 0.25


def test_runs_end_near_the_length_that_the_true_ess_calls_for(rng):
    process = known_chains.rotated_ar1([0.8, 0.5, 0.2])
    runs = [run_to_the_rule(process, 4, rng, eps=0.1) for _ in range(30)]
    assert np.median([x.shape[1] / ideal for x, ideal in runs]) == pytest.approx(1, abs=0.1)


def test_intervals_cover_jointly(rng):
    hits = []
    for _, process, shape, truth in interval_truths():
        for _ in range(50 if len(truth) <= 30 else 10):
            table = mv.simultaneous_intervals(process.sample(rng, *shape))
            hits.append(((table["lower"] <= truth) & (truth <= table["upper"])).all())
    assert_covers(hits)


def test_ess_may_exceed_the_draws_but_the_rule_waits_for_them(rng):
    process = known_chains.rotated_ar1([-0.6, -0.6])
    verdict = mv.stopping_rule(process.sample(rng, 4, 1000))
    assert verdict.ess == pytest.approx(16_000, rel=0.1)
    assert not verdict
    assert verdict.draws_needed == -(-7529 // 4)
