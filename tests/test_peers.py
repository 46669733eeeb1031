"""Agreement with R.

tests/reference holds draws, and what mcmcse 1.5-1, stableGR 1.2 and coda 0.19-4 computed from them
under R 4.2.2.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import arviz_mvdiag as mv

FOLDER = Path(__file__).parent / "reference"
DRAWS = np.load(FOLDER / "peer_draws.npy")
VALUES = json.loads((FOLDER / "peer_values.json").read_text())


def options(case):
    return {key: case[key] for key in ("method", "batch_size", "lugsail") if key in case}


@pytest.mark.parametrize("case", VALUES["first_chain"], ids=lambda case: str(options(case)))
def test_one_chain_matches_mcmcse(case):
    np.testing.assert_allclose(mv.asymptotic_cov(DRAWS[:1], **options(case)), case["cov"], 1e-8)
    assert mv.ess(DRAWS[:1], **options(case)) == pytest.approx(case["ess"], rel=1e-8)


def test_several_chains_match_stablegr_and_coda():
    case = VALUES["all_chains"]
    np.testing.assert_allclose(mv.asymptotic_cov(DRAWS, **options(case)), case["cov"], 1e-8)
    assert mv.ess(DRAWS, **options(case)) == pytest.approx(case["ess"], rel=1e-8)
    for kind in ("determinant", "max_eigen", "brooks_gelman"):
        excess = mv.rhat(DRAWS, kind=kind, **options(case)) - 1
        assert excess == pytest.approx(case[f"rhat_{kind}"] - 1, rel=1e-8)


@pytest.mark.parametrize("case", VALUES["min_ess"], ids=str)
def test_minimum_ess_and_its_inverse(case):
    assert mv.min_ess(case["p"], case["alpha"], case["eps"]) == case["min_ess"]
    eps = mv.achieved_eps(case["p"], ess=case["min_ess"], alpha=case["alpha"])
    assert eps == pytest.approx(case["eps"], rel=0.5 / case["min_ess"])


def test_target_rhat():
    case = dict(VALUES["target_rhat"])
    expected = case.pop("value")
    assert mv.target_rhat(**case) == pytest.approx(expected, rel=1e-12)
