"""What a backlog of checks costs those who store in Orthanc, and those who search."""

import os
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.common import Row, seconds_for
from benchmarks.speed.serving import LARGEST_PLAN, LARGEST_REPORT, NO_DELAY, as_new, running
from overread.service.node import DATABASE_FILE
from overread.store import jobs, tables
from overread.store.database import Database, sqlite_url
from tests.support import samples
from tests.support.server import Server, as_bytes

SLICES, ROUNDS = 1000, 4
SEARCH = "/overread/api/reports?limit=20"


def rows() -> Iterator[Row]:
    with running() as ours, running(plugin=False) as bare:
        large = [ours.upload(as_new(file))["ID"] for file in (LARGEST_PLAN, LARGEST_REPORT) * 6]
        idle = _search_seconds(ours.settle())
        _read_again(ours, large)
        busy = _search_seconds(ours)
        assert ours.status()["pending"], "the backlog ran out before the searches did"
        work = "A search over REST, while the largest files are checked"
        yield Row(work, busy, "wall", "When idle", idle)

        seconds: dict[Server, list[float]] = {bare: [], ours: []}
        for server in (bare, ours, ours, bare) * ROUNDS:  # So that neither is always first.
            ours.settle()
            os.sync()
            if server is ours:
                _read_again(ours, large)
            seconds[server].append(_store_slices(server))
            assert server is bare or ours.status()["pending"], "the checks ended first"
        work = f"Storing {SLICES:,} CT slices, while the largest files are checked"
        yield Row(work, median(seconds[ours]), "wall", "No plugin", median(seconds[bare]))


def _read_again(server: Server, instance_ids: list[str]) -> None:
    """Makes a backlog at once, which sending files could not: they are checked as fast."""
    database = Database(sqlite_url(server.storage / "overread" / DATABASE_FILE))
    with database.write() as connection:
        theirs = tables.instances.c.id.in_(instance_ids)
        connection.execute(tables.instances.update().where(theirs).values(file_uuid=""))
        jobs.request(connection, jobs.Step.READ, instance_ids, jobs.Priority.NEW)
    database.close()
    time.sleep(0.3)


def _search_seconds(server: Server) -> float:
    return median(
        time.sleep(0.01) or seconds_for(lambda: server.http.get(SEARCH)) for _ in range(11)
    )


def _store_slices(server: Server) -> float:
    file, image = server.folder / "slice.dcm", samples.ct_slice("CT", size=512)
    image.StudyID = image.SeriesNumber = "1"  # storescu makes each copy new by rewriting these too.
    file.write_bytes(as_bytes(image))
    options = ["--repeat", str(SLICES), "--invent-series", "200"]
    command = ["storescu", *options, "127.0.0.1", str(server.configuration["DicomPort"]), file]
    return seconds_for(lambda: subprocess.run(command, check=True, env=os.environ | NO_DELAY))
