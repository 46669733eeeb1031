"""Walkers that move by looking at each other are one chain, not many."""

import dask.array as da
import emcee
import numpy as np
import pytest

import arviz_mvdiag as mv
from arviz_mvdiag.estimators.methods import METHODS
from tests.known_chains import ar1
from tests.test_monitor import assert_same

WALKERS = 12


@pytest.fixture(scope="module")
def sampler():
    sampler = emcee.EnsembleSampler(WALKERS, 2, lambda x: -(x**2).sum(axis=1) / 2, vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(np.random.default_rng(0).normal(size=(WALKERS, 2)), 4000)
    return sampler


@pytest.fixture
def walkers(sampler):
    return sampler.get_chain().swapaxes(0, 1).copy()


@pytest.mark.parametrize("method", METHODS)
def test_sigma_allows_for_what_the_walkers_share(rng, method):
    x = np.sqrt(0.8) * rng.normal(size=(WALKERS, 20_000, 2)) + np.sqrt(0.2) * ar1(
        rng, [0.5] * 2, 1, 20_000
    )
    time = 0.8 + 0.2 * 3 * WALKERS
    size = 75 if METHODS[method].has_window else None
    assert mv.ess(x, ensemble=True, method=method, batch_size=size) == pytest.approx(
        x[..., 0].size / time, rel=0.15
    )


def test_emcee_is_recognised_and_its_quantiles_are_the_walkers(sampler, walkers):
    verdict = mv.stopping_rule(sampler, eps=0.2)
    assert verdict
    assert verdict.ess == pytest.approx(mv.ess(walkers, ensemble=True))
    assert verdict.ess != pytest.approx(mv.ess(sampler, ensemble=False))
    ends = mv.simultaneous_intervals(sampler, means=False)["estimate"]
    np.testing.assert_allclose(ends, [-1.96, 1.96] * 2, atol=0.2)


def test_a_stranded_walker_is_seen(walkers):
    walkers[5, :, 0] = 15 + walkers[5, :, 0] / 10
    verdict = mv.stopping_rule(walkers, ensemble=True, eps=0.2)
    assert "chain 5 lies furthest" in verdict.reasons[0]


def test_dask_and_monitor_agree(walkers):
    expected, monitor = mv.stopping_rule(walkers, ensemble=True), mv.Monitor(ensemble=True)
    assert_same(mv.stopping_rule(da.from_array(walkers, (5, 900, 1)), ensemble=True), expected)
    for block in np.split(walkers, [13, 50, 1111], axis=1):
        monitor.update(block)
    assert_same(monitor.verdict, expected)


def test_walkers_of_unequal_length_are_refused(walkers):
    with pytest.raises(mv.DrawsError, match="same number of draws"):
        mv.ess([walkers[0], walkers[1, :-5]], ensemble=True)
