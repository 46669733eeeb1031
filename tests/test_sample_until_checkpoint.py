"""Checkpoints: resuming bit for bit, surviving a crash, and refusing what does not fit.

``python -m tests.test_sample_until_checkpoint <folder> <signal>`` is the run that gets killed.
"""

import errno
import hashlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from pytensor.compile.ops import wrap_py

from arviz_mvdiag.diagnostics.stopping import stopping_rule
from arviz_mvdiag.errors import CheckpointError
from arviz_mvdiag.sequential import checkpoint, saved
from arviz_mvdiag.sequential.record import sampling_record
from arviz_mvdiag.sequential.until import sample_until
from tests.pymc_runs import (
    QUIET,
    UNREACHABLE,
    Walk,
    assert_same_trace,
    groups,
    mixed_model,
    plain_model,
    reproducible_compilation,
    sizes,
    smooth_model,
    walk,
)

pytestmark = pytest.mark.filterwarnings("ignore::arviz_mvdiag.errors.RuleNotMetWarning")
plain = pytest.fixture(scope="module", name="plain")(plain_model)
exact = pytest.fixture(scope="module", autouse=True)(reproducible_compilation)

ROOT = Path(__file__).parents[1]
NUTS = QUIET | {"tune": 150, "chains": 2, "discard_tuned_samples": False}
SIGNALLED_AT = {"SIGKILL": 70, "SIGTERM": 200}  # during tuning, and after it


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


def opened(folder):
    with xr.open_datatree(folder / "checkpoint.nc", engine="h5netcdf") as tree:
        return tree.load()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def stop_at(iteration):
    def callback(trace, draw):
        if draw.draw_idx >= iteration:
            raise KeyboardInterrupt

    return callback


def assert_same_run(ours, theirs):
    assert_same_trace(ours, theirs)
    pd.testing.assert_frame_equal(sampling_record(ours).history, sampling_record(theirs).history)


def run_until_signalled(folder, name):
    checkpoint.WORK_PER_SAVE = checkpoint.FIRST_SAVE_SECONDS = 0

    def callback(trace, draw):
        print(draw.chain, flush=True)
        if (draw.chain, draw.draw_idx) == (0, SIGNALLED_AT[name]):
            os.killpg(0, signal.Signals[name])  # a scheduler signals the workers too

    sample_until(0.2, model=smooth_model(), checkpoint=folder, callback=callback, cores=2, **NUTS)


@pytest.fixture(scope="module")
def unbroken():
    return sample_until(0.2, model=smooth_model(), nuts_sampler="pymc", cores=1, **NUTS)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", SIGNALLED_AT)
def test_a_killed_run_resumes_bit_for_bit(folder, unbroken, name):
    command = [sys.executable, "-m", __name__, folder, name]
    child = subprocess.run(command, cwd=ROOT, start_new_session=True, stdout=subprocess.PIPE)
    assert child.returncode == -signal.Signals[name]
    left = opened(folder)
    kept = left["warmup_posterior"].sizes["draw"] + left["posterior"].sizes["draw"]
    if name == "SIGTERM":
        drawn = Counter(map(int, child.stdout.split()))
        chains = saved.decode((folder / "checkpoint.nc").read_bytes()).rows
        assert all(len(rows["values/mu"]) >= drawn[at] for at, rows in enumerate(chains))
        assert sampling_record(left).ended == "interrupted"
    else:
        assert sampling_record(left).ended == "running"
    redrawn = []
    resumed = sample_until(
        0.2,
        model=smooth_model(),
        checkpoint=folder,
        callback=lambda trace, draw: redrawn.append((draw.chain, draw.draw_idx)),
        cores=1,
        **NUTS,
    )
    assert_same_run(resumed, unbroken)
    assert min(at for _, at in redrawn) == kept
    assert (0, 0) not in redrawn


class Hoarder(Walk):
    """Keeps its tuning in every kind of place that a checkpoint can hold."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.recent = deque([0.0], maxlen=3)
        self.shift = pytensor.shared(0.0)
        self.legacy = np.random.RandomState(0)
        self.table = {(1, "a"): np.asfortranarray(np.eye(2, 3)), "seen": set()}
        self.table["itself"] = self.alias = self.table

    def move(self, x):
        self.recent.append(self.legacy.normal())
        self.shift.set_value(self.shift.get_value() / 2 + self.recent[0])
        self.table["seen"] ^= {self.count % 7}
        assert self.alias is self.table is self.table["itself"]
        assert np.isfortran(self.table[1, "a"])
        return self.rng.normal(self.shift.get_value() + len(self.table["seen"]), size=x.shape)


@pytest.mark.parametrize(
    ("build", "step", "settings"),
    [
        (smooth_model, None, {"init": "jitter+adapt_diag_grad", "target_accept": 0.5}),
        (smooth_model, None, {"init": "adapt_full"}),
        (mixed_model, None, {}),
        (plain_model, pm.DEMetropolisZ, {}),
        (plain_model, lambda: Hoarder(pm.modelcontext(None).free_RVs), {}),
    ],
    ids=["nuts-grad", "nuts-full", "compound", "demetropolisz", "custom"],
)
def test_every_kind_of_step_resumes_bit_for_bit(folder, build, step, settings):
    with build():
        settings = NUTS | settings | {"step": step and step(), "cores": 1, "max_draws": 150}
        expected = sample_until(nuts_sampler="pymc", **settings)
        for iteration in (60, 220):
            sample_until(checkpoint=folder, callback=stop_at(iteration), **settings)
        assert_same_run(sample_until(checkpoint=folder, **settings), expected)


def test_draws_of_a_block_that_was_cut_short_are_kept(plain, folder):
    presses = [signal.SIGINT]

    def press(step):
        if step.count == 100 and presses:
            signal.raise_signal(presses.pop())

    walk(plain, hook=press, chains=1, checkpoint=folder)
    assert sizes(opened(folder)) == (1, 49)
    assert_same_run(walk(plain, hook=press, chains=1, checkpoint=folder), walk(plain, chains=1))


def test_a_program_with_its_own_sigterm_handler_has_it_called_after_the_save(plain, folder):
    lengths = []

    def press(step):
        if step.count == 100:
            signal.raise_signal(signal.SIGTERM)

    previous = signal.signal(signal.SIGTERM, lambda *_: lengths.append(sizes(opened(folder))))
    try:
        trace = walk(plain, hook=press, chains=1, checkpoint=folder)
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert lengths == [sizes(trace)] == [(1, 49)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"eps": 0.3}, {"eps": 0.05}),
        # The first quantity is as good as independent, and the others are not.
        ({"eps": 0.1, "transform": lambda d: np.sin(1e6 * d["z"])}, {"eps": 0.1, "quantiles": 0.5}),
        ({"eps": 0.1, "max_draws": 100}, {"eps": 0.1}),
    ],
    ids=["eps", "quantities", "max_draws"],
)
def test_asking_for_more_extends_the_same_chains(plain, folder, first, second):
    steps = []

    def count(_):
        steps.append(1)

    short = walk(plain, hook=count, checkpoint=folder, **first)
    long = walk(plain, hook=count, checkpoint=folder, **second)
    assert sizes(long)[1] > sizes(short)[1]
    assert len(steps) == 3 * (50 + sizes(long)[1])
    assert_same_run(long, walk(plain, **second))


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {}), ({}, {"eps": 0.5}), ({}, {"max_draws": 40}), ({"eps": 0.01, "max_draws": 2001}, {})],
)
def test_no_sampling_when_the_rule_already_holds(plain, folder, first, second):
    before = walk(plain, checkpoint=folder, **first)
    after = walk(plain, checkpoint=folder, callback=pytest.fail, **second)
    assert_same_trace(after, before)
    assert sampling_record(after).ended == "rule_met"


def test_chains_and_seed_can_be_left_to_the_checkpoint(plain, folder):
    walk(plain, checkpoint=folder, max_draws=40)
    resumed = walk(plain, checkpoint=folder, chains=None, random_seed=None, cores=2)
    assert_same_run(resumed, walk(plain))


def test_nutpie_tunes_again_and_says_so(folder):
    settings = NUTS | {"model": smooth_model(), "nuts_sampler": "nutpie", "checkpoint": folder}
    short = sample_until(UNREACHABLE, max_draws=100, **settings)
    long = sample_until(0.2, **settings)
    assert (sampling_record(short).retuned, sampling_record(long).retuned) == ((), (100,))
    for name, group in groups(short).items():
        head = {dim: slice(size) for dim, size in group.sizes.items()}
        xr.testing.assert_equal(groups(long)[name].isel(head), group)
    assert not long["sample_stats"]["tuning"].any()
    mu = long["posterior"]["mu"]
    assert not np.isin(mu[:, 100:], mu[:, :100]).any()
    assert sampling_record(sample_until(0.2, **settings)).retuned == (100,)


def test_the_draws_open_while_the_run_goes_on(plain, folder, monkeypatch):
    for pace in ("WORK_PER_SAVE", "FIRST_SAVE_SECONDS"):
        monkeypatch.setattr(checkpoint, pace, 0)
    looks = []

    def look(trace, draw):
        if (draw.chain, draw.draw_idx) == (0, 200):
            looks.append(az.from_netcdf(str(folder / "checkpoint.nc")))

    trace = walk(plain, UNREACHABLE, max_draws=250, chains=2, checkpoint=folder, callback=look)
    (early,) = looks
    draws = sizes(early)[1]
    assert 100 < draws < 250
    whole = groups(trace)["posterior"]
    xr.testing.assert_equal(groups(early)["posterior"], whole.isel(draw=slice(draws)))
    assert stopping_rule(early).draws == draws


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_leaves_the_last_save_and_returns_the_draws(plain, folder):
    walk(plain, checkpoint=folder, max_draws=40)
    before = contents(folder)
    (folder / "checkpoint.nc.partial").symlink_to("/dev/full")
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)) as caught:
        walk(plain, checkpoint=folder)
    assert sizes(caught.value.idata)[1] >= 40
    assert sizes(opened(folder))[1] >= 40
    assert contents(folder).keys() == before.keys()
    assert_same_run(walk(plain, checkpoint=folder), walk(plain))


def test_half_a_save_is_ignored(plain, folder):
    walk(plain, checkpoint=folder, max_draws=40)
    (folder / "checkpoint.nc.partial").write_bytes(contents(folder)["checkpoint.nc"][:999])
    assert_same_run(walk(plain, checkpoint=folder), walk(plain))


def test_labels_that_netcdf_lacks_do_not_stop_a_save(folder):
    days = pd.date_range("2020", periods=2, tz="UTC")
    with pm.Model(coords={"mixed": [1, "one"], "day": days}) as model:
        pm.Normal("x", dims=("mixed", "day"))
    walk(model, checkpoint=folder, max_draws=40)
    assert_same_run(walk(model, checkpoint=folder, max_draws=80), walk(model, max_draws=80))


def regression(scale=1.0, y=0.5, x=1.0, z=1.0, cap=50.0, shift=0.0, label="a", extra=False):
    with pm.Model(coords={"unit": [label, "b"]}) as model:
        beta = pm.Normal("beta", 0, scale)
        mean = beta * np.array([x, 2.0]) + pm.Data("z", [z, 0.0], dims="unit")
        pm.Normal("y", mean, observed=[y, 1.0], dims="unit")
        pm.Potential("cap", pt.switch(beta < cap, 0, -np.inf))
        pm.Potential(
            "box", wrap_py([pt.dscalar], [pt.dscalar])(lambda b: np.array(b * shift))(beta)
        )
        if extra:
            pm.Deterministic("twice", 2 * beta)
    return model


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    walk(regression(), checkpoint=folder, max_draws=40)
    return folder


@pytest.fixture
def copy(finished, folder):
    return shutil.copytree(finished, folder)


def assert_refused(folder, match, model=None, **settings):
    before = contents(folder)
    with pytest.raises(CheckpointError, match=match):
        walk(model or regression(), checkpoint=folder, **settings)
    assert contents(folder) == before


def test_the_same_model_built_again_is_accepted(copy):
    assert sizes(walk(regression(), checkpoint=copy, max_draws=50)) == (3, 50)


@pytest.mark.parametrize(
    ("change", "match"),
    [
        ({"scale": 1.0001}, "model"),
        ({"x": 1.0001}, "model"),
        ({"cap": 40.0}, "model"),
        ({"shift": 0.001}, "model"),
        ({"extra": True}, "model"),
        ({"y": 0.5001}, "the data"),
        ({"z": 1.0001}, "the data"),
        ({"label": "c"}, "coords"),
    ],
    ids=str,
)
def test_another_model_is_refused(copy, change, match):
    assert_refused(copy, match, regression(**change))


@pytest.mark.parametrize(
    ("change", "match"),
    [
        ({"tune": 51}, "tune"),
        ({"chains": 2}, "chains"),
        ({"random_seed": 2}, "random_seed"),
        ({"initvals": {"beta": 1.0}}, "initvals"),
        ({"kind": Hoarder}, "step"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_settings_are_refused(copy, change, match):
    assert_refused(copy, match, **change)


def test_other_settings_of_pymcs_samplers_are_refused(plain, folder):
    settings = QUIET | {"model": plain, "tune": 10, "cores": 1, "max_draws": 10}
    sample_until(checkpoint=folder / "nuts", target_accept=0.9, **settings)
    with pytest.raises(CheckpointError, match="target_accept"):
        sample_until(checkpoint=folder / "nuts", target_accept=0.95, **settings)
    sample_until(checkpoint=folder / "slice", step=pm.Slice(model=plain), **settings)
    with pytest.raises(CheckpointError, match="step"):
        sample_until(checkpoint=folder / "slice", step=pm.Slice(w=2, model=plain), **settings)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: b"",
        lambda file: file[: len(file) // 2],
        lambda file: file[:5000] + bytes([file[5000] ^ 1]) + file[5001:],
    ],
    ids=["empty", "cut", "one-bit"],
)
def test_a_damaged_file_is_refused(copy, damage):
    (copy / "checkpoint.nc").write_bytes(damage(contents(copy)["checkpoint.nc"]))
    assert_refused(copy, "damaged")


def test_a_folder_that_holds_something_else_is_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert_refused(tmp_path, "something else")
    with pytest.raises(CheckpointError, match="something else"):
        walk(regression(), checkpoint=tmp_path / "thesis.tex")


def test_a_later_format_is_refused(folder, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(saved, "FORMAT", saved.FORMAT + 1)
        walk(regression(), checkpoint=folder, max_draws=1)
    assert_refused(folder, "upgrade")


def test_a_second_writer_is_refused(folder):
    refusals = []

    def intrude(trace, draw):
        if (draw.chain, draw.draw_idx) == (0, 0):
            with ThreadPoolExecutor() as other:
                refusals.append(other.submit(assert_refused, folder, "another run").result())

    walk(regression(), checkpoint=folder, max_draws=40, callback=intrude)
    assert len(refusals) == 1


def test_a_writer_that_was_overtaken_is_refused(copy):
    model = regression()

    def overtake(draws):  # the rehearsal comes between reading the folder and locking it
        walk(model, checkpoint=copy, max_draws=60)
        return draws

    with pytest.raises(CheckpointError, match="another run"):
        walk(model, checkpoint=copy, transform=overtake)
    assert sizes(opened(copy)) == (3, 60)


def test_a_state_that_no_longer_fits_leaves_the_draws_whole(plain, folder, monkeypatch):
    settings = NUTS | {"model": plain, "cores": 1, "checkpoint": folder}
    trace = sample_until(max_draws=40, **settings)
    monkeypatch.setattr(pm, "__version__", "99.0")
    assert sizes(sample_until(max_draws=40, **settings)) == (2, 40)
    build = pm.NUTS.__init__

    def build_with_more_state(self, *args, **kwargs):
        build(self, *args, **kwargs)
        self.novelty = 0

    monkeypatch.setattr(pm.NUTS, "__init__", build_with_more_state)
    with pytest.raises(CheckpointError, match="no longer fits"):
        sample_until(**settings)
    for name in ("posterior", "sample_stats", "warmup_posterior"):
        xr.testing.assert_equal(groups(opened(folder))[name], groups(trace)[name])


def test_a_step_that_needs_a_pickle_runs_but_cannot_be_saved(plain, folder):
    class Tally(Walk):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.memory = defaultdict(float)

    assert_same_trace(walk(plain, kind=Tally), walk(plain))
    with pytest.raises(CheckpointError, match="pickle"):
        walk(plain, kind=Tally, checkpoint=folder, hook=pytest.fail)


def test_format_1_opens_and_resumes_without_unpickling(plain, folder, monkeypatch):
    """The fixture is `walk(plain_model(), max_draws=40, checkpoint=...)`."""
    folder.mkdir()
    shutil.copy(ROOT / "tests/fixtures/checkpoint_format_1.nc", folder / "checkpoint.nc")
    file = contents(folder)["checkpoint.nc"]
    assert hashlib.sha256(file[:-32]).digest() == file[-32:]
    assert opened(folder)["resume"].attrs["format"] == 1
    with monkeypatch.context() as patch:
        for name in ("load", "loads", "Unpickler"):
            patch.setattr(pickle, name, None)
        checkpoint.Checkpoint(folder)
    resumed = walk(plain, checkpoint=folder, max_draws=80)
    # Not to the last bit: the fixture may come from another kind of processor.
    xr.testing.assert_allclose(
        groups(resumed)["posterior"], groups(walk(plain, max_draws=80))["posterior"], rtol=1e-12
    )


if __name__ == "__main__":
    run_until_signalled(*sys.argv[1:])
