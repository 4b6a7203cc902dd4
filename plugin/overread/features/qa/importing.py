"""Imports a table of measurements, after showing what each of its rows would do."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, get_args

from sqlalchemy import Connection

from overread.core.report import Frozen
from overread.core.settings import Settings
from overread.features.qa import ledger, measurements, recording
from overread.features.qa.ledger import StoredMeasurement, Withdrawal
from overread.features.qa.matching import KnownPlan, Matcher, patient_key
from overread.features.qa.reconciling import Reconciled, reconcile
from overread.features.qa.recording import MeasurementChange
from overread.kinds.plan.checks.qa.exports import Row, read_export
from overread.kinds.plan.checks.qa.measured import under_own_names
from overread.kinds.plan.checks.qa.measurement import Measurement
from overread.kinds.plan.record import PlanRecord
from overread.service.node import Node

Fate = Literal[
    "has-rate",
    "corrected",
    "new",
    "withdrawn",
    "known",
    "ambiguous",
    "unmatched",
    "invalid",
    "empty",
]
"""A matched row has the first of these that any of its rates has."""

Choice = Literal["skip", "replace", "add"]
"""What to do with a row whose plan has a rate, or had this one."""


class MatchedPlan(Frozen):
    report_id: str
    patient_id: str | None
    label: str | None
    total_mu: float | None
    planned_at: datetime | None


class ImportedRow(Frozen):
    row: str
    fate: Fate
    reason: str
    patient_id: str | None
    plan_label: str | None
    measurements: tuple[Measurement, ...]
    plan: MatchedPlan | None = None
    candidates: tuple[MatchedPlan, ...] = ()
    choice: Choice | None = None
    """With none, only the rates that are `new` or `corrected` are written."""
    writes: bool = False
    """Whether importing adds a measurement."""


class Import(Frozen):
    committed: bool
    counts: dict[Fate, int]
    """Of rows."""
    setups: list[str]
    """Each is a quantity of its own."""
    unused_columns: list[str]
    rows: list[ImportedRow]


def import_table(
    node: Node,
    content: bytes,
    settings: Settings,
    device: str | None,
    choices: Mapping[str, Choice],
    commit: bool,
    user: str | None,
) -> Import:
    """`choices` are by row, and under `*` for every other row that is `has-rate`."""
    export = read_export(content, settings, device)
    with node.database.read() as connection:
        matcher = Matcher(_plans_named(connection, export.rows))
    plans, matched = matcher.plans, [_matched(row, matcher) for row in export.rows]
    with node.requesting(durable=True) if commit else node.database.read() as connection:
        stored = ledger.stored_of(connection, plans)
        rows, changes = _reconciled(
            [_chosen_before(row, stored, plans) for row in matched],
            {key: under_own_names(some, plans[key].beams) for key, some in stored.items()},
            ledger.withdrawals_of(connection, plans),
            choices,
        )
        if commit:
            recording.apply(connection, changes, settings.qa, user, imported=True)
    setups = {m.setup.key: str(m.setup) for row in rows for m in row.measurements}
    return Import(
        committed=commit,
        counts=dict.fromkeys(get_args(Fate), 0) | Counter(row.fate for row in rows),
        setups=list(setups.values()),
        unused_columns=export.unused_columns,
        rows=rows,
    )


def _plans_named(connection: Connection, rows: Sequence[Row]) -> Iterator[tuple[str, PlanRecord]]:
    """The plans of the rows' patients, and those with or verifying the rows' UIDs, each once."""

    def linked(uids: Iterable[str]) -> Iterable[str]:
        return measurements.plans_linked(connection, (f"uid:{uid}" for uid in uids))

    patients = {patient_key(row.patient_id) for row in rows if row.patient_id}
    # A verification copy may be filed under a phantom's patient ID.
    uids = {uid for row in rows for uid in row.uids}
    named = dict.fromkeys([*measurements.plans_of_patients(connection, patients), *linked(uids)])
    verified = set()
    for report_id, plan in ledger.plans_of(connection, named):
        if plan.verifies:
            verified.add(plan.verifies)
        yield report_id, plan
    others = dict.fromkeys(one for one in linked(verified - uids) if one not in named)
    yield from ledger.plans_of(connection, others)


def _matched(row: Row, matcher: Matcher) -> ImportedRow:
    """A row that has its plan is `new` so far."""

    def ends(fate: Fate, reason: str, plan: KnownPlan | None = None) -> ImportedRow:
        return ImportedRow(
            row=row.label,
            fate=fate,
            reason=reason,
            patient_id=row.patient_id,
            plan_label=next(iter(row.plan_labels), None),
            measurements=row.measurements,
            plan=_pointer(plan) if plan else None,
            candidates=tuple(map(_pointer, match.candidates)) if fate == "ambiguous" else (),
        )

    match = matcher.match(row)
    if row.fault:
        return ends("invalid", row.fault)
    if not row.measurements:
        return ends("empty", "It holds no passing rate.")
    if match.plan is None:
        return ends("ambiguous" if match.candidates else "unmatched", match.reason)
    try:
        made, beams = match.plan.planned_at, match.plan.beams
        own = tuple(recording.admitted(one, made, beams) for one in row.measurements)
    except ValueError as error:
        return ends("invalid", str(error), match.plan)
    row = replace(row, measurements=own)
    return ends("new", match.reason, match.plan)


def _chosen_before(
    row: ImportedRow,
    stored: Mapping[str, Sequence[StoredMeasurement]],
    plans: Mapping[str, KnownPlan],
) -> ImportedRow:
    """A row whose plan was once chosen by hand need not be asked about again."""

    def holds_it(report_id: str) -> bool:
        offered = under_own_names(row.measurements, plans[report_id].beams)
        known = under_own_names(stored.get(report_id, ()), plans[report_id].beams)
        return all(one.fate == "known" for one in reconcile(offered, known, ()))

    holding = [plan for plan in row.candidates if holds_it(plan.report_id)]
    if len(holding) != 1:
        return row
    reason = "Already entered for one of the plans that fit."
    return row.model_copy(update={"fate": "known", "reason": reason, "plan": holding[0]})


def _reconciled(
    rows: list[ImportedRow],
    stored: Mapping[str, Sequence[StoredMeasurement]],
    withdrawals: Mapping[str, Sequence[Withdrawal]],
    choices: Mapping[str, Choice],
) -> tuple[list[ImportedRow], list[MeasurementChange]]:
    """A plan's rows are taken together, as two of them may be two measurements."""
    offered: dict[str, list[Measurement]] = defaultdict(list)
    for row in rows:
        if row.plan and row.fate == "new":
            offered[row.plan.report_id] += row.measurements
    answers = {
        key: iter(reconcile(some, stored.get(key, ()), withdrawals.get(key, ())))
        for key, some in offered.items()
    }
    decided, changes = [], []
    for row in rows:
        if row.plan and row.fate == "new":
            own = [next(answers[row.plan.report_id]) for _ in row.measurements]
            first = min(own, key=lambda answer: get_args(Fate).index(answer.fate))
            for_all = choices.get("*") if first.fate == "has-rate" else None
            choice = choices.get(row.row, for_all)
            made = list(_changes(row.plan.report_id, row.measurements, own, choice))
            said = {"fate": first.fate, "reason": _reason(first) or row.reason, "choice": choice}
            row = row.model_copy(update=said | {"writes": any(not one.skipped for one in made)})
            changes += made
        decided.append(row)
    return decided, changes


def _changes(
    report_id: str,
    offered: Sequence[Measurement],
    answers: Sequence[Reconciled],
    choice: Choice | None,
) -> Iterator[MeasurementChange]:
    for measurement, answer in zip(offered, answers, strict=True):
        if answer.fate == "new" or (answer.fate != "known" and choice == "add"):
            yield MeasurementChange(report_id, measurement)
        elif answer.fate == "known" or answer.stored is None:
            continue
        elif choice == "skip":
            yield MeasurementChange(report_id, measurement, skipped=True)
        elif choice == "replace" or answer.fate == "corrected":
            yield MeasurementChange(report_id, measurement, replaces=answer.stored.id)


def _reason(answer: Reconciled) -> str | None:
    if gone := answer.withdrawal:
        by = f" by {gone.by}" if gone.by else ""
        return f"This rate was {gone.action}{by} on {gone.at:%Y-%m-%d}."
    if answer.fate == "known" or (old := answer.stored) is None:
        return None
    device = f" with {old.setup.device}" if old.setup.device else ""
    day = f" on {old.measured_at:%Y-%m-%d}" if old.measured_at else ""
    rate = f"{old.rate:g}% at {old.criterion}{device}{day}"
    if answer.fate == "corrected":
        return f"An earlier import gave {rate}, which this table no longer holds."
    return f"The plan already has a rate: {rate}."


def _pointer(plan: KnownPlan) -> MatchedPlan:
    return MatchedPlan(
        report_id=plan.id,
        patient_id=plan.patient_id,
        label=next(iter(plan.labels), None),
        total_mu=plan.total_mu,
        planned_at=plan.planned_at,
    )
