from dataclasses import replace

import pytest

from overread.core.settings import parse_settings
from tests.support.dose import PET_HEADER, advice, check_log, flags


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (PET_HEADER, (70, 259, 250)),
        (("weight_kg", "activity_mbq", "dlp_mgycm"), (70, 259, 250)),
        (("Mass (kg)", "Administered activity (MBq)", "DLP total (mGy.cm)"), (70, 259, 250)),
        (("Patient weight [lbs]", "Dose (mCi)", "CT DLP (Gy·cm)"), (154.3236, 7, 0.25)),
        (("WEIGHT LB", "PET dose(MBq)", "DLP(mGy cm)"), (154.3236, 259, 250)),
        (("Wt", "Injected dose", "DLP", "Residual activity (MBq)"), ("70kg", "7 mCi", 250, 4)),
        (("Gewicht (kg)", "Aktivität (MBq)", "Dosis CT [mGy*cm]"), (70, 259, 250)),
        (("Syringe (MBq)", "Given (MBq)", "Lean mass (kg)", "Wt", "DLP"), (270, 259, 50, 70, 250)),
        (("Weight (lb)", *PET_HEADER), (154, 70, 259, 250)),
    ],
)
def test_headings_and_units(context, tmp_path, header, row):
    (one,) = check_log(context, tmp_path, header, row)
    read = [one.measurements[name] for name in ("weight_kg", "activity_mbq", "total_dlp_mgycm")]
    assert read == pytest.approx([70, 259, 250], rel=1e-6)
    assert one.status == "passed"


def test_an_option_maps_other_headings(context, tmp_path):
    settings = parse_settings(
        {"Tables": {"Columns": {"weight": "Gewicht", "total_dlp_mgycm": "CT"}}}
    )
    (one,) = check_log(replace(context, settings=settings), tmp_path, ("Gewicht", "CT"), (70, 250))
    assert one.measurements == {"weight_kg": 70, "total_dlp_mgycm": 250}


def test_a_bad_row_is_reported_by_number_and_the_others_are_checked(context, tmp_path):
    rows = (70, 259, 250), (70, "25O", 250), (70, "", 0), (70, "", "")
    good, bad, zero, empty = check_log(context, tmp_path, PET_HEADER, *rows)
    assert (good.status, bad.status, bad.source[-2:]) == ("passed", "error", "#2")
    assert bad.summary.startswith("Row 3, column “Activity (MBq)”")
    assert "zero-dose" in flags(zero)
    assert empty.status != "passed"


@pytest.mark.parametrize(
    ("header", "cause"),
    [(("Weight (st)",), "no unit of weight"), (("DAP",), "needs its unit"),
     (("DLP", "Total DLP"), "could both be"),
     (("Weight", "Rest (MBq)", "Stress (MBq)"), "could both be")],
)  # fmt: skip
def test_a_doubtful_heading_is_refused(context, tmp_path, header, cause):
    (one,) = check_log(context, tmp_path, header, [11] * len(header))
    assert (one.status, cause in one.summary) == ("error", True)


def test_no_row_passes_on_a_formulas_error(context, tmp_path):
    header = (*PET_HEADER, "Age", "Tracer")
    good = (70, 259, 250, 60, "FDG")
    rows = [(*good[:at], "#N/A", *good[at + 1 :]) for at in range(len(good))]
    *bad, last = check_log(context, tmp_path, header, *rows, good)
    assert [one.summary for one in bad] == [
        f"Row {row}, column “{name}”: “#N/A” is a formula's error."
        for row, name in enumerate(header, 2)
    ]
    assert last.status == "passed"


def test_an_openrem_export(context, tmp_path):
    row = {
        "Model name": "Acme", "Station name": "CT1", "Display name": "Room 1",
        "Study date": "01/02/2024", "Age": 61.5, "Height": 1.7, "Mass (kg)": 80,
        "Test patient?": "", "Study description": "CT Chest", "Requested procedure": "Thorax",
        "DLP total (mGy.cm)": 1805, "E1 Type": "Constant Angle Acquisition", "E1 CTDIvol": 0.1,
        "E1 DLP": 5, "E2 Type": "Spiral Acquisition", "E2 Scanning length": 300, "E2 CTDIvol": 60,
        "E2 Phantom": "32 cm", "E2 DLP": 1800, "E3 CTDIvol": "",
    }  # fmt: skip
    (one,) = check_log(context, tmp_path, list(row), list(row.values()))
    assert one.group == "CT, CT Chest, Room 1"
    assert {code: f.part for code, f in flags(one).items()} == {"notification-value": "2"}
    assert "DateOrder" in advice(one)["unread-date"].message


def test_both_planes_of_an_openrem_fluoroscopy_export(context, tmp_path):
    header = ("A DAP total (Gy.m^2)", "A Dose RP total (Gy)", "B Dose RP total (Gy)")
    (one,) = check_log(context, tmp_path, header, (0.01, 3, 2.5))
    assert flags(one)["skin-dose-follow-up"].value == 5.5


def test_an_older_openrem_fluoroscopy_export_states_no_units(context, tmp_path):
    (one,) = check_log(context, tmp_path, ("A Dose RP total", "A Fluoro time total"), (3, 600))
    assert one.measurements == {"total_air_kerma_gy": 3, "fluoro_time_s": 600}


def test_openrems_longer_event_headings(context, tmp_path):
    header = (
        "Total DLP (mGy·cm)",
        "E1 Acquisition type",
        "E1 CTDI phantom type",
        "E1 CTDIvol (mGy)",
    )
    row = (900, "Spiral Acquisition", "IEC Body Dosimetry Phantom", 60)
    (one,) = check_log(context, tmp_path, header, row)
    assert flags(one)["notification-value"].usual_range == (0, 50)


def test_openrems_mammography_exports(context, tmp_path):
    header = [f"E{n} {part}" for n in "123" for part in ("Laterality", "AGD")]
    (exam,) = check_log(context, tmp_path, header, ("Left", 1.5, "Right", 1.25, "Left", 2))
    assert exam.measurements == {
        "max_glandular_dose_mgy": 2,
        "left_glandular_dose_mgy": 3.5,
        "right_glandular_dose_mgy": 1.25,
    }
    (view,) = check_log(context, tmp_path, ("View", "AGD"), ("CC", 150))
    assert (view.details["modality"], "impossible-value" in flags(view)) == ("mammography", True)


def test_a_protocol_can_rule_out_fdg(context, tmp_path):
    rows = [(name, 70, 150) for name in ("Whole body", "Ga-68 PSMA", "Bone scan")]
    found = check_log(context, tmp_path, ("Protocol", *PET_HEADER[:2]), *rows)
    assert [one.details["tracer"] for one in found] == ["FDG", "Ga-68", "unnamed tracer"]


def test_full_width_letters_read_as_plain_ones(context, tmp_path):
    header = ("Patient ID", "Tracer", "Weight (kg)", "Activity (MBq)")
    (exam,) = check_log(context, tmp_path, header, ("Ａ０１", "ＦＤＧ", "７０．５", 260))
    assert (exam.patient_id, exam.details["tracer"], exam.status) == ("A01", "FDG", "passed")
    assert exam.measurements["weight_kg"] == 70.5


@pytest.mark.parametrize("key", ["Accession number", "Patient ID"])
def test_a_log_with_a_row_a_series(context, tmp_path, key):
    header = (key, "Date", "Protocol", "Series", "CTDIvol", "DLP")
    series = ("Topogram", 0.1, 6), ("Arterial", 9, 449), ("Portal venous", 11, 474)
    rows = [(exam, "2026-03-14", "CT Abdomen", *one) for one in series for exam in ("A1", "A2")]
    first, second = check_log(context, tmp_path, header, *rows)
    assert first.measurements["total_dlp_mgycm"] == second.measurements["total_dlp_mgycm"] == 929
    assert [event["protocol"] for event in first.details["events"]] == [name for name, *_ in series]


def test_an_exams_total_on_each_of_its_rows_counts_once(context, tmp_path):
    header = ("Accession", "Series", "CTDIvol", "Total DLP")
    (one,) = check_log(context, tmp_path, header, ("A", 1, 9, 929), ("A", 2, 11, 929))
    assert (one.measurements["total_dlp_mgycm"], one.measurements["max_ctdivol_mgy"]) == (929, 11)


def test_an_exam_with_a_bad_row_is_not_audited_by_half(context, tmp_path):
    header = ("Accession", "Series", "DLP")
    (one,) = check_log(context, tmp_path, header, ("A", 1, 400), ("A", 2, "4OO"))
    assert (one.status, one.summary[:5]) == ("error", "Row 3")
