"""sample_until on executors: the same draws, one compilation per worker, and lost workers."""

import multiprocessing
import os
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from distributed import Client

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.sequential.until import sample_until
from tests.pymc_runs import (
    QUIET,
    Walk,
    assert_same_trace,
    plain_model,
    reproducible_compilation,
    sizes,
    smooth_model,
    walk,
)

plain = pytest.fixture(scope="module", name="plain")(plain_model)
exact = pytest.fixture(scope="module", autouse=True)(reproducible_compilation)


@pytest.fixture(scope="module")
def client():
    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", **cluster) as client:
        yield client


class Witness(Walk):
    """Writes down each draw and each time it is unpickled, and kills one worker once."""

    def __init__(self, vars, folder, **_):
        super().__init__(vars)
        self.folder = str(folder)

    def __setstate__(self, state):
        vars(self).update(state)
        self.note("loaded")

    def note(self, what):
        with open(f"{self.folder}/{what}", "a") as file:
            print(os.getpid(), file=file)

    def step(self, point):
        self.note("drawn")
        if self.count == 100:
            try:
                os.mkdir(f"{self.folder}/killed")
            except FileExistsError:
                pass
            else:
                os.kill(os.getpid(), signal.SIGKILL)
        return super().step(point)


def test_dask_gives_the_same_draws(client):
    settings = QUIET | {"model": smooth_model(), "tune": 100, "chains": 3}
    on_dask = sample_until(0.3, executor=client.get_executor(), **settings)
    assert_same_trace(on_dask, sample_until(0.3, nuts_sampler="pymc", cores=1, **settings))


@pytest.mark.parametrize("where", ["dask", "local"])
def test_a_lost_worker_costs_only_the_blocks_in_progress(plain, request, tmp_path, where):
    executor = request.getfixturevalue("client").get_executor() if where == "dask" else None
    with plain:
        step = Witness(plain.free_RVs, tmp_path)
    trace = walk(plain, step=step, executor=executor, cores=2)
    assert (tmp_path / "killed").exists()
    assert_same_trace(trace, walk(plain))
    repeated = len((tmp_path / "drawn").read_text().split()) - 3 * (50 + sizes(trace)[1])
    assert 0 < repeated <= 2 * max(32, (50 + sizes(trace)[1]) // 10)  # a block for each worker
    if where == "dask":
        loaded = (tmp_path / "loaded").read_text().split()
        assert len(loaded) == len(set(loaded))
        assert str(os.getpid()) not in loaded


def test_threads_give_the_same_draws_and_the_executor_stays_open(plain):
    with ThreadPoolExecutor(3) as executor:
        assert_same_trace(walk(plain, executor=executor), walk(plain))
        assert executor.submit(int).result() == 0


def test_an_executor_that_breaks_for_good_keeps_the_draws(plain):
    def die(step):
        if step.count == 150:
            os._exit(1)

    executor = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    with executor, pytest.raises(BrokenExecutor) as caught:
        walk(plain, hook=die, executor=executor)
    assert sizes(caught.value.idata)[1] >= 32


def test_nutpie_takes_no_executor(plain):
    with plain, ThreadPoolExecutor() as executor, pytest.raises(OptionError, match="executor"):
        sample_until(nuts_sampler="nutpie", executor=executor)
