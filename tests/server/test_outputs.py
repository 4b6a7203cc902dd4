"""Everything that leaves a real Orthanc."""

import csv
import io
import json
import re
import subprocess
from importlib.resources import files

import numpy as np
import openpyxl
import pytest
from pydicom import dcmread, uid

from overread.kinds.registry import claimants
from overread_training.fundus.instances import photograph
from tests.support import samples
from tests.support.receivers import running_hook, running_mailbox
from tests.support.server import wait_for


@pytest.fixture(scope="module")
def hook():
    with running_hook() as hook:
        yield hook


@pytest.fixture(scope="module")
def mailbox():
    with running_mailbox() as mailbox:
        yield mailbox


@pytest.fixture(scope="module")
def server(start_module_server, hook, mailbox):
    outputs = {
        "PublicUrl": "https://pacs.clinic.test",
        "Webhooks": [{"Url": hook.url, "Kinds": ["dose"]}],
        "Mail": mailbox.settings(Kinds=["dose"]) | {"PauseSeconds": 0},
        "Dicom": {"Enabled": True},
    }
    return start_module_server({"Outputs": outputs}, OverwriteInstances=True).settle()


def results(server, report):
    """Our objects in its study."""
    query = {"SeriesDescription": "Overread*", "StudyInstanceUID": report["study_instance_uid"]}
    found = server.post("/tools/find", {"Level": "Instance", "Query": query})
    answers = (server.http.get(f"/instances/{one}/file") for one in found)
    return [answer.content for answer in answers if answer.is_success]


def result_of(server, report, saying=b""):
    [content] = wait_for(lambda: [one for one in results(server, report) if saying in one])
    return content


def validated(content, tmp_path):
    """dciodvfy's errors."""
    (tmp_path / "result.dcm").write_bytes(content)
    said = subprocess.run(["dciodvfy", tmp_path / "result.dcm"], capture_output=True, text=True)
    return [line for line in said.stderr.splitlines() if line.startswith("Error")], said.stderr


def missing_attributes(dataset, iod):
    """Those of types 1 and 2, by the standard's tables as highdicom ships them."""
    tables = files("highdicom") / "_standard"
    modules = json.loads((tables / "iod_module_map.json").read_bytes())[iod]
    attributes = json.loads((tables / "module_attribute_map.json").read_bytes())
    missing = []
    for module in (one["key"] for one in modules if one["usage"] == "M"):
        for attribute in (one for one in attributes[module] if one["type"] in ("1", "2")):
            items, keyword = [dataset], attribute["keyword"]
            for sequence in attribute["path"]:
                items = [inner for item in items for inner in item.get(sequence, [])]
            needs_value = attribute["type"] == "1"
            if any(keyword not in one or (needs_value and one[keyword].is_empty) for one in items):
                missing.append(keyword)
    return missing


def test_a_flag_reaches_everyone_even_across_a_crash(server, hook, mailbox):
    hook.status = 503
    report = server.check(samples.injection("Crash", samples.SLIPPED_MBQ))
    fault = "Results for webhook 1 are waiting: its server answers 503."
    wait_for(lambda: fault in server.status()["faults"] and mailbox.messages)
    assert report["id"] in mailbox.messages[0].get_content()
    server.kill()
    hook.status = 200
    server.start()
    assert [one["id"] for one in wait_for(lambda: hook.reports)] == [report["id"]]
    assert "hush" not in server.log


def test_a_plan_gets_content_assessment_results(server, tmp_path):
    plan = samples.plan("Assessed")
    plan.SpecificCharacterSet, plan.PatientName = "ISO_IR 100", "Müller^Åsa"
    plan.IssuerOfPatientID = "CLINIC"
    plan.FractionGroupSequence[0].ReferencedBeamSequence[0].BeamMeterset = 0
    report = server.check(plan)
    content = result_of(server, report)
    result = dcmread(io.BytesIO(content))
    assert result.SOPClassUID == uid.ContentAssessmentResultsStorage
    assert (result.PatientName, result.IssuerOfPatientID) == ("Müller^Åsa", "CLINIC")
    assert result.AssessedSOPInstanceSequence[0].ReferencedSOPInstanceUID == plan.SOPInstanceUID
    assert (report["status"], result.AssessmentSummary) == ("flagged", "FAILED")
    major = [
        o for o in result.AssessmentObservationsSequence if o.ObservationSignificance == "MAJOR"
    ]
    assert report["summary"] in major[0].ObservationDescription
    assert result.AssessmentTypeCodeSequence[0].CodeValue == "121373"
    observations = result.AssessmentObservationsSequence
    assert observations[0] == major[0]
    said = " ".join(one.ObservationDescription for one in observations)
    for item in (item for check in report["checks"] for item in check["items"]):
        assert f"Item: {item['label']}." in said
        assert item["limit"] is None or f"Limit: {item['limit']}." in said
    assert missing_attributes(result, "content-assessment-results") == []
    del result.AssessmentObservationsSequence[0].ObservationBasisCodeSequence
    assert missing_attributes(result, "content-assessment-results") != []
    # It knows no such object, and so checks only the encoding and the values.
    assert validated(content, tmp_path)[0] == ["Error - Information Object Not found"]


@pytest.mark.parametrize("kind", ["dose", "fundus"])
def test_the_others_get_a_valid_structured_report(server, tmp_path, kind):
    if kind == "dose":
        instance = samples.injection("Reported", samples.SLIPPED_MBQ)
    else:
        instance = photograph(np.zeros((64, 64, 3), np.uint8))
    report = server.check(instance)
    content = result_of(server, report)
    errors, said = validated(content, tmp_path)
    assert errors == []
    assert "BasicTextSR" in said
    dump = subprocess.run(
        ["dsrdump", "+Pl", tmp_path / "result.dcm"], capture_output=True, text=True
    )
    assert f"automatic check: {report['status']}." in dump.stdout
    assert report["summary"] in dump.stdout


def test_a_result_is_never_checked_and_never_doubled(server):
    report = server.check(samples.injection("Once"))
    first = result_of(server, report)
    assert not claimants(dcmread(io.BytesIO(first)).SOPClassUID)
    server.post(f"/overread/api/reports/{report['id']}/recheck")
    server.check(samples.injection("Once"))
    assert results(server, report) == [first]

    server.check(samples.injection("Once", samples.SLIPPED_MBQ))
    second = result_of(server, report, b"flagged")
    assert results(server, report) == [second]
    assert dcmread(io.BytesIO(first)).SOPInstanceUID != dcmread(io.BytesIO(second)).SOPInstanceUID
    assert len(server.settle().reports(patient_id=report["patient_id"])) == 1


def test_the_search_is_exported(server):
    report = server.check(samples.injection("=Exported", samples.SLIPPED_MBQ))
    server.review(report, "dismissed", comment="=HYPERLINK(1)")
    wanted = {"patient_id": report["patient_id"], "review": "dismissed", "kind": ""}
    answer = server.http.get("/overread/api/reports.csv", params=wanted)
    assert answer.headers["Content-Type"] == "text/csv; charset=utf-8"
    assert re.fullmatch(r'attachment; filename=".*\.csv"', answer.headers["Content-Disposition"])
    [row] = csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))
    assert [row[name] for name in ("id", "activity_mbq", "comment")] == [
        report["id"],
        "2310.0",
        "'=HYPERLINK(1)",
    ]
    content = server.http.get("/overread/api/reports.xlsx", params=wanted).content
    header, cells = openpyxl.load_workbook(io.BytesIO(content)).active.values
    assert dict(zip(header, cells, strict=True))["comment"] == "=HYPERLINK(1)"
    assert server.http.get("/overread/api/reports.csv?status=fine").status_code == 422


def test_prometheus_follows_the_worklist(server):
    def scraped(name):
        lines = server.http.get("/tools/metrics-prometheus").text.splitlines()
        return next((float(line.split()[-2]) for line in lines if line.startswith(name)), None)

    report = server.check(samples.injection("Counted", samples.SLIPPED_MBQ))
    name = 'overread_reports{kind="dose",status="flagged",review="open",backfill="false"}'
    waiting = server.reports(kind="dose", status="flagged", review="open")
    assert report["id"] in {one["id"] for one in waiting}
    wait_for(lambda: scraped(name) == len(waiting))
    for one in waiting:
        server.review(one, "confirmed")
    wait_for(lambda: scraped(name) == 0 == scraped("overread_pending"))
    assert scraped("overread_healthy") == server.status()["healthy"]
    assert server.stop() == 0
    server.start()
