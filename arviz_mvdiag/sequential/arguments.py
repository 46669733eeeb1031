"""The arguments of ``pm.sample``, read as it reads them."""

import inspect
import os
from functools import cached_property
from typing import Any

import pymc as pm
from pymc.exceptions import SamplingError
from pymc.sampling.mcmc import assign_step_methods
from pymc.step_methods.hmc.base_hmc import BaseHMC
from pymc.util import get_random_generator
from pytensor.compile.mode import get_mode

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.options import is_count

PYMC_5 = pm.__version__.startswith("5.")
DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(pm.sample).parameters.items()
    if parameter.kind is not parameter.VAR_KEYWORD
}
# The named arguments that shape a chain, beside its length and seed.
SHAPING = (
    "backend",
    "compile_kwargs",
    "init",
    "initvals",
    "jitter_max_retries",
    "n_init",
    "nuts_sampler_kwargs",
    "step",
)


class Arguments:
    """One call's arguments. Indexing gives a named argument of ``pm.sample``, or its default."""

    def __init__(self, given: dict[str, Any]) -> None:
        _refuse_unsupported(given)
        self._named = DEFAULTS | {name: given[name] for name in given.keys() & DEFAULTS}
        self.model = pm.modelcontext(self["model"])
        if not self.model.free_RVs:
            raise SamplingError("Cannot sample from a model that has no free variables.")
        self.step_kwargs = _step_kwargs(given)
        self.idata_kwargs = dict(self["idata_kwargs"] or {})
        self.compile_kwargs = self["compile_kwargs"] or {}
        if not PYMC_5:
            resolve = pm.pytensorf.resolve_backend_compile_kwargs
            self.compile_kwargs = resolve(self["backend"], self.compile_kwargs)
        self.tune = None if self["tune"] is None else int(self["tune"])
        # PyMC's defaults. It takes half of the CPUs to be hyperthreads.
        self.cores = int(self["cores"] or min(4, max((os.cpu_count() or 1) // 2, 1)))
        self.chains = int(self["chains"] or max(2, self.cores))
        self.rngs = get_random_generator(self["random_seed"]).spawn(self.chains)
        self.seeds = [rng.integers(2**30) for rng in self.rngs]

    def __getitem__(self, name: str) -> Any:
        return self._named[name]

    @cached_property
    def assignment(self) -> tuple[list[Any], dict[Any, list[Any]]]:
        """The steps that were given, and the variables that are left to each kind of step."""
        return assign_step_methods(self.model, self["step"])

    @property
    def defaults_to_nuts(self) -> bool:
        """Whether no step was given, and NUTS suits every variable."""
        given, chosen = self.assignment
        return not given and len(chosen) == 1 and issubclass(next(iter(chosen)), pm.NUTS)

    @property
    def linker(self) -> str:
        """The name of the backend that compiles the model, such as ``"NumbaLinker"``."""
        return type(get_mode(self.compile_kwargs.get("mode")).linker).__name__

    @property
    def shaping(self) -> dict[str, Any]:
        """The arguments that shape a chain, where they are not the defaults."""
        named = {name: self[name] for name in SHAPING if self._named.get(name) is not None}
        changed = {name: value for name, value in named.items() if value != DEFAULTS[name]}
        others = dict(self.step_kwargs)
        return changed | others.pop("nuts", {}) | others


def _step_kwargs(given: dict[str, Any]) -> dict[str, Any]:
    """What ``pm.sample`` leaves to the steps, with all that is meant for NUTS under "nuts"."""
    kwargs = {name: value for name, value in given.items() if name not in DEFAULTS}
    if not PYMC_5 and given.get("nuts_sampler_kwargs") is not None:
        if "nuts" in kwargs:
            raise OptionError("Pass nuts or nuts_sampler_kwargs, not both.")
        kwargs["nuts"] = given["nuts_sampler_kwargs"]
    if "target_accept" in kwargs:
        if "target_accept" in kwargs.get("nuts", {}):
            raise OptionError("target_accept was given twice: by itself and in nuts.")
        kwargs["nuts"] = kwargs.get("nuts", {}) | {"target_accept": kwargs.pop("target_accept")}
    return kwargs


def _refuse_unsupported(given: dict[str, Any]) -> None:
    """Refuse what cannot be extended, and the misspellings that PyMC would ignore."""
    receivers = (pm.sample, pm.NUTS.__init__, BaseHMC.__init__)
    known = {name for receiver in receivers for name in inspect.signature(receiver).parameters}
    methods = (pm if PYMC_5 else pm.step_methods).STEP_METHODS  # where plugins add their own
    known |= {getattr(method, "name", "") for method in methods}
    if unknown := sorted(given.keys() - known):
        raise OptionError(f"Neither sample_until nor pm.sample takes {', '.join(unknown)}.")
    if "draws" in given:
        raise OptionError("The stopping rule chooses draws. Pass max_draws to limit them.")
    if given.get("trace") is not None:
        raise OptionError("A trace backend cannot be extended. Pass checkpoint to save the draws.")
    if not given.get("return_inferencedata", True):
        raise OptionError("return_inferencedata=False is not supported: the verdict needs a trace.")
    if given.get("nuts_sampler") not in (None, "pymc", "nutpie"):
        raise OptionError('nuts_sampler must be "pymc" or "nutpie": no other can be extended.')
    if not ((tune := given.get("tune")) in (None, 0) or is_count(tune)):
        raise OptionError(f"tune must be zero or a positive integer, not {tune!r}.")
    for name in ("chains", "cores"):
        if not (given.get(name) is None or is_count(given[name])):
            raise OptionError(f"{name} must be a positive integer, not {given[name]!r}.")
