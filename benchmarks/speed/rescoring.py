"""Activating a site model on 10,000 dose exams, beside checking them from their files.

Both run in a real Orthanc on SQLite, and are timed by its processor time. An exam is simulated: an
injection's report and a CT's, with none of the PET slices that would slow checking further.
Checking is timed as the backfill of a sample, and scaled up. The other exams are copies of the
sample's stored features and reports under new IDs, so they have no file that rescoring could read.
"""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import Dataset

from benchmarks.common import Row
from overread.kinds.dose.record import DoseRecord
from overread.pipeline.assess import report_id
from overread.service.node import DATABASE_FILE
from overread.store.records import link_digest
from overread_training.dose import cohort, instances
from tests.support.learning import API, CHECK, EAGER, train
from tests.support.server import Server, wait_for

EXAMS, SAMPLE = 10_000, 500

# Each table's columns in a copy. `renamed` and `relinked` work out what follows from a new case.
_COPIES = {
    "records": """id + :shift, kind, type, feature_version, source || :tag,
        renamed(report_id, :tag), study, received_at, is_copy, deleted, tagged(body, :tag),
        arrived_at, likeness || :tag, unclaimed_id, superseded""",
    "links": "record_id + :shift, relinked(link, :tag), sort_key, role",
    "reports": """renamed(id, :tag), kind, status, review, device, backfill, peer_group, patient_id,
        received_at, position, replace(tagged(body, :tag), id, renamed(id, :tag))""",
    "report_checks": "renamed(report_id, :tag), name, status, review",
    "report_records": "record_id + :shift, renamed(report_id, :tag)",
    "history": "NULL, renamed(report_id, :tag), event, body",
}


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        server = Server(folder, EAGER | {"BacklogShare": 1})
        try:
            checking = _check_the_sample(server)
            number = train(server)["id"]
            _multiply(server.storage / "overread" / DATABASE_FILE)
            rescoring = _activate(server, number)
        finally:
            server.kill()
    peer = f"Checking them anew, scaled from {SAMPLE}"
    work = f"Rescoring {EXAMS:,} PET/CT exams with a new model"
    yield Row(work, rescoring, "CPU", peer, checking * EXAMS / SAMPLE)


def _sample() -> Iterator[Dataset]:
    exams = cohort.simulate(SAMPLE, np.random.default_rng(0)).tolist()
    for number, (weight, activity, dlp) in enumerate(exams):
        at = datetime(2026, 1, 5, 9) + timedelta(hours=number)
        visit = instances.Visit(f"{number}", f"P{number}", at, "FDG whole body", "PET", weight)
        scan = instances.Scan("Attenuation correction", dlp, 950, instances.WHOLE_BODY)
        for report in (
            instances.radiopharmaceutical_report(visit, activity),
            instances.ct_report(visit, [scan]),
        ):
            report.Manufacturer = "Benchmark"
            yield report


def _check_the_sample(server: Server) -> float:
    """Less what it takes to start with nothing stored."""
    starting = _spent_once_settled(server.start())
    server.stop()
    shutil.rmtree(server.storage / "overread")
    server.plugin = False
    server.start()
    for report in _sample():
        server.upload(report)
    server.stop()
    server.plugin = True
    return _spent_once_settled(server.start()) - starting


def _multiply(file: Path) -> None:
    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        stored = database.execute("SELECT report_id, body FROM records").fetchall()
        sample = [(key, DoseRecord.model_validate_json(body)) for key, body in stored]
        cases = {key: record.case for key, record in sample}
        links = {link_digest("dose", link): link for _, record in sample for link in record.links}
        # The case, the links and Orthanc's IDs: all that must differ between two exams.
        named = re.compile(r'"case":"[^"]+|"links":\["[^"]+|"\w{8}(-\w{8}){4}')
        for name, function in {
            "renamed": lambda key, tag: report_id("dose", cases[key] + tag),
            "relinked": lambda key, tag: link_digest("dose", links[key] + tag),
            "tagged": lambda body, tag: named.sub(lambda found: found[0] + tag, body),
        }.items():
            database.create_function(name, 2, function)
        database.execute("PRAGMA cache_size = -1000000")
        for table, columns in _COPIES.items():
            database.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
            database.executemany(
                f"INSERT INTO {table} SELECT {columns} FROM first_{table}",
                ({"shift": n * len(stored), "tag": f"+{n}"} for n in range(1, EXAMS // SAMPLE)),
            )
        database.execute("UPDATE tallies SET n = n * ?", [EXAMS // SAMPLE])


def _activate(server: Server, number: int) -> float:
    before = _spent_once_settled(server)
    server.post(f"{API}/site-models/{number}/activation")
    spent = _spent_once_settled(server) - before
    with closing(sqlite3.connect(server.storage / "overread" / DATABASE_FILE)) as database:
        query = "SELECT count(*) FROM reports WHERE instr(body, '\"dose-site\"')"
        assert database.execute(query).fetchone() == (EXAMS,), f"{CHECK} left some exams out"
    return spent


def _spent_once_settled(server: Server) -> float:
    wait_for(lambda: server.status()["pending"] == 0, seconds=3600, pause=1)
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
