"""The record that ``sample_until`` leaves in a trace: writing it, and reading it back."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from arviz_mvdiag.diagnostics.findings import Finding
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.sequential.schedule import Check
from arviz_mvdiag.wording import listing

ATTRIBUTE = "sample_until"
FORMAT = 2
ESTIMATES = ("ess", "min_ess", "p", "achieved_eps")
COLUMNS = ("draws", "stop", *ESTIMATES, "draws_needed")

Ending = Literal[
    "rule_met",
    "max_draws",
    "max_seconds",
    "not_mixing",
    "unreachable",
    "interrupted",
    "error",
    "running",
]

ENDINGS: dict[Ending, str] = {
    "rule_met": "the stopping rule was met",
    "max_draws": "it reached max_draws",
    "max_seconds": "it reached max_seconds",
    "not_mixing": "the chains are not mixing",
    "unreachable": "a target cannot be met",
    "interrupted": "it was interrupted",
    "error": "of an error",
}


@dataclass(frozen=True, eq=False)
class SamplingRecord:
    """How a run of :func:`sample_until` went. It is true if the stopping rule was met.

    Attributes
    ----------
    ended : str
        ``"rule_met"``, ``"max_draws"``, ``"max_seconds"``, ``"not_mixing"``, ``"unreachable"``,
        ``"interrupted"`` or ``"error"``. In a checkpoint whose run goes on, or was killed, it is
        ``"running"``.
    draws : int
        The draws per chain that were returned.
    reasons : tuple of str
        Why the rule did not hold at the last check. Empty if it held.
    verdict : Verdict or None
        The result of the last check, or None if the draws allowed no estimate.
    history : pandas.DataFrame
        A row per check: ``draws`` per chain, ``stop``, ``ess``, ``min_ess``, ``p``,
        ``achieved_eps`` and ``draws_needed``.
    retuned : tuple of int
        The draws per chain after which nutpie was resumed, and so had to tune again.
    """

    ended: Ending
    draws: int
    reasons: tuple[str, ...]
    verdict: Verdict | None
    history: pd.DataFrame
    retuned: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return self.verdict is not None and self.verdict.stop

    def __repr__(self) -> str:
        details = "\n".join(self.reasons) if self.verdict is None else str(self.verdict)
        if self.retuned:
            details += f"\nThe sampler tuned again after {listing(self.retuned)} draws."
        if self.ended == "running":
            return f"Sampling had reached {self.draws:,} draws per chain at this save.\n{details}"
        ending = ENDINGS[self.ended]
        return f"Sampling ended at {self.draws:,} draws per chain because {ending}.\n{details}"


def record_text(ended: Ending, draws: int, checks: Sequence[Check], retuned: Sequence[int]) -> str:
    """The record as JSON text, which every file format can hold as an attribute."""
    last = checks[-1] if checks else Check(0, None, ("No draws after tuning were checked.",))
    record = {
        "format": FORMAT,
        "ended": ended,
        "draws": draws,
        "reasons": last.reasons,
        "verdict": None if last.verdict is None else asdict(last.verdict),
        "history": [
            {"draws": check.draws, "stop": check.stop, "draws_needed": check.draws_needed}
            | {name: getattr(check.verdict, name, None) for name in ESTIMATES}
            for check in checks
        ],
        "retuned": retuned,
    }
    return json.dumps(record, default=_plain_number)


def sampling_record(trace: Any) -> SamplingRecord:
    """Read the verdict and the history of checks that :func:`sample_until` stored in a trace.

    Parameters
    ----------
    trace : InferenceData, DataTree or Dataset
        What ``sample_until`` returned, or its posterior group. It may have been saved and loaded.

    Returns
    -------
    SamplingRecord
        It describes the run as it was, even if the trace has been sliced since.

    Raises
    ------
    DrawsError
        If the trace holds no record that this version can read.
    """
    has_groups = not isinstance(trace, xr.Dataset) and "posterior" in trace
    attrs = (trace["posterior"] if has_groups else trace).attrs
    if ATTRIBUTE not in attrs:
        raise DrawsError("This trace has no record of sample_until. Use stopping_rule to judge it.")
    try:
        fields = json.loads(attrs[ATTRIBUTE])
        if (written := fields["format"]) in (1, FORMAT):
            return _from_json(fields)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DrawsError(
            "This trace's record of sample_until is damaged. Use stopping_rule to judge it."
        ) from error
    raise DrawsError(f"The record has format {written}. Upgrade arviz_mvdiag.")


def _from_json(fields: dict[str, Any]) -> SamplingRecord:
    record = SamplingRecord(
        ended=fields["ended"],
        draws=fields["draws"],
        reasons=tuple(fields["reasons"]),
        verdict=None if fields["verdict"] is None else _verdict_from_json(fields["verdict"]),
        history=pd.DataFrame(fields["history"], columns=list(COLUMNS)),
        retuned=tuple(fields.get("retuned", ())),
    )
    repr(record)  # fails here, and not in the caller's hands, on a value of the wrong kind
    return record


def _verdict_from_json(fields: Any) -> Verdict:
    if "reasons" in fields:  # format 1 kept only the messages, and the length that all called for
        growth = fields["draws_needed"] and fields["draws_needed"] / fields["draws"]
        findings = [Finding("unrecorded", (), reason, growth) for reason in fields.pop("reasons")]
    else:
        findings = [Finding(**f | {"columns": tuple(f["columns"])}) for f in fields["findings"]]
    fields.update(findings=tuple(findings), heavy_tailed=tuple(fields.get("heavy_tailed", ())))
    return Verdict(**fields)


def _plain_number(number: Any) -> Any:
    """Options such as eps come back in the verdict as they were given: as np.float32, say."""
    return number.item() if isinstance(number, np.generic) else float(number)
