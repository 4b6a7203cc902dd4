"""One exam, joined from whichever of its records have arrived."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from overread.core.kind import Context, Record, Unreadable
from overread.core.report import Finding
from overread.kinds.dose import nuclides
from overread.kinds.dose import quantities as q
from overread.kinds.dose.anatomy import Region, region_of
from overread.kinds.dose.injections import Injection, distinct_injections
from overread.kinds.dose.procedures import Told, tell
from overread.kinds.dose.record import (
    Administration,
    DoseRecord,
    Event,
    Modality,
    Pregnancy,
    first_stated,
)
from overread.kinds.dose.totals import Totals, add_up

CHILD_KG = 30
"""Where no age is known, a lighter patient is taken for a child."""
UNNAMED_TRACER = "unnamed tracer"
_PREGNANCIES: tuple[Pregnancy, ...] = ("yes", "possible", "no", "unknown")


@dataclass(slots=True)
class Exam:
    records: Sequence[DoseRecord]
    """The best source first."""
    values: dict[str, float]
    """By measurement name. What is unknown is left out."""
    totals: Totals
    injections: Sequence[Injection]
    administrations: Sequence[Administration]
    told: Sequence[Told]
    """The procedure of each administration."""
    modality: Modality | None
    """Of the X-ray part, if there is one."""
    tracer: str | None
    protocol: str | None
    device: str | None
    child: bool | None
    pregnancy: Pregnancy | None
    performed_at: datetime | None
    phantom: bool
    declared_phantom: bool
    """Only this relaxes a check: a guess from a name could be wrong about a patient."""
    therapy: bool
    unread: Sequence[Finding]
    history: Sequence["Exam"] = ()
    """The patient's other exams, oldest first."""
    damaged: Sequence[Unreadable] = ()
    """Files of the same study that could not be read."""

    @property
    def events(self) -> Sequence[Event]:
        return self.totals.events

    @property
    def from_log(self) -> bool:
        return self.records[0].origin == "log"

    @property
    def in_baselines(self) -> bool:
        return not (self.phantom or self.therapy)

    @property
    def family(self) -> str:
        """The widest peer group: the tracer, or else the X-ray modality."""
        return self.tracer or self.modality or "unspecified"

    @property
    def group(self) -> str:
        return group_name((self.family, self.protocol, self.device), bool(self.child))

    @property
    def child_kg(self) -> float | None:
        """A child's weight. Without one, the WHO's +3 SD at the end of that year of age."""
        weight = self.values.get(q.WEIGHT)
        if weight is None:
            return 13 + 4 * int(self.values[q.AGE]) if self.child and q.AGE in self.values else None
        is_child = weight < CHILD_KG if self.child is None else self.child
        return weight if is_child and weight > 0 else None

    def region_of(self, event: Event) -> Region | None:
        """The coded one, or else the one in the event's name or the study's."""
        return event.region or region_of(event.protocol) or region_of(self.protocol)

    def ct_scans(self) -> Sequence[Event]:
        """Its CT events with a DLP, or one that stands for the total where none is listed."""
        if q.DLP not in self.values:
            return ()
        scans = [event for event in self.events if event.dlp_mgycm]
        return scans or [Event(dlp_mgycm=self.values[q.DLP])]


def group_name(path: Iterable[str | None], child: bool) -> str:
    """The name of a peer group, as reports and models spell it."""
    return ", ".join(filter(None, [*path, "children" if child else None]))


def join(members: Sequence[Record], related: Sequence[Record], context: Context) -> Exam:
    """Makes an exam of a study's records, with the patient's other exams as its history."""
    exam = _join(members)
    if related:
        cases: dict[str | None, list[Record]] = {}
        for record in related:
            cases.setdefault(record.case, []).append(record)
        others = (_join(records) for records in cases.values() if _doses(records))
        exam.history = [other for other in others if _is_same_person(other, exam)]
        exam.damaged = [record for record in related if isinstance(record, Unreadable)]
    return exam


def _join(members: Sequence[Record]) -> Exam:
    records = sorted(_doses(members), key=_rank) if len(members) > 1 else _doses(members)
    best = records[0] if len(records) == 1 else _with_gaps_filled(records)
    totals = add_up(records)
    injections = distinct_injections(records)
    administrations = [injection.merged for injection in injections]
    protocol = best.protocol or _main_protocol(totals.events)
    told = [tell(a.tracer, a.nuclide, protocol, a.therapy) for a in administrations]
    return Exam(
        records=records,
        values=_values(best, totals, administrations),
        totals=totals,
        injections=injections,
        administrations=administrations,
        told=told,
        modality=best.modality,
        tracer=_tracer(administrations, protocol),
        protocol=protocol,
        device=best.device,
        child=best.child,
        pregnancy=best.pregnancy,
        performed_at=best.identity.performed_at,
        phantom=best.phantom is not None,
        declared_phantom=best.phantom == "declared",
        therapy=any(one.therapy for one in told),
        unread=best.unread,
    )


def _with_gaps_filled(records: Sequence[DoseRecord]) -> DoseRecord:
    """What the records say of the patient and the study, each thing from its best source."""
    # The weight that was entered for the injection is the one that was used.
    by_weight = sorted(records, key=lambda record: not record.administrations)
    modalities, phantoms = [r.modality for r in records], [r.phantom for r in records]
    pregnancies = {record.pregnancy for record in records}
    dated = next((record for record in records if record.identity.performed_at), records[0])
    filled: dict[str, object] = {
        name: first_stated(records, name) for name in ("protocol", "device", "age_years", "child")
    }
    filled |= {
        "weight_kg": first_stated(by_weight, "weight_kg"),
        "height_m": first_stated(by_weight, "height_m"),
        "modality": "fluoroscopy"
        if "fluoroscopy" in modalities
        else first_stated(records, "modality"),
        "phantom": "declared" if "declared" in phantoms else first_stated(records, "phantom"),
        "pregnancy": next((one for one in _PREGNANCIES if one in pregnancies), None),
        "identity": dated.identity,
        "unread": tuple(dict.fromkeys(fault for record in records for fault in record.unread)),
    }
    return records[0].model_copy(update=filled)


def _values(
    patient: DoseRecord, totals: Totals, administrations: Sequence[Administration]
) -> dict[str, float]:
    measured = {q.WEIGHT: patient.weight_kg, q.HEIGHT: patient.height_m, q.AGE: patient.age_years}
    if activities := [a.activity_mbq for a in administrations if a.activity_mbq is not None]:
        measured[q.ACTIVITY] = q.rounded(sum(activities)) if activities[1:] else activities[0]
    if uptakes := [a.uptake_s for a in administrations if a.uptake_s is not None]:
        measured[q.UPTAKE] = round(uptakes[0] / 60, 2)
    if totals.events:
        measured[q.CTDIVOL] = _largest(event.ctdivol_mgy for event in totals.events)
        measured[q.GLANDULAR] = _largest(event.glandular_dose_mgy for event in totals.events)
    return totals.doses | {field: v for field, v in measured.items() if v is not None}


def _doses(records: Sequence[Record]) -> list[DoseRecord]:
    return [record for record in records if isinstance(record, DoseRecord)]


def _rank(record: DoseRecord) -> tuple[bool, bool]:
    """X-ray reports, then images. An injector's report may name the scanner differently."""
    irradiated = record.origin != "image" and (record.events or record.totals)
    return not irradiated, record.modality is None


def _tracer(administrations: Sequence[Administration], protocol: str | None) -> str | None:
    """Until its injection arrives, the CT of an FDG study is known by its name."""
    if not administrations:
        return nuclides.FDG if nuclides.names_fdg(protocol) else None
    return " + ".join(sorted([a.tracer or a.nuclide or UNNAMED_TRACER for a in administrations]))


def _main_protocol(events: Sequence[Event]) -> str | None:
    named = [event for event in events if event.protocol]
    return max(named, key=lambda event: sum(event.doses.values())).protocol if named else None


def _is_same_person(other: Exam, exam: Exam) -> bool:
    """Two people can share an ID, where two hospitals share an archive, and two IDs a study."""
    if not {r.patient for r in other.records} & {r.patient for r in exam.records} - {None}:
        return False
    on, values = exam.performed_at, exam.values
    if not (on and other.performed_at and q.AGE in values and q.AGE in other.values):
        return True
    years = (on - other.performed_at).days / 365.25
    return abs(values[q.AGE] - other.values[q.AGE] - years) < 2


def _largest(numbers: Iterable[float | None]) -> float | None:
    return max((number for number in numbers if number is not None), default=None)
