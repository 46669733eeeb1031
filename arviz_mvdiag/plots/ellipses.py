"""Confidence regions for one or two of the means, from the estimate for all."""

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.engine.analysis import Joint
from arviz_mvdiag.errors import TooFewDrawsError

_OUTLINE_POINTS = 201


def ellipse(joint: Joint, pair: list[int], alpha: float) -> NDArray:
    """The (2, point) outline of the 1 - `alpha` region for the means of two kept columns."""
    angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS)
    return _from_ball(joint, pair, alpha, np.array([np.cos(angles), np.sin(angles)]))


def interval(joint: Joint, column: int, alpha: float) -> NDArray:
    """The ends of the 1 - `alpha` interval for the mean of one kept column."""
    return _from_ball(joint, [column], alpha, np.array([[-1, 1]]))[0]


def _from_ball(joint: Joint, columns: list[int], alpha: float, points: NDArray) -> NDArray:
    """Map the unit ball to the region. A block of a Wishart matrix keeps its degrees of freedom."""
    lengths = joint.basis.moments.lengths
    # Factoring without forming the covariance keeps the width of a very thin ellipse.
    factor = joint.basis.colourer[columns] @ np.linalg.cholesky(joint.estimate.cov)
    root = np.transpose(np.linalg.qr(factor.T, mode="r"))
    root *= np.sign(root.diagonal())
    critical = joint.estimate.critical_value(alpha, len(columns))
    if critical == np.inf:
        raise TooFewDrawsError(
            "Too few draws for a region. Lower batch_size, or draw more.",
            2 * int(lengths.max()),
        )
    sd = joint.sd[columns, None]
    return joint.center[columns, None] + sd * (np.sqrt(critical / lengths.sum()) * root @ points)
