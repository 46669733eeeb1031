"""Find the columns of a wide trace that are linear functions of the others.

Few dimensions are simply spanned. With more, the searches that need few draws go first.
"""

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.draws.scaling import Scaling
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.elementwise import elementwise_functions
from arviz_mvdiag.engine.few_terms import FewTerms
from arviz_mvdiag.engine.spanning import Found, past_limit, room_in, up_to_limit
from arviz_mvdiag.engine.variable_order import NARROW, free_first, put_first


def needed_columns(trace: Trace, scaling: Scaling, limit: int, exact: bool) -> Found:
    """Columns that span the rest.

    Past `limit` dimensions whole variables are kept if possible, but an `exact` analysis gives up.
    """
    order = free_first(trace)
    known = Found(np.ones(trace.width, bool), np.zeros(trace.width, bool))
    if (found := up_to_limit(trace, scaling, order, known, limit)).complete or exact:
        return found
    known = known._replace(dimensions=found.dimensions)
    known, fewer, search = _whole_variables(trace, scaling, order, known)
    if (resting := search.resting_on_suspects(fewer.needed)).any():
        # A walk follows from its steps and its yearly means, but had better be kept itself.
        restored = fewer._replace(needed=fewer.needed | resting[trace.owners])
        other_way = _whole_variables(trace, scaling, put_first(trace, order, resting), restored)
        if other_way[1].needed.sum() < fewer.needed.sum():
            known, fewer, search = other_way
    found, widths = past_limit(trace, scaling, order, fewer, limit), np.array(trace.widths)
    sums = widths[trace.owners[known.needed & ~fewer.needed]]
    if (widths[found.divided(trace)].max(initial=0) > sums[sums >= NARROW]).any():
        # What looked like a slice of a wider variable may be its source.
        other = past_limit(trace, scaling, order, known, limit)
        if other.complete and other.divided(trace).sum() < found.divided(trace).sum():
            return other
    if found.complete:
        return found
    if not found.needed.all():
        search = FewTerms(trace, scaling, found.left(order), room_in(trace))
    return found.without([(single := search.single_columns(), single)])


def _whole_variables(
    trace: Trace, scaling: Scaling, order: NDArray, known: Found
) -> tuple[Found, Found, FewTerms]:
    """What is left by the elementwise search, then by that for few terms, and the latter search."""
    derived = elementwise_functions(trace, scaling, known.left(order), room_in(trace))
    known = known.without(variable[:2] for variable in derived)
    search = FewTerms(trace, scaling, known.left(order), room_in(trace), derived)
    return known, known.without(search.whole_variables()), search
