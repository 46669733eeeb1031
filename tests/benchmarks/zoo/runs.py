"""Sample the cases. That takes hours in all, so runs are kept in the temporary folder."""

import logging
import tempfile
import warnings
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np
import pymc as pm
import xarray as xr

from tests.benchmarks.zoo.cases import CASES

FOLDER = Path(tempfile.gettempdir(), "arviz_mvdiag zoo")
CHAINS = 4
STATISTICS = ("diverging", "energy", "accepted", "tree_depth", "depth")
# Four reference runs, each this many times as long as a case's, widen its error by about 1%.
REFERENCE_RUNS, REFERENCE_LENGTH = 4, 25


@cache
def _sampler(case_name, reference=False):
    """A function of (draws, seed) that compiles the model only once."""
    case = CASES[case_name]
    with pm.Model() as model:
        (case.reference if reference else case.build)()
    kind, settings = case.sampler, dict(case.settings)
    if reference:
        kind = "compound" if model.discrete_value_vars else "nutpie"
        settings = {"target_accept": max(settings.get("target_accept", 0), 0.95)}
    if kind == "nutpie":
        import nutpie

        compiled = nutpie.compile_pymc_model(model)
        settings |= {"chains": CHAINS, "cores": 1, "progress_bar": False, "save_warmup": False}
        return model, lambda draws, seed: nutpie.sample(
            compiled, draws=draws, seed=seed, **settings
        )
    settings |= {"chains": CHAINS, "cores": 1, "quiet": True, "compute_convergence_checks": False}
    with model:
        if kind in ("Metropolis", "Slice"):
            settings["step"] = getattr(pm, kind)()
        elif "step_scale" in settings:
            settings["step"] = pm.NUTS(step_scale=settings.pop("step_scale"))
    return model, lambda draws, seed: pm.sample(
        draws, model=model, nuts_sampler="pymc", random_seed=seed, **settings
    )


def sample(name, seed, reference=False):
    """One run of a case, as a DataTree with the groups and variables that PyMC would return."""
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        model, run = _sampler(name, reference)
        draws = CASES[name].draws * (REFERENCE_LENGTH if reference else 1)
        trace = run(draws, zlib.crc32(f"{name} {seed}".encode()))
    kept = {
        "posterior": [variable.name for variable in model.free_RVs + model.deterministics],
        "sample_stats": [key for key in STATISTICS if key in trace["sample_stats"]],
    }
    groups = {group: xr.Dataset({k: trace[group][k] for k in keys}) for group, keys in kept.items()}
    return xr.DataTree.from_dict(groups)


def _kept(path, make):
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        make().to_netcdf(unfinished := path.with_suffix(".part"), engine="h5netcdf")
        unfinished.rename(path)
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        return tree.load()


def run(name, seed):
    """`sample`, from the folder if it is there."""
    return _kept(FOLDER / f"{name} {CASES[name].draws} {seed}.nc", lambda: sample(name, seed))


def truth(name):
    """The posterior mean of each variable, or None for a case with no trusted answer."""
    case = CASES[name]
    if case.truth or not case.reference:
        return case.truth and case.truth()

    def means(seed):
        posterior = sample(name, f"reference {seed}", True)["posterior"].to_dataset()
        return xr.DataTree(posterior.mean(("chain", "draw")))

    paths = {seed: FOLDER / f"{name} truth {seed}.nc" for seed in range(REFERENCE_RUNS)}
    found = [_kept(path, partial(means, seed)) for seed, path in paths.items()]
    return {key: np.mean([tree[key] for tree in found], axis=0) for key in found[0].data_vars}
