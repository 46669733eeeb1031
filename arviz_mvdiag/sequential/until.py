"""``sample_until``: sample a PyMC model until the stopping rule is met."""

import os
from concurrent.futures import Executor
from numbers import Real
from typing import Any

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.options import Quantiles, is_count
from arviz_mvdiag.sequential.rule import KEYWORDS


def sample_until(
    eps: float = 0.05,
    *,
    alpha: float = 0.05,
    quantiles: Quantiles = None,
    max_draws: int | None = None,
    max_seconds: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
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
        The most time that this call tunes and samples for. Compiling and saving at the end are
        extra.
    checkpoint : str or path, optional
        A folder in which the run is saved as it goes. If it holds a run, that is continued,
        under this call's precision and limits.
    executor : concurrent.futures.Executor, optional
        Where the chains run, in place of ``cores`` local processes. The draws are the same.
    **kwargs
        The other arguments of :func:`stopping_rule`, such as ``atol``, ``each``, ``var_names`` or
        ``transform``, and those of ``pm.sample``. They choose what must be precise, by default the
        model's free variables. They never drop a variable from the trace.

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
        Before tuning, for a bad option, an unknown variable or a step that cannot be extended.
    CheckpointError
        Before anything is written, if the folder cannot be continued by this call.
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
    # This loads PyMC and rich, which are slow to import and optional.
    from arviz_mvdiag.sequential.call import sample

    if not (max_draws is None or is_count(max_draws)):
        raise OptionError(f"max_draws must be a positive integer, not {max_draws!r}.")
    if max_seconds is not None and not (isinstance(max_seconds, Real) and float(max_seconds) > 0):
        raise OptionError(f"max_seconds must be a positive number, not {max_seconds!r}.")
    if not isinstance(checkpoint, str | os.PathLike | None) or checkpoint == "":
        raise OptionError(f"checkpoint must be the path of a folder, not {checkpoint!r}.")
    if not isinstance(executor, Executor | None):
        raise OptionError(
            f"executor must be a concurrent.futures.Executor, not {executor!r}. "
            "For Dask, pass client.get_executor()."
        )
    keywords = {"eps": eps, "alpha": alpha, "quantiles": quantiles}
    keywords |= {name: kwargs.pop(name) for name in KEYWORDS & kwargs.keys()}
    return sample(keywords, kwargs, max_draws, max_seconds, checkpoint, executor)
