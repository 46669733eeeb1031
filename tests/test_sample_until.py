"""sample_until against pm.sample, and what it does when a run cannot finish."""

import json
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from pymc.step_methods.compound import Competence
from pytensor.raise_op import Assert

from arviz_mvdiag.diagnostics.stopping import stopping_rule
from arviz_mvdiag.errors import DrawsError, OptionError, RuleNotMetWarning
from arviz_mvdiag.sequential.record import sampling_record
from arviz_mvdiag.sequential.until import sample_until
from tests.benchmarks.zoo import models
from tests.pymc_runs import (
    QUIET,
    UNREACHABLE,
    Walk,
    assert_same_trace,
    groups,
    mixed_model,
    plain_model,
    sizes,
    smooth_model,
    walk,
)

PYMC_6 = not pm.__version__.startswith("5.")
EVERYTHING = {"include_transformed": True, "log_likelihood": True, "log_prior": True}

plain = pytest.fixture(scope="module", name="plain")(plain_model)
smooth = pytest.fixture(scope="module", name="smooth")(smooth_model)
mixed = pytest.fixture(scope="module", name="mixed")(mixed_model)


@pytest.fixture(autouse=True)
def nothing_left_behind():
    before = multiprocessing.active_children()
    yield
    assert set(multiprocessing.active_children()) <= set(before)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


class TwoModes(Walk):
    def move(self, x):
        return 10 * np.sign(x) + self.rng.standard_normal(x.shape)


class Frozen(Walk):
    def move(self, x):
        return x


class Wander(Walk):
    def move(self, x):
        return x + self.rng.standard_normal(x.shape)


class SharedNoise(Walk):
    def move(self, x):
        return np.random.default_rng(self.count).standard_normal(x.shape)


@pytest.mark.parametrize(
    ("name", "step", "settings"),
    [
        ("smooth", None, {"nuts_sampler": "pymc", "cores": 2, "discard_tuned_samples": False}),
        ("smooth", None, {"nuts_sampler": "nutpie", "cores": 1, "target_accept": 0.9}),
        (
            "smooth",
            None,
            {"cores": 1, "tune": None if PYMC_6 else 1000, "discard_tuned_samples": False},
        ),
        ("smooth", None, {"init": "jitter+adapt_full", "cores": 2, "idata_kwargs": EVERYTHING}),
        ("smooth", pm.Slice, {"cores": 1, "initvals": {"sigma": 2.0}}),
        ("plain", pm.DEMetropolisZ, {"cores": 2}),
        ("mixed", None, {"cores": 1}),  # NUTS, Metropolis and Gibbs together
    ],
    ids=["nuts", "nutpie", "default", "full", "slice", "demetropolisz", "compound"],
)
def test_equals_one_pm_sample_of_the_final_length(request, name, step, settings):
    with request.getfixturevalue(name) as model:
        settings = QUIET | {"tune": 150, "chains": 3, "step": step and step()} | settings
        ours = sample_until(0.25, **settings)
        theirs = pm.sample(sizes(ours)[1], **settings)
    assert_same_trace(ours, theirs)
    record = sampling_record(ours)
    assert record.ended == "rule_met"
    assert len(record.history) > 1
    free = [variable.name for variable in model.free_RVs]
    assert record.verdict.ess == pytest.approx(stopping_rule(theirs, var_names=free).ess)
    assert stopping_rule(theirs, eps=0.25, var_names=free).stop


def test_cores_change_nothing_even_for_undeclared_tuning(plain):
    runs = [walk(plain, cores=1), walk(plain, cores=2), walk(plain, cores=8)]
    with plain:
        step = Walk(plain.free_RVs)
        expected = pm.sample(sizes(runs[0])[1], step=step, tune=50, chains=3, cores=3, **QUIET)
    for run in runs:
        assert_same_trace(run, expected)


def test_spawned_workers(plain):
    spawned = walk(plain, chains=2, cores=2, mp_ctx="spawn")
    assert_same_trace(spawned, walk(plain, chains=2))


def test_chains_run_at_the_same_time(plain):
    barrier = multiprocessing.get_context("fork").Barrier(2)

    def meet(step):
        if step.count == 1:
            barrier.wait(30)

    assert sampling_record(walk(plain, hook=meet, chains=2, cores=2, mp_ctx="fork"))


def test_no_draw_is_made_twice_or_wasted(plain):
    calls = []
    trace = walk(plain, hook=lambda step: calls.append(step.tune))
    assert (calls.count(True), calls.count(False)) == (3 * 50, 3 * sizes(trace)[1])


@pytest.mark.parametrize(
    ("options", "p"),
    [
        ({"var_names": ["square"]}, 2),
        ({"var_names": ["x"], "coords": {"side": ["left"]}}, 1),
        ({"transform": lambda d: {"gap": d["x"].sel(side="left") - d["z"]}}, 1),
        ({"transform": lambda d: {"k": (d["x"] > 0).sum("side")}, "categorical": ["k"]}, 2),
        ({"var_names": ["z"], "quantiles": [0.1, 0.9]}, 3),
    ],
)
def test_chosen_quantities_decide_and_the_trace_keeps_all(plain, options, p):
    trace = walk(plain, **options)
    verdict = sampling_record(trace).verdict
    assert verdict.p == p
    assert verdict.stop
    assert verdict.ess == pytest.approx(stopping_rule(trace, eps=0.2, **options).ess)
    assert set(trace["posterior"].data_vars) == {"x", "z", "square"}


def test_record_survives_netcdf(plain, tmp_path):
    trace = walk(plain)
    trace.to_netcdf(str(tmp_path / "trace.nc"))
    before = sampling_record(trace)
    after = sampling_record(az.from_netcdf(str(tmp_path / "trace.nc")))
    assert after.verdict == before.verdict == stopping_rule(trace, eps=0.2, var_names=["x", "z"])
    assert after.history.equals(sampling_record(trace["posterior"]).history)
    assert after.history["stop"].tolist() == [False] * (len(after.history) - 1) + [True]
    assert after.history["draws"].iloc[-1] == after.draws == sizes(trace)[1]
    with pytest.raises(DrawsError, match="no record"):
        sampling_record(xr.Dataset())


def test_divergences_are_reported(smooth, caplog):
    settings = {"nuts_sampler": "pymc", "tune": 100, "chains": 2, "cores": 1, "max_draws": 90}
    with smooth, pytest.warns(RuleNotMetWarning), caplog.at_level(logging.ERROR, "pymc"):
        trace = sample_until(target_accept=0.1, progressbar=False, random_seed=1, **settings)
    assert f"{int(trace['sample_stats']['diverging'].sum())} divergences" in caplog.text


@pytest.mark.parametrize("max_draws", [2, 700])
def test_max_draws(plain, max_draws):
    with pytest.warns(RuleNotMetWarning, match="max_draws") as caught:
        trace = walk(plain, UNREACHABLE, max_draws=max_draws)
    assert sizes(trace) == (3, max_draws)
    assert not sampling_record(trace)
    assert caught.pop(RuleNotMetWarning).filename == walk.__code__.co_filename


def test_max_seconds(plain, monkeypatch):
    steps = []  # the clock: a second for each
    clock = SimpleNamespace(monotonic=lambda: len(steps))
    for module in ("run", "chain"):
        monkeypatch.setattr(f"arviz_mvdiag.sequential.{module}.time", clock)
    with pytest.warns(RuleNotMetWarning, match="max_seconds"):
        trace = walk(plain, UNREACHABLE, hook=lambda _: steps.append(1), max_seconds=3 * 400)
    record = sampling_record(trace)
    assert sizes(trace) == (3, record.verdict.draws)
    assert 300 < record.draws <= 350


def test_time_can_run_out_during_tuning(plain):
    with pytest.warns(RuleNotMetWarning, match="max_seconds"):
        trace = walk(plain, hook=lambda _: time.sleep(600), cores=2, max_seconds=0.1)
    assert sizes(trace) == (3, 0)


@pytest.mark.parametrize(
    "settings",
    [{"kind": TwoModes, "initvals": [{"z": -1.0}, {"z": 1.0}]}, {"kind": Frozen}],
    ids=["modes", "stuck"],
)
def test_hopeless_chains_end_early(plain, settings):
    with pytest.warns(RuleNotMetWarning, match="not mixing"):
        trace = walk(plain, chains=2, **settings)
    assert sampling_record(trace).ended == "not_mixing"
    assert sizes(trace)[1] < 20_000


def test_a_parameter_that_wanders_for_ever_ends_the_run(plain):
    with pytest.warns(RuleNotMetWarning, match="not mixing"):
        walk(plain, kind=Wander, chains=2, max_draws=200_000)


@pytest.mark.parametrize(("kind", "reason"), [(Frozen, "never moved"), (SharedNoise, "same draws")])
def test_a_broken_step_is_never_told_to_stop(plain, kind, reason):
    with plain:
        step = [Walk([plain["x"]]), kind([plain["z"]])]
    with pytest.warns(RuleNotMetWarning, match=reason):
        trace = walk(plain, step=step, max_draws=1000)
    assert not sampling_record(trace)


@pytest.mark.parametrize("cores", [1, 2])
def test_ctrl_c_returns_every_chain(plain, cores):
    parent = os.getpid()

    def press(step):
        if step.count == 450:
            for process in {os.getpid(), parent}:  # a terminal signals the workers too
                os.kill(process, signal.SIGINT)

    with pytest.warns(RuleNotMetWarning, match="interrupted"):
        trace = walk(plain, UNREACHABLE, hook=press, cores=cores)
    chains, draws = sizes(trace)
    assert chains == 3
    assert draws >= 128  # the last check before the signal
    assert sampling_record(trace).verdict.draws == draws
    with pytest.warns(RuleNotMetWarning):
        assert_same_trace(trace, walk(plain, UNREACHABLE, max_draws=draws))


def test_ctrl_c_and_divergences_with_nutpie(smooth, caplog):
    pressed = []

    def press(draws):
        if draws.sizes["draw"] > 200 and not pressed:
            pressed.append(draws.sizes["draw"])
            signal.raise_signal(signal.SIGINT)
        return draws[["mu"]]

    settings = {"nuts_sampler": "nutpie", "chains": 3, "cores": 1, "max_draws": 10**12}
    settings |= {"target_accept": 0.1, "compute_convergence_checks": True}
    with smooth, pytest.warns(RuleNotMetWarning, match="interrupted"):
        trace = sample_until(UNREACHABLE, transform=press, **QUIET | settings)
    assert f"{int(trace['sample_stats']['diverging'].sum())} divergences" in caplog.text
    assert sizes(trace)[0] == 3
    assert sizes(trace)[1] >= pressed[0]
    assert np.isfinite(trace["posterior"]["mu"]).all()


def test_callback_sees_draws_and_can_interrupt(plain):
    def callback(trace, draw):
        assert trace.point(draw.draw_idx)["z"] == draw.point["z"]
        if draw.draw_idx == 250:
            raise KeyboardInterrupt

    with pytest.warns(RuleNotMetWarning, match="interrupted"):
        assert 128 <= sizes(walk(plain, UNREACHABLE, callback=callback))[1] <= 201


@pytest.mark.parametrize("cores", [1, 2])
def test_an_error_in_a_step_keeps_every_draw_before_it(plain, cores):
    def fail(step):
        if step.count == 50 + 301:
            raise ZeroDivisionError("broken step")

    with pytest.raises(ZeroDivisionError, match="broken step") as caught:
        walk(plain, UNREACHABLE, hook=fail, cores=cores)
    assert sizes(caught.value.idata) == (3, 300)
    assert sampling_record(caught.value.idata).ended == "error"


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_error_in_nutpie_keeps_the_draws():
    with pm.Model():
        x = pm.Normal("x")
        pm.Deterministic("checked", Assert("too large")(x, x < 4.5))
        with pytest.raises(RuntimeError) as caught:
            sample_until(UNREACHABLE, nuts_sampler="nutpie", tune=50, chains=2, **QUIET)
    posterior = caught.value.idata["posterior"]
    assert posterior.sizes["draw"] > 0
    assert (posterior["checked"] == posterior["x"]).all()


def test_a_worker_that_dies_keeps_the_draws(plain):
    with pytest.raises(RuntimeError, match=r"EXIT\(7\)") as caught:
        walk(plain, UNREACHABLE, hook=lambda step: step.count == 400 and os._exit(7), cores=2)
    assert sizes(caught.value.idata)[1] >= 128


def test_an_error_in_transform_keeps_the_draws(plain):
    def transform(draws):
        if draws.sizes["draw"] > 200:
            raise LookupError("broken transform")
        return draws

    with pytest.raises(LookupError, match="broken transform") as caught:
        walk(plain, UNREACHABLE, transform=transform, cores=2)
    assert sizes(caught.value.idata)[1] > 200


@pytest.mark.filterwarnings("error::arviz_mvdiag.errors.RuleNotMetWarning")
def test_a_warning_made_an_error_keeps_the_draws(plain):
    with pytest.raises(RuleNotMetWarning) as caught:
        walk(plain, max_draws=40)
    assert sizes(caught.value.idata) == (3, 40)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"eps": -1}, OptionError),
        ({"alpha": 2}, OptionError),
        ({"method": "guess"}, OptionError),
        ({"quantiles": [1.5]}, OptionError),
        ({"max_draws": 0}, OptionError),
        ({"max_seconds": float("nan")}, OptionError),
        ({"atol": {"nope": 1}}, KeyError),
        ({"min_column_ess": -1}, OptionError),
        ({"tune": -1}, OptionError),
        ({"chains": 0}, OptionError),
        ({"checkpoint": 3}, OptionError),
        ({"executor": "dask"}, OptionError),
        ({"nuts_sampler": "nutpie"}, OptionError),  # with a step
        ({"draws": 500}, OptionError),
        ({"max_drawz": 500}, OptionError),
        ({"group": "prior"}, OptionError),
        ({"nuts_sampler": "numpyro"}, OptionError),
        ({"return_inferencedata": False}, OptionError),
        ({"var_names": ["nope"]}, KeyError),
        ({"categorical": ["nope"]}, KeyError),
        ({"transform": lambda draws: draws["nope"]}, KeyError),
        ({"var_names": ["~x", "~z", "~square"]}, DrawsError),
        ({"quantiles": [0.5], "transform": lambda draws: draws["z"] > 0}, DrawsError),
        ({"idata_kwargs": {"nope": 1}}, TypeError),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_bad_options_fail_before_tuning(plain, options, error):
    steps = []
    with pytest.raises(error):
        walk(plain, hook=lambda _: steps.append(1), **options)
    assert steps == []


def test_population_samplers_are_refused(plain):
    with plain, pytest.raises(OptionError, match="DEMetropolisZ"):
        sample_until(step=pm.DEMetropolis(), chains=4, **QUIET)


class PlansItsEnd(Walk):
    """Like pymc-bart, which stores its trees at the draw that it was told is the last."""

    def setup_chain(self, rng, tune, draws):
        self.rng, self.last = rng, tune + draws


class Opaque(Walk):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.native = (n for n in range(10))


@pytest.mark.parametrize("kind", [PlansItsEnd, Opaque])
def test_a_step_that_cannot_be_extended_is_refused_before_tuning(plain, kind):
    steps = []
    with pytest.raises(OptionError, match="cannot be extended"):
        walk(plain, kind=kind, hook=lambda _: steps.append(1))
    assert steps == []


def test_a_step_that_a_plugin_registers_is_chosen(plain, monkeypatch):
    class Ideal(Walk):
        name = "ideal"
        competence = staticmethod(lambda var, has_grad: Competence.IDEAL)

    # As pymc-bart does, for each generation of PyMC.
    home = pm.sampling.mcmc if PYMC_6 else pm
    monkeypatch.setattr(home, "STEP_METHODS", [*home.STEP_METHODS, Ideal])
    with plain:
        trace = sample_until(0.2, tune=50, chains=3, cores=1, **QUIET)
    assert_same_trace(trace, walk(plain))


class OwnNoise(Walk):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.own = SimpleNamespace(rng=np.random.default_rng(0))

    def move(self, x):
        return self.own.rng.standard_normal(x.shape)


def test_a_generator_that_pymc_does_not_seed_differs_between_chains(plain):
    z = walk(plain, kind=OwnNoise)["posterior"]["z"].to_numpy()
    assert len(np.unique(z)) == z.size


def test_the_callers_step_and_arguments_are_left_alone(plain, smooth):
    with plain:
        step = Walk(plain.free_RVs)
    memory = step.memory
    walk(plain, step=step)
    assert (step.count, step.tune, memory) == (0, True, {"phi": 0.0})
    assert step.memory is memory
    nuts = {"max_treedepth": 5}
    with smooth:
        sample_until(
            0.5, nuts=nuts, target_accept=0.9, tune=50, cores=1, init="adapt_diag", **QUIET
        )
    assert nuts == {"max_treedepth": 5}


def test_a_transform_cannot_write_into_the_trace(plain):
    def square(draws):
        draws["z"].values[:] **= 2
        return draws

    assert walk(plain, transform=square)["posterior"]["z"].min() < 0


class WithVectorStat(Walk):
    stats_dtypes_shapes = {"pair": (object, None)}  # noqa: RUF012

    def step(self, point):
        return super().step(point)[0], [{"pair": self.rng.normal(size=2)}]


def test_a_statistic_of_objects_is_shaped_as_in_pm_sample(plain):
    ours = walk(plain, kind=WithVectorStat)
    with plain:
        step = WithVectorStat(plain.free_RVs)
        theirs = pm.sample(sizes(ours)[1], step=step, tune=50, chains=3, cores=3, **QUIET)
    assert_same_trace(ours, theirs)


@pytest.mark.parametrize(
    ("sampler", "names"),
    [
        (lambda m: {"nuts_sampler": "nutpie"}, {"diverging", "energy"}),
        (
            lambda m: {"step": pm.Metropolis(m["sigma"], model=m)},
            {"diverging", "energy", "accepted"},
        ),
        (lambda m: {"step": pm.Metropolis(model=m)}, {"accepted"}),  # a step for each variable
    ],
    ids=["nutpie", "compound", "two-of-a-kind"],
)
def test_the_rule_sees_the_samplers_statistics(smooth, monkeypatch, sampler, names):
    seen = []

    def spy(data, **keywords):
        seen.append(data["sample_stats"])
        return stopping_rule(data, **keywords)

    monkeypatch.setattr("arviz_mvdiag.sequential.rule.stopping_rule", spy)
    settings = sampler(smooth)
    with smooth, pytest.warns(RuleNotMetWarning):
        trace = sample_until(max_draws=60, tune=50, chains=2, cores=1, **QUIET | settings)
    assert set(seen[-1]) == names
    for name in names:
        xr.testing.assert_equal(seen[-1][name], trace["sample_stats"][name])


def test_numpy_scalars_as_options(plain):
    numbers = {"alpha": np.float32(0.1), "tune": np.int64(50), "max_draws": np.int64(5000)}
    trace = walk(plain, np.float32(0.3), chains=np.int64(3), max_seconds=np.float32(600), **numbers)
    assert sampling_record(trace).verdict.eps == pytest.approx(0.3)


@pytest.mark.parametrize("step", ["run.record_text", "call.sampling_record", "run.Bar.close"])
def test_a_failure_after_sampling_keeps_the_draws(plain, monkeypatch, step):
    expected = walk(plain)
    monkeypatch.setattr(f"arviz_mvdiag.sequential.{step}", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        walk(plain)
    assert_same_trace(caught.value.idata, expected)


def test_a_run_that_ends_in_tuning_keeps_its_warmup(plain):
    def press(step):
        if step.count == 41:
            signal.raise_signal(signal.SIGINT)

    settings = {"discard_tuned_samples": False, "chains": 1}
    with pytest.warns(RuleNotMetWarning, match="interrupted"):
        trace = walk(plain, hook=press, **settings)
    assert sizes(trace) == (1, 0)
    whole = groups(walk(plain, **settings))["warmup_posterior"]
    xr.testing.assert_equal(groups(trace)["warmup_posterior"], whole.isel(draw=slice(40)))


@pytest.mark.parametrize("cores", [1, 2])
def test_callback_sees_every_draw_once_and_knows_the_last(plain, cores):
    seen = {0: [], 1: [], 2: []}

    def callback(trace, draw):
        assert len(trace) == draw.draw_idx + 1
        seen[draw.chain].append((draw.draw_idx, draw.tuning, draw.is_last))

    length = 50 + sizes(walk(plain, callback=callback, cores=cores))[1]
    assert list(seen.values()) == [[(at, at < 50, at == length - 1) for at in range(length)]] * 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda fields: json.dumps(fields)[:-9],
        lambda fields: 7,
        lambda fields: "[]",
        lambda fields: json.dumps({"format": fields["format"]}),
        lambda fields: json.dumps(fields | {"verdict": {"stop": True}}),
        lambda fields: json.dumps(fields | {"ended": "somehow"}),
        lambda fields: json.dumps(fields | {"draws": None}),
        lambda fields: json.dumps(fields | {"history": 3}),
    ],
)
def test_a_damaged_record_is_a_draws_error(damage):
    posterior = xr.load_dataset(
        Path(__file__).parent / "fixtures/record_format_1.nc", group="posterior"
    )
    assert sampling_record(posterior).draws == posterior.sizes["draw"]
    posterior.attrs["sample_until"] = damage(json.loads(posterior.attrs["sample_until"]))
    with pytest.raises(DrawsError, match="damaged"):
        sampling_record(posterior)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_nutpie_fits_a_limit_on_address_space():
    code = """
import resource, pymc as pm, arviz_mvdiag as mv
resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9, 8 * 10**9))
with pm.Model():
    pm.Normal("x", shape=100)
    assert mv.sampling_record(mv.sample_until(0.1, nuts_sampler="nutpie", chains=4, quiet=True))
"""
    # Each thread of BLAS takes address space too, so a large machine would not get as far.
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | threads)


def test_a_nutpie_outside_the_declared_range_is_refused(smooth, monkeypatch):
    monkeypatch.setattr("arviz_mvdiag.sequential.choice.version", lambda _: "0.15.2")
    with smooth, pytest.raises(ImportError, match="nutpie>="):
        sample_until(nuts_sampler="nutpie")


def test_progress_bar_can_be_silenced(plain, capsys):
    verdict = sampling_record(walk(plain, progressbar=True)).verdict
    assert f"ESS {verdict.ess:,.0f} of {verdict.min_ess:,}" in capsys.readouterr().out
    walk(plain, progressbar=False)
    assert capsys.readouterr().out == ""


def test_import_is_light():
    code = (
        "import sys, arviz_mvdiag.sequential.until;"
        "assert not {'pymc', 'arviz', 'matplotlib', 'rich'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_target_on_a_deterministic_sets_the_length(plain):
    trace = walk(plain, atol={"square[left]": 0.05})
    verdict = sampling_record(trace).verdict
    assert (verdict.stop, verdict.binding) == (True, "the mean of square[left]")
    assert verdict.draws_needed == pytest.approx(verdict.draws, rel=0.1)


def test_a_target_that_cannot_be_met_ends_the_run(plain):
    with pytest.warns(RuleNotMetWarning, match="cannot be met"):
        trace = walk(plain, rtol={"z": 0.05})
    assert sampling_record(trace).ended == "unreachable"


def test_a_funnel_is_never_told_to_stop():
    with pm.Model():
        models.schools(centred=True)
        with pytest.warns(RuleNotMetWarning, match="divergences"):
            trace = sample_until(nuts_sampler="nutpie", chains=4, **QUIET)
    verdict = sampling_record(trace).verdict
    assert verdict.divergences == trace["sample_stats"]["diverging"].sum()
    assert not verdict.more_draws_help


@pytest.mark.parametrize("written", [1, 2])
def test_a_record_of_each_format_opens_whole(written):
    path = Path(__file__).parent / f"fixtures/record_format_{written}.nc"
    posterior = xr.load_dataset(path, group="posterior")
    stored, record = json.loads(posterior.attrs["sample_until"]), sampling_record(posterior)
    assert stored["format"] == written
    assert list(record.verdict.reasons) == stored["reasons"] != []
    for name, value in stored["verdict"].items():
        assert isinstance(value, list) or getattr(record.verdict, name) == value
    assert record.history.to_dict("records") == stored["history"]
    assert str(record).startswith("Sampling ended at 60 draws")
