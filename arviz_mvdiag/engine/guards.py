"""What the draws must be like to be analysed, and the errors that say why they are not."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.engine.spanning import MAX_DIMENSIONS
from arviz_mvdiag.errors import DrawsError, NothingVariesError, TooFewDrawsError, TooLargeError
from arviz_mvdiag.estimators.corrected import fewest_pairs
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.moments.extremes import extremes
from arviz_mvdiag.moments.rounding import varies
from arviz_mvdiag.wording import counted, listing

# Shorter chains show nothing of their correlation.
_SHORTEST_CHAIN = 4


def readable(trace: Trace, estimator: Estimator, dimensions: int = 1) -> Trace:
    """`trace` as the estimator needs it, unless it is too short to be read.

    The draws that an error asks for are enough for so many `dimensions`.
    """
    lengths = trace.series_lengths
    if trace.ensemble and np.ptp(trace.lengths):
        raise DrawsError("The walkers of an ensemble must all have the same number of draws.")
    if lengths.max() < _SHORTEST_CHAIN or lengths.sum() - len(lengths) < fewest_pairs(1, True):
        raise too_few_draws(trace, dimensions, "up to " * (dimensions > 1))
    needs_loading = estimator.method.needs_every_draw
    return trace.in_memory(f"method={estimator.name!r}") if needs_loading else trace


@contextmanager
def naming_bad_values(trace: Trace) -> Iterator[None]:
    """Sums show that a column has a bad value. Only the trace can say where."""
    try:
        yield
    except OverflowError as error:
        trace.check_finite()
        raise DrawsError(
            f"{trace.labels[error.args[0]]} spans too many orders of magnitude to be squared. "
            "Take its logarithm with transform, or leave it out with var_names."
        ) from None


def check_varies(trace: Trace, varying: NDArray) -> None:
    """Raise unless the mask `varying` picks some column."""
    if not varying.any():
        raise NothingVariesError(
            f"Nothing varies: {listing(trace.labels)} never changed in "
            f"{counted(trace.size, 'draw')}. If these are free parameters the sampler is stuck; "
            "otherwise select other variables."
        )


def varying_columns(trace: Trace) -> tuple[NDArray, dict[str, str]]:
    """The columns that vary, and the others as ``set_aside`` lists them.

    It needs no estimate, and serves those who will show only a few of the columns.
    """
    scaling = Scaling.of(readable(trace, Estimator()))
    with naming_bad_values(trace):
        varying = varies(extremes(trace, scaling), scaling)
    check_varies(trace, varying)
    constant = {trace.labels[column]: "constant" for column in np.flatnonzero(~varying)}
    return np.flatnonzero(varying), constant | trace.unusable


def check_support(trace: Trace, group: ColumnGroup, varying: int) -> None:
    """Too few draws, or too few moves, span few dimensions. That must not pass for redundancy."""
    if len(group.blocks) > 1:
        return
    p, lengths = group.blocks[0].p, trace.series_lengths
    pairs = lengths.sum() - len(lengths)
    if pairs < group.estimator.fewest_pairs(p):
        capped = varying > p >= (trace.size - len(trace.lengths)) // 2
        raise too_few_draws(trace, varying if capped else p, "up to " * capped)
    if p < varying and group.estimates[0].log_det > np.log(trace.size / p):
        sample = group.moments.sample[:]
        moves = int(((sample[:, 1:] != sample[:, :-1]).any(axis=2) * sample[:, 1:, -1]).sum())
        # Chains that never move are stuck, which the checks will say: more draws will not do.
        if 0 < moves <= p + 1 - len(trace.lengths):
            raise TooFewDrawsError(
                f"Too few distinct draws: the sampler moved only {counted(moves, 'time')}, too few "
                f"for {counted(varying, 'varying column')}. Mend or tune the sampler, draw many "
                "more, or choose fewer quantities with var_names.",
                2 * int(trace.lengths.max()),
            )


def too_few_draws(trace: Trace, p: int, qualifier: str = "") -> TooFewDrawsError:
    """The error for a run that cannot support `p` dimensions."""
    lengths = trace.series_lengths
    needed = -(-fewest_pairs(p, first=True) // len(lengths)) + 1
    needed = max(needed, int(lengths.max()) + 1, _SHORTEST_CHAIN)
    return TooFewDrawsError(
        f"Too few draws: {counted(len(trace.lengths), 'chain')} with {counted(trace.size, 'draw')} "
        f"in all cannot support {qualifier}{counted(p, 'independent column')}. That takes at least "
        f"{needed:,} draws per chain. Draw more, or choose fewer quantities with var_names.",
        needed,
    )


def too_many_dimensions(trace: Trace, found: int, at_most: int) -> DrawsError:
    """The error for an exact analysis whose search for dimensions ran out at `found`."""
    if at_most <= MAX_DIMENSIONS:
        return too_few_draws(trace, at_most, "up to ")
    return TooLargeError(
        f"This needs the whole covariance matrix, whose limit is {MAX_DIMENSIONS:,} independent "
        f"columns, with two draws for each. The selection has between {found:,} and {at_most:,}. "
        "Choose the quantities of interest with var_names or coords. With the default method, ess, "
        "stopping_rule and simultaneous_intervals work at any width."
    )
