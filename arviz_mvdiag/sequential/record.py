"""The record that ``sample_until`` leaves in a trace: writing it, and reading it back."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import pandas as pd
import xarray as xr

from arviz_mvdiag.diagnostics.findings import Finding
from arviz_mvdiag.diagnostics.verdict import Verdict
from arviz_mvdiag.errors import DrawsError
from arviz_mvdiag.sequential.schedule import Check

ATTRIBUTE = "sample_until"
FORMAT = 2
ESTIMATES = ("ess", "min_ess", "p", "achieved_eps")
COLUMNS = ("draws", "stop", *ESTIMATES, "draws_needed")

Ending = Literal["rule_met", "max_draws", "max_seconds", "not_mixing", "interrupted", "error"]

ENDINGS: dict[Ending, str] = {
    "rule_met": "the stopping rule was met",
    "max_draws": "it reached max_draws",
    "max_seconds": "it reached max_seconds",
    "not_mixing": "the chains are not mixing",
    "interrupted": "it was interrupted",
    "error": "of an error",
}


@dataclass(frozen=True, eq=False)
class SamplingRecord:
    """How a run of :func:`sample_until` went. It is true if the stopping rule was met.

    Attributes
    ----------
    ended : str
        ``"rule_met"``, ``"max_draws"``, ``"max_seconds"``, ``"not_mixing"``, ``"interrupted"``
        or ``"error"``.
    draws : int
        The draws per chain that were returned.
    reasons : tuple of str
        Why the rule did not hold at the last check. Empty if it held.
    verdict : Verdict or None
        The result of the last check, or None if the draws allowed no estimate.
    history : pandas.DataFrame
        A row per check: ``draws`` per chain, ``stop``, ``ess``, ``min_ess``, ``p``,
        ``achieved_eps`` and ``draws_needed``.
    """

    ended: Ending
    draws: int
    reasons: tuple[str, ...]
    verdict: Verdict | None
    history: pd.DataFrame

    def __bool__(self) -> bool:
        return self.verdict is not None and self.verdict.stop

    def __repr__(self) -> str:
        details = "\n".join(self.reasons) if self.verdict is None else str(self.verdict)
        ending = ENDINGS[self.ended]
        return f"Sampling ended at {self.draws:,} draws per chain because {ending}.\n{details}"


def store_record(trace: Any, ended: Ending, draws: int, checks: Sequence[Check]) -> None:
    """Write the record as JSON text, which every file format can hold as an attribute."""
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
    }
    trace["posterior"].attrs[ATTRIBUTE] = json.dumps(record)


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
    record = json.loads(attrs[ATTRIBUTE])
    if record["format"] not in (1, FORMAT):
        raise DrawsError(f"The record has format {record['format']}. Upgrade arviz_mvdiag.")
    fields = record["verdict"]
    return SamplingRecord(
        ended=record["ended"],
        draws=record["draws"],
        reasons=tuple(record["reasons"]),
        verdict=fields and _verdict(fields),
        history=pd.DataFrame(record["history"], columns=list(COLUMNS)),
    )


def _verdict(fields: dict[str, Any]) -> Verdict:
    if "reasons" in fields:  # format 1 kept only the messages, and the length that all called for
        growth = fields["draws_needed"] and fields["draws_needed"] / fields["draws"]
        findings = [Finding("unrecorded", (), reason, growth) for reason in fields.pop("reasons")]
    else:
        findings = [Finding(**f | {"columns": tuple(f["columns"])}) for f in fields["findings"]]
    fields.update(findings=tuple(findings), heavy_tailed=tuple(fields.get("heavy_tailed", ())))
    return Verdict(**fields)
