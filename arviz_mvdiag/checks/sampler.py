"""Faults that the sampler itself recorded."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

from arviz_mvdiag.checks.fault import DOUBLE, FALSE_ALARMS, Fault
from arviz_mvdiag.moments.sampler_sums import SamplerSums

# Fewer draws than this in a chain say little about its E-BFMI, or about a step that never accepts.
_FEWEST_DRAWS = 100


def divergences(sums: SamplerSums) -> int | None:
    """Their number, if the sampler records them."""
    return int(sums["diverging"].total.sum()) if "diverging" in sums else None


def bfmi(sums: SamplerSums) -> float:
    """Betancourt's E-BFMI: the mean squared change in energy, over the energy's variance.

    It is that of the worst chain in four, and of all chains together where they are short.
    """
    if "energy" not in sums:
        return np.inf
    energy = sums["energy"]
    jumps, squares = energy.jumps, energy.squares
    if energy.count.min() < _FEWEST_DRAWS:
        jumps, squares = jumps.sum(axis=0, keepdims=True), squares.sum(axis=0, keepdims=True)
    ratios = np.divide(jumps, squares, out=np.full(jumps.shape, np.inf), where=squares > 0)
    return float(np.sort(ratios, axis=0)[(len(ratios) - 1) // 4].min())


def frozen_elements(sums: SamplerSums, constant: NDArray, widths: NDArray) -> Iterator[Fault]:
    """`constant` columns of vectors of these `widths`, which a Metropolis step failed to move.

    PyMC moves a vector's k elements in turn and records the share accepted, a multiple of 1 / k. It
    never reaches 1 if one of them is frozen. A constant by design has no such step of its width.
    """
    if "accepted" not in sums or (accepted := sums["accepted"]).count.min() < _FEWEST_DRAWS:
        return
    shares = np.vstack([accepted.total, accepted.greatest])[:, (accepted.greatest < 1).all(axis=0)]
    for column, width in zip(constant.tolist(), widths, strict=True):
        if (
            np.isclose(shares * width, (shares * width).round(), rtol=0, atol=1e-4)
            .all(axis=0)
            .any()
        ):
            yield Fault("never_accepted", None, (column,))


def sampler_faults(
    sums: SamplerSums, max_divergent: float, min_bfmi: float, needed: int
) -> Iterator[Fault]:
    """For a run that needs an ESS of `needed`."""
    if "accepted" in sums:
        accepted = sums["accepted"]
        if ((accepted.total == 0) & (accepted.count >= _FEWEST_DRAWS)).any():
            yield Fault("never_accepted", None)

    ratio = bfmi(sums)
    if count := divergences(sums):
        draws = int(sums["diverging"].count.max(axis=1).sum())
        # A low E-BFMI is the mark of a funnel, whose neck few draws come near enough to diverge
        # in. So the share allowed falls to nothing as it falls from twice `min_bfmi` to `min_bfmi`.
        health = np.clip(ratio / min_bfmi - 1, 0, 1) if min_bfmi else 1
        if count > (allowed := max(health * max_divergent * draws, min(max_divergent * draws, 1))):
            # The share does not fall as the run grows, unless it is over the line by chance.
            by_chance = pdtrc(count - 1, allowed) > FALSE_ALARMS
            facts = {"count": count, "share": count / draws, "limit": max_divergent, "bfmi": ratio}
            yield Fault("divergences", DOUBLE if by_chance else None, facts=facts)
    if ratio < min_bfmi:
        # The energy sets how far into the tails a draw lies. As an AR(1), it has this ESS.
        ess = sums["energy"].count.max(axis=1).sum() * max(ratio, 1e-6) / (4 - ratio)
        if ess < needed:
            facts = {"bfmi": ratio, "ess": ess, "needed": needed}
            yield Fault("low_bfmi", needed / ess, facts=facts)
