"""The directions in which a fault may hide, and the halves that choose and test them."""

import numpy as np
import pytest

from arviz_mvdiag.checks.directions import MOST_DIRECTIONS, Halves, misshapen, wandering
from arviz_mvdiag.checks.sample import Sample
from tests.test_checks import sample_of


def numbered(lengths):
    """Halves of chains whose draws are their own numbers."""
    draws = np.tile(np.arange(max(lengths), dtype=float)[:, None], (len(lengths), 1, 1))
    return Halves(Sample(draws, np.array(lengths)))


@pytest.mark.parametrize(
    ("chains", "draws", "stretch"), [(4, 1024, 64), (4, 1085, 64), (100, 64, 32), (4, 31, 4)]
)
def test_directions_are_chosen_and_tested_on_draws_that_lie_apart(chains, draws, stretch):
    halves, at = numbered([draws] * chains), np.arange(draws)
    middles = (stretch - 1) / 2 + 2 * stretch * np.arange(draws // (2 * stretch))
    np.testing.assert_allclose(halves.even_means()[0, :, 0], middles)
    tested, odd = halves.odd_sample(np.ones((1, 1)), 7), at[at // stretch % 2 == 1]
    np.testing.assert_array_equal(tested.values[0, :, 0], odd)
    assert (list(tested.lengths), tested.stride, tested.tested) == ([len(odd)] * chains, 1, 7)


def test_a_short_chain_has_only_the_stretches_that_it_reached():
    halves = numbered([1024, 192, 191, 64])
    assert list(np.count_nonzero(halves.even_means(), axis=(1, 2))) == [8, 2, 1, 1]
    assert list(halves.odd_sample(np.ones((1, 1)), 1).lengths) == [512, 64, 64]


@pytest.mark.parametrize(
    ("chains", "dimensions", "compared"),
    [
        (8, 1024, True),
        (64, 2, True),
        (65, 2, False),
        (2, 1024, True),
        (2, 1025, False),
        (1, 2, False),
    ],
)
def test_the_covariances_of_up_to_64_chains_are_compared(rng, chains, dimensions, compared):
    x = rng.standard_normal((chains, 1024, 2))
    grams = Halves(sample_of(x)).even_grams(dimensions)
    assert (grams is not None) == compared
    if chains == 8:
        even = x[0].reshape(4, 256, 2)[:, :128].reshape(-1, 2)
        np.testing.assert_allclose(grams[0], even.T @ even / 512)


def test_steps_lie_within_the_even_stretches_that_a_chain_reached():
    squares = np.tile(np.arange(64.0)[:, None] ** 2, (2, 1, 1))
    firsts = [at for at in [*range(0, 64, 2), *range(0, 18, 2)] if at // 4 % 2 == 0]
    steps = Halves(Sample(squares, np.array([64, 19]))).even_steps()
    assert list(steps[:, 0]) == [2 * at + 1 for at in firsts]
    assert [len(numbered([4] * chains).even_steps()) for chains in (64, 65, 6400)] == [128, 65, 128]


def test_the_even_stretches_end_with_their_chain():
    whole, cut = (list(np.flatnonzero(row)) for row in numbered([16, 10]).is_even())
    assert (whole, cut) == ([0, 1, 2, 3, 8, 9, 10, 11], [0, 1, 2, 3, 8, 9])


def test_the_directions_are_the_faulty_ones(rng):
    means = 0.01 * rng.standard_normal((4, 8, 5))
    means[..., 1] += 3 * np.cos(np.arange(8) * np.pi)
    means[2, :, 3] += 1
    assert list(np.abs(wandering(means)).argmax(axis=0)) == [3, 1, 3]
    covs = np.array([np.eye(3), np.diag([2, 1, 0.2]), 1.1 * np.eye(3)])
    assert list(np.abs(misshapen(covs)).argmax(axis=0)) == [2, 0]


@pytest.mark.parametrize("p", [5, 50])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_stretches_wander_along_their_principal_axes(rng, p, unit):
    means = unit * rng.standard_normal((4, 8, p))
    offsets = means.sum(axis=1)
    furthest = max(offsets, key=np.linalg.norm)
    expected = [*np.linalg.svd(means.reshape(-1, p))[2][1::-1], furthest / np.linalg.norm(furthest)]
    np.testing.assert_allclose(np.abs(np.vecdot(wandering(means).T, expected)), 1)


@pytest.mark.parametrize("p", [5, 50])
def test_stretches_that_differ_along_one_line_give_no_other_direction(rng, p):
    means = np.multiply.outer(rng.standard_normal((4, 8)), np.eye(p)[3])
    np.testing.assert_allclose(np.abs(wandering(means)[3]), [1, 1])


def test_the_narrowest_and_the_widest_axes_may_be_of_different_chains(rng):
    covs = np.array([np.eye(3), np.diag([1, 1, 0.0]), np.diag([1, 2, 1]), 1.1 * np.eye(3)])
    axes = misshapen(covs)
    np.testing.assert_allclose(np.abs(axes), np.eye(3)[:, [2, 1]], atol=1e-6)
    assert np.hstack([wandering(rng.random((4, 8, 3))), axes]).shape[1] == MOST_DIRECTIONS


def test_an_axis_with_a_fifth_more_variance_is_found_by_24_products():
    widest = misshapen(np.array([np.eye(3), np.diag([1, 1, 1.2])]))[:, 1]
    np.testing.assert_allclose(widest / widest[0], np.cos([0, 1, 4]) * [1, 1, 1.2**24], 1e-4)
    assert abs(widest[2]) > 0.999
