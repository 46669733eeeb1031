"""The statistics behind the checks, against their definitions written out plainly."""

import numpy as np
import pytest
from scipy import stats

from arviz_mvdiag.checks import agreement, sampler
from arviz_mvdiag.checks.excursions import FarVisits, excursions, far_starts, far_visits
from arviz_mvdiag.checks.glance import may_disagree
from arviz_mvdiag.checks.sample import LEVEL_VARIANCE, SPREAD_VARIANCE, Sample
from arviz_mvdiag.checks.tails import Tails
from arviz_mvdiag.estimators.corrected import times_of_sums
from arviz_mvdiag.moments.sampler_sums import sampler_sums
from tests.known_chains import ar1, two_speeds


def sample_of(x, tested=1):
    return Sample(x, np.full(len(x), x.shape[1]), tested=tested)


def grades(x):
    """The level and the spread of each draw of a (chain, draw) series."""
    ordered = np.sort(x, axis=None)
    cuts = [int(share * x.size) for share in (0.05, 0.25)]
    low = sum(x <= ordered[at] for at in cuts)
    high = sum(x >= ordered[-1 - at] for at in cuts)
    return high - low, high + low


@pytest.mark.parametrize("law", [stats.norm(), stats.poisson(1), stats.bernoulli(0.1)])
def test_grades_and_their_variances(rng, law):
    x = law.rvs((4, 1024, 1), random_state=rng).astype(float)
    sample, expected = sample_of(x), np.array(grades(x[..., 0]))
    sums, draws = sample.grades(256)
    np.testing.assert_array_equal(sums, expected.reshape(2, 4, 64, 16).sum(axis=3))
    assert (draws == 16).all()
    np.testing.assert_allclose(sample.grade_variances, expected.var(axis=(1, 2)), atol=1e-12)


def test_the_variances_of_a_continuous_series(rng):
    variances = sample_of(rng.random((4, 5000, 1))).grade_variances
    np.testing.assert_allclose(variances, [LEVEL_VARIANCE, SPREAD_VARIANCE], 0.01)


@pytest.mark.parametrize(("lengths", "size"), [([1536, 1000, 773, 1536], 12), ([128] * 40, 8)])
@pytest.mark.parametrize("cut", [None, 0.7])
def test_the_effective_sizes_are_those_of_the_level_and_the_tails(rng, lengths, size, cut):
    x, lengths = ar1(rng, [0.8], len(lengths), max(lengths)).clip(cut), np.array(lengths)
    drawn = np.arange(x.shape[1]) < lengths[:, None]
    level, ordered = grades(x[drawn][:, 0])[0], np.sort(x[drawn][:, 0])
    low, high = ordered[[at := int(0.05 * len(ordered)), -1 - at]]
    series = np.zeros((*drawn.shape, 3))
    series[drawn] = stats.zscore(np.c_[level, x[drawn] <= low, x[drawn] >= high])
    sums = series.reshape(len(x), -1, size, 3).sum(axis=2)
    times = times_of_sums(sums, size, lengths, 19, lengths.sum()).times
    np.testing.assert_allclose(
        Sample(x, lengths).effective_sizes[:, 0], lengths.sum() / times, 1e-4
    )


@pytest.mark.parametrize("offset", [0, 1e6])
def test_discrete_values_tie_to_within_a_billionth_of_their_range(offset):
    x = offset + np.r_[0, np.full(98, 10), 50.0][None, :, None]
    assert sample_of(x).tie == pytest.approx([5e-8])


def plain_scores(grade, floor, tested):
    """By least squares, for four chains of 64 batches."""
    size = grade.shape[1] // 64
    y = grade.reshape(4, 64, size).sum(axis=2) / np.sqrt(size)
    offsets, y = y.mean(axis=1) - y.mean(), y - y.mean(axis=1, keepdims=True)
    at = np.arange(64)
    windows = [(start, n) for n in (2, 4, 8, 16, 32) for start in range(-n // 2, 63, n // 2)]
    trends = [at / 64, *(at >= start for start in (4, 8, 16, 32, 48, 56, 60))]
    shapes = [*trends, *((at >= start) & (at < start + n) for start, n in windows)]
    contrasts, trends = (
        [np.outer(chains, s - s.mean()) for chains in [*np.eye(4), np.ones(4)] for s in some]
        for some in (shapes, trends)
    )
    best = max(contrasts, key=lambda c: (c * y).sum() ** 2 / (c * c).sum())
    left = y - best * (best * y).sum() / (best * best).sum()
    r = (left[:, 1:] * left[:, :-1]).sum() / (left**2).sum()
    r = max(r + (1 + 3 * r) / 64, 0)
    time = (1 + r) / (1 - r)
    noise = (left**2).mean() / (1 - time / 64) * time

    def score(total, weight, count):
        chance = 0.001 / tested / count / 2
        normal = stats.t.isf(chance, 251 / (1 + 2 * time)) * np.sqrt(
            max(noise, floor) * weight * size
        )
        return abs(total) * np.sqrt(size) / (normal - 2 / 3 * np.log(chance) * noise / grade.var())

    apart = score(64 * np.abs(offsets).max(), 64 * 3 / 4, 4)
    drift = score((best * y).sum(), (best * best).sum(), len(contrasts))
    t = max(abs((c * y).sum()) / np.sqrt((c * c).sum() * max(noise, floor)) for c in trends)
    trend = t / stats.t.isf(0.002 / tested / len(trends) / 2, 251 / (1 + 2 * time))
    return apart, max(drift, trend) if floor == LEVEL_VARIANCE else drift


@pytest.mark.parametrize("phi", [-0.5, 0.5, 0.9])
@pytest.mark.parametrize("trend", [0, 1])
def test_the_scores_of_agreement(rng, phi, trend):
    x = ar1(rng, [phi], 4, 1024) + trend * np.linspace(0, 1, 1024)[:, None]
    tests = agreement._tests(sample_of(x, tested=7))
    expected = map(plain_scores, grades(x[..., 0]), (0.8, 0.44), (7, 7))
    np.testing.assert_allclose(np.transpose([tests.apart, tests.drift]), list(expected), 1e-5)


@pytest.mark.parametrize("index", [-0.2, 0.3, 0.8])
def test_the_tail_index_of_a_generalised_pareto_law(rng, index):
    x = stats.genpareto(index).rvs((4, 4000, 30), random_state=rng) * rng.choice(
        [-1, 1], (4, 4000, 30)
    )
    found, counts = Tails.of(sample_of(x))._index(1 / 40, np.arange(30))
    assert (counts == 400).all()
    assert found.mean() == pytest.approx(index, abs=0.04)


def test_bfmi_is_that_of_the_worst_chain_in_four(rng):
    energy = ar1(rng, [0.8], 8, 500)
    ratios = (np.diff(energy, axis=1) ** 2).sum(axis=(1, 2)) / (500 * energy.var(axis=(1, 2)))
    assert sampler.bfmi(sampler_sums({"energy": energy}, {})) == pytest.approx(np.sort(ratios)[1])
    short = energy[:, :50]
    pooled = (np.diff(short, axis=1) ** 2).sum() / (50 * short.var(axis=1).sum())
    assert sampler.bfmi(sampler_sums({"energy": short}, {})) == pytest.approx(pooled)


def test_the_glance_spares_sound_runs_and_passes_on_faulty_ones(rng):
    def suspected(change):
        runs = (change(rng.standard_normal((4, 400, 5))) for _ in range(200))
        samples = (sample_of(np.dstack([x, np.ones((4, 400))])) for x in runs)
        return np.mean([may_disagree(sample, [np.eye(6)[:, :5]]) for sample in samples])

    first = np.arange(4)[:, None, None] == 0
    assert suspected(lambda x: x) < 0.08
    assert suspected(lambda x: x + 0.35 * first * np.eye(5)[0]) > 0.9
    assert suspected(lambda x: x * (1 + 0.6 * first)) > 0.9


def test_the_glance_spares_many_slow_columns(rng):
    runs = (two_speeds(200, 0.2, 0.95, 0.3).sample(rng, 4, 1000) for _ in range(8))
    samples = [x - x.mean(axis=(0, 1)) for x in runs]
    roots = (np.linalg.cholesky(np.cov(x.reshape(-1, 200).T)) for x in samples)
    whiteners = [[np.linalg.inv(root).T] for root in roots]
    assert sum(map(may_disagree, map(sample_of, samples), whiteners)) <= 3


def plain_tail_index(x, depth):
    distances = np.sort(np.abs(x - np.sort(x)[len(x) // 2]))[::-1]
    count = int(depth * len(x))
    excess = np.log(distances[:count] / distances[count])
    m1, m2 = excess.mean(), (excess**2).mean()
    return m1 + 1 - 1 / (2 * (1 - m1**2 / m2)), count


@np.errstate(all="ignore")  # the deepest estimate of a short run rests on one draw
def has_index_over(series, limit):
    (index, count), *deeper = (plain_tail_index(series, 1 / n) for n in (10, 40, 160))
    lighter = any(k >= 20 and 0.5 - i > 2.5 * np.sqrt(1.25 / k) for i, k in deeper)
    return index > limit and count >= 20 and not lighter


def is_heavy(chains):
    distances = np.abs(chains - np.sort(chains, axis=None)[chains.size // 2])
    times = np.argsort(-distances, axis=None)[:4] % chains.shape[1]
    apart = np.abs(np.arange(chains.shape[1]) - times[0]) > chains.shape[1] / 32
    is_episode = apart[times].sum() <= 2
    return has_index_over(chains.ravel(), 0.45) and (
        not is_episode or has_index_over(chains[:, apart].ravel(), 0.35)
    )


@pytest.mark.parametrize("draws", [190, 400, 4000])
def test_which_tails_are_heavy(rng, draws):
    """Power tails near the line. A hundred are cut off far out, and 300 have a far episode."""
    x = np.abs(rng.standard_t(rng.uniform(1.5, 4, 600), (2, draws // 2, 600)))
    x[..., :100] = 30 * np.tanh(x[..., :100] ** 1.5 / 30)
    x[1, 50:60, 300:] *= np.geomspace(1, 30, 300)
    expected = [is_heavy(x[..., at]) for at in range(600)]
    assert list(Tails.of(sample_of(x)).heavy()) == expected
    assert any(expected) == (draws >= 200)


def test_draws_that_tie_with_the_median_have_no_tail(rng):
    x = rng.standard_normal((1, 1000, 2)) - 7
    x[0, :300, 0], x[0, :600, 1] = -7, -7
    assert list(Tails.of(sample_of(x)).away) == [700, 400]


@pytest.mark.parametrize("law", [stats.norm(), stats.t(3), stats.uniform()])
@pytest.mark.parametrize("visits", [1, 6])
def test_the_score_of_an_excursion(rng, law, visits):
    x = law.rvs((4, 1000, 1), random_state=rng)[:, np.arange(1000) // 2] + 1e8
    x += 1e-3 * rng.random(x.shape)
    x[1, 100 : 100 + 3 * visits : 3] += 1e9
    sample, errors = Sample(x, np.full(4, 1000), stride=2, tested=7), np.r_[np.ones(99), 6][None]
    far = far_visits(Tails.of(sample), np.array([[x.min()], [x.max()]]), errors[..., None])
    logs = np.log(np.sort(np.abs(x - sample.median), axis=None)[::-1][:81])
    gaps = np.arange(1, 81) * (logs[:-1] - logs[1:])
    time = max(4000 / sample.effective_sizes[1:].min(), 1)
    ratio = gaps[visits - 1] / max(gaps[visits : visits + 40].mean(), 0.1) / time
    limit = stats.lomax(40, scale=40).isf(0.001 / (7 * 40 * 2))
    assert far.score == pytest.approx([ratio / limit])
    assert list(np.flatnonzero(far.parts)) == [6, 7][: 1 + (visits > 1)]


@pytest.mark.parametrize(
    ("visits", "batches", "square", "refused"),
    [(19, 100, 36, True), (20, 100, 36, False), (19, 100, 34, False), (19, 110, 36, False)],
)
def test_an_excursion_has_few_visits_that_carry_the_error_bar(
    rng, visits, batches, square, refused
):
    x = rng.standard_normal((4, 1000, 1))
    x[1, 100 : 100 + 3 * visits : 3] += 100
    errors = 3 * np.sqrt(np.r_[np.ones(batches), square])[None]
    far = far_visits(Tails.of(sample_of(x)), np.array([[x.min()], [x.max()]]), errors[..., None])
    assert (far.score > 1) == refused


@pytest.mark.parametrize(("end", "refused"), [(999, False), (1000, True)])
def test_an_excursion_in_which_a_chain_ends_always_matters(rng, end, refused):
    x = rng.standard_normal((4, 1000, 1))
    x[1, end - 3 : end] += 100
    extremes, batches = np.array([[x.min()], [x.max()]]), np.ones((1, 100, 1))
    assert (far_visits(Tails.of(sample_of(x)), extremes, batches).score > 1) == refused


@pytest.mark.parametrize(("away", "refused"), [(160, False), (161, True)])
def test_a_tail_needs_four_times_the_draws_of_the_longest_excursion(rng, away, refused):
    x = np.zeros(4000)
    x[rng.choice(3990, away - 1, replace=False)], x[-1] = rng.integers(1, 4, away - 1), 1e6
    tails, extremes = Tails.of(sample_of(x.reshape(4, -1, 1))), np.array([[0], [1e6]])
    assert (far_visits(tails, extremes, np.ones((1, 100, 1))).score > 1) == refused


@pytest.mark.parametrize(("draws", "refused"), [(80, False), (82, True)])
def test_so_does_a_short_run(rng, draws, refused):
    x = np.r_[rng.random(draws - 1), 1e12][None, :, None]
    far = far_visits(Tails.of(sample_of(x)), np.array([[0], [1e12]]), np.ones((1, 10, 1)))
    assert (far.score > 1) == refused


def test_an_excursion_is_looked_into_from_a_score_of_one(rng):
    x = np.tile(rng.standard_normal((4, 1000, 1)), 200)
    x[1, 100] = np.geomspace(4, 400, 200)
    extremes = np.array([x.min(axis=(0, 1)), x.max(axis=(0, 1))])
    far = far_visits(Tails.of(sample_of(x)), extremes, np.ones((1, 100, 200)))
    # None of them matters to the mean, so those that were looked into are let off.
    assert 0.95 < far.score.max() <= 1


@pytest.mark.parametrize(("parts", "refused"), [(19, [(0,), (2,)]), (20, [(2,)])])
def test_excursions_are_pooled_if_their_family_makes_them_at_twenty_times(parts, refused):
    when = np.arange(64)[:, None] < [3, parts, 3, 3]
    faults = excursions(FarVisits(np.array([1.1, 0, 1.1, 0.9]), when), np.array([0, 0, 1, 1]))
    assert [fault.columns for fault in faults] == refused


@pytest.mark.parametrize("starts", [[3, 3.3, -2.8, 3.1], [12, 0, 0.5, 1]])
@pytest.mark.parametrize("law", [stats.norm(), stats.uniform(-2, 4)])
def test_the_score_of_far_starts(rng, law, starts):
    x = law.rvs((4, 1000, 1), random_state=rng)
    x[:, 0, 0] = starts
    x[0, 1:33, 0] = starts[0] * 0.98 ** np.arange(1, 33)
    sample = sample_of(x, tested=7)

    def faults(*firsts):
        batches = np.c_[list(firsts), np.ones((4, 100))][..., None]
        return list(far_starts(Tails.of(sample), batches))

    distances = np.abs(x[..., 0] - sample.median)
    logs = np.log(np.sort(distances[:, 32:], axis=None)[::-1][:21])
    index = max(logs[:20].mean() - logs[20], 0.1)  # Hill's
    time = max(4000 / sample.effective_sizes[1:].min(), 1)
    chances = [
        min(((distances >= first).sum() + time) / 4000, 1)
        * stats.lomax(20, scale=20).sf((np.log(first) - logs[0]) / index)
        for first in distances[:, 0]
    ]
    chance = 2 * min(stats.combine_pvalues(chances).pvalue, 4 * min(chances))
    assert faults(*[2.6] * 4)[0].severity == pytest.approx(np.log(chance) / np.log(0.001 / 7))
    assert faults(5.1, -5.1, 5.1, -5.1)
    assert not faults(*[2.4] * 4)


def test_a_ramp_and_overlapping_windows_are_the_shapes():
    shapes = agreement._shapes(5).T
    np.testing.assert_allclose(shapes[0], np.arange(5) / 5)
    windows = {(int(shape.argmax()), int(shape.sum())) for shape in shapes[8:]}
    assert windows == {(0, 1), (0, 2), (1, 2), (2, 2), (3, 2), (0, 4), (2, 3)}
    assert agreement._shapes(2).shape == (2, 8)
    assert list(agreement._shapes(16)[:, 1:8].argmax(axis=0)) == [1, 2, 4, 8, 12, 14, 15]


@pytest.mark.parametrize("phi", [0.5, 0.999])
@pytest.mark.parametrize(("chains", "count"), [(3, 12), (2, 3), (1, 1)])
def test_the_noise_of_short_or_stuck_chains(rng, phi, chains, count):
    y = ar1(rng, [phi], chains, count)[..., 0]
    r = (y[:, 1:] * y[:, :-1]).sum() / (y**2).sum()
    r = np.clip(r + (1 + 3 * r) / count, 0, 0.9999)
    time = min((1 + r) / (1 - r), max(count / 2, 1))
    noise = (y**2).mean() * time / max(1 - time / count, 0.5)
    dof = max((y.size - chains - 1) / (1 + 2 * time), 1)
    np.testing.assert_allclose(agreement._long_run_variance(y[None], y.size), [[noise], [dof]])


def test_of_two_groups_of_chains_the_one_with_fewer_draws_is_out_of_place(rng):
    x = rng.standard_normal((3, 2000, 1)) + np.array([0, 0, 2])[:, None, None]
    assert agreement._tests(Sample(x, np.array([2000, 2000, 200]))).chain[0] == 2


def test_the_furthest_chain_is_so_for_its_length(rng):
    x = rng.standard_normal((4, 2000, 1)) + np.array([0, 0.6, -1, 0])[:, None, None]
    assert agreement._tests(Sample(x, np.array([2000, 2000, 200, 2000]))).chain[0] == 1
    assert agreement._tests(Sample(x, np.array([2000, 2000, 1900, 2000]))).chain[0] == 2


@pytest.mark.parametrize("chains", [127, 128])
def test_many_chains_measure_the_noise_of_a_common_change(rng, chains):
    x = ar1(rng, [0.5], chains, 16)
    x[:, 6:8] += 1
    level = grades(x[..., 0])[0]
    y, window = level - level.mean(axis=1, keepdims=True), np.isin(np.arange(16), (6, 7)) - 1 / 8
    totals, size = y @ window, window @ window
    noise, dof = agreement._long_run_variance((y - totals.mean() / size * window)[None], y.size)
    measured = totals.var() / size if chains == 128 else noise
    chance = 0.001 / (chains + 1) / agreement._shapes(16).shape[1] / 2
    normal = stats.t.isf(chance, dof) * np.sqrt(np.maximum(measured, 0.8) * size * chains)
    expected = totals.sum() / (normal - 2 / 3 * np.log(chance) * noise / level.var())
    assert agreement._tests(sample_of(x)).drift[:1] == pytest.approx(expected)


def test_a_trend_in_one_of_many_chains_is_not_broad(rng, monkeypatch):
    counts = []
    monkeypatch.setattr(agreement, "stdtrit", lambda dof, chance: counts.append(chance) or -dof)
    for chains in (4, 8, 32):
        agreement._tests(sample_of(rng.standard_normal((chains, 1024, 1))))
    # Of one chain in eight, the ramp and the outermost steps are too slight.
    np.testing.assert_allclose(0.001 / np.array(counts[2::3]), [8 + 4 * 8, 8 + 8 * 5, 8])
