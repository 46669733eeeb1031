"""The thinned draws of a trace in memory, read when they are needed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.blocks import read_block
from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace


class Thinned:
    """Stands in for a block of every `stride`-th draw, in which shorter chains end in zeros.

    It takes ``[..., columns]`` for increasing columns, and any index of chains and draws.
    """

    def __init__(self, trace: Trace, scaling: Scaling, stride: int) -> None:
        self._trace, self._scaling = trace.head(trace.lengths.max()).thinned(stride), scaling
        self._drawn = self._trace.drawn
        self.shape = (*self._drawn.shape, trace.width + 1)

    @np.errstate(invalid="ignore")  # of the padding
    def __getitem__(self, index: Any) -> NDArray:
        trace, scaling, wanted = self._trace, self._scaling, slice(None)
        if np.index_exp[index][0] is Ellipsis:
            columns, index, wanted = np.arange(trace.width)[index], slice(None), slice(-1)
            trace, scaling = trace.take(columns).trimmed(), scaling.take(columns)
        drawn = self._drawn[index]
        pieces = [v.values[index] for v in trace.variables]
        if drawn.ndim == 1:
            pieces = [piece[None] for piece in pieces]
        block = read_block(trace.variables, pieces, scaling).reshape(*drawn.shape, -1)
        block[~drawn] = 0
        return block[..., wanted]
