"""The stopping rule of Vats, Flegal and Jones, guarded by the mixing checks."""

from typing import Any, Unpack

from arviz_mvdiag.diagnostics.decision import Decision
from arviz_mvdiag.diagnostics.requirements import Requirements, Tolerances
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options, Quantiles, shared_options


@shared_options
def stopping_rule(
    data: Any,
    *,
    eps: float = Requirements.eps,
    alpha: float = Requirements.alpha,
    quantiles: Quantiles = None,
    min_column_ess: float = Requirements.min_column_ess,
    max_divergent: float = Requirements.max_divergent,
    min_bfmi: float = Requirements.min_bfmi,
    each: bool = False,
    atol: Tolerances = None,
    rtol: Tolerances = None,
    **options: Unpack[Options],
) -> Verdict:
    """Whether the draws are enough to stop sampling and, if not, how many are needed.

    The answer is "stop" when the multivariate ESS and the number of draws have both reached
    `min_ess`, every target is met, and neither the draws nor the sampler's own statistics show a
    fault. It cannot prove that the chains have found the whole posterior, and it speaks only for
    the quantities selected.

    Parameters
    ----------
    data : InferenceData, DataTree, Dataset, DataFrame, dict or array
        The draws, with the sampler's statistics if there are any.
    eps : float, default 0.05
        The Monte Carlo error to tolerate, relative to the posterior's spread.
    alpha : float, default 0.05
        One minus the confidence level.
    quantiles : sequence of float or mapping, optional
        Quantiles to judge together with the means, for all variables or by variable name.
    min_column_ess : float, default 400
        The ESS that every column needs, for its mean and for each of its 5% tails.
    max_divergent : float, default 0.01
        The share of the draws that may be divergent. It falls to nothing as the E-BFMI falls from
        twice `min_bfmi` to `min_bfmi`.
    min_bfmi : float, default 0.3
        Below this E-BFMI the energy, too, must reach the minimum ESS. 0 ignores the energy.
    each : bool, default False
        Ask every column to reach `eps` on its own, as well as jointly.
    atol, rtol : mapping or float, optional
        By variable name, or for all: the largest half-width of the `simultaneous_intervals` of its
        means and `quantiles`, in its own units or as a share of the estimate.
    **options

    Returns
    -------
    Verdict
        True when sampling can stop. Print it to see what to do next.

    Notes
    -----
    The rule of [1]_ stops when the confidence region for the means is small beside the posterior,
    which is when `ess` reaches `min_ess`. A determinant averages a few bad directions away, so
    each column and the most suspicious directions are checked as well.

    References
    ----------
    .. [1] Vats, Flegal and Jones (2019), Multivariate output analysis for Markov chain Monte Carlo.
    """
    asked = Requirements(
        eps, alpha, quantiles, min_column_ess, max_divergent, min_bfmi, each, atol, rtol
    )
    return Decision.of(load(data, options), asked, Estimator.of(options)).verdict()
