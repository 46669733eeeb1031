"""An origin and a unit for each column, so that its products neither overflow nor cancel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.trace import Trace

# The draws per chain that the units are taken from.
PILOT_DRAWS = 32
_PILOT_ROWS = 128
_SINGLE, _DOUBLE = float(np.finfo(np.float32).eps), float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Units:
    """Blocks hold ``(value - origin) / unit``.

    `resolution` is the relative precision that each column was stored with. `residue` marks
    columns that hold only the rounding error of a sum that should be zero.
    """

    origin: NDArray
    unit: NDArray
    resolution: NDArray
    residue: NDArray

    @classmethod
    def of(cls, trace: Trace) -> "Units":
        """Judge from the first draws, so that a run has the same units however it arrives."""
        head = trace.head(PILOT_DRAWS)
        pilot = head.array("Reading the first draws")[head.drawn]
        pilot = pilot[:: -(-len(pilot) // _PILOT_ROWS)]
        peak = np.abs(pilot).max(axis=0)
        if not np.isfinite(peak).all():
            head.check_finite()
        exponent = np.frexp(peak)[1]
        unit = np.ldexp(1.0, np.where(np.abs(exponent) > 100, exponent - 1, 0))
        return cls(pilot[0], unit, _resolution(pilot, peak), _is_residue(pilot, peak))

    def noise_terms(self) -> tuple[NDArray, NDArray]:
        """The origin in block units, and the resolution; residue is all rounding."""
        return self.origin / self.unit, np.where(self.residue, 1.0, self.resolution)

    def take(self, columns: NDArray) -> "Units":
        """Only these columns."""
        return Units(*(values[columns] for values in vars(self).values()))


def _resolution(pilot: NDArray, peak: NDArray) -> NDArray:
    """Read precision off the values: float32 and Stan's CSV files reach us widened to float64."""
    resolution = np.full(len(peak), _DOUBLE)
    sample = pilot[:: max(1, len(pilot) // 16)]
    with np.errstate(all="ignore"):
        decimal = sample / 10.0 ** np.floor(np.log10(np.abs(sample) + (sample == 0)))
        for digits in (9, 8, 6):
            shifted = decimal * 10.0 ** (digits - 1)
            # Rounding to so many digits errs by at most 5 in the next, and typically by 1.
            resolution[(np.abs(shifted - shifted.round()) < 1e-5).all(axis=0)] = 10.0**-digits
        single = (sample.astype(np.float32) == sample).all(axis=0)
    resolution[single] = _SINGLE
    whole = (pilot == pilot.round()).all(axis=0) & (peak < 2**53)
    resolution[whole] = _DOUBLE
    return resolution


def _is_residue(pilot: NDArray, peak: NDArray) -> NDArray:
    """Cancellation leaves tiny values with few significant bits; truly tiny values have all 53."""
    residue = (peak > 0) & (peak < 1e3 * _SINGLE)
    if residue.any():
        mantissa = np.frexp(pilot[:, residue])[0] * 2**10
        coarse = (mantissa == mantissa.round()).mean(axis=0) > 0.9
        signed = (pilot[:, residue] < 0).any(axis=0) & (pilot[:, residue] > 0).any(axis=0)
        residue[residue] = coarse & signed
    return residue
