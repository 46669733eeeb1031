"""Offsets and trends that are spread over many dimensions."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import arviz_mvdiag as mv
from arviz_mvdiag.checks.alignment import aligned, is_worth_testing, stretch_means
from arviz_mvdiag.checks.sample import Sample
from tests.faulty_chains import FAULTS, FIRST, hidden, sound


def plain_score(means, tested):
    chains, count, _ = means.shape
    places, centred = list(np.ndindex(chains, count)), means - means.mean(axis=(0, 1))
    units = centred / np.linalg.norm(centred, axis=2, keepdims=True)
    pairs = [(a, b) for a, b in permutations(places, 2) if a[0] != b[0] or abs(a[1] - b[1]) > 1]
    cosines = np.array([units[a] @ units[b] for a, b in pairs])
    h = dict(zip(pairs, cosines - cosines.mean(), strict=True))
    triples = sum(h[a, b] * h.get((b, c), 0) * h.get((c, a), 0) for a, b in pairs for c in places)
    variance, third = cosines.var(), triples / len(pairs) / (len(places) - 2)
    law = stats.chi2(np.clip(variance**3 / max(third, 1e-9) ** 2, 1, 1 / variance))
    each_chain = np.eye(chains)[..., None] * np.ones(count)
    trends = [np.tile(w, (chains, 1)) for w in (np.arange(count), *np.eye(count)[[0, -1]])]
    contrasts = [*trends, *(each_chain if chains > 1 else [])]

    def z(w):
        products = np.array([w[a] * w[b] for a, b in pairs])
        return products @ list(h.values()) / np.sqrt(2 * variance * products @ products)

    critical = (law.isf(0.001 / tested / len(contrasts)) - law.mean()) / law.std()
    return max(z(w - w.mean()) for w in contrasts) / critical


@pytest.mark.parametrize(("chains", "p", "size"), [(4, 40, 6), (4, 3000, 25), (1, 40, 8)])
def test_the_score(rng, chains, p, size):
    means = rng.standard_normal((chains, 32 // chains, p)) + 5
    means[-1, :, 7] += size * (np.linspace(-1, 1, 32) if chains == 1 else 1)
    ((fault, direction),) = aligned(means, 3)
    assert fault.severity == pytest.approx(plain_score(means, 3))
    assert (fault.kind, fault.facts) == (
        ("drift", {}) if chains == 1 else ("chains_disagree", {"chains": [3]})
    )
    assert direction.argmax() == 7


def test_it_is_a_fault_from_a_score_of_one(rng):
    noise = rng.standard_normal((4, 6, 50))
    runs = [noise + size * FIRST[..., None] for size in np.linspace(0.3, 0.9, 13)]
    refused = [bool(list(aligned(means, 1))) for means in runs]
    assert refused == [plain_score(means, 1) > 1 for means in runs]
    assert 0 < sum(refused) < len(runs)


@pytest.mark.parametrize("scales", [np.ones(200), np.r_[6, np.ones(49)], 0.8 ** np.arange(40)])
def test_sound_means_are_seldom_refused_whatever_their_shape(rng, scales):
    runs = (scales * rng.standard_t(4, (4, 16, len(scales))) for _ in range(1000))
    assert sum(bool(list(aligned(means, 1))) for means in runs) <= 5


def test_stretches_cover_the_long_chains():
    values = np.tile(np.arange(1000.0)[:, None], (5, 1, 1)) + 1000 * np.arange(5)[:, None, None]
    means = stretch_means(Sample(values, np.array([1000, 499, 1000, 630, 700])))
    np.testing.assert_allclose(means[1, :, 0], 2019.5 + 40 * np.arange(15))


@pytest.mark.parametrize(
    ("chains", "draws", "p", "tested"),
    [(16, 4, 32, True), (4, 3, 32, False), (4, 99, 31, False)],
)
def test_what_it_needs(chains, draws, p, tested):
    assert is_worth_testing(Sample(np.empty(0), np.full(chains, draws)), p) == tested


@pytest.mark.parametrize(
    "name", ["one chain 1 sd off", "one chain 3 times wider", "one chain stuck at the mean"]
)
def test_a_faulty_direction_among_hundreds(rng, name):
    x = hidden(FAULTS[name](rng, 1000, 400), rng)
    verdict = mv.stopping_rule([x[1, :50, ::-1], x[1], x[0], x[2], x[3]], eps=0.15)
    assert any("chain 2" in reason for reason in verdict.reasons)


def test_an_offset_spread_over_all_blocks(rng):
    x = sound(rng, 1000, 4000)
    assert mv.stopping_rule(x, eps=0.1)
    offsets = rng.choice([-0.02, 0.02], 4000)  # of both signs, or the total would show them
    (finding,) = mv.stopping_rule(x + offsets * FIRST[::-1, None], eps=0.1).findings
    assert "chain 3 lies furthest" in finding.message


@pytest.mark.parametrize(("chains", "draws"), [(4, 1000), (32, 200), (100, 80)])
def test_warm_up_in_a_hidden_direction(rng, chains, draws):
    x = sound(rng, draws, 450, chains)
    options = {"eps": 0.1, "sample_dims": ("chain", "draw")}
    assert mv.stopping_rule(hidden(x, rng), **options)
    x[..., 0] += 8 * np.exp(-30 * np.arange(draws) / draws)
    verdict = mv.stopping_rule(hidden(x, rng), **options)
    assert "drift" in {finding.kind for finding in verdict.findings}


@pytest.mark.parametrize("chains", [64, 65])
def test_up_to_64_chains_are_tested_one_by_one(rng, chains):
    means = rng.standard_normal((chains, 4, 100))
    means[40] += 2
    assert [fault.facts for fault, _ in aligned(means, 1)] == [{"chains": [40]}] * (chains == 64)
