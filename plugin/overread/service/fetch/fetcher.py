"""The thread that fetches from one PACS. Its place is in the database, so it survives a restart."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import partial

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from overread.core.settings.pacs import FetchSource
from overread.service.background.runner import Runner
from overread.service.fetch.copies import CopyRemover
from overread.service.fetch.listing import Lister
from overread.service.fetch.pacs import STUDY, STUDY_SIZE, Answer, Pacs, PacsError
from overread.service.fetch.retrieving import may_hold_something, retrieve_study
from overread.service.orthanc.archive import orthanc_id
from overread.service.status import status_of
from overread.store import fetching, state
from overread.store.fetching import FetchedStudy, Urgency

POLL_SECONDS = 1
LEASE_SECONDS = 120
MOST_PENDING = 200
"""Fetching waits while checking is this far behind, so that a new arrival never waits long."""
SLOWEST_TURN = 6
"""A day is listed once in as many turns as it is old, up to this."""
LONGEST_OUTAGE_WAIT, LONGEST_RETRY_WAIT = 60, 6 * 3600
_STUDIES_AT_A_TIME = 500


class SourceState(BaseModel):
    first_day: date = Field(default_factory=date.today)
    """What the PACS had of earlier days is the past, and raises no alert."""
    scheduled_from: date | None = None
    """Where the look-back began when it was last seen."""
    largest_answer: int = 0
    holder: str | None = None
    held_until: float = 0
    outage: str | None = None
    unlisted: dict[date, str] = {}
    """Days that the PACS would not list whole, with the cause."""


def state_of(connection: Connection, source: FetchSource) -> SourceState:
    return SourceState.model_validate(state.load(connection, f"fetch {source.name}") or {})


def first_scheduled_day(source: FetchSource) -> date:
    return date.today() - timedelta(source.look_back_days)


def last_scheduled_day() -> date:
    """Tomorrow, as the hospital's date may be ahead of a server that keeps UTC."""
    return date.today() + timedelta(1)


def days_between(first: date, last: date) -> list[date]:
    """Both included."""
    return [first + timedelta(number) for number in range((last - first).days + 1)]


def fault_of(connection: Connection, source: FetchSource) -> str | None:
    known = state_of(connection, source)
    if known.outage:
        return f"Nothing is being fetched from {source.name}: {_ended(known.outage)}"
    for day, refusal in known.unlisted.items():
        return f"{source.name} did not list all studies of {day}: {_ended(refusal)}"
    count, cause, latest = fetching.failures(connection, source.name)
    studies = "1 study" if count == 1 else f"{count:,} studies"
    which = f"of {latest}" if count == 1 else f"the latest of {latest}"
    return cause and f"{studies} could not be fetched from {source.name} ({which}): {_ended(cause)}"


def _ended(cause: str) -> str:
    return cause if cause.endswith((".", "?")) else f"{cause}."


class Fetcher:
    def __init__(self, runner: Runner, source: FetchSource, pacs: Pacs) -> None:
        self._runner, self._node, self._source, self._pacs = runner, runner.node, source, pacs
        self._remover = CopyRemover(self._node, source)
        self._outages = 0
        self._scheduled_from: date | None = None
        self._looked_at = self._list_from = 0.0
        with self._node.database.write() as connection:  # A restart may have mended a setting.
            fetching.retry_failed(connection, source.name)

    def run_once(self) -> float:
        if time.monotonic() - self._looked_at > POLL_SECONDS and not self._may_go_on():
            return POLL_SECONDS
        with self._node.database.read() as connection:
            work = self._next(connection)
        if work is None:
            return POLL_SECONDS
        try:
            self._require_room()
            work()
        except PacsError as error:
            self._outages, self._looked_at = self._outages + 1, 0
            self._change(outage=str(error))
            self._show_fault()
            return float(min(2 ** min(self._outages, 10), LONGEST_OUTAGE_WAIT))
        if self._outages:
            self._outages = 0
            self._change(outage=None)
        return 0

    def _require_room(self) -> None:
        """A history must not fill the disk, or Orthanc could store nothing more."""
        least = self._source.keep_free_gigabytes
        if shutil.disk_usage(self._node.folder).free < least * (1 << 30):
            raise PacsError(f"Orthanc's disk has less than {least:g} GB free (KeepFreeGigabytes)")

    def _may_go_on(self) -> bool:
        """Whether it is this node's turn, and checking has kept up."""
        self._show_fault()
        if not self._take_lease():
            return False
        self._request_days_left_behind()
        status = status_of(self._runner)
        urgent = MOST_PENDING if status.pending is None else status.pending - status.backlog
        if status.pending == 0:
            self._remover.remove_some()
        if urgent < MOST_PENDING:
            self._looked_at = time.monotonic()
        return urgent < MOST_PENDING

    def _take_lease(self) -> bool:
        name, now = self._node.name, time.time()
        with self._node.database.read() as connection:
            known = state_of(connection, self._source)
        self._outages = self._outages or int(bool(known.outage))
        if known.held_until > now + (LEASE_SECONDS / 2 if known.holder == name else 0):
            return known.holder == name
        with self._node.database.write() as connection:
            known = state_of(connection, self._source)
            if known.holder == name or known.held_until <= now:
                self._save(connection, holder=name, held_until=now + LEASE_SECONDS)
                return True
        return False

    def _request_days_left_behind(self) -> None:
        """Each is listed once more as it leaves the look-back, so no stop is too long."""
        if (first := first_scheduled_day(self._source)) == self._scheduled_from:
            return
        with self._node.database.write() as connection:
            since = state_of(connection, self._source).scheduled_from
            if since and since < first:
                days = days_between(since, first - timedelta(1))
                fetching.request_days(connection, self._source.name, days)
            self._save(connection, scheduled_from=first)
        self._scheduled_from = first

    def _next(self, connection: Connection) -> Callable[[], None] | None:
        name, first = self._source.name, first_scheduled_day(self._source)
        listed = fetching.listed_since(connection, name, first)
        due = next(self._days_due(listed), None)
        listing = partial(self._list, due, is_first=not listed.get(due)) if due else None
        if listing and time.monotonic() > self._list_from:
            return listing
        for urgency in Urgency:
            if urgency is Urgency.PAST and (asked := fetching.next_requested_day(connection, name)):
                return partial(self._list, asked, is_first=not listed.get(asked))
            if study := fetching.next_study(connection, name, urgency):
                return partial(self._fetch, study)
        return listing

    def _days_due(self, listed: Mapping[date, float | None]) -> Iterator[date]:
        """The longest overdue first."""
        today, turn = date.today(), 60 * self._source.every_minutes
        days = days_between(first_scheduled_day(self._source), last_scheduled_day())
        turns = {day: min(max((today - day).days, 1), SLOWEST_TURN) for day in reversed(days)}
        due = {day: (listed.get(day) or 0) + turn * turns[day] for day in turns}
        return (day for day in sorted(due, key=due.__getitem__) if due[day] <= time.time())

    def _list(self, day: date, is_first: bool) -> None:
        begun = time.monotonic()
        with self._node.database.read() as connection:
            known = state_of(connection, self._source)
        lister, wanted = Lister(self._pacs, known.largest_answer), []
        try:
            wanted = [
                one for one in lister.studies_of(day) if may_hold_something(one, self._source)
            ]
            known.unlisted.pop(day, None)
            known.unlisted |= {day: lister.doubt} if lister.doubt else {}
        except PacsError as error:
            self._pacs.require_answer()
            known.unlisted[day] = str(error)
        urgency = Urgency.PAST if is_first and day < known.first_day else Urgency.NEW
        with self._node.database.write() as connection:
            for start in range(0, len(wanted), _STUDIES_AT_A_TIME):
                self._queue(connection, day, wanted[start : start + _STUDIES_AT_A_TIME], urgency)
            fetching.save_day(connection, self._source.name, day)
            self._save(connection, largest_answer=lister.largest, unlisted=known.unlisted)
        # However short the schedule, listing leaves half of the time to the studies that wait.
        self._list_from = 2 * time.monotonic() - begun

    def _queue(
        self, connection: Connection, day: date, answers: Sequence[Answer], urgency: Urgency
    ) -> None:
        """Those that are new or have grown."""
        name = self._source.name
        by_key = {fetching.key_of(one[STUDY]): one for one in answers if one[STUDY]}
        known, changed = fetching.find(connection, name, list(by_key)), []
        for key, answer in by_key.items():
            here, count = orthanc_id(answer["PatientID"], answer[STUDY]), answer[STUDY_SIZE]
            study = known.get(key) or FetchedStudy(key, name, day, here)
            size = f"{count} {self._source.kinds} {self._source.images}"
            if study.size != size or (not count and study.urgency is None):
                study.urgency = urgency if study.size != size else Urgency.AGAIN
                # Of the past, the newest days go first.
                study.due = -day.toordinal() if study.urgency == Urgency.PAST else time.time()
                study.uid, study.size = answer[STUDY], size
                changed.append(study)
        fetching.save(connection, *changed)

    def _fetch(self, study: FetchedStudy) -> None:
        is_past = study.urgency == Urgency.PAST
        if is_past:  # Its first reports are made while the rest is still coming.
            study.past_until = time.time() + LONGEST_RETRY_WAIT
            self._keep(study)
        try:
            retrieve_study(self._pacs, self._node, self._source, study)
        except PacsError as error:
            self._pacs.require_answer()
            study.failures, study.fault = study.failures + 1, str(error)
            study.due = time.time() + min(2 ** min(2 * study.failures, 20), LONGEST_RETRY_WAIT)
        else:
            study.uid, study.urgency, study.failures, study.fault = None, None, 0, None
        finally:
            study.past_until = time.time() if is_past else study.past_until
            self._keep(study)

    def _keep(self, study: FetchedStudy) -> None:
        with self._node.database.write() as connection:
            fetching.save(connection, study)

    def _change(self, **changes: object) -> None:
        with self._node.database.write() as connection:
            self._save(connection, **changes)

    def _save(self, connection: Connection, **changes: object) -> None:
        changed = state_of(connection, self._source).model_copy(update=changes)
        state.save(connection, f"fetch {self._source.name}", changed.model_dump(mode="json"))

    def _show_fault(self) -> None:
        """On every node, whichever of them fetches."""
        with self._node.database.read() as connection:
            fault = fault_of(connection, self._source)
        if fault:
            self._node.health.fault(f"PACS {self._source.name}", fault)
        else:
            self._node.health.mended(f"PACS {self._source.name}")
