"""What a run must reach: the arguments of the stopping rule, declared and checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from arviz_mvdiag.diagnostics.precision import min_ess
from arviz_mvdiag.errors import OptionError
from arviz_mvdiag.moments.accumulator import SAMPLE_SIZE
from arviz_mvdiag.options import Options, Quantiles, check_options, check_precision

Tolerances = float | Mapping[str, float] | None
# Enough for eps = 0.015. A larger ESS than this is extrapolated, rather than held in memory.
_LARGEST_SAMPLE = 2**16


@dataclass(frozen=True)
class Requirements:
    """`stopping_rule` documents each."""

    eps: float = 0.05
    alpha: float = 0.05
    quantiles: Quantiles = None
    # Vehtari and others (2021): below this, the ESS and R-hat are themselves unreliable.
    min_column_ess: float = 400
    # Sound runs of the zoo reach 0.6%. Funnels that pass this have a low E-BFMI as well.
    max_divergent: float = 0.01
    # Betancourt (2017), and the default of Stan and ArviZ.
    min_bfmi: float = 0.3
    each: bool = False
    atol: Tolerances = None
    rtol: Tolerances = None

    def __post_init__(self) -> None:
        check_precision(eps=self.eps, alpha=self.alpha)
        limits = {"min_column_ess": 1e15, "max_divergent": 1, "min_bfmi": 1}
        for name, most in limits.items():
            if not _is_within(value := getattr(self, name), 0, most):
                wanted = "a share between 0 and 1" if most == 1 else "zero or a positive number"
                raise OptionError(f"{name} must be {wanted}, not {value!r}.")
        if self.each not in (True, False):
            raise OptionError(f"each must be True or False, not {self.each!r}.")
        for name, given in {"atol": self.atol, "rtol": self.rtol}.items():
            values = given.values() if isinstance(given, Mapping) else [given] * (given is not None)
            if not all(_is_within(value, 1e-300, 1e300) for value in values):
                raise OptionError(
                    f"{name} must be a positive number, or one by variable name, as in "
                    f"{name}={{'effect': 0.01}}, not {given!r}."
                )

    @classmethod
    def split(cls, arguments: Mapping[str, Any]) -> tuple["Requirements", Options]:
        """Keyword `arguments` of `stopping_rule`, as these and the shared options."""
        options: Any = dict(arguments)
        own = {
            field.name: options.pop(field.name) for field in fields(cls) if field.name in options
        }
        check_options(options)
        return cls(**own), options

    @property
    def named_variables(self) -> set[str]:
        """Those that a quantile or a target is asked of by name."""
        mappings = [x for x in (self.quantiles, self.atol, self.rtol) if isinstance(x, Mapping)]
        return {name for mapping in mappings for name in mapping}

    @property
    def sample_size(self) -> int:
        """The thinned draws that can show the ESS asked of a tail or of a heavy-tailed column."""
        asked = max(self.min_column_ess, min_ess(1, self.alpha, self.eps))
        return int(min(max(SAMPLE_SIZE, asked), _LARGEST_SAMPLE))


def _is_within(value: object, least: float, most: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most
