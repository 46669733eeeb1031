"""The dimensions as the verdict counts them, where some are heavy-tailed or faint."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.estimators.estimate import Estimate
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.moments.basis import Basis


class Dimensions(NamedTuple):
    """Some kept `columns`, and the log determinant of their whitened Sigma."""

    columns: NDArray
    log_det: float


def judged_dimensions(
    group: ColumnGroup, basis: Basis, estimate: Estimate, heavy: NDArray, graded_ess: NDArray
) -> tuple[Dimensions, Dimensions]:
    """A block's dimensions, and then its main ones, by the default estimator.

    Those that only `heavy` columns span have no Sigma. Each counts for the geometric mean of what
    those columns' grades are worth.
    """
    wild, light = basis.columns[heavy[basis.columns]], basis.columns[~heavy[basis.columns]]
    times = np.log(group.moments.draws / graded_ess[wild].clip(max=1e300))
    if not len(light):
        return (whole := Dimensions(group.columns[basis.kept], basis.p * times.mean())), whole
    if len(wild):
        p, basis = basis.p, group.basis_of(light)
        estimate, wild = group.estimator(basis, group.source), wild[: max(p - basis.p, 0)]
    log_det = basis.p * estimate.log_det + (len(wild) and len(wild) * times.mean())
    whole = Dimensions(group.columns[np.r_[basis.kept, wild]], log_det)
    if (main := basis.main) is basis:
        if group.estimator.is_default:
            return whole, whole
        excess = basis.p * (Estimator()(basis, None).log_det - estimate.log_det)
        return whole, whole._replace(log_det=log_det + excess)
    return whole, Dimensions(group.columns[main.kept], main.p * Estimator()(main, None).log_det)


def main_dimensions(
    blocks: list[tuple[Dimensions, Dimensions]], owners: NDArray
) -> list[Dimensions]:
    """Those of some `judged_dimensions`, given the variable that owns each column.

    A variable with no main dimension in one block is a function of the others there. Blocks that
    hold nothing else would count its source again, and as faster than it is.
    """
    explained = [
        set() if main is whole else set(owners[whole.columns]) - set(owners[main.columns])
        for whole, main in blocks
    ]
    derived = set().union(*explained)
    return [
        main
        for (_, main), here in zip(blocks, explained, strict=True)
        if here or not derived.issuperset(owners[main.columns])
    ]
