"""An origin and a unit for each column, so that its products neither overflow nor cancel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.trace import Trace

# The draws per chain that set the scaling. Only the first are used, so that a run is scaled alike
# however it arrives. Nothing but the rounding of sums depends on the choice.
PILOT_DRAWS = 32
# Values between 2^-100 and 2^100 can be squared and summed as they are.
_SAFE_EXPONENT = 100


@dataclass(frozen=True, eq=False)
class Scaling:
    """Blocks hold ``(value - origin) / unit``, for these `columns` of the selection.

    `epsilon` is the relative spacing of each column's number type, and 0 for exact types.
    """

    columns: NDArray
    origin: NDArray
    unit: NDArray
    epsilon: NDArray

    @classmethod
    def of(cls, trace: Trace) -> "Scaling":
        """The first draw as the origin, and a unit of 1 wherever that is safe."""
        pilot = trace.first_chain(PILOT_DRAWS).array("Reading the first draws")[0]
        exponent = np.frexp(np.abs(pilot).max(axis=0))[1]
        unit = np.ldexp(1.0, np.where(np.abs(exponent) > _SAFE_EXPONENT, exponent - 1, 0))
        epsilon = [variable.epsilon for variable in trace.variables]
        return cls(np.arange(trace.width), pilot[0].copy(), unit, np.repeat(epsilon, trace.widths))

    def take(self, columns: NDArray) -> "Scaling":
        """Only these columns."""
        return Scaling(*(values[columns] for values in vars(self).values()))

    def restore(self, scaled: NDArray) -> NDArray:
        """(..., column) values of blocks, in the draws' own units."""
        return self.origin + self.unit * scaled
