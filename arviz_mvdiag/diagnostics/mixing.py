"""Run the mixing checks, and word their findings as reasons that name the variables."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from numpy.typing import NDArray

from arviz_mvdiag.diagnostics import checks
from arviz_mvdiag.diagnostics.analysis import Analysis, survey_of
from arviz_mvdiag.diagnostics.profile import Profile
from arviz_mvdiag.errors import MixingWarning
from arviz_mvdiag.estimators.corrected import Marginals, marginals
from arviz_mvdiag.wording import listing


class Fault(NamedTuple):
    """A reason not to stop, and how many times longer to run; None if no length will do."""

    reason: str
    growth: float | None


def find_faults(analysis: Analysis) -> tuple[list[Fault], NDArray]:
    """The faults of a checked analysis, and the ESS of each kept column on its own."""
    profile, span = Profile.of(analysis), analysis.span
    each = _marginals(analysis, profile)
    findings = chain(
        checks.copied_chains(profile),
        checks.frozen_columns(profile),
        checks.separate_chains(profile),
        checks.drift(profile),
        checks.unequal_spread(profile, each.times),
        checks.heavy_tails(profile, each.times),
        checks.slow_series(profile, each.times, analysis.ess),
        checks.hidden_correlation(profile, each),
    )
    return _worded(profile, findings), span.trace.size / each.times[: span.p]


def warn_if_chains_disagree(analysis: Analysis) -> None:
    """For functions that return a bare figure. Quick tests spare most runs the full checks."""
    if len(analysis.selected.lengths) == 1 or len((profile := Profile.of(analysis)).chains) == 1:
        return
    faults = _worded(profile, checks.separate_chains(profile)) if profile.may_disagree() else []
    if not faults and profile.spreads_may_differ():
        span = analysis.span
        checked = replace(analysis, survey=survey_of(span.trace, span.units, {}, checked=True))
        profile = Profile.of(checked)
        spread = checks.unequal_spread(profile, _marginals(checked, profile).times)
        findings = chain(checks.frozen_columns(profile), spread)
        faults = _worded(profile, (finding for finding in findings if finding.between_chains))
    for fault in faults[:1]:
        warnings.warn(
            f"{fault.reason} Until they agree this figure flatters the run; see stopping_rule.",
            MixingWarning,
            stacklevel=3,
        )


def _marginals(analysis: Analysis, profile: Profile) -> Marginals:
    trace = analysis.span.trace
    levels = analysis.survey.levels(trace.lengths, profile.frame, 1)
    return marginals(levels, trace.size, analysis.span.p)


def _worded(profile: Profile, findings: Iterable[checks.Finding]) -> list[Fault]:
    """One fault shows in several checks, so each column is named only by the first."""
    span, named, faults = profile.span, set[str](), []
    for finding in findings:
        labels = [*finding.labels, *(span.labels[at] for at in finding.series if at < span.p)]
        names = [label for label in labels if label not in named]
        named.update(names)
        directions = [at - span.p for at in finding.series if at >= span.p]
        for loading in span.loadings(profile.directions[:, directions]) if directions else ():
            if named.isdisjoint(list(loading)[:3]):
                names.append(("a combination of " if len(loading) > 1 else "") + listing(loading))
                named.update(loading)
                break
        if names:
            faults.append(Fault(finding.sentence.format(listing(names, 8)), finding.growth))
    return faults
