"""The step and the starting points that ``pm.sample`` would use, from PyMC's public parts."""

from typing import Any

import pymc as pm
from pymc.initial_point import make_initial_point_fns_per_chain
from pymc.sampling import mcmc
from pymc.step_methods.arraystep import PopulationArrayStepShared
from pymc.step_methods.compound import CompoundStep, flatten_steps

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.sequential.arguments import Arguments
from arviz_mvdiag.sequential.chain import Point


def build_step(arguments: Arguments) -> tuple[Any, list[Point], int]:
    """The compiled step, a starting point per chain, and the number of tuning iterations."""
    starts, step = (_nuts if arguments.defaults_to_nuts else _other_steps)(arguments)
    if any(isinstance(method, PopulationArrayStepShared) for method in flatten_steps(step)):
        raise OptionError(
            "The stopping rule needs independent chains, and those of a population sampler such "
            "as DEMetropolis are not. Use DEMetropolisZ."
        )
    names = [variable.name for variable in arguments.model.value_vars]
    # Only PyMC 6 leaves tune open.
    tune = mcmc.get_default_tune_steps(step, None) if arguments.tune is None else arguments.tune
    return step, [{name: start[name] for name in names} for start in starts], tune


def _nuts(arguments: Arguments) -> tuple[Any, Any]:
    kwargs = dict(arguments.step_kwargs)
    passed_on = ("init", "n_init", "quiet", "jitter_max_retries", "initvals")
    return pm.init_nuts(
        model=arguments.model,
        chains=arguments.chains,
        random_seed=arguments.seeds,
        tune=arguments.tune,
        progressbar=bool(arguments["progressbar"]) and not arguments["quiet"],
        compile_kwargs=dict(arguments.compile_kwargs),
        **{name: arguments[name] for name in passed_on},
        **kwargs.pop("nuts", {}) | kwargs,
    )


def _other_steps(arguments: Arguments) -> tuple[Any, Any]:
    makers = make_initial_point_fns_per_chain(
        model=arguments.model,
        overrides=arguments["initvals"],
        jitter_rvs=set(),
        chains=arguments.chains,
    )
    starts = [make(seed) for make, seed in zip(makers, arguments.seeds, strict=True)]
    given, chosen = arguments.assignment
    step = mcmc.instantiate_steppers(
        arguments.model,
        steps=list(given),
        selected_steps=chosen,
        step_kwargs=arguments.step_kwargs,
        initial_point=starts[0],
        compile_kwargs=dict(arguments.compile_kwargs),
    )
    return starts, CompoundStep(step) if isinstance(step, list) else step
