"""The stopping rule, asked about a sampler's draws so far."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arviz_mvdiag.diagnostics.stopping import stopping_rule
from arviz_mvdiag.errors import (
    DrawsError,
    NothingVariesError,
    NotPositiveDefiniteError,
    TooFewDrawsError,
)
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.sequential.schedule import FIRST_CHECK, MAX_GROWTH, Check


@dataclass(frozen=True)
class Rule:
    """The arguments of ``stopping_rule``, and the variables it sees if they choose none."""

    arguments: dict[str, Any]
    free_names: Sequence[str]

    def rehearse(self, sampler: Sampler) -> None:
        """Fail now on unknown names or a broken transform, rather than after tuning."""
        one_draw = sampler.template[self._names(sampler)]
        made_up = one_draw.isel(draw=[0] * FIRST_CHECK).assign_coords(draw=np.arange(FIRST_CHECK))
        # Complaints about the values mean nothing here.
        about_values = (DrawsError, FloatingPointError, np.linalg.LinAlgError)
        with suppress(*about_values), warnings.catch_warnings(action="ignore"):
            stopping_rule(made_up, **self.arguments)

    def check(self, sampler: Sampler, draws: int) -> Check:
        """Apply the rule to the first draws of every chain."""
        posterior = sampler.posterior(self._names(sampler), draws)
        try:
            verdict = stopping_rule(posterior, **self.arguments)
        except (TooFewDrawsError, NotPositiveDefiniteError) as error:
            return Check(draws, MAX_GROWTH * draws, (str(error),))
        except NothingVariesError as error:
            return Check(draws, None, (str(error),))
        if verdict.stop and (faults := sampler.faults(verdict, draws)):
            verdict = replace(verdict, stop=False, draws_needed=None, reasons=faults)
        needed = verdict.draws_needed
        if needed is not None:  # in the sampler's draws, should the transform thin them
            needed = math.ceil(needed * draws / verdict.draws)
        return Check(draws, needed, verdict.reasons, verdict)

    def _names(self, sampler: Sampler) -> list[str]:
        everything = list(map(str, sampler.template.data_vars))
        if any(self.arguments.get(option) is not None for option in ("var_names", "transform")):
            return everything
        labels = self.arguments.get("categorical") or ()
        wanted = {*self.free_names, *([labels] if isinstance(labels, str) else labels)}
        return [name for name in everything if name in wanted]
