"""Precision in the user's own units, and error bars that stay inside what can be."""

import numpy as np
import pytest

import arviz_mvdiag as mv
from tests.known_chains import ar1
from tests.test_monitor import assert_same

LOOSE = {"eps": 0.3, "min_column_ess": 100}


@pytest.fixture
def data(rng):
    effect, other, load = ar1(rng, [0.6, 0, 0.5], 4, 3000).transpose(2, 0, 1)
    return {"effect": 2 + 0.5 * effect, "other": other, "fail": load > 2.326}


@pytest.mark.parametrize("quantiles", [None, {"effect": (0.05, 0.95)}])
@pytest.mark.parametrize("kind", ["atol", "rtol"])
def test_the_rule_turns_at_the_half_width_of_the_error_bars(data, quantiles, kind):
    rows = mv.simultaneous_intervals(data, quantiles=quantiles).loc["effect"]
    reached = (rows["upper"] - rows["lower"]) / 2 / (1 if kind == "atol" else rows["estimate"])
    met, missed = (
        mv.stopping_rule(
            data, quantiles=quantiles, **{kind: {"effect": f * reached.max()}}, **LOOSE
        )
        for f in (1.001, 0.999)
    )
    assert (met.stop, missed.stop) == (True, False)
    assert missed.findings[0].columns == ("effect",)
    assert reached.idxmax() in met.binding
    assert "effect" in met.binding


def test_the_forecast_is_what_the_true_error_calls_for(data):
    verdict = mv.stopping_rule(data, atol={"effect": 0.005, "other": 1})
    # Three independent errors are all within 2.388 standard errors 95% of the time.
    assert verdict.draws_needed == pytest.approx((2.388 * 0.5 / 0.005) ** 2 * 4 / 4, rel=0.15)


def test_each_asks_eps_of_every_column(rng):
    x = ar1(rng, [0.85] + [0] * 9, 4, 2500)
    verdict = mv.stopping_rule(x, eps=0.1, each=True)
    assert verdict.draws_needed == pytest.approx(mv.min_ess(1, eps=0.1) * 1.85 / 0.15 / 4, rel=0.15)


def test_a_small_mean_is_not_taken_for_zero(data):
    assert mv.stopping_rule({"x": data["other"] + 0.1}, rtol=0.05).more_draws_help
    assert mv.stopping_rule({"x": data["other"][:, :50]}, rtol=0.05).more_draws_help
    assert "cannot be met" in mv.stopping_rule(data, rtol={"other": 0.05}).headline


def test_monitor_takes_the_same_targets(data):
    targets = {"atol": {"effect": 0.01}, "rtol": {"fail": 0.1}, "each": True}
    monitor = mv.Monitor(**targets)
    for block in np.split(np.arange(3000), [10, 1000]):
        monitor.update({name: x[:, block] for name, x in data.items()})
    assert_same(monitor.verdict, mv.stopping_rule(data, **targets))


def test_an_event_that_never_occurred(rng):
    def upper(phi):
        x = ar1(rng, [phi], 4, 3000)[..., 0]
        table = mv.simultaneous_intervals({"x": x, "event": x > 9}, quantiles=None)
        return table.loc[("event", "mean"), "upper"]

    assert upper(0) == pytest.approx(-np.log(0.025) / 12_000, rel=0.1)
    assert upper(0.9) == pytest.approx(-np.log(0.025) / 12_000 * 19, rel=0.25)
    data = {"x": rng.standard_normal((4, 3000)), "event": np.zeros((4, 3000), bool)}
    assert not mv.stopping_rule(data)
    assert not mv.stopping_rule(data, atol={"event": 1e-4})
    assert mv.stopping_rule(data, atol={"event": 1e-3})


@pytest.mark.parametrize("kind", [bool, int, float])
def test_it_meets_no_relative_target_however_it_is_stored(rng, kind):
    data = {"x": rng.standard_normal((4, 20_000)), "event": np.zeros((4, 20_000, 2), kind)}
    early = mv.stopping_rule({name: x[:, :3000] for name, x in data.items()}, rtol={"event": 0.1})
    assert (early.stop, early.more_draws_help) == (False, True)
    assert mv.stopping_rule(data, rtol={"event": 0.1}).unreachable


@pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")
def test_error_bars_stay_inside_what_the_quantity_can_be(rng):
    x = ar1(rng, [0.97] * 30, 4, 300)
    table = mv.simultaneous_intervals({"scale": abs(x), "share": np.tanh(x) ** 2})
    assert table["lower"].min() >= 0
    assert table.filter(like="share", axis=0)["upper"].replace(np.inf, 1).max() <= 1
    events = mv.simultaneous_intervals({"rare": x > 2.3, "common": x < 2.3}, quantiles=None)
    assert 0 <= events["lower"].min() < events["upper"].max() <= 1


@pytest.mark.parametrize("flip", [False, True])
def test_seeing_an_event_a_few_times_does_not_lower_its_bound(rng, flip):
    x = ar1(rng, [0.9], 4, 3000)[..., 0]
    events = rng.permutation(12_000).reshape(4, -1, 1) < [0, 1, 10, 100]
    table = mv.simultaneous_intervals({"x": x, "event": events ^ flip}, quantiles=None)[1:]
    reach = np.abs(table["lower" if flip else "upper"] - table["estimate"]).to_numpy()
    np.testing.assert_allclose(reach[1:3], reach[0])
    assert table["mcse"].iloc[3] == pytest.approx(10 / 12_000, rel=0.2)
