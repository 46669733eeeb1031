"""Ways in which the joint ESS can be high while what matters is slow."""

from collections.abc import Iterator

import numpy as np

from arviz_mvdiag.diagnostics.analysis import Analysis
from arviz_mvdiag.diagnostics.checks.finding import MIN_SERIES_ESS, Finding, failing
from arviz_mvdiag.diagnostics.checks.profile import Profile
from arviz_mvdiag.diagnostics.methods import estimate
from arviz_mvdiag.estimators.corrected import Marginals
from arviz_mvdiag.wording import counted

# The overstatement of log ESS that is worth a refusal: the most error the estimator has elsewhere.
_UNSEEN = 0.1


def slow_series(profile: Profile, each: Marginals, ess: float) -> Iterator[Finding]:
    """A column or direction with few effective draws, or that outlasts a whole chain."""
    trace = profile.span.trace
    needed = max(MIN_SERIES_ESS, len(trace.lengths))
    shortfall = needed * each.times / trace.size
    if shortfall.max() > 1 and (
        failed := failing(shortfall := shortfall * profile.is_genuine(ess))
    ):
        yield Finding(
            f"Barely explored: {{}} moves so slowly, or drifts so far, that it has about "
            f"{counted(round(needed / shortfall.max()) or 1, 'effective draw')} of the {needed:,} "
            "that any one direction needs.",
            float(shortfall.max()),
            failed,
        )


def hidden_correlation(profile: Profile, each: Marginals) -> Iterator[Finding]:
    """With many columns, the joint estimate runs out of batches long before single ones do."""
    p, unseen = profile.span.p, each.unseen[profile.kept]
    if (excess := unseen.sum() / p - _UNSEEN) > 0 and excess > 3 * unseen.std() / np.sqrt(p):
        yield Finding(
            f"The run is too short to measure the slow correlation in {{}} for all {p:,} columns "
            "at once, so the ESS is overstated. Draw more, or choose fewer with var_names.",
            2,
            failing(each.unseen[: profile.width] / _UNSEEN),
        )


def faint_dimensions(profile: Profile, analysis: Analysis, needed: int) -> Iterator[Finding]:
    """Faint dimensions mix fast, so the main ones must have the ESS `needed` on their own."""
    span, main = analysis.span, analysis.span.main
    if main.p == span.p:
        return
    ess = span.trace.size * np.exp(-estimate(main, analysis.survey, {}).log_det)
    if ess < min(needed, analysis.ess * np.exp(-_UNSEEN)):
        yield Finding(
            f"The ESS is flattered by {span.p - main.p:,} faint dimensions, such as nonlinear "
            f"Deterministics add. The main ones, spanned by {{}}, have an ESS of {int(ess):,}. "
            "Draw more, or choose the quantities of interest with var_names.",
            needed / ess,
            tuple(np.searchsorted(profile.columns, main.kept).tolist()),
        )
