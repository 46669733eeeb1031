"""One estimate of Lambda and Sigma, from which every report derives."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.diagnostics import methods
from arviz_mvdiag.diagnostics.screening import WIDE, screen
from arviz_mvdiag.diagnostics.span import Span, too_few_draws
from arviz_mvdiag.draws.blocks import scan
from arviz_mvdiag.draws.loading import check_width
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.draws.units import Units
from arviz_mvdiag.errors import TooFewDrawsError
from arviz_mvdiag.estimators.batch_means import shortest_batch
from arviz_mvdiag.estimators.corrected import fewest_pairs
from arviz_mvdiag.estimators.estimate import Estimate
from arviz_mvdiag.estimators.tally import MOST_COMPARED, Survey, Tally
from arviz_mvdiag.options import WINDOWED, Options
from arviz_mvdiag.wording import counted

# What the top of a ladder may hold before it is worth adding rungs.
_TOP_BYTES = 2**24


@dataclass(frozen=True, eq=False)
class Analysis:
    """`estimate` is Sigma of the draws as `span` whitens them, so Lambda is the identity.

    `selected` is the trace before screening, and `varied` says which of its columns varied.
    """

    span: Span
    survey: Survey
    estimate: Estimate
    method: str
    selected: Trace = field(repr=False)
    varied: NDArray
    columns: NDArray  # those of `selected` that are kept

    @cached_property
    def ess(self) -> float:
        """N (det Lambda / det Sigma)^(1/p)."""
        return float(self.selected.size * np.exp(-self.estimate.log_det))

    @property
    def standardised_cov(self) -> NDArray:
        """Sigma of the kept columns, each divided by its standard deviation."""
        return self.span.correlations @ self.estimate.cov @ self.span.correlations.T

    @property
    def set_aside(self) -> dict[str, str]:
        """Why each column that is not kept was left out."""
        others = np.ones(len(self.varied), bool)
        others[self.columns] = False
        return {
            self.selected.labels[column]: "redundant" if self.varied[column] else "constant"
            for column in np.flatnonzero(others)
        }


def analyse(trace: Trace, options: Options, checked: bool = False) -> Analysis:
    """Read the draws and estimate. `checked` also gathers what the mixing checks need."""
    check_width(trace)
    check_length(trace)
    if methods.needs_whole_trace(options):
        trace = trace.in_memory(f"method={options['method']!r}")
    units = Units.of(trace)
    if trace.width <= WIDE:
        analysis = conclude(trace, units, survey_of(trace, units, options, checked), options)
    else:
        candidates, varied = screen(trace, units)
        narrow, units = trace.take(candidates), units.take(candidates)
        part = conclude(narrow, units, survey_of(narrow, units, options, checked), options)
        analysis = replace(part, selected=trace, varied=varied, columns=candidates[part.columns])
    if analysis.ess < analysis.span.p < analysis.varied.sum():
        _check_distinct_draws(analysis.span)
    return analysis


def conclude(trace: Trace, units: Units, survey: Survey, options: Options) -> Analysis:
    """The analysis of draws that have been read."""
    span, method = Span.of(trace, units, survey.gram), options.get("method", "corrected")
    fewest = fewest_pairs(span.p, first=True) if method == "corrected" else 2 * span.p
    if trace.size - len(trace.lengths) < fewest:
        raise too_few_draws(trace, span.p, int(span.varies.sum()))
    estimate = methods.estimate(span, survey, options)
    return Analysis(span, survey, estimate, method, trace, span.varies, span.kept)


def check_length(trace: Trace) -> None:
    """Refuse chains too short to show any correlation."""
    if trace.lengths.max() < 4:
        raise too_few_draws(trace, trace.width, trace.width)


def profile_batches(chains: int) -> int:
    """The most batches per chain that the mixing checks look at: some 500 in all."""
    return max(32, 512 // chains)


def profile_size(lengths: NDArray) -> int:
    """The size of those batches. It is a power of two, so a growing run need only merge them."""
    return 2 ** ((int(lengths.max()) - 1) // profile_batches(len(lengths))).bit_length()


def survey_of(trace: Trace, units: Units, options: Options, checked: bool) -> Survey:
    """One pass over the draws, gathering only what the method and the checks need."""
    size = square_size = profile_size(trace.lengths)
    if options.get("method") in WINDOWED and options.get("batch_size") is None:
        size = min(size, shortest_batch(trace.lengths, trace.width))
    depth = _ladder_depth(trace) if checked or methods.is_default(options) else None
    apart = checked and len(trace.lengths) <= MOST_COMPARED
    squares = square_size if checked else None
    tally = partial(Tally.of, size=size, square_size=squares, depth=depth, apart=apart)
    return Survey.of(scan(trace, units, tally, align=2 ** (depth or 0)), apart)


def _ladder_depth(trace: Trace) -> int:
    """Enough rungs to keep the top small, and none that these columns could not use."""
    size = 8 * trace.size * trace.width
    if size < _TOP_BYTES // 16:
        return 0
    usable = int(trace.size // fewest_pairs(trace.width)).bit_length()
    wanted = max(5, (size // _TOP_BYTES).bit_length())
    return min(usable, wanted, int(trace.lengths.max()).bit_length())


def _check_distinct_draws(span: Span) -> None:
    """A sampler that seldom moves spans few dimensions, which must not pass for redundancy."""
    trace = span.trace
    moves = sum(scan(trace, span.units, _count_moves))
    if moves + len(trace.lengths) - 1 <= span.p:
        raise TooFewDrawsError(
            f"Too few distinct draws: the sampler moved only {counted(moves, 'time')}, too few for "
            f"{counted(int(span.varies.sum()), 'varying column')}. Mend or tune the sampler, draw "
            "many more, or choose fewer quantities with var_names.",
            2 * int(trace.lengths.max()),
        )


def _count_moves(block: NDArray, start: int) -> int:
    return int((block[:, 1:] != block[:, :-1]).any(axis=2).sum())
