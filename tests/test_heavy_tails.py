"""A column whose mean has no standard error is named, and judged by its ranks."""

import numpy as np
import pytest
from scipy import special, stats

import arviz_mvdiag as mv
from tests.faulty_chains import cauchy_tails
from tests.known_chains import ar1

SHAPE = (4, 2500, 60)


def share_named(draws):
    return len(mv.stopping_rule(draws).heavy_tailed) / draws.shape[2]


@pytest.mark.parametrize("law", [stats.t(1.7), stats.halfcauchy(), stats.invgamma(1.5)])
def test_tails_with_no_variance_are_named(rng, law):
    assert share_named(law.rvs(SHAPE, random_state=rng)) >= 0.9


@pytest.mark.parametrize(
    "law", [stats.t(3), stats.lognorm(1), stats.gamma(0.2), stats.poisson(3), stats.geom(0.1)]
)
def test_skew_and_ties_are_not_taken_for_them(rng, law):
    assert share_named(law.rvs(SHAPE, random_state=rng)) <= 0.05


@pytest.mark.parametrize("spike", [0, 0.01])
def test_nor_is_a_spike_with_a_slab(rng, spike):
    scales = np.where(rng.random(SHAPE) < 0.05, 1, spike)
    assert share_named(scales * rng.standard_normal(SHAPE)) <= 0.05


def test_the_run_is_not_condemned_and_the_mean_gets_no_error_bar(rng):
    x = cauchy_tails(rng, 5000, 5)
    verdict = mv.stopping_rule(x)
    assert (verdict.stop, verdict.heavy_tailed) == (True, ("x[0]",))
    assert "x[0]" in str(verdict).splitlines()[0]
    table = mv.simultaneous_intervals(x)
    assert list(table.loc[("x[0]", "mean")])[1:] == [np.inf, -np.inf, np.inf]
    assert np.isfinite(table.drop(("x[0]", "mean"))).all(axis=None)
    assert not mv.stopping_rule(x, atol={"x[0]": 100}).more_draws_help


@pytest.mark.parametrize("draws", [2500, 25_000])
def test_it_counts_for_what_its_ranks_are_worth(rng, draws):
    normal = ar1(rng, [0.85, 0.85], 4, draws)
    x = np.dstack([stats.cauchy.ppf(stats.norm.cdf(normal[..., 0])), normal[..., 1]])
    verdict = mv.stopping_rule(x, eps=0.1)
    assert verdict.ess == pytest.approx(4 * draws * 0.15 / 1.85, rel=0.2)
    assert verdict.stop == (draws > 2500)


@pytest.mark.parametrize("fitted", [50, 1100])
def test_it_is_found_in_a_column_that_is_set_aside(rng, fitted):
    b = cauchy_tails(rng, 3000, 10)
    weights = np.r_[1e-5, np.ones(9)][:, None] * rng.normal(size=(10, fitted))
    assert "b[0]" in mv.stopping_rule({"mu": b @ weights, "b": b}).heavy_tailed


def test_the_very_heaviest_are_named_too(rng):
    assert share_named(1 / rng.gamma(0.25, size=SHAPE)) >= 0.9


def test_many_heavy_tailed_columns_are_not_refused_for_their_outliers(rng):
    assert mv.stopping_rule(np.abs(rng.standard_cauchy((4, 1000, 400))), eps=0.1)


def test_a_small_probability_has_a_standard_error(rng):
    assert mv.stopping_rule(special.expit(rng.normal(-8, 1.5, (4, 2000))), eps=0.1, atol=0.01)


@pytest.mark.parametrize(
    ("draw", "shape", "added"),
    [
        (stats.poisson(5), (4, 2000), np.r_[np.zeros(700), np.full(20, 500)]),
        (stats.poisson(5), (4, 2000), np.arange(500, 0, -100)),
        (stats.norm(), (1, 1900), 50 * 0.9 ** np.arange(60)),
        (stats.norm(), (4, 50_000), np.r_[np.zeros(1001), np.full(7, 1e4)]),
    ],
    ids=[
        "a spell of counts",
        "warm-up of counts",
        "warm-up in a short run",
        "between thinned draws",
    ],
)
def test_one_far_episode_is_a_fault_and_not_a_heavy_tail(rng, draw, shape, added):
    x = draw.rvs(shape, random_state=rng).astype(float)
    x[0, : len(added)] += added
    verdict = mv.stopping_rule(x, eps=0.1)
    assert (verdict.stop, verdict.heavy_tailed) == (False, ())
