from dataclasses import replace

import cv2
import numpy as np
import pytest

from overread.core.inference.catalog import SHIPPED, Catalog
from overread.core.settings import Settings
from overread.kinds.fundus.checks.glaucoma.scoring import (
    MAX_RELIEF,
    NEAR_LIMIT,
    NETWORK,
    TWO_CHANCES,
    logit,
)
from overread.pipeline.files import assess_readings, check_paths
from overread.pipeline.read import read_instance
from overread_training.common.export import write_model
from overread_training.fundus import demo, graphs
from overread_training.fundus.corpus import read_rows
from overread_training.fundus.instances import encoded
from tests.kinds.fundus.eyes import (
    RATIO,
    blurred,
    cupped,
    flags,
    healthy,
    left,
    record,
    report_of,
    rgb,
    right,
    visit_report,
    with_nasal_edge,
)
from tests.support.checklists import item_of


def signs(records, context):
    """Of the first one's visit."""
    found = visit_report(context, *records).checks[1].findings
    return [(finding.part, finding.code) for finding in found]


@pytest.mark.parametrize("eye", [healthy, cupped])
@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: pixels[150:490, :340],
        lambda pixels: pixels[245:395, 37:187],
        lambda pixels: pixels[:, ::-1],
        lambda pixels: cv2.resize(pixels, (2000, 2000), interpolation=cv2.INTER_CUBIC),
        lambda pixels: np.pad(pixels, ((0, 0), (180, 180), (0, 0))),
    ],
    ids=["loose crop", "tight crop", "mirror", "enlarged", "wide frame"],
)
def test_the_framing_hardly_changes_the_ratio(change, eye, context):
    whole, changed = report_of(eye(), context), report_of(change(eye()), context)
    assert changed.measurements[RATIO] == pytest.approx(whole.measurements[RATIO], abs=0.05)
    assert changed.checks[1].status == whole.checks[1].status


def test_the_outlines_lie_on_the_photograph(context):
    drawing = report_of(healthy()[:600], context).details["photograph"]
    disc, cup = (np.float32(drawing[k]) * (704, 600) for k in ("disc_outline", "cup_outline"))
    assert disc.mean(axis=0) == pytest.approx((112, 320), abs=12)
    assert np.ptp(disc[:, 1]) == pytest.approx(100, abs=15)
    assert np.ptp(cup[:, 1]) / np.ptp(disc[:, 1]) == pytest.approx(drawing[RATIO], abs=0.02)
    assert len(drawing["rim_profile"]) == 36


def test_real_eyes(corpus, context):
    rows = [row for row in read_rows(corpus / "fundus") if row["set"] == "hygd"]

    def flagged_share(label):
        files = [corpus / "fundus" / row["file"] for row in rows if row["label"] == label]
        found = check_paths(files[:: len(files) // 40], context)
        return np.mean([one.checks[1].status == "flagged" for one in found])

    # The ends of this set's intervals in the model's card.
    assert flagged_share("glaucoma") > 0.71
    assert flagged_share("normal") < 0.4
    full_size = [corpus / "fundus/full-size" / f"{n}.jpg" for n in ("hygd_0_0", "papila_RET004OD")]
    assert [one.checks[1].status for one in check_paths(full_size, context)] == ["flagged"] * 2


def test_the_fields_edge_beside_a_disc_does_not_make_it_look_healthy(corpus, context):
    shifts = []
    for file in sorted((corpus / "fundus/hrf").glob("*_g.jpg")):
        pixels = rgb(file)
        whole = report_of(pixels, context)
        x, y = np.mean(whole.details["photograph"]["disc_outline"], axis=0) * pixels.shape[1::-1]
        edged = with_nasal_edge(pixels, x, y, whole.measurements["disc_diameter_px"])
        shifts.append(
            logit(report_of(edged, context).checks[1].score) - logit(whole.checks[1].score)
        )
    assert len(shifts) == 15
    assert np.mean(shifts) > -0.25


def test_a_flag_names_the_eye_and_is_no_diagnosis(context):
    found = visit_report(context, right(), left(grader_logit=9))
    assert found.summary == "Refer: in the left eye, the optic disc looks glaucomatous."


@pytest.mark.parametrize(
    ("ratio", "doubt", "outcome"),
    [
        (0.7, 0.05, "flagged"),
        (0.69, 0.05, "passed"),
        (0.7, 0.3, "not-checked"),
        (0.5, 0.3, "passed"),
    ],
)
def test_a_large_cup_counts_whatever_the_graders_say(ratio, doubt, outcome, context):
    found = visit_report(context, left(ratio=ratio, cup_doubt=doubt))
    assert item_of(found, "cup-size").outcome == outcome


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({}, [("L", "cup-asymmetry")]),
        ({"ratio": 0.41}, []),
        ({"side": None}, []),
        ({"patient": "Q"}, []),
        ({"year": 2025}, []),
        ({"cup_doubt": 0.3}, []),
        ({"margin_in_view": 0.2}, []),
    ],
)
def test_asymmetry_between_the_eyes_of_one_visit(other, expected, context):
    assert signs([left(ratio=0.6), right(**other)], context) == expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({}, [("L", "cup-enlarged")]),
        ({"ratio": 0.46}, []),
        ({"camera": "Another"}, []),
        ({"side": "R"}, []),
        ({"year": 2027}, []),
    ],
)
def test_growth_since_an_earlier_visit_on_the_same_camera(other, expected, context):
    eyes = [record("now", 0.6), record("then", **{"ratio": 0.45, "year": 2024} | other)]
    assert signs(eyes, context) == expected


def test_slow_growth_shows_against_the_first_visit(context):
    visits = [record(str(n), 0.4 + 0.06 * n, year=2020 + n) for n in (3, 2, 1, 0)]
    assert (signs(visits, context), signs(visits[1:], context)) == ([("L", "cup-enlarged")], [])


def test_a_healthy_fellow_eye_eases_a_score_and_cannot_hide_it(context):
    def score(*eyes):
        return float(logit(visit_report(context, *eyes).checks[1].score))

    suspect = left(grader_logit=1)
    both = score(suspect, right(grader_logit=1))
    assert both == pytest.approx(score(suspect) - TWO_CHANCES)
    assert score(suspect, right(grader_logit=-30)) == pytest.approx(both - MAX_RELIEF)


def scoring(margin, context, name="left", **changes):
    """A left eye whose score, beside a healthy right one, lies so many logits over the limit."""

    def score(grader_logit):
        result = visit_report(context, left(grader_logit=grader_logit), right()).checks[1]
        return logit(result.score) - logit(result.threshold)

    return record(name, grader_logit=(margin - score(0)) / (score(1) - score(0)), **changes)


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        (0.1, None, "refer"),
        (-0.1, None, "retake"),
        (0.1 - NEAR_LIMIT, None, "retake"),
        (-0.1 - NEAR_LIMIT, None, "routine"),
        (-0.3, -0.1, "routine"),
        (-0.3, 0.1, "refer"),
        (-2, 0.1, "routine"),
    ],
)
def test_near_the_limit_one_photograph_clears_no_eye(first, second, outcome, context):
    eyes = [right(), scoring(first, context)]
    if second:
        eyes.append(scoring(second, context, "again", instability=0.1, look={"sharpness": 0.6}))
    found = visit_report(context, *eyes)
    assert found.measurements["outcome"] == outcome
    if outcome == "retake":
        assert found.status == "partial"
        assert found.summary == "Take a second photograph of the left eye."


@pytest.mark.parametrize("look", [{}, {"sharpness": 0.1}], ids=["exported twice", "blurred"])
def test_a_copy_or_a_failure_is_no_second_photograph(look, context):
    eyes = right(), scoring(-0.3, context), scoring(-0.3, context, "again", look=look)
    assert visit_report(context, *eyes).measurements["outcome"] == "retake"


def test_an_ungradable_fellow_is_retaken_before_a_doubtful_eye_refers(context):
    doubtful = scoring(-1.5, context)
    assert visit_report(context, doubtful).measurements["outcome"] == "refer"
    assert (
        visit_report(context, doubtful, blurred("a", side="R")).measurements["outcome"] == "retake"
    )


@pytest.mark.parametrize("size", [(460, 704), (704, 520)], ids=["squeezed", "flattened"])
def test_a_stretched_picture_is_measured_as_it_was_taken(size, context):
    whole = report_of(cupped(), context)
    stretched = report_of(cv2.resize(cupped(), size, interpolation=cv2.INTER_AREA), context)
    assert logit(stretched.checks[1].score) == pytest.approx(logit(whole.checks[1].score), abs=0.5)
    outlines = (np.array(one.details["photograph"]["disc_outline"]) for one in (whole, stretched))
    assert np.abs(np.subtract(*outlines)).max() < 0.015


def test_a_model_of_the_first_release_takes_the_features_that_it_knows(context, tmp_path):
    shipped = context.models.named(NETWORK.name).manifest
    parameters = {"method": NETWORK.name, "groups": {"Cam": 50}}
    changes = {"name": "own", "features": NETWORK.features[:22], "parameters": parameters}
    write_model(tmp_path, graphs.logistic(np.eye(22)[0], 0.0), shipped.model_copy(update=changes))
    own = replace(context, models=Catalog(tmp_path))
    assert visit_report(own, left(grader_logit=0, grey_logit=9), right()).checks[1].score == 0.5


def test_the_papers_method_can_be_chosen(context):
    chosen = replace(
        context, settings=Settings.model_validate({"Fundus": {"Method": "sparse-pca"}})
    )
    result = report_of(healthy(), chosen).checks[1]
    assert result.model.name == "glaucoma-sparse-pca"
    assert (result.status == "flagged") == (result.score >= result.threshold)


def test_the_demo_shows_what_it_promises(context):
    readings = [
        read_instance(encoded(one), str(n), context) for n, one in enumerate(demo.samples())
    ]
    *sound, cupped_eye, blurred = assess_readings(readings, context)
    assert [visit.status for visit in sound] == ["passed"] * 2
    assert {"large-cup", "cup-asymmetry", "cup-enlarged"} <= set(flags(cupped_eye.checks[1]))
    assert "blurred" in flags(blurred.checks[0])


def test_what_stays_after_a_deletion_has_no_outline():
    kept = record("eye").anonymous()
    assert kept.field.heat == ()
    assert (kept.disc.outline, kept.disc.cup_outline, kept.identity.patient_id) == ((), (), None)


def test_the_shipped_models_stay_small():
    def megabytes(pattern):
        return sum(file.stat().st_size for file in SHIPPED.glob(pattern)) / 1e6

    assert megabytes("fundus-*/*") + megabytes("glaucoma-*/*") < 34
    assert megabytes("*/*") < 40
