"""What rounding can and cannot explain: which columns are constant, and how exact the rest are."""

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling

_SINGLE, _DOUBLE = float(np.finfo(np.float32).eps), float(np.finfo(float).eps)
# The square of this, summed over any number of draws, is still a float.
_LARGEST = 1e140
# Storing a value, after a few operations, can move it by this many spacings of its type.
_SPACINGS = 4
# Doubles carry the error of long computations as well, and have digits to spare.
_DOUBLE_SPACINGS = 16
# A sum that should be zero leaves a residue below this size, even in single precision.
_LARGEST_RESIDUE = 1e-4
# Such a residue has few significant bits. A value that is truly small has 24 or 53.
_RESIDUE_BITS = 12
# Sums of products carry about 15 digits, so a variance 12 digits down is the last to be trusted.
ARITHMETIC = 1e-12
# The largest share of a column's variance that is ever put down to its rounding.
COARSEST = 1e-3
# The draws, spread over the whole run, whose digits are read.
DIGIT_DRAWS = 32


def varies(extremes: NDArray, scaling: Scaling) -> NDArray:
    """Whether each column's range, over all the draws, is more than rounding can give.

    Raises OverflowError, with its place in the selection, for a column that cannot be squared.
    """
    reach = np.abs(extremes).max(axis=0)
    if not (fits := (reach < _LARGEST) & ((reach > 1 / _LARGEST) | (reach == 0))).all():
        raise OverflowError(int(scaling.columns[fits.argmin()]))
    low, high = ends = scaling.restore(extremes)
    peak = np.abs(ends).max(axis=0)
    relative = np.maximum(_SPACINGS * scaling.epsilon, _DOUBLE_SPACINGS * _DOUBLE)
    rounding = np.ldexp(relative * (scaling.epsilon > 0), np.frexp(peak)[1] - 1)
    moves = (extremes[1] - extremes[0]) * scaling.unit > rounding
    if (tiny := (peak < _LARGEST_RESIDUE) & (low < 0) & (high > 0)).any():
        bits = np.ldexp(np.frexp(ends)[0], _RESIDUE_BITS)
        moves &= ~(tiny & (bits == bits.round()).all(axis=0))
    return moves


def rounding_variance(variance: NDArray, sample: NDArray, scaling: Scaling) -> NDArray:
    """The variance that may be left in each scaled column when others explain it exactly.

    It comes from the column's type and, since a file or a conversion may have rounded it further,
    from the digits of a (draw, column) `sample`. It serves only to find redundant columns.
    """
    values = scaling.restore(sample[:: max(1, len(sample) // DIGIT_DRAWS)])
    peak = np.abs(values).max(axis=0)
    # Whole numbers are exact, and a column that has hardly moved shows nothing of its rounding.
    telling = (values != values.round()).any(axis=0) | (peak > 2**24)
    telling &= np.count_nonzero(np.diff(values, axis=0), axis=0) > 2
    with np.errstate(all="ignore"):
        single = telling & (values.astype(np.float32) == values).all(axis=0)
        spacing = np.maximum(scaling.epsilon, single * _SINGLE) * peak
        step = telling * _decimal_step(values, _SPACINGS * _DOUBLE * peak)
    stored = (np.maximum(_SPACINGS * spacing, 2 * step) / scaling.unit) ** 2
    return ARITHMETIC * variance + np.minimum(stored, COARSEST * variance)


def _decimal_step(values: NDArray, slack: NDArray) -> NDArray:
    """The last place of the largest values, if none has over nine digits, as in Stan's files."""
    places = 10.0 ** np.floor(np.log10(np.abs(values) + slack) - 8)
    whole = (values / places).round()
    step = np.zeros(values.shape[1])
    if (short := (np.abs(values - whole * places) <= slack).all(axis=0)).any():
        common = np.gcd.reduce(whole[:, short].astype(int), axis=0)
        step[short] = np.gcd(common, 10**8) * places[:, short].max(axis=0)
    return step
