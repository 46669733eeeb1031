import dataclasses
import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arviz_mvdiag as mv
from tests.faulty_chains import FAULTS
from tests.known_chains import two_speeds


def assert_same(found, expected):
    for field in dataclasses.fields(expected):
        value, wanted = getattr(found, field.name), getattr(expected, field.name)
        if field.name == "findings":
            assert len(value) == len(wanted)
            for pair in zip(value, wanted, strict=True):
                assert_same(*pair)
        else:
            assert value == (pytest.approx(wanted, 1e-8) if isinstance(wanted, float) else wanted)


def feed(monitor, data, cuts):
    for start, stop in pairwise(cuts):
        block = {name: values[:, start:stop] for name, values in data.items()}
        yield monitor.update(block), {name: values[:, :stop] for name, values in data.items()}


@given(st.integers(0, 2**32 - 1), st.integers(1, 5), st.lists(st.integers(1, 900), max_size=6))
def test_any_blocks_give_the_verdict_on_all_draws(seed, chains, blocks):
    cuts = np.cumsum([0, 30, *blocks, 1])
    x = two_speeds(3, 0, 0.9, 0.3).sample(np.random.default_rng(seed), chains, cuts[-1])
    data = {"x": 1e6 + x, "copy": x[..., 0], "c": x[..., 0] * 0}
    for verdict, so_far in feed(mv.Monitor(eps=0.2), data, cuts):
        assert_same(verdict, mv.stopping_rule(so_far, eps=0.2))


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_get_the_same_reasons(rng, fault):
    x = FAULTS[fault](rng, 3000, 5)
    *_, (verdict, _) = feed(mv.Monitor(), {"x": x}, [0, 1, 50, 1111, x.shape[1]])
    assert_same(verdict, mv.stopping_rule(x))


@pytest.mark.parametrize(
    "options",
    [{"method": "bm", "batch_size": "sqrt"}, {"quantiles": (0.1, 0.9)}, {"method": "tukey"}],
)
def test_options_that_keep_the_draws(x, options):
    for verdict, so_far in feed(mv.Monitor(**options), {"x": x}, [0, 300, 301, 1000]):
        assert_same(verdict, mv.stopping_rule(so_far, **options))


def test_columns_and_categories_that_start_late(rng):
    dish = rng.choice(["b", "d"], (4, 900))
    dish[:, 200:] = rng.choice(list("abcde"), (4, 700))
    late = rng.standard_normal((4, 900)) * (np.arange(900) > 300)
    data = {"dish": dish, "late": late}
    for verdict, so_far in feed(mv.Monitor(), data, [0, 20, 100, 200, 201, 202, 500, 900]):
        assert_same(verdict, mv.stopping_rule(so_far))


def test_the_first_draws_say_keep_sampling(x):
    monitor = mv.Monitor()
    verdicts = [monitor.update(x[:, k : k + 1]) for k in range(40)]
    assert not any(verdicts)
    assert np.isnan(verdicts[0].ess)
    assert str(verdicts[0]).startswith("Keep sampling")
    assert_same(monitor.verdict, mv.stopping_rule(x[:, :40]))


@pytest.mark.parametrize("seen", [10, 500])
def test_a_rejected_block_changes_nothing(x, seen):
    monitor = mv.Monitor()
    monitor.update(x[:, :seen])
    block = x[:, seen:]
    holed, ragged, huge = block.copy(), block.copy(), block * 1e200
    holed[1, 5, 2], ragged[0, -3:] = np.nan, np.nan
    bad = [holed, ragged, block[:3], block[..., :3], {"y": block}, x]
    for draws in bad + [huge] * (seen > 100):
        with pytest.raises(mv.DrawsError):
            monitor.update(draws)
    assert monitor.update(block[:, :0]) is monitor.verdict
    assert_same(monitor.update(block), mv.stopping_rule(x))


def test_a_sampler_may_reuse_its_buffer(x):
    monitor, buffer = mv.Monitor(), np.empty((4, 10, 4))
    for start in range(0, 200, 10):
        buffer[...] = x[:, start : start + 10]
        monitor.update(buffer)
    assert_same(monitor.verdict, mv.stopping_rule(x[:, :200]))


def test_memory_does_not_grow_with_the_run(rng):
    monitor, sizes = mv.Monitor(), []
    for _ in range(64):
        monitor.update(rng.standard_normal((4, 2048, 5)))
        sizes.append(len(pickle.dumps(monitor)))
    assert sizes[-1] < 1.2 * sizes[0]
