"""Differences that many chains share, of which no single chain's is clear."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import toeplitz

import arviz_mvdiag as mv
from arviz_mvdiag.checks import agreement
from arviz_mvdiag.checks import persistence as module
from arviz_mvdiag.checks.directions import wandering
from arviz_mvdiag.checks.persistence import parted_chains, persistence
from arviz_mvdiag.checks.sample import Sample
from tests.faulty_chains import SHARED, sound
from tests.known_chains import ar1

LABELLED = {"sample_dims": ("chain", "draw")}


def score(first, middle, last, variance=1):
    return persistence(np.stack([first, middle, last], axis=-1)[None], np.full(1, variance), 0.001)[
        0
    ]


@pytest.mark.parametrize("batches", [3, 16, 17])
def test_the_score_is_spearmans_between_the_outer_thirds(rng, batches):
    means = 5 + rng.standard_normal((2, 200, batches)) + 2 * rng.standard_normal((2, 200, 1))
    third = batches // 3
    first, last = means[..., -3 * third : -2 * third].mean(2), means[..., -third:].mean(2)
    z = np.array([stats.spearmanr(*pair)[0] for pair in zip(first, last, strict=True)]) * 199**0.5
    np.testing.assert_allclose(persistence(means, np.ones(2), 0.001), z / stats.norm.isf(0.001))


@pytest.mark.parametrize(("sd", "counts"), [(0.198, False), (0.202, True)])
def test_offsets_count_from_a_tenth_of_a_standard_deviation(rng, sd, counts):
    offsets = 3 + sd * stats.zscore(rng.standard_normal(100))
    assert (score(offsets, offsets + rng.standard_normal(100), offsets, 4) > 1) == counts


@pytest.mark.parametrize(("near", "line"), [(0.64, 0.512), (-0.64, 0.512), (0.2, 0.1)])
@pytest.mark.parametrize("share", [0.99, 1.01])
def test_a_covariance_that_halves_or_falls_like_an_autoregressions_is_fading(
    rng, near, line, share
):
    noise = rng.standard_normal((5000, 3))
    noise = np.linalg.qr(noise - noise.mean(axis=0))[0] * 5000**0.5
    thirds = 2 * np.linalg.cholesky(toeplitz([1, near, share * line])) @ noise.T
    assert (score(*thirds) > 1) == (share > 1)


@pytest.mark.parametrize(("chains", "expected"), [(10, 0), (11, 10**0.5 / 3.0902)])
def test_too_few_chains_cannot_show_it(chains, expected):
    at = np.arange(chains)
    assert score(at, at + at % 2, at) == pytest.approx(expected, 1e-4)


def test_one_long_spell_among_ties_is_no_evidence():
    spell = 5.0 * (np.arange(1000) == 500)
    assert score(spell, spell + np.roll(spell, 1), spell) < 0


def test_only_the_draws_that_all_long_chains_have_are_compared(rng, monkeypatch):
    seen = []
    monkeypatch.setattr(agreement, "persistence", lambda *given: seen.extend(given) or 0)
    lengths, x = np.array([*[64] * 40, 50, 10]), rng.standard_normal((42, 64, 1))
    sample = Sample(x, lengths, tested=5)
    agreement._tests(sample)
    np.testing.assert_allclose(seen[0], sample.grades(256)[0][:, :41, :12] / 4)
    assert (list(seen[1]), seen[2]) == ([0.8, 0.44], 0.001 / 5 / 2)


@pytest.mark.parametrize("fault", SHARED)
@pytest.mark.parametrize(("chains", "draws"), [(256, 128), (1024, 64), (2000, 20)])
def test_many_chains_that_never_meet_are_refused(rng, fault, chains, draws):
    x = SHARED[fault](rng, sound(rng, draws, 5, chains))
    verdict = mv.stopping_rule(x, eps=0.1, **LABELLED)
    assert {"chains_disagree", "spreads_disagree"} & {f.kind for f in verdict.findings}
    with pytest.warns(mv.MixingWarning):
        mv.ess(x, **LABELLED)


@pytest.mark.parametrize(("chains", "draws"), [(48, 200), (128, 100), (600, 20)])
def test_so_are_those_that_part_in_a_direction_spread_over_all_blocks(rng, chains, draws):
    x = rng.standard_normal((chains, draws, 1500), np.float32)
    assert mv.stopping_rule(x, **LABELLED)
    x[::2] += rng.choice([-2, 2], 1500) / 1500**0.5
    assert [f.kind for f in mv.stopping_rule(x, **LABELLED).findings] == ["chains_disagree"]


@pytest.mark.parametrize(("chains", "choosing"), [(100, 25), (1000, 128)])
def test_some_chains_choose_the_direction_and_the_others_test_it(
    rng, monkeypatch, chains, choosing
):
    x, seen = rng.standard_normal((chains, 4, 50)), []
    x[1::2, :, 7] += 5
    x[:, :, 7] -= 2.5
    x[31, :, 7] += 3
    draws = np.ones((chains, 4))
    draws[::2, 3] = 0
    monkeypatch.setattr(module, "persistence", lambda *a: seen.extend(a) or persistence(*a))
    ((fault, direction),) = parted_chains(x, draws, lambda means: wandering(means).T, 2)
    assert (fault.growth, fault.facts, np.abs(direction).argmax()) == (2, {"chains": [31]}, 7)
    assert (seen[0].shape, seen[2]) == ((3, chains - choosing, 3), 0.001 / 2 / 3)


@pytest.mark.parametrize(("chains", "draws", "phi"), [(4000, 20, 0.8), (2000, 100, 0.95)])
def test_short_chains_with_a_few_effective_draws_each_may_stop(rng, chains, draws, phi):
    assert mv.stopping_rule(ar1(rng, [phi] * 3, chains, draws), eps=0.1, **LABELLED)


@pytest.mark.parametrize("fault", SHARED)
@pytest.mark.parametrize("draws", [4, 6, 8])
def test_chains_too_short_to_show_a_fault_do_not_stop(rng, fault, draws):
    assert not mv.stopping_rule(SHARED[fault](rng, sound(rng, draws, 5, 4096)), **LABELLED)


def test_short_chains_of_independent_draws_may(rng):
    assert mv.stopping_rule(rng.standard_normal((2000, 10, 5)), **LABELLED)
