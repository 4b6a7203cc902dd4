import copy
import json
from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid

from overread.core import dicom
from overread.kinds.plan.geometry.beam import Collimation
from overread.kinds.plan.kind import KIND
from overread_training.plan import generate
from overread_training.plan.writer import to_bytes, to_dataset
from tests.kinds.plan.builders import (
    SQUARE,
    beam,
    encoded,
    flags,
    item,
    opposed,
    plan,
    read,
    reports,
    result,
    rules,
    summary,
)

STAIRS = [(0, 4), (-5, 10), (0, 19), (3, 40)]
JAWS = {"X": (-2, 30), "Y": (-15, 20)}


def dataset(*beams):
    return to_dataset(plan(*beams), "plan")


def stairs():
    return dataset(beam([STAIRS] * 2, jaws=JAWS))


def first_point(instance):
    return instance.BeamSequence[0].ControlPointSequence[0]


def positions(instance):
    return first_point(instance).BeamLimitingDevicePositionSequence


def enhanced(leaf_angle=0, tips=None, boundaries=(-20, -10, 0, 10, 20), offset=(0, 0), jaws=JAWS):
    instance = stairs()
    tips = np.transpose(STAIRS) if tips is None else tips
    devices = [("130330", 0, jaws["X"], None), ("130330", 90, jaws["Y"], None)]
    devices.append(("130331", leaf_angle, np.ravel(tips).tolist(), boundaries))
    made = instance.BeamSequence[0]
    del made.BeamLimitingDeviceSequence, first_point(instance).BeamLimitingDevicePositionSequence
    made.EnhancedRTBeamLimitingDeviceDefinitionFlag = "YES"
    made.EnhancedRTBeamLimitingDeviceSequence = [
        item(
            DeviceIndex=index,
            DeviceTypeCodeSequence=[item(CodeValue=code, CodingSchemeDesignator="DCM")],
            BeamModifierOrientationAngle=angle,
            ParallelRTBeamDelimiterDeviceSequence=[
                item(
                    NumberOfParallelRTBeamDelimiters=len(edges) - 1,
                    ParallelRTBeamDelimiterBoundaries=list(edges),
                )
            ]
            if edges
            else [],
        )
        for index, (code, angle, _, edges) in enumerate(devices, 1)
    ]
    first_point(instance).EnhancedRTBeamLimitingOpeningSequence = [
        item(
            ReferencedDeviceIndex=index,
            ParallelRTBeamDelimiterPositions=list(values),
            RTBeamLimitingDeviceOffset=list(offset) if edges else [0, 0],
        )
        for index, (_, _, values, edges) in enumerate(devices, 1)
    ]
    return instance


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tips": np.transpose(STAIRS) - 7, "boundaries": (-23, -13, -3, 7, 17), "offset": (7, 3)},
        {"leaf_angle": 180, "tips": -np.transpose(STAIRS)[::-1, ::-1]},
    ],
)
def test_the_enhanced_sequences_give_what_the_classic_ones_do(options):
    classic = summary(read(stairs()))
    assert classic.metrics["pa"] == pytest.approx((4 * 5 + 12 * 10 + 19 * 10 + 27 * 10) / 100)
    assert summary(read(enhanced(**options))) == classic


def test_enhanced_leaves_at_ninety_degrees_travel_in_y_with_boundaries_running_to_minus_x():
    turned = summary(read(enhanced(90, jaws={"X": (-20, 15), "Y": (-2, 30)})))
    assert turned.metrics["pa"] == summary(read(stairs())).metrics["pa"]


def test_a_collimator_that_is_not_modelled_is_said_to_be_unchecked():
    instance = enhanced()
    cone = instance.BeamSequence[0].EnhancedRTBeamLimitingDeviceSequence[2]
    cone.DeviceTypeCodeSequence[0].CodeValue = "130332"
    (report,) = reports(instance)
    assert (result(report).status, "circular" in result(report).reason) == ("not-checked", True)
    assert "pa" not in report.measurements


def test_swapped_axes_change_only_the_field_size():
    plain = beam([STAIRS] * 2, jaws=JAWS)
    jaws, (layer,) = plain.collimation.jaws, plain.collimation.layers
    swapped = Collimation({"X": jaws["Y"], "Y": jaws["X"]}, (replace(layer, axis="Y"),))
    before, after = (
        summary(read(dataset(b))) for b in (plain, replace(plain, collimation=swapped))
    )
    assert after.metrics == before.metrics | {"x1": 3.5, "y1": 3.2}


def test_layers_of_one_name_are_told_apart_and_may_be_listed_pair_by_pair():
    instance = stairs()
    made, expected = instance.BeamSequence[0], summary(read(instance)).metrics["pa"]
    twin = copy.deepcopy(made.BeamLimitingDeviceSequence[2])
    twin.NumberOfLeafJawPairs, twin.LeafPositionBoundaries = 2, [-20, 0, 20]
    made.BeamLimitingDeviceSequence.append(twin)
    wide = item(RTBeamLimitingDeviceType="MLCX", LeafJawPositions=[-90, -90, 90, 90])
    positions(instance).insert(0, wide)
    assert summary(read(instance)).metrics["pa"] == expected
    wide.LeafJawPositions = [-9, 60, 70, 70]
    positions(instance)[3].LeafJawPositions = [-5, 10, 30, 30, -9, -9, 25, 25]
    assert summary(read(instance)).metrics["pa"] == 0.6  # 12 mm of the first pair, 5 mm high.


@pytest.mark.parametrize(
    ("stop", "direction", "turn"), [(179, "CW", 358), (179, "CC", -2), (181, "CC", -360)]
)
def test_an_arc_of_two_control_points_follows_its_direction(stop, direction, turn):
    instance = dataset(beam(gantry=[181, 200]))
    first_point(instance).GantryRotationDirection = direction
    instance.BeamSequence[0].ControlPointSequence[1].GantryAngle = stop
    found = summary(read(instance))
    assert (found.beams[0].rotation_deg, found.technique) == (turn, "conformal arc")


def test_a_static_beam_needs_no_weights_and_a_setup_beam_is_no_treatment():
    instance = dataset(*opposed())
    instance.BeamSequence[0].TreatmentDeliveryType = "SETUP"
    del instance.BeamSequence[1].FinalCumulativeMetersetWeight
    for point in instance.BeamSequence[1].ControlPointSequence:
        point.CumulativeMetersetWeight = None
    found = summary(read(instance))
    assert ([b.number for b in found.beams], found.total_mu, found.metrics["pa"]) == ([2], 120, 100)


def test_a_generated_plan_survives_dicom_in_any_transfer_syntax():
    made = generate.vmat(np.random.default_rng(0), site="brain")
    instance = to_dataset(made, "plan")
    assert summary(read(instance)).metrics == pytest.approx(summary(made).metrics)
    instance.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert summary(read(instance)).metrics == pytest.approx(summary(made).metrics)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"\\19\\", b"\\xx\\", "does not hold 8 numbers"),
        (b"\\19\\", b"\\191", "does not hold 8 numbers"),
        (b"-5\\0\\3", b"NaN\\\\3", "does not hold 8 numbers"),
        (b"-2\\30", b"nan\\3", "not a finite number"),
        (b"-2\\30", b"0\\9e9", "over 1000 mm"),
        (b"-20\\-10", b"-10\\-20", "do not rise"),
        (b"PHOTON", b"PHOTOX", "unknown Radiation Type"),
    ],
)
def test_a_damaged_value_is_an_error_that_names_it(old, new, cause):
    content = encoded(stairs())
    assert old in content
    (report,) = reports(content.replace(old, new))
    assert (report.status, report.kind) == ("error", "plan")
    assert cause in report.summary


def test_what_is_absent_is_never_passed():
    assert flags(stairs()) == []
    for keyword in ("GantryAngle", "NominalBeamEnergy", "BeamLimitingDevicePositionSequence"):
        instance = stairs()
        delattr(first_point(instance), keyword)
        assert rules(instance).status in ("not-checked", "flagged"), keyword
    instance = stairs()
    del instance.BeamSequence, instance.FractionGroupSequence
    assert rules(instance).status == "not-checked"


def test_a_plan_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("overread.kinds.plan.read.plan.MAX_CONTROL_POINTS", 3)
    (report,) = reports(plan(*opposed()))
    assert report.summary == "The plan has 4 control points, over the limit of 3."


def test_the_view_holds_every_control_point():
    content = to_bytes(plan(beam([SQUARE] * 3, [350, 360, 370], jaws={"Y": (-9, 9)})), "plan")
    (view,) = json.loads(KIND.view(dicom.parse(content), {}).content)["beams"]
    assert (view["gantry_deg"], view["cumulative_meterset"]) == ([350, 0, 10], [0, 120, 240])
    assert (view["jaws_x_mm"], view["jaws_y_mm"]) == (None, [[-9, 9]] * 3)
    assert view["layers"][0]["positions_mm"][2] == [[-50] * 10, [50] * 10]


def test_an_anonymous_record_keeps_its_features_and_no_label_or_uid(context):
    made = plan(
        *opposed(name="Smith"), label="Jones", structure_set_uid="1.2.3", replaces=("1.2.4",)
    )
    record = KIND.read(dicom.parse(to_bytes(made, "Miller")), "source", context).anonymous()
    stored = record.model_dump_json()
    assert not any(word in stored for word in ("Smith", "Jones", "MILLER", "1.2.", "2026"))
    subject = KIND.join([type(record).model_validate_json(stored)], [], context)
    assert KIND.describe(subject).measurements["pa"] == 100
