"""However draws are held or shaped, the answer is the clean trace's."""

import subprocess
import sys
from collections import namedtuple
from dataclasses import make_dataclass
from decimal import Decimal

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import arviz_mvdiag as mv
from arviz_mvdiag.draws.loading import load


def shuffled(dataset, dim):
    return dataset.isel({dim: np.random.default_rng(1).permutation(dataset.sizes[dim])})


def table(dataset):
    return dataset["theta"].to_dataset("school").assign(mu=dataset["mu"]).to_dataframe()


def flat(dataset):
    return table(dataset).reset_index()


def per_chain(dataset):
    """Frames that say neither their chain nor their order, with the columns in changing order."""
    frames = [frame.reset_index(drop=True) for _, frame in table(dataset).groupby("chain")]
    return [frame.iloc[:, np.roll(range(4), at)] for at, frame in enumerate(frames)]


def grouped(dataset):
    """With the headers of InferenceData.to_dataframe()."""
    frame = flat(dataset).assign(energy=lambda t: t["mu"] ** 2, other=lambda t: t["mu"] ** 3)
    theta = [("posterior", f"theta[{at}]", name) for at, name in enumerate(dataset.school.values)]
    rest = [("posterior", "mu"), ("sample_stats", "energy"), ("log_likelihood", "y")]
    return frame.set_axis(pd.Index(["chain", "draw", *theta, *rest], tupleize_cols=False), axis=1)


def with_empty_rows(frame):
    return frame.set_axis(range(1, 2 * len(frame), 2)).reindex(range(2 * len(frame) + 1))


def with_nan_after(dataset, lengths):
    return dataset.where(dataset.draw < xr.DataArray(list(lengths), dims="chain"))


def generation(dataset):
    tree = xr.DataTree.from_dict({"posterior": dataset})
    return az.InferenceData(posterior=dataset) if az.__version__ < "1" else tree


SHAPES = {
    "this ArviZ's container": generation,
    "DataTree": lambda d: xr.DataTree.from_dict({"posterior": d, "prior": d * 0}),
    "posterior node": lambda d: xr.DataTree.from_dict({"posterior": d})["posterior"],
    "DataArray": lambda d: d.to_stacked_array("column", ["chain", "draw"]),
    "dict of arrays": lambda d: {name: d[name].values for name in d},
    "dict of lists": lambda d: {name: d[name].values.tolist() for name in d},
    "dict of DataArrays": dict,
    "dict of groups": lambda d: {"posterior": {name: d[name].values for name in d}},
    "array": lambda d: np.dstack([d["mu"], d["theta"]]),
    "transposed": lambda d: d.transpose("school", "draw", "chain"),
    "no coordinates": lambda d: d.drop_vars(d.coords),
    "draws shuffled": lambda d: shuffled(d, "draw"),
    "stacked": lambda d: d.stack(sample=("chain", "draw")),
    "stacked by draw": lambda d: d.stack(sample=("draw", "chain")),
    "stacked and shuffled": lambda d: shuffled(d.stack(sample=("chain", "draw")), "sample"),
    "stacked without an index": lambda d: d.stack(sample=("draw", "chain")).reset_index("sample"),
    "az.extract": lambda d: az.extract(generation(d.copy())),
    "string coordinates": lambda d: d.assign_coords(
        chain=list("dcba"), draw=[f"d{k}" for k in range(1000)]
    ),
    "string coordinates, stacked and shuffled": lambda d: shuffled(
        d.assign_coords(draw=[f"d{k}" for k in range(1000)]).stack(s=("chain", "draw")), "s"
    ),
    "datetime coordinates": lambda d: d.assign_coords(
        draw=pd.date_range("2020", periods=1000), school=pd.date_range("2021", periods=3)
    ),
    "two runs joined": lambda d: d.assign_coords(draw=np.arange(1000) % 500),
    "dimensions named in attrs": lambda d: d.rename(chain="run", draw="step").assign_attrs(
        sample_dims=["run", "step"]
    ),
    "padded": lambda d: d.reindex(draw=range(1200)),
    "a chain that never started": lambda d: d.reindex(chain=range(5)),
    "DataFrame": lambda d: table(d).reset_index().sample(frac=1, random_state=0),
    "DataFrame with an index": table,
    "long DataFrame": lambda d: d.to_dataframe(),
    "CmdStanPy's DataFrame": lambda d: (
        table(d).reset_index().rename(columns={"chain": "chain__", "draw": "iter__"})
    ).assign(lp__=lambda t: t["mu"] ** 2, draw__=range(4000)),
    "dict of columns": lambda d: dict(table(d).reset_index()),
    "masked chains": lambda d: list(
        np.ma.masked_equal(
            np.dstack([d["mu"], d["theta"]]).repeat([1] * 999 + [2], 1)
            * (np.arange(1001) < 1000)[:, None],
            0,
        )
    ),
    "namedtuple": lambda d: namedtuple("State", "mu theta")(d["mu"].values, d["theta"].values),
    "dataclass": lambda d: make_dataclass("State", ["mu", "theta"])(d["mu"], d["theta"].values),
    "nested dicts": lambda d: {"a": {"w": d["mu"].values, "none": None}, "b": {"w": d["theta"]}},
    "structured array": lambda d: flat(d).to_records(index=False),
    "a DataFrame per chain": lambda d: [
        f.assign(stepsize__=at) for at, f in enumerate(per_chain(d))
    ],
    "a shuffled DataFrame per chain": lambda d: [
        frame.sample(frac=1, random_state=0) for _, frame in table(d).groupby("chain")
    ],
    "DataFrames that each call their chain 1": lambda d: [
        frame.assign(chain__=1) for frame in per_chain(d)
    ],
    "DataFrames of consecutive draws": lambda d: [flat(d)[:1500], flat(d)[1500:]],
    "DataFrames under a name": lambda d: {"x": per_chain(d)},
    "to_dataframe": grouped,
    "to_dataframe, saved": lambda d: grouped(d).rename(columns=str),
    "capital headers": lambda d: flat(d).rename(columns={"chain": "Chain", "draw": " ITERATION"}),
    "capital index": lambda d: table(d).rename_axis(["Chain", "Iter"]).iloc[::-1],
    "capital keys": lambda d: dict(flat(d).rename(columns={"chain": "CHAIN", "draw": "Draw"})),
    "a third index level": lambda d: table(d).set_index(
        pd.Index(range(4000), name="n"), append=True
    ),
    "empty rows": lambda d: with_empty_rows(flat(d)),
    "empty rows in a chain's DataFrame": lambda d: list(map(with_empty_rows, per_chain(d))),
    "a trailing separator": lambda d: flat(d).assign(**{"Unnamed: 6": np.nan}),
    "a row counter": lambda d: flat(d).assign(Gen=lambda t: np.maximum(1, 500 * t["draw"])),
    "Stan's statistics in a dict": lambda d: {
        **d,
        "lp__": d["mu"] ** 2,
        "n_leapfrog__": d["mu"] > 0,
    },
    "an unconstrained twin": lambda d: d.assign(mu_log__=np.exp(d["mu"])),
    "Decimals": lambda d: table(d).map(Decimal),
    "numbers as text": lambda d: table(d).map(repr),
    "nullable numbers": lambda d: with_empty_rows(flat(d)).convert_dtypes(),
    "objects": lambda d: d.astype(object),
    "a variable without draws": lambda d: d.assign(sigma=("school", [1.0, 2.0, 3.0])),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_same_answer_as_the_clean_trace(clean, shape):
    data = SHAPES[shape](clean)
    verdict = mv.stopping_rule(data)
    assert (verdict.p, verdict.chains, verdict.draws) == (4, 4, 1000)
    assert verdict.ess == pytest.approx(mv.ess(clean), rel=1e-9)
    assert mv.ess(data, method="obm") == pytest.approx(mv.ess(clean, method="obm"), rel=1e-9)


def test_sample_dims_label_arrays_and_datasets(clean, x):
    expected = pytest.approx(mv.ess(clean))
    assert mv.ess(x.swapaxes(0, 1), sample_dims=("draw", "chain")) == expected
    assert mv.ess(clean.rename(chain="run", draw="step"), sample_dims=["run", "step"]) == expected
    one = pytest.approx(mv.ess(x[:1]))
    assert mv.ess(x[0], sample_dims="draw") == one
    assert mv.ess(clean.sel(chain=0)) == one
    assert mv.ess(clean, coords={"chain": 0}) == one
    assert mv.ess(x[0, :, 0]) == pytest.approx(mv.ess(x[:1, :, 0]))


def test_unequal_chains_however_they_arrive(clean, x):
    lengths = (1000, 640, 1000, 333)
    chains = [chain[:length] for chain, length in zip(x, lengths, strict=True)]
    padded = with_nan_after(clean, lengths)
    expected = pytest.approx(mv.ess(chains))
    assert mv.ess(padded) == expected
    assert mv.ess(table(padded).dropna()) == expected
    assert mv.ess(padded.fillna(np.nan), transform=lambda d: d.fillna(0)) == expected
    assert mv.ess(chains) / sum(lengths) == pytest.approx(mv.ess(x) / 4000, rel=0.1)
    np.testing.assert_allclose(mv.confidence_region(padded).center, np.concatenate(chains).mean(0))
    later = mv.ess(padded, coords={"draw": slice(100, None), "chain": [0, 1]})
    assert later == pytest.approx(mv.ess([chain[100:] for chain in chains[:2]]))


def test_integers_padded_with_zero_end_where_the_floats_do(clean):
    lengths = (1000, 640, 1000, 333)
    counts = (clean["mu"] * 3).round() + 50
    padded = with_nan_after(clean, lengths).assign(k=with_nan_after(counts, lengths).fillna(0))
    padded["k"] = padded["k"].astype(int)
    expected = mv.ess([chain[:n] for chain, n in zip(counts.values, lengths, strict=True)])
    assert mv.ess(padded, var_names="k") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"var_names": "mu"}, ["mu"]),
        ({"var_names": ["~theta"]}, ["mu"]),
        ({"var_names": "m", "filter_vars": "like"}, ["mu"]),
        ({"var_names": "~^t", "filter_vars": "regex"}, ["mu"]),
        ({"coords": {"school": "Choate"}}, ["mu", "theta[Choate]"]),
        ({"transform": lambda d: {"a": d.mu**2, "b": d.mu}, "var_names": "a"}, ["a"]),
        ({"transform": lambda d: d.theta.sum("school")}, ["theta"]),
        ({"transform": lambda d: {"up": d.mu.values > 0}}, ["up"]),
    ],
)
def test_selection(clean, options, labels):
    assert list(mv.asymptotic_cov(clean, **options)["row"].values) == labels


def test_leaving_out_an_unknown_name_warns(clean):
    with pytest.warns(UserWarning, match="No variable matches 'tau'") as caught:
        assert mv.ess(clean, var_names=["~tau", "~mu"]) == mv.ess(clean, var_names="theta")
    assert caught[0].filename == __file__


def test_nested_variables_are_named_by_their_path(x):
    layer = namedtuple("Layer", "weight bias")(x[..., :2], x[..., 2])
    labels = ["net.weight[0]", "net.weight[1]", "net.bias", "noise"]
    assert load({"net": layer, "noise": x[..., 3]}, {}).labels == labels


def test_positions_stay_the_labels_of_a_selection(x):
    trace = load(x, {"coords": {"x_dim_0": [3, 1], "draw": slice(-300, None)}})
    assert trace.labels == ["x[3]", "x[1]"]
    np.testing.assert_array_equal(trace.array(""), x[:, -300:, [3, 1]])


def test_another_group(clean):
    tree = xr.DataTree.from_dict({"posterior": clean, "prior": clean[["mu"]]})
    assert mv.ess(tree, group="prior") == mv.ess(clean, var_names="mu")


def test_categories_booleans_and_integers(rng):
    codes = (rng.random((4, 1000)) ** 2 * 3).astype(int).repeat(2, axis=1)
    expected = pytest.approx(mv.ess({"a": codes == 0, "b": (codes == 1).astype(np.uint8)}))
    words = np.array(["steak", "salad", "fish"])[codes]
    assert mv.ess({"dish": codes}, categorical="dish") == expected
    assert mv.ess({"dish": codes.astype(float)}, categorical=["dish"]) == expected
    assert mv.ess({"dish": words}) == expected
    assert mv.ess({"dish": words.astype(object)}) == expected
    frame = xr.Dataset({"dish": (("chain", "draw"), codes)}).to_dataframe().astype("category")
    assert mv.ess(frame) == expected
    assert mv.stopping_rule({"dish": words}).set_aside == {"dish=steak": "redundant"}


def test_the_callers_data_is_never_changed(clean):
    def rude(dataset):
        dataset["mu"] *= 2
        dataset["theta"].values[...] += 1
        dataset.attrs["seen"] = True
        return dataset

    before = clean.copy(deep=True)
    for function in (mv.ess, mv.stopping_rule, mv.summary, mv.simultaneous_intervals):
        function(clean)
        function(clean, transform=rude)
    xr.testing.assert_identical(clean, before)
    assert clean["mu"].values.flags.writeable


def test_importing_and_using_it_loads_nothing_heavy():
    program = """
import sys, numpy, arviz_mvdiag
arviz_mvdiag.stopping_rule(numpy.random.default_rng(0).normal(size=(4, 100, 2)))
print([name for name in ("pymc", "arviz", "matplotlib") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
