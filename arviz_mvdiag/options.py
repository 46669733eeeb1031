"""The options that every function on draws shares: declared, documented and checked here."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from textwrap import indent
from typing import Any, Literal, TypedDict, TypeVar

import numpy as np
import xarray as xr

from arviz_mvdiag.errors import OptionError

Quantiles = float | Sequence[float] | Mapping[str, float | Sequence[float]] | None
Function = TypeVar("Function", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    """Keyword arguments of every function that takes draws."""

    group: str | None
    var_names: str | Sequence[str] | None
    filter_vars: Literal["like", "regex"] | None
    coords: Mapping[str, Any] | None
    sample_dims: str | Sequence[str] | None
    transform: Callable[[xr.Dataset], Any] | None
    categorical: str | Sequence[str] | None
    ensemble: bool | None
    labeller: Any
    method: str
    batch_size: int | Literal["sqrt", "cuberoot"] | None
    lugsail: int


_DOCUMENTATION = """\
group : str, default "posterior"
    The group to analyse.
var_names : str or list of str, optional
    The variables to analyse; all by default. ``"~name"`` leaves one out.
filter_vars : {None, "like", "regex"}
    Read `var_names` as exact names, substrings or regular expressions.
coords : mapping, optional
    Coordinate labels to select, by dimension.
sample_dims : str or list of str, optional
    The chain and draw dimensions, if they have other names.
transform : callable, optional
    Takes the group as a Dataset and returns the quantities of interest as a Dataset,
    DataArray or dict. Selection applies to its result.
categorical : str or list of str, optional
    Variables whose values are labels. Each becomes indicator columns, as strings always do.
ensemble : bool, optional
    Whether the chains are the walkers of one ensemble. By default, whether they came from emcee.
labeller : Labeller, optional
    One of ArviZ's, to name the columns.
method : {"corrected", "bm", "obm", "bartlett", "tukey", "initseq"}, default "corrected"
    The estimator of the long-run covariance.
batch_size : int, "sqrt" or "cuberoot", optional
    Chosen from the draws by default.
lugsail : {1, 2, 3}, default 1
    The lugsail ratio of "bm", "obm", "bartlett" and "tukey"; 1 is off.
"""


def shared_options(function: Function) -> Function:
    """Put the shared options where a docstring has the line ``**options``."""
    before, found, after = (function.__doc__ or "").partition("**options\n")
    if found:
        head, _, margin = before.rpartition("\n")
        function.__doc__ = f"{head}\n{indent(_DOCUMENTATION, margin)}{after}"
    return function


def is_count(value: object) -> bool:
    """Whether `value` is a whole number of at least 1."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def as_names(names: Any) -> list[str]:
    """One name or several, as a list."""
    return [str(name) for name in ([names] if np.isscalar(names) else names)]


def check_options(options: Options) -> None:
    """Raise unless every option has a known name, and those that read the draws a usable value."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(
            f"Unknown option {min(unknown)!r}. The shared options are "
            f"{', '.join(Options.__annotations__)}."
        )
    transform = options.get("transform")
    if (mode := options.get("filter_vars")) not in (None, "like", "regex"):
        raise OptionError(f"filter_vars must be None, 'like' or 'regex', not {mode!r}.")
    if not isinstance(ensemble := options.get("ensemble"), bool | np.bool_ | None):
        raise OptionError(f"ensemble must be True, False or None, not {ensemble!r}.")
    if (labeller := options.get("labeller")) and not hasattr(labeller, "make_label_flat"):
        raise OptionError(f"labeller must be one of ArviZ's labellers, not {labeller!r}.")
    if transform is not None and not callable(transform):
        raise OptionError(f"transform must be a function of a Dataset, not {transform!r}.")


def check_precision(*, eps: float = 0.05, alpha: float = 0.05) -> None:
    """Raise unless `eps` and `alpha` are in range."""
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise OptionError(
            f"alpha must lie strictly between 0 and 1, not {alpha!r}. Use 0.05 for 95% confidence."
        )
    if not (isinstance(eps, Real) and 0 < eps < 1):
        raise OptionError(
            f"eps must lie strictly between 0 and 1, not {eps!r}. It is the Monte Carlo error to "
            "tolerate, as a fraction of the posterior's spread: use 0.05 for 5%."
        )


def check_probabilities(quantiles: Any) -> tuple[float, ...]:
    """The distinct probabilities in `quantiles`, in order."""
    values = np.ravel(quantiles)
    if values.dtype.kind not in "fiu" or not np.all((values > 0) & (values < 1)):
        raise OptionError(
            f"quantiles must lie strictly between 0 and 1, such as (0.025, 0.975), "
            f"not {quantiles!r}."
        )
    return tuple(np.unique(values).tolist())
