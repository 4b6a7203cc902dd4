"""Finds the plan that a row of measurements belongs to, and never guesses between two."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from math import isclose

from overread.kinds.plan.checks.qa.exports import Row
from overread.kinds.plan.checks.qa.measured import DAYS_BEFORE_PLAN, PlanBeams
from overread.kinds.plan.checks.qa.measurement import folded
from overread.kinds.plan.checks.qa.profile import profile_of
from overread.kinds.plan.record import PlanRecord

DAYS_AFTER_PLAN = 45


@dataclass(frozen=True, slots=True)
class KnownPlan:
    """A clinical plan, which also answers to its verification copies' UIDs and labels."""

    id: str
    patient_id: str | None
    filed_under: frozenset[str]
    """Its patient's key and its copies', which may be a phantom's."""
    uids: frozenset[str]
    labels: tuple[str, ...]
    total_mu: float | None
    planned_at: datetime | None
    beams: PlanBeams


@dataclass(frozen=True, slots=True)
class Match:
    plan: KnownPlan | None
    reason: str
    candidates: Sequence[KnownPlan] = ()
    """For a person to choose from."""


def patient_key(patient_id: str) -> str:
    """A spreadsheet drops leading zeros."""
    return patient_id.strip().lower().lstrip("0")


class Matcher:
    def __init__(self, records: Iterable[tuple[str, PlanRecord]]) -> None:
        """`records` holds clinical and verification plans, after the IDs that matches give."""
        self.plans = {plan.id: plan for plan in _known_plans(records)}
        self._by_uid: dict[str, list[KnownPlan]] = defaultdict(list)
        self._by_patient: dict[str, list[KnownPlan]] = defaultdict(list)
        for plan in self.plans.values():
            for uid in plan.uids:
                self._by_uid[uid].append(plan)
            if plan.patient_id:
                self._by_patient[patient_key(plan.patient_id)].append(plan)

    def match(self, row: Row) -> Match:
        """By UID, then by patient and label, then by patient, total MU and date."""
        plans = self._of_patient(row.patient_id)
        if by_uid := list({p.id: p for u in row.uids for p in self._by_uid.get(u, ())}.values()):
            owners = {key for plan in by_uid for key in plan.filed_under}
            if row.patient_id and patient_key(row.patient_id) not in owners:
                return Match(None, "The UID is that of another patient's plan.", by_uid + plans)
            return _the_one(by_uid, "UID")
        if not plans:
            named = row.patient_id or row.uids
            return Match(None, "No modulated plan has this ID." if named else "It names no plan.")
        labels = set(map(folded, row.plan_labels)) - {""}
        if by_label := [plan for plan in plans if labels & set(map(folded, plan.labels))]:
            return _among_namesakes(row, by_label)
        if row.total_mu is None and (labels or row.uids):
            return Match(None, "None of this patient's plans has this label or UID.", plans)
        same_mu = [plan for plan in plans if _has_mu(plan, row)]
        if not same_mu:
            return Match(None, "None of this patient's plans has this total MU.", plans)
        timely = [p for p in same_mu if -DAYS_BEFORE_PLAN <= _age_days(p, row) <= DAYS_AFTER_PLAN]
        if not timely:
            return Match(None, "The date is far from that of this patient's plans.", same_mu)
        return _the_one(
            timely, "patient, total MU and date" if row.total_mu else "patient and date"
        )

    def _of_patient(self, patient_id: str | None) -> list[KnownPlan]:
        if patient_id is None:
            return []
        plans = self._by_patient.get(patient_key(patient_id), [])
        exact = [plan for plan in plans if plan.patient_id == patient_id]
        return exact if exact and patient_id.startswith("0") else plans


def _known_plans(records: Iterable[tuple[str, PlanRecord]]) -> Iterator[KnownPlan]:
    """Keeps no record, since a year's import names thousands and each is large."""
    clinical: list[KnownPlan] = []
    copies: dict[str, list[KnownPlan]] = defaultdict(list)
    for plan_id, record in records:
        identity, profile = record.identity, profile_of(record)
        plan = KnownPlan(
            id=plan_id,
            patient_id=identity.patient_id,
            filed_under=frozenset([patient_key(identity.patient_id or "")]),
            uids=frozenset(filter(None, [identity.sop_instance_uid])),
            labels=tuple(filter(None, (record.label, record.name))),
            total_mu=profile.group.total_mu if profile else None,
            planned_at=identity.performed_at,
            beams=PlanBeams(record),
        )
        if profile:
            clinical.append(plan)
        if record.verifies:
            copies[record.verifies].append(plan)
    for plan in clinical:
        for copy in [copy for uid in plan.uids for copy in copies.get(uid, ())]:
            plan = replace(
                plan,
                filed_under=plan.filed_under | copy.filed_under,
                uids=plan.uids | copy.uids,
                labels=plan.labels + copy.labels,
            )
        yield plan


def _among_namesakes(row: Row, plans: list[KnownPlan]) -> Match:
    """Revisions often keep their label, and the one that was measured may not be stored."""
    same_mu = [plan for plan in plans if _has_mu(plan, row)]
    if not same_mu:
        return Match(None, "The plan with this label has another total MU.", plans)
    if row.total_mu is not None and len(same_mu) == 1:
        return _the_one(same_mu, "patient, label and total MU")
    existing = [plan for plan in same_mu if _age_days(plan, row) >= -DAYS_BEFORE_PLAN]
    if not existing:
        return Match(None, "The plan with this label was made after the measurement.", same_mu)
    return _the_one(existing, "patient and label")


def _the_one(plans: list[KnownPlan], by: str) -> Match:
    if len(plans) == 1:
        return Match(plans[0], f"Matched by {by}.")
    return Match(None, f"{len(plans)} plans fit by {by}.", plans)


def _has_mu(plan: KnownPlan, row: Row) -> bool:
    """Reports round the meterset, at most to a whole MU."""
    return row.total_mu is None or isclose(plan.total_mu or 0, row.total_mu, abs_tol=1)


def _age_days(plan: KnownPlan, row: Row) -> int:
    if plan.planned_at is None or row.measured_at is None:
        return 0
    return (row.measured_at.date() - plan.planned_at.date()).days
