"""The fast default estimator is the plain one, wherever the code changes course."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import arviz_mvdiag as mv
from arviz_mvdiag.engine.partition import EXACT_DIMENSIONS
from arviz_mvdiag.estimators.corrected import corrected, series_times
from arviz_mvdiag.moments import lag_products
from arviz_mvdiag.moments.levels import Levels, levels_of_sums
from arviz_mvdiag.moments.products import cross, own_products
from tests import plain_estimator
from tests.known_chains import ar1, rotated_ar1

pytestmark = pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")


def chains_of(rng, lengths, p, fast=0.2, slow=0.95, share=0.3):
    x, drift = (ar1(rng, [phi] * p, len(lengths), max(lengths)) for phi in (fast, slow))
    mixed = (np.sqrt(1 - share) * x + np.sqrt(share) * drift) @ (np.eye(p) + 0.5 / p) + 3
    return [chain[:length] for chain, length in zip(mixed, lengths, strict=True)]


def assert_plain(chains):
    options = {"sample_dims": ("chain", "draw")}
    ess, sigma, *_ = plain_estimator.estimate(chains)
    assert mv.ess(chains, **options) == pytest.approx(ess, rel=1e-10)
    found = mv.asymptotic_cov(chains, **options)
    np.testing.assert_allclose(found, sigma, rtol=0, atol=1e-10 * sigma.max())


@given(
    st.integers(0, 2**32 - 1),
    st.lists(st.integers(1, 700), min_size=0, max_size=5),
    st.integers(1, 5),
    st.floats(-0.9, 0.9),
    st.sampled_from([0, 0.1, 0.9]),
)
def test_unequal_chains(seed, lengths, p, fast, share):
    assert_plain(chains_of(np.random.default_rng(seed), [100, *lengths], p, fast, 0.97, share))


# Blocks change their layout at 16 columns and their products at 63, triangular inverses split at
# 32, matrices are factored one by one from 128, and past the exact limit a sketch comes first.
@pytest.mark.parametrize("p", [15, 16, 31, 32, 62, 63, 64, 127, 128, EXACT_DIMENSIONS])
def test_each_side_of_each_width(rng, p):
    assert_plain(chains_of(rng, [2300, 1333, 901], p))


def test_so_many_chains_that_their_ends_are_condensed(rng, monkeypatch):
    monkeypatch.setattr(lag_products, "_END_BYTES", 0)
    chains = chains_of(rng, rng.integers(20, 70, 500).tolist(), 8)
    assert_plain(chains)
    chains[7][0, 3] = np.inf
    with pytest.raises(mv.DrawsError, match="chain 7"):
        mv.ess(chains, sample_dims=("chain", "draw"))


def test_past_the_exact_limit(rng):
    chains = chains_of(rng, [1700, 1333], EXACT_DIMENSIONS + 1)
    sigma = plain_estimator.estimate(chains)[1]
    np.testing.assert_allclose(mv.asymptotic_cov(chains), sigma, rtol=0, atol=1e-10 * sigma.max())
    blocks = np.array_split(np.arange(EXACT_DIMENSIONS + 1), 6)
    sizes = [plain_estimator.estimate([chain[:, at] for chain in chains])[0] for at in blocks]
    expected = stats.gmean(sizes, weights=list(map(len, blocks)))
    assert mv.ess(chains) == pytest.approx(expected, rel=1e-10)


# Past a megabyte, products are formed block by block, and short chains are read many at a time.
@pytest.mark.parametrize(
    "lengths", [[8000] * 4, [70_001, 33_333], [140_001, 133_333], [21] * 2000 + [9] * 30]
)
def test_each_side_of_each_length(rng, lengths):
    assert_plain(chains_of(rng, lengths, 4))


def test_stuck_chains(rng):
    assert_plain(chains_of(rng, [200] * 2, 2, share=1, slow=0.9995))


def test_chains_that_all_but_alternate(rng):
    assert_plain(chains_of(rng, [2000] * 2, 2, fast=-0.999, share=0))


@pytest.mark.parametrize(("phi", "b"), [(-0.8, 2), (0.95, 2), (0.95, 10)])
def test_a_fixed_batch_size_is_the_only_one(rng, phi, b):
    x = ar1(rng, [phi] * 2, 2, 500)
    covariance = np.cov(x.reshape(-1, 2).T)
    level = plain_estimator.fit(x - x.mean(axis=(0, 1)), b, covariance)
    r = max(level.r, 0)
    bias = (
        plain_estimator.wishart_bias(999, 2) - (3 * r**2 / (1 - r**2) + 2 * r / (1 - r)) * b / 1000
    )
    log_det = plain_estimator.unbiased(level, SimpleNamespace(r=0), 2) + bias
    expected = 1000 * np.sqrt(np.linalg.det(covariance)) / np.exp(log_det)
    assert mv.ess(x, batch_size=b) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("p", "sizes"), [(100, 4), (8, 7), (2, 8)])
def test_the_unseen_time_is_what_sizes_too_long_for_a_joint_estimate_add(rng, p, sizes):
    x = stats.zscore(np.array(chains_of(rng, [2000] * 2, 3, 0, 0.99, 0.05)), axis=(0, 1))
    levels = levels_of_sums(x, own_products, 1, np.array([2000] * 2), 19)
    whole, joint = series_times(levels, 4000, p), Levels(*(field[:sizes] for field in levels))
    added = np.log(whole.times / series_times(joint, 4000).times)
    assert len(levels.size) == 8
    np.testing.assert_allclose(whole.unseen, added * (sizes < 7), atol=1e-12)


def test_the_noise_of_the_entries_of_log_sigma(rng):
    x = rng.standard_normal((600, 100))
    x = np.linalg.qr(x - x.mean(axis=0))[0] * np.sqrt(599)
    levels = levels_of_sums(x[None], cross, 1, np.array([600]), np.inf)
    estimate = corrected(levels, np.eye(100), np.eye(100), 600)
    # Whitening has taken out the noise of Lambda.
    found = np.log(np.linalg.eigvalsh(estimate.cov)).var() / 100 + 1 / 600
    assert found == pytest.approx(estimate.entry_variance, rel=0.12)


@pytest.mark.parametrize(("fast", "share"), [(-0.8, 0), (0.3, 0.3), (0.95, 0)])
def test_a_column_on_its_own_and_its_error_bar(rng, fast, share):
    chains = chains_of(rng, [2000, 1500], 1, fast, share=share)
    ess, sigma, dof, _ = plain_estimator.estimate(chains, column=True)
    assert mv.stopping_rule(chains).slowest_ess == pytest.approx(ess, rel=1e-10)
    mean, se, lower, upper = mv.simultaneous_intervals(chains, quantiles=None).iloc[0]
    assert se == pytest.approx(np.sqrt(sigma.item() / 3500), rel=1e-10)
    assert min(mean - lower, upper - mean) == pytest.approx(stats.t.ppf(0.975, dof) * se, rel=1e-8)


@pytest.mark.parametrize("phi", [[-0.8, -0.7], [0, 0.9], [0.95, 0.95], [0.99999] * 2])
def test_the_area_of_a_region(rng, phi):
    chains = list(rotated_ar1(phi).sample(rng, 2, 1500))
    _, sigma, dof, bias = plain_estimator.estimate(chains)
    hotelling = 2 * dof / (dof - 1) * stats.f.ppf(0.95, 2, dof - 1)
    scale = np.exp(plain_estimator.wishart_bias(dof, 2) - bias)
    area = np.pi * hotelling * scale * np.sqrt(np.linalg.det(sigma)) / 3000
    assert mv.confidence_region(chains).volume == pytest.approx(area, rel=1e-8)


def test_sigma_is_positive_definite_with_the_fewest_draws_allowed(rng):
    assert np.linalg.eigvalsh(mv.asymptotic_cov(rng.standard_normal((4, 105, 200))))[0] > 0
