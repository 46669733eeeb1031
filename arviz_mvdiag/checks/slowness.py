"""Ways in which the joint ESS can be high while what matters is slow."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import DOUBLE, Fault
from arviz_mvdiag.checks.sample import Sample

# A direction is sought out as the slowest, and measured on half of the draws, so it is asked for
# this share of what a column is.
DIRECTION_SHARE = 1 / 4
# The overstatement of log ESS that is worth a refusal: the most error the estimator has elsewhere.
_OVERSTATED = 0.1
# Chains shorter than this must be worth so many draws each, which leaves no room for an offset.
# Those of under eight never are, and have too few for a direction to be chosen and then tested.
SHORT, _EFFECTIVE_IF_SHORT = 16, 7.1


def slow_columns(bulk: NDArray, tails: NDArray, floor: float, chains: int) -> Iterator[Fault]:
    """Columns whose ESS, for the `bulk` or for the `tails`, is under the `floor`.

    Chains with less than one effective draw each have not forgotten where they started.
    """
    needed, least = max(floor, chains), np.minimum(bulk, tails)
    for at in np.flatnonzero(least < needed).tolist():
        kind = "slow_column" if bulk[at] < needed else "slow_tail"
        facts = {"ess": bulk[at] if bulk[at] < needed else tails[at], "needed": needed}
        yield Fault(kind, needed / least[at], (at,), needed / facts["ess"], facts)


def short_chains(least_ess: float, lengths: NDArray) -> Iterator[Fault]:
    """In a few draws, correlation that will fade looks like chains that will never meet."""
    draws = lengths.sum()
    typical = lengths @ lengths / draws  # the length of a random draw's chain
    if typical < SHORT and min(least_ess, draws) / draws * typical < _EFFECTIVE_IF_SHORT:
        yield Fault("short_chains", SHORT / typical, facts={"needed": SHORT})


def slow_directions(sample: Sample, floor: float) -> Iterator[Fault]:
    """The same for directions, given the `floor` for columns."""
    needed, sizes = DIRECTION_SHARE * floor, sample.effective_sizes[0]
    for at in np.flatnonzero(sizes < needed).tolist():
        growth = needed / sizes[at]
        yield Fault("slow_direction", growth, (at,), growth, {"ess": sizes[at], "needed": needed})


def hidden_correlation(unseen: NDArray) -> Iterator[Fault]:
    """With many columns, the joint estimate runs out of batches long before single ones do.

    `unseen` is the part of each one's log correlation time that shows only in longer batches,
    or NaN if it is set aside. Its mean must pass the allowance by three standard errors.
    """
    known = unseen[~np.isnan(unseen)]
    if known.mean() - _OVERSTATED > 3 * known.std() / np.sqrt(len(known)):
        for at in np.flatnonzero(unseen > _OVERSTATED).tolist():
            yield Fault("overstated_ess", DOUBLE, (at,), unseen[at])


def flattery(ess: float, main_ess: float, main: NDArray | None, needed: int) -> Iterator[Fault]:
    """Faint dimensions mix fast, and a classical method's batches may be too short.

    So the `main` columns, or all if None, must have the ESS `needed` by the default estimator.
    """
    if main_ess < min(needed, ess * np.exp(-_OVERSTATED)):
        growth, facts = needed / main_ess, {"ess": main_ess}
        if main is None:
            yield Fault("short_batches", growth, facts=facts)
        else:
            yield from (
                Fault("faint_dimensions", growth, (at,), facts=facts) for at in main.tolist()
            )
