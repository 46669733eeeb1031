"""Correlations between columns at each lag."""

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.trace import Trace

_FEWEST_LAGS, _MOST_LAGS = 20, 1000
_FADED = 0.05


def cross_correlations(trace: Trace, max_lag: int | None) -> NDArray:
    """Entry (i, j, k) correlates column i with column j, k draws later in the same chain.

    Centring on the mean of all chains lets chains that disagree show as correlation that lasts.
    Without `max_lag`, the lags go on until the autocorrelations have faded.
    """
    from scipy.fft import irfft, next_fast_len, rfft

    longest = int(trace.lengths.max())
    lags = min(max_lag or int(np.clip(longest // 10, _FEWEST_LAGS, _MOST_LAGS)), longest - 1)
    # Padding by the largest lag keeps a chain's end from wrapping round to its start.
    size = next_fast_len(longest + lags, real=True)
    spectra = rfft(_standardised(trace), size)
    rows = [irfft(np.einsum("cf,jcf->jf", own.conj(), spectra), size) for own in spectra]
    correlations = np.array([row[:, : lags + 1] for row in rows])
    return correlations if max_lag else correlations[..., : _lags_to_fade(correlations) + 1]


def _standardised(trace: Trace) -> NDArray:
    """(column, chain, draw) values with a sum of 0 and a sum of squares of 1, padded with 0."""
    values = np.moveaxis(trace.array("A cross-correlation"), 2, 0).copy()
    for column in values:
        column /= np.abs(column).max()
        column -= column.sum() / trace.size
        column *= trace.drawn
        column /= np.linalg.norm(column)
    return values


def _lags_to_fade(correlations: NDArray) -> int:
    """Half as many again as the slowest autocorrelation takes to come near zero."""
    lasting = np.logical_and.accumulate(np.abs(correlations.diagonal()) > _FADED)
    return max(_FEWEST_LAGS, 3 * int(lasting.sum(axis=0).max()) // 2)
