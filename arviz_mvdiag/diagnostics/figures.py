"""The analysis behind a bare figure, which has no verdict to carry bad news."""

import warnings
from collections.abc import Iterable
from itertools import chain

from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.diagnostics.findings import findings_of
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.analysis import Analysis, analyse
from arviz_mvdiag.engine.examination import glance
from arviz_mvdiag.errors import MixingWarning
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options


def analyse_and_warn(trace: Trace, options: Options, exact: bool = False) -> Analysis:
    """For a public function to call directly, so that the warning points at its caller."""
    analysis = analyse(trace, Estimator.of(options), glance, exact=exact)
    warn_of(chain.from_iterable(analysis.examined), trace, stacklevel=4)
    return analysis


def warn_of(faults: Iterable[Fault], trace: Trace, stacklevel: int = 3) -> None:
    """Warn of the first finding, if there is any."""
    for finding in findings_of(faults, trace)[:1]:
        advice = "Until that is mended this figure flatters the run; see stopping_rule."
        warnings.warn(f"{finding.message} {advice}", MixingWarning, stacklevel=stacklevel)
