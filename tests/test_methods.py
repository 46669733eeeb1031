"""The selectable methods on several chains, against their definitions written out plainly."""

import numpy as np
import pytest
from scipy import stats

import arviz_mvdiag as mv
from tests.known_chains import ar1, rotated_ar1


def autocovariance(chains, lag):
    return sum(c[: len(c) - lag].T @ c[lag:] for c in chains if lag < len(c)) / sum(
        map(len, chains)
    )


def by_definition(chains, method, b):
    if method == "bm":
        means = [c[k * b : (k + 1) * b].mean(0) for c in chains for k in range(len(c) // b)]
        return b * sum(np.outer(y, y) for y in means) / (len(means) - 1)
    if method == "obm":
        means = [c[k : k + b].mean(0) for c in chains for k in range(len(c) - b + 1)]
        return b * sum(np.outer(y, y) for y in means) / sum(map(len, chains))
    lags = np.arange(b)
    weights = 1 - lags / b if method == "bartlett" else (1 + np.cos(np.pi * lags / b)) / 2
    half = sum(weight * autocovariance(chains, lag) for lag, weight in enumerate(weights))
    return half + half.T - autocovariance(chains, 0)


def centred(chains):
    return [chain - np.concatenate(chains).mean(axis=0) for chain in chains]


@pytest.mark.parametrize("method", ["bm", "obm", "bartlett", "tukey"])
@pytest.mark.parametrize("lugsail", [1, 3])
@pytest.mark.parametrize("lengths", [(1000,) * 4, (1000, 777, 1000, 301)])
def test_windowed_methods(x, method, lugsail, lengths):
    chains = [chain[:length] for chain, length in zip(x, lengths, strict=True)]
    expected = by_definition(centred(chains), method, 23)
    if lugsail > 1:
        expected = 2 * expected - by_definition(centred(chains), method, 23 // lugsail)
    found = mv.asymptotic_cov(chains, method=method, batch_size=23, lugsail=lugsail)
    np.testing.assert_allclose(found, expected, 1e-9)


@pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")
@pytest.mark.parametrize("phi", [[0.5, 0.2], [0.995, 0.99]])
@pytest.mark.parametrize("lengths", [[9001] * 3, [900, 20, 300], [33] * 20])
def test_initial_sequence(rng, phi, lengths):
    x = [rotated_ar1(phi).sample(rng, 1, length)[0] for length in lengths]
    chains = centred(x)
    total, best = -autocovariance(chains, 0), None
    for lag in range(0, max(lengths) - 1, 2):
        pair = autocovariance(chains, lag) + autocovariance(chains, lag + 1)
        total = total + pair + pair.T
        if best is not None and np.linalg.det(total) <= np.linalg.det(best):
            break
        if best is not None or np.linalg.eigvalsh(total)[0] > 0:
            best, window = total, 2 * lag + 3
    np.testing.assert_allclose(mv.asymptotic_cov(x, method="initseq"), best, 1e-9)
    dof = sum(lengths) / window
    critical = 2 * dof / (dof - 1) * stats.f.ppf(0.95, 2, dof - 1)
    area = np.pi * critical * np.sqrt(np.linalg.det(best)) / sum(lengths)
    assert mv.confidence_region(x, method="initseq").volume == pytest.approx(area)


def test_batch_means_across_many_blocks(rng):
    x = rotated_ar1([0.5] * 6).sample(rng, 2, 70_001)
    expected = by_definition(centred(list(x)), "bm", 264)
    np.testing.assert_allclose(mv.asymptotic_cov(x, method="bm", batch_size="sqrt"), expected, 1e-9)


def test_chosen_batch_size_follows_the_correlation_and_not_the_units(rng):
    fast, slow = (rotated_ar1([phi] * 3).sample(rng, 4, 10_000) for phi in (0, 0.97))
    sizes = [
        mv.stopping_rule(x, method="bm").batch_size for x in (fast, slow, slow * [1e6, 1, 1e-6])
    ]
    assert 4 * sizes[0] <= sizes[1] == sizes[2]


def test_corrected_takes_a_fixed_batch_size(rng):
    process = rotated_ar1([0.9, 0.8, 0.5])
    verdict = mv.stopping_rule(process.sample(rng, 4, 20_000), batch_size=10)
    assert verdict.batch_size == 10
    assert verdict.ess == pytest.approx(80_000 * process.efficiency, rel=0.08)


def test_an_indefinite_estimate_is_an_error_and_not_another_method(rng):
    x = rotated_ar1([-0.9] * 3).sample(rng, 1, 2000)
    with pytest.raises(mv.NotPositiveDefiniteError, match="lugsail=1"):
        mv.ess(x, method="bm", batch_size=4, lugsail=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "bm", "lugsail": 4}, "2 or 3, not 4"), ({"lugsail": 2}, "not to 'corrected'")],
)
def test_lugsail_is_for_windows_and_at_most_three(x, options, message):
    with pytest.raises(mv.OptionError, match=message):
        mv.ess(x, **options)


@pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")
def test_the_classical_methods_need_two_pairs_of_draws_a_dimension(rng):
    x = rng.standard_normal((1, 21, 10))
    assert mv.ess(x, method="bm") > 0
    with pytest.raises(mv.TooFewDrawsError):
        mv.ess(x[:, 1:], method="bm")


def test_too_few_batches_says_what_to_change(rng):
    with pytest.raises(mv.TooFewDrawsError, match="Lower batch_size"):
        mv.ess(rng.standard_normal((4, 1000, 300)), method="bm", batch_size="sqrt")


@pytest.mark.parametrize(
    ("options", "dof"),
    [
        ({"method": "bm", "batch_size": 30}, 4 * 33 - 1),
        ({"method": "obm", "batch_size": 30}, 4000 / 30 * 3 / 2),
        ({"method": "bartlett", "batch_size": 30}, 4000 / 30 * 3 / 2),
        ({"method": "tukey", "batch_size": 30}, 4000 / 30 * 4 / 3),
        ({"method": "bm", "batch_size": 30, "lugsail": 2}, (4 * 33 - 1) / 2.5),
    ],
    ids=str,
)
def test_the_degrees_of_freedom_of_each_window(x, options, dof):
    critical = dof * 4 / (dof - 3) * stats.f.ppf(0.95, 4, dof - 3)
    size = np.sqrt(np.linalg.det(mv.asymptotic_cov(x, **options) * critical / 4000))
    assert mv.confidence_region(x, **options).volume == pytest.approx(np.pi**2 / 2 * size)


def plain_batch_size(chains):
    p, draws, chains = chains[0].shape[1], sum(map(len, chains)), centred(chains)
    precision = np.linalg.inv(np.cov(np.vstack(chains).T).reshape(p, p))

    def variance(b):
        means = [c[k * b : (k + 1) * b].mean(0) for c in chains for k in range(len(c) // b)]
        return b * np.mean([y @ precision @ y for y in means]), len(means)

    b = 1
    while 2 * b <= min(draws ** (1 / 3) + 1e-9, draws / len(chains) / 4, draws / (8 * p)):
        b *= 2
    while sum(len(c) // (2 * b) for c in chains) >= 2 * p + 16:
        longer, batches = variance(2 * b)
        if 2 * abs(1 - variance(b)[0] / longer) <= max(batches**-0.5, p / (2 * batches)):
            break
        b *= 2
    return b


@pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")
@pytest.mark.parametrize(
    ("lengths", "p"),
    [([4096], 1), ([700, 513], 3), ([20] * 60, 2), ([16] * 99, 20), ([500] * 2, 40), ([7] * 9, 9)],
)
def test_the_chosen_batch_size(rng, lengths, p):
    for phi in (0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99):
        chains = [ar1(rng, [phi] * p, 1, length)[0] for length in lengths]
        found = mv.asymptotic_cov(chains, method="bm", sample_dims=("chain", "draw"))
        assert found.batch_size == plain_batch_size(chains)


@pytest.mark.parametrize(("rule", "sizes"), [("sqrt", (31, 31)), ("cuberoot", (9, 10))])
def test_named_batch_sizes(x, rule, sizes):
    found = [mv.asymptotic_cov(x[:, :n], method="bm", batch_size=rule) for n in (999, 1000)]
    assert tuple(cov.batch_size for cov in found) == sizes


@pytest.mark.filterwarnings("ignore::arviz_mvdiag.MixingWarning")
@pytest.mark.parametrize(("method", "batches"), [("bm", 3), ("obm", 2), ("corrected", 21)])
def test_the_fewest_batches(rng, method, batches):
    x = rng.standard_normal((1, 50 * batches, 2))
    assert mv.ess(x, method=method, batch_size=50) > 0
    with pytest.raises(mv.TooFewDrawsError) as error:
        mv.ess(x[:, 1:], method=method, batch_size=50)
    assert error.value.draws_needed == 50 * batches
