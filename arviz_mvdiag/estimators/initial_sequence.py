"""The multivariate initial sequence estimator of Dai and Jones (2017)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.estimators.estimate import Estimate
from arviz_mvdiag.moments.products import square

# The cross-spectra that are held at once. Like the lengths of the runs, it changes no result.
_SPECTRUM_BYTES = 2**27


def initial_sequence(chains: list[NDArray]) -> Estimate:
    """Add pairs of lags until the sum is positive definite, then while its determinant grows.

    `chains` are centred (draw, column) arrays.
    """
    draws = sum(map(len, chains))
    total = -np.sum([square(chain) for chain in chains], axis=0) / draws
    best, best_log_det, lags = total, None, 0
    for pair in _lag_pairs(chains):
        total = total + (pair + pair.T) / draws
        sign, log_det = np.linalg.slogdet(total)
        if best_log_det is not None and (sign <= 0 or log_det <= best_log_det):
            break
        best, lags = total, lags + 2
        # Summed over every lag, one centred chain gives exactly 0, so rounding must not count.
        if best_log_det is not None or (sign > 0 and np.linalg.eigvalsh(total)[0] > 1e-9):
            best_log_det = log_det
    return Estimate.of(best, draws / max(2 * lags - 1, 1), None)


def _lag_pairs(chains: list[NDArray]) -> Iterator[NDArray]:
    """Sums of products at lags 0 and 1, 2 and 3, ..., in runs that grow as more are asked for."""
    p, longest = chains[0].shape[1], max(map(len, chains))
    most = max(8, 2 ** int(np.log2(max(1, _SPECTRUM_BYTES // (16 * p * p)))))
    start, count = 0, 32
    while start < longest - 1:
        count = min(count, most)
        products = _lag_products(chains, start, count)[: (longest - start) // 2 * 2]
        yield from products[0::2] + products[1::2]
        start, count = start + count, 8 * count


def _lag_products(chains: list[NDArray], start: int, count: int) -> NDArray:
    """Sums of x[t]' x[t + lag] for `count` lags from `start`, by cross-spectra of stretches."""
    from scipy import fft

    p, stretch = chains[0].shape[1], 3 * count if chains[0].shape[1] < 100 else count
    length = stretch + count
    spectrum = np.zeros((length // 2 + 1, p, p), complex)
    for chain in chains:
        stretches = -(-(len(chain) - start) // stretch)
        if stretches <= 0:
            continue
        padded = np.zeros((start + stretches * stretch + count, p))
        padded[: len(chain)] = chain
        early = padded[: stretches * stretch].reshape(stretches, stretch, p)
        late = np.lib.stride_tricks.sliding_window_view(padded[start:], length, axis=0)[::stretch]
        left, right = fft.rfft(early, length, axis=1), fft.rfft(late.mT, axis=1)
        spectrum += np.conjugate(left, out=left).transpose(1, 2, 0) @ right.transpose(1, 0, 2)
    return fft.irfft(spectrum, length, axis=0)[:count]
