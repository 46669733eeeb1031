"""Bad input gets an error that names the cause, never a number."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest

import arviz_mvdiag as mv

FUNCTIONS = [
    mv.ess,
    mv.rhat,
    mv.stopping_rule,
    mv.summary,
    mv.asymptotic_cov,
    mv.ess_spectrum,
    mv.confidence_region,
    mv.simultaneous_intervals,
]
every_function = pytest.mark.parametrize("function", FUNCTIONS)


@every_function
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
@pytest.mark.parametrize("draw", [0, 517, 999])
def test_non_finite_draws_are_located(clean, function, value, word, draw):
    clean["theta"][2, draw, 1] = value
    data = clean.assign_coords(chain=list("abcd"), draw=clean.draw + 5000)
    with pytest.raises(
        mv.DrawsError, match=rf"theta\[Deerfield\] is {word} in chain c, draw {5000 + draw}"
    ):
        function(data)


def test_a_missing_label_is_located():
    labels = np.array(["a", "b"] * 200, object).reshape(2, 200)
    labels[1, 7] = None
    with pytest.raises(mv.DrawsError, match="dish is NaN in chain 1, draw 7"):
        mv.ess({"dish": labels})


def test_nan_outside_the_selection_does_no_harm(clean):
    expected = mv.ess(clean, var_names="mu")
    clean["theta"][0, 3, 0] = np.nan
    assert mv.ess(clean, var_names="mu") == expected


@every_function
def test_nothing_varies_or_is_selected(clean, function):
    with pytest.raises(mv.NothingVariesError, match="Nothing varies"):
        function(clean * 0 + 0.3)
    with pytest.raises(mv.DrawsError, match="Nothing is selected"):
        function(clean, var_names=[])


@every_function
@pytest.mark.parametrize("draws", [0, 1, 3, 4])
def test_too_few_draws(clean, function, draws):
    with pytest.raises(mv.TooFewDrawsError, match="draws"):
        function(clean.isel(draw=slice(draws)))


@every_function
@pytest.mark.parametrize("shape", [(2048, 1, 3), (4, 2, 30), (1, 10, 2)])
def test_the_draws_that_an_error_asks_for_are_enough(rng, function, shape):
    with pytest.raises(mv.TooFewDrawsError) as caught:
        function(rng.standard_normal(shape), sample_dims=("chain", "draw"))
    longer = rng.standard_normal((shape[0], caught.value.draws_needed, shape[2]))
    function(longer, sample_dims=("chain", "draw"))


@pytest.mark.parametrize("p", [150, 500, 1500])
def test_more_columns_than_draws_is_not_redundancy(rng, p):
    with pytest.raises(mv.TooFewDrawsError, match="var_names") as caught:
        mv.asymptotic_cov(rng.standard_normal((4, 50, p)))
    needed = caught.value.draws_needed
    assert f"{needed:,} draws per chain" in str(caught.value)
    assert mv.asymptotic_cov(rng.standard_normal((4, needed, p))).shape == (p, p)


def test_few_distinct_draws_is_not_redundancy(rng):
    x = rng.standard_normal((4, 10, 60)).repeat(100, axis=1)
    with pytest.raises(mv.TooFewDrawsError, match="moved only 36 times"):
        mv.ess(x)
    verdict = mv.Monitor().update(x)
    assert "moved only 36 times" in verdict.reasons[0]
    assert verdict.set_aside == {}


def test_summary_fills_the_rows_it_can(rng):
    data = {"mu": rng.standard_normal((4, 50)), "wide": rng.standard_normal((4, 50, 300))}
    table = mv.summary(data | {"c": np.ones((4, 50))}, method="bm")
    assert table.loc["mu", "ess"] == mv.ess(data, var_names="mu", method="bm")
    assert table.loc[["wide", "joint", "c"], "ess"].isna().all()
    assert table.loc[["wide", "joint"], "arviz_ess_min"].notna().all()
    assert "var_names" in table.loc["joint", "note"]


def test_too_many_columns_are_refused_before_any_allocation(rng):
    x = np.broadcast_to(rng.standard_normal((4, 1000, 1)), (4, 1000, 3_000_000))
    tracemalloc.start()
    with pytest.raises(mv.TooLargeError, match=r"3,000,000 columns.*var_names"):
        mv.stopping_rule(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * x[:, 0].size  # a byte for each value of one draw, to look for padding


@pytest.mark.parametrize("function", [mv.asymptotic_cov, partial(mv.ess, method="bm")])
def test_the_whole_matrix_is_refused_with_advice_that_works(rng, function):
    x = rng.standard_normal((4, 60, 5000))
    with pytest.raises(mv.TooLargeError, match=r"4,000 independent columns.*var_names"):
        function(x)
    assert mv.ess(x) == pytest.approx(240, rel=0.05)


@pytest.mark.parametrize(
    ("shape", "advice"), [((1000, 3), "sample_dims='draw'"), ((1000, 32, 3), "ensemble=True")]
)
def test_a_bare_array_with_draws_first(rng, shape, advice):
    with pytest.raises(mv.DrawsError, match=advice):
        mv.ess(rng.standard_normal(shape))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"var_names": "tau"}, KeyError, "'tau'.*mu and theta"),
        ({"var_names": ["tau", "~mu"]}, KeyError, "'tau'"),
        ({"var_names": "z", "filter_vars": "like"}, KeyError, "'z'"),
        ({"categorical": "dish"}, KeyError, "'dish'"),
        ({"group": "prior", "coords": {"school": "Eton"}}, KeyError, "Eton.*Choate"),
        ({"coords": {"town": 0}}, KeyError, "town"),
        ({"sample_dims": ["run", "step"]}, mv.DrawsError, "sample_dims"),
        ({"eps": 0}, mv.OptionError, "eps"),
        ({"eps": 5}, mv.OptionError, "0.05 for 5%"),
        ({"eps": np.nan}, mv.OptionError, "eps"),
        ({"min_column_ess": -1}, mv.OptionError, "min_column_ess"),
        ({"max_divergent": 5}, mv.OptionError, "share"),
        ({"each": "mu"}, mv.OptionError, "each"),
        ({"atol": {"mu": 0}}, mv.OptionError, "atol"),
        ({"rtol": {"tau": 0.1}}, KeyError, "'tau'"),
        ({"labeller": str}, mv.OptionError, "labeller"),
        ({"alpha": 1}, mv.OptionError, "alpha"),
        ({"method": "bulk"}, mv.OptionError, "'corrected'"),
        ({"batch_size": 0}, mv.OptionError, "batch_size"),
        ({"batch_size": 2.5}, mv.OptionError, "batch_size"),
        ({"batch_size": 5000, "method": "obm"}, mv.TooFewDrawsError, "batch_size"),
        ({"ensemble": "yes"}, mv.OptionError, "ensemble"),
        ({"lugsail": 3}, mv.OptionError, "lugsail"),
        ({"lugsail": 4, "method": "bm"}, mv.OptionError, "lugsail"),
        ({"quantiles": [2.5]}, mv.OptionError, "quantiles"),
        ({"transform": lambda d: None}, mv.OptionError, "transform"),
        ({"transform": lambda d: d.mean("draw")}, mv.DrawsError, "keep the dimensions"),
        ({"transform": lambda d: d * 1j}, mv.DrawsError, "complex"),
        ({"varnames": "mu"}, TypeError, "var_names"),
    ],
)
def test_bad_options(clean, options, error, words):
    with pytest.raises(error, match=words):
        mv.stopping_rule(clean, **options)


def test_tables_that_cannot_be_ordered():
    with pytest.raises(mv.DrawsError, match="'chain' and 'draw'"):
        mv.ess(pd.DataFrame({"a": np.arange(100.0)}))
    with pytest.raises(mv.DrawsError, match="more than once"):
        mv.ess(pd.DataFrame({"chain": 0, "draw": np.arange(100) // 2, "a": np.arange(100.0)}))


def test_lists_that_are_not_chains(clean, x):
    with pytest.raises(mv.DrawsError, match="an array per chain"):
        mv.ess([clean, clean])
    with pytest.raises(mv.DrawsError, match="differ only in length"):
        mv.ess([x[0], x[1, :500, :1]])


def test_rhat_kinds(x):
    with pytest.raises(mv.OptionError, match="max_eigen"):
        mv.rhat(x, kind="rank")
    with pytest.raises(mv.DrawsError, match="compares chains"):
        mv.rhat(x[:1], kind="brooks_gelman")


@pytest.mark.parametrize("function", [mv.simultaneous_intervals, mv.stopping_rule])
@pytest.mark.parametrize("convert", [np.int64, np.float64, np.bool_, lambda k: k / 7, np.str_])
def test_quantiles_of_a_discrete_variable(rng, function, convert):
    counts = rng.poisson(2, (4, 500))
    data = {"k": counts.astype(str) if convert is np.str_ else convert(counts)}
    with pytest.raises(mv.DrawsError, match=r"k\S* is discrete"):
        function(data, quantiles=(0.025, 0.975))
