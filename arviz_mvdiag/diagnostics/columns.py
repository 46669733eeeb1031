"""Which columns vary, found without an estimate, for traces too wide to draw whole."""

import numpy as np

from arviz_mvdiag.diagnostics.analysis import check_length
from arviz_mvdiag.diagnostics.span import check_varies, column_moments
from arviz_mvdiag.draws.blocks import scan
from arviz_mvdiag.draws.loading import check_width
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.units import Units
from arviz_mvdiag.estimators.products import totals


def varying_columns(trace: Trace) -> tuple[Trace, dict[str, str]]:
    """The trace without its constant columns, and those columns as ``set_aside`` lists them."""
    check_width(trace)
    check_length(trace)
    units = Units.of(trace)
    sums, squares = np.sum(list(scan(trace, units, lambda block, _: totals(block))), axis=0)
    _, variance, floor = column_moments(trace, units, sums, squares)
    check_varies(trace, varies := variance > floor)
    set_aside = {trace.labels[column]: "constant" for column in np.flatnonzero(~varies)}
    return trace.take(np.flatnonzero(varies)), set_aside
