import dataclasses
import pickle
import re
import warnings

import numpy as np
import pytest
from scipy.special import expit

import arviz_mvdiag as mv
from tests.faulty_chains import FAULTS, HALF, IN_A_COLUMN, IN_A_DIRECTION, SOUND, sound
from tests.known_chains import ar1, rotated_ar1, two_speeds


def reasons(verdict):
    return " ".join(verdict.reasons)


@pytest.mark.parametrize("name", IN_A_COLUMN)
@pytest.mark.parametrize(("draws", "p"), [(5000, 50), (20_000, 2)])
def test_a_faulty_column_is_refused_and_named(rng, name, draws, p):
    verdict = mv.stopping_rule(FAULTS[name](rng, draws, p), eps=0.2)
    assert not verdict
    assert set(re.findall(r"x\[\d+\]", reasons(verdict))) == {"x[0]"}
    assert {label for finding in verdict.findings for label in finding.columns} == {"x[0]"}


@pytest.mark.parametrize(
    ("chains", "draws", "spoilt", "decay"),
    [(4, 50_000, 4, 0.98), (4, 3000, 4, 0.7), (4, 50_000, 1, 0.98), (128, 3000, 128, 0.9)],
)
def test_warm_up_is_found_however_small_a_share_of_the_run(rng, chains, draws, spoilt, decay):
    x = sound(rng, draws, 2, chains)
    assert mv.stopping_rule(x)
    x[:spoilt, :, 0] += 10 * decay ** np.arange(draws)
    assert {finding.columns for finding in mv.stopping_rule(x).findings} == {("x[0]",)}


@pytest.mark.parametrize("name", IN_A_DIRECTION)
def test_a_faulty_direction_is_refused(rng, name):
    verdict = mv.stopping_rule(FAULTS[name](rng, 5000, 50))
    assert verdict.ess > verdict.min_ess
    assert not verdict
    assert "a combination of x[" in reasons(verdict)


@pytest.mark.parametrize(
    "name",
    ["modes 10 sd apart", "one chain stuck at the mean", "one chain half as wide"],
)
def test_says_when_more_draws_will_not_help(rng, name):
    verdict = mv.stopping_rule(FAULTS[name](rng, 5000, 5))
    assert verdict.draws_needed is None
    assert not verdict.more_draws_help
    assert "More draws will not help" in str(verdict)


def test_a_slow_column_asks_for_many_more_draws(rng):
    verdict = mv.stopping_rule(FAULTS["AR(1) with 10 effective draws"](rng, 5000, 50))
    assert verdict.draws_needed > 3 * 5000
    assert verdict.slowest == "x[0]"


def test_sound_runs_are_seldom_refused(rng):
    refused = []
    for process, chains in SOUND.values():
        p = len(process.mean)
        draws = int(2 * mv.min_ess(p) / min(process.efficiency, 1) / chains)
        if draws * chains * p < 5e6:
            runs = (process.sample(rng, chains, draws) for _ in range(8 if p < 50 else 2))
            refused += [not mv.stopping_rule(x, sample_dims=("chain", "draw")) for x in runs]
    assert np.mean(refused) <= 0.02


@pytest.mark.parametrize("fitted", [50, 1100])
def test_a_fault_is_found_in_a_column_that_is_set_aside(rng, fitted):
    b = FAULTS["one chain 1.5 times wider"](rng, 3000, 10)
    weights = np.r_[0.001, np.ones(9)][:, None] * rng.normal(size=(10, fitted))
    verdict = mv.stopping_rule({"mu": b @ weights, "b": b}, eps=0.1)
    assert "b[0]" in reasons(verdict)


def test_nonlinear_deterministics_do_not_stop_the_run_early(rng):
    b, design = ar1(rng, [0.9] * 3, 4, 12_000), rng.normal(size=(3, 200))
    verdict = mv.stopping_rule({"b": b, "p": expit(0.3 * b @ design)})
    assert verdict.ess > verdict.min_ess
    assert "flattered" in reasons(verdict)
    assert verdict.draws_needed == pytest.approx(verdict.min_ess * 19 / 4, rel=0.25)
    assert mv.stopping_rule(expit(rng.normal(size=(4, 4000, 3)) @ design))


def test_chains_from_one_seed_are_refused(rng):
    x = sound(rng, 5000, 3)
    x[2, :, 1] = x[0, :, 1]
    assert "same draws of x[1] in chain 0 and chain 2" in reasons(mv.stopping_rule(x))


def test_a_column_constant_in_most_chains_is_a_fault_and_is_kept(rng):
    x = sound(rng, 5000, 3)
    x[1:, :, 0] = 0.5
    verdict = mv.stopping_rule(x)
    assert (verdict.p, verdict.set_aside) == (3, {})
    assert "x[0] never moved in chain 1, chain 2 and chain 3" in reasons(verdict)


@pytest.mark.parametrize("rare", ["a", "z"])
def test_a_rare_category_is_too_rare_to_judge_whichever_is_set_aside(rng, rare):
    labels = rng.choice(["m", "n"], (4, 5000))
    labels[rng.integers(4, size=5), rng.integers(5000, size=5)] = rare
    verdict = mv.stopping_rule({"kind": labels})
    assert re.search(f"Too rare to judge: kind={rare}", reasons(verdict))
    assert verdict.draws_needed > 15_000


def test_an_uncommon_event_is_judged(rng):
    assert mv.stopping_rule(rng.random((4, 5000)) < 0.01)


def test_correlation_too_slow_for_so_many_columns_is_refused(rng):
    process = two_speeds(400, 0, 0.98, 0.02)
    verdict = mv.stopping_rule(process.sample(rng, 4, 3000))
    assert 12_000 * process.efficiency < verdict.min_ess < verdict.ess
    assert "overstated" in reasons(verdict)


def test_many_chains_shorter_than_their_memory_are_refused(rng):
    x = ar1(rng, [0.99] + [0] * 29, 1000, 20)
    assert "x[0]" in reasons(mv.stopping_rule(x, sample_dims=("chain", "draw")))


@pytest.mark.parametrize("p", [1, 20])
def test_chains_that_never_move_get_a_verdict(rng, p):
    verdict = mv.stopping_rule(rng.normal(size=(4, 1, p)).repeat(1000, axis=1))
    assert not verdict.more_draws_help
    assert verdict.ess < 4


def test_every_constant_column_is_printed(rng):
    data = {"x": sound(rng, 5000, 2), "frozen": np.ones((4, 5000, 12, 2))}
    printed = str(mv.stopping_rule(data))
    assert all(f"frozen[{i}, {j}]" in printed for i in range(12) for j in range(2))


FIGURES = [
    *(mv.ess, mv.rhat, mv.confidence_region, mv.summary),
    *(mv.simultaneous_intervals, mv.asymptotic_cov, mv.ess_spectrum),
]


@pytest.mark.parametrize("function", FIGURES)
def test_bare_figures_warn_of_copied_chains(rng, function):
    x = sound(rng, 1000, 20)
    x[3] = x[1]
    with pytest.warns(mv.MixingWarning, match="same draws .* chain 1 and chain 3"):
        function(x)


@pytest.mark.parametrize("function", FIGURES)
def test_bare_figures_warn_when_chains_disagree(rng, function):
    x = sound(rng, 1000, 20)
    with warnings.catch_warnings():
        warnings.simplefilter("error", mv.MixingWarning)
        function(x)
    x[..., 7] += 5 * HALF
    with pytest.warns(mv.MixingWarning, match=r"x\[7\]") as caught:
        function(x)
    assert [w.filename for w in caught if w.category is mv.MixingWarning] == [__file__]


def test_ess_warns_of_modes_that_no_column_shows(rng):
    with pytest.warns(mv.MixingWarning, match="disagree about a combination"):
        mv.ess(FAULTS["modes 10 sd apart, hidden"](rng, 1000, 50))


@pytest.mark.parametrize("factor", [0, 0.25, 4])
def test_ess_warns_of_a_stuck_chain_or_a_very_different_spread(rng, factor):
    x = sound(rng, 1000, 20)
    x[1, :, 7] *= factor
    with pytest.warns(mv.MixingWarning, match=r"x\[7\].* chain 1"):
        mv.ess(x)


def test_the_fields_agree_with_the_functions(x):
    verdict = mv.stopping_rule(x, eps=0.04, alpha=0.1)
    assert verdict.ess == pytest.approx(mv.ess(x))
    assert verdict.rhat == pytest.approx(mv.rhat(x), rel=1e-12)
    assert verdict.min_ess == mv.min_ess(4, 0.1, 0.04)
    assert verdict.rhat_target == mv.target_rhat(4, 4, 0.1, 0.04)
    assert verdict.achieved_eps == mv.achieved_eps(4, verdict.ess, 0.1)
    assert verdict.draws_needed == np.ceil(1000 * verdict.min_ess / verdict.ess)
    assert f"{verdict.draws_needed:,} draws per chain" in str(verdict)
    assert pickle.loads(pickle.dumps(verdict)) == verdict
    with pytest.raises(dataclasses.FrozenInstanceError):
        verdict.stop = True


def test_the_rule_turns_at_the_achieved_eps(x):
    reached = mv.stopping_rule(x).achieved_eps
    enough, short = (mv.stopping_rule(x, eps=reached * factor) for factor in (1.01, 0.99))
    assert (bool(enough), enough.reasons) == (True, ())
    assert str(enough).startswith("Stop")
    assert not short


def test_names_stay_text_in_a_notebook(rng):
    data = {"<b>$a$ {0}": FAULTS["one chain 1 sd off"](rng, 1000, 2), "<i>": np.ones((4, 1000))}
    html = mv.stopping_rule(data)._repr_html_()
    assert "<b>" not in html
    assert "<i>" not in html
    assert "&lt;b&gt;<span>$</span>a<span>$</span> {0}" in html


def test_quantiles_are_judged_as_the_share_of_draws_below_them(rng):
    x = rotated_ar1([0.8, 0.2]).sample(rng, 4, 2000)
    below = x[..., None] <= np.quantile(x, (0.025, 0.975), axis=(0, 1)).T
    verdict = mv.stopping_rule({"x": x, "twice": 2 * x}, quantiles=(0.025, 0.975))
    assert verdict.p == 6
    assert verdict.ess == pytest.approx(mv.ess({"x": x, "below": below}))


def test_a_quantile_beyond_the_draws_is_refused(rng):
    verdict = mv.stopping_rule(sound(rng, 5000, 1), quantiles=[0.0002])
    assert "Too rare to judge: x[0] (0.02% quantile)" in reasons(verdict)
