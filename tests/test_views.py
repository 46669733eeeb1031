"""Faults in directions that run across the blocks of a wide trace."""

import dask.array as da
import numpy as np
import pytest

import arviz_mvdiag as mv
from arviz_mvdiag.checks.views import close_pairs, factor_views, narrow_sums, whitening
from tests.test_monitor import assert_same


def matrix_of(view, width):
    """Which `back` must transpose."""
    matrix = view.forth(np.eye(width))
    np.testing.assert_allclose(view.back(np.eye(matrix.shape[1])), matrix.T, atol=1e-9)
    return matrix


def test_strong_axes_are_shrunk_by_the_median_variance_over_theirs(rng):
    steps = np.sqrt([4, 4, 4, 4, 4, 4, 4, 7.9, 8.1, 400])[:, None] * np.eye(10, 50)
    turn = np.linalg.qr(rng.standard_normal((50, 50)))[0]
    damped, _ = factor_views(steps @ turn, rng.standard_normal((20, 50)), np.ones(20, bool))
    shrunk = np.r_[np.ones(8), 4 / 8.1, 0.01, np.ones(40)]
    np.testing.assert_allclose(turn @ matrix_of(damped, 50), shrunk[:, None] * turn, atol=1e-12)


def test_or_else_their_scores_are_regressed_out(rng):
    steps = np.sqrt([4, 4, 4, 4, 4, 4, 4, 5.9, 6.1, 400])[:, None] * np.eye(10, 50)
    rows = rng.standard_normal((20, 50))
    residuals = rows - rows[:, 8:10] @ np.linalg.lstsq(rows[:, 8:10], rows)[0]
    residuals[:, 10:] = rows[:, 10:]  # columns that took no step are left as they are
    _, freed = factor_views(steps, np.vstack([rows, rows + 5]), np.arange(40) < 20)
    np.testing.assert_allclose(rows @ matrix_of(freed, 50), residuals, atol=1e-12)


def test_steps_of_zero_show_no_factor():
    for view in factor_views(np.zeros((4, 50)), np.ones((8, 50)), np.ones(8, bool)):
        np.testing.assert_array_equal(matrix_of(view, 50), np.eye(50))
        assert view.wandering(np.zeros((4, 2, 50))).shape == (0, 50)


def test_whitening_makes_the_steps_of_its_columns_orthonormal(rng):
    steps, columns = rng.standard_normal((30, 8)).cumsum(axis=1), np.array([6, 1, 2, 4])
    seen = steps @ matrix_of(whitening(steps[:, columns], columns, 8), 8)
    np.testing.assert_allclose(seen.T @ seen, np.eye(4), atol=1e-8)


@pytest.mark.parametrize(("share", "narrow"), [(0, 0), (1e-9, 1), (0.049, 1), (0.051, 0)])
def test_a_sum_is_narrow_between_rounding_and_a_twentieth(share, narrow):
    steps = np.array([[3, 0, share - 1, 0], [0, 1, np.sqrt(share * (2 - share)), 0]])
    view = narrow_sums(steps, [np.array([[0, 2]]), np.array([[0, 1, 3]])])
    assert (view is not None) == narrow
    if narrow:
        weights = np.abs(matrix_of(view, 4)[:, 0])
        np.testing.assert_allclose(weights, np.array([1 / 3, 0, 1, 0]) / np.sqrt(2 * share), 1e-5)


def test_columns_that_nearly_cancel_are_paired_wherever_they_are(rng):
    steps, partners = rng.standard_normal((64, 2000)), 1000 + rng.permutation(1000)[:500]
    steps[:, partners] = rng.choice([-5, 2], 500) * steps[:, :500] + 0.05 * steps[:, partners]
    pairs = set(map(tuple, close_pairs(steps, np.arange(1, 2000))))
    assert set(enumerate(partners)) - pairs == {(0, partners[0])}
    assert len(pairs) < 520


def in_pairs(rng, narrow):
    a = rng.standard_normal(narrow.shape)
    return np.dstack([a, (narrow - a)[..., ::-1]])


def in_threes(rng, narrow):
    a, b = rng.standard_normal((2, *narrow.shape))
    return {"a": a, "b": b, "c": narrow - a - b}


@pytest.mark.parametrize("width", [300, 800])
@pytest.mark.parametrize(
    ("arrange", "named"),
    [
        (in_pairs, lambda w: {"x[7]", f"x[{2 * w - 8}]"}),
        (in_threes, lambda w: {"a[7]", "b[7]", "c[7]"}),
    ],
)
def test_chains_that_differ_in_one_narrow_sum_are_refused(rng, width, arrange, named):
    narrow = 0.003 * rng.standard_normal((4, 1000, width))
    assert mv.stopping_rule(arrange(rng, narrow), eps=0.1)
    narrow[:2, :, 7] += 0.01
    finding = mv.stopping_rule(arrange(rng, narrow), eps=0.1).findings[0]
    assert (finding.kind, set(finding.columns[: len(named(width))])) == (
        "chains_disagree",
        named(width),
    )


@pytest.mark.parametrize(("chains", "draws"), [(4, 1000), (200, 24)])
def test_so_are_those_that_differ_in_the_total_of_all_columns(rng, chains, draws):
    x, options = rng.standard_normal((chains, draws, 600)), {"sample_dims": ("chain", "draw")}
    x -= 0.99 * x.mean(axis=2, keepdims=True)
    assert mv.stopping_rule(x, eps=0.1, **options)
    x[::2] += 0.002
    verdict = mv.stopping_rule(x, eps=0.1, **options)
    assert verdict.findings[0].kind == "chains_disagree"
    assert_same(mv.stopping_rule(da.from_array(x, (2, 500, 300)), eps=0.1, **options), verdict)
    assert not mv.stopping_rule({"x": x, "fit": np.tile(2 * x, 4)}, eps=0.1, **options)


@pytest.mark.parametrize("sd", [0, 0.01])
def test_a_variables_total_is_tested_at_any_width(rng, sd):
    x = rng.standard_normal((4, 1000, 2000)) * rng.uniform(1, 3, 2000)
    x += sd * rng.standard_normal((4, 1000, 1)) - x.mean(axis=2, keepdims=True)
    assert mv.stopping_rule({"a": x[..., 0] ** 3, "x": x}, eps=0.1)
    x[0] += 0.005
    assert (
        mv.stopping_rule({"a": x[..., 0] ** 3, "x": x}, eps=0.1).findings[0].kind
        == "chains_disagree"
    )


def test_the_narrowest_variables_are_whitened_whatever_lies_beside_them(rng):
    x, states = rng.standard_normal((4, 1000, 400)), rng.standard_normal((4, 1000, 2000))
    x[..., 0] = 0.01 * x[..., 0] + x[..., [150, 250, 350]].sum(axis=2)
    assert mv.stopping_rule({"states": states, "x": x}, eps=0.1)
    x[0, :, 0] += 0.03
    for options in ({}, {"quantiles": {"x": [0.25, 0.5, 0.75]}}):
        verdict = mv.stopping_rule({"states": states, "x": x}, eps=0.1, **options)
        assert set(verdict.findings[0].columns[:4]) == {"x[0]", "x[150]", "x[250]", "x[350]"}
