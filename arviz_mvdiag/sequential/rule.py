"""The stopping rule, asked about a sampler's draws so far."""

import inspect
import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arviz_mvdiag.diagnostics.quantiles import ordered_draws, probabilities_by_variable
from arviz_mvdiag.diagnostics.stopping import stopping_rule
from arviz_mvdiag.draws import sampler_stats
from arviz_mvdiag.draws.loading import check_width, load
from arviz_mvdiag.errors import (
    NothingVariesError,
    NotPositiveDefiniteError,
    OptionError,
    TooFewDrawsError,
)
from arviz_mvdiag.options import Options, as_names, check_options, check_precision
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.sequential.schedule import FIRST_CHECK, MAX_GROWTH, Check

# Every keyword argument of stopping_rule.
KEYWORDS = {*inspect.getfullargspec(stopping_rule).kwonlyargs, *Options.__annotations__}


@dataclass(frozen=True)
class Rule:
    """The keyword arguments of ``stopping_rule``, and the variables it sees if they choose none."""

    keywords: dict[str, Any]
    free_names: Sequence[str]

    def __post_init__(self) -> None:
        check_precision(eps=self.keywords["eps"], alpha=self.keywords["alpha"])
        check_options(options := self._options)
        if (
            options.get("group") not in (None, "posterior")
            or options.get("sample_dims") is not None
        ):
            raise OptionError(
                "sample_until judges the posterior: it takes no group or sample_dims."
            )

    def rehearse(self, sampler: Sampler) -> None:
        """Fail now on unknown names or a broken transform, rather than after tuning."""
        made_up = sampler.made_up(self._names(sampler), FIRST_CHECK)
        # A transform may well find such values singular, or discard so few draws.
        about_values = (FloatingPointError, np.linalg.LinAlgError, TooFewDrawsError)
        with suppress(*about_values), warnings.catch_warnings(action="ignore"):
            selected = load(made_up, self._options)
            check_width(selected)
            wanted = probabilities_by_variable(selected, self.keywords["quantiles"])
            for variable in selected.variables:
                is_discrete = variable.values.dtype.kind != "f" or variable.categories is not None
                if is_discrete and len(wanted[variable.name]):
                    # Refuses these now, as it would the real draws at the first check.
                    ordered_draws(variable.name, variable, np.arange(FIRST_CHECK) % 2)

    def check(self, sampler: Sampler, draws: int) -> Check:
        """Apply the rule to the first draws of every chain."""
        stats = [name for name in sampler.names("sample_stats") if name in sampler_stats.NAMES]
        span = sampler.tune, sampler.tune + draws
        data = {
            # A copy, since a transform may write into what it is given.
            "posterior": sampler.dataset("posterior", self._names(sampler), *span).copy(deep=True),
            "sample_stats": sampler.dataset("sample_stats", stats, *span),
        }
        try:
            verdict = stopping_rule(data, **self.keywords)
        except (TooFewDrawsError, NotPositiveDefiniteError) as error:
            return Check(draws, MAX_GROWTH * draws, (str(error),))
        except NothingVariesError as error:
            return Check(draws, None, (str(error),))
        # The rule sets constant columns aside, but on the sampler's own scale
        # no continuous coordinate is constant by design.
        suspect = verdict.stop and "constant" in verdict.set_aside.values()
        if suspect and (stuck := sampler.never_moved(draws)):
            reasons = tuple(f"The sampler has never moved all or part of {x}." for x in stuck)
            verdict = replace(verdict, stop=False, draws_needed=None, reasons=reasons)
        needed = verdict.draws_needed
        if needed is not None:  # in the sampler's draws, should the transform thin them
            needed = math.ceil(needed * draws / verdict.draws)
        return Check(draws, needed, verdict.reasons, verdict)

    @property
    def _options(self) -> Any:
        return {key: self.keywords[key] for key in self.keywords.keys() & Options.__annotations__}

    def _names(self, sampler: Sampler) -> list[str]:
        everything = sampler.names("posterior")
        if any(self.keywords.get(option) is not None for option in ("var_names", "transform")):
            return everything
        # Naming a Deterministic in these options is a way of choosing it.
        labels, quantiles = self.keywords.get("categorical"), self.keywords["quantiles"]
        wanted = {*self.free_names, *as_names(() if labels is None else labels)}
        wanted.update(quantiles if isinstance(quantiles, Mapping) else ())
        return [name for name in everything if name in wanted]
