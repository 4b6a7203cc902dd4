"""An Orthanc that forwards each instance to a second real one, and deletes it."""

import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.pacs import NO_DELAY, OrthancPacs, exam, in_study, treatment
from tests.support.server import as_bytes, free_port, wait_for

LUA = """
function OnStoredInstance(instanceId, tags, metadata)
  Delete(SendToModality(instanceId, 'pacs'))
end
"""
PYTHON = """
import orthanc

def on_stored(dicom, instance):
    orthanc.RestApiDelete(f"/instances/{instance}")

def store(output, uri, body, **request):
    output.AnswerBuffer(orthanc.RestApiPost("/instances", body), "application/json")

orthanc.RegisterOnStoredInstanceCallback(on_stored)
orthanc.RegisterRestCallback("/store", store)
"""
SLOW_CHECK = str(Path(samples.__file__).with_name("slow_check.py"))


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    pacs = OrthancPacs(tmp_path_factory.mktemp("pacs"), free_port())
    yield pacs.start()
    pacs.kill()


@pytest.fixture
def start_router(start_server, pacs, tmp_path):
    def start(settings, env=None, **options):
        (script := tmp_path / "route.lua").write_text(LUA)
        known = {"pacs": ["PACS", "127.0.0.1", pacs.port]}
        routing = {"LuaScripts": [str(script)], "DicomModalities": known, **options}
        return start_server(settings, env=NO_DELAY | (env or {}), **routing)

    return start


def send(server, instances):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(server.upload, instances))


def once_forgotten(server, left=0):
    wait_for(lambda: server.get("/statistics")["CountInstances"] <= left)
    return server.settle()


def copies(server):
    return [file for file in (server.storage / "overread" / "held").rglob("*") if file.is_file()]


def test_forty_of_forty_are_checked_with_their_derived_work(start_router):
    server = start_router({"KeepIdentifiers": True}).settle()
    exams = {f"p{n}": exam(f"p{n}") for n in range(24)}
    plans = [treatment(f"rt{n}", label="Breast right", slices=1) for n in range(4)]
    send(server, [*(one for plan in plans for one in plan), *exams.values()])
    reports = once_forgotten(server).reports()
    assert {one["patient_id"] for one in reports if one["kind"] == "dose"} == exams.keys()
    flagged = [one for one in reports if one["kind"] == "plan"]
    assert [(one["status"], one["deleted"]) for one in flagged] == [("flagged", True)] * 4
    assert all("laterality" in str(one["checks"]) for one in flagged)
    assert server.status()["healthy"]


def test_a_series_is_held_for_what_comes_later_and_then_let_go(start_router, tmp_path):
    settings = {"SiteScript": SLOW_CHECK, "Routing": {"HoldMinutes": 0.1}}
    server = start_router(settings, {"SLOW_CHECK_FOLDER": str(tmp_path)}).settle()
    injection = samples.injection("Slow")
    send(server, [samples.ct_slice(injection.PatientID, number) for number in range(3)])
    once_forgotten(server).upload(injection)
    (report,) = once_forgotten(server).reports(status="flagged")
    assert "three slices" in report["summary"]
    wait_for(lambda: not copies(server))
    (kept,) = server.settle().reports(status="flagged")
    assert (kept["checks"], kept["deleted"]) == (report["checks"], True)


def test_what_is_recycled_while_overread_is_down_is_checked_by_a_worker_later(
    start_server, tmp_path
):
    server = start_server({"Misspelt": True}, MaximumPatientCount=2, StorageCompression=True)
    for number in range(12):
        server.upload(exam(f"p{number}", activity_mbq=samples.SLIPPED_MBQ))
    server.kill()
    del server.configuration["Overread"]["Misspelt"]
    database = f"sqlite:///{tmp_path}/shared.sqlite"
    server.configuration["Overread"] |= {"CheckInProcess": False, "Database": database}
    server.start().status()
    command = [sys.executable, "-m", "overread", "worker", "--orthanc", server.url]
    with subprocess.Popen([*command, "--database", database, "--data", tmp_path]) as worker:
        try:
            assert len(server.settle().reports(status="flagged")) == 12
        finally:
            worker.terminate()


def test_a_sites_python_router_keeps_its_callback_and_can_store(start_server, tmp_path):
    (script := tmp_path / "router.py").write_text(PYTHON)
    server = start_server({"SiteScript": str(script)}).settle()

    def store(number):
        path = "/store" if number % 2 else "/instances"
        server.http.post(path, content=as_bytes(exam(f"p{number}"))).raise_for_status()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store, range(20)))
    assert len(once_forgotten(server).reports()) == 20


def test_an_archive_with_a_size_limit_soon_shows_what_a_person_deletes(start_server):
    server = start_server(MaximumStorageSize=100)
    server.http.delete(f"/instances/{server.check(exam('mistake'))['source']}")
    wait_for(lambda: not server.reports() and not copies(server))


def test_an_instance_that_is_lost_all_the_same_is_named_until_it_is_reviewed(start_router):
    server = start_router({"KeepIdentifiers": True}).settle()
    (incoming := server.storage / "overread" / "held" / "incoming").rmdir()
    with closing(
        sqlite3.connect(server.storage / "overread" / "overread.sqlite", timeout=60)
    ) as other:
        other.execute("BEGIN IMMEDIATE")
        server.upload(exam("lost"))
        wait_for(lambda: not server.get("/instances"))
    incoming.mkdir()
    (report,) = server.settle().reports()
    assert (report["status"], report["patient_id"]) == ("error", "lost")
    assert "deleted it before it was checked" in report["summary"]
    wait_for(lambda: "deleted 1 instance unchecked" in str(server.status()["faults"]))
    server.review(report, "confirmed")
    wait_for(lambda: server.status()["healthy"])


def test_an_orthanc_that_forgets_with_nothing_held_shows_a_fault(start_router):
    server = start_router({"Routing": {"Hold": False}, "CheckInProcess": False})
    server.status()
    send(server, [exam(f"p{number}") for number in range(12)])
    wait_for(lambda: '"Hold": true' in str(server.status()["faults"]))
    assert not copies(server)


def test_what_another_program_deletes_unchecked_gets_a_report_though_nothing_is_held(start_server):
    server = start_server({"CheckInProcess": False})
    server.status()
    plan = treatment("lost plan")[0]
    slices = [in_study(one, "lost scan") for one in samples.pet_slices("lost scan", 3)]
    stored = [server.upload(one) for one in (plan, *slices, samples.ct_slice("none of ours"))]
    time.sleep(1)  # Sending them on.
    original = server.upload(exam("anonymised"))["ParentStudy"]
    server.post(f"/studies/{original}/anonymize", {"Keep": ["ContentSequence"]})
    for study in {original, *(one["ParentStudy"] for one in stored)}:
        server.http.delete(f"/studies/{study}").raise_for_status()
    wait_for((server.storage / "overread" / "held").exists)
    time.sleep(2)
    server.stop()
    server.configuration["Overread"]["CheckInProcess"] = True
    errors = server.start().settle().reports(status="error")
    assert sorted(one["patient_id"] for one in errors) == ["lost plan", "lost scan"]
    assert all("deleted it before it was checked" in one["summary"] for one in errors)
    wait_for(lambda: "deleted 2 instances unchecked" in str(server.status()["faults"]))
    assert server.check(plan)["status"] != "error"
    server.review(server.reports(status="error")[0], "confirmed")
    wait_for(lambda: server.status()["healthy"])


def test_a_read_only_orthanc_is_checked_and_comes_to_rest(start_server):
    server = start_server(plugin=False)
    if "ReadOnly" not in server.get("/system"):
        pytest.skip("Orthanc has ReadOnly from 1.12.5")
    stored = server.upload(exam("before", activity_mbq=samples.SLIPPED_MBQ))
    server.stop()
    server.plugin, server.configuration["ReadOnly"] = True, True
    server.review(server.start().settle().report(stored["ID"]), "confirmed")
    assert server.settle().status()["healthy"]
