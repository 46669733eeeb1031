"""Each kind of finding, on a run where it alone stands between the draws and a wrong "stop"."""

import numpy as np
import pytest
from scipy.special import expit

import arviz_mvdiag as mv
from arviz_mvdiag.diagnostics import findings
from tests.faulty_chains import FAULTS, FIRST, sound
from tests.known_chains import ar1, two_speeds

SHAPE = (4, 2500)


def with_stats(rng, **stats):
    return {"posterior": {"x": sound(rng, SHAPE[1], 3)}, "sample_stats": stats}


def energy(rng, bfmi):
    return 50 + 3 * ar1(rng, [1 - bfmi / 2], *SHAPE)[..., 0]


def diverging(rng, count):
    return rng.permutation(np.arange(np.prod(SHAPE)) < count).reshape(SHAPE)


def copied(rng):
    x = sound(rng, 2500, 3)
    x[2, :, 1] = x[0, :, 1]
    return x


def one_of_many_stuck(rng):
    x = rng.standard_normal((1000, 20))
    x[17] = 0.3
    return {"x": x}


def one_of_16(rng, change):
    x = sound(rng, 600, 5, chains=16)
    x[3, :, 0] = change(x[3, :, 0])
    return x


def rare(rng):
    return {"x": sound(rng, 2500, 2), "event": diverging(rng, 5)}


def slow_difference(rng):
    fast, slow = ar1(rng, [0, 0.995], *SHAPE).transpose(2, 0, 1)
    return {"a": fast + slow / 50, "b": fast - slow / 50, "c": sound(rng, 2500, 30)}


def faint(rng):
    b = ar1(rng, [0.9] * 3, 4, 5000)
    return {"b": b, "p": expit(0.3 * b @ rng.normal(size=(3, 200)))}


def fault(name):
    return lambda rng: FAULTS[name](rng, 5000, 5)


# The draws, the options beside eps = 0.1, and whether more draws help.
RUNS = {
    "never_accepted": (lambda r: with_stats(r, accepted=np.zeros(SHAPE)), {}, False),
    "copied_chains": (copied, {}, False),
    "repeated_draws": (lambda r: np.tile(sound(r, 2000, 3), (1, 2, 1)), {}, False),
    "stuck_chain": (one_of_many_stuck, {}, True),
    "divergences": (lambda r: with_stats(r, diverging=diverging(r, 200)), {}, False),
    "chains_disagree": (lambda r: one_of_16(r, lambda x: x + 0.6), {"min_column_ess": 100}, True),
    "spreads_disagree": (lambda r: one_of_16(r, lambda x: x / 2), {}, True),
    "drift": (fault("one chain frozen for a while"), {}, True),
    "excursion": (fault("new mode in the last 0.5%"), {}, True),
    "low_bfmi": (lambda r: with_stats(r, energy=energy(r, 0.15)), {}, True),
    "rare_event": (rare, {}, True),
    "slow_column": (lambda r: ar1(r, [0.955] + [0] * 60, *SHAPE), {}, True),
    "slow_tail": (
        lambda r: r.choice([-1, 1], SHAPE) * abs(ar1(r, [0.99], *SHAPE)[..., 0]),
        {},
        True,
    ),
    "slow_direction": (slow_difference, {}, True),
    "short_chains": (lambda r: ar1(r, [0.2] * 3, 1000, 8), {}, True),
    "overstated_ess": (lambda r: two_speeds(400, 0, 0.98, 0.02).sample(r, 4, 3000), {}, True),
    "faint_dimensions": (faint, {}, True),
    "short_batches": (lambda r: ar1(r, [0.5] * 400, 4, 1000), {"method": "bm"}, True),
    "unreachable_target": (lambda r: sound(r, 2500, 3), {"rtol": 0.1}, False),
    "target": (lambda r: sound(r, 2500, 3), {"atol": 0.01}, True),
    "column_eps": (lambda r: ar1(r, [0.85] + [0] * 9, *SHAPE), {"each": True}, True),
    "low_ess": (lambda r: ar1(r, [0.8] * 3, *SHAPE), {}, True),
    "few_draws": (lambda r: ar1(r, [-0.5] * 3, 4, 400), {}, True),
}


def test_every_kind_has_a_run():
    assert RUNS.keys() == findings._MESSAGES.keys()


@pytest.mark.parametrize("kind", RUNS)
def test_the_only_finding(rng, kind):
    make, options, helps = RUNS[kind]
    options = {"eps": 0.1, "sample_dims": ("chain", "draw")} | options
    verdict = mv.stopping_rule(make(rng), **options)
    assert [finding.kind for finding in verdict.findings] == [kind]
    assert (verdict.stop, verdict.more_draws_help) == (False, helps)
    assert verdict.reasons == (verdict.findings[0].message,)
    if helps:
        assert verdict.draws_needed == np.ceil(verdict.draws * verdict.findings[0].growth - 1e-9)


def test_the_forecast_is_for_the_most_demanding_finding_of_a_column(rng):
    verdict = mv.stopping_rule(FAULTS["one chain 1 sd off"](rng, 500, 5), eps=0.2)
    growths = {finding.kind: finding.growth for finding in verdict.findings}
    assert growths["slow_column"] > growths["chains_disagree"]
    assert verdict.draws_needed == np.ceil(500 * max(growths.values()))


@pytest.mark.parametrize(
    ("count", "bfmi", "options", "stop"),
    [
        (0, 1, {}, True),
        (40, 1, {}, True),
        (40, 1, {"max_divergent": 0.001}, False),
        (1, 1, {"max_divergent": 0}, False),
        (200, 1, {"max_divergent": 0.05}, True),
        (10, 0.42, {}, True),
        (70, 0.42, {}, False),
        (10, 0.2, {"eps": 0.3}, False),
        (0, 0.2, {"eps": 0.3}, True),
        (10, 0.2, {"min_bfmi": 0}, True),
    ],
)
def test_where_the_line_for_divergences_falls(rng, count, bfmi, options, stop):
    data = with_stats(rng, diverging=diverging(rng, count), energy=energy(rng, bfmi))
    verdict = mv.stopping_rule(data, **{"eps": 0.1} | options)
    assert (verdict.stop, verdict.divergences) == (stop, count)
    assert f"{count} divergence" in str(verdict)


def test_a_share_just_over_the_line_may_be_chance(rng):
    verdict = mv.stopping_rule(with_stats(rng, diverging=diverging(rng, 110)), eps=0.1)
    assert verdict.draws_needed == 2 * SHAPE[1]


def test_only_the_selected_draws_divergences_count(rng):
    data = with_stats(rng, diverging=np.arange(2500) < 100 * FIRST)
    assert mv.stopping_rule(data).divergences == 100
    assert mv.stopping_rule(data, coords={"draw": slice(60, None)}).divergences == 40
    assert mv.stopping_rule(data["posterior"]).divergences is None


def test_one_step_of_several_that_never_accepts_in_one_chain(rng):
    accepted = rng.random((*SHAPE, 3)) < 0.3
    assert mv.stopping_rule(with_stats(rng, accepted=accepted), eps=0.1)
    accepted[2, :, 1] = False
    assert not mv.stopping_rule(with_stats(rng, accepted=accepted), eps=0.1)


def test_the_floor_for_columns_can_be_moved(rng):
    x = ar1(rng, [0.972] + [0] * 60, 4, 3000)
    verdict = mv.stopping_rule(x)
    assert verdict.draws_needed == pytest.approx(3000 * 400 / 170, rel=0.3)
    assert verdict.slowest_eps == mv.achieved_eps(1, verdict.slowest_ess)
    assert f"eps = {verdict.slowest_eps:.3g} on its own" in str(verdict)
    assert mv.stopping_rule(x, min_column_ess=100)


@pytest.mark.parametrize("phi", [0.5, 0.9, 0.98])
@pytest.mark.parametrize("draws", [2500, 20_000])
def test_the_tail_ess_is_arvizs_whether_or_not_the_draws_are_thinned(rng, phi, draws):
    import arviz as az

    x = rng.choice([-1, 1], (4, draws)) * abs(ar1(rng, [phi], 4, draws)[..., 0])
    verdict = mv.stopping_rule(x, min_column_ess=8000)
    ours = [8000 / finding.growth for finding in verdict.findings if finding.kind == "slow_tail"]
    theirs = min(az.ess(1.0 * (side * x > 1.645), method="mean") for side in (-1, 1))
    assert min([*ours, 8000]) == pytest.approx(min(theirs, 8000), rel=0.3)


@pytest.mark.parametrize("offset", [2, 0.3])
def test_many_short_chains_that_all_start_off_centre(rng, offset):
    x = ar1(rng, [0.7] * 3, 2048, 20)
    options = {"eps": 0.1, "sample_dims": ("chain", "draw")}
    assert mv.stopping_rule(x, **options)
    verdict = mv.stopping_rule(x + offset * 0.7 ** np.arange(20)[:, None], **options)
    assert verdict.findings[0].kind == "drift"


@pytest.mark.parametrize(("phi", "draws"), [(0.9999, 500), (0.999, 2000), (0.99, 200)])
@pytest.mark.parametrize("noise", [0, 1])
def test_slow_chains_are_never_told_that_more_draws_will_not_help(rng, phi, draws, noise):
    x = ar1(rng, [phi] * 50, 4, draws) + noise * rng.standard_normal((4, draws, 50))
    verdict = mv.stopping_rule(x)
    assert (verdict.stop, verdict.more_draws_help) == (False, True)


def test_an_array_of_latent_indicators_may_have_rare_elements(rng):
    present = rng.random((*SHAPE, 40)) < np.geomspace(2e-4, 0.5, 40)
    assert mv.stopping_rule({"present": present}, eps=0.1)


def test_a_small_mode_that_is_often_visited_is_no_excursion(rng):
    assert mv.stopping_rule(rng.standard_normal(SHAPE) + 12 * diverging(rng, 60), eps=0.1)


def test_monitor_and_dask_read_the_samplers_statistics_too(rng):
    import dask.array as da

    from tests.test_monitor import assert_same

    data = with_stats(rng, diverging=diverging(rng, 30), energy=energy(rng, 0.2))
    expected, monitor = mv.stopping_rule(data), mv.Monitor()

    def each(change):
        return {key: {name: change(x) for name, x in group.items()} for key, group in data.items()}

    for block in np.split(np.arange(2500), [7, 700, 701]):
        monitor.update(each(lambda x, block=block: x[:, block]))
    assert [finding.kind for finding in expected.findings][:2] == ["divergences", "low_bfmi"]
    assert_same(monitor.verdict, expected)
    assert_same(mv.stopping_rule(each(lambda x: da.from_array(x, 900))), expected)


def test_a_slow_column_with_a_point_mass_is_not_stuck(rng):
    assert mv.stopping_rule(np.maximum(ar1(rng, [0.995] * 50, 4, 1000) - 1, 0)).more_draws_help


def test_a_frozen_element_of_a_metropolis_vector_is_not_a_constant(rng):
    data = with_stats(rng, accepted=rng.binomial(2, 0.4, SHAPE) / 3)
    data["posterior"]["x"][..., 2] = 0
    (finding,) = mv.stopping_rule(data, eps=0.1).findings
    assert (finding.kind, finding.columns) == ("never_accepted", ("x[2]",))
    # The same draws as a Deterministic with a reference level, from a step that moves two elements.
    data["sample_stats"]["accepted"] = rng.binomial(2, 0.4, SHAPE) / 2
    assert mv.stopping_rule(data, eps=0.1)


@pytest.mark.parametrize("backwards", [1, -1])
@pytest.mark.parametrize("name", ["drift of 0.5 sd", "late jump of 1 sd in one chain of four"])
def test_most_subtle_trends_are_refused_in_a_run_of_the_default_length(rng, name, backwards):
    runs = (FAULTS[name](rng, 1000, 5)[:, ::backwards] for _ in range(60))
    assert np.mean([mv.stopping_rule(x, eps=0.15).stop for x in runs]) < 0.25


def test_the_fitted_values_of_a_mixture_make_no_excursions(rng):
    flips = rng.random((*SHAPE, 100)) < np.geomspace(1e-5, 0.01, 100)
    fitted = rng.standard_normal((*SHAPE, 100)) + 50 * flips
    assert mv.stopping_rule({"fitted": fitted}, eps=0.1)
    fitted = rng.standard_normal((*SHAPE, 100))
    fitted[1, 700:704] += 50
    kinds = {finding.kind for finding in mv.stopping_rule({"fitted": fitted}).findings}
    assert "excursion" in kinds


@pytest.mark.parametrize("law", ["normal", "poisson"])
def test_a_repeat_is_found_wherever_the_sample_meets_it(rng, law):
    run = getattr(rng, law)(3, size=(4, 25_001, 3))
    joined, monitor = np.hstack([run, run]), mv.Monitor()
    for start in range(0, 50_002, 700 * 9):
        monitor.update(joined[:, start : start + 700 * 9])
    for verdict in (mv.stopping_rule(joined), monitor.verdict):
        assert ["themselves 25,001 later" in reason for reason in verdict.reasons] == [True]
    with pytest.warns(mv.MixingWarning, match="repeat themselves"):
        mv.ess(joined)


@pytest.mark.parametrize("added", [0, 3])
def test_so_is_that_of_a_later_run_beside_a_column_that_was_simulated_afterwards(rng, added):
    one, other = rng.standard_normal((2, 4, 2000, 4))
    joined = np.hstack([one, other, other])
    joined[..., added] = rng.standard_normal((4, 6000))
    assert ["themselves 2,000 later" in x for x in mv.stopping_rule(joined).reasons] == [True]


def test_the_highest_count_is_no_excursion_unless_it_skips_some(rng):
    counts, options = rng.poisson(1, (700, 9, 5)), {"sample_dims": ("chain", "draw"), "eps": 0.1}
    assert mv.stopping_rule(counts, **options)
    counts[:5, -1, 0] = 30
    assert [f.kind for f in mv.stopping_rule(counts, **options).findings] == ["excursion"]
