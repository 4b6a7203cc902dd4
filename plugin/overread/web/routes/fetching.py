"""How fetching is getting on, and fetching on demand."""

from dataclasses import asdict
from datetime import UTC, date, datetime
from typing import Annotated, Self

from fastapi import APIRouter, HTTPException, Path
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from overread.core.settings.pacs import FetchSource
from overread.service.fetch.fetcher import (
    days_between,
    fault_of,
    first_scheduled_day,
    last_scheduled_day,
)
from overread.service.node import Node
from overread.store import fetching
from overread.web.access import Administrator, TheNode

router = APIRouter(prefix="/overread/api", tags=["Fetching"])

SourceName = Annotated[str, Path(max_length=100, description="Its `Name` under `Fetch`.")]


class FetchProgress(BaseModel):
    name: str
    method: str
    every_minutes: float
    look_back_days: int
    fault: str | None
    last_listed_at: datetime | None
    days_waiting: int = Field(description="Asked for, and not yet listed.")
    studies_seen: int = Field(description="Those that may hold something to check.")
    studies_waiting: int
    studies_fetched: int = Field(description="Those that did.")
    instances_fetched: int
    history_waiting: bool = Field(description="Whether any of that is older than the look-back.")


class FetchRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: date | None = Field(
        None, ge=date(1980, 1, 1), description="The first study date. By default, the look-back's."
    )
    until: date | None = Field(None, description="The last, inclusive. By default, today.")

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.since and self.since > min(self.until or date.max, last_scheduled_day()):
            raise ValueError("the first day must be no later than the last, or than today")
        if self.until and not self.since:
            raise ValueError("a last day needs a first")
        return self


@router.get("/fetches")
def get_fetches(node: TheNode) -> list[FetchProgress]:
    """One for each PACS under `Fetch`."""
    with node.database.read() as connection:
        return [_progress(connection, source) for source in node.settings.fetch]


@router.post("/fetches/{name}")
def fetch(node: TheNode, name: SourceName, body: FetchRequest, _: Administrator) -> FetchProgress:
    """Asks the PACS now. Days before the look-back count as the backfill, and raise no alert."""
    source = _source(node, name)
    since = body.since or first_scheduled_day(source)
    days = days_between(since, min(body.until or date.max, last_scheduled_day()))
    with node.database.write(durable=True) as connection:
        fetching.request_days(connection, name, days)
        return _progress(connection, source)


@router.delete("/fetches/{name}")
def cancel(node: TheNode, name: SourceName, _: Administrator) -> FetchProgress:
    """Stops fetching the days before the look-back."""
    source = _source(node, name)
    with node.database.write(durable=True) as connection:
        fetching.cancel_before(connection, name, first_scheduled_day(source))
        return _progress(connection, source)


def _source(node: Node, name: str) -> FetchSource:
    for source in node.settings.fetch:
        if source.name == name:
            return source
    raise HTTPException(404, "Overread.Fetch has no PACS of this name.")


def _progress(connection: Connection, source: FetchSource) -> FetchProgress:
    counts = asdict(fetching.counts(connection, source.name, first_scheduled_day(source)))
    last = counts.pop("last_listed_at")
    return FetchProgress(
        **source.model_dump(include={"name", "method", "every_minutes", "look_back_days"}),
        **counts,
        fault=fault_of(connection, source),
        last_listed_at=last and datetime.fromtimestamp(last, UTC),
    )
