"""Which sampler runs: the one ``pm.sample`` would take, unless its state must be portable."""

from concurrent.futures import Executor
from importlib.metadata import version
from importlib.util import find_spec

from packaging.specifiers import SpecifierSet

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.sequential.arguments import PYMC_5, Arguments
from arviz_mvdiag.sequential.interrupts import Interrupts
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.sequential.step_sampler import StepSampler

# The range of the "nutpie" extra. PyMC 6 has a higher floor of its own.
NUTPIE_VERSIONS = ">=0.16.2,<0.17" if PYMC_5 else ">=0.16.10,<0.17"


def choose_sampler(
    arguments: Arguments, executor: Executor | None, resumable: bool, interrupts: Interrupts
) -> Sampler:
    """Compile the model, and set up chains that have yet to make a draw."""
    if arguments["nuts_sampler"] == "nutpie":
        _refuse_unsuited_to_nutpie(arguments, executor)
    elif resumable or executor is not None or not _pymc_picks_nutpie(arguments):
        return StepSampler(arguments, executor, interrupts)
    from arviz_mvdiag.sequential.nutpie_sampler import NutpieSampler

    return NutpieSampler(arguments)


def _has_nutpie() -> bool:
    return find_spec("nutpie") is not None and version("nutpie") in SpecifierSet(NUTPIE_VERSIONS)


def _pymc_picks_nutpie(arguments: Arguments) -> bool:
    return (
        not PYMC_5
        and arguments["nuts_sampler"] is None
        and arguments["init"] == "auto"
        and arguments["callback"] is None
        and isinstance(arguments["initvals"], dict | None)
        and arguments.linker in ("NumbaLinker", "JAXLinker")
        and _has_nutpie()
        and arguments.defaults_to_nuts
    )


def _refuse_unsuited_to_nutpie(arguments: Arguments, executor: Executor | None) -> None:
    if not _has_nutpie():
        raise ImportError(f'This needs another nutpie: pip install "nutpie{NUTPIE_VERSIONS}".')
    if executor is not None or arguments["callback"] is not None:
        raise OptionError('nutpie takes no executor or callback. Use nuts_sampler="pymc".')
    if arguments.model.discrete_value_vars:
        raise OptionError("nutpie cannot sample a model with discrete variables.")
    if arguments["step"] is not None:
        raise OptionError('nutpie takes no step. Leave it out, or use nuts_sampler="pymc".')
