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

    `resolution` is the relative precision of each column's floats. `step` is the grid that its
    values seem rounded to, or 0.
    """

    origin: NDArray
    unit: NDArray
    resolution: NDArray
    step: NDArray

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
        kinds = [v.values.dtype if v.categories is None else bool for v in trace.variables]
        widths = np.diff(trace.offsets)
        half, single = (np.repeat([kind == t for kind in kinds], widths) for t in ("f2", "f4"))
        sample = pilot[:: max(1, len(pilot) // 16)]
        moves = (sample[1:] != sample[:-1]).sum(axis=0)
        # Whole numbers are exact, and a column that has hardly moved shows nothing of its rounding.
        telling = (moves > 0) & ((pilot != pilot.round()).any(axis=0) | (peak > 2**24))
        with np.errstate(all="ignore"):
            single = np.where(
                moves > 0, telling & (sample.astype("f4") == sample).all(axis=0), single
            )
            step = np.where(half, np.ldexp(2.0**-11, exponent), _decimal_step(sample))
        resolution = np.where(single, _SINGLE, _DOUBLE)
        # A column that is only the rounding error of a sum has no significant digits at all.
        resolution[_is_residue(pilot, peak * ~half)] = 1
        return cls(pilot[0], unit, resolution, step * (telling & (moves > 2)) / unit)

    def take(self, columns: NDArray) -> "Units":
        """Only these columns."""
        return Units(*(values[columns] for values in vars(self).values()))


def _decimal_step(sample: NDArray) -> NDArray:
    """The last place of the largest values, if all have few digits, as in Stan's CSV files."""
    places = 10.0 ** np.floor(np.log10(np.abs(sample) + (sample == 0) * 1e-300))
    digits = sample / places * 1e8
    whole = digits.round()
    step = np.zeros(sample.shape[1])
    if (short := (np.abs(digits - whole) < 1e-5).all(axis=0)).any():
        common = np.gcd.reduce(whole[:, short].astype(int), axis=0)
        step[short] = np.gcd(common, 10**8) * places[:, short].max(axis=0) / 1e8
    return step


def _is_residue(pilot: NDArray, peak: NDArray) -> NDArray:
    """Cancellation leaves tiny values with few significant bits; truly tiny values have all 53."""
    residue = (peak > 0) & (peak < 1e3 * _SINGLE)
    if residue.any():
        mantissa = np.frexp(pilot[:, residue])[0] * 2**10
        coarse = (mantissa == mantissa.round()).mean(axis=0) > 0.9
        signed = (pilot[:, residue] < 0).any(axis=0) & (pilot[:, residue] > 0).any(axis=0)
        residue[residue] = coarse & signed
    return residue
