from datetime import datetime

import pytest

from overread.core.kind import Identity
from overread.features.qa.matching import Matcher
from overread.kinds.plan.checks.qa.exports import Row
from overread.kinds.plan.checks.qa.measurement import Measurement, Setup, outcomes
from overread.kinds.plan.record import BeamSummary, GroupSummary, PlanRecord


def plan(uid, patient, label, mu, month, technique="VMAT", **more):
    beam = BeamSummary(number=1, technique="VMAT", meterset=mu, n_control_points=2)
    return PlanRecord(
        source=uid,
        case=uid,
        identity=Identity(
            patient_id=patient, sop_instance_uid=uid, performed_at=datetime(2026, month, 1)
        ),
        groups=(GroupSummary(technique=technique, beams=(beam,)),),
        label=label,
        **more,
    )


PLANS = [
    plan("1", "0097", "Prostate", 500, 1),
    plan("2", "0097", "Boost", 620, 3),
    plan("3", "0097", "Boost", 655, 3),
    plan("4", "PHANTOM", "QA 1", 500, 1, verification=True, verifies="1"),
    plan("5", "B2", "Lung", 400, 6),
    plan("6", "B2", "Spine", 300, 6, technique="conformal"),
    plan("7", "012", "Neck", 700, 1),
    plan("8", "12", "Neck", 710, 1),
]
MATCHER = Matcher((one.source, one) for one in PLANS)


def match(patient=None, label=None, mu=None, month=None, uid=None):
    at = datetime(2026, month, 3) if month else None
    measurements = (Measurement(criterion="3%/2mm", rate=99, measured_at=at),)
    row = Row("1", patient, (uid,) if uid else (), (label,) if label else (), mu, measurements)
    found = MATCHER.match(row)
    return found.plan.id if found.plan else sorted({plan.id for plan in found.candidates})


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"uid": "2"}, "2"),
        ({"uid": "4"}, "1"),
        ({"uid": "4", "patient": "PHANTOM"}, "1"),
        ({"uid": "9", "patient": "0097", "label": "Prostate"}, "1"),
        ({"patient": "97", "label": "prostate"}, "1"),
        ({"patient": "97", "label": "QA_1"}, "1"),
        ({"patient": "97", "label": "Boost", "mu": 655.4}, "3"),
        ({"patient": "97", "label": "qa7", "mu": 620, "month": 3}, "2"),
        ({"patient": "97", "month": 1}, "1"),
        ({"patient": "b2", "month": 6}, "5"),
        ({"patient": "012", "label": "Neck"}, "7"),
    ],
)
def test_matches(row, expected):
    assert match(**row) == expected


@pytest.mark.parametrize(
    ("row", "candidates"),
    [
        ({"patient": "97", "label": "Boost", "month": 3}, ["2", "3"]),
        ({"patient": "97", "month": 3}, ["2", "3"]),
        ({"patient": "97", "label": "Prostate", "mu": 530}, ["1"]),
        ({"patient": "12", "label": "Neck"}, ["7", "8"]),
        ({"patient": "B2", "uid": "1"}, ["1", "5"]),
        ({"patient": "B2", "label": "Liver", "month": 6}, ["5"]),
        ({"patient": "B2", "label": "Lung", "month": 2}, ["5"]),
        ({"patient": "B2", "month": 12}, ["5"]),
        ({"patient": "C3", "label": "Lung"}, []),
        ({"label": "Lung", "mu": 400}, []),
    ],
)
def test_does_not_guess(row, candidates):
    assert match(**row) == candidates


def test_the_first_measurement_of_the_worst_beam_stands_for_a_plan():
    def measured(rate, day, beam=None):
        setup, at = Setup(per_beam=bool(beam)), datetime(2026, 1, day)
        return Measurement(criterion="3%/2mm", rate=rate, setup=setup, beam=beam, measured_at=at)

    whole, beams = outcomes(
        [measured(98, 2), measured(91, 1), measured(93, 1, "A"), measured(99, 2, "a")]
        + [measured(96, 1, "B")] * 2
    )
    assert (whole.first["3%/2mm"].rate, whole.latest["3%/2mm"].rate) == (91, 98)
    assert (beams.first["3%/2mm"].rate, beams.latest["3%/2mm"].rate) == (93, 96)
    assert (whole.covers(3), beams.covers(2), beams.covers(3)) == (True, True, False)
