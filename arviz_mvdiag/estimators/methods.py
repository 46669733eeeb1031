"""The table of methods, and the estimator that the options choose from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import computed, read_block, scan, stack_chains
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.errors import NotPositiveDefiniteError, OptionError, TooFewDrawsError
from arviz_mvdiag.estimators.batch_means import batch_means, choose_batch_size, shortest_batch
from arviz_mvdiag.estimators.corrected import corrected, fewest_pairs
from arviz_mvdiag.estimators.estimate import Estimate
from arviz_mvdiag.estimators.initial_sequence import initial_sequence
from arviz_mvdiag.estimators.tukey import tukey
from arviz_mvdiag.estimators.windows import bartlett, overlapping
from arviz_mvdiag.moments.accumulator import Plan, series_of
from arviz_mvdiag.moments.basis import Basis
from arviz_mvdiag.moments.batch_sums import BatchSums, regroup
from arviz_mvdiag.moments.levels import levels_of_sums
from arviz_mvdiag.moments.products import cross
from arviz_mvdiag.options import Options, is_count
from arviz_mvdiag.wording import counted

# The draws behind some moments, for the methods that look at them again.
Source = tuple[Trace, Scaling]


@dataclass(frozen=True)
class Estimator:
    """A method with its settings. Called on a basis, it gives Sigma of the whitened draws."""

    name: str = "corrected"
    batch_size: Any = None
    lugsail: int = 1

    @classmethod
    def of(cls, options: Options) -> "Estimator":
        """Raises OptionError unless the method takes these settings."""
        name, size = options.get("method", cls.name), options.get("batch_size")
        ratio = options.get("lugsail", 1)
        if not isinstance(name, str) or name not in METHODS:
            raise OptionError(f"method must be one of {tuple(METHODS)}, not {name!r}.")
        if not (size in (None, "sqrt", "cuberoot") or is_count(size)):
            raise OptionError(
                f"batch_size must be a positive integer, 'sqrt', 'cuberoot' or None, not {size!r}."
            )
        if size is not None and not METHODS[name].has_batches:
            raise OptionError(f"method={name!r} has no batches: leave batch_size out.")
        if not is_count(ratio) or ratio > 3:
            raise OptionError(f"lugsail must be 1 (off), 2 or 3, not {ratio!r}.")
        if ratio > 1 and not METHODS[name].has_window:
            windowed = tuple(key for key, method in METHODS.items() if method.has_window)
            raise OptionError(f"lugsail applies to the methods {windowed}, not to {name!r}.")
        if isinstance(size, Integral) and int(size) < ratio:
            raise OptionError(f"lugsail={ratio} needs a batch_size of at least {ratio}.")
        return cls(name, size, ratio)

    @property
    def method(self) -> "Method":
        """Its row of the table."""
        return METHODS[self.name]

    @property
    def is_default(self) -> bool:
        """Whether the accumulator's lag products are all that it needs."""
        return self == Estimator()

    def fewest_pairs(self, p: int) -> int:
        """The pairs of neighbouring draws that an estimate in `p` dimensions needs."""
        return fewest_pairs(p, first=True) if self.name == "corrected" else 2 * p

    def adapt(self, plan: Plan, trace: Trace) -> Plan:
        """`plan`, with batches short enough for a window to be chosen from them."""
        if not self.method.has_window or self.batch_size is not None:
            return plan
        shortest = shortest_batch(trace.series_lengths, trace.width)
        return replace(plan, batch_size=min(plan.batch_size, shortest))

    def fixed_size(self, lengths: NDArray) -> int | None:
        """The batch size that the user set, if any."""
        size, draws = self.batch_size, int(lengths.mean())
        if size == "sqrt":
            return isqrt(draws)
        if size == "cuberoot":
            return int(np.cbrt(draws + 0.5))
        return None if size is None else int(size)

    def __call__(self, basis: Basis, source: Source | None) -> Estimate:
        try:
            return self.method.estimate(self, basis, source)
        except np.linalg.LinAlgError:
            changes = ["set lugsail=1"] if self.lugsail > 1 else []
            changes += ["try another batch_size"] if self.method.has_window else []
            changes += [] if self.is_default else ["use method='corrected'"]
            raise NotPositiveDefiniteError(
                f"The estimate of method={self.name!r} is not positive definite. To get one that "
                f"is, {', '.join([*changes, 'draw more'])}, or choose fewer quantities with "
                "var_names."
            ) from None


def _corrected(estimator: Estimator, basis: Basis, source: Source) -> Estimate:
    moments, lengths = basis.moments, basis.moments.series_lengths
    if (size := estimator.fixed_size(lengths)) is None:
        levels = moments.levels(basis.frame, fewest_pairs(basis.p))
    else:
        _check_batches(basis, size, fewest_pairs(basis.p, first=True) + len(lengths))
        sums = basis.frame.rows(_sums(basis, source, size))
        levels = levels_of_sums(sums, cross, size, lengths, np.inf)
    return corrected(levels, basis.standard_whitener, basis.correlation, moments.draws)


def _batch_means(estimator: Estimator, basis: Basis, source: Source) -> Estimate:
    size, lengths = _window(estimator, basis, source), basis.moments.series_lengths
    _check_batches(basis, size, basis.p + 1)

    def sigma(size: int) -> NDArray:
        return batch_means(_sums(basis, source, size) @ basis.whitener, size, lengths)

    return _lugsail(sigma, size, estimator.lugsail, float((lengths // size).sum() - 1))


def _sliding(
    total: Callable[[NDArray, int], NDArray],
    dof_per_batch: float,
    estimator: Estimator,
    basis: Basis,
    source: Source,
) -> Estimate:
    """`dof_per_batch` is the reciprocal of the integral of the squared lag window."""
    size = _window(estimator, basis, source)
    _check_batches(basis, size, 2)
    chains = _whitened_chains(basis, source)

    def sigma(size: int) -> NDArray:
        usable = [chain for chain in chains if len(chain) >= size]
        return np.sum([total(chain, size) for chain in usable], axis=0) / sum(map(len, usable))

    return _lugsail(sigma, size, estimator.lugsail, dof_per_batch * sum(map(len, chains)) / size)


def _initial_sequence(estimator: Estimator, basis: Basis, source: Source) -> Estimate:
    return initial_sequence(_whitened_chains(basis, source))


class Method(NamedTuple):
    """A way to estimate Sigma, and what it needs and takes."""

    estimate: Callable[..., Estimate]
    needs_every_draw: bool = True  # in memory at once, and not only their sums
    has_batches: bool = True
    has_window: bool = True  # one batch size, to which lugsail applies


METHODS = {
    "corrected": Method(_corrected, needs_every_draw=False, has_window=False),
    "bm": Method(_batch_means, needs_every_draw=False),
    "obm": Method(partial(_sliding, overlapping, 3 / 2)),
    "bartlett": Method(partial(_sliding, bartlett, 3 / 2)),
    "tukey": Method(partial(_sliding, tukey, 4 / 3)),
    "initseq": Method(_initial_sequence, has_batches=False, has_window=False),
}


def _window(estimator: Estimator, basis: Basis, source: Source) -> int:
    lengths = basis.moments.series_lengths
    if (size := estimator.fixed_size(lengths)) is None:
        shortest = shortest_batch(lengths, basis.p)
        size = choose_batch_size(_sums(basis, source, shortest) @ basis.whitener, shortest, lengths)
    return max(size, estimator.lugsail)


def _lugsail(sigma: Callable[[int], NDArray], size: int, ratio: int, dof: float) -> Estimate:
    """2 S(b) - S(b / r). Its variance is (4 - 3 / r) Var S(b), as Cov is Var S(b / r)."""
    if ratio == 1:
        return Estimate.of(sigma(size), dof, size)
    return Estimate.of(2 * sigma(size) - sigma(size // ratio), dof / (4 - 3 / ratio), size)


def _sums(basis: Basis, source: Source, size: int) -> NDArray:
    """Batch sums: from those gathered, where they fit, or else by another pass."""
    plan, lengths = basis.moments.plan, basis.moments.series_lengths
    if size % plan.batch_size == 0:
        return regroup(basis.moments.sums, size // plan.batch_size)
    sums = partial(
        scan,
        *source,
        lambda block, start: BatchSums.of(series_of(block, plan.ensemble), start, size),
        lambda groups: stack_chains((group.total() for group in groups), lengths, size),
    )
    return next(computed(source[0], [sums]))


def _whitened_chains(basis: Basis, source: Source) -> list[NDArray]:
    """Each as (draw, column), stored by column for the running sums and transforms along draws."""
    (trace, scaling), chains = source, []
    for chain, length in enumerate(trace.series_lengths):
        rows = slice(None) if trace.ensemble else slice(chain, chain + 1)
        pieces = [variable.values[rows, :length] for variable in trace.variables]
        series = series_of(read_block(trace.variables, pieces, scaling), trace.ensemble)
        chains.append((basis.whitener.T @ series[0].T).T)
    return chains


def _check_batches(basis: Basis, size: int, fewest: int) -> None:
    lengths = basis.moments.series_lengths
    if (batches := int((lengths // size).sum())) < fewest:
        needed = size * -(-fewest // len(lengths))
        raise TooFewDrawsError(
            f"Too few draws for batch_size={size}: {counted(basis.p, 'column')} need {fewest:,} "
            f"batches for a positive definite estimate, and there are {batches:,}. Lower "
            f"batch_size, draw {needed:,} per chain, choose fewer quantities with var_names, or "
            "leave method and batch_size at their defaults.",
            needed,
        )
