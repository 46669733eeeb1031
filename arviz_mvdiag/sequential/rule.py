"""The stopping rule, asked about a sampler's draws so far."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from arviz_mvdiag.diagnostics.findings import Finding
from arviz_mvdiag.diagnostics.requirements import Requirements
from arviz_mvdiag.diagnostics.stopping import stopping_rule
from arviz_mvdiag.draws import sampler_stats
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.draws.names import stem
from arviz_mvdiag.engine.quantiles import check_continuous, wanted_quantiles
from arviz_mvdiag.errors import TOO_EARLY, NothingVariesError, OptionError, TooFewDrawsError
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options, as_names
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.sequential.schedule import FIRST_CHECK, MAX_GROWTH, Check
from arviz_mvdiag.wording import listing

# Every keyword argument of stopping_rule.
KEYWORDS = {*(field.name for field in fields(Requirements)), *Options.__annotations__}


@dataclass(frozen=True)
class Rule:
    """The keyword arguments of ``stopping_rule``, and the variables it sees if they choose none."""

    keywords: dict[str, Any]
    free_names: Sequence[str]

    def __post_init__(self) -> None:
        Estimator.of(options := Requirements.split(self.keywords)[1])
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
            asked, options = Requirements.split(self.keywords)
            # A column that is not finite at these values may well be so in the run.
            if not (selected := load(made_up, options)).unusable:
                for name in asked.named_variables:
                    selected.columns_named(name)
                exact = np.repeat([v.epsilon == 0 for v in selected.variables], selected.widths)
                wanted = list(map(bool, wanted_quantiles(selected, asked.quantiles)))
                check_continuous(selected, np.flatnonzero(exact & wanted))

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
        except TOO_EARLY as error:
            needed = None if isinstance(error, NothingVariesError) else MAX_GROWTH * draws
            return Check(draws, needed, (str(error),))
        # The rule sets constant columns aside, but on the sampler's own scale
        # no continuous coordinate is constant by design.
        suspect = verdict.stop and "constant" in verdict.set_aside.values()
        if suspect and (stuck := sampler.never_moved(draws)):
            message = f"The sampler has never moved all or part of {listing(stuck)}."
            finding = Finding("stuck_chain", tuple(stuck), message, None)
            verdict = replace(verdict, stop=False, draws_needed=None, findings=(finding,))
        needed = verdict.draws_needed
        if needed is not None:  # in the sampler's draws, should the transform thin them
            needed = math.ceil(needed * draws / verdict.draws)
        return Check(draws, needed, verdict.reasons, verdict)

    def _names(self, sampler: Sampler) -> list[str]:
        everything = sampler.names("posterior")
        if any(self.keywords.get(option) is not None for option in ("var_names", "transform")):
            return everything
        # Naming a Deterministic in these options is a way of choosing it.
        labels = self.keywords.get("categorical")
        named = Requirements.split(self.keywords)[0].named_variables
        wanted = {*self.free_names, *as_names(() if labels is None else labels)}
        wanted.update(named, map(stem, named))
        return [name for name in everything if name in wanted]
