"""Adds and withdraws measurements. Each keeps the prediction that stood when it was entered."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from sqlalchemy import Connection

from overread.core.settings.qa import Qa
from overread.features.qa import ledger, measurements, watch
from overread.features.qa.ledger import Withdrawal
from overread.features.qa.measurements import MeasurementRow
from overread.features.qa.reconciling import is_entered_twice
from overread.kinds.plan.checks.qa.details import QaDetails
from overread.kinds.plan.checks.qa.measured import PlanBeams, predates
from overread.kinds.plan.checks.qa.measurement import Measurement, Setup
from overread.kinds.plan.record import PlanRecord
from overread.service.node import Node
from overread.service.reviews import UnknownReportError
from overread.store import reports
from overread.store.reports import StoredReport, naive_utc


@dataclass(frozen=True, slots=True)
class MeasurementChange:
    report_id: str
    measurement: Measurement
    replaces: int | None = None
    """The number of a stored measurement."""
    skipped: bool = False
    """It is only remembered, so that the next import does not ask about it again."""


def usual_setup(report: StoredReport, settings: Qa) -> Setup:
    """What a measurement is taken to be when it says nothing else."""
    outlook = ledger.outlook_of(report)
    if outlook and outlook.setup:
        return outlook.setup
    return Setup(
        device=settings.device, threshold=settings.threshold, normalisation=settings.normalisation
    )


def measurable(connection: Connection, report_id: str) -> StoredReport:
    report = reports.find(connection, report_id)
    if report is None or report.retired:
        raise UnknownReportError(f"There is no report {report_id}.")
    if ledger.result_of(report) is None:
        raise ValueError("Only a clinical VMAT or IMRT plan takes a measurement.")
    return report


def plan_of(connection: Connection, report_id: str) -> PlanRecord:
    measurable(connection, report_id)
    if plan := dict(ledger.plans_of(connection, [report_id])).get(report_id):
        return plan
    raise ValueError("The plan is being read again. Try again in a moment.")


def admitted(
    measurement: Measurement, planned_at: datetime | None, beams: PlanBeams
) -> Measurement:
    """With its beam under the plan's own name. An impossible date or beam raises `ValueError`."""
    latest = datetime.now() + timedelta(days=1)  # The server's time zone may not be the clinic's.
    if measurement.measured_at and measurement.measured_at > latest:
        raise ValueError("The date of the measurement is in the future.")
    if predates(measurement, planned_at):
        raise ValueError(
            f"The measurement is dated {measurement.measured_at:%Y-%m-%d}, and the plan was made"
            f" only on {planned_at:%Y-%m-%d}."
        )
    if measurement.beam is None:
        return measurement
    if name := beams.named(measurement.beam):
        return measurement.model_copy(update={"beam": name})
    raise ValueError(
        f"The plan has no beam “{measurement.beam}”. Its modulated beams are"
        f" {', '.join(beams.modulated)}."
    )


def enter(node: Node, report_id: str, typed: Sequence[Measurement], user: str | None) -> None:
    """All of them or none. One that repeats the last of its sort is taken for a second click."""
    with node.requesting(durable=True) as connection:
        plan = plan_of(connection, report_id)
        made, beams = plan.identity.performed_at, PlanBeams(plan)
        known = ledger.stored_of(connection, [report_id])[report_id]
        changes = [
            MeasurementChange(report_id, measurement)
            for measurement in (admitted(one, made, beams) for one in typed)
            if not is_entered_twice(measurement, known)
        ]
        apply(connection, changes, node.settings.qa, user)


def withdraw(node: Node, measurement_id: int, user: str | None) -> bool:
    """For one entered by mistake. False if there is none of that number."""
    with node.requesting(durable=True) as connection:
        entry = measurements.remove(connection, measurement_id)
        if entry is None:
            return False
        _keep(connection, [(entry.report_id, _withdrawal(entry, user))])
        watch.take_note(connection, [entry.report_id], [entry.machine], node.settings.qa)
    return True


def apply(
    connection: Connection,
    changes: Sequence[MeasurementChange],
    settings: Qa,
    user: str | None,
    imported: bool = False,
) -> None:
    """Writes the changes, and has their plans assessed again."""
    now, entries, withdrawals = datetime.now(UTC), [], []

    @lru_cache(maxsize=8)  # A year's import names thousands, and each is large.
    def report_of(report_id: str) -> tuple[StoredReport, QaDetails | None]:
        report = measurable(connection, report_id)
        return report, ledger.outlook_of(report)

    for change in changes:
        new, (report, outlook) = change.measurement, report_of(change.report_id)
        if change.skipped:
            skip = Withdrawal(action="skipped", at=now, by=user, measurement=new, entered_by=None)
            withdrawals.append((report.id, skip))
            continue
        if outlook and (result := ledger.result_of(report)):
            new = outlook.before(new, result.model)
        if change.replaces and (old := measurements.remove(connection, change.replaces)):
            withdrawals.append((report.id, _withdrawal(old, user, replaced_by=new.rate)))
            new = _in_place_of(new, ledger.measurement_of(old))
        entries.append(_entry(report, outlook, new, naive_utc(now), user, imported))
    measurements.add(connection, entries)
    _keep(connection, withdrawals)
    touched = {change.report_id for change in changes}
    watch.take_note(connection, touched, {entry.machine for entry in entries}, settings)


def _in_place_of(new: Measurement, old: Measurement) -> Measurement:
    """A correction is judged by what was predicted when the plan was measured."""
    if new.quantity != old.quantity:
        return new
    return new.model_copy(update={"forecast": old.forecast, "selected": old.selected})


def _withdrawal(
    entry: MeasurementRow, user: str | None, replaced_by: float | None = None
) -> Withdrawal:
    return Withdrawal(
        action="replaced" if replaced_by else "withdrawn",
        at=datetime.now(UTC),
        by=user,
        measurement=ledger.measurement_of(entry),
        entered_by=entry.entered_by,
        replaced_by=replaced_by,
    )


def _keep(connection: Connection, withdrawals: Sequence[tuple[str, Withdrawal]]) -> None:
    bodies = [(report_id, one.model_dump_json()) for report_id, one in withdrawals]
    measurements.add_withdrawals(connection, bodies)


def _entry(
    report: StoredReport,
    outlook: QaDetails | None,
    measurement: Measurement,
    now: datetime,
    user: str | None,
    imported: bool,
) -> MeasurementRow:
    return MeasurementRow(
        report_id=report.id,
        machine=((outlook.machine if outlook else report.device) or "").replace("\0", "")[:256],
        technique=outlook.technique if outlook else None,
        entered_at=now,
        entered_by=user,
        body=measurement.model_dump_json(),
        imported=imported,
    )
