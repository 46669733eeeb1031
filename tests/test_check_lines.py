"""Each line that a check draws, from just inside and just outside it."""

import numpy as np
import pytest
from scipy import stats

from arviz_mvdiag.checks import agreement, sampler, slowness
from arviz_mvdiag.checks.copies import copied_chains, repeated_draws
from arviz_mvdiag.checks.glance import may_disagree
from arviz_mvdiag.checks.rarity import count_visits, rare_events
from arviz_mvdiag.checks.sample import Sample, _unthinned
from arviz_mvdiag.checks.stuck import stuck_chains
from arviz_mvdiag.moments.sampler_sums import sampler_sums
from tests.known_chains import ar1
from tests.test_checks import sample_of


def growths(faults):
    return {fault.columns: fault.growth for fault in faults}


def test_slow_columns():
    bulk, tails = np.array([399, 401, 500, 100.0]), np.array([900, 401, 200, 50.0])
    faults = list(slowness.slow_columns(bulk, tails, 400, 4))
    assert growths(faults) == {(0,): 400 / 399, (2,): 2, (3,): 8}
    assert [(fault.kind, fault.severity) for fault in faults[1:]] == [
        ("slow_tail", 2),
        ("slow_column", 4),
    ]
    assert growths(slowness.slow_columns(bulk[1:2], tails[1:2], 400, 802)) == {(0,): 2}


def test_a_direction_needs_a_quarter_of_what_a_column_does(rng):
    sample = sample_of(rng.standard_normal((4, 500, 1)))
    size = sample.effective_sizes[0, 0]
    assert not growths(slowness.slow_directions(sample, 3.9 * size))
    assert growths(slowness.slow_directions(sample, 12 * size)) == {(0,): pytest.approx(3)}


@pytest.mark.parametrize(("mean", "refused"), [(0.129, False), (0.131, True)])
def test_hidden_correlation_must_pass_a_tenth_by_three_standard_errors(mean, refused):
    unseen = np.r_[mean + 0.1 * (-1) ** np.arange(100), np.nan]
    assert len(list(slowness.hidden_correlation(unseen))) == 50 * refused


@pytest.mark.parametrize(
    ("ess", "needed", "growth"), [(1110, 3000, 3), (1100, 3000, 0), (9e3, 999, 0)]
)
def test_faint_dimensions_must_flatter_by_a_tenth(ess, needed, growth):
    found = growths(slowness.flattery(ess, 1000, np.array([5]), needed))
    assert found.get((5,), 0) == growth


@pytest.mark.parametrize(
    ("rest", "draws", "stride", "expected"),
    [(12, 96, 1, {(0,): 2}), (13, 96, 1, {}), (1, 99, 2, {(0,): 2}), (1, 100, 2, {(0,): None})],
)
def test_a_chain_is_stuck_after_eight_rests_and_for_good_after_200_draws(
    rng, rest, draws, stride, expected
):
    x = rng.standard_normal((3, draws, 1))
    x[0], x[1, 20 : 20 + rest] = 0.5, 0.25
    faults = list(stuck_chains(Sample(x, np.full(3, draws), stride)))
    assert growths(faults) == expected
    assert all(fault.severity == draws * stride / rest for fault in faults)


@pytest.mark.parametrize(
    ("values", "draws", "stuck"),
    [([0.5, 1.5], 8, True), ([0.5, 1.5], 7, False), ([0, 1], 99, False)],
)
def test_chains_that_all_stand_still_may_be_in_states_that_change_seldom(values, draws, stuck):
    x = np.ones((2, draws, 1)) * np.array(values)[:, None, None]
    assert bool(growths(stuck_chains(sample_of(x)))) == stuck


def test_a_chain_that_ends_where_it_began_is_not_stuck(rng):
    x = rng.standard_normal((2, 100, 1))
    x[0] = np.arange(100)[:, None] == 50
    assert not growths(stuck_chains(sample_of(x)))


def test_rare_events_need_twenty_visits_in_their_family_or_a_quarter_of_the_batches():
    visits, families = np.array([19, 20, 0, 10, 10, 5.0]), np.array([0, 1, 2, 3, 3, 4])
    assert growths(rare_events(visits, families, 500)) == {(0,): 20 / 19, (2,): 20, (5,): 4}
    assert growths(rare_events(visits, families, 24)).keys() == {(2,), (5,)}
    assert growths(rare_events(visits, families, 20)).keys() == {(2,)}


def test_visits_are_the_batches_that_leave_the_usual_value(rng):
    x = np.dstack([np.full((2, 500), 7.0), rng.poisson(3, (2, 500)), rng.random((2, 500))])
    x[0, [3, 4, 250], 0], x[1, 99, 0], x[1, 200, 0] = 1007, 7.001, 7 + 8e-6
    sums = x.reshape(100, 10, 3).sum(axis=1)
    found = count_visits(sample_of(x), np.ptp(x, axis=(0, 1)), sums, np.full(100, 10))
    np.testing.assert_array_equal(found, [3, np.inf, np.nan])


@pytest.mark.parametrize(
    ("values", "discrete"),
    [
        (np.arange(2000) % 499 / 7, True),
        (np.arange(2000) % 500 / 7, False),
        (np.arange(400) % 199, True),
        (np.arange(400) % 200, False),
        (np.arange(2000) // 50, True),
        (np.arange(2000) // 50 / 7, False),
        (np.arange(2000) // 50 % 20 / 7, False),
        (np.arange(2000) // 50 % 19 / 7, True),
    ],
)
def test_discrete_series_have_few_values_that_are_whole_or_recur(values, discrete):
    assert sample_of(values[None, :, None].astype(float)).discrete == [discrete]


@pytest.mark.parametrize("phi", [0, 0.5, 0.99])
def test_thinning_is_undone_as_for_an_autoregression(phi):
    thinned = np.array([(1 + phi**4) / (1 - phi**4)])
    assert _unthinned(thinned, 4) == pytest.approx((1 + phi) / (1 - phi))
    assert _unthinned(1 / thinned, 1) == 1 / thinned


@pytest.mark.parametrize(
    ("values", "changes", "copied"), [(2, 47, False), (2, 48, True), (4, 23, False), (4, 24, True)]
)
def test_a_match_of_few_values_must_be_worth_48_bits(values, changes, copied):
    late = np.minimum(np.arange(400) // 8, changes) % values
    x = np.array([np.r_[np.zeros(400), late], np.r_[np.ones(400), late]])
    assert bool(growths(copied_chains(sample_of(x[..., None])))) == copied


@pytest.mark.parametrize(
    ("apart_until", "noise", "copied"), [(1488, 1e-10, True), (1489, 0, False), (0, 1e-6, False)]
)
def test_copies_share_their_last_512_draws(rng, apart_until, noise, copied):
    x = rng.standard_normal((4, 2000, 1))
    x[3, apart_until:] = x[1, apart_until:] * (1 + noise)
    faults = copied_chains(Sample(x, np.array([999, 2000, 2000, 2000])))
    assert [list(fault.facts["chains"]) for fault in faults] == [[1, 3]] * copied


@pytest.mark.parametrize(
    ("draws", "apart_until", "copied"), [(14, 0, True), (20, 4, True), (20, 5, False)]
)
def test_short_copies_share_their_last_16_draws(rng, draws, apart_until, copied):
    x = rng.standard_normal((1000, draws, 1))
    x[700, apart_until:] = x[3, apart_until:]
    faults = copied_chains(sample_of(x))
    assert [list(fault.facts["chains"]) for fault in faults] == [[3, 700]] * copied


def test_values_that_differ_by_less_than_a_match_allows_are_no_evidence(rng):
    x = np.where(rng.random((4, 2000, 1)) < 0.02, 1, 1e-20 * rng.random((4, 2000, 1)))
    x[:, 0] = 1
    assert not growths(repeated_draws(sample_of(x), x[0]))
    assert not growths(copied_chains(sample_of(x.reshape(400, 20, 1))))


@pytest.mark.parametrize("again", [0, 5, 600, 1001, 2000])
@pytest.mark.parametrize("stride", [1, 4])
@pytest.mark.parametrize("law", ["normal", "sticky", "spike and slab", "coin"])
def test_a_second_run_from_the_same_seed_is_found(rng, again, stride, law):
    x = rng.standard_normal((3, 3000, 2))
    x[..., 0] = np.arange(3000) % 2  # a periodic indicator repeats itself, and is no fault
    if law == "sticky":
        x[..., 1] = x[:, :1000, 1].repeat(3, axis=1)
    if law == "spike and slab":
        x[..., 1] *= (rng.random((3, 3000)) < 0.5) & (np.arange(3000) > 0)
    if law == "coin":
        x[..., 1] = x[..., 1] > 0
    joined = np.hstack([x[:, :1001], x[:, :again]])
    thinned = joined[:, ::stride]
    sample = Sample(thinned, np.array([50, *[thinned.shape[1]] * 2]), stride)
    faults = repeated_draws(sample, joined[1, :1024])
    assert [fault.facts["lag"] for fault in faults] == [1001] * (again > 5)


@pytest.mark.parametrize("period", [2, 3, 7])
def test_a_state_that_nearly_always_cycles_repeats_nothing(rng, period):
    x = (rng.random((4, 5000, 1)) < 0.9995).cumsum(axis=1) % float(period)
    assert not growths(repeated_draws(sample_of(x), x[0, :1024]))


@pytest.mark.parametrize(
    ("lengths", "ess", "expected"),
    [
        ([10] * 100, 709, {(): 1.6}),
        ([10] * 100, 711, {}),
        ([16] * 100, 100, {}),
        ([7] * 100, 5000, {(): 16 / 7}),
        ([2] * 100 + [1000], 100, {}),
    ],
)
def test_short_chains(lengths, ess, expected):
    assert growths(slowness.short_chains(ess, np.array(lengths))) == expected


def with_bfmi(ratio, draws=1000):
    """Energies whose squared changes are `ratio` times their squared deviations, to within 0.1%."""
    return np.tile(np.cos(np.arccos(1 - ratio / 2) * np.arange(draws)), (4, 1))


def sampler_faults(needed=0, **statistics):
    sums = sampler_sums({name: x[..., None] for name, x in statistics.items()}, {})
    return list(sampler.sampler_faults(sums, 0.01, 0.3, needed))


@pytest.mark.parametrize(("ratio", "allowed"), [(1, 40), (0.454, 20), (0.2, 1)])
def test_the_divergences_allowed_fall_with_the_bfmi(ratio, allowed):
    def faults(count):
        diverging = (np.arange(4000) < count).reshape(4, -1)
        return sampler_faults(diverging=diverging, energy=with_bfmi(ratio))

    assert not faults(allowed)
    assert faults(allowed + 1)[0].facts["share"] == (allowed + 1) / 4000
    if ratio == 1:
        by_chance = int(stats.poisson(allowed).isf(0.001))
        assert [faults(by_chance + more)[0].growth for more in (0, 1)] == [2, None]


def test_a_low_bfmi_asks_for_the_ess_of_the_energy():
    phi = 1 - 0.2 / 2
    ess = 4000 * (1 - phi) / (1 + phi)
    assert not sampler_faults(0.98 * ess, energy=with_bfmi(0.2))
    assert sampler_faults(3 * ess, energy=with_bfmi(0.2))[0].growth == pytest.approx(3, 0.01)


@pytest.mark.parametrize("draws", [99, 100])
def test_a_step_has_100_draws_in_which_to_accept(draws):
    assert len(sampler_faults(accepted=np.zeros((2, draws)))) == (draws == 100)


@pytest.mark.parametrize(
    ("shares", "draws", "frozen"),
    [([2 / 7, 6 / 7], 100, [5]), ([2 / 7, 6 / 7], 99, []), ([0, 1], 100, []), ([0, 0.3], 100, [])],
)
def test_a_frozen_element_is_of_a_vector_whose_step_never_accepts_all(shares, draws, frozen):
    sums = sampler_sums({"accepted": np.resize(shares, (2, draws, 1))}, {})
    faults = sampler.frozen_elements(sums, np.array([5, 9]), np.array([7, 3]))
    assert [fault.columns[0] for fault in faults] == frozen


def chains_worth(size, apart, length=8000):
    """Two chains, `apart` standard deviations from each other, each worth `size` draws."""
    stretches = np.repeat((-1.0) ** np.arange(8), length // 8) * np.sqrt(7 / size)
    within = (-1.0) ** np.arange(length) * np.sqrt(1 - 7 / size)
    return (stretches + within + np.array([[0], [apart]]))[..., None]


@pytest.mark.parametrize(
    ("size", "apart", "settled"),
    [(101, 6.1, True), (99, 6.1, False), (999, 5.9, False), (1001, 5.9, True)],
)
def test_chains_have_settled_after_100_draws_apart_or_1000_overlapping(size, apart, settled):
    sample = sample_of(3 * chains_worth(size, apart))
    assert agreement._have_settled(sample, np.array([0])) == [settled]


def test_one_series_that_looks_settled_among_slow_ones_is_not():
    sample = sample_of(np.dstack([chains_worth(size, 7) for size in (500, 99, 99)]))
    assert not agreement._have_settled(sample, np.arange(3)).any()


@pytest.mark.parametrize(("ratio", "suspected"), [(1.9, False), (2.1, True), (1 / 2.1, True)])
@pytest.mark.parametrize("unit", [1, 1e-6])
def test_the_glance_passes_on_a_chain_with_twice_the_variance(ratio, suspected, unit):
    x = np.tile(chains_worth(100, 0, 800)[0], (4, 1, 1))
    x[2] *= np.sqrt(ratio)
    assert (
        may_disagree(sample_of(np.dstack([unit * (x + 1e3), np.ones((4, 800))])), []) == suspected
    )


@pytest.mark.parametrize("factor", [0.97, 1.03])
def test_the_glance_at_the_means_is_a_t_test_at_two_per_cent(factor):
    x = np.tile(chains_worth(100, 0, 800)[0], (4, 1, 1))
    x[2] += factor * stats.t(4 * 7).isf(0.02 / 4 / 2) * np.sqrt(1 / 100 + 1 / 300)
    assert may_disagree(sample_of(np.dstack([x, np.ones((4, 800))])), []) == (factor > 1)


@pytest.mark.parametrize(
    ("lengths", "suspected"),
    [([80], False), ([80, 80], False), ([80, 39], True), ([7, 7], True), ([8, 8], False)],
)
def test_the_glance_passes_on_chains_that_it_cannot_compare(lengths, suspected):
    x = np.tile(np.cos(np.arange(max(lengths)) * np.pi)[:, None], (len(lengths), 1, 2))
    assert may_disagree(Sample(x, np.array(lengths)), []) == suspected


def test_among_very_many_series_a_few_long_batches_are_not_trusted(rng):
    x = ar1(rng, [0.4] * 4000, 4, 1000)
    few, many = (sample_of(x, tested).effective_sizes[1:].min() for tested in (4000, 100_000))
    assert many > few
    slow = sample_of(ar1(rng, [0.97] * 20, 4, 1000), 100_000)
    assert (slow.effective_sizes.min(axis=0) < 400).all()


@pytest.mark.parametrize(
    ("apart", "drift", "growth"), [(2.1, 0.9, None), (1.9, 0.9, 2), (2.1, 1.1, 2)]
)
def test_giving_up_takes_twice_the_critical_value_and_no_drift(monkeypatch, apart, drift, growth):
    tests = agreement._Tests(*np.array([[apart, 0], [0, 0], [1, 1], [drift, 0]]))
    monkeypatch.setattr(agreement, "_tests", lambda sample: tests)
    assert growths(agreement.disagreements(sample_of(chains_worth(500, 7)))) == {(0,): growth}


@pytest.mark.parametrize(("short", "settled"), [(3999, True), (4000, False)])
def test_a_chain_of_half_the_length_must_have_settled_too(short, settled):
    x = np.vstack([3 * chains_worth(500, 7), 30 * np.linspace(0, 1, 8000)[None, :, None]])
    assert agreement._have_settled(Sample(x, np.array([8000, 8000, short])), [0]) == [settled]


@pytest.mark.parametrize("length", [15, 16])
def test_settling_takes_two_draws_a_stretch(length):
    x = ((-1.0) ** np.arange(length) + np.array([[0], [9]]))[..., None]
    assert agreement._have_settled(sample_of(x), [0]) == [length == 16]
