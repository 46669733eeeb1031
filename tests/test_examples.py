"""The two worked examples, run as scripts and checked against exact answers.

Every tolerance on a random figure is `Z` standard errors, which chance exceeds about once in
16,000 comparisons. The standard errors come from theory, not from the package under test.
"""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.known_chains import DINNER

pytest.importorskip("pymc")
plt = pytest.importorskip("matplotlib.pyplot")

Z = 4

# By adaptive quadrature, independently of the example's grid.
LAMP_ANSWERS = {
    ("MTTF", "mean"): 597.198,
    ("MTTF", "2.5%"): 434.74,
    ("MTTF", "97.5%"): 833.06,
    ("R(1500)", "mean"): 0.073313,
    ("R(1500)", "2.5%"): 0.02067,
    ("R(1500)", "97.5%"): 0.16324,
}
DINNER_LAW = np.array([199, 221, 193, 122]) / 735
# From the fundamental matrix: all dishes jointly, each dish alone, and the labels as numbers.
DINNER_ESS_PER_DRAW = np.array([0.89830, 0.70579, 0.56448, 0.75850, 1.36093, 0.67294])


def run(script):
    plt.switch_backend("agg")
    names = runpy.run_path(str(Path(__file__).parents[1] / "examples" / script))
    plt.close("all")
    return SimpleNamespace(**names)


@pytest.fixture(scope="module")
def lamps():
    return run("projector_lamps.py")


@pytest.fixture(scope="module")
def dinner():
    return run("dinner_chain.py")


def test_lamps_go_on_at_the_minimum_and_stop_at_100_000(lamps):
    assert lamps.minimum == lamps.short_verdict.draws == lamps.short_verdict.min_ess == 7529
    assert not lamps.short_verdict
    assert lamps.short_verdict.more_draws_help
    assert lamps.long_verdict.draws == 100_000
    assert lamps.long_verdict
    assert lamps.nuts_verdict


@pytest.mark.parametrize(("steps", "published"), [(7529, 1196), (100_000, 11_834)])
def test_lamps_reproduce_the_published_ess(lamps, steps, published):
    # From a batches of 2 columns, log ESS has variance 1 / a. The paper's run has it too.
    se = np.sqrt(2 / np.sqrt(steps))
    ours = lamps.sizes.loc["mv.ess, batch means", f"{steps:,} steps"]
    assert abs(np.log(ours / published)) < Z * se


def test_lamp_quadrature_is_exact(lamps):
    for key, answer in LAMP_ANSWERS.items():
        # Half a unit in the last place of the shortest answer.
        assert lamps.exact[key] == pytest.approx(answer, rel=2.5e-4)


@pytest.mark.parametrize("name", ["7,529 steps", "100,000 steps", "NUTS"])
def test_lamp_estimates_agree_with_quadrature(lamps, name):
    import arviz as az

    quantities = lamps.of_interest(lamps.runs[name].posterior)
    for (quantity, statistic), answer in LAMP_ANSWERS.items():
        draws = quantities[quantity].to_numpy()
        if statistic == "mean":
            se = az.mcse(draws, method="mean")
        else:
            se = az.mcse(draws, method="quantile", prob=float(statistic[:-1]) / 100)
        estimate = lamps.estimates[name].loc[(quantity, statistic), "estimate"]
        assert abs(estimate - answer) < Z * se, (quantity, statistic)


def test_dinner_laws(dinner):
    assert_allclose(dinner.laws.loc["any dish", 1], [0.275, 0.275, 0.3, 0.15])
    assert_allclose(dinner.laws.loc["any dish", 2], [0.27, 0.295, 0.2625, 0.1725])
    assert_allclose(dinner.laws.loc["steak", 1], DINNER[3])
    assert_allclose(dinner.laws.xs(50, level="day"), [DINNER_LAW] * 3)
    assert_allclose(dinner.stationary, DINNER_LAW)


def test_dinner_draws_follow_the_matrix(dinner):
    counts = np.zeros((4, 4))
    np.add.at(counts, (dinner.dinners[:, :-1], dinner.dinners[:, 1:]), 1)
    visits = counts.sum(axis=1, keepdims=True)
    assert np.all(abs(counts / visits - DINNER) <= Z * np.sqrt(DINNER * (1 - DINNER) / visits))


@pytest.mark.parametrize(
    ("source", "per_draw"), [("chain", DINNER_ESS_PER_DRAW[1:5]), ("independent draws", 1)]
)
def test_dinner_frequencies(dinner, source, per_draw):
    se = np.sqrt(DINNER_LAW * (1 - DINNER_LAW) / (per_draw * dinner.dinners.size))
    assert np.all(abs(dinner.frequencies[source] - DINNER_LAW) < Z * se)


def test_dinner_ess(dinner):
    assert dinner.verdict.p == 3
    assert_allclose(dinner.per_draw["exact"], DINNER_ESS_PER_DRAW, atol=5e-6)
    # A sum of autocorrelations to lag L has relative variance 2 (2 L + 1) / N (Madras and Sokal).
    # This chain's are below 0.001 by lag 7.
    se = np.sqrt(2 * 15 / dinner.dinners.size)
    assert_allclose(dinner.per_draw["estimated"], DINNER_ESS_PER_DRAW, rtol=Z * se)


def test_renumbering_the_dishes_moves_only_arviz(dinner):
    assert len(dinner.renumbered) == 24
    assert_allclose(dinner.renumbered["mv.ess"], dinner.per_draw["estimated"].iloc[0], rtol=1e-9)
    assert dinner.renumbered["az.ess"].max() > 2 * dinner.renumbered["az.ess"].min()


def test_the_lamps_end_with_the_mean_time_to_failure_to_within_an_hour(lamps):
    mttf = lamps.table.loc["MTTF"]
    assert lamps.table.verdict
    assert 0.4 < mttf["mcse_mean"] < 1 / 1.96
    assert abs(mttf["mean"] - LAMP_ANSWERS["MTTF", "mean"]) < Z * mttf["mcse_mean"]
