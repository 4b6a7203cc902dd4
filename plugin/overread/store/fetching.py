"""Which days and studies of a PACS have been asked for. A fetched study is known by hashes only."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from enum import IntEnum

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Date,
    Double,
    Index,
    Integer,
    String,
    Table,
    func,
    select,
)

from overread.store.database import put, upsert
from overread.store.tables import metadata

days = Table(
    "fetch_days",
    metadata,
    Column("source", String, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("listed_at", Double),
    Column("requested", Boolean, nullable=False),
)

studies = Table(
    "fetch_studies",
    metadata,
    Column("key", String, primary_key=True),
    Column("source", String, primary_key=True),
    Column("day", Date, nullable=False),
    Column("orthanc_id", String, nullable=False, index=True),
    Column("uid", String),
    Column("size", String),
    Column("urgency", Integer),
    Column("due", Double, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("fault", String),
    Column("series", JSON, nullable=False),
    Column("instances", Integer, nullable=False),
    Column("copies", JSON(none_as_null=True)),
    Column("fetched_at", Double),
    Column("past_until", Double),
    Index("fetch_studies_in_order", "source", "urgency", "due"),
)


class Urgency(IntEnum):
    NEW = 0
    PAST = 1
    AGAIN = 2
    """The PACS does not say whether it has changed."""


@dataclass(slots=True)
class FetchedStudy:
    key: str
    source: str
    day: date
    orthanc_id: str
    uid: str | None = None
    """Only while it waits."""
    size: str | None = None
    """As the PACS last stated it. Another size means late arrivals."""
    urgency: int | None = None
    """None unless it waits."""
    due: float = 0
    failures: int = 0
    fault: str | None = None
    series: dict[str, int] = field(default_factory=dict)
    """How many instances each had when it was last looked at, by the key of its UID."""
    instances: int = 0
    """How many were retrieved."""
    copies: list[str] | None = None
    """Orthanc's IDs of the series that it has only through us."""
    fetched_at: float | None = None
    past_until: float | None = None
    """What Orthanc received of it until then counts as the backfill."""


def key_of(uid: str) -> str:
    return hashlib.sha256(uid.encode(errors="replace")).hexdigest()[:24]


def listed_since(connection: Connection, source: str, first: date) -> dict[date, float | None]:
    """When each day was last listed."""
    query = select(days.c.day, days.c.listed_at).where(days.c.source == source, days.c.day >= first)
    return {row.day: row.listed_at for row in connection.execute(query)}


def next_requested_day(connection: Connection, source: str) -> date | None:
    query = select(func.max(days.c.day)).where(days.c.source == source, days.c.requested)
    found: date | None = connection.scalar(query)
    return found


def request_days(connection: Connection, source: str, wanted: Iterable[date]) -> None:
    """Studies that have failed are tried again too."""
    statement = upsert(connection.dialect.name, days).on_conflict_do_update(
        index_elements=list(days.primary_key), set_={"requested": True}
    )
    connection.execute(statement, [{"source": source, "day": d, "requested": True} for d in wanted])
    retry_failed(connection, source)


def retry_failed(connection: Connection, source: str) -> None:
    connection.execute(studies.update().where(*_failed(source)).values(due=0))


def cancel_before(connection: Connection, source: str, first: date) -> None:
    """Drops the requests for earlier days, and their studies that still wait."""
    earlier = days.c.source == source, days.c.day < first
    connection.execute(days.update().where(*earlier).values(requested=False))
    waiting = studies.c.source == source, studies.c.day < first, studies.c.urgency.is_not(None)
    idle = {"uid": None, "size": None, "urgency": None, "failures": 0, "fault": None}
    connection.execute(studies.update().where(*waiting).values(idle))


def save_day(connection: Connection, source: str, day: date) -> None:
    row = {"source": source, "day": day, "listed_at": time.time(), "requested": False}
    put(connection, days, row)


def find(connection: Connection, source: str, keys: list[str]) -> dict[str, FetchedStudy]:
    query = select(studies).where(studies.c.source == source, studies.c.key.in_(keys))
    return {row.key: FetchedStudy(*row) for row in connection.execute(query)}


def save(connection: Connection, *some: FetchedStudy) -> None:
    put(connection, studies, *map(asdict, some))


def next_study(connection: Connection, source: str, urgency: Urgency) -> FetchedStudy | None:
    due = studies.c.source == source, studies.c.urgency == urgency, studies.c.due <= time.time()
    row = connection.execute(select(studies).where(*due).order_by(studies.c.due).limit(1)).first()
    return FetchedStudy(*row) if row else None


def with_copies(connection: Connection, source: str, after: str, limit: int) -> list[FetchedStudy]:
    """Those that are wholly fetched, in the order of their keys."""
    query = select(studies).where(studies.c.source == source, studies.c.key > after)
    query = query.where(studies.c.copies.is_not(None), studies.c.urgency.is_(None))
    return [FetchedStudy(*r) for r in connection.execute(query.order_by("key").limit(limit))]


def past_until(connection: Connection, orthanc_ids: Iterable[str]) -> dict[str, datetime]:
    """For those of Orthanc's studies that were fetched as history."""
    theirs = studies.c.orthanc_id.in_(list(orthanc_ids)), studies.c.past_until.is_not(None)
    query = select(studies.c.orthanc_id, studies.c.past_until).where(*theirs)
    return {one: datetime.fromtimestamp(until, UTC) for one, until in connection.execute(query)}


def failures(connection: Connection, source: str) -> tuple[int, str | None, date | None]:
    """How many studies have failed, one of the causes, and the date of the latest."""
    query = select(func.count(), func.max(studies.c.fault), func.max(studies.c.day))
    count, cause, latest = connection.execute(query.where(*_failed(source))).one()
    return count, cause, latest


@dataclass(frozen=True, slots=True)
class FetchCounts:
    days_waiting: int
    studies_seen: int
    studies_waiting: int
    studies_fetched: int
    """Those that held something to check."""
    instances_fetched: int
    last_listed_at: float | None
    history_waiting: bool


def counts(connection: Connection, source: str, first_scheduled: date) -> FetchCounts:
    earliest = func.min(days.c.day).filter(days.c.requested)
    of_days = select(func.count().filter(days.c.requested), func.max(days.c.listed_at), earliest)
    requested, last, first_day = connection.execute(of_days.where(days.c.source == source)).one()
    of_studies = select(
        func.count(),
        func.count().filter(studies.c.urgency < Urgency.AGAIN),
        func.count().filter(studies.c.instances > 0),
        func.coalesce(func.sum(studies.c.instances), 0),
        func.min(studies.c.day).filter(studies.c.urgency.is_not(None)),
    )
    found = connection.execute(of_studies.where(studies.c.source == source)).one()
    seen, waiting, fetched, instances, oldest = found
    history = any(day and day < first_scheduled for day in (first_day, oldest))
    return FetchCounts(requested, seen, waiting, fetched, instances, last, history)


def _failed(source: str) -> tuple[ColumnElement[bool], ...]:
    return studies.c.source == source, studies.c.urgency.is_not(None), studies.c.failures > 0
