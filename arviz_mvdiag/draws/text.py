"""Tell labels from numbers that are held as text or as Python objects."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.errors import DrawsError

# Numerals such as "1", "2" and "3" may be labels, but more than this many are measurements.
_MOST_NUMERALS = 100
# Labels recur. Text that seldom does is numbers in an unknown form, such as "0,25", or row names.
_FEWEST_DRAWS_PER_LABEL = 10


def holds_numbers(trace: Trace, distinct: NDArray) -> bool:
    """Whether the one variable of `trace` holds numbers, not labels. A mixture is refused."""
    cells = distinct.astype(object)
    is_word = pd.isna(pd.to_numeric(cells, errors="coerce"))
    many = len(cells) > _MOST_NUMERALS
    if not is_word.any():
        return many or not all(isinstance(cell, str | bytes) for cell in cells) or not len(cells)
    seldom_recur = many and len(cells) * _FEWEST_DRAWS_PER_LABEL > trace.size
    if is_word.mean() < 0.5 or seldom_recur:
        raise _not_a_number(trace, cells[is_word][0])
    return False


def _not_a_number(trace: Trace, word: object) -> DrawsError:
    (variable,) = trace.variables
    as_column = replace(variable, categories=np.array([word], object))
    found = np.asarray(as_column.columns(variable.values[:, : trace.lengths.max()]))
    chain, draw, element = np.argwhere(found & trace.drawn[..., None])[0]
    chains, draws = trace.ticks()
    return DrawsError(
        f"{variable.labels()[element]} is {word!r} in chain {chains[chain]}, draw {draws[draw]}, "
        f"which is not a number. Mend it, or leave it out with var_names='~{variable.name}'. "
        f"If the values are labels, pass categorical='{variable.name}'."
    )
