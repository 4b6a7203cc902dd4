"""Fetching from a second real Orthanc, and from dcmqrscp."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.support import samples
from tests.support.pacs import (
    EAGER,
    DcmtkPacs,
    OrthancPacs,
    beside,
    exam,
    held_by,
    in_study,
    treatment,
)
from tests.support.server import free_port, wait_for
from tests.web.browsing import answer, card, press, visit

ROUTE = "/overread/api/fetches"


@pytest.fixture
def site(start_server, tmp_path):
    """Gives a running PACS, and a function that starts the Orthanc that fetches from it."""
    made, port = [], free_port()

    def make(kind=OrthancPacs, **options):
        made.append(pacs := kind(tmp_path / "pacs", port, **options))

        def start(settings=None, **source):
            section = {"Fetch": EAGER | source, **(settings or {})}
            return start_server(section, **beside(pacs, port))

        return pacs.start(), start

    yield make
    for pacs in made:
        pacs.kill()


def wait_until_it_holds(server, instances):
    uids = {one.SOPInstanceUID for one in instances}
    wait_for(lambda: held_by(server) >= uids, pause=0.2)
    wait_for(lambda: not server.get(ROUTE)[0]["studies_waiting"], pause=0.2)
    assert held_by(server.settle()) == uids


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (OrthancPacs, "c-move"),
        (OrthancPacs, "c-get"),
        (OrthancPacs, "dicomweb"),
        (DcmtkPacs, "c-move"),
        (DcmtkPacs, "c-get"),
    ],
)
def test_it_fetches_what_is_checked_and_what_comes_late(site, kind, method):
    pacs, start = site(kind)
    # dcmqrscp sends no radiopharmaceutical report.
    wanted = [
        in_study(samples.ct_report("pet"), "pet"),
        *treatment("breast", days_ago=2, label="Breast right"),
    ]
    other_ct = [in_study(samples.ct_slice("diagnostic", n), "breast", 2) for n in range(6)]
    pacs.add(*wanted, *other_ct, *treatment("outlined only")[1:], exam("old", days_ago=10))
    server = start(Method=method, Images=False)
    if method == "c-get" and server.get("/system")["Version"].startswith("1.10."):
        wait_for(lambda: "C-GET needs Orthanc 1.12.6" in str(server.status()["faults"]))
        return
    wait_until_it_holds(server, wanted)
    reports = {report["patient_id"]: report for report in server.reports()}
    assert {name: one["backfill"] for name, one in reports.items()} == {
        "pet": False,
        "breast": True,
    }
    assert "laterality" in str(reports["breast"]["checks"])

    late = [in_study(one, "pet") for one in samples.pet_slices("pet", 1)]
    late += [in_study(samples.ct_report("delayed"), "delayed", days_ago=3)]
    pacs.add(*late)
    wait_until_it_holds(server, wanted + late)
    assert len(server.reports(patient_id="pet")[0]["sources"]) == 2
    assert not server.reports(patient_id="delayed")[0]["backfill"]
    assert server.get(ROUTE)[0]["instances_fetched"] == len(wanted + late)
    assert server.status()["healthy"]
    assert server.stop() == 0


def test_a_plans_structures_and_dose_are_found_in_other_studies(site):
    pacs, start = site()
    plan, structures, dose, *images = treatment("apart", days_ago=30)
    pacs.add(in_study(plan, "apart"), structures, *images)
    server = start()
    wait_until_it_holds(server, [plan, structures, *images])
    pacs.add(in_study(dose, "apart", days_ago=1))
    wait_until_it_holds(server, [plan, structures, dose, *images])


@pytest.mark.parametrize("method", ["c-move", "dicomweb"])
def test_a_pacs_that_caps_its_answers_gives_up_everything(site, method):
    pacs, start = site(LimitFindResults=10, LimitFindInstances=2)
    spread = [exam(f"a{n}", time=f"{n:02}3000.5") for n in range(14)]
    at_once = [exam(f"{n}", days_ago=1) for n in range(12)]
    slices = [in_study(one, "slices") for one in samples.pet_slices("slices", 5)]
    pacs.add(*spread, *at_once, *slices)
    server = start(Method=method, EveryMinutes=10)
    if method == "dicomweb" and server.get("/system")["Version"].startswith("1.10."):
        # Its DICOMweb server does not decode the wildcard that its own client encodes.
        wait_for(lambda: "finds nothing for a narrower query" in str(server.status()["faults"]))
        wait_for(lambda: held_by(server) >= {one.SOPInstanceUID for one in (*spread, *slices)})
    else:
        wait_until_it_holds(server, [*spread, *at_once, *slices])


def test_history_comes_through_a_kill_and_an_outage_and_each_is_checked_once(site):
    pacs, start = site()
    history = [exam(f"p{n}", days_ago=100 + n % 3) for n in range(16)]
    pacs.add(*history, exam("earlier", days_ago=103))
    server = start(RequestsPerMinute=600, LookBackDays=0, EveryMinutes=10)
    days = [str(date.today() - timedelta(age)) for age in (102, 100)]
    server.post(f"{ROUTE}/pacs", {"since": days[0], "until": days[1]})
    wait_for(lambda: len(held_by(server)) >= 3)
    server.kill()
    server.start()
    wait_for(lambda: len(held_by(server)) >= 7)
    pacs.kill()
    wait_for(lambda: "Nothing is being fetched from pacs" in str(server.status()["faults"]))
    pacs.start()
    wait_until_it_holds(server, history)
    wait_for(lambda: server.status()["healthy"])
    assert [(one["revision"], one["backfill"]) for one in server.reports()] == [(1, True)] * 16


def test_a_study_that_cannot_be_retrieved_is_named_and_tried_again(site):
    pacs, start = site(DicomModalities={"us": ["ORTHANC", "127.0.0.1", free_port()]})
    pacs.add(wanted := exam("pet"))
    server = start()
    wait_for(lambda: "1 study could not be fetched from pacs" in str(server.status()["faults"]))
    assert "Are both AE titles right" in str(server.status()["faults"])
    us = ["ORTHANC", "127.0.0.1", server.configuration["DicomPort"]]
    pacs.http.put("/modalities/us", json=us).raise_for_status()
    server.post(f"{ROUTE}/pacs", {})
    wait_until_it_holds(server, [wanted])


def test_it_waits_for_room_and_then_fetches_the_days_that_it_has_missed(site):
    pacs, start = site()
    pacs.add(missed := exam("missed", days_ago=5))
    server = start(LookBackDays=1, KeepFreeGigabytes=1e9)
    wait_for(lambda: "less than 1e+09 GB free" in str(server.status()["faults"]))
    server.kill()
    with closing(sqlite3.connect(server.storage / "overread" / "overread.sqlite")) as database:
        for age in (0, 1):  # As if it had stopped a week ago.
            days = (str(date.today() - timedelta(age + more)) for more in (0, 7))
            change = "UPDATE state SET value = replace(value, ?, ?) WHERE name = 'fetch pacs'"
            database.execute(change, tuple(days))
        database.commit()
    del server.configuration["Overread"]["Fetch"]["KeepFreeGigabytes"]
    wait_until_it_holds(server.start(), [missed])
    assert not server.reports()[0]["backfill"]


def test_reviewed_copies_are_deleted_and_not_fetched_again(site):
    pacs, start = site()
    flagged = [exam(name, activity_mbq=samples.SLIPPED_MBQ) for name in ("seen", "unseen", "ours")]
    server = start({"KeepIdentifiers": True}, DeleteReviewed=True, UndoMinutes=0)
    server.upload(flagged[2])
    pacs.add(*flagged)
    wait_until_it_holds(server, flagged)
    for name in ("ours", "seen"):
        server.review(server.reports(patient_id=name)[0], "confirmed")
    wait_for(lambda: server.reports(patient_id="seen")[0]["deleted"])
    server.post(f"{ROUTE}/pacs", {})
    pacs.add(next_one := exam("next"))
    wait_until_it_holds(server, [*flagged[1:], next_one])


def test_the_page_fetches_a_range_shows_its_progress_and_stops_it(site, page):
    pacs, start = site()
    pacs.add(*(exam(f"p{n}", days_ago=100) for n in range(9)))
    server = start(RequestsPerMinute=120, LookBackDays=0, EveryMinutes=10)
    visit(page, server).get_by_role("link", name="Fetching").click()
    press(page, "Fetch history")
    for label in ("First study date", "Last study date"):
        page.get_by_label(label).fill(str(date.today() - timedelta(100)))
    answer(page, "Fetch")
    expect(card(page, "pacs")).to_contain_text("studies to fetch")
    press(page, "Stop the history")
    expect(card(page, "pacs")).to_contain_text("Up to date")
    assert len(held_by(server)) < 9


def test_it_is_off_until_configured(server):
    assert server.get(ROUTE) == []
    assert server.http.post(f"{ROUTE}/pacs", json={}).status_code == 404


def test_what_orthanc_deletes_as_it_is_fetched_is_checked_and_no_fault(site, tmp_path):
    pacs, start = site()
    (script := tmp_path / "router.py").write_text(
        "import orthanc\n"
        "def on_stored(dicom, instance): orthanc.RestApiDelete(f'/instances/{instance}')\n"
        "orthanc.RegisterOnStoredInstanceCallback(on_stored)"
    )
    pacs.add(*treatment("routed", label="Breast right"))
    server = start({"SiteScript": str(script), "KeepIdentifiers": True})
    wait_for(lambda: server.get(ROUTE)[0]["instances_fetched"] == 6, pause=0.2)
    assert "laterality" in str(server.settle().reports())
    assert server.status()["healthy"]
