"""The stopping rule, asked about a sampler's draws so far."""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from arviz_mvdiag.diagnostics.findings import Finding
from arviz_mvdiag.diagnostics.quantiles import discrete_error, wanted_quantiles
from arviz_mvdiag.diagnostics.stopping import stopping_rule
from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.errors import (
    NothingVariesError,
    NotPositiveDefiniteError,
    TooFewDrawsError,
)
from arviz_mvdiag.estimators.methods import Estimator
from arviz_mvdiag.options import Options, Quantiles, as_names
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.sequential.schedule import FIRST_CHECK, MAX_GROWTH, Check


@dataclass(frozen=True)
class Rule:
    """The arguments of ``stopping_rule``, and the variables it sees if they choose none."""

    eps: float
    alpha: float
    quantiles: Quantiles
    options: Options
    free_names: Sequence[str]

    def rehearse(self, sampler: Sampler) -> None:
        """Fail now on unknown names or a broken transform, rather than after tuning."""
        Estimator.of(self.options)
        one_draw = sampler.template[self._names(sampler)]
        made_up = one_draw.isel(draw=[0] * FIRST_CHECK).assign_coords(draw=np.arange(FIRST_CHECK))
        # A transform may well find such values singular, or discard so few draws.
        about_values = (FloatingPointError, np.linalg.LinAlgError, TooFewDrawsError)
        with suppress(*about_values), warnings.catch_warnings(action="ignore"):
            selected = load(made_up, self.options)
            wanted = wanted_quantiles(selected, self.quantiles)
            for variable, first in zip(selected.variables, selected.offsets, strict=False):
                is_discrete = variable.values.dtype.kind != "f" or variable.categories is not None
                if is_discrete and wanted[first]:
                    # Refuses these now, as it would the real draws at the first check.
                    raise discrete_error(variable.name, variable.name)

    def check(self, sampler: Sampler, draws: int) -> Check:
        """Apply the rule to the first draws of every chain."""
        posterior = sampler.posterior(self._names(sampler), draws)
        try:
            verdict = stopping_rule(
                posterior, eps=self.eps, alpha=self.alpha, quantiles=self.quantiles, **self.options
            )
        except (TooFewDrawsError, NotPositiveDefiniteError) as error:
            return Check(draws, MAX_GROWTH * draws, (str(error),))
        except NothingVariesError as error:
            return Check(draws, None, (str(error),))
        if verdict.stop and (faults := sampler.faults(verdict, draws)):
            verdict = replace(
                verdict,
                stop=False,
                draws_needed=None,
                findings=tuple(Finding("stuck_chain", (), x, None) for x in faults),
            )
        needed = verdict.draws_needed
        if needed is not None:  # in the sampler's draws, should the transform thin them
            needed = math.ceil(needed * draws / verdict.draws)
        return Check(draws, needed, verdict.reasons, verdict)

    def _names(self, sampler: Sampler) -> list[str]:
        everything = list(map(str, sampler.template.data_vars))
        if any(self.options.get(option) is not None for option in ("var_names", "transform")):
            return everything
        # Naming a Deterministic in these options is a way of choosing it.
        labels = self.options.get("categorical")
        wanted = {*self.free_names, *as_names(() if labels is None else labels)}
        wanted.update(self.quantiles if isinstance(self.quantiles, Mapping) else ())
        return [name for name in everything if name in wanted]
