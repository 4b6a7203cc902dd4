"""The month of docs/tutorial.md, on a real Orthanc and through the commands that it shows."""

import json
import shutil

import numpy as np
import pytest

from overread.core.inference import bundle
from tests.service.models import clinic
from tests.support.learning import API, EAGER, LONG_SECONDS, exam, overview, result_of
from tests.support.server import wait_for
from tests.support.site import SCRIPT, SiteServer, overread

ORTHANC = {
    "AuthenticationEnabled": True,
    "RegisteredUsers": {"pacs": "secret"},
    "CheckRevisions": True,
    "OverwriteInstances": True,
    "StorageCompression": True,
}
CHECKS = {"plan": "plan-anomaly", "qa": "plan-qa", "dose": "dose-anomaly", "fundus": "glaucoma"}
MODULATIONS = np.random.default_rng(0).permutation(np.linspace(0.1, 0.85, 42)).tolist()
EXAMS, SCREENED = 40, 27


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Makes a site's Orthanc, at which the commands then point."""
    made = []

    def make(name):
        made.append(SiteServer(tmp_path / name, SCRIPT, **ORTHANC))
        monkeypatch.setenv("OVERREAD_ORTHANC", made[-1].url.replace("//", "//pacs:secret@"))
        return made[-1]

    yield make
    for server in made:
        server.kill()


def test_a_clinics_first_month(site, tmp_path):
    server = site("clinic").start()
    archive = store_the_archive(server)
    server.stop()

    install(server)
    server.start().settle(LONG_SECONDS)
    assert "is running" in overread("doctor", server.config)
    assert {one for report in server.reports(backfill=True) for one in report["sources"]} == archive
    assert server.reports(backfill=False) == []

    review(server)
    import_measurements(server, tmp_path / "qa.csv")
    numbers = train(server)
    planted = shadow(server, numbers)
    activate(server, numbers, planted)
    roll_back(server, planted["dose"])

    files = export(server, numbers, tmp_path)
    before = everything(server)
    overread("backup", tmp_path / "month.backup", "--config", server.config)
    assert server.stop() == 0

    # A backup holds what is Overread's. The instances come from Orthanc's own.
    spare = site("spare")
    shutil.copytree(server.storage, spare.storage, ignore=shutil.ignore_patterns("overread"))
    install(spare)
    overread("restore", tmp_path / "month.backup", "--config", spare.config)
    assert everything(spare.start().settle(LONG_SECONDS)) == before
    again = spare.check(clinic.plan("wrong-again", 0.4, day=90, energy=6))
    assert result_of(again, "plan-anomaly")["status"] == "flagged"
    # A plan model is the one kind that an export alters, by unlinking its similar plans.
    assert "Newly flagged: 0. No longer flagged: 0." in overread("models", "import", files["plan"])


def store_the_archive(server):
    instances = [
        *(exam(f"pet-{n}", day=n) for n in range(EXAMS)),
        exam("slip", times=10, day=20),
        *(clinic.plan(f"rt-{n}", modulation, n) for n, modulation in enumerate(MODULATIONS)),
        *(clinic.eye(f"eye-{n}", side, n) for n in range(SCREENED) for side in "LR"),
    ]
    return {server.upload(instance)["ID"] for instance in instances}


def install(server):
    theirs = {file: file.read_bytes() for file in server.config.iterdir() if file.is_file()}
    overread("install", server.config, "--yes")
    assert all(file.read_bytes() == content for file, content in theirs.items())
    settings = json.loads((file := server.config / "overread.json").read_text())
    settings["Overread"] |= EAGER | {"BacklogShare": 1}
    file.write_text(json.dumps(settings))


def review(server):
    """The slip is the one true error."""
    for report in server.reports(status="flagged"):
        server.review(report, "confirmed" if report["patient_id"] == "slip" else "dismissed")
    assert [report["patient_id"] for report in server.reports(review="confirmed")] == ["slip"]


def import_measurements(server, table):
    rows = (clinic.measurement(f"rt-{n}", one, n) for n, one in enumerate(MODULATIONS))
    table.write_text("\n".join(["Patient ID,Date,3%/2mm", *rows]))
    assert overview(server, "plan-qa")["groups"] == []
    printed = overread("measurements", "import", table, "--device", "ArcCHECK", "--yes")
    assert f"Rows written: {len(MODULATIONS)}." in printed


def train(server):
    """The candidates' numbers."""
    assert overread("models", "list").count("cases, enough") == len(CHECKS)
    numbers = {}
    for name, check in CHECKS.items():
        printed = overread("models", "train", name)
        (candidate,) = overview(server, check)["site_models"]
        assert {model["basis"] for model in candidate["models"]} == {"site"}
        assert f"Offered: overread models activate {candidate['id']}" in printed
        assert candidate["validation"]["data"]["confirmed_errors"] == (name == "dose")
        numbers[name] = candidate["id"]
    return numbers


def shadow(server, numbers):
    """The reports of three errors that the shipped models miss, by the kind that should not."""
    for number in numbers.values():
        overread("models", "shadow", number)
    week = {
        "plan": clinic.plan("wrong-energy", 0.4, day=70, energy=6),
        "qa": clinic.plan("overmodulated", 0.8, day=70),
        "dose": exam("overdosed", times=1.8, day=70),
        "ordinary plan": clinic.plan("rt-new", 0.3, day=71),
        "ordinary dose": exam("pet-new", day=71),
        "eye": clinic.eye("eye-new", "L", day=71),
    }
    reports = {name: server.check(instance) for name, instance in week.items()}
    assert server.get("/site")["seen"] == [report["source"] for report in reports.values()]
    assert len(server.reports(backfill=False)) == len(week)
    for name, arrived in {"plan": 3, "qa": 3, "dose": 2, "fundus": 1}.items():
        path = f"{API}/site-models/{numbers[name]}"
        wait_for(lambda path=path, n=arrived: server.get(path)["shadow"]["cases"] == n, pause=0.3)
        if name in reports:
            unflagged = "passed" if name == "dose" else "partial"
            assert server.report(reports[name]["source"])["status"] == unflagged
            shown = overread("models", "show", numbers[name]).partition("In shadow")[2]
            assert reports[name]["id"] in shown
    return reports


def activate(server, numbers, reports):
    for number in numbers.values():
        overread("models", "activate", number, "--comment", "A week in shadow")
    server.settle(LONG_SECONDS)
    now = {name: server.report(report["source"]) for name, report in reports.items()}
    for name, check in CHECKS.items():
        result = result_of(now.get(name, now["eye"]), check)
        assert (result["model"]["basis"], result["model"]["version"]) == (
            "site",
            f"{numbers[name]}",
        )
        if name in now:
            assert result["status"] == "flagged", result
            assert "flagged" in server.metadata("studies", now[name]["study"]).values()
    assert result_of(now["plan"], "plan-anomaly")["findings"][0]["field"] == "energy"
    assert result_of(now["ordinary plan"], "plan-anomaly")["status"] == "passed"
    assert now["ordinary plan"]["status"] != "flagged"
    assert now["ordinary dose"]["status"] == "passed"
    assert server.reports(patient_id="slip")[0]["review"] == "confirmed"
    server.review(now["dose"], "confirmed", comment="The syringe was another patient's.")


def roll_back(server, overdose):
    assert "no site model" in overread("models", "rollback", "dose", "--comment", "A drill")
    assert result_of(server.settle().report(overdose["source"]))["model"]["name"] == "pet-ct"
    history = server.get(f"{API}/reports/{overdose['id']}/history")
    steps = [event.get("verdict") or event["status"] for event in history]
    assert steps == ["passed", "flagged", "confirmed", "passed"]
    assert "rolled-back by pacs. A drill" in overread("models", "history").splitlines()[0]


def export(server, numbers, folder):
    names = ("id", "source", "study", "patient_id", "sop_instance_uid", "study_instance_uid")
    identifiers = {report[name] for report in server.reports() for name in names} - {"slip"}
    files = {name: folder / f"{name}.overread-model" for name in numbers}
    for name, file in files.items():
        overread("models", "export", numbers[name], file)
        content = b"".join(bundle.unpack(file.read_bytes()).values())
        assert not [one for one in identifiers if one.encode() in content]
    return files


def everything(server):
    reports = server.settle().reports()
    site_models = [
        one["id"] for check in CHECKS.values() for one in overview(server, check)["site_models"]
    ]
    routes = [
        *("models", "models/history", "notices", "qa/measurements", "qa/queue", "qa/machines"),
        *(f"site-models/{number}{part}" for number in site_models for part in ("", "/file")),
        *(f"site-models/{number}/disagreements" for number in site_models),
        *(f"reports/{report['id']}/history" for report in reports),
    ]
    found = {
        route: server.http.get(f"{API}/{route}").raise_for_status().content for route in routes
    }
    return found | {report["id"]: report for report in reports}
