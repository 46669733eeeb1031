"""Join a trace to the block of draws that follows it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arviz_mvdiag.draws.loading import sorted_categories
from arviz_mvdiag.draws.scaling import PILOT_DRAWS
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.variable import Variable
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.wording import counted, listing


def aligned(block: Trace, earlier: Trace | None) -> Trace:
    """`block` in the variable order of `earlier`, whose chains and columns it must have."""
    if len(set(block.lengths)) > 1:
        raise DrawsError(
            "Every chain needs the same number of draws in a block, but these have "
            f"{listing(block.lengths)}. NaN at the end of a chain counts as no draw."
        )
    if earlier is None:
        return block
    if len(block.lengths) != len(earlier.lengths):
        raise DrawsError(
            f"This block has {counted(len(block.lengths), 'chain')}, and the earlier ones had "
            f"{len(earlier.lengths)}. Blocks have shape (chain, draw, ...)."
        )
    chains, known = list(block.ticks()[0]), list(earlier.ticks()[0])
    if chains != known:
        raise DrawsError(f"This block has the chains {listing(chains)}, not {listing(known)}.")
    by_name = {variable.name: variable for variable in block.variables}
    expected = {variable.name: _outline(variable) for variable in earlier.variables}
    found = {name: _outline(variable) for name, variable in by_name.items()}
    if changed := [name for name in expected | found if expected.get(name) != found.get(name)]:
        raise DrawsError(
            f"This block differs from the earlier ones in {listing(changed)}. Every block needs "
            "the same variables, with the same shapes and coordinates."
        )
    block = replace(block, variables=[by_name[name] for name in expected])
    _check_new(block, earlier)
    return block


def _check_new(block: Trace, earlier: Trace) -> None:
    """Passing the whole growing trace each time would count its draws again and again."""
    count = min(block.lengths[0], earlier.lengths[0], PILOT_DRAWS)
    pairs = zip(block.variables, earlier.variables, strict=True)
    if all(np.array_equal(new.values[:, :count], old.values[:, :count]) for new, old in pairs):
        first = block.head(count).array("Monitor.update")
        # A stuck or discrete chain may repeat its start by chance, but not through many moves.
        if np.count_nonzero(np.diff(first, axis=1)) >= PILOT_DRAWS - 1:
            raise DrawsError("This block starts with the run's first draws. Pass only new ones.")


def _outline(variable: Variable) -> tuple[tuple[int, ...], list[str], bool]:
    if variable.categories is None:
        return variable.values.shape[2:], variable.labels(), False
    return variable.values.shape[2:], _elements(variable), True


def _elements(variable: Variable) -> list[str]:
    return replace(variable, categories=None, subset=None).labels()


def with_categories(trace: Trace, other: Trace) -> Trace:
    """`trace` with a column for each category that either has seen."""
    variables = [
        mine
        if mine.categories is None or theirs.categories is None
        else replace(mine, categories=sorted_categories(np.r_[mine.categories, theirs.categories]))
        for mine, theirs in zip(trace.variables, other.variables, strict=True)
    ]
    return replace(trace, variables=variables)


def places(earlier: Trace, later: Trace) -> NDArray:
    """Where each column of `earlier`, and the column of 1s, lies once there are more categories."""
    old = [
        np.ones(new.width, bool)
        if new.categories is None
        else pd.Index(new.categories).isin(before.categories)[new.positions % len(new.categories)]
        for before, new in zip(earlier.variables, later.variables, strict=True)
    ]
    return np.flatnonzero(np.concatenate([*old, [True]]))


def appended(earlier: Trace | None, block: Trace) -> Trace:
    """A trace of both that shares no memory with `block`, whose buffer a sampler may reuse."""
    traces = [block] if earlier is None else [earlier, block]
    template = with_categories(traces[0], block)
    variables = [
        replace(
            variable,
            values=np.concatenate([t.variables[at].values[:, : t.lengths[0]] for t in traces], 1),
            element_labels=partial(list, _elements(variable)),
        )
        for at, variable in enumerate(template.variables)
    ]
    lengths = np.sum([trace.lengths for trace in traces], axis=0)
    ticks = [list(block.ticks()[0]), range(lengths[0])]
    return Trace(
        variables, lengths, partial(list, ticks), unusable=block.unusable, ensemble=block.ensemble
    )
