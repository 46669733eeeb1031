"""One call of ``sample_until``, from its arguments to its trace."""

import math
import os
import signal
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from pymc.stats.log_density import compute_log_likelihood, compute_log_prior

from arviz_mvdiag.errors import RuleNotMetWarning
from arviz_mvdiag.sequential.arguments import Arguments
from arviz_mvdiag.sequential.checkpoint import Checkpoint
from arviz_mvdiag.sequential.choice import choose_sampler
from arviz_mvdiag.sequential.identity import identify
from arviz_mvdiag.sequential.interrupts import Interrupts
from arviz_mvdiag.sequential.progress import Bar
from arviz_mvdiag.sequential.record import ATTRIBUTE, sampling_record
from arviz_mvdiag.sequential.rule import Rule
from arviz_mvdiag.sequential.run import Run, default_max_draws
from arviz_mvdiag.sequential.sampler import Idata

DENSITIES = {"log_likelihood": compute_log_likelihood, "log_prior": compute_log_prior}


def sample(
    rule_keywords: dict[str, Any],
    given: dict[str, Any],
    max_draws: int | None,
    max_seconds: float | None,
    folder: str | os.PathLike[str] | None,
    executor: Executor | None,
) -> Idata:
    """Sample with the arguments of ``pm.sample`` that were `given`."""
    checkpoint = None if folder is None else Checkpoint(folder)
    if checkpoint and checkpoint.saved and given.get("chains") is None:
        given = given | {"chains": len(checkpoint.saved.rows)}  # the default varies by machine
    arguments = Arguments(given)
    rule = Rule(rule_keywords, [variable.name for variable in arguments.model.free_RVs])
    interrupts = Interrupts()
    sampler = choose_sampler(arguments, executor, checkpoint is not None, interrupts)
    rule.rehearse(sampler)
    limit = int(max_draws or default_max_draws(sampler.table.bytes_per_row))
    visible = bool(arguments["progressbar"]) and not arguments["quiet"]
    bar = Bar(visible, arguments["progressbar_theme"])
    run = Run(sampler, rule, limit, float(max_seconds or math.inf), checkpoint, bar, interrupts)

    with ExitStack() as held:
        if checkpoint is not None:
            held.enter_context(checkpoint.claimed(sampler, identify(arguments, sampler)))
        held.enter_context(interrupts.handled(sigterm=checkpoint is not None))
        run.drive()
        trace = sampler.trace(sampler.draws)
    with _attached_to_errors(trace):
        _conclude(trace, run, arguments)
    return trace


def _conclude(trace: Idata, run: Run, arguments: Arguments) -> None:
    trace["posterior"].attrs[ATTRIBUTE] = run.record()
    if run.error is not None:
        raise run.error
    if run.interrupts.terminated:  # the draws are saved, so the signal can have its usual effect
        signal.raise_signal(signal.SIGTERM)
    if run.sampler.draws:
        for name, compute in DENSITIES.items():
            if wanted := arguments.idata_kwargs.get(name):
                names = None if wanted is True else wanted
                compute(trace, var_names=names, model=arguments.model, progressbar=False)
        if arguments["compute_convergence_checks"] and not arguments["quiet"]:
            with suppress(KeyboardInterrupt):  # they can be slow, and the draws matter more
                run.sampler.log_warnings(trace)
    if not (record := sampling_record(trace)):
        warnings.warn(f"The stopping rule was not met. {record}", RuleNotMetWarning, stacklevel=4)


@contextmanager
def _attached_to_errors(trace: Idata) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        vars(error)["idata"] = trace
        draws = trace["posterior"].sizes["draw"]
        error.add_note(f"The {draws:,} draws per chain so far are in this error's .idata.")
        raise
