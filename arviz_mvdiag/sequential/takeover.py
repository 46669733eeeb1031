"""``pm.sample`` with its sampling loop replaced.

PyMC cannot continue a run, and has no hook between tuning and building the trace. Letting it do
everything around the loop (choosing steps, seeding, starting points, the trace) is what makes
every argument mean the same here as there, on each version.
"""

import importlib
import importlib.util
import inspect
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NoReturn
from unittest.mock import patch

import pymc as pm
from pymc.sampling import mcmc
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.hmc.base_hmc import BaseHMC

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.sequential.sampler import Sampler, Trace
from arviz_mvdiag.sequential.step_sampler import StepSampler

_REPLACING = threading.Lock()


class _NoDraws(Exception):
    """Carries an empty trace out of ``pm.sample``, which cannot build one."""


def check_arguments(arguments: dict[str, Any]) -> None:
    """Refuse what cannot be extended, and the misspellings that PyMC would ignore."""
    receivers = (pm.sample, pm.NUTS.__init__, BaseHMC.__init__)
    known = {name for receiver in receivers for name in inspect.signature(receiver).parameters}
    known |= {getattr(method, "name", "") for method in STEP_METHODS}
    if unknown := sorted(arguments.keys() - known):
        raise OptionError(f"Neither sample_until nor pm.sample takes {', '.join(unknown)}.")
    if "draws" in arguments:
        raise OptionError("The stopping rule chooses draws. Pass max_draws to limit them.")
    if arguments.get("trace") is not None:
        raise OptionError("A trace backend cannot be extended. Save the result afterwards.")
    if not arguments.get("return_inferencedata", True):
        raise OptionError("return_inferencedata=False is not supported: the verdict needs a trace.")
    if arguments.get("nuts_sampler") not in (None, "pymc", "nutpie"):
        raise OptionError('nuts_sampler must be "pymc" or "nutpie": no other can be extended.')


def sample_with(drive: Callable[[Sampler], int], arguments: dict[str, Any]) -> Trace:
    """Call ``pm.sample``. ``drive`` runs the chains, and says how many draws to keep."""
    replacements = ExitStack()
    caller = threading.get_ident()

    def replace(module: Any, name: str, make_sampler: Callable[..., Sampler]) -> None:
        original = getattr(module, name)

        def loop(*args: Any, **kwargs: Any) -> Trace:
            if threading.get_ident() != caller:
                return original(*args, **kwargs)
            replacements.close()  # PyMC is itself again before any draw is made
            sampler = make_sampler(*args, **kwargs)
            if draws := drive(sampler):
                return sampler.hand_back(draws)
            raise _NoDraws(sampler.preview.isel(draw=slice(0)))

        replacements.enter_context(patch.object(module, name, loop))

    def step_sampler(**kwargs: Any) -> Sampler:
        return StepSampler(arguments.get("idata_kwargs") or {}, **kwargs)

    with replacements:
        replacements.enter_context(_REPLACING)
        replace(mcmc, "_sample_many", step_sampler)
        replace(mcmc, "_mp_sample", step_sampler)
        replace(mcmc, "_sample_population", _refuse_population)
        if _may_use_nutpie(arguments):
            from arviz_mvdiag.sequential.nutpie_sampler import NutpieSampler

            replace(importlib.import_module("nutpie"), "sample", NutpieSampler)
        try:
            # `draws` only sizes the first arrays. Below 100, PyMC warns.
            ours = {"draws": 100, "progressbar": False, "compute_convergence_checks": False}
            return pm.sample(**arguments | ours)
        except _NoDraws as empty:
            return empty.args[0]


def _may_use_nutpie(arguments: dict[str, Any]) -> bool:
    default = inspect.signature(pm.sample).parameters["nuts_sampler"].default
    wanted = arguments.get("nuts_sampler", default) != "pymc"
    return wanted and importlib.util.find_spec("nutpie") is not None


def _refuse_population(**_: Any) -> NoReturn:
    raise OptionError(
        "The stopping rule needs independent chains, and those of a population sampler such as "
        "DEMetropolis are not. Use DEMetropolisZ."
    )
