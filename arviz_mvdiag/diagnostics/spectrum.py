"""The effective sample size along each principal direction."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.diagnostics.figures import warn_of
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.draws.trace import Trace
from arviz_mvdiag.engine.analysis import Analysis, analyse
from arviz_mvdiag.engine.examination import glance
from arviz_mvdiag.engine.group import ColumnGroup
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options, shared_options


@shared_options
def ess_spectrum(data: Any, **options: Unpack[Options]) -> pd.DataFrame:
    """The effective sample size along each principal direction, slowest first.

    The directions are the eigenvectors of Sigma relative to Lambda, and the geometric mean of
    their sizes is `ess`. Where that is built from blocks, each direction lies in one of them.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    **options

    Returns
    -------
    DataFrame
        A row per direction: its ``ess``, and its ``loadings``, a dict of the standardised columns
        that mostly make it up, with their weights.

    Warns
    -----
    MixingWarning
        If the chains disagree or are copies.

    Notes
    -----
    Noise in Sigma pushes its eigenvalues apart, which would invent slow directions among many
    columns. With l the logs of the eigenvalues and v the variance of an entry, it adds about
    ``v sum_j 1 / (l_i - l_j)`` to l_i, and turns the eigenvector as far again. Both are taken off.
    """
    return analyse_spectrum(load(data, options), options)[1]


def analyse_spectrum(trace: Trace, options: Options) -> tuple[Analysis, pd.DataFrame]:
    """The table of `ess_spectrum`, and its analysis. For a public function to call directly."""
    analysis = analyse(trace, Estimator.of(options), _examine)
    warn_of((fault for faults, _ in analysis.examined for fault in faults), trace, stacklevel=4)
    rows = [
        (trace.size / time, {trace.labels[at]: round(weight, 3) for at, weight in loading})
        for _, directions in analysis.examined
        for time, loading in directions
    ]
    rows.sort(key=lambda row: row[0])
    return analysis, pd.DataFrame(rows, columns=["ess", "loadings"]).rename_axis("direction")


def _examine(group: ColumnGroup) -> tuple[list[Fault], list[tuple[float, list]]]:
    directions = []
    for basis, estimate in zip(group.blocks, group.estimates, strict=True):
        times, vectors = np.linalg.eigh(estimate.cov)
        # Sigma shares the noise of Lambda, which whitening has taken out.
        noise = max(estimate.entry_variance - 1 / group.moments.draws, 1e-12)
        times = np.exp(_denoised(np.log(times), noise))
        for time, loading in zip(times[::-1], basis.loadings(vectors[:, ::-1]), strict=True):
            directions.append((time, [(group.columns[at], x) for at, x in loading.items()]))
    return glance(group), directions


def _denoised(logs: NDArray, variance: float) -> NDArray:
    """Increasing log eigenvalues, less their repulsion. Their sum stays as it is."""
    from scipy.optimize import isotonic_regression

    gaps = logs[:, None] - logs
    # Gaps within the noise of a single eigenvalue say nothing of which is the larger.
    repulsion = variance * (gaps / (gaps**2 + 2 * variance)).sum(axis=1)
    return isotonic_regression(logs - 2 * repulsion).x
