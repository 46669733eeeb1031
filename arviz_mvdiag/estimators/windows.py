"""Overlapping batch means and the Bartlett estimator, from sums over sliding windows.

Each takes centred (draw, column) chains, and costs the same at any batch size.
"""

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.moments.products import square


def overlapping(chain: NDArray, size: int) -> NDArray:
    """The length of `chain` times its Sigma, from the windows that lie inside it."""
    totals = _running_totals(chain)
    return square(totals[size:] - totals[:-size]) / size


def bartlett(chain: NDArray, size: int) -> NDArray:
    """Adding the windows that hang over either end gives lag k the weight 1 - k / size."""
    totals = _running_totals(chain)
    inside, before, after = totals[size:] - totals[:-size], totals[:size], totals[-size:]
    return (square(inside) + square(before) + square(after - totals[-1])) / size


def _running_totals(chain: NDArray) -> NDArray:
    totals = np.zeros_like(chain, shape=(len(chain) + 1, chain.shape[1]))
    np.cumsum(chain, axis=0, out=totals[1:])
    return totals
