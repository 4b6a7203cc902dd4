"""Sorts records into cases, each with the records that are related to it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from overread.core.kind import MAX_RELATED, LinkRole, Record, reference
from overread.pipeline.assess import UNCLAIMED, CaseRecords, in_order
from overread.pipeline.read import Reading

AnyRecord = TypeVar("AnyRecord", bound=Record)

_BY_UID = (LinkRole.IS, LinkRole.NAMES)
_ANSWERING = {
    LinkRole.IS: (LinkRole.NAMES,),
    LinkRole.NAMES: (LinkRole.IS,),
    LinkRole.PEER: (LinkRole.PEER, LinkRole.SERVES),
    LinkRole.SERVES: (LinkRole.PEER, LinkRole.SERVES),
}


class Relations:
    """Finds the records that are linked to a case."""

    def __init__(self, readings: Iterable[Reading], complete: bool = True) -> None:
        """Unless `complete`, the readings hold only the newest peers under each link."""
        self._linked: dict[tuple[str | None, str, LinkRole], list[Record]] = defaultdict(list)
        self._crowded: set[tuple[str | None, str]] = set()
        for reading in readings:
            for link in reading.record.links:
                self._linked[reading.kind, link, reading.record.role(link)].append(reading.record)
        for (kind, link, role), peers in self._linked.items():
            if role in _BY_UID or len(peers) <= MAX_RELATED:
                continue
            # Here each slice of a series is a record, and 500 of them are no crowd.
            if not complete or len({peer.case or peer.source for peer in peers}) > MAX_RELATED:
                self._crowded.add((kind, link))
                peers[:] = in_order(peers)[-MAX_RELATED:]

    def related_to(self, kind: str | None, members: Sequence[Record]) -> list[Record]:
        """All that is linked to them, but for namesakes: peers whose ID another issuer gave."""
        if not self._linked:
            return []
        own = members[0]
        asked = {(link, record.role(link)) for record in members for link in record.links}
        found = {
            id(record): record
            for link, role in asked
            for answering in _ANSWERING[role]
            for record in self._linked.get((kind, link, answering), ())
            if record.case != own.case
            and (answering in _BY_UID or not own.identity.has_other_issuer(record.identity))
        }
        return list(found.values())

    def is_crowded(self, kind: str | None, members: Sequence[Record]) -> bool:
        return bool(self._crowded) and any(
            (kind, link) in self._crowded for record in members for link in record.links
        )


def group_into_cases(readings: Iterable[Reading]) -> list[CaseRecords]:
    """Two patients are never one case."""
    readings = list(readings)
    relations = Relations(readings)
    cases: dict[tuple[str | None, str], list[Record]] = defaultdict(list)
    for reading in readings:
        if reading.record.case is not None:
            cases[reading.kind, reading.record.case].append(reading.record)
    grouped = []
    for (kind, case), together in cases.items():
        parts = _by_patient(together)
        shared = len(parts) > 1
        for members in parts:
            whose = members[0].identity
            grouped.append(
                CaseRecords(
                    kind,
                    f"{case}|{whose.patient_id}|{whose.issuer}" if shared else case,
                    members,
                    one_of_each(members[0], relations.related_to(kind, members)),
                    crowded=relations.is_crowded(kind, members),
                    shared_study=shared,
                )
            )
    return grouped


def unclaimed_cases(
    readings: Iterable[Reading], grouped: Iterable[CaseRecords]
) -> list[CaseRecords]:
    """A case for each record that only serves others, and that none of these cases has."""

    def instance(record: Record) -> tuple[str | None, str]:
        return record.identity.patient_id, record.identity.sop_instance_uid or record.source

    serving = [
        reading
        for reading in readings
        if reading.record.case is None and reading.record.described_as
    ]
    if not serving:
        return []
    claimed = {
        instance(record) for case in grouped for record in serving_among(case.members, case.related)
    }
    return [
        unclaimed_case(reading.kind, reading.record)
        for reading in serving
        if instance(reading.record) not in claimed
    ]


def serving_among(members: Sequence[Record], related: Iterable[Record]) -> list[Record]:
    """The records with no case that belong to this one, such as a plan's own dose."""
    return [one for one in related if one.case is None and any(map(one.is_tied_to, members))]


def unclaimed_case(kind: str | None, record: Record) -> CaseRecords:
    return CaseRecords(kind, f"{UNCLAIMED}{record.source}", [record])


def one_of_each(own: Record, related: Sequence[Record]) -> list[Record]:
    """Of an instance that is there under two patients, or with a modified copy, the case's own."""
    if len(related) < 2:
        return list(related)
    mine = own.identity

    def distance(record: Record) -> tuple[bool, bool, int, str]:
        theirs = record.identity
        return (
            theirs.patient_id != mine.patient_id,
            theirs.study_instance_uid != mine.study_instance_uid,
            abs(len(record.former_uids) - len(own.former_uids)),
            record.source,
        )

    nearest: dict[str, Record] = {}
    for record in related:
        first = record.uids[0] if record.uids else record.source
        if first not in nearest or distance(record) < distance(nearest[first]):
            nearest[first] = record
    return list(nearest.values())


def with_present_uids(records: Sequence[Record]) -> Sequence[Record]:
    """Mends the references among these records, since /modify leaves the old UIDs named."""
    present = {former: one.uids[-1] for one in records for former in one.former_uids}
    for record in records:
        present.pop(record.identity.sop_instance_uid or "", None)
    return [_renamed(record, present) for record in records] if present else records


def _renamed(record: AnyRecord, present: dict[str, str]) -> AnyRecord:
    body = record.model_dump_json()
    for former, uid in present.items():
        if reference(former) in record.links:
            for before, after in ((former, uid), (reference(former), reference(uid))):
                body = body.replace(json.dumps(before), json.dumps(after))
    return record.model_validate_json(body).model_copy(update={"arrived_at": record.arrived_at})


def _by_patient(records: list[Record]) -> list[list[Record]]:
    """A record that leaves out the ID or the issuer goes with the first that it fits."""
    if len(records) == 1:
        return [records]
    parts: list[list[Record]] = []
    for record in sorted(
        records, key=lambda r: (not r.identity.real_patient_id, not r.identity.issuer)
    ):
        for part in parts:
            if not part[0].identity.is_another_patient(record.identity):
                part.append(record)
                break
        else:
            parts.append([record])
    return parts
