"""Which columns are parameters, and what they are called."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_mvdiag as mv
from arviz_mvdiag.draws.loading import load


def frame(x, names, order=("chain", "draw")):
    index = pd.MultiIndex.from_product(map(range, x.shape[:2]), names=order)
    return pd.DataFrame(x.reshape(len(index), -1), index, names).reset_index()


def as_dict(x, names):
    return dict(zip(names, np.moveaxis(x, 2, 0), strict=True))


def as_dataset(x, names):
    return xr.Dataset({name: (("chain", "draw"), v) for name, v in as_dict(x, names).items()})


def as_frames(x, names):
    return [pd.DataFrame(chain, columns=names) for chain in x]


every_container = pytest.mark.parametrize("hold", [frame, as_dict, as_dataset, as_frames])


@every_container
@pytest.mark.parametrize(
    "names",
    [
        ["weight", "state", "energy", "sample"],
        ["Gen", "Iteration", "Draw", "Chain"],
        ["s_log__", "p_logodds__", "minuslogpost", "diverging"],
        ["beta", "beta.1", "sigma.y", "index"],
    ],
)
def test_no_parameter_is_lost_for_its_name(x, hold, names):
    trace = load(hold(x, names), {})
    assert trace.labels == names
    np.testing.assert_array_equal(trace.array(""), x)


def test_a_parameter_called_draw(x):
    names = ["win", "draw", "loss", "home"]
    for data in (as_dict(x, names), frame(x, names, ("Chain", "Iteration"))):
        trace = load(data, {})
        assert trace.labels == ["win", "draw_", "loss", "home"]
        np.testing.assert_array_equal(trace.array(""), x)


@every_container
@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({}, ["s", "b"]),
        ({"var_names": "~b"}, ["s"]),
        ({"var_names": "s", "filter_vars": "like"}, ["s"]),
        ({"var_names": ["lp__", "s_log__"]}, ["lp__", "s_log__"]),
        ({"transform": lambda d: d["lp__"] / 2}, ["lp__"]),
    ],
)
def test_the_samplers_records_are_judged_only_by_name(x, hold, options, labels):
    assert load(hold(x, ["lp__", "s", "s_log__", "b"]), options).labels == labels


@every_container
@pytest.mark.parametrize("names", [[".log_weight", "c"], ["weight", "minuslogpost"]])
def test_weighted_draws_are_refused(x, hold, names):
    with pytest.raises(mv.DrawsError, match=f"'{names[0]}'.*weighted draws are not supported"):
        mv.ess(hold(x, [*names, "a", "b"]), var_names="a")


def test_weights_are_named_before_a_missing_order(x):
    with pytest.raises(mv.DrawsError, match="repeat each row"):
        mv.ess(pd.DataFrame(x[0], columns=["weight", "minuslogpost", "a", "b"]))


@every_container
@pytest.mark.parametrize(
    "beta", [["beta[1]", "beta[2]", "beta[3]"], ["beta.1.1", "beta.2.1", "beta.1.2"]]
)
def test_columns_are_the_elements_of_one_variable(x, hold, beta):
    data = hold(x, [*beta, "beta0"])
    whole = load(data, {})
    assert [(v.name, v.width) for v in whole.variables] == [("beta", 3), ("beta0", 1)]
    assert whole.labels == [*beta, "beta0"]
    assert whole.take(np.array([1, 3])).labels == [beta[1], "beta0"]
    np.testing.assert_array_equal(load(data, {"var_names": "beta"}).array(""), x[..., :3])
    assert load(data, {"var_names": "~beta"}).labels == ["beta0"]
    assert load(data, {"var_names": f"~{beta[0]}"}).labels == [*beta[1:], "beta0"]
    for options in ({"var_names": beta[1]}, {"transform": lambda d: {"b": d[beta[1]]}}):
        np.testing.assert_array_equal(load(data, options).array(""), x[..., 1:2])
    assert load(data, {"var_names": beta[1]}).variables[0].name == beta[1]


@every_container
@pytest.mark.parametrize(
    "count", [np.arange(1000), np.maximum(1, 100 * np.arange(1000)), np.arange(1000) % 400]
)
def test_a_row_counter_is_never_a_parameter(x, hold, count):
    counted = np.dstack([np.broadcast_to(count, (4, 1000)), x])
    data = hold(counted, ["state", "a", "b", "c", "d"])
    assert load(data, {}).unusable == {"state": "row counter"}
    assert mv.ess(data) == mv.ess(counted) == pytest.approx(mv.ess(x))


def test_what_only_resembles_a_counter_is_kept(x, rng):
    steps = np.broadcast_to(np.arange(1000), (4, 1000))
    data = {
        "runaway": rng.integers(1, 9, (4, 1000)).cumsum(axis=1),
        "climbs at first": np.minimum(steps, 50) + (steps > 50) * rng.poisson(3, (4, 1000)),
        "stuck": 0 * steps,
        "mu": x[..., 0],
    }
    assert load(data, {}).labels == list(data)
    assert load({"k": steps[:, :6], "mu": x[:, :6, 0]}, {}).labels == ["k", "mu"]


@pytest.mark.parametrize("store", [lambda d: d, lambda d: d.chunk(draw=300)])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_column_that_is_never_finite_is_set_aside(clean, store, value):
    expected = mv.ess(clean, coords={"school": ["Choate", "Hotchkiss"]})
    clean["theta"][..., 1] = value
    data = store(clean.assign(never=clean["mu"] * 0 + value).reindex(draw=range(1100)))
    trace = load(data, {})
    assert trace.unusable == {"theta[Deerfield]": "not finite", "never": "not finite"}
    assert trace.labels == ["mu", "theta[Choate]", "theta[Hotchkiss]"]
    trace.check_finite()
    assert mv.ess(data) == pytest.approx(expected)
    with pytest.raises(mv.DrawsError, match=r"never is (NaN|infinite) in chain 0, draw 0"):
        mv.ess(data, var_names="never")


def test_other_faults_are_still_located_beside_such_a_column(clean):
    clean["theta"][..., 0] = np.nan
    clean["theta"][1, 70, 2] = np.inf
    with pytest.raises(mv.DrawsError, match=r"theta\[Hotchkiss\] is infinite in chain 1, draw 70"):
        mv.ess(clean)
    clean["theta"][3, 999, 0] = 0.5
    with pytest.raises(mv.DrawsError, match=r"theta\[Choate\] is NaN in chain 0, draw 0"):
        mv.ess(clean)


@pytest.mark.parametrize("kind", [object, str])
@pytest.mark.parametrize("numbers", [lambda x: x, lambda x: (x > 0).astype(int)])
def test_a_text_cell_among_numbers_is_named(x, kind, numbers):
    table = frame(numbers(x), list("abcd")).astype({"c": kind})
    table.loc[2017, "c"] = "#VALUE!"
    with pytest.raises(mv.DrawsError, match=r"c is '#VALUE!' in chain 2, draw 17.*categorical='c'"):
        mv.ess(table)


def test_decimal_commas_are_not_thousands_of_labels(x):
    table = frame(x, list("abcd"))
    table["b"] = [f"{value:.6f}".replace(".", ",") for value in table["b"]]
    with pytest.raises(mv.DrawsError, match=rf"b is '{table['b'][0]}' in chain 0, draw 0"):
        mv.ess(table)


def test_numerals_can_be_labels(rng):
    codes = rng.integers(3, size=(4, 200, 1))
    assert load({"k": codes[..., 0].astype(str)}, {}).labels == ["k=0", "k=1", "k=2"]
    table = frame(np.array(["1", "2", "3+"])[codes], ["k"])
    for data, options in ((table, {"categorical": "k"}), (table.astype({"k": "category"}), {})):
        assert load(data, options).labels == ["k=1", "k=2", "k=3+"]


def test_chains_with_different_columns_are_refused(x):
    tables = [pd.DataFrame(x[0], columns=list("abcd")), pd.DataFrame(x[1], columns=list("abce"))]
    with pytest.raises(mv.DrawsError, match="chains 0 and 1 has d and e"):
        mv.ess(tables)
