import os
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from overread.core.settings import SettingsError, parse_settings
from overread.core.settings.plan import Limits, Machine, PlanSettings, Rule
from overread.kinds.plan.checks.rules.check import PlanRules
from overread.kinds.plan.geometry.beam import Accessories, Collimation, Prescription
from overread.kinds.plan.labels import side_named
from overread.kinds.plan.read.summary import summarise
from overread.pipeline.files import check_paths
from overread_training.plan.writer import to_bytes, to_dataset, uid_of
from tests.kinds.plan.builders import (
    SQUARE,
    advice,
    beam,
    flags,
    item,
    opposed,
    plan,
    read,
    reports,
    result,
    rules,
)
from tests.support.checklists import each_outcome, item_of

NARROW, CROSSED = [(-10, 10)] * 10, [*SQUARE[:4], (5, -5), *SQUARE[5:]]
ONLY_JAWS = Collimation({axis: np.array([[-50.0, 50]] * 4) for axis in "XY"})


def segments(*weights, second=NARROW, **fields):
    return beam([SQUARE, SQUARE, second, second], weights=weights, **fields)


def at_once(gray, apertures=(SQUARE, SQUARE), fractions=1, **fields):
    one = beam(apertures, **{"meterset": 150 * gray, "dose_gy": gray, **fields})
    return plan(one, fractions=fractions, course_gy=gray * fractions)


def with_group(made, **changes):
    return replace(made, groups=(*made.groups, replace(made.groups[0], number=2, **changes)))


def damaged(change, made=None):
    dataset = to_dataset(made or plan(*opposed()), "plan")
    change(dataset)
    return dataset


def first_beam(**elements):
    return damaged(lambda made: made.BeamSequence[0].update(elements))


def prescribed_to(*names, label="Plan"):
    def describe(made):
        (first,) = made.DoseReferenceSequence
        made.DoseReferenceSequence = [deepcopy(first) for _ in names]
        for number, (target, name) in enumerate(
            zip(made.DoseReferenceSequence, names, strict=True), 1
        ):
            target.DoseReferenceNumber, target.DoseReferenceDescription = number, name

    return damaged(describe, plan(label=label))


WRONG = [
    ("missing-meterset", plan(*opposed(meterset=None))),
    ("zero-meterset", plan(*opposed(meterset=0))),
    ("weights", plan(segments(0, 0.6, 0.5, 1))),
    ("weights", plan(segments(0, 0.5, 0.5, 0.9))),
    ("weights", plan(segments(0.1, 0.5, 0.5, 1))),
    ("crossed-leaves", plan(beam([CROSSED] * 2))),
    ("crossed-leaves", plan(beam(jaws={"X": (10, -10)}))),
    ("closed-field", plan(beam([[(0, 0)] * 10] * 2))),
    ("lost-mlc", plan(segments(0, 0.3, 0.6, 1, collimation=ONLY_JAWS))),
    ("duplicate-beam-name", plan(*opposed(name="ap"))),
    ("mixed-positions", plan(*opposed(patient_position="FFS"))),
    ("mixed-machines", plan(*opposed(machine="Other"))),
    ("isocentre-slip", plan(*opposed(isocentre=(0, 3, 0)))),
    ("beam-dose", plan(fractions=20)),
    ("fractions", plan(fractions=0)),
    ("dose-per-fraction", plan(beam(meterset=6000, dose_gy=50), course_gy=1250)),
    ("dose-per-fraction", plan(beam(meterset=2400, dose_gy=20), course_gy=500)),
    ("dose-per-fraction", plan(beam(meterset=24, dose_gy=0.2), course_gy=5)),
    ("dose-per-fraction", plan(beam(meterset=3000, dose_gy=25), fractions=2)),
    ("dose-per-fraction", plan(fractions=70, course_gy=140)),
    ("mu-per-cgy", plan(beam(meterset=2400))),
    ("mu-per-cgy", plan(beam(meterset=24))),
    ("tiny-segment", plan(segments(0, 0.998, 0.998, 1))),
    ("wedge-minimum", plan(*opposed(meterset=15, accessories=Accessories("DYNAMIC")))),
    ("rejected", plan(approval="REJECTED")),
    ("rejected", plan(approval="Rejected")),
    ("dose-for-field", at_once(70)),
    ("no-beams", with_group(plan(), beams=())),
    ("missing-beam", damaged(lambda made: made.BeamSequence.pop())),
    ("control-point-count", first_beam(NumberOfControlPoints=3)),
    ("lost-accessory", first_beam(NumberOfWedges=1)),
    ("sides-agree", prescribed_to("Right lung", label="Lung L")),
]


@pytest.mark.parametrize(("code", "wrong"), WRONG, ids=[code for code, _ in WRONG])
def test_a_wrong_plan_is_flagged_unless_the_rule_is_off(code, wrong):
    assert code in flags(wrong)
    assert code not in [finding.code for finding in rules(wrong, RulesOff=[code]).findings]


@pytest.mark.parametrize(
    ("sound", "advised"),
    [
        (plan(*opposed()), []),
        (plan(beam([CROSSED] * 2, jaws={"Y": (0, 50)})), []),
        (plan(*opposed(isocentre=(0, 0.2, 0))), []),
        (plan(*opposed(isocentre=(0, 0, 250))), ["isocentre-slip"]),
        (plan(beam(dose_gy=1.3, dose_coefficients={})), ["beam-dose"]),
        (plan(beam(meterset=2400, ssd_mm=3500)), ["mu-per-cgy"]),
        (plan(beam(meterset=900, accessories=Accessories("MOTORIZED"))), []),
        (plan(beam(meterset=2400, dose_gy=18), fractions=3, course_gy=54), []),
        (plan(beam(dose_gy=None), course_gy=None), []),
        (plan(segments(0, 0.9, 0.9, 1, second=[(0, 8)] + [(0, 0)] * 9)), ["tiny-segment"]),
    ],
)
def test_a_sound_plan_is_not_flagged(sound, advised):
    assert (flags(sound), advice(sound)) == ([], advised)


SITE = {"Machines": {"Linac": {"Energies": ["6X"], "LeafPairs": [10], "MaxBeamMu": 999}}}
BRACHYTHERAPY = damaged(
    lambda made: (
        made.pop("BeamSequence"),
        made.FractionGroupSequence[0].update({"ReferencedBeamSequence": [], "NumberOfBeams": 0}),
        made.update(
            {
                "ApplicationSetupSequence": [
                    item(ChannelSequence=[item(ChannelNumber=1, ChannelTotalTime=90)])
                ]
            }
        ),
    )
)
EMPTY = replace(plan(), groups=(replace(plan().groups[0], beams=()),))
SOUND = plan(*opposed(), approval="APPROVED")
UNMETERED, UNPRESCRIBED = plan(*opposed(meterset=None)), plan(course_gy=None)
SHAPELESS = plan(beam(collimation=Collimation()))
EXAMPLES = {
    **{(code, "flagged"): [wrong] for code, wrong in WRONG},
    ("unknown-machine", "flagged"): [plan(beam(machine="Other"))],
    ("energy", "flagged"): [plan(beam(energy=18))],
    ("mlc-model", "flagged"): [plan(beam([SQUARE[:8]] * 2))],
    ("machine-limit", "flagged"): [plan(beam(meterset=1000))],
    ("sides-agree", "passed"): [prescribed_to("Left lung", label="Lung L")],
    ("revision", "passed"): [plan(replaces=(uid_of("old"),)), to_bytes(plan(), "old")],
    ("verification", "passed"): [plan(verifies=uid_of("old")), to_bytes(plan(), "old")],
    ("verification", "not-checked"): [plan(intent="VERIFICATION")],
    ("tiny-segment", "passed"): [plan(segments(0, 0.5, 0.5, 1))],
    ("wedge-minimum", "passed"): [plan(beam(accessories=Accessories("DYNAMIC")))],
    ("no-beams", "not-checked"): [EMPTY],
    ("zero-meterset", "not-checked"): [UNMETERED],
    ("machine-limit", "not-checked"): [UNMETERED],
    ("beam-parameters", "not-checked"): [plan(beam(energy=None))],
    ("control-point-count", "not-checked"): [first_beam(NumberOfControlPoints=None)],
    ("closed-field", "not-checked"): [SHAPELESS],
    ("crossed-leaves", "not-checked"): [SHAPELESS],
    ("mixed-positions", "not-checked"): [first_beam(ReferencedPatientSetupNumber=9)],
    ("mixed-machines", "not-checked"): [first_beam(TreatmentMachineName="")],
    ("isocentre-slip", "not-checked"): [plan(*opposed(isocentre=None))],
    ("fractions", "not-checked"): [plan(fractions=None)],
    ("dose-per-fraction", "not-checked"): [UNPRESCRIBED],
    ("dose-for-field", "not-checked"): [at_once(20, radiation="ELECTRON")],
    ("beam-dose", "not-checked"): [plan(*opposed(dose_gy=None))],
    ("mu-per-cgy", "not-checked"): [BRACHYTHERAPY],
}


@each_outcome(PlanRules.checklist)
def test_each_item_has_each_of_its_outcomes(item, outcome):
    usual = {"passed": [SOUND], "not-applicable": [EMPTY]}
    files = EXAMPLES.get((item, outcome)) or usual[outcome]
    assert item_of(reports(*files, **SITE)[0], item).outcome == outcome


def test_a_plan_that_came_alone_passes_its_rules_with_each_value_and_limit():
    (report,) = reports(SOUND)
    dose = item_of(report, "dose-per-fraction")
    assert (result(report).status, report.status) == ("passed", "partial")
    assert (dose.message, dose.value) == ("2 Gy a fraction, within 0.5 to 35.", 2)
    assert item_of(report, "mu-per-cgy").limit == "0.6 to 3 MU per cGy"


def test_summed_beam_doses_are_no_prescription():
    (report,) = reports(UNPRESCRIBED)
    assert report.title == "Plan: conformal, 25 fractions"
    assert result(report).reason.endswith("Export the plan with its prescription.")
    assert flags(plan(beam(dose_gy=50, meterset=6000), course_gy=None))[0] == "dose-per-fraction"


@pytest.mark.parametrize("times", [1, 10])
@pytest.mark.parametrize("fields", [{"radiation": "PROTON"}, {"unit": "MINUTE"}])
def test_metersets_that_no_rule_can_judge_are_said_to_be_unchecked(fields, times):
    checked = rules(plan(beam(meterset=240 * times, **fields)))
    assert checked.status == "not-checked"
    assert checked.reason.startswith("Its metersets were not checked")


NERVE, LUNG, WIDE = [[(-2.5, 2.5)]] * 2, [[(-30, 30)] * 6] * 2, [[(-90, 90)] * 16] * 2


@pytest.mark.parametrize(
    ("outcome", "made"),
    [
        ("passed", at_once(80, NERVE, width=5)),
        ("passed", at_once(34, LUNG)),
        ("passed", at_once(18, LUNG, fractions=3)),
        ("passed", at_once(8, WIDE)),
        ("flagged", at_once(50, LUNG)),
        ("flagged", at_once(70, WIDE)),
        ("flagged", at_once(35, WIDE, fractions=2)),
        ("flagged", at_once(20, WIDE)),
        ("flagged", at_once(70, radiation="PROTON")),
        ("not-checked", at_once(20, WIDE, accessories=Accessories(block=True))),
        ("not-checked", at_once(80, LUNG, accessories=Accessories(block=True))),
    ],
)
def test_the_dose_of_a_fraction_against_the_size_of_the_field(outcome, made):
    dataset = to_dataset(made, "plan")
    if made.groups[0].beams[0].accessories.block:
        dataset.BeamSequence[0].BlockSequence = [item(BlockNumber=1)]
    assert item_of(reports(dataset)[0], "dose-for-field").outcome == outcome


@pytest.mark.parametrize(("mm", "outcome"), [(4, "passed"), (40, "flagged"), (None, "not-checked")])
def test_eighty_gray_through_a_cone(mm, outcome):
    cone = item(
        ApplicatorType="PHOTON_CIRC", ApplicatorGeometrySequence=[item(ApplicatorOpening=mm)]
    )
    made = damaged(lambda d: d.BeamSequence[0].update({"ApplicatorSequence": [cone]}), at_once(80))
    assert item_of(reports(made)[0], "dose-for-field").outcome == outcome


def test_deliberate_isocentres_get_one_line():
    beams = [
        beam(number=n, meterset=40, dose_gy=1 / 3, isocentre=(0, 7, 50 * (n % 3)))
        for n in range(1, 7)
    ]
    (finding,) = rules(plan(*beams)).findings
    assert (finding.message, finding.advice) == (
        "The beams have 3 isocentres, 50.0 mm or more apart.",
        True,
    )


@pytest.mark.parametrize(
    ("names", "side"),
    [(["Right lung"], "right"), (["Left neck", "Larynx"], None), (["PTV_Lt", "PTV Right"], None)],
)
def test_the_prescription_names_a_side_if_all_of_its_highest_targets_do(names, side):
    record = summarise(read(prescribed_to(*names)), "", PlanSettings())
    assert (record.side, record.prescribed_side) == (side, side)


def test_a_finding_names_the_beam_and_the_place():
    (finding,) = rules(plan(beam([SQUARE, CROSSED], name="AP", meterset=240))).findings
    assert (finding.part, finding.field, finding.value) == ("1", "mlc", 10)
    assert finding.message == (
        "Beam 1 (AP) has leaf pair 5 crossed by 10 mm in the field, at control point 1."
    )


def test_a_limit_can_be_changed_but_not_to_nonsense():
    assert flags(plan(), Limits={"ConformalMuPerCgy": [0.6, 1.1]}) == ["mu-per-cgy"]
    for bad in ({"Limits": {"ConformalMuPerCgy": [3, 1]}}, {"RulesOff": ["weight"]}):
        with pytest.raises(SettingsError, match=r"Overread\.Plan\."):
            parse_settings({"Plan": bad})


def test_a_beam_or_control_point_that_went_missing_is_flagged():
    lost_beam, lost_reference, lost_point = (to_dataset(plan(*opposed()), "p") for _ in range(3))
    del lost_beam.BeamSequence[1]
    del lost_reference.FractionGroupSequence[0].ReferencedBeamSequence[1]
    lost_point.BeamSequence[0].NumberOfControlPoints = 3
    assert flags(lost_beam)[0] == flags(lost_reference)[0] == "missing-beam"
    assert flags(lost_point) == ["control-point-count"]


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ({"Energies": ["6 MV", "9e"], "LeafPairs": [10], "LeafWidthsMm": [5, 10]}, []),
        ({"Energies": ["6FFF", "6 MeV", "10"]}, ["energy"]),
        ({"LeafPairs": [60]}, ["mlc-model"]),
        ({"LeafWidthsMm": [2.5, 5]}, ["mlc-model"]),
        ({"MaxBeamMu": 200}, ["machine-limit"]),
        ({"MinBeamMu": 300}, ["machine-limit"]),
        ({"MaxFieldMm": [400, 90]}, ["machine-limit"]),
    ],
)
def test_the_machine_list(machine, expected):
    assert flags(plan(), Machines={"linac": machine}) == expected
    assert flags(plan(), Machines={"Another": machine}) == ["unknown-machine"]


@pytest.mark.parametrize(
    ("side", "labels"),
    [
        ("left", ["Left breast", "LT_CW", "BreastL", "L Lung", "RT breast L", "Mamma li", "LUL"]),
        ("right", ["RIGHT", "Rt Breast", "RT BREAST", "Lung_R", "sein droit", "RLL SBRT"]),
        (
            "right",
            ["RBREAST", "R_PBI", "Breast Rt", "RTBREAST", "Mamma re", "Mamma re Boost", "CWR"],
        ),
        (
            "left",
            ["LBREAST", "L_PBI", "LEFTBREAST", "Lt breast re-plan", "Left breast RT", "L lung R1"],
        ),
        (
            None,
            ["Lung Re-plan", "Neck re-CT", "Lung R1", "Mamma Replan", "Mamma re-plan", "Lung Dx"],
        ),
        (
            None,
            [
                "Breast RT",
                "BREAST_RT",
                "RT Mamma",
                "RT boost",
                "REAR",
                "LIVER",
                "L+R neck",
                "Boost L5",
            ],
        ),
        (None, ["L5 spine", "Prostate RT", "Bilat breast L", "LT RT lat", "Bright", "Plan R1"]),
    ],
)
def test_the_side_in_a_label(side, labels):
    assert {label: side_named(label) for label in labels} == dict.fromkeys(labels, side)


@pytest.mark.parametrize(
    "link", [{"replaces": (uid_of("old"),), "label": "New"}, {"label": "Plan:1"}]
)
def test_a_revision_shows_what_changed_and_takes_the_place_of_the_earlier_plan(link):
    old = to_bytes(plan(*opposed()), "old", "patient", datetime(2026, 1, 1))
    new = to_bytes(plan(*opposed(energy=15), **link), "new", "patient", datetime(2026, 1, 2))
    later, earlier = reports(new, old)
    change = {"part": "2", "field": "energy", "label": "energy", "before": "6X", "after": "15X"}
    assert later.details["previous"]["changes"] == [change]
    assert result(later).findings[0].message.endswith("beam 2 energy from 6X to 15X.")
    assert (later.in_baselines, earlier.in_baselines) == (True, False)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"dose_gy": 1.05}, "beam 2 dose (Gy) from 1 to 1.05"),
        ({"dose_rate": 300}, "beam 2 dose rate from none to 300"),
        ({"ssd_mm": 900}, "beam 2 SSD (mm) from none to 900"),
        (
            {"collimation": beam([[*SQUARE[:9], (-51, 49)]] * 2).collimation},
            "beam 2 aperture offset",
        ),
        ({"collimation": beam([SQUARE] * 2, jaws={"Y": (-60, 60)}).collimation}, "beam 2 jaw Y1"),
    ],
)
def test_a_revision_says_what_changed(change, said):
    new = plan(*opposed(**change), replaces=(uid_of("old"),))
    assert f"Changed: {said}" in rules(new, to_bytes(plan(*opposed()), "old")).findings[0].message


def test_a_revision_whose_leaves_moved_says_so_though_no_figure_changed():
    steps = [(-50, 50)] * 5 + [(-20, 20)] * 5
    new = plan(beam([steps[::-1]] * 2), replaces=(uid_of("old"),))
    checked = rules(new, to_bytes(plan(beam([steps] * 2)), "old"))
    assert checked.findings[0].message.endswith("Changed: beam 1 control points.")


@pytest.mark.parametrize("created", [("0900", "1000"), (None, None), (None, "0800")])
@pytest.mark.parametrize("keys", [("a", "b"), ("b", "a")])
def test_revisions_of_one_plan_time_go_by_creation_and_then_arrival(
    created, keys, tmp_path, context
):
    for order, (key, time) in enumerate(zip(keys, created, strict=True)):
        made = to_dataset(plan(beam(meterset=240 + order)), key, patient="one")
        if time:
            made.InstanceCreationDate, made.InstanceCreationTime = "20260201", time
        made.save_as(path := tmp_path / f"{key}.dcm")
        arrived = 1e9 + (-order if all(created) else order)
        os.utime(path, (arrived, arrived))
    superseded = {
        r.measurements["total_mu"]: r.details["superseded"]
        for r in check_paths([tmp_path], context)
    }
    assert superseded == {240: True, 241: False}


def test_another_patients_plan_of_the_same_label_is_no_revision():
    both = reports(to_bytes(plan(), "one"), to_bytes(plan(), "two"))
    assert [report.details["previous"] for report in both] == [None, None]


def test_a_verification_plan_is_linked_and_only_its_beams_are_checked():
    check = plan(fractions=1, verifies=uid_of("clinical"))
    verification, clinical = reports(check, to_bytes(plan(label="Pelvis"), "clinical"))
    assert verification.details["clinical"]["label"] == "Pelvis"
    assert [(r.check, r.status) for r in verification.checks] == [("plan-rules", "passed")]
    assert (verification.in_baselines, clinical.in_baselines) == (False, True)
    tenfold = plan(beam(meterset=2400), verifies=uid_of("clinical"))
    assert rules(tenfold, to_bytes(plan(), "clinical")).status == "not-checked"
    assert "zero-meterset" in flags(plan(beam(meterset=0), intent="VERIFICATION"))


def test_fraction_groups_are_checked_and_measured_apart():
    (first,) = plan().groups
    boost = replace(first, number=2, beams=(beam(number=2, meterset=2400),))
    (report,) = reports(replace(plan(), groups=(first, boost)))
    assert (report.measurements["total_mu"], report.measurements["n_beams"]) == (240, 2)
    assert [group["total_mu"] for group in report.details["groups"]] == [240, 2400]
    assert result(report).findings[0].message.startswith("Fraction group 2: The plan has 2400 MU")
    assert report.measurements["fraction_group"] == 1


def test_a_fraction_group_is_prescribed_what_only_its_beams_give_dose_to():
    boost = {"fractions": 5, "prescription": Prescription(10, 2)}
    made = to_dataset(
        with_group(plan(), beams=(beam(number=2, dose_coefficients={2: 1}),), **boost), "p"
    )
    for group in made.FractionGroupSequence:
        del group.ReferencedDoseReferenceSequence
    (report,) = reports(made)
    assert (report.title, result(report).status) == (
        "Plan: conformal, 25 × 2 Gy + 5 × 2 Gy",
        "passed",
    )


def test_the_manual_names_every_rule_and_setting():
    page = "".join(
        (Path(__file__).parents[4] / "docs" / name).read_text()
        for name in ("plans.md", "plan-dose.md", "plan-goals.md")
    )
    settings = [f.alias for s in (PlanSettings, Limits, Machine) for f in s.model_fields.values()]
    assert [name for name in (*get_args(Rule), *settings) if f"`{name}`" not in page] == []


@pytest.mark.parametrize(("mu", "beams"), [(3, 1), (300, 2)])
def test_a_portal_field_with_the_mu_of_a_treatment_is_counted(mu, beams):
    dataset = first_beam(TreatmentDeliveryType="TRMT_PORTFILM")
    dataset.FractionGroupSequence[0].ReferencedBeamSequence[0].BeamMeterset = mu
    assert len(read(dataset).groups[0].beams) == beams
