"""More columns than the exact joint estimate can take."""

import gc
import threading
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from threadpoolctl import threadpool_info

import arviz_mvdiag as mv
from arviz_mvdiag.draws import blocks
from arviz_mvdiag.engine import analysis
from tests.faulty_chains import FAULTS, with_slow_direction
from tests.known_chains import ar1, rotated_ar1
from tests.test_monitor import assert_same

PHI = np.linspace(-0.3, 0.5, 1500)


@pytest.fixture(scope="module")
def states():
    return ar1(np.random.default_rng(1), PHI, 4, 700)


def test_blocks_give_the_true_ess_and_say_so(states):
    verdict = mv.stopping_rule(states, eps=0.1)
    assert (verdict.stop, verdict.p, verdict.blocks) == (True, 1500, 15)
    assert "15 blocks" in str(verdict)
    assert verdict.ess == pytest.approx(2800 * stats.gmean((1 - PHI) / (1 + PHI)), rel=0.02)
    assert mv.ess(states) == pytest.approx(verdict.ess)
    assert stats.gmean(mv.ess_spectrum(states)["ess"]) == pytest.approx(verdict.ess)


@pytest.mark.parametrize(
    ("draws", "p", "exact"), [(260, 500, True), (250, 500, False), (20, 90, False)]
)
def test_the_ess_is_exact_wherever_the_draws_support_it(rng, draws, p, exact):
    verdict = mv.stopping_rule(rng.standard_normal((4, draws, p)))
    assert (verdict.blocks == 1, verdict.p) == (exact, p)
    assert verdict.ess == pytest.approx(4 * draws, rel=0.1)


@pytest.fixture(scope="module")
def more_states_than_draws():
    rng = np.random.default_rng(2)
    return {"x": ar1(rng, PHI, 4, 300), "b": rng.standard_normal((4, 300, 3))}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_elementwise_deterministics_are_set_aside_past_the_draws(
    rng, more_states_than_draws, dtype
):
    free = {name: x.astype(dtype) for name, x in more_states_than_draws.items()}
    x, fit = free["x"], free["b"] @ rng.standard_normal((3, 1500)).astype(dtype)
    more = {"y": 2 * x + 1, "total": x.cumsum(axis=2), "steps": np.diff(x), "mu": x + fit}
    expected, found = mv.stopping_rule(free), mv.stopping_rule(more | free)
    assert (found.p, found.ess) == (1503, pytest.approx(expected.ess))
    assert list(found.set_aside.values()) == ["redundant"] * 5999


@pytest.fixture(scope="module", params=["independent", "with a factor", "a walk"])
def effects(request):
    rng = np.random.default_rng(3)
    x = ar1(rng, PHI[:900], 4, 150)
    x = {"with a factor": x + 3 * rng.normal(5, 1, (4, 150, 1)), "a walk": x.cumsum(axis=2)}.get(
        request.param, x
    )
    return {"x": x, "item": ar1(rng, PHI[:150], 4, 150), "b": rng.standard_normal((4, 150, 3))}


DETERMINISTICS = {
    "totals": lambda rng, x, item, b: [x.sum(axis=2), item.mean(axis=2) - b[..., 0]],
    "slices": lambda rng, x, item, b: [x[..., 5:50], x[..., -1], x[..., ::-1] - 1],
    "centred": lambda rng, x, item, b: [x - x.mean(axis=2, keepdims=True)],
    "centred, with the mean": lambda rng, x, item, b: [x - x.mean(axis=2)[..., None], x.mean(2)],
    "means of runs": lambda rng, x, item, b: [x.reshape(4, 150, -1, 12).mean(axis=3)],
    "joined": lambda rng, x, item, b: [np.dstack([x, item])],
    "dense": lambda rng, x, item, b: [item @ rng.standard_normal((150, 1200))],
    "predictor": lambda rng, x, item, b: [
        x[..., rng.integers(900, size=1500)]
        - item[..., rng.integers(150, size=1500)] * rng.standard_normal(1500).astype(x.dtype)
        + b @ rng.standard_normal((3, 1500)).astype(x.dtype)
    ],
}


@pytest.mark.parametrize("name", DETERMINISTICS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_other_deterministics_are_set_aside_past_the_draws(rng, effects, name, dtype):
    free = {key: x.astype(dtype) for key, x in effects.items()}
    more = {f"y{at}": y for at, y in enumerate(DETERMINISTICS[name](rng, **free))}
    assert mv.ess(more | free) == pytest.approx(mv.ess(free), rel=1e-9)


def test_so_are_the_totals_along_axes_and_on_dask(effects):
    grid = effects["x"].reshape(4, 150, 15, 6, 10)
    data = {"x": grid, "rows": grid.sum(axis=3), "columns": grid.mean(axis=(2, 4))}
    data["runs"] = grid.reshape(4, 150, 3, 5, 6, 10).mean(axis=3)
    verdict = mv.stopping_rule({key: da.from_array(x, 75) for key, x in data.items()})
    assert (verdict.p, verdict.ess) == (900, pytest.approx(mv.ess(grid)))


def test_so_are_copies_within_one_array(rng, effects):
    x = effects["x"]
    verdict = mv.stopping_rule(np.dstack([x, 2 * x[..., rng.integers(900, size=1000)]]))
    assert (verdict.p, verdict.ess) == (900, pytest.approx(mv.ess(x)))


@pytest.mark.parametrize(
    "linear",
    [
        lambda level, rng: level[..., rng.integers(1500, size=2000)],
        lambda level, rng: level[..., -500:],
        lambda level, rng: level.mean(axis=2),
    ],
)
def test_so_are_functions_of_a_running_total(rng, more_states_than_draws, linear):
    free = more_states_than_draws
    level = free["b"][..., :1] + free["x"].cumsum(axis=2)
    found = mv.ess(free | {"level": level, "y": linear(level, rng)})
    assert found == pytest.approx(mv.ess(free), rel=1e-9)


@pytest.mark.parametrize(("shape", "axis"), [((50, 30), 2), ((30, 50), 3), ((10, 25, 6), 3)])
@pytest.mark.parametrize("with_start", [False, True])
def test_so_are_the_walks_of_a_panel(rng, more_states_than_draws, shape, axis, with_start):
    steps = more_states_than_draws["x"].reshape(4, 300, *shape)
    start = rng.standard_normal(steps.take([0], axis).shape)
    level = start + steps.cumsum(axis)
    level = np.concatenate([start, level], axis) if with_start else level
    free = {"start": start, "steps": steps}
    assert mv.ess(free | {"level": level}) == pytest.approx(mv.ess(free), rel=1e-9)


def test_so_are_the_steps_and_the_yearly_means_of_a_walk(more_states_than_draws):
    level = more_states_than_draws["x"].cumsum(axis=2)
    more = {"steps": np.diff(level), "yearly": level.reshape(4, 300, -1, 12).mean(axis=3)}
    assert mv.ess(more | {"level": level}) == pytest.approx(mv.ess(level), rel=1e-9)


def test_so_is_a_predictor_with_many_coefficients(rng, more_states_than_draws):
    x, b = more_states_than_draws["x"], rng.standard_normal((4, 300, 200))
    free = {"x": x, "b": b, "item": rng.standard_normal((4, 300, 60))}
    y = x[..., rng.integers(1500, size=2000)] + b @ rng.standard_normal((200, 2000))
    assert mv.ess(free | {"y": y}) == pytest.approx(mv.ess(free), rel=1e-9)


@pytest.mark.parametrize("name", ["a", "z"])
def test_of_two_variables_that_are_alike_the_slower_is_kept(rng, name):
    free = {"level": ar1(rng, [0.6] * 600, 4, 300), "b": rng.standard_normal((4, 300, 100))}
    fit = free["level"] + free["b"] @ rng.normal(0, 0.1, (100, 600))
    assert mv.ess(free | {name: fit}) == pytest.approx(mv.ess(free), rel=1e-9)


def test_a_narrow_pair_is_checked_in_a_variable_that_is_set_aside(rng):
    x = 0.3 * rng.standard_normal((4, 300, 1500)) + rng.standard_normal((4, 300, 75)).repeat(20, 2)
    x[..., 1200] = 0.003 * (rng.standard_normal((4, 300)) + np.c_[[0, 0, 3, 3]]) - x[..., 700]
    verdict = mv.stopping_rule({"x": x, "first": x[..., 0], "steps": np.diff(x)}, eps=0.2)
    assert "x[700]" in verdict.set_aside
    assert {"x[700]", "x[1200]"} <= {name for each in verdict.findings for name in each.columns}


def test_a_predictor_with_noise_of_its_own_is_kept(rng, effects):
    y = effects["x"][..., rng.integers(900, size=1000)] + rng.normal(0, 1e-2, (4, 150, 1000))
    assert mv.stopping_rule(effects | {"y": y}).p == 1053 + 1000


@pytest.mark.parametrize("at", [0, 700, 1499])
def test_a_variable_with_one_free_element_is_kept(rng, more_states_than_draws, at):
    y = more_states_than_draws["x"].copy()
    y[..., at] = rng.standard_normal((4, 300))
    assert f"y[{at}]" not in mv.stopping_rule(more_states_than_draws | {"y": y}).set_aside


@pytest.mark.parametrize(
    "name", ["one chain 1 sd off", "one chain 3 times wider", "warm-up left in"]
)
def test_one_bad_column_is_named(rng, states, name):
    x = states.copy()
    x[..., 1234] = FAULTS[name](rng, 700, 1)[..., 0]
    verdict = mv.stopping_rule(x, eps=0.1)
    assert {label for finding in verdict.findings for label in finding.columns} == {"x[1234]"}


def test_a_slow_factor_spread_thinly_over_all_columns_is_refused(rng):
    x = rng.standard_normal((4, 1000, 4000), np.float32)
    assert mv.stopping_rule(x, eps=0.1)
    verdict = mv.stopping_rule(x + 0.03 * ar1(rng, [0.995], 4, 1000).astype(np.float32), eps=0.1)
    assert verdict.slowest_ess > 1000
    assert "slow_direction" in {finding.kind for finding in verdict.findings}


def test_fast_factors_do_not_hide_a_slow_one(rng):
    assert mv.stopping_rule(with_slow_direction(rng, 600, 2000, factors=10))
    verdict = mv.stopping_rule(with_slow_direction(rng, 600, 15, factors=10))
    assert "slow_direction" in {finding.kind for finding in verdict.findings}


def test_nor_among_thousands_of_columns(rng):
    x = rng.standard_normal((4, 1000, 6000), np.float32)
    x += rng.standard_normal((4, 1000, 10)) @ rng.standard_normal((10, 6000)) / 6
    assert mv.stopping_rule(x, eps=0.1)
    verdict = mv.stopping_rule(x + 0.025 * ar1(rng, [0.99], 4, 1000), eps=0.1)
    assert "slow_direction" in {finding.kind for finding in verdict.findings}


@pytest.mark.parametrize(("fitted", "sd"), [(150, 0.3), (700, 0.1), (1200, 0.1)])
def test_fitted_probabilities_do_not_hasten_the_stop(rng, fitted, sd):
    b = sd * ar1(rng, [0.6] * 10, 4, 5000)
    verdict = mv.stopping_rule({"b": b, "p": expit(0.5 + b @ rng.standard_normal((10, fitted)))})
    assert [finding.kind for finding in verdict.findings] == ["faint_dimensions"]
    assert verdict.draws_needed == pytest.approx(5000 * verdict.min_ess / mv.ess(b), rel=0.1)


@pytest.mark.parametrize(("sources", "sd"), [(8, 0.2), (8, 0.35), (40, 0.12)])
@pytest.mark.parametrize("first", [False, True])
def test_nor_do_strongly_curved_ones(rng, sources, sd, first):
    b = sd * ar1(rng, [0.6] * sources, 4, 5000)
    named = [("b", b), ("mu", np.exp(b @ rng.standard_normal((sources, 600))))]
    verdict = mv.stopping_rule(dict(named[::-1] if first else named))
    assert "faint_dimensions" in {finding.kind for finding in verdict.findings}
    assert verdict.draws_needed == pytest.approx(5000 * verdict.min_ess / mv.ess(b), rel=0.1)


def test_nor_do_they_when_they_come_first(rng):
    b = 0.1 * ar1(rng, [0.6] * 30, 4, 5000)
    verdict = mv.stopping_rule({"p": expit(0.5 + b @ rng.standard_normal((30, 200))), "b": b})
    assert [finding.kind for finding in verdict.findings] == ["faint_dimensions"]


@pytest.mark.parametrize("width", [100, 700])
def test_correlated_parameters_are_judged_by_their_joint_ess(rng, width):
    """Their few main dimensions are slow, and their scale varies as in a centred model."""
    x = ar1(rng, [0.7] * 3, 4, 4000) @ rng.standard_normal((3, width))
    x += 0.1 * np.exp(0.3 * ar1(rng, [0.5], 4, 4000)) * rng.standard_normal(x.shape)
    verdict = mv.stopping_rule(x)
    assert verdict.stop
    assert verdict.slowest_ess < verdict.min_ess / 2


@pytest.mark.parametrize("width", [30, 300])
def test_so_are_skewed_ones(rng, width):
    logs = 0.9 * ar1(rng, [0.6], 4, 4000) + 0.436 * rng.standard_normal((4, 4000, width))
    assert mv.stopping_rule(np.exp(logs))


@pytest.mark.parametrize(
    "linear",
    [
        lambda x: np.dstack([2 * x + 1, x.cumsum(axis=2)]),
        lambda x: x[..., np.arange(4000) % 700] - x[..., :1],
        lambda x: x.cumsum(axis=2)[..., ::3],
        lambda x: x.mean(axis=2),
        lambda x: x.cumsum(axis=2),
    ],
)
def test_linear_deterministics_change_nothing(states, linear):
    free = {"x": states[..., :700]}
    verdict = mv.stopping_rule({"fitted": linear(free["x"])} | free, eps=0.1)
    assert (verdict.stop, verdict.p) == (True, 700)
    assert verdict.ess == pytest.approx(mv.ess(free))


@given(st.integers(510, 522), st.sampled_from([1, 31, 32, 100]), st.booleans())
def test_widths_at_which_the_search_for_deterministics_begins(states, width, free, apart):
    x = states[:, :150, :free]
    linear = x @ np.random.default_rng(0).standard_normal((free, width - free))
    data = {"x": x, "linear": linear} if apart else np.dstack([x, linear])
    assert mv.ess(data) == pytest.approx(mv.ess(x))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_several_wide_deterministics_change_nothing(states, dtype):
    x = states[..., :600]
    fitted = x[..., np.arange(2800) % 600] - 3 * x[..., :1]
    data = {"x": x, "fitted": fitted, "residual": np.arange(2800) / 100 - fitted}
    verdict = mv.stopping_rule({name: v.astype(dtype) for name, v in data.items()}, eps=0.1)
    assert (verdict.stop, verdict.p) == (True, 600)
    assert verdict.ess == pytest.approx(mv.ess(x))


@pytest.mark.parametrize("name", ["one chain 1 sd off", "one chain 3 times wider"])
def test_a_faulty_direction_is_traced_to_its_block(rng, states, name):
    x = states.copy()
    x[..., 1210:1220] = FAULTS[f"{name}, hidden"](rng, 700, 10)
    named = {label for finding in mv.stopping_rule(x).findings for label in finding.columns}
    assert named
    assert named <= {f"x[{at}]" for at in range(1210, 1220)}


@pytest.mark.parametrize("fitted", [200, 900])
def test_the_order_of_the_variables_changes_nothing(rng, fitted):
    b = rotated_ar1([0.6, 0.3, 0]).sample(rng, 4, 1000)
    data = {"b": b, "p": expit(b / b.std() @ rng.normal(0, 0.3, (3, fitted))), "s": abs(b[..., 0])}
    one, other = mv.stopping_rule(data), mv.stopping_rule(dict(reversed(data.items())))
    assert (one.p, one.stop) == (other.p, other.stop)
    # The faintest dimensions are at the edge of double precision, where sums depend on their order.
    assert one.ess == pytest.approx(other.ess, rel=0.01)


def test_dask_and_monitor_give_the_same_verdict(states):
    x = states[..., :600].copy()
    x[0, :, 555] += 1
    expected, monitor = mv.stopping_rule(x), mv.Monitor()
    assert expected.findings[0].columns == ("x[555]",)
    for chunks in (1, 700, 250), (4, 300, 600):
        assert_same(mv.stopping_rule(da.from_array(x, chunks)), expected)
    monitor.update(x[:, :100])
    assert_same(monitor.update(x[:, 100:]), expected)


def test_tables_cover_every_column(states):
    x = states[:, :200, :600]
    assert len(mv.simultaneous_intervals(x)) == 1800
    np.testing.assert_allclose(mv.report(da.from_array(x, (4, 200, 250))), mv.report(x))
    assert mv.summary(x).loc["joint", "note"] == "6 blocks"


def test_a_stuck_chain_makes_no_column_redundant(states):
    x = states[..., :700].copy()
    x[0] = x[0, 0]
    assert mv.stopping_rule(x).p == 700


def test_copies_are_set_aside_where_the_draws_are_too_few_for_one_block(states):
    x = states[:, :150, :300]
    verdict = mv.stopping_rule({"x": x, "twice": 2 * x[..., :200]})
    assert (verdict.p, verdict.ess) == (300, pytest.approx(mv.ess(x)))


def test_a_bad_value_is_located(states):
    x = states.copy()
    x[1, 5, 1400] = np.inf
    with pytest.raises(mv.DrawsError, match=r"x\[1400\] is infinite in chain 1, draw 5"):
        mv.ess(x)


@pytest.mark.parametrize("fault", [0, 1])
def test_a_sample_that_is_read_again_gives_the_same_verdict(rng, monkeypatch, fault):
    x = ar1(rng, PHI[:40], 200, 70)
    x[:, :, 3] += fault * rng.standard_normal((200, 1))
    x[::3, 50:] = np.nan
    data = {"x": x.reshape(200, 70, 8, 5), "y": x[..., 0] ** 2}
    options = {"eps": 0.1, "sample_dims": ("chain", "draw")}
    kept = mv.stopping_rule(data, **options)
    monkeypatch.setattr(analysis, "_SAMPLE_BYTES", 0)
    assert kept.stop == (not fault)
    assert_same(mv.stopping_rule(data, **options), kept)


def test_no_task_reads_across_a_wide_variable(rng, monkeypatch):
    spans, scan_lazily = [], blocks._scan_lazily

    def recorded(lengths, variables, *rest):
        spans.append(variables[0].values.shape[2])
        return scan_lazily(lengths, variables, *rest)

    monkeypatch.setattr(blocks, "_scan_lazily", recorded)
    mv.ess(da.from_array(rng.standard_normal((4, 100, 6000)), (4, 100, 500)))
    assert 0 < max(spans) <= 1024


def test_an_error_leaves_no_threads_behind(states):
    x, before = states[..., :20].copy(), (threading.active_count(), threadpool_info())
    x[1, 5, 3] = np.nan
    with pytest.raises(mv.DrawsError) as kept_alive:
        mv.simultaneous_intervals(x, method="bm")
    assert (threading.active_count(), threadpool_info()) == before, kept_alive


def test_a_block_is_freed_as_soon_as_it_is_judged(rng):
    x = rng.standard_normal((4, 1000, 3000))
    gc.disable()
    tracemalloc.start()
    try:
        mv.stopping_rule(x)
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert left < x.nbytes / 20
