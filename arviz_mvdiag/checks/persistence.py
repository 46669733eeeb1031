"""Many chains that each keep a place of their own, though none of them stands out.

Chains that mix forget where they were, so their order in one third of the run says nothing of
their order two thirds later. That needs no model of their correlation, which short chains could
not support.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from arviz_mvdiag.checks.fault import DOUBLE, FALSE_ALARMS, Fault

# A lasting offset matters from this share of the variance: a tenth of a standard deviation.
_MATERIAL = 0.01
# A slow part that loses this share of its covariance in a third of the draws is mixing.
_FADING = 1 / 2
# The chains that choose directions: one in four, which leaves enough to test, up to so many.
_CHOOSING, _MOST_CHOOSING = 4, 128


def persistence(means: NDArray, variances: NDArray, chance: float) -> NDArray:
    """Spearman's correlation between the chains' first and last thirds, over its critical value.

    `means` are (series, chain, batch), of draws that have these `variances`. The score is 0 where
    the covariance is small or fading, and where the chains are too few to reach that `chance`.
    """
    number, chains, batches = means.shape
    scores, critical = np.zeros(number), -ndtri(chance)
    if batches < 3 or chains - 1 <= critical**2:
        return scores
    thirds = means[..., batches % 3 :].reshape(number, chains, 3, -1).mean(axis=3)
    first, middle, last = np.moveaxis(thirds - thirds.mean(axis=1, keepdims=True), 2, 0)
    own, far = (middle**2).mean(axis=1) + 1e-300, (first * last).mean(axis=1)
    near = np.abs((middle * (first + last)).mean(axis=1)) / 2
    # From near to far, an autoregression keeps at most near / own of its covariance, and an offset
    # keeps all. The line is drawn at the geometric mean of the two.
    kept = np.maximum(np.sqrt(near / own), _FADING)
    lasting = far > np.maximum(kept * near, _MATERIAL * variances)
    # Ties are broken in opposite orders, so that they make no correlation of their own.
    gaps = _ranks(first[lasting]) - _ranks(last[lasting, ::-1])[:, ::-1]
    correlation = 1 - 6 * np.vecdot(gaps, gaps) / (chains * (chains**2 - 1))
    scores[lasting] = correlation * np.sqrt(chains - 1) / critical
    return scores


def parted_chains(
    sums: NDArray, draws: NDArray, wandering: Callable[[NDArray], NDArray], tested: int
) -> Iterator[tuple[Fault, NDArray]]:
    """A lasting offset, with its direction, in (chain, batch, column) `sums` of so many `draws`.

    Many chains have too few batches to be cut into stretches. So some chains choose the `wandering`
    directions, and the others test them. They are shuffled, as users start chains in a pattern.
    """
    long = np.random.default_rng(0).permutation(np.flatnonzero(draws[:, 2:].any(axis=1)))
    choosing, testing = np.split(long, [min(len(long) // _CHOOSING, _MOST_CHOOSING)])
    if len(choosing) < 2 or not len(directions := wandering(sums[choosing].sum(1, keepdims=True))):
        return
    shared = draws[testing].all(axis=0)
    means = (sums @ directions.T)[testing][:, shared].transpose(2, 0, 1) / draws[testing][:, shared]
    scores = persistence(means, means.var(axis=(1, 2)), FALSE_ALARMS / tested / len(means))
    if scores[at := scores.argmax()] > 1:
        facts = {"chains": [testing[np.abs(means[at].sum(axis=1)).argmax()]]}
        yield Fault("chains_disagree", DOUBLE, (0,), scores[at], facts), directions[at]


def _ranks(values: NDArray) -> NDArray:
    return values.argsort(kind="stable").argsort().astype(float)
