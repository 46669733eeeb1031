"""``sample_until``: sample a PyMC model until the stopping rule is met."""

import math
import warnings
from contextlib import suppress
from numbers import Real
from typing import Any

from arviz_mvdiag.errors import OptionError, RuleNotMetWarning
from arviz_mvdiag.options import Options, Quantiles, check_options, check_precision, is_count
from arviz_mvdiag.sequential.record import sampling_record, store_record
from arviz_mvdiag.sequential.rule import Rule


def sample_until(
    eps: float = 0.05,
    *,
    alpha: float = 0.05,
    quantiles: Quantiles = None,
    max_draws: int | None = None,
    max_seconds: float | None = None,
    **kwargs: Any,
) -> Any:
    """Sample a PyMC model until :func:`stopping_rule` says that the draws are enough.

    Use it like ``pm.sample``, without ``draws``. The model is compiled and tuned once, and the
    same chains are extended between checks. With a ``random_seed`` the stopping point is
    reproducible, and the draws are those of one ``pm.sample`` of the final length.

    Parameters
    ----------
    eps : float, default 0.05
        The Monte Carlo error to reach, as a share of the posterior's spread.
    alpha : float, default 0.05
        One minus the confidence with which it is reached.
    quantiles : sequence of float or mapping, optional
        Quantiles to estimate as well as the means, as in :func:`stopping_rule`.
    max_draws : int, optional
        The most draws per chain. By default as many as fit in 1 GiB, within 1,000 and 1,000,000.
    max_seconds : float, optional
        The most time for tuning and sampling. Compiling and building the trace are extra.
    **kwargs
        Options of :func:`stopping_rule` (``var_names``, ``filter_vars``, ``coords``,
        ``transform``, ``categorical``, ``method``, ``batch_size``, ``lugsail``) and arguments
        of ``pm.sample``. The options choose what must be precise, by default the model's free
        variables. They never drop a variable from the trace.

    Returns
    -------
    InferenceData or DataTree
        What ``pm.sample`` returns. :func:`sampling_record` reads the verdict and the history of
        checks from it. After Ctrl-C it holds every chain, cut to the length of the shortest.

    Warns
    -----
    RuleNotMetWarning
        If a limit, Ctrl-C or chains that more draws will not mend ended the run first.

    Raises
    ------
    OptionError, KeyError
        Before tuning, for a bad option or an unknown variable.
    Exception
        Whatever a sampler or ``transform`` raised, with the draws so far in its ``idata``
        attribute.

    Examples
    --------
    >>> with pm.Model():  # doctest: +SKIP
    ...     pm.Normal("x", shape=2)
    ...     idata = mv.sample_until(eps=0.05, random_seed=1)
    >>> mv.sampling_record(idata).ended  # doctest: +SKIP
    'rule_met'
    """
    # These load PyMC and rich, which are slow to import and optional.
    import pymc as pm

    from arviz_mvdiag.sequential.progress import Bar
    from arviz_mvdiag.sequential.run import Run
    from arviz_mvdiag.sequential.takeover import check_arguments, sample_with

    options: Any = {name: kwargs.pop(name) for name in Options.__annotations__ if name in kwargs}
    check_precision(eps=eps, alpha=alpha)
    check_options(options)
    _check_limits(max_draws, max_seconds, kwargs.get("tune"))
    _check_source(options)
    check_arguments(kwargs)

    free_names = [variable.name for variable in pm.modelcontext(kwargs.get("model")).free_RVs]
    rule = Rule(eps, alpha, quantiles, options, free_names)
    quiet = kwargs.get("quiet", False)
    bar = Bar(bool(kwargs.get("progressbar", True)) and not quiet, kwargs.get("progressbar_theme"))
    run = Run(rule, max_draws, max_seconds or math.inf, bar)
    with run.interrupts.handled():
        trace = sample_with(run.drive, kwargs)
        store_record(trace, run.ended, run.draws, run.checks)

    try:
        if run.error is not None:
            raise run.error
        if run.draws and not quiet and kwargs.get("compute_convergence_checks", True):
            with suppress(KeyboardInterrupt):  # they can be slow, and the draws matter more
                run.sampler.log_warnings(trace)
        if not (record := sampling_record(trace)):
            warnings.warn(f"The stopping rule was not met. {record}", RuleNotMetWarning, 2)
    except BaseException as error:
        vars(error)["idata"] = trace
        error.add_note(f"The {run.draws:,} draws per chain so far are in this error's .idata.")
        raise
    return trace


def _check_limits(max_draws: object, max_seconds: object, tune: object) -> None:
    if not (max_draws is None or is_count(max_draws)):
        raise OptionError(f"max_draws must be a positive integer, not {max_draws!r}.")
    if not (tune in (None, 0) or is_count(tune)):
        raise OptionError(f"tune must be zero or a positive integer, not {tune!r}.")
    if max_seconds is not None and not (isinstance(max_seconds, Real) and float(max_seconds) > 0):
        raise OptionError(f"max_seconds must be a positive number, not {max_seconds!r}.")


def _check_source(options: Options) -> None:
    if options.get("group") not in (None, "posterior") or options.get("sample_dims") is not None:
        raise OptionError("sample_until judges the posterior: it takes no group or sample_dims.")
