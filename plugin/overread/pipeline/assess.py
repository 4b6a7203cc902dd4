"""From records to reports, for the server, the command line and training alike."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from overread.core.checklist import NotChecked, withheld
from overread.core.kind import (
    Case,
    Check,
    Context,
    Derivation,
    DerivationInputs,
    Description,
    Kind,
    Record,
    SavedResult,
    Unreadable,
)
from overread.core.report import CheckResult, Frozen, Report, Status, overall_status, summary_of
from overread.kinds.registry import kind_named
from overread.pipeline import identity
from overread.pipeline.demo import is_demo
from overread.pipeline.derive import PENDING, Derive, if_current
from overread.pipeline.faults import RETRYABLE, reason_for

READING = "reading"
"""Stands for the checks in the report of something that could not be read."""

UNCLAIMED = "unclaimed:"
"""Begins the case of a record that only serves others, while there is none to serve."""

SIMULATED_ONLY = NotChecked(
    "The model was fitted on simulated data, so it gives a real record no verdict.",
    remedy="train a site model",
)


@dataclass(frozen=True, slots=True)
class CaseRecords:
    """A case's own records and those related to them."""

    kind: str | None
    case: str
    members: Sequence[Record]
    related: Sequence[Record] = ()
    measurements: Sequence[str] = ()
    """As in `Case`."""
    crowded: bool = False
    """One of its links has more peers than were looked at."""
    shared_study: bool = False
    """Another patient has records that would otherwise be in this case."""
    derived: Mapping[str, SavedResult] = field(default_factory=dict)
    stored_id: str | None = None
    """Its report's, which a server keeps through corrections."""

    @property
    def id(self) -> str:
        return self.stored_id or report_id(self.kind, self.case)

    def subject(self, context: Context) -> Any:
        assert self.kind is not None
        return kind_named(self.kind).join(in_order(self.members), in_order(self.related), context)

    def as_case(self, context: Context, derive: Derive | None = None) -> Case[Any]:
        """Joins the records, and adds what is derived from their files: by default, as saved."""
        subject, derive = self.subject(context), derive or self.saved_result
        derived: dict[str, Frozen | NotChecked] = {}
        for derivation in kind_named(self.kind).derivations:
            if inputs := derivation.inputs(subject, context):
                result = derived[derivation.name] = derive(self.id, derivation, subject, inputs)
                if derivation.amend and not isinstance(result, NotChecked):
                    subject = derivation.amend(subject, result)
        generated = all(record.generated for record in self.members)
        return Case(subject, generated, derived=derived, measurements=self.measurements)

    def saved_result(
        self, _: str, derivation: Derivation[Any, Any], subject: Any, inputs: DerivationInputs
    ) -> Frozen | NotChecked:
        return if_current(self.derived.get(derivation.name), derivation, inputs) or PENDING

    @property
    def unreadable(self) -> Unreadable | None:
        return next((record for record in self.members if isinstance(record, Unreadable)), None)


def report_id(kind: str | None, case: str) -> str:
    return hashlib.sha256(f"{kind}|{case}".encode()).hexdigest()[:24]


def in_order(records: Iterable[Record]) -> list[Record]:
    listed = list(records)
    return sorted(listed, key=lambda record: record.sort_key) if len(listed) > 1 else listed


def assess(
    grouped: Sequence[CaseRecords], context: Context, derive: Derive | None = None
) -> list[Report]:
    """One report a case, in their order. A failure costs its own case and check only."""
    reports: dict[int, Report] = {}
    joined: dict[str, dict[int, tuple[Case[Any], Description]]] = {}
    for index, case_records in enumerate(grouped):
        if unreadable := case_records.unreadable:
            reports[index] = error_report(case_records, unreadable.reason)
            continue
        assert case_records.kind is not None
        if case_records.case.startswith(UNCLAIMED):
            alone = Description(case_records.members[0].described_as, in_baselines=False)
            reports[index] = _report(case_records, alone, [identity.unclaimed(case_records.kind)])
            continue
        try:
            case = case_records.as_case(context, derive)
            if case.generated and not is_demo(case_records.members, context):
                case = replace(case, generated=False)
            description = kind_named(case_records.kind).describe(case.subject)
        except Exception as error:
            reports[index] = error_report(
                case_records, reason_for(error), isinstance(error, RETRYABLE)
            )
        else:
            joined.setdefault(case_records.kind, {})[index] = case, description
    for name, batch in joined.items():
        _run_checks(kind_named(name), [case for case, _ in batch.values()], context)
        for index, (case, description) in batch.items():
            try:
                doubts = identity.doubts(grouped[index].shared_study, grouped[index].crowded)
                results = [*doubts, *case.results.values()]
                reports[index] = _report(grouped[index], description, results, case.generated)
            except ValueError as error:
                reports[index] = error_report(grouped[index], reason_for(error))
    return [reports[index] for index in range(len(grouped))]


def _run_checks(kind: Kind[Any], cases: list[Case[Any]], context: Context) -> None:
    """Adds each check's results to the cases."""
    for check in kind.checks:
        for case, result in zip(cases, _run(check, cases, context), strict=True):
            if result is not None:
                case.results[check.name] = _guarded(result, case)


def _run(
    check: Check[Any], cases: Sequence[Case[Any]], context: Context
) -> Sequence[CheckResult | None]:
    try:
        results, listed = check.assess(cases, context), len(check.checklist.rules)
        if any(result and len(result.items) != listed for result in results):
            raise AssertionError(f"{check.name} gave a result without its items.")
        return results
    except Exception as error:
        if len(cases) == 1:
            return [_error(check.name, reason_for(error), isinstance(error, RETRYABLE))]
    middle = len(cases) // 2
    return [*_run(check, cases[:middle], context), *_run(check, cases[middle:], context)]


def _guarded(result: CheckResult, case: Case[Any]) -> CheckResult:
    """A simulated model neither passes nor flags a real record, and makes no remark on it."""
    if case.generated or result.model is None or result.model.basis != "simulated":
        return result
    if result.status is not Status.NOT_CHECKED:
        result = withheld(result, SIMULATED_ONLY).model_copy(update={"details": {}})
    silent = {"indicative": True, "score": None, "threshold": None, "findings": ()}
    return result.model_copy(update=silent)


def _report(
    case_records: CaseRecords,
    description: Description,
    results: list[CheckResult],
    generated: bool = False,
) -> Report:
    members = in_order(case_records.members)
    first, status = members[0].identity, overall_status(results)
    measurements = dict(description.measurements)
    for result in results:
        measurements |= result.measurements
    checked = results and results[-1].check not in (READING, identity.NAME)
    if checked and case_records.kind and (conclude := kind_named(case_records.kind).conclude):
        measurements |= conclude([one for one in results if one.check != identity.NAME])
    return Report(
        id=case_records.id,
        source=members[0].source,
        sources=tuple([record.source for record in members]),
        kind=case_records.kind,
        status=status,
        summary=summary_of(results, status),
        title=description.title,
        sop_instance_uid=first.sop_instance_uid,
        study_instance_uid=first.study_instance_uid,
        patient_id=_patient_id(members),
        device=description.device,
        group=description.group,
        in_baselines=description.in_baselines,
        performed_at=first.performed_at,
        generated=generated,
        measurements=measurements,
        checks=tuple(results),
        details=description.details,
    )


def _patient_id(members: Sequence[Record]) -> str | None:
    """The first real one, or else the first record's placeholder."""
    for record in members:
        if real := record.identity.real_patient_id:
            return real
    return members[0].identity.patient_id


def error_report(case_records: CaseRecords, reason: str, retryable: bool = False) -> Report:
    title = f"Unreadable {case_records.kind or 'file'}"
    return _report(case_records, Description(title), [_error(READING, reason, retryable)])


def _error(check: str, reason: str, retryable: bool) -> CheckResult:
    return CheckResult(check=check, status=Status.ERROR, reason=reason, retryable=retryable)
