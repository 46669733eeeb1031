"""Multivariate ESS, its spectrum, R-hat and the long-run covariance."""

import warnings
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.diagnostics.analysis import Analysis, analyse
from arviz_mvdiag.diagnostics.mixing import warn_if_chains_disagree
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.errors import DrawsError, OptionError
from arviz_mvdiag.options import Options, shared_options

_KINDS = ("determinant", "max_eigen", "brooks_gelman")


@shared_options
def ess(data: Any, **options: Unpack[Options]) -> float:
    """The multivariate effective sample size, ``N (det Lambda / det Sigma)^(1/p)``.

    Lambda is the posterior covariance of the selected columns, and Sigma / N that of their mean.
    Constant and redundant columns are set aside. The result may exceed the number of draws.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    **options

    Returns
    -------
    float

    Warns
    -----
    MixingWarning
        If the chains disagree.
    """
    analysis = analyse(load(data, options), options)
    warn_if_chains_disagree(analysis)
    return analysis.ess


@shared_options
def rhat(
    data: Any,
    *,
    kind: Literal["determinant", "max_eigen", "brooks_gelman"] = "determinant",
    **options: Unpack[Options],
) -> float:
    """Multivariate R-hat.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    kind : {"determinant", "max_eigen", "brooks_gelman"}, default "determinant"
        Vats and Knudson's statistic, about ``sqrt(1 + chains / ess)``; the same for the slowest
        direction; or Brooks and Gelman's, which compares chain means and needs two chains.
    **options

    Returns
    -------
    float

    Warns
    -----
    MixingWarning
        If the chains disagree.
    """
    if kind not in _KINDS:
        raise OptionError(f"kind must be one of {_KINDS}, not {kind!r}.")
    analysis = analyse(load(data, options), options)
    warn_if_chains_disagree(analysis)
    trace = analysis.selected
    if kind == "determinant":
        time = trace.size / analysis.ess
    elif kind == "max_eigen":
        time = np.linalg.eigvalsh(analysis.estimate.cov)[-1]
    else:
        time = _brooks_gelman_time(analysis)
    return rhat_from_time(time, trace.lengths.mean())


def rhat_from_time(time: float, draws: float) -> float:
    """R-hat for chains of `draws`, where Sigma is `time` times Lambda."""
    return float(np.sqrt((draws - 1 + time) / draws))


def _brooks_gelman_time(analysis: Analysis) -> float:
    """n (1 + 1/m) times the largest eigenvalue of W^-1 B / n."""
    lengths = analysis.selected.lengths
    chains, draws = len(lengths), lengths.sum()
    if chains < 2:
        raise DrawsError("kind='brooks_gelman' compares chains: give two, or use another kind.")
    totals = analysis.survey.sums.sum(axis=1) @ analysis.span.whitener
    # Whitened draws have a sum of squares of N - 1 in every direction, between and within chains.
    between = np.linalg.norm(totals / np.sqrt(lengths)[:, None], 2) ** 2
    within = max(draws - 1 - between, 1e-12) / (draws - chains)
    return float((1 + 1 / chains) * between / (chains - 1) / within)


@shared_options
def asymptotic_cov(data: Any, **options: Unpack[Options]) -> xr.DataArray:
    """Sigma, the long-run covariance: the mean of N draws has covariance Sigma / N.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws.
    **options

    Returns
    -------
    DataArray
        The p x p matrix of the columns kept, in their own units, along ``row`` and ``column``.
        Its ``attrs`` hold the method, the batch size and the columns set aside.
    """
    analysis = analyse(load(data, options), options)
    span = analysis.span
    sd = span.sd * span.units.unit[span.kept]
    with np.errstate(over="ignore"):
        cov = analysis.standardised_cov * sd * sd[:, None]
    if (lost := ~np.isfinite(cov.diagonal()) | (cov.diagonal() == 0)).any():
        message = f"The variance of {span.labels[lost.argmax()]} does not fit a float: rescale it."
        warnings.warn(message, stacklevel=2)
    attrs = {
        "method": analysis.method,
        "batch_size": analysis.estimate.batch_size or 0,
        "set_aside": list(analysis.set_aside),
    }
    labels = {"row": span.labels, "column": span.labels}
    return xr.DataArray(cov / 2 + cov.T / 2, labels, name="asymptotic_cov", attrs=attrs)


@shared_options
def ess_spectrum(data: Any, **options: Unpack[Options]) -> pd.DataFrame:
    """The effective sample size along each principal direction, slowest first.

    The directions are the eigenvectors of Sigma relative to Lambda, and the geometric mean of
    their sizes is `ess`. Estimation noise spreads the sizes out, the more so with many columns.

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
    """
    return spectrum_of(analyse(load(data, options), options))


def spectrum_of(analysis: Analysis) -> pd.DataFrame:
    """The table of `ess_spectrum`."""
    times, directions = np.linalg.eigh(analysis.estimate.cov)
    loadings = analysis.span.loadings(directions[:, ::-1])
    rounded = [{label: round(weight, 3) for label, weight in row.items()} for row in loadings]
    table = pd.DataFrame({"ess": analysis.selected.size / times[::-1], "loadings": rounded})
    return table.rename_axis("direction")
