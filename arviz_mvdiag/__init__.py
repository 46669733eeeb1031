"""Multivariate effective sample size, R-hat and stopping rule for ArviZ and PyMC."""

from arviz_mvdiag.diagnostics.efficiency import asymptotic_cov, ess, rhat
from arviz_mvdiag.diagnostics.findings import Finding
from arviz_mvdiag.diagnostics.intervals import simultaneous_intervals
from arviz_mvdiag.diagnostics.overview import summary
from arviz_mvdiag.diagnostics.precision import achieved_eps, min_ess, target_rhat
from arviz_mvdiag.diagnostics.region import ConfidenceRegion, confidence_region
from arviz_mvdiag.diagnostics.report import report
from arviz_mvdiag.diagnostics.report_table import Report
from arviz_mvdiag.diagnostics.spectrum import ess_spectrum
from arviz_mvdiag.diagnostics.stopping import stopping_rule
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.errors import (
    CheckpointError,
    DrawsError,
    MixingWarning,
    NothingVariesError,
    NotPositiveDefiniteError,
    OptionError,
    RuleNotMetWarning,
    TooFewDrawsError,
    TooLargeError,
)
from arviz_mvdiag.plots.confidence_region import plot_confidence_region
from arviz_mvdiag.plots.cross_correlation import plot_cross_correlation
from arviz_mvdiag.plots.ess_comparison import plot_ess_comparison
from arviz_mvdiag.plots.ess_evolution import plot_ess_evolution
from arviz_mvdiag.plots.intervals import plot_intervals
from arviz_mvdiag.sequential.monitor import Monitor
from arviz_mvdiag.sequential.record import SamplingRecord, sampling_record
from arviz_mvdiag.sequential.until import sample_until

__all__ = [
    "CheckpointError",
    "ConfidenceRegion",
    "DrawsError",
    "Finding",
    "MixingWarning",
    "Monitor",
    "NotPositiveDefiniteError",
    "NothingVariesError",
    "OptionError",
    "Report",
    "RuleNotMetWarning",
    "SamplingRecord",
    "TooFewDrawsError",
    "TooLargeError",
    "Verdict",
    "achieved_eps",
    "asymptotic_cov",
    "confidence_region",
    "ess",
    "ess_spectrum",
    "min_ess",
    "plot_confidence_region",
    "plot_cross_correlation",
    "plot_ess_comparison",
    "plot_ess_evolution",
    "plot_intervals",
    "report",
    "rhat",
    "sample_until",
    "sampling_record",
    "simultaneous_intervals",
    "stopping_rule",
    "summary",
    "target_rhat",
]
