"""What the plots draw, against closed forms and the public functions' values."""

import subprocess
import sys

import arviz as az
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import same_color
from matplotlib.path import Path
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

import arviz_mvdiag as mv
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.analysis import analyse
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.plots.ellipses import ellipse
from tests.known_chains import ar1, gibbs, var1

# Each plot, with the shape of its axes for three columns.
SHAPES = {
    mv.plot_ess_evolution: (),
    mv.plot_ess_comparison: (2,),
    mv.plot_cross_correlation: (3, 3),
    mv.plot_confidence_region: (2, 2),
    mv.plot_intervals: (3,),
}
each_plot = pytest.mark.parametrize("plot", SHAPES)


@pytest.fixture(autouse=True)
def _no_windows(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda *_, **__: pytest.fail("A plot called show."))
    yield
    plt.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def draws(rng):
    return gibbs(3, 0.6).sample(rng, 4, 1000)


def lines(axes, linestyle="-", marker="None"):
    """The (point, 2) data of each line in one style."""
    style = linestyle, marker
    return [x.get_xydata() for x in axes.lines if (x.get_linestyle(), x.get_marker()) == style]


def curves(grid):
    """The (row, column, lag) values of a cross-correlation plot."""
    return np.array([[axes.lines[-1].get_ydata() for axes in row] for row in grid])


def bands(axes):
    """The estimate and the ends of each band in a panel of plot_intervals."""
    estimates = [line.get_xdata()[0] for line in axes.lines if len(line.get_xdata()) == 2]
    spans = axes.patches[-len(estimates) :]
    ends = [span.get_patch_transform().transform(span.get_path().vertices)[:, 0] for span in spans]
    return np.column_stack([estimates, np.min(ends, axis=1), np.max(ends, axis=1)])


def wording(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_importing_loads_neither_matplotlib_nor_arviz():
    code = "import sys, arviz_mvdiag; assert not {'matplotlib', 'arviz'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_evolution_shows_each_beginning_the_minimum_and_the_projection(draws):
    options = {"method": "bm", "batch_size": 20}
    axes = mv.plot_ess_evolution(draws, eps=0.04, alpha=0.1, **options)
    verdict = mv.stopping_rule(draws, eps=0.04, alpha=0.1, **options)
    (run,), (minimum,), (stop,) = lines(axes, "-", "o"), lines(axes, "--"), lines(axes, "None", "D")
    assert_allclose(run[:, 1], [mv.ess(draws[:, : int(n)], **options) for n in run[:, 0]])
    assert run[-1, 0] == 1000
    assert minimum[0, 1] == mv.min_ess(3, alpha=0.1, eps=0.04)
    assert stop[0, 0] == verdict.draws_needed
    # The stop is rounded up to a whole draw.
    assert 0 <= stop[0, 1] - verdict.min_ess < verdict.ess / 1000


def test_evolution_counts_unequal_chains_by_their_mean_length(draws):
    draws[0, 200:] = np.nan
    (run,) = lines(mv.plot_ess_evolution(draws), "-", "o")
    assert_allclose(run[-1], [800, mv.ess(draws)])


def test_evolution_keeps_a_far_target_and_the_run_in_sight(draws):
    axes = mv.plot_ess_evolution(draws, eps=0.001)
    assert axes.get_xscale() == axes.get_yscale() == "log"
    for point in [lines(axes, "-", "o")[0][0], lines(axes, "None", "D")[0][0]]:
        assert axes.viewLim.contains(*point)


def test_evolution_projects_nothing_for_chains_in_different_modes(draws):
    draws[0] += 30
    axes = mv.plot_ess_evolution(draws)
    assert not lines(axes, "None", "D")
    assert "will not help" in axes.get_title()
    assert "disagree" in axes.get_title()


def test_comparison_names_each_columns_ess_and_shows_the_spectrum(rng):
    values = ar1(rng, [0.1, 0.9, 0.5], 4, 1000)
    schools = {"school": ["Choate", "Deerfield", "Hotchkiss"]}
    data = xr.Dataset({"theta": (("chain", "draw", "school"), values)}, schools)
    left, right = mv.plot_ess_comparison(data, eps=0.1)
    names = ["theta[Deerfield]", "theta[Hotchkiss]", "theta[Choate]"]
    assert [label.get_text() for label in left.get_yticklabels()] == names
    assert right.get_yticklabels()[0].get_text() == names[0]
    assert_allclose(lines(left, "None", "o")[0][:, 0], az.ess(data)["theta"].values[[1, 2, 0]])
    assert_allclose(lines(right, "None", "o")[0][:, 0], mv.ess_spectrum(data)["ess"])
    for axes in left, right:
        assert_allclose(lines(axes)[0][0, 0], mv.ess(data))
        assert lines(axes, "--")[0][0, 0] == mv.min_ess(3, eps=0.1)
    assert left.get_xlim() == right.get_xlim()


def test_comparison_of_200_columns_draws_all_and_names_the_slowest(rng):
    phi = np.where(np.arange(200) == 137, 0.9, 0)
    left, right = mv.plot_ess_comparison(ar1(rng, phi, 2, 1000))
    left.figure.draw_without_rendering()
    for axes in left, right:
        assert sum(map(len, lines(axes, "None", "o"))) == 200
        labels = axes.get_yticklabels()
        assert labels[0].get_text() == "x[137]"
        boxes = [label.get_window_extent() for label in labels]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_cross_correlation_of_a_vector_autoregression(rng):
    transition = np.array([[0.5, 0.0], [0.6, 0.2]])
    process = var1(transition, np.eye(2))
    drawn = curves(mv.plot_cross_correlation(process.sample(rng, 20, 5000), max_lag=6))
    sd = np.sqrt(process.target_cov.diagonal())
    truth = [process.target_cov @ np.linalg.matrix_power(transition.T, k) for k in range(7)]
    # Bartlett's formula puts each standard error below 0.005.
    assert_allclose(drawn, np.moveaxis(truth / np.outer(sd, sd), 0, 2), atol=0.02)


def test_cross_correlation_pools_unequal_chains_about_one_mean(rng):
    values = rng.normal(size=(3, 30, 2)) + np.arange(3)[:, None, None]
    values[1, 12:] = np.nan
    centred = values - np.nanmean(values, axis=(0, 1))
    centred /= np.sqrt(np.nansum(centred**2, axis=(0, 1)))
    truth = [
        np.nansum(centred[:, : 30 - k, :, None] * centred[:, k:, None, :], axis=(0, 1))
        for k in range(30)
    ]
    drawn = curves(mv.plot_cross_correlation(values, max_lag=500))
    assert_allclose(drawn, np.moveaxis(truth, 0, 2), atol=1e-12)


def test_default_lags_outlast_a_slow_column(rng):
    axes = mv.plot_cross_correlation({"x": ar1(rng, [0.97], 4, 20_000)[..., 0]})
    assert 0.001 < 0.97 ** axes.get_xlim()[1] < 0.05


def test_ellipse_is_the_edge_of_the_confidence_region(draws):
    pair = draws[..., :2] * [1e-3, 50] + [7, -2]
    (outline,) = lines(mv.plot_confidence_region(pair, alpha=0.1))
    region = mv.confidence_region(pair, alpha=0.1)
    center = region.center.to_numpy()
    assert all(region.contains(center + 0.9999 * offset) for offset in outline - center)
    assert not any(region.contains(center + 1.0001 * offset) for offset in outline - center)


def test_ellipses_and_boxes_of_batch_means_in_closed_form(draws):
    chain = draws[:1]
    grid = mv.plot_confidence_region(chain, method="bm", batch_size=25)
    batches = chain.reshape(40, 25, 3).mean(axis=1)
    for across, up in (0, 1), (0, 2), (1, 2):
        axes, pair = grid[up - 1, across], batches[:, [across, up]]
        mean, cov = pair.mean(axis=0), np.cov(pair.T) / 40
        offsets = lines(axes)[0] - mean
        distances = np.sum(offsets @ np.linalg.inv(cov) * offsets, axis=1)
        assert_allclose(distances, 2 * 39 / 38 * stats.f.ppf(0.95, 2, 38))
        for dashes, level in ("--", 0.975), (":", 0.9875):
            reach = stats.t.ppf(level, 39) * np.sqrt(cov.diagonal())
            assert_allclose(np.abs(lines(axes, dashes)[0] - mean), np.tile(reach, (5, 1)))
    assert [axes.get_xlabel() for axes in grid[-1]] == ["x[0]", "x[1]"]
    assert [axes.get_ylabel() for axes in grid[:, 0]] == ["x[1]", "x[2]"]
    assert not grid[0, 1].axison


def test_a_pairs_ellipse_among_more_columns_covers_the_true_means(rng):
    runs = gibbs(5, 0.5).sample(rng, 1600, 500).reshape(400, 4, 500, 5)
    outlines = [ellipse(analyse(load(run, {}), Estimator()).joint, [1, 3], 0.2) for run in runs]
    covered = np.mean([Path(outline.T).contains_point((0, 0)) for outline in outlines])
    assert covered == pytest.approx(0.8, abs=3 * np.sqrt(0.8 * 0.2 / 400))


def test_region_of_one_dimension_is_an_interval(draws):
    data = {"a": draws[..., 0], "twice": 2 * draws[..., 0]}
    axes, region = mv.plot_confidence_region(data), mv.confidence_region(data)
    ends = lines(axes, "-", "|")[0][:, 0]
    assert_allclose([ends.mean(), np.ptp(ends)], [region.center["a"], region.volume])
    assert "redundant: twice" in wording(axes.figure)


@pytest.mark.parametrize("plot", [mv.plot_ess_comparison, mv.plot_confidence_region])
def test_chains_that_disagree_warn_at_the_callers_line(plot, draws):
    draws[0] += 30
    with pytest.warns(mv.MixingWarning) as caught:
        plot(draws)
    assert caught.pop(mv.MixingWarning).filename == __file__


@pytest.mark.parametrize("quantiles", [(0.1, 0.5, 0.9), {"b": 0.25}, None])
def test_bands_are_the_simultaneous_intervals(draws, quantiles):
    data = {"a": draws[..., 0], "b": np.exp(draws[..., 1])}
    table = mv.simultaneous_intervals(data, quantiles=quantiles, alpha=0.1)
    for axes in mv.plot_intervals(data, quantiles=quantiles, alpha=0.1):
        assert_allclose(bands(axes), table.loc[axes.get_title(), ["estimate", "lower", "upper"]])


def test_an_unbounded_band_runs_to_the_edge(draws):
    axes = mv.plot_intervals({"a": draws[..., 0]}, quantiles=0.9999)
    assert mv.simultaneous_intervals({"a": draws[..., 0]}, quantiles=0.9999).upper.iloc[1] == np.inf
    assert_allclose(bands(axes)[1, 2], axes.get_xlim()[1])


@pytest.mark.parametrize("law", [stats.norm(3, 2), stats.expon(), stats.uniform(), stats.t(3)])
def test_density_is_near_the_true_one(rng, law):
    axes = mv.plot_intervals({"x": law.rvs((4, 25_000), random_state=rng)})
    points, heights = lines(axes)[0].T
    assert np.trapezoid(np.abs(heights - law.pdf(points)), points) < 0.03
    assert law.cdf(points[-1]) - law.cdf(points[0]) > 0.98


def test_discrete_columns_show_probabilities_and_a_mean_alone(rng):
    counts, real = rng.poisson(2, (4, 500)), rng.normal(size=(4, 500))
    data = {"x": np.stack([counts, real], axis=2), "dish": np.where(real > 1, "soup", "salad")}
    whole, continuous, salad, soup = mv.plot_intervals(data)
    shares = np.unique(counts, return_counts=True)[1] / counts.size
    assert_allclose(whole.containers[0].datavalues, shares)
    assert_allclose(bands(whole)[:, 0], [counts.mean()])
    assert_allclose(bands(continuous)[:, 0], [real.mean(), *np.quantile(real, [0.025, 0.975])])
    assert (salad.get_title(), soup.get_title()) == ("dish=salad", "dish=soup")
    assert_allclose(bands(soup)[:, 0], [(real > 1).mean()])


@pytest.mark.parametrize(
    ("plot", "shape", "drawn"),
    [
        (mv.plot_cross_correlation, (2, 2), 2),
        (mv.plot_confidence_region, (3, 3), 4),
        (mv.plot_intervals, (6,), 6),
    ],
)
def test_max_subplots_cuts_the_columns_and_says_so(rng, plot, shape, drawn):
    data = {"fixed": np.ones((2, 100)), "x": rng.normal(size=(2, 100, 200))}
    limit = az.rc_context({"plot.max_subplots": 6})
    with limit, pytest.warns(UserWarning, match=r"plot\.max_subplots'\] \(6\)") as caught:
        axes = plot(data)
    assert caught[0].filename == __file__
    assert axes.shape == shape
    text = wording(plt.gcf())
    assert f"first {drawn} of 200 columns" in text
    assert "constant: fixed" in text
    assert f"x[{drawn - 1}]" in text
    assert f"x[{drawn}]" not in text


def test_max_subplots_may_be_lifted(draws):
    with az.rc_context({"plot.max_subplots": None}):
        assert mv.plot_intervals(draws).shape == (3,)


@each_plot
def test_draws_on_the_callers_axes_and_changes_nothing_else(plot, draws):
    figure, axes = plt.subplots(*SHAPES[plot])
    before, settings = draws.copy(), mpl.rcParams.copy()
    assert np.array_equal(plot(draws, ax=axes), axes)
    assert all(each.lines for each in np.ravel(axes) if each.axison)
    assert plt.get_fignums() == [figure.number]
    assert not figure.legends
    assert np.array_equal(draws, before)
    assert mpl.rcParams == settings


@each_plot
def test_refuses_axes_that_do_not_fit(plot, draws):
    _, (first, second) = plt.subplots(2)
    for ax in first if SHAPES[plot] else [first, second], "left":
        with pytest.raises(mv.OptionError, match="ax must be"):
            plot(draws, ax=ax)
    assert not first.lines


@pytest.mark.parametrize(
    ("plot", "keywords"),
    [
        (mv.plot_ess_evolution, {"eps": 5}),
        (mv.plot_ess_comparison, {"alpha": 95}),
        (mv.plot_cross_correlation, {"max_lag": 0}),
        (mv.plot_cross_correlation, {"max_lag": 2.5}),
        (mv.plot_confidence_region, {"alpha": 0}),
        (mv.plot_intervals, {"quantiles": (2.5, 97.5)}),
    ],
)
def test_a_bad_value_is_named_and_leaves_no_figure(plot, keywords, draws):
    with pytest.raises(mv.OptionError, match=next(iter(keywords))):
        plot(draws, **keywords)
    assert not plt.get_fignums()


@each_plot
def test_a_stuck_sampler_is_refused(plot):
    with pytest.raises(mv.NothingVariesError):
        plot({"a": np.ones((4, 100))})


@each_plot
def test_names_stay_text_and_legible_in_a_dark_style(plot, draws):
    # As mathematics, these would not even parse.
    data = {r"$\a_$<b>": draws[..., 0], "_b$^$": draws[..., 1], "$_$": np.ones((4, 1000))}
    with plt.style.context("dark_background"):
        plot(data)
        figure = plt.gcf()
        figure.draw_without_rendering()
        colours = [line.get_color() for axes in figure.axes for line in axes.lines]
        assert not any(same_color(colour, "black") for colour in colours)
    named = ["$_$"] if plot is mv.plot_ess_evolution else data
    assert all(name in wording(figure) for name in named)
    assert (
        figure.bbox.padded(1).count_contains(figure.legends[0].get_window_extent().corners()) == 4
    )


@pytest.mark.parametrize("scale", [1e-250, 1e250])
@each_plot
def test_the_picture_does_not_depend_on_units(plot, draws, scale):
    def picture(values):
        axes = np.ravel(plot(values))[0]
        return np.concatenate(
            [(x.get_transform() - axes.transAxes).transform(x.get_xydata()) for x in axes.lines]
        )

    assert_allclose(picture(draws[..., :2] * scale), picture(draws[..., :2]), atol=1e-6)
