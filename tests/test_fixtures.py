"""Traces from real runs of PyMC 5 and 6, made by ``fixtures/make.py``."""

from pathlib import Path

import arviz as az
import numpy as np
import pytest
import xarray as xr

import arviz_mvdiag as mv

FOLDER = Path(__file__).parent / "fixtures"
# The columns stored, and the dimensions that the model really has.
MODELS = {
    # The Cholesky factor (6), correlations (3 of 9), and scales (2 of 3: the first is chol[0]).
    "lkj": (18, 11),
    "constrained": (8, 6),
    "badly_scaled": (5, 5),
    "changepoint": (3, 3),
}


@pytest.fixture(params=["pymc5", "pymc6"])
def folder(request):
    return FOLDER / request.param


def posterior(path):
    return xr.load_dataset(path, group="posterior", engine="h5netcdf")


def as_inference_data(path):
    if not az.__version__.startswith("0."):
        pytest.skip("ArviZ 1 has no InferenceData")
    return az.from_netcdf(path)


def as_data_tree(path):
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        return tree.load()


@pytest.mark.parametrize("container", [as_inference_data, as_data_tree, str, Path])
@pytest.mark.parametrize("model", ["lkj", "changepoint"])
def test_every_container_gives_the_numbers_of_the_bare_arrays(folder, model, container):
    path = folder / f"{model}.nc"
    arrays = {name: values.to_numpy() for name, values in posterior(path).items()}
    expected, found = mv.stopping_rule(arrays), mv.stopping_rule(container(path))
    assert found.ess == pytest.approx(expected.ess, rel=1e-9)
    assert found.rhat == pytest.approx(expected.rhat, rel=1e-9)
    assert (found.p, found.draws_needed) == (expected.p, expected.draws_needed)


@pytest.mark.parametrize("model", MODELS)
def test_true_dimension(folder, model):
    columns, dimension = MODELS[model]
    verdict = mv.stopping_rule(posterior(folder / f"{model}.nc"))
    assert verdict.p == dimension
    assert len(verdict.set_aside) == columns - dimension


@pytest.mark.parametrize("model", MODELS)
def test_a_short_run_of_a_sound_model_is_told_to_go_on(folder, model):
    verdict = mv.stopping_rule(posterior(folder / f"{model}.nc"))
    assert not verdict
    assert verdict.more_draws_help


def test_a_correlation_matrix_has_a_constant_diagonal_and_a_redundant_triangle(folder):
    verdict = mv.stopping_rule(posterior(folder / "lkj.nc"), var_names="chol_corr")
    assert verdict.set_aside == {
        f"chol_corr[{row}, {column}]": "constant" if row == column else "redundant"
        for row in range(3)
        for column in range(row + 1)
    }


def test_constraints_cost_nothing_whichever_column_is_left_out(folder):
    draws = posterior(folder / "constrained.nc")
    free = {"site": ["east", "south", "west"]}
    assert mv.ess(draws) == pytest.approx(mv.ess(draws, coords=free), rel=1e-6)


def test_bad_scaling_changes_nothing(folder):
    coef = posterior(folder / "badly_scaled.nc")["coef"]
    assert np.linalg.matrix_rank(np.cov(coef.to_numpy().reshape(-1, 5).T)) < 5
    assert mv.ess(coef) == pytest.approx(mv.ess(coef / coef.std(("chain", "draw"))), rel=1e-6)


@pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")
def test_an_integer_counts_as_a_number(folder):
    draws = posterior(folder / "changepoint.nc")
    assert draws["switch"].dtype.kind == "i"
    assert mv.ess(draws) == pytest.approx(mv.ess(draws.astype(float)), rel=1e-9)


def test_a_label_switched_mixture_is_refused(folder):
    draws = posterior(folder / "label_switched.nc")
    # So loose a precision that the size of the ESS cannot be what refuses it.
    verdict = mv.stopping_rule(draws, eps=0.9)
    assert verdict.ess > verdict.min_ess
    assert not verdict
    assert not verdict.more_draws_help
    assert "mu[0]" in verdict.reasons[0]
    with pytest.warns(mv.MixingWarning):
        mv.ess(draws)
