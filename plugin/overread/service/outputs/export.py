"""Reports as rows of a table. They pass through a file, so memory stays flat at any size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, bindparam, select
from typing_extensions import TypedDict

from overread.store import history, search
from overread.store.history import ReviewEvent
from overread.store.tables import reports

PAGE = 500

MOMENTS = ("received_at", "performed_at", "reviewed_at")
COLUMNS = (
    "id",
    "received_at",
    "performed_at",
    "kind",
    "status",
    "review",
    "patient_id",
    "title",
    "summary",
    "device",
    "group",
    "reviewed_at",
    "reviewer",
    "comment",
    "study_instance_uid",
    "sop_instance_uid",
    "backfill",
    "generated",
)
"""Always there. Those of the checks and measurements follow, as far as any row has them."""
_BODIES = select(reports.c.body).where(reports.c.id.in_(bindparam("ids")))

Cell = str | int | float | bool | None
_Stored = dict[str, Any]
"""What a row needs of a `StoredReport`, as plain JSON."""
_OF_A_CHECK = ("check", "status", "reason", "score", "threshold", "model", "findings")


class TooManyRowsError(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Sheet:
    columns: Sequence[str]
    rows: Iterator[list[Cell]]
    count: int


@contextmanager
def sheet_of(
    connection: Connection, wanted: search.Filter, folder: Path, most: int | None = None
) -> Iterator[Sheet]:
    """In worklist order. The columns are known only once the last report has been read."""
    total = search.total(connection, wanted)
    if most is not None and total > most:
        raise TooManyRowsError(f"{total:,} reports match, and this export holds at most {most:,}.")
    checks: set[str] = set()
    measurements: set[str] = set()
    with TemporaryFile(dir=folder) as spool:
        for ids in _pages(connection, wanted):
            rows = {}
            # One at a time: a whole page of parsed reports keeps the garbage collector busy.
            for body in connection.scalars(_BODIES, {"ids": ids}):
                report = _reader().validate_json(body)
                checks.update(result["check"] for result in report["checks"])
                measurements.update(report["measurements"])
                rows[report["id"]] = _row(report)
            reviewed = [one for one, row in rows.items() if row["review"] != "open"]
            for one, review in history.last_reviews(connection, reviewed).items():
                rows[one] |= _of_review(review)
            spool.write(to_json([rows[one] for one in ids]) + b"\n")
        spool.seek(0)
        of_checks = (column for check in sorted(checks) for column in _columns_of(check))
        columns = [*COLUMNS, *of_checks, *sorted(measurements - set(COLUMNS))]
        cells = (
            list(map(row.get, columns))
            for line in spool
            for row in from_json(line, cache_strings="keys")
        )
        yield Sheet(columns, cells, total)


@cache
def _reader() -> TypeAdapter[_Stored]:
    """Passes over the items and details, which are most of a report."""
    check = TypedDict("check", dict.fromkeys(_OF_A_CHECK, Any))  # type: ignore[misc]
    fields = dict.fromkeys((*COLUMNS, "measurements"), Any) | {"checks": list[check]}
    return TypeAdapter(TypedDict("report", fields, total=False))  # type: ignore[operator]


def _pages(connection: Connection, wanted: search.Filter) -> Iterator[list[str]]:
    cursor = None
    while True:
        ids, cursor = search.ids(connection, wanted, PAGE, cursor)
        yield ids
        if not cursor:
            return


def _row(report: _Stored) -> dict[str, Cell]:
    row: dict[str, Cell] = report["measurements"] | {name: report.get(name) for name in COLUMNS}
    row["received_at"] = _moment(report["received_at"])
    row["performed_at"] = report["performed_at"] and _moment(report["performed_at"])
    for result in report["checks"]:
        found = [finding["message"] for finding in result["findings"] if not finding["advice"]]
        words = result["reason"] or " ".join(found) or None
        model = result["model"] and "{name} {version} ({basis})".format_map(result["model"])
        cells = result["status"], words, result["score"], result["threshold"], model
        row.update(zip(_columns_of(result["check"]), cells, strict=True))
    return row


def _of_review(review: ReviewEvent) -> dict[str, Cell]:
    at = _moment(review.at.isoformat())
    return {"reviewed_at": at, "reviewer": review.reviewer, "comment": review.comment}


@cache
def _columns_of(check: str) -> list[str]:
    return [f"{check}.{part}" for part in ("status", "findings", "score", "threshold", "model")]


def _moment(iso: str) -> str:
    """As spreadsheets recognise it, with no zone. Our own times are stored in UTC."""
    return f"{iso[:10]} {iso[11:19]}"
