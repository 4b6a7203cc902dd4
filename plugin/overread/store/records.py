"""Stored features, and the links between them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    bindparam,
    func,
    select,
    true,
    union_all,
)

from overread.core.kind import MAX_RELATED, LinkRole, Record, Unreadable
from overread.store.tables import instances, links, records


@dataclass(frozen=True, slots=True)
class StoredRecord:
    """A row of the `records` table."""

    id: int
    kind: str | None
    type: str
    feature_version: int
    source: str | None
    """None once the record is anonymous."""
    report_id: str | None
    study: str | None
    received_at: datetime
    is_copy: bool
    deleted: bool
    """From Orthanc."""
    body: str
    arrived_at: datetime | None = None
    """When this content first came. `received_at` moves with every resend."""
    likeness: str | None = None
    """The same for the slices of a series that give the same record."""
    unclaimed_id: str | None = None
    """For a record with no case: the ID of the report that it has while it serves none."""
    superseded: bool = False
    """A reviewer has said that the case's other records stand in its place."""


def _related_query(skip_crowded: bool) -> Executable:
    own = links.c.record_id.in_(bindparam("ids"))
    asked = select(links.c.link, links.c.role).where(own).distinct().cte()
    same = links.alias()

    def newest(role: LinkRole, behind: int) -> ColumnElement[str]:
        keys = select(same.c.sort_key).where(same.c.link == asked.c.link, same.c.role == role)
        in_order = keys.correlate(asked).order_by(same.c.sort_key.desc())
        return in_order.limit(1).offset(behind).scalar_subquery()

    def recent(role: LinkRole) -> ColumnElement[bool]:
        """One more than is used, by which the reader knows that there are more."""
        return links.c.sort_key >= func.coalesce(newest(role, MAX_RELATED), "")

    shared = (asked.c.role == LinkRole.PEER) | (asked.c.role == LinkRole.SERVES)
    roomy = newest(LinkRole.PEER, MAX_RELATED + 1).is_(None) if skip_crowded else true()
    found = (
        select(links.c.record_id)
        .join_from(asked, links, (links.c.link == asked.c.link) & (links.c.role == role) & among)
        .where(asking)
        for asking, role, among in (
            (asked.c.role == LinkRole.IS, LinkRole.NAMES, true()),
            (asked.c.role == LinkRole.NAMES, LinkRole.IS, true()),
            (shared, LinkRole.SERVES, recent(LinkRole.SERVES)),
            (shared & roomy, LinkRole.PEER, recent(LinkRole.PEER)),
        )
    )
    others = records.c.id.in_(union_all(*found)), records.c.id.not_in(bindparam("ids"))
    return select(records).where(*others)


_RELATED = {skip_crowded: _related_query(skip_crowded) for skip_crowded in (False, True)}
_EQUAL = {
    column: select(records).where(records.c[column] == bindparam("value"))
    for column in ("id", "source", "likeness")
}
_AMONG = {
    column: select(records).where(records.c[column].in_(bindparam("values")))
    for column in ("report_id", "unclaimed_id")
}


def save(
    connection: Connection, record: Record, kind: str | None, replacing: int | None, **row: object
) -> int:
    """`row` holds the columns that the record itself cannot supply."""
    row |= {"kind": kind, "type": record.stored_as, "source": record.source, "deleted": False}
    row["body"] = record.model_dump_json()
    if replacing is None:
        record_id: int = connection.scalars(records.insert().returning(records.c.id), row).one()
    else:
        record_id = replacing
        change(connection, record_id, **row)
        connection.execute(links.delete().where(links.c.record_id == record_id))
    shared = {"record_id": record_id, "sort_key": record.sort_key}
    if rows := [
        {"link": link_digest(kind, link), "role": record.role(link), **shared}
        for link in record.links
    ]:
        connection.execute(links.insert(), rows)
    return record_id


def change(connection: Connection, record_id: int, **columns: object) -> None:
    connection.execute(records.update().where(records.c.id == record_id), columns)


def by_id(connection: Connection, record_id: int) -> StoredRecord | None:
    return _one(connection, "id", record_id)


def by_source(connection: Connection, source: str) -> StoredRecord | None:
    return _one(connection, "source", source)


def of_reports(connection: Connection, report_ids: Iterable[str]) -> list[StoredRecord]:
    return _all(connection, "report_id", report_ids)


def alike(connection: Connection, likeness: str) -> StoredRecord | None:
    return _one(connection, "likeness", likeness)


def unclaimed(connection: Connection, report_ids: Iterable[str]) -> list[StoredRecord]:
    """The records with no case that would have these reports."""
    return _all(connection, "unclaimed_id", report_ids)


def unclaimed_ids(connection: Connection, record_ids: Iterable[int]) -> list[str]:
    wanted = records.c.id.in_(list(record_ids)), records.c.unclaimed_id.is_not(None)
    return list(connection.scalars(select(records.c.unclaimed_id).where(*wanted)))


def related_to(
    connection: Connection, record_ids: Sequence[int], skip_crowded: bool = False
) -> list[StoredRecord]:
    """The other records that these are linked to; of a link's peers, the newest.

    `skip_crowded` leaves out peers whose reports already say that there are too many.
    """
    rows = connection.execute(_RELATED[skip_crowded], {"ids": record_ids})
    return [StoredRecord(*row) for row in rows]


def page(connection: Connection, kind: str, after: int, limit: int) -> list[StoredRecord]:
    query = select(records).where(records.c.kind == kind, records.c.id > after)
    rows = connection.execute(query.order_by(records.c.id).limit(limit))
    return [StoredRecord(*row) for row in rows]


def outdated(connection: Connection, kind: str, feature_version: int) -> list[str]:
    """One instance for each record whose features another release computed, newest first.

    Assessing asks for the other slices of a series.
    """
    living = records.c.kind == kind, ~records.c.deleted, records.c.type != Unreadable.stored_as
    query = select(func.min(instances.c.id)).join(records, records.c.id == instances.c.record_id)
    query = query.where(*living, records.c.feature_version != feature_version)
    return list(connection.scalars(query.group_by(records.c.id).order_by(records.c.id.desc())))


def make_anonymous(
    connection: Connection, record_id: int, anonymous: Record, feature_version: int
) -> None:
    blank = dict.fromkeys(["source", "study", "likeness"])
    body = anonymous.model_dump_json()
    change(connection, record_id, body=body, feature_version=feature_version, **blank)
    connection.execute(links.delete().where(links.c.record_id == record_id))


def remove(connection: Connection, record_ids: Iterable[int]) -> None:
    connection.execute(records.delete().where(records.c.id.in_(list(record_ids))))


def _one(connection: Connection, column: str, value: object) -> StoredRecord | None:
    row = connection.execute(_EQUAL[column], {"value": value}).first()
    return StoredRecord(*row) if row else None


def _all(connection: Connection, column: str, values: Iterable[str]) -> list[StoredRecord]:
    rows = connection.execute(_AMONG[column], {"values": list(values)}).all()
    return [StoredRecord(*row) for row in rows]


def link_digest(kind: str | None, link: str) -> str:
    """Of one length whatever a file holds, and so fit for an index."""
    return hashlib.sha256(f"{kind}|{link}".encode()).hexdigest()[:32]
