"""The Tukey-Hanning spectral estimator, as a weighted sum over frequencies."""

import numpy as np
from numpy.typing import NDArray


def tukey(chain: NDArray, size: int) -> NDArray:
    """The length of a centred (draw, column) `chain` times its Sigma."""
    from scipy import fft

    length = fft.next_fast_len(len(chain) + size, real=True)
    weights = np.zeros(length)
    weights[:size] = (1 + np.cos(np.pi * np.arange(size) / size)) / 2
    window = 2 * fft.rfft(weights).real - 1
    # Every frequency but the first and the Nyquist stands for its mirror image too.
    window[1 : (length + 1) // 2] *= 2
    spectrum = np.ascontiguousarray(fft.rfft(chain.T, length)).view(float)
    return (spectrum * np.repeat(window / length, 2)) @ spectrum.T
