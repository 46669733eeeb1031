"""Run the estimator that the options ask for."""

from collections.abc import Callable
from functools import partial
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.span import Span
from arviz_mvdiag.draws.blocks import read_block, scan
from arviz_mvdiag.errors import NotPositiveDefiniteError, TooFewDrawsError
from arviz_mvdiag.estimators.batch_means import batch_means, choose_batch_size, shortest_batch
from arviz_mvdiag.estimators.batch_sums import BatchSums
from arviz_mvdiag.estimators.corrected import corrected, fewest_pairs
from arviz_mvdiag.estimators.estimate import Estimate
from arviz_mvdiag.estimators.initial_sequence import initial_sequence
from arviz_mvdiag.estimators.ladder import Products
from arviz_mvdiag.estimators.products import square, stack_chains
from arviz_mvdiag.estimators.tally import Survey
from arviz_mvdiag.estimators.tukey import tukey
from arviz_mvdiag.estimators.windows import bartlett, overlapping
from arviz_mvdiag.options import WINDOWED, Options
from arviz_mvdiag.wording import counted

_WINDOWS: dict[str, Callable[[NDArray, int], NDArray]] = {
    "obm": overlapping,
    "bartlett": bartlett,
    "tukey": tukey,
}
# Degrees of freedom per batch: the reciprocal of the integral of the squared lag window.
_DOF_PER_BATCH = {"obm": 3 / 2, "bartlett": 3 / 2, "tukey": 4 / 3}


def needs_whole_trace(options: Options) -> bool:
    """Whether the method cannot work from sums over blocks."""
    return options.get("method", "corrected") not in ("corrected", "bm")


def is_default(options: Options) -> bool:
    """Whether the estimate comes from the ladder of batch sizes."""
    return options.get("method", "corrected") == "corrected" and not options.get("batch_size")


def fixed_batch_size(options: Options, lengths: NDArray) -> int | None:
    """The batch size that the user set, if any."""
    size, draws = options.get("batch_size"), int(lengths.mean())
    if size == "sqrt":
        return isqrt(draws)
    if size == "cuberoot":
        return int(np.cbrt(draws + 0.5))
    return None if size is None else int(size)


def estimate(span: Span, survey: Survey, options: Options) -> Estimate:
    """Sigma of the whitened draws."""
    method, lengths = options.get("method", "corrected"), span.trace.lengths
    size = fixed_batch_size(options, lengths)
    try:
        if method == "corrected":
            return _corrected(span, survey, size)
        if method == "initseq":
            return initial_sequence(_whitened_chains(span))
        return _windowed(span, survey, method, size, options.get("lugsail", 1))
    except np.linalg.LinAlgError:
        raise NotPositiveDefiniteError(_advice(options)) from None


def _corrected(span: Span, survey: Survey, size: int | None) -> Estimate:
    lengths = span.trace.lengths
    if size is None:
        levels = survey.levels(lengths, span.frame, span.p)
    else:
        _check_batches(span, size, fewest_pairs(span.p, first=True) + len(lengths))
        sums = _sums(span, survey, size)
        levels = Products([], [sums]).levels(square(sums), lengths, span.frame, np.inf, size)
    correlation = span.frame.matrix(survey.gram) / (span.trace.size - 1)
    return corrected(levels, span.standard_whitener, correlation, span.trace.size)


def _windowed(span: Span, survey: Survey, method: str, size: int | None, ratio: int) -> Estimate:
    lengths = span.trace.lengths
    if size is None:
        shortest = shortest_batch(lengths, span.p)
        size = choose_batch_size(_sums(span, survey, shortest) @ span.whitener, shortest, lengths)
    size = max(size, ratio)
    if method == "bm":
        _check_batches(span, size, span.p + 1)
        dof = float((lengths // size).sum() - 1)
    else:
        _check_batches(span, size, 2)
        dof = _DOF_PER_BATCH[method] * span.trace.size / size
        chains = _whitened_chains(span)

    def sigma(size: int) -> NDArray:
        if method == "bm":
            return batch_means(_sums(span, survey, size) @ span.whitener, size, lengths)
        usable = [chain for chain in chains if len(chain) >= size]
        return np.sum([_WINDOWS[method](c, size) for c in usable], axis=0) / sum(map(len, usable))

    if ratio == 1:
        return Estimate.of(sigma(size), dof, size)
    # Var(2 S(b) - S(b / r)) is (4 - 3 / r) Var S(b), as their covariance is the second's variance.
    return Estimate.of(2 * sigma(size) - sigma(size // ratio), dof / (4 - 3 / ratio), size)


def _sums(span: Span, survey: Survey, size: int) -> NDArray:
    """Batch sums: from the survey where they fit its batches, or else by another pass."""
    if size % survey.size == 0:
        return survey.batches(size)
    groups = scan(span.trace, span.units, partial(BatchSums.of, size=size))
    return stack_chains([group.total() for group in groups])


def _whitened_chains(span: Span) -> list[NDArray]:
    """Each as (draw, column), stored by column for the running sums and transforms along draws."""
    variables, chains = span.trace.variables, []
    for chain, length in enumerate(span.trace.lengths):
        pieces = [variable.values[chain : chain + 1, :length] for variable in variables]
        chains.append((span.whitener.T @ read_block(variables, pieces, span.units)[0].T).T)
    return chains


def _check_batches(span: Span, size: int, fewest: int) -> None:
    lengths = span.trace.lengths
    if (batches := int((lengths // size).sum())) < fewest:
        needed = size * -(-fewest // len(lengths))
        raise TooFewDrawsError(
            f"Too few draws for batch_size={size}: {counted(span.p, 'column')} need {fewest:,} "
            f"batches for a positive definite estimate, and there are {batches:,}. Lower "
            f"batch_size, draw {needed:,} per chain, choose fewer quantities with var_names, or "
            "leave method and batch_size at their defaults.",
            needed,
        )


def _advice(options: Options) -> str:
    method = options.get("method", "corrected")
    changes = ["set lugsail=1"] if options.get("lugsail", 1) > 1 else []
    changes += ["try another batch_size"] if method in WINDOWED else []
    changes += ["use method='corrected'"] if method != "corrected" else []
    changes += ["draw more", "or choose fewer quantities with var_names"]
    return (
        f"The estimate of method={method!r} is not positive definite. "
        f"To get one that is, {', '.join(changes)}."
    )
