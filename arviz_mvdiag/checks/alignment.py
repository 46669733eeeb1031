"""A chain's offset, or a trend, that is spread too thinly for its direction to be found.

Among hundreds of dimensions, a direction chosen on some draws is mostly noise. But stretches that
share an offset point a little the same way, and the cosines between all pairs of them add that up
(Chen and Qin, 2010; with cosines, Wang, Peng and Li, 2015).
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from arviz_mvdiag.checks.fault import DOUBLE, FALSE_ALARMS, Fault
from arviz_mvdiag.checks.sample import Sample
from arviz_mvdiag.draws.variable import as_index

# In all chains, and in each at least. Neighbouring ones are correlated, so are not compared.
_STRETCHES, _FEWEST_STRETCHES = 64, 4
# More chains than this have stretches too short to be independent. They are tested only for trends.
_MOST_CHAINS = 64
# A ramp, the first stretch and the last, in all chains at once.
_TRENDS = 3
# With fewer dimensions the direction is found well enough, and tested as a series.
_FEWEST_DIMENSIONS = 32


def stretch_means(sample: Sample) -> NDArray:
    """The (long chain, stretch, column) means. Too many chains are pooled, into one too many."""
    long = sample.long_chains
    draws = sample.lengths[long].min()
    length = -(-draws // max(_FEWEST_STRETCHES, _STRETCHES // len(long)))
    means = []
    for chains in np.array_split(long, min(len(long), _MOST_CHAINS + 1)):
        values = sample.values[as_index(chains), : draws - draws % length]
        values = values.reshape(len(chains), -1, length, values.shape[2])
        means.append((np.full(length, 1 / length, values.dtype) @ values).mean(axis=0))
    return np.array(means)


def is_worth_testing(sample: Sample, dimensions: int) -> bool:
    """Whether there are many `dimensions`, and draws enough to cut each chain into stretches."""
    draws = sample.lengths[sample.long_chains].min()
    return dimensions >= _FEWEST_DIMENSIONS and draws >= _FEWEST_STRETCHES


def aligned(means: NDArray, tested: int) -> Iterator[tuple[Fault, NDArray]]:
    """The clearest fault in (chain, stretch, dimension) `means`, with its direction."""
    rows = means.reshape(-1, means.shape[2])
    units = rows - rows.mean(axis=0)
    units /= np.sqrt(np.vecdot(units, units))[:, None] + 1e-30
    contrasts, apart = _design(*means.shape[:2], 1 < len(means) <= _MOST_CHAINS)
    cosines = (units @ units.T).astype(float)
    cosines = (cosines - cosines[apart].mean()) * apart
    variance = (cosines**2).sum() / apart.sum()
    if not variance:
        return
    # Each total is a weighted sum of chi-squares. One chi-square is given the same three moments.
    squares = contrasts**2
    spreads = np.sqrt(2 * variance * np.vecdot(squares @ apart, squares))
    z = np.vecdot(contrasts @ cosines, contrasts) / spreads
    third = (cosines @ cosines * cosines).sum() / apart.sum() / (len(rows) - 2)
    dof = variance**3 / np.clip(third, variance**2, variance**1.5) ** 2
    critical = (chdtri(dof, FALSE_ALARMS / tested / len(z)) - dof) / np.sqrt(2 * dof)
    if (score := z.max() / critical) > 1:
        chain = int(z.argmax()) - _TRENDS
        kind, facts = ("drift", {}) if chain < 0 else ("chains_disagree", {"chains": [chain]})
        yield Fault(kind, DOUBLE, (0,), score, facts), contrasts[z.argmax()] @ units


@lru_cache(32)
def _design(chains: int, count: int, each: bool) -> tuple[NDArray, NDArray]:
    """Contrasts for the trends and for `each` chain; and which stretches are not neighbours."""
    chain, stretch = np.divmod(np.arange(chains * count), count)
    contrasts = np.vstack(
        [stretch, stretch == 0, stretch == count - 1, chain == np.arange(chains * each)[:, None]]
    )
    apart = (chain != chain[:, None]) | (np.abs(stretch - stretch[:, None]) > 1)
    return contrasts - contrasts.mean(axis=1, keepdims=True), apart
