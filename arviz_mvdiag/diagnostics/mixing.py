"""Run the mixing checks, and word their findings as reasons that name the variables."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from numpy.typing import NDArray

from arviz_mvdiag.diagnostics.analysis import Analysis, survey_of
from arviz_mvdiag.diagnostics.checks import copies, location, slowness, spread, stillness, tails
from arviz_mvdiag.diagnostics.checks.finding import Finding
from arviz_mvdiag.diagnostics.checks.profile import Profile
from arviz_mvdiag.errors import MixingWarning
from arviz_mvdiag.estimators.corrected import Marginals, marginals
from arviz_mvdiag.wording import listing


class Fault(NamedTuple):
    """A reason not to stop, and how many times longer to run; None if no length will do."""

    reason: str
    growth: float | None


def find_faults(analysis: Analysis, needed: int) -> tuple[list[Fault], NDArray]:
    """The faults of a checked analysis that needs this ESS, and the ESS of each kept column."""
    profile = Profile.of(analysis)
    each = _marginals(analysis, profile)
    findings = chain(
        copies.copied_chains(profile),
        stillness.stuck_chains(profile),
        stillness.rare_events(profile),
        location.separate_chains(profile),
        stillness.stuck_stretches(profile),
        location.drift(profile),
        spread.unequal_spread(profile, each.times),
        spread.unequal_shape(profile, analysis.survey.chain_grams, analysis.ess),
        tails.heavy_tails(profile, each.times),
        location.excursions(profile),
        slowness.slow_series(profile, each, analysis.ess),
        slowness.hidden_correlation(profile, each),
        slowness.faint_dimensions(profile, analysis, needed),
    )
    return _worded(profile, findings), analysis.selected.size / each.times[profile.kept]


def warn_if_chains_disagree(analysis: Analysis) -> None:
    """For functions that return a bare figure. Quick tests spare most runs the full checks."""
    if len(analysis.selected.lengths) == 1 or len((profile := Profile.of(analysis)).chains) == 1:
        return
    faults = _worded(profile, location.separate_chains(profile)) if profile.may_disagree() else []
    if not faults and profile.spreads_may_differ():
        span = analysis.span
        checked = replace(analysis, survey=survey_of(span.trace, span.units, {}, checked=True))
        profile = Profile.of(checked)
        times = _marginals(checked, profile).times
        findings = chain(stillness.stuck_chains(profile), spread.unequal_spread(profile, times))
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


def _worded(profile: Profile, findings: Iterable[Finding]) -> list[Fault]:
    """One fault shows in several checks, so each column is named only by the first."""
    span, named, faults = profile.span, set[str](), []
    for finding in findings:
        columns = [profile.columns[at] for at in finding.series if at < profile.width]
        names = [label for at in columns if (label := span.trace.labels[at]) not in named]
        named.update(names)
        others = [at - profile.width for at in finding.series if at >= profile.width]
        directions = profile.directions[:, others] if finding.along is None else finding.along
        for loading in span.loadings(directions):
            if named.isdisjoint(list(loading)[:3]):
                names.append(("a combination of " if len(loading) > 1 else "") + listing(loading))
                named.update(loading)
                break
        if names:
            faults.append(Fault(finding.sentence.format(listing(names, 8)), finding.growth))
    return faults
