"""Multivariate ESS, R-hat and the long-run covariance."""

import warnings
from typing import Any, Literal, Unpack

import numpy as np
import xarray as xr

from arviz_mvdiag.diagnostics.figures import analyse_and_warn
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.analysis import Joint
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
        If the chains disagree or are copies.

    Notes
    -----
    For N draws of p columns, with covariance Lambda and with Sigma the sum of their autocovariance
    matrices over all lags [1]_::

        ESS = N (det Lambda / det Sigma)^(1/p)

    No invertible affine map of the columns changes it. Past 512 dimensions, or with under about
    two draws a dimension, both matrices are taken as block diagonal, in blocks of neighbouring
    columns.

    References
    ----------
    .. [1] Vats, Flegal and Jones (2019), Multivariate output analysis for Markov chain Monte Carlo.
    """
    return analyse_and_warn(load(data, options), options).ess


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
        If the chains disagree or are copies.

    Notes
    -----
    For chains of n draws, with Lambda and Sigma as in `ess` [1]_::

        R-hat = sqrt((n - 1) / n + det(Lambda^-1 Sigma)^(1/p) / n)

    ``"max_eigen"`` puts the largest eigenvalue of Lambda^-1 Sigma in place of their geometric
    mean. With m chains, W the mean covariance within them and B / n that of their means,
    ``"brooks_gelman"`` is ``sqrt((n - 1) / n + (1 + 1/m) largest eigenvalue of W^-1 B / n)``.

    References
    ----------
    .. [1] Vats and Knudson, arXiv:1812.09384.
    """
    if kind not in _KINDS:
        raise OptionError(f"kind must be one of {_KINDS}, not {kind!r}.")
    analysis = analyse_and_warn(load(data, options), options, exact=kind != "determinant")
    trace = analysis.trace
    if kind == "determinant":
        time = trace.size / analysis.ess
    elif kind == "max_eigen":
        time = np.linalg.eigvalsh(analysis.joint.estimate.cov)[-1]
    else:
        time = _brooks_gelman_time(analysis.joint)
    return rhat_from_time(time, trace.lengths.mean())


def rhat_from_time(time: float, draws: float) -> float:
    """R-hat for chains of `draws`, where Sigma is `time` times Lambda."""
    return float(np.sqrt((draws - 1 + time) / draws))


def _brooks_gelman_time(joint: Joint) -> float:
    """n (1 + 1/m) times the largest eigenvalue of W^-1 B / n."""
    lengths = joint.basis.moments.series_lengths
    chains, draws = len(lengths), lengths.sum()
    if chains < 2:
        raise DrawsError("kind='brooks_gelman' compares chains: give two, or use another kind.")
    totals = joint.basis.moments.sums.sum(axis=1) @ joint.basis.whitener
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

    Warns
    -----
    MixingWarning
        If the chains disagree or are copies.
    """
    analysis = analyse_and_warn(load(data, options), options, exact=True)
    joint = analysis.joint
    with np.errstate(over="ignore"):
        cov = joint.standardised_cov * joint.sd * joint.sd[:, None]
    if (lost := ~np.isfinite(cov.diagonal()) | (cov.diagonal() == 0)).any():
        message = f"The variance of {joint.labels[lost.argmax()]} does not fit a float: rescale it."
        warnings.warn(message, stacklevel=2)
    attrs = {
        "method": analysis.estimator.name,
        "batch_size": analysis.batch_size or 0,
        "set_aside": list(analysis.set_aside),
    }
    labels = {"row": joint.labels, "column": joint.labels}
    return xr.DataArray(cov / 2 + cov.T / 2, labels, name="asymptotic_cov", attrs=attrs)
