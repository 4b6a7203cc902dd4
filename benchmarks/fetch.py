"""Fetches a second Orthanc's history through a kill and an outage. Is each study checked once?

python -m benchmarks.fetch [--studies N] [--method c-move]
"""

import argparse
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from pydicom import uid

from tests.support import traffic
from tests.support.pacs import OrthancPacs, beside
from tests.support.server import Server, free_port, wait_for

A_DAY, CAP = 100, 80
"""More studies than the PACS gives at once."""
FIRST_DAY = date(2024, 1, 1)
ROUTE = "/overread/api/fetches"
PATIENCE_SECONDS = 6 * 3600


def study(number: int) -> list[bytes]:
    """A CT dose report. Every tenth study has images too, which are to be left in the PACS."""
    files = [traffic.ct_report(number)]
    files += traffic.slices(number, 5 * (number % 10 == 0), uid.CTImageStorage)
    day, minute = FIRST_DAY + timedelta(number // A_DAY), number % A_DAY * 14
    when = {
        b"20260302": f"{day:%Y%m%d}",
        b"TM\x06\x00090000": f"TM\x06\x00{minute // 60:02}{minute % 60:02}00",
    }
    for old, new in when.items():
        files = [file.replace(old, new.encode()) for file in files]
    return files


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def fetch(server: Server, pacs: OrthancPacs, studies: int) -> float:
    """The CPU seconds of the fetching Orthanc, checks included."""

    def reach(share: float) -> None:
        wanted = share * studies
        wait_for(lambda: server.get("/statistics")["CountStudies"] >= wanted, PATIENCE_SECONDS, 1)
        cpu, resident = cpu_seconds(server), server.memory_mb()
        print(
            f"{time.strftime('%X')} {share:.0%}: {cpu:.0f} s of CPU, {resident:.0f} MB", flush=True
        )

    last = FIRST_DAY + timedelta(studies // A_DAY)
    server.post(f"{ROUTE}/pacs", {"since": str(FIRST_DAY), "until": str(last)})
    reach(0.1)
    reach(0.3)
    seconds = cpu_seconds(server)
    server.kill()
    server.start()
    reach(0.6)
    pacs.kill()
    wait_for(lambda: "Nothing is being fetched" in str(server.status()["faults"]), 600, 1)
    pacs.start()
    reach(0.8)
    reach(1)
    wait_for(lambda: server.status()["healthy"], 600, 1)
    return seconds + cpu_seconds(server.settle(PATIENCE_SECONDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=10_000)
    parser.add_argument("--method", default="c-move")
    given, port = parser.parse_args(), free_port()
    source = {"Name": "pacs", "Method": given.method, "LookBackDays": 0, "RequestsPerMinute": 1e6}
    with tempfile.TemporaryDirectory() as folder:
        pacs = OrthancPacs(Path(folder, "pacs"), port, LimitFindResults=CAP)
        server = Server(Path(folder, "ours"), {"Fetch": source}, **beside(pacs, port))
        try:
            pacs.start().add(*(file for n in range(given.studies) for file in study(n)))
            seconds = fetch(server.start(), pacs, given.studies)
            stored = server.get("/statistics")["CountInstances"]
            peak, leaks = server.memory_mb("VmHWM"), server.log.count(traffic.MARK)
        finally:
            server.kill()
            pacs.kill()
        with closing(sqlite3.connect(server.storage / "overread" / "overread.sqlite")) as database:
            count = "SELECT count(*), count(DISTINCT patient_id), sum(backfill) FROM reports"
            reports, patients, backfill = database.execute(count).fetchone()
            (verdicts,) = database.execute("SELECT count(*) FROM history").fetchone()
    print(f"{stored:,} instances, {reports:,} reports of {patients:,} patients")
    print(f"{verdicts:,} verdicts; {backfill:,} in the backfill; patient IDs in the log: {leaks}")
    print(f"{1000 * seconds / given.studies:.0f} ms of CPU a study; peak {peak:.0f} MB")
    sys.exit({stored, reports, patients, verdicts, backfill} != {given.studies} or bool(leaks))


if __name__ == "__main__":
    main()
