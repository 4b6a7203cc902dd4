"""What Overread says about a plan, an exam or a photograph: the same JSON everywhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from overread.core.words import as_sentence

MOST_REMEDIES = 3
"""In one sentence."""

Basis = Literal["reference", "site", "simulated"]
Review = Literal["open", "confirmed", "dismissed", "corrected", "missed", "signed-off"]
Measurements = dict[str, int | float | str]
Details = dict[str, Any]
"""Plain JSON for the page that draws a report."""


class Frozen(BaseModel):
    """An immutable value that survives a trip through JSON, which has no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Status(StrEnum):
    """Worst first. Only a report can be `partial`."""

    FLAGGED = "flagged"
    ERROR = "error"
    NOT_CHECKED = "not-checked"
    PARTIAL = "partial"
    PASSED = "passed"

    @property
    def rank(self) -> int:
        return _RANKS[self]


class Outcome(StrEnum):
    """Of one item. Worst first."""

    FLAGGED = "flagged"
    NOT_CHECKED = "not-checked"
    PASSED = "passed"
    NOT_APPLICABLE = "not-applicable"

    @property
    def rank(self) -> int:
        return _OUTCOME_RANKS[self]


_RANKS = {status: rank for rank, status in enumerate(Status)}
_WITH_A_REASON = (Status.NOT_CHECKED, Status.ERROR)
_OUTCOME_RANKS = {outcome: rank for rank, outcome in enumerate(Outcome)}


@dataclass(slots=True)
class CheckItem:
    """One thing that a check looks at. No model, since a long log makes millions of them."""

    item: str
    label: str
    outcome: Outcome
    message: str
    value: int | float | str | None = None
    limit: str | None = None
    reference: str | None = None
    """The item of a published checklist that it covers."""
    remedy: str | None = None
    """What would complete it, if it was not checked."""


class Finding(Frozen):
    code: str
    message: str
    advice: bool = False
    """Worth knowing, but no reason for a flag."""
    field: str | None = None
    part: str | None = None
    """Which beam number, event or eye, where the record has several."""
    value: int | float | str | None = None
    likely_value: int | float | str | None = None
    usual_range: tuple[float, float] | None = None


class ModelRef(Frozen):
    name: str
    version: str
    basis: Basis


class CheckResult(Frozen):
    check: str
    status: Status
    reason: str | None = None
    score: float | None = None
    """Higher is more suspect."""
    threshold: float | None = None
    model: ModelRef | None = None
    indicative: bool = False
    """Not checked only because the model is simulated and the record is real."""
    leads: bool = False
    """Its flag is the report's summary, ahead of the flags of earlier checks."""
    items: tuple[CheckItem, ...] = ()
    findings: tuple[Finding, ...] = ()
    details: Details = Field(default_factory=dict)
    measurements: Measurements = Field(default_factory=dict, exclude=True)
    """Figures that the check worked out, which join the report's own."""
    retryable: bool = Field(default=False, exclude=True)
    """An error of the installation and not of the record, so worth another try."""

    @model_validator(mode="after")
    def _gives_its_reason(self) -> Self:
        if not self.reason and self.status in _WITH_A_REASON:
            raise ValueError(f"A check that ends {self.status} must give a reason.")
        return self


class Report(Frozen):
    id: str
    source: str
    """A path, `path#row`, or an Orthanc ID."""
    sources: tuple[str, ...] = ()
    """Everything that was joined into this report."""
    kind: str | None
    """Unknown only for a file that could not be read far enough to tell."""
    status: Status
    summary: str | None = None
    """The one sentence that explains the status."""
    review: Review = "open"
    title: str
    sop_instance_uid: str | None = None
    study_instance_uid: str | None = None
    patient_id: str | None = None
    device: str | None = None
    group: str | None = None
    """The peers that it is compared with."""
    in_baselines: bool = True
    """Whether a site model may learn from it."""
    performed_at: datetime | None = None
    generated: bool = False
    """Made by Overread's own simulators."""
    measurements: Measurements = Field(default_factory=dict)
    checks: tuple[CheckResult, ...]
    details: Details = Field(default_factory=dict)

    def with_checks(self, checks: Sequence[CheckResult]) -> Self:
        """The report with other results, and the status and summary that follow from them."""
        status = overall_status(checks)
        changes = {"checks": tuple(checks), "status": status, "summary": summary_of(checks, status)}
        return self.model_copy(update=changes)


def overall_status(results: Sequence[CheckResult]) -> Status:
    """`passed` only if every check passed, and `partial` if no more than some items did."""
    statuses = {result.status for result in results}
    for decisive in (Status.FLAGGED, Status.ERROR):
        if decisive in statuses:
            return decisive
    if statuses == {Status.PASSED}:
        return Status.PASSED
    items = (item for result in results for item in result.items)
    some = Status.PASSED in statuses or any(item.outcome is Outcome.PASSED for item in items)
    return Status.PARTIAL if some else Status.NOT_CHECKED


def summary_of(results: Sequence[CheckResult], status: Status) -> str | None:
    """The one sentence that explains the status: what is wrong, or what would complete it."""
    if status is Status.PASSED:
        return None
    if status is Status.PARTIAL:
        remedies = dict.fromkeys(i.remedy for result in results for i in result.items if i.remedy)
        if remedies:
            return _what_would_complete([*remedies])
    for result in sorted(results, key=lambda result: (result.status.rank, not result.leads)):
        if result.status is Status.FLAGGED and result.findings:
            return result.findings[0].message
        if result.reason:
            return result.reason
    return None


def _what_would_complete(remedies: list[str]) -> str:
    if len(remedies) > MOST_REMEDIES:
        remedies[MOST_REMEDIES - 1 :] = ["see its other unchecked items"]
    *others, last = remedies
    return as_sentence(f"{', '.join(others)}, and {last}" if others else last)
