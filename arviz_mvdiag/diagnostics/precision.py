"""How the precision asked for, the dimension and the effective sample size relate."""

import numpy as np
from scipy.special import chdtri, gammaln

from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.options import check_precision, is_count


def min_ess(p: int, alpha: float = 0.05, eps: float = 0.05) -> int:
    """The multivariate effective sample size that a precision of `eps` needs.

    Parameters
    ----------
    p : int
        The number of quantities estimated.
    alpha : float, default 0.05
        One minus the confidence level.
    eps : float, default 0.05
        The size of the confidence region for the means, relative to the posterior's spread.

    Returns
    -------
    int

    Examples
    --------
    >>> min_ess(2)
    7529
    """
    check_precision(eps=eps, alpha=alpha)
    return round(_ess_at_unit_eps(p, alpha) / eps**2)


def achieved_eps(p: int, ess: float, alpha: float = 0.05) -> float:
    """The precision that an effective sample size gives: the inverse of `min_ess`.

    Parameters
    ----------
    p : int
        The number of quantities estimated.
    ess : float
        Their multivariate effective sample size.
    alpha : float, default 0.05
        One minus the confidence level.

    Returns
    -------
    float
    """
    check_precision(alpha=alpha)
    if not 0 < ess < np.inf:
        raise OptionError(f"ess must be a positive number, not {ess!r}.")
    return float(np.sqrt(_ess_at_unit_eps(p, alpha) / ess))


def target_rhat(p: int, chains: int = 1, alpha: float = 0.05, eps: float = 0.05) -> float:
    """The published target for multivariate R-hat, ``sqrt(1 + chains / min_ess)``.

    R-hat can meet it a little before the ESS reaches `min_ess`, so decide with `stopping_rule`.

    Parameters
    ----------
    p : int
        The number of quantities estimated.
    chains : int, default 1
        The number of chains.
    alpha, eps : float, default 0.05
        As in `min_ess`.

    Returns
    -------
    float
    """
    if not is_count(chains):
        raise OptionError(f"chains must be a positive integer, not {chains!r}.")
    return float(np.sqrt(1 + chains / max(min_ess(p, alpha, eps), 1)))


def log_ball_volume(p: int) -> float:
    """The log of the volume of the unit ball in `p` dimensions."""
    return float(p / 2 * np.log(np.pi) - gammaln(p / 2 + 1))


def _ess_at_unit_eps(p: int, alpha: float) -> float:
    if not is_count(p):
        raise OptionError(f"p, the number of quantities, must be a positive integer, not {p!r}.")
    return float(np.exp(2 * log_ball_volume(p) / p) * chdtri(p, alpha))
