"""What each generation of ``pm.sample`` passes to nutpie, and adds to its trace."""

import warnings
from typing import Any

import nutpie
import pymc as pm
from pymc.backends import arviz as backend
from pymc.util import get_random_generator

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.sequential.arguments import PYMC_5, Arguments
from arviz_mvdiag.sequential.sampler import Idata


def compile_for_nutpie(arguments: Arguments) -> tuple[Any, dict[str, Any]]:
    """The compiled model, and the keyword arguments of ``nutpie.sample``."""
    compiling, settings = (_as_pymc_5 if PYMC_5 else _as_pymc_6)(arguments)
    used = {"log_likelihood", "log_prior"} | (set() if PYMC_5 else {"include_transformed"})
    if ignored := sorted(arguments.idata_kwargs.keys() - used):
        warnings.warn(f"nutpie ignores the idata_kwargs {ignored}.", stacklevel=1)
    # With fewer threads than chains, the later chains would never start.
    ours = {"chains": arguments.chains, "cores": arguments.chains, "progress_bar": False}
    return nutpie.compile_pymc_model(arguments.model, **compiling), settings | ours


def add_model_data(trace: Idata, model: pm.Model) -> None:
    """Add the groups of observed and constant data, and say which library sampled."""
    if not PYMC_5:
        backend.patch_nutpie_idata(trace, model, sampling_time=0)
        return
    coords, dims = backend.coords_and_dims_for_inferencedata(model)
    finders = {"constant_data": backend.find_constants, "observed_data": backend.find_observations}
    labels = {"library": pm, "coords": coords, "dims": dims, "default_dims": []}
    groups = {
        name: backend.dict_to_dataset(find(model), **labels) for name, find in finders.items()
    }
    trace.add_groups(groups)
    trace["posterior"].attrs.update(
        inference_library="nutpie", inference_library_version=nutpie.__version__
    )


def _as_pymc_5(arguments: Arguments) -> tuple[dict[str, Any], dict[str, Any]]:
    if arguments["initvals"] is not None:
        warnings.warn("PyMC 5 does not pass initvals to nutpie.", stacklevel=1)
    settings = dict(arguments["nuts_sampler_kwargs"] or {})
    compiling = {
        key: settings.pop(key) for key in settings.keys() & {"backend", "gradient_backend"}
    }
    seed = arguments["random_seed"]
    if isinstance(seed, list | tuple):
        (seed,) = seed
    elif not hasattr(seed, "__int__"):
        seed = get_random_generator(seed).integers(2**30)
    target = arguments.step_kwargs.get("nuts", {}).get("target_accept", 0.8)
    return compiling, {
        "tune": arguments.tune,
        "seed": int(seed),
        "target_accept": target,
    } | settings


def _as_pymc_6(arguments: Arguments) -> tuple[dict[str, Any], dict[str, Any]]:
    if arguments["init"] != "auto":
        warnings.warn("nutpie ignores init.", stacklevel=1)
    if others := sorted(arguments.step_kwargs.keys() - {"nuts"}):
        raise OptionError(f"Pass nutpie's options in nuts={{...}}, not as {', '.join(others)}.")
    if not isinstance(arguments["initvals"], dict | None):
        raise OptionError('nutpie takes one dict of initvals. Use nuts_sampler="pymc".')
    settings = dict(arguments.step_kwargs.get("nuts", {}))
    if not 0 < settings.get("target_accept", 0.8) < 1:
        raise OptionError(f"target_accept must lie in (0, 1), not {settings['target_accept']}.")
    if "max_treedepth" in settings:
        settings["maxdepth"] = settings.pop("max_treedepth")
    compiling = {
        "backend": "jax" if arguments.linker == "JAXLinker" else "numba",
        "initial_points": arguments["initvals"],
        **{key: value for key, value in arguments.compile_kwargs.items() if key != "mode"},
        **{key: settings.pop(key) for key in settings.keys() & {"backend", "gradient_backend"}},
    }
    return compiling, settings | {
        "tune": 1 if arguments.tune == 0 else arguments.tune,
        "seed": int(arguments.seeds[0]),
        "save_warmup": not arguments["discard_tuned_samples"],
        "store_unconstrained": arguments.idata_kwargs.get("include_transformed", False),
    }
