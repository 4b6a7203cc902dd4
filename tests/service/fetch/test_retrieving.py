"""What is brought of studies as hospitals really file them, and what is deleted afterwards."""

import time
from copy import deepcopy

import pytest
from pydicom import uid

from tests.support import samples
from tests.support.pacs import EAGER, OrthancPacs, beside, exam, held_by, in_study, treatment
from tests.support.server import free_port, wait_for

UNDO_SECONDS = 3
DISCARDING = """
function ReceivedInstanceFilter(dicom)
  return not (dicom.PatientID == 'half' and dicom.Modality == 'RTDOSE' and io.open([[%s]]))
end

-- The hook of the authorization plugin, which must not stand in the way of fetching.
function IncomingHttpRequestFilter(method, uri)
  return not (uri:find('^/modalities') or uri:find('^/queries'))
end
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pacs")


@pytest.fixture(scope="module")
def pacs(folder):
    pacs = OrthancPacs(folder, free_port())
    yield pacs.start()
    pacs.kill()


@pytest.fixture(scope="module")
def server(start_module_server, pacs, folder):
    (script := folder / "discard.lua").write_text(DISCARDING % (folder / "discarding"))
    source = EAGER | {"LookBackDays": 1, "DeleteReviewed": True, "UndoMinutes": UNDO_SECONDS / 60}
    port = pacs.configuration["DicomModalities"]["us"][2]
    return start_module_server({"Fetch": source}, LuaScripts=[str(script)], **beside(pacs, port))


def uids(instances):
    return {one.SOPInstanceUID for one in instances}


def fetched(server, instances):
    """The patient's reports, once these have come."""
    wait_for(lambda: held_by(server) >= uids(instances), pause=0.2)
    return server.settle().reports(patient_id=instances[0].PatientID)


def image(patient, number, modality="CT", series="", **elements):
    made = in_study(samples.ct_slice(patient + series, number + 2), patient)
    made.update({"Modality": modality, **elements})
    return made


def radiograph(patient, number):
    dose = {"ImageAndFluoroscopyAreaDoseProduct": 1.5}
    return image(
        patient, number, "DX", SOPClassUID=uid.DigitalXRayImageStorageForPresentation, **dose
    )


def boost_of(plan, days_ago):
    boost = in_study(deepcopy(plan), plan.PatientID, days_ago)
    boost.SOPInstanceUID, boost.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    boost.RTPlanLabel = "Boost right"
    return boost


def test_images_are_fetched_for_their_doses_only_where_there_is_no_dose_report(pacs, server):
    slices = [image("old scanner", number, CTDIvol=12.5) for number in range(6)]
    views = [radiograph("old room", number) for number in range(2)]
    report = in_study(samples.ct_report("modern"), "modern")
    needless = [image("modern", 0, CTDIvol=12.5), radiograph("modern", 1)]
    needless[1].SeriesInstanceUID = uid.generate_uid()
    pacs.add(report, *needless, *slices, *views)
    assert len(fetched(server, views)[0]["sources"]) == 2
    (scan,) = wait_for(lambda: server.reports(patient_id="old scanner"), pause=0.2)
    assert "12.5" in str(scan["measurements"])
    fetched(server, [report])
    assert len(held_by(server) & uids(slices)) == 1
    assert not held_by(server) & uids(needless)


def test_a_hospital_whose_date_is_ahead_of_the_servers_does_not_wait(pacs, server):
    pacs.add(tomorrows := exam("sydney", days_ago=-1))
    assert not fetched(server, [tomorrows])[0]["backfill"]


def test_a_dose_that_never_arrives_is_a_fault_and_holds_up_no_plan(pacs, server, folder):
    (switch := folder / "discarding").touch()
    plan, structures, dose, *images = treatment("half")
    pacs.add(*images, structures, dose, plan)
    assert fetched(server, [plan, structures, *images])
    wait_for(lambda: "they did not all arrive" in str(server.status()["faults"]), pause=0.2)
    switch.unlink()
    server.post("/overread/api/fetches/pacs", {})
    fetched(server, [dose])
    wait_for(lambda: server.status()["healthy"], pause=0.2)


def test_a_ct_is_found_in_a_study_that_the_structures_do_not_name(pacs, server):
    plan, structures, dose, *images = treatment("misnamed")
    pacs.add(*(in_study(one, "misnamed", days_ago=40) for one in images), structures, dose, plan)
    fetched(server, images)


def test_a_ct_that_comes_after_its_plan_and_in_another_study_is_fetched_whole(pacs, server):
    plan, structures, dose, *images = treatment("late ct", slices=6)
    pacs.add(structures, dose, plan)
    fetched(server, [plan, structures, dose])
    pacs.add(*(in_study(one, "late ct", days_ago=1) for one in images))
    fetched(server, images)


def test_what_two_plans_share_stays_for_both_and_comes_back_for_a_third(pacs, server):
    first = plan, structures, _, *images = treatment("shared", days_ago=1, label="Breast right")
    pacs.add(*first[::-1])
    (report,) = fetched(server, first)
    pacs.add(boost := boost_of(plan, days_ago=0))
    (other,) = (one for one in fetched(server, [boost]) if one["id"] != report["id"])
    server.review(report, "signed-off" if report["status"] != "flagged" else "dismissed")
    time.sleep(UNDO_SECONDS + 2)
    assert held_by(server) >= uids([structures, *images])

    server.review(other, "dismissed")
    wait_for(lambda: not held_by(server) & uids([*first, boost]), pause=0.2)
    pacs.add(third := boost_of(plan, days_ago=-1))
    assert "laterality" in str(fetched(server, [third, structures, *images]))


def test_a_review_can_be_taken_back_and_a_late_series_brings_back_the_rest(pacs, server):
    pacs.add(injection := exam("undone", activity_mbq=samples.SLIPPED_MBQ))
    (report,) = fetched(server, [injection])
    server.review(report, "dismissed")
    time.sleep(UNDO_SECONDS / 2)
    server.review(report, "open")
    time.sleep(UNDO_SECONDS + 1)
    assert injection.SOPInstanceUID in held_by(server)

    server.review(report, "confirmed")
    wait_for(lambda: not server.reports(patient_id="undone"), pause=0.2)
    pacs.add(late := in_study(samples.ct_report("undone"), "undone"))
    (whole,) = fetched(server, [late, injection])
    assert (len(whole["sources"]), whole["review"]) == (2, "confirmed")
