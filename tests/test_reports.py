"""The summary, the spectrum, the region and the intervals."""

import arviz as az
import numpy as np
import pytest
from scipy import stats

import arviz_mvdiag as mv
from tests.known_chains import ar1, rotated_ar1

BATCHED = {"method": "bm", "batch_size": 25}


def test_summary_sets_ours_beside_arviz(clean):
    table, theirs = mv.summary(clean), az.ess(clean)
    assert list(table.index) == ["mu", "theta", "joint"]
    assert list(table["p"]) == [1, 3, 4]
    for row, names in {"mu": ["mu"], "theta": ["theta"], "joint": ["mu", "theta"]}.items():
        sizes = np.concatenate([theirs[name].values.ravel() for name in names])
        expected = [mv.ess(clean[names]), mv.rhat(clean[names]), sizes.min(), np.median(sizes)]
        np.testing.assert_allclose(table.loc[row].iloc[1:5].astype(float), expected)


def test_a_variable_named_joint_keeps_its_row(clean):
    assert list(mv.summary(clean.rename(mu="joint")).index) == ["joint", "theta", "(joint)"]


def test_ess_is_the_ratio_of_the_reported_determinants(x):
    ratio = np.linalg.det(np.cov(x.reshape(-1, 4).T)) / np.linalg.det(mv.asymptotic_cov(x))
    assert mv.ess(x) == pytest.approx(4000 * ratio**0.25)


def test_asymptotic_cov_is_in_the_draws_own_units(rng):
    process = rotated_ar1([0.8, 0.3, -0.3])
    found = mv.asymptotic_cov(process.sample(rng, 4, 50_000)).values
    np.testing.assert_allclose(np.linalg.solve(process.long_run_cov, found).diagonal(), 1, 0.1)


def test_the_spectrum_finds_the_slow_combination(rng):
    slow, fast, other = ar1(rng, [0.9, 0, 0], 4, 20_000).transpose(2, 0, 1)
    data = {"a": 10 * fast + slow, "b": 10 * fast - slow, "c": other}
    spectrum = mv.ess_spectrum(data)
    np.testing.assert_allclose(spectrum["ess"], [80_000 / 19, 80_000, 80_000], 0.1)
    assert stats.gmean(spectrum["ess"]) == pytest.approx(mv.ess(data))
    loadings = spectrum["loadings"][0]
    assert set(loadings) == {"a", "b"}
    assert loadings["a"] == pytest.approx(-loadings["b"], rel=0.01)


def test_the_region_is_hotellings(x):
    region, cov = mv.confidence_region(x, alpha=0.1, **BATCHED), mv.asymptotic_cov(x, **BATCHED)
    dof = 4 * 40 - 1
    critical = dof * 4 / (dof - 3) * stats.f.ppf(0.9, 4, dof - 3)
    np.testing.assert_allclose(region.center, x.mean(axis=(0, 1)))
    volume = np.pi**2 / 2 * (critical / 4000) ** 2 * np.sqrt(np.linalg.det(cov))
    assert region.volume == pytest.approx(volume)
    for axis in np.linalg.cholesky(cov.values * critical / 4000).T:
        assert region.contains(region.center.values + 0.999 * axis)
        assert not region.contains(region.center.values + 1.001 * axis)


def test_a_point_by_name(clean):
    data = clean.assign(copy=clean["mu"])
    region, means = mv.confidence_region(data), data.mean(("chain", "draw"))
    assert region.contains(means)
    assert region.contains({"theta": means["theta"].values.tolist(), "mu": float(means["mu"])})
    assert region.contains(region.center[::-1])
    assert not region.contains(means + 1)
    with pytest.raises(KeyError, match="theta"):
        region.contains({"mu": 0})
    with pytest.raises(mv.OptionError, match="4 numbers"):
        region.contains([0])


def test_intervals_against_the_normal_law(rng):
    x = 3 * rng.standard_normal((4, 50_000))
    table = mv.simultaneous_intervals({"mu": x}, quantiles=(0.1, 0.5)).loc["mu"]
    assert list(table.index) == ["mean", "10%", "50%"]
    np.testing.assert_allclose(table["estimate"], [x.mean(), *np.quantile(x, (0.1, 0.5))])
    shares = np.array([0.1, 0.5])
    per_draw = [1, *np.sqrt(shares * (1 - shares)) / stats.norm.pdf(stats.norm.ppf(shares))]
    np.testing.assert_allclose(table["mcse"], 3 * np.array(per_draw) / np.sqrt(x.size), 0.08)


def test_intervals_widen_only_for_independent_quantities(rng):
    x = rng.standard_normal((4, 20_000, 10))

    def multiple(draws):
        table = mv.simultaneous_intervals(draws, quantiles=None)
        return ((table["upper"] - table["lower"]) / table["mcse"] / 2).mean()

    assert multiple(x[..., [0] * 10]) == pytest.approx(1.96, abs=0.07)
    assert multiple(x) == pytest.approx(stats.norm.ppf((1 + 0.95**0.1) / 2), abs=0.07)


def test_any_mix_of_means_and_quantiles(clean):
    data = clean.assign(up=clean["mu"] > 0, c=clean["mu"] * 0 + 2)
    table = mv.simultaneous_intervals(data, means=["up"], quantiles={"mu": 0.5, "c": 0.9})
    assert list(table.index) == [("mu", "50%"), ("up", "mean"), ("c", "90%")]
    assert list(table.loc[("c", "90%")]) == [2, 0, 2, 2]


def test_intervals_take_the_method(x):
    table = mv.simultaneous_intervals(x, quantiles=None, **BATCHED)
    expected = np.sqrt(mv.asymptotic_cov(x, **BATCHED).values.diagonal() / 4000)
    np.testing.assert_allclose(table["mcse"], expected)


def test_a_metropolis_chain_is_not_discrete(rng):
    sticky = rng.standard_normal((4, 100)).repeat(10, axis=1)
    assert len(mv.simultaneous_intervals(sticky)) == 3


@pytest.mark.parametrize("phi", [0, 0.8, 0.95])
def test_the_spectrum_invents_no_slow_direction_and_keeps_a_real_one(rng, phi):
    sizes = mv.ess_spectrum(rotated_ar1([phi] + [0] * 299).sample(rng, 4, 1000))["ess"]
    assert sizes[0] == pytest.approx(4000 * (1 - phi) / (1 + phi), rel=0.25 if phi else 0.2)
    assert sizes[1] >= 0.8 * 4000


def test_columns_are_told_apart_by_position(clean):
    twins = clean.assign_coords(school=["Lake", "Cook", "Lake"])
    for table in mv.simultaneous_intervals, mv.report:
        np.testing.assert_array_equal(table(twins), table(clean))
    assert mv.stopping_rule(twins, quantiles=0.1).ess == mv.stopping_rule(clean, quantiles=0.1).ess
    region = mv.confidence_region(twins)
    assert region.contains(region.center)
    assert region.contains(twins.mean(("chain", "draw")))


def test_a_tables_columns_can_be_named_one_by_one(clean):
    table = (
        clean["theta"]
        .to_dataset("school")
        .to_dataframe()
        .set_axis(["b[1]", "b[2]", "b[3]"], axis=1)
    )
    rows = mv.simultaneous_intervals(table, means="b[1]", quantiles={"b[3]": 0.5}).index
    assert list(rows) == [("b[1]", "mean"), ("b[3]", "50%")]


def test_summary_beside_a_constant_and_whatever_arvizs_settings(clean, monkeypatch):
    expected = mv.summary(clean)
    if "data.sample_dims" in az.rcParams:
        monkeypatch.setitem(az.rcParams, "data.sample_dims", ["sample"])
    table = mv.summary(clean.assign(c=clean["mu"] * 0))
    assert table.loc["c", "note"] == "constant"
    np.testing.assert_allclose(
        table.drop("c").iloc[:, :5].astype(float), expected.iloc[:, :5].astype(float)
    )
