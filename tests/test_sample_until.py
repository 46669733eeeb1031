"""sample_until against pm.sample, and what it does when a run cannot finish."""

import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from pymc.step_methods.compound import BlockedStep
from pytensor.raise_op import Assert

from arviz_mvdiag.diagnostics.stopping import stopping_rule
from arviz_mvdiag.errors import DrawsError, OptionError, RuleNotMetWarning
from arviz_mvdiag.sequential.record import sampling_record
from arviz_mvdiag.sequential.until import sample_until

QUIET = {"progressbar": False, "compute_convergence_checks": False, "random_seed": 1}
UNREACHABLE = 1e-4


class Walk(BlockedStep):
    """An AR(1) chain whose tuning lives in attributes that PyMC knows nothing about."""

    def __init__(self, vars, hook=None, **_):
        self.vars = [pm.modelcontext(None).rvs_to_values[variable] for variable in vars]
        self.hook = hook
        self.tune = True
        self.count = 0
        self.memory = {"phi": 0.0}
        self.lock = threading.Lock() if hook else None  # cannot be copied

    def step(self, point):
        self.count += 1
        if self.hook:
            self.hook(self)
        if self.tune:
            self.memory["phi"] += self.rng.uniform(0, 0.02)
        names = [variable.name for variable in self.vars]
        return point | {name: self.move(point[name]) for name in names}, []

    def move(self, x):
        phi = self.memory["phi"]
        return phi * x + np.sqrt(1 - phi**2) * self.rng.standard_normal(x.shape)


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


@pytest.fixture(scope="module")
def plain():
    with pm.Model(coords={"side": ["left", "right"]}) as model:
        x = pm.Normal("x", dims="side")
        pm.Normal("z")
        pm.Deterministic("square", x**2, dims="side")
    return model


@pytest.fixture(scope="module")
def smooth():
    with pm.Model(coords={"unit": list("abc")}) as model:
        mu = pm.Normal("mu", dims="unit")
        sigma = pm.LogNormal("sigma", 0, 0.3)
        pm.Deterministic("ratio", mu / sigma, dims="unit")
        shift = pm.Data("shift", [0.0, 0.1, 0.2], dims="unit")
        pm.Normal("y", mu + shift, sigma, observed=[0.3, -1.0, 0.8], dims="unit")
    return model


@pytest.fixture(scope="module")
def mixed():
    with pm.Model() as model:
        pm.Normal("x", pm.Bernoulli("on", 0.4) + 0.2 * pm.Poisson("count", 3))
    return model


@pytest.fixture(autouse=True)
def nothing_left_behind():
    yield
    assert multiprocessing.active_children() == []
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def walk(model, eps=0.2, *, kind=Walk, hook=None, **kwargs):
    with model:
        settings = {"step": kind(model.free_RVs, hook), "tune": 50, "chains": 3, "cores": 1}
        return sample_until(eps, **QUIET | settings | kwargs)


def groups(trace):
    names = trace.children if isinstance(trace, xr.DataTree) else trace.groups()
    return {name: xr.Dataset(trace[name].data_vars) for name in names}


def assert_same_trace(ours, theirs):
    ours, theirs = groups(ours), groups(theirs)
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        clocks = [stat for stat in expected if "time" in stat or "perf_counter" in stat]
        assert ours[name].keys() == expected.keys()
        xr.testing.assert_equal(ours[name].drop_vars(clocks), expected.drop_vars(clocks))


def sizes(trace):
    return trace["posterior"].sizes["chain"], trace["posterior"].sizes["draw"]


@pytest.mark.parametrize(
    ("name", "step", "settings"),
    [
        ("smooth", None, {"nuts_sampler": "pymc", "cores": 2, "discard_tuned_samples": False}),
        ("smooth", None, {"nuts_sampler": "nutpie", "cores": 1, "target_accept": 0.9}),
        ("smooth", pm.Slice, {"cores": 1, "initvals": {"sigma": 2.0}}),
        ("plain", pm.DEMetropolisZ, {"cores": 2}),
        ("mixed", None, {"cores": 1}),  # NUTS, Metropolis and Gibbs together
    ],
    ids=["nuts", "nutpie", "slice", "demetropolisz", "compound"],
)
def test_equals_one_pm_sample_of_the_final_length(request, name, step, settings):
    with request.getfixturevalue(name) as model:
        settings = QUIET | settings | {"tune": 150, "chains": 3, "step": step and step()}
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
    assert caught.pop(RuleNotMetWarning).filename == __file__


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
        ({"tune": -1}, OptionError),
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
