"""The density or the probability masses of one column."""

import numpy as np
from numpy.typing import NDArray

_BINS = 512
# The share of draws on each side that may be left out, so that outliers do not flatten the rest.
_TAIL = 0.01
# The width of the densest quarter of a normal distribution, in standard deviations.
_NORMAL_QUARTER = 0.637


def masses(draws: NDArray) -> tuple[NDArray, NDArray]:
    """The distinct values, and the share of draws at each."""
    values, counts = np.unique(draws, return_counts=True)
    return values.astype(float), counts / len(draws)


def density(ordered: NDArray, probabilities: NDArray) -> tuple[NDArray, NDArray]:
    """A grid that spans these quantiles of sorted draws, and a Gaussian kernel density on it."""
    from scipy.ndimage import gaussian_filter1d

    low, high = _extent(ordered, probabilities)
    counts, edges = np.histogram(ordered - low, _BINS, (0, high - low))
    step = (high - low) / _BINS
    width = np.clip(_bandwidth(ordered) / step, 2, _BINS / 8)
    # Reflection keeps the mass inside a bound, such as zero for a scale.
    smooth = gaussian_filter1d(counts / len(ordered), width, mode="reflect")
    return low + edges[:-1] + step / 2, smooth / step


def _extent(ordered: NDArray, probabilities: NDArray) -> tuple[float, float]:
    """The range of the draws, short of any tail that reaches far past their bulk."""
    ends = np.array([probabilities.min(initial=_TAIL), probabilities.max(initial=1 - _TAIL)])
    low, high = np.quantile(ordered, ends)
    margin = (high - low) / 3 or np.inf
    return max(low - margin, ordered[0]), min(high + margin, ordered[-1])


def _bandwidth(ordered: NDArray) -> float:
    """The normal reference rule, scaled by the densest quarter so that modes stay apart."""
    quarter = max(len(ordered) // 4, 1)
    spread = (ordered[quarter:] - ordered[:-quarter]).min() / _NORMAL_QUARTER
    return 1.06 * spread * len(ordered) ** -0.2
