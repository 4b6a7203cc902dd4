"""Stored measurements as values, and the plans that they belong to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import Connection

from overread.core.report import CheckResult, Frozen, Report
from overread.features.qa import measurements
from overread.features.qa.measurements import MeasurementRow
from overread.kinds.plan.checks.qa.details import CHECK, QaDetails
from overread.kinds.plan.checks.qa.measurement import Measurement
from overread.kinds.plan.record import PlanRecord
from overread.service.steps.loading import load_record
from overread.store import records


class StoredMeasurement(Measurement):
    id: int
    report_id: str
    entered_at: datetime
    entered_by: str | None
    imported: bool
    """From a table, and not typed."""


class Withdrawal(Frozen):
    """A measurement that no longer counts, and that an import does not bring back."""

    action: Literal["withdrawn", "replaced", "skipped"]
    """A table's row is `skipped` when a person chose the plan's own rate over it."""
    at: datetime
    by: str | None
    measurement: Measurement
    entered_by: str | None
    replaced_by: float | None = None
    """The rate that took its place."""


def measurement_of(entry: MeasurementRow) -> Measurement:
    entered = {"entered_at": entry.entered_at.replace(tzinfo=UTC)}
    return Measurement.model_validate_json(entry.body).model_copy(update=entered)


def stored(entry: MeasurementRow) -> StoredMeasurement:
    assert entry.id is not None
    return StoredMeasurement.model_construct(
        **dict(measurement_of(entry)),
        id=entry.id,
        report_id=entry.report_id,
        entered_by=entry.entered_by,
        imported=entry.imported,
    )


def stored_of(
    connection: Connection, report_ids: Iterable[str]
) -> dict[str, list[StoredMeasurement]]:
    """By report, in order of entry."""
    grouped = defaultdict(list)
    for entry in measurements.of_reports(connection, report_ids):
        grouped[entry.report_id].append(stored(entry))
    return grouped


def as_json(connection: Connection, report_ids: Sequence[str]) -> dict[str, list[str]]:
    """By report, as the check and its training take them."""
    grouped = by_report(measurements.of_reports(connection, report_ids))
    return {key: [one.model_dump_json() for one in some] for key, some in grouped.items()}


def withdrawals_of(
    connection: Connection, report_ids: Iterable[str]
) -> dict[str, list[Withdrawal]]:
    grouped = defaultdict(list)
    for report_id, body in measurements.withdrawals_of(connection, report_ids):
        grouped[report_id].append(Withdrawal.model_validate_json(body))
    return grouped


def plans_of(connection: Connection, report_ids: Iterable[str]) -> Iterator[tuple[str, PlanRecord]]:
    """Each of these reports' IDs with its plan, unless only its anonymous features are left."""
    for part in measurements.in_parts(report_ids):
        for held in records.of_reports(connection, part):
            if held.report_id and held.source and isinstance(plan := load_record(held), PlanRecord):
                yield held.report_id, plan


def by_report(entries: Iterable[MeasurementRow]) -> dict[str, list[Measurement]]:
    grouped: dict[str, list[Measurement]] = defaultdict(list)
    for entry in entries:
        grouped[entry.report_id].append(measurement_of(entry))
    return grouped


def result_of(report: Report) -> CheckResult | None:
    """None for a report of something that needs no measuring."""
    return next((result for result in report.checks if result.check == CHECK), None)


def outlook_of(report: Report) -> QaDetails | None:
    """Also None when the check itself failed."""
    result = result_of(report)
    return QaDetails.model_validate(result.details) if result and result.details else None
