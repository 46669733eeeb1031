"""Constant and redundant columns, and awkward scales, leave every answer as it was."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

import arviz_mvdiag as mv
from arviz_mvdiag.estimators.methods import METHODS
from tests.known_chains import CASES, mixing_matrix, rotated_ar1, two_speeds


def answers(data, method="corrected"):
    verdict = mv.stopping_rule(data, method=method)
    kinds = ("max_eigen", "brooks_gelman")
    excess = [mv.rhat(data, kind=kind, method=method) - 1 for kind in kinds]
    return [verdict.p, verdict.ess, *excess, *mv.ess_spectrum(data, method=method)["ess"]]


def rounded_ones(x):
    return np.sqrt(x**2 + 1) ** 2 / (x**2 + 1)


def zero_sum(x):
    return np.concatenate([x, -x.sum(axis=-1, keepdims=True)], axis=-1)


def written(x, form="%.6g"):
    return np.char.mod(form, x).astype(float)


EXTRAS = {
    "constants": lambda x: {"c": np.full((4, 1000, 2), 0.1), "zero": np.zeros((4, 1000))},
    "ones up to rounding": lambda x: {"diagonal": rounded_ones(x)},
    "zero up to rounding": lambda x: {"total": zero_sum(x)[..., ::-1].sum(axis=-1)},
    "duplicates": lambda x: {"copy": x.copy()},
    "zero sum": lambda x: {"effects": zero_sum(x)},
    "symmetric matrix": lambda x: {"matrix": x[..., [[0, 1], [1, 2]]]},
    "linear": lambda x: {
        "fitted": 30 + x @ np.random.default_rng(1).normal(size=(4, 40)).astype(x.dtype)
    },
}


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("method", METHODS)
def test_extra_columns_are_set_aside(x, extra, dtype, method):
    x = x.astype(dtype)
    extras = EXTRAS[extra](x)
    data = {"x": x} | extras
    np.testing.assert_allclose(answers(data, method), answers(x, method), 1e-7)
    assert len(mv.stopping_rule(data).set_aside) == sum(v[0, 0].size for v in extras.values())


@pytest.mark.parametrize(
    "store",
    [np.float64, np.float32, lambda x: np.float64(np.float32(x)), written],
    ids=["float64", "float32", "float32 widened", "Stan's CSV"],
)
@pytest.mark.parametrize("spread", [1, 0.01])
def test_a_simplex(x, store, spread):
    simplex = softmax(spread * x / x.std(axis=(0, 1)), axis=-1)
    verdict = mv.stopping_rule(store(simplex))
    assert verdict.p == 3
    assert verdict.ess == pytest.approx(mv.ess(simplex[..., 1:]), rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("first", ["x", "fitted"])
def test_thousands_of_linear_deterministics(x, rng, dtype, first):
    x = x.astype(dtype)
    data = {"x": x, "fitted": x @ rng.normal(size=(4, 5000)).astype(dtype), "c": x[..., 0] * 0}
    verdict = mv.stopping_rule({first: data[first]} | data)
    assert (verdict.p, len(verdict.set_aside), verdict.set_aside["c"]) == (4, 5001, "constant")
    assert verdict.ess == pytest.approx(mv.ess(x), rel=1e-4)


@pytest.mark.parametrize(
    "store",
    [np.float16, lambda x: x.round(3), lambda x: (x / 100).round(6), lambda x: written(x, "%.4g")],
    ids=["float16", "3 decimals", "small, 6 decimals", "4 digits"],
)
def test_coarse_rounding_adds_no_dimension(x, rng, store):
    x = x / x.std(axis=(0, 1))
    verdict = mv.stopping_rule(store(np.dstack([x, x @ rng.normal(size=(4, 20))])))
    assert verdict.p == 4
    assert verdict.ess == pytest.approx(mv.ess(x), rel=1e-3)


def test_a_column_with_few_digits_is_not_constant(x):
    x[..., 0] = (2459000.5 + 1e-3 * x[..., 0]).round(3)
    x[:, :40, 0] = 2459000.5
    x[..., 1] = written(9.5 + 2e-5 * x[..., 1] / x[..., 1].std())
    assert mv.stopping_rule(x).set_aside == {}


def test_a_wide_trace_of_middling_dimension(rng):
    x = rng.standard_normal((4, 1500, 300))
    verdict = mv.stopping_rule({"x": x, "again": x[..., rng.integers(300, size=900)] + 1})
    assert verdict.p == 300
    assert verdict.ess == pytest.approx(mv.ess(x))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("scale", "offset"),
    [([1e-9, 1, 1e9, 1], 0), (1e-250, 0), (1e200, 0), ([1e-250, 1e200, 1, 1e-20], 0), (1, 1e9)],
)
def test_scales_and_offsets(x, method, scale, offset):
    x = x / x.std(axis=(0, 1))
    np.testing.assert_allclose(answers(x * scale + offset, method), answers(x, method), 1e-5)


@pytest.mark.parametrize("scale", [1e-250, 1e200])
def test_regions_and_intervals_scale_with_the_draws(x, scale):
    region, scaled = mv.confidence_region(x), mv.confidence_region(x * scale)
    assert scaled.log_volume == pytest.approx(region.log_volume + 4 * np.log(scale))
    assert scaled.contains(scaled.center)
    assert not scaled.contains(scaled.center + scale)
    expected = mv.simultaneous_intervals(x) * scale
    np.testing.assert_allclose(mv.simultaneous_intervals(x * scale), expected, 1e-6)
    np.testing.assert_allclose(
        mv.summary(x * scale).iloc[:, :5].astype(float), mv.summary(x).iloc[:, :5].astype(float)
    )


def test_strong_correlation_is_not_redundancy(x):
    nearly = np.dstack([x[..., 0], x[..., 0] + 1e-4 * x[..., 1]])
    assert mv.ess(nearly) == pytest.approx(mv.ess(x[..., :2]), rel=1e-5)


@pytest.mark.parametrize("spread", [0.1, 0.5, 1.5])
def test_a_spectrum_that_fades_with_no_gap(rng, spread):
    probabilities = expit(
        (1 + spread * rng.standard_normal((4, 1000, 3))) @ rng.normal(size=(3, 200))
    )
    assert mv.ess(probabilities) == pytest.approx(4000, rel=0.1)


seeds = st.integers(0, 2**32 - 1)
methods = st.sampled_from(list(METHODS))


def some_draws(seed, p=4):
    return two_speeds(p, 0.1, 0.8, 0.3).sample(np.random.default_rng(seed), 3, 700)


@given(seeds, methods, st.integers(1, 6))
def test_affine_maps(seed, method, p):
    x = some_draws(seed, p)
    mapped = x @ mixing_matrix(p, seed) + np.random.default_rng(seed).normal(0, 100, p)
    assert mv.ess(mapped, method=method) == pytest.approx(mv.ess(x, method=method), rel=1e-8)


@given(seeds, methods, st.integers(1, 30))
def test_added_columns_in_any_order(seed, method, added):
    x, rng = some_draws(seed), np.random.default_rng(seed)
    wider = rng.permutation(np.dstack([x, 1 + x @ rng.normal(size=(4, added))]), axis=2)
    assert mv.ess(wider, method=method) == pytest.approx(mv.ess(x, method=method), rel=1e-8)


@given(
    seeds, methods, st.permutations(range(3)), st.permutations(range(4)), st.permutations(range(3))
)
def test_order_of_chains_variables_and_dimensions(seed, method, chains, names, axes):
    x = some_draws(seed)
    dims = np.array(["chain", "draw", "extra"])
    data = xr.Dataset({f"v{k}": (tuple(dims), x[chains, :, k : k + 1]) for k in names})
    found = mv.ess(data.transpose(*dims[axes]), method=method)
    assert found == pytest.approx(mv.ess(x, method=method), rel=1e-8)


@given(seeds, methods, st.lists(st.text("abc$<", max_size=3), min_size=4, max_size=4, unique=True))
def test_renamed_categories(seed, method, names):
    indicators = CASES["dinner"][0].sample(np.random.default_rng(seed), 2, 500)
    dishes = np.array(names)[(indicators @ [1, 2, 3]).astype(int)]
    assert mv.ess(dishes, method=method) == pytest.approx(mv.ess(indicators, method=method))


def test_many_short_chains(rng):
    process = rotated_ar1([0.1, 0.5])
    x = process.sample(rng, 1000, 20)
    verdict = mv.stopping_rule(x, sample_dims=("chain", "draw"))
    assert verdict.ess == pytest.approx(20_000 * process.efficiency, rel=0.05)
    assert verdict


def late_events(rng):
    a, b, c = rng.standard_normal((3, 4, 5000))
    return np.maximum(a, b - 4.2) + c - a - c


MOVING = {
    "spike and slab": lambda r: 1e-5 * r.standard_normal((4, 5000)) * (r.random((4, 5000)) < 0.05),
    "rounding residue, then events": late_events,
    "float32 dates": lambda r: np.float32(2459000 + 0.3 * r.standard_normal((4, 5000))),
    "huge integers": lambda r: 2**60 + (1000 * r.standard_normal((4, 5000))).astype(np.int64),
    "huge integers, barely moving": lambda r: 2**60 + r.integers(3, size=(4, 5000)),
    "one step in the last draw": lambda r: np.float32(
        1e4 + np.arange(5000) // 4999 * np.ones((4, 1))
    ),
}


@pytest.mark.parametrize("name", MOVING)
@pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")
def test_a_column_that_moves_is_not_constant(rng, name):
    data = {"x": rng.standard_normal((4, 5000)), "y": (y := MOVING[name](rng))}
    assert mv.stopping_rule(data).set_aside == {}
    assert mv.report(data).loc["y", "sd"] == pytest.approx((y - y[0, 0]).std(dtype=float), rel=1e-3)


@pytest.mark.parametrize(("gap", "sd"), [(1, 0.2), (0.25, 0.05)])
def test_chains_that_differ_in_their_last_digits_are_seen(rng, gap, sd):
    offsets = gap * np.array([[-1], [-1], [1], [1]])
    dates = np.float32(2459000 + offsets + sd * rng.standard_normal((4, 5000)))
    verdict = mv.stopping_rule({"x": rng.standard_normal((4, 5000)), "date": dates})
    assert verdict.findings[0].columns == ("date",)
