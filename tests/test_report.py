import io
import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import arviz_mvdiag as mv
from arviz_mvdiag.diagnostics.report_table import rounded

EXPORTS = ["__repr__", "_repr_html_", "to_string", "to_html", "to_markdown", "to_latex"]


@pytest.mark.parametrize("lengths", [[50_000] * 4, [70_000, 50_001, 20_000]])
def test_the_figures_against_the_normal_law(rng, lengths):
    chains = [5 + 3 * rng.standard_normal(length) for length in lengths]
    x, table = np.concatenate(chains), mv.report({"mu": chains}, ci_prob=0.9)
    assert isinstance(table, pd.DataFrame)
    assert (table.dtypes == "float64").all()
    row, quantile = table.loc["mu"], np.sqrt(0.05 * 0.95) / stats.norm.pdf(stats.norm.ppf(0.05))
    np.testing.assert_allclose(row[:4], [x.mean(), x.std(ddof=1), *np.quantile(x, (0.05, 0.95))])
    errors = 3 * np.array([1, 0.5**0.5, quantile, quantile]) / np.sqrt(x.size)
    np.testing.assert_allclose(row[4:], [*errors, x.size], 0.08)


def test_it_agrees_with_the_verdict_and_the_error_bars(clean):
    table, bars = mv.report(clean, eps=0.2), mv.simultaneous_intervals(clean)
    assert table.verdict == mv.stopping_rule(clean, eps=0.2)
    assert table["ess"].min() == table.verdict.slowest_ess
    ours = table[["mcse_mean", "mcse_lower", "mcse_upper"]].to_numpy().ravel()
    np.testing.assert_allclose(ours, bars["mcse"], 0.01)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (597.198, 0.4, "597.2"),
        (597.198, 0.6, "597"),
        (597.198, 12, "600"),
        (-0.073313, 0.00021, "-0.0733"),
        (-0.0004, 0.02, "0.00"),
        (1.23456e-9, 2e-12, "1.235e-9"),
        (2459000.123456, 2e-5, "2459000.12346"),
        (7.0, np.nan, "7"),
        (3.3, np.inf, "-"),
    ],
)
def test_each_figure_is_rounded_by_its_own_error(value, error, text):
    assert rounded(value, error) == text


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_rounds_and_carries_the_verdict(rng, export):
    table = mv.report({"mu": 123.456 + rng.standard_normal((4, 1000))})
    for same in table, table.sort_values("ess").head(), pickle.loads(pickle.dumps(table)):
        text = getattr(same, export)()
        assert f"{table.loc['mu', 'mean']:.2f}" in text
        assert f"{table.loc['mu', 'mean']:.3f}" not in text
        assert all(words in text for words in ("Keep sampling", "credible interval", "Monte Carlo"))


def test_names_stay_text(rng):
    table = mv.report({"<b>a_1|$x$ 5%&": rng.standard_cauchy((4, 1000))})
    assert "<b>" not in table._repr_html_() + table.to_html() + table.to_markdown()
    assert table.to_markdown().count(r"&lt;b&gt;a\_1\|\$x\$ 5%&amp;") == 2
    assert table.to_latex().count(r"\textless{}b\textgreater{}a\_1\textbar{}\$x\$ 5\%\&") == 2


def test_exports_go_to_files_and_a_changed_table_is_plain(clean, tmp_path):
    table, buffer = mv.report(clean), io.StringIO()
    table.to_markdown(buffer)
    table.to_latex(tmp_path / "table.tex", caption="Results")
    assert buffer.getvalue() == table.to_markdown()
    assert (tmp_path / "table.tex").read_text().startswith("\\begin{table}\n\\caption{Results}")
    assert table[["mean"]].to_string() == pd.DataFrame(table)[["mean"]].to_string()


def test_discrete_constant_and_heavy_tailed_columns(rng):
    counts, wild = rng.poisson(3, (4, 1000)), rng.standard_cauchy((4, 1000))
    table = mv.report({"k": counts, "c": counts * 0 + 2.5, "wild": wild}).rounded()
    assert list(table.loc["k", ["2.5%", "97.5%", "MCSE 2.5%"]]) == ["0", "7", "-"]
    assert list(table.loc["c", ["mean", "sd", "97.5%"]]) == ["2.5", "0", "2.5"]
    assert list(table.loc["wild", ["mean", "sd", "MCSE mean"]]) == ["-"] * 3


def test_arvizs_labellers_name_the_rows_and_the_panels(clean):
    labeller = az.labels.MapLabeller({"theta": "effect"}, coord_map={"school": {"Choate": "C"}})
    assert list(mv.report(clean, labeller=labeller).index[:2]) == ["mu", "effect[C]"]
    panels = mv.plot_intervals(clean, labeller=labeller)
    assert panels[1].get_title() == "effect[C]"
    panels[1].figure.clear()
