"""Queues the held copies for checking, and lets each go when it is no longer needed."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection

from overread.core import dicom
from overread.core.kind import Identity
from overread.core.words import counted
from overread.kinds.registry import IMAGES, SAMPLED, claimants
from overread.pipeline.related_files import mapped_header
from overread.service.node import Node
from overread.service.orthanc.archive import orthanc_id
from overread.service.steps.deriving import SETTLE_SECONDS
from overread.store import derived, holding, jobs
from overread.store.holding import HeldInstance
from overread.store.jobs import Priority, Step

PAGE = 500
POLL_SECONDS = 0.05
RELEASE_SECONDS = 1
TIDY_SECONDS = 60
_LAST_TAG = "SeriesInstanceUID"
_NO_ROOM = "The disk or Routing.HoldMegabytes left no room for a copy."
_NOT_HELD = 'If it routes them, set "Routing": {"Hold": true}.'


class Holder:
    def __init__(self, node: Node, is_archive: bool, is_holding: bool) -> None:
        """An archive keeps what is new, and a person who deletes there wants it gone at once."""
        self._node, self._spool = node, node.spool
        self._hold_seconds = 60 * (
            node.settings.routing.hold_minutes or (0.1 if is_archive else 30)
        )
        self._is_holding = is_holding
        self._released_at = self._tidied_at = 0.0

    def run_once(self) -> float:
        arrived = self._index()
        if time.monotonic() - self._released_at > RELEASE_SECONDS:
            self._release()
            self._released_at = time.monotonic()
        if time.monotonic() - self._tidied_at > TIDY_SECONDS:
            self._tidy()
            self._tidied_at = time.monotonic()
        return 0 if arrived >= PAGE else POLL_SECONDS if self._is_holding else RELEASE_SECONDS

    def _index(self) -> int:
        """A copy leaves `incoming` last, so that a crash loses none."""
        files, unheld = self._spool.waiting()[:PAGE], list(self._spool.unheld.copy())
        rows = [row for file in files if (row := self._linked(file))]
        rows += (_row(one.name, _head(one.header), 0, one.at, lost=True) for one in unheld)
        if rows:
            with self._node.requesting() as connection:
                _queue(connection, sorted(rows, key=lambda row: row.held_at))
        for file in files:
            file.unlink(missing_ok=True)
        for _ in unheld:
            self._spool.unheld.popleft()
        return len(files)

    def _linked(self, file: Path) -> HeldInstance | None:
        """None if another node has taken it."""
        with suppress(FileNotFoundError):
            with suppress(FileExistsError):
                os.link(file, self._spool.indexed / file.name)
            stat = file.stat()
            with suppress(ValueError), mapped_header(file, _LAST_TAG) as head:
                return _row(file.name, head, stat.st_size, stat.st_mtime)
            return _row(file.name, None, stat.st_size, stat.st_mtime)
        return None

    def _release(self) -> None:
        node, settings = self._node, self._node.settings
        with node.database.read() as connection:
            # With its records kept, nothing is lost by noticing a deletion at once.
            read = holding.already_read(connection) if settings.keep_identifiers else []
            excess = holding.bytes_held(connection) - settings.routing.hold_megabytes * (1 << 20)
            idle, lost = holding.idle_patients(connection), holding.count_lost(connection)
        leaving = {}
        for patient, last_arrival, size in idle[:PAGE]:
            if excess > 0 or time.time() - last_arrival > self._hold_seconds:
                leaving[patient], excess = last_arrival, excess - size
        self._spool.is_full = excess > 0
        if read or leaving:
            with node.requesting() as connection:
                gone = [
                    one for pair in leaving.items() for one in holding.remove(connection, *pair)
                ]
                read = holding.already_read(connection) if read else []
                holding.mark_absent(connection, read)
                absent = [*read, *(one.id for one in gone if one.present)]
                jobs.request(connection, Step.READ, absent, Priority.BULK)
            for one in gone:
                (self._spool.indexed / one.file_name).unlink(missing_ok=True)
        if lost:
            message = (
                f"Orthanc deleted {counted(lost, 'instance')} unchecked, each with an error to"
                f" review. {_NO_ROOM if self._is_holding else _NOT_HELD}"
            )
            node.health.fault("lost", message)
        else:
            node.health.mended("lost")

    def _tidy(self) -> None:
        """Deletes the files of instances that were sent again, or erased."""
        self._spool.prepare()
        files = set(self._spool.indexed.iterdir())
        waiting = {file.name for file in self._spool.waiting()}
        with self._node.database.read() as connection:
            wanted = holding.file_names(connection) | waiting
        for file in (file for file in files if file.name not in wanted):
            file.unlink(missing_ok=True)


def _head(header: bytes) -> dicom.Item | None:
    with suppress(ValueError):
        return dicom.parse(header, until=_LAST_TAG)
    return None


def _row(
    name: str, head: dicom.Item | None, size: int, at: float, lost: bool = False
) -> HeldInstance:
    """One whose header cannot be parsed is read too, which gives it its error."""
    instance_id, _, file_uuid = name.partition(".")
    identity = Identity.of(head) if head else Identity(patient_id=instance_id)
    sop_class = (head and head.text("SOPClassUID")) or ""
    patient, study, series = (
        identity.patient_id or "",
        identity.study_instance_uid or "",
        identity.series_instance_uid or "",
    )
    return HeldInstance(
        id=instance_id,
        series=orthanc_id(patient, study, series),
        study=orthanc_id(patient, study),
        patient=orthanc_id(patient),
        series_uid=series,
        sop_class=sop_class,
        file_uuid=file_uuid,
        size=size,
        held_at=at,
        present=not head or bool(claimants(sop_class, head.text("Modality"))),
        lost_identity=identity.model_dump_json() if lost else None,
    )


def _queue(connection: Connection, rows: Sequence[HeldInstance]) -> None:
    """Does for these what the follower does for the change log, which loses what is deleted."""
    sampled = {row.series for row in rows if row.sop_class in SAMPLED}
    sampled = {one for one in sampled if holding.has_series(connection, one)}
    for row in rows:
        if row.sop_class in SAMPLED:  # One instance stands for its series.
            row = replace(row, present=row.series not in sampled and not row.lost_identity)
            sampled.add(row.series)
        holding.save(connection, row)
        if row.present:
            priority = Priority.BULK if row.sop_class in IMAGES else Priority.NEW
            jobs.request(connection, Step.READ, [row.id], priority)
    resting = derived.watching(connection, {row.series_uid for row in rows}, ())
    jobs.request(connection, Step.DERIVE, resting, Priority.BULK, SETTLE_SECONDS)
