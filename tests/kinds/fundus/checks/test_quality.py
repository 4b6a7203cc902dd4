from zlib import crc32

import cv2
import numpy as np
import pytest

from overread.kinds.fundus.measure.picture import no_larger_than
from overread.pipeline.files import check_paths
from overread_training.fundus.corpus import read_rows
from tests.kinds.fundus.eyes import RATIO, flags, healthy, left, report_of, rgb, visit_report


def exposed(pixels, gain):
    return (pixels * float(gain)).clip(0, 255).astype(np.uint8)


def with_glare(pixels):
    veil = cv2.circle(np.zeros(pixels.shape, np.float32), (60, 270), 90, (235,) * 3, cv2.FILLED)
    return cv2.max(pixels, cv2.GaussianBlur(veil, (0, 0), 12).astype(np.uint8))


FAULTS = {
    "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 7),
    "too-dark": lambda pixels: exposed(pixels, 0.1),
    "overexposed": lambda pixels: exposed(pixels, 1.8),
    "glare": with_glare,
    "implausible-colours": lambda pixels: pixels[..., ::-1],
    "no-disc": lambda pixels: pixels[100:600, 230:],
    "disc-cut-off": lambda pixels: pixels[:, 85:],
    "low-resolution": lambda pixels: cv2.resize(pixels, (176, 176), interpolation=cv2.INTER_AREA),
}


@pytest.mark.parametrize("code", FAULTS)
def test_a_fault_is_named_with_advice_and_leaves_no_verdict(code, context):
    found = report_of(FAULTS[code](healthy()), context)
    quality, glaucoma, _ = found.checks
    assert code in flags(quality), found.summary
    assert found.status == "flagged"
    assert "retake" in found.summary.lower()
    assert "refer the patient" in found.summary
    assert (glaucoma.status, glaucoma.score) == ("not-checked", None)
    assert RATIO not in found.measurements
    assert not found.details["photograph"]["disc_outline"]
    assert not found.in_baselines


@pytest.mark.parametrize("level", [0, 3, 128, 255])
@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (600, 800)])
def test_a_blank_frame_is_a_failed_shot(level, shape, context):
    found = report_of(np.full((*shape, 3), level, np.uint8), context)
    assert [result.status for result in found.checks] == ["flagged", *["not-checked"] * 2]


@pytest.mark.parametrize(("grey_logit", "expected"), [(-2, []), (1, ["overexposed"])])
def test_a_partly_burnt_out_disc_may_pass_and_may_not_refer(grey_logit, expected, context):
    eye = left(look={"clipped_share": 0.4}, grey_logit=grey_logit)
    assert flags(visit_report(context, eye).checks[0]) == expected


def test_an_unstable_verdict_is_refused(context):
    assert flags(visit_report(context, left(instability=0.5)).checks[0]) == ["blurred"]


def test_haze_is_refused(context):
    pixels = healthy()
    hazy = np.where(pixels[..., :1] > 20, 0.25 * pixels + 0.75 * np.array([200, 120, 95]), 0)
    assert "blurred" in flags(report_of(hazy.astype(np.uint8), context).checks[0])


def test_a_pale_scar_is_no_disc(context):
    scar = cv2.circle(np.zeros((704, 704), np.float32), (400, 350), 48, (1,), cv2.FILLED)
    scar = cv2.GaussianBlur(scar, (0, 0), 2)[..., None]
    scarred = (healthy() * (1 - scar) + scar * (250, 205, 150)).astype(np.uint8)
    assert "no-disc" in flags(report_of(scarred[100:600, 230:], context).checks[0])


def test_the_fovea_is_not_taken_for_a_disc_that_is_out_of_view(corpus, context):
    for file in sorted((corpus / "fundus/hrf").glob("*.jpg"))[:20]:
        assert report_of(rgb(file)[:, 330:690], context).checks[1].score is None, file.name


def worsened(pixels, disc_px):
    for share in (0.005, 0.01, 0.015, 0.02, 0.03, 0.05):
        yield cv2.GaussianBlur(pixels, (0, 0), share * disc_px)
    for gain in (0.6, 0.4, 0.25, 0.15):
        yield exposed(pixels, gain)


def assert_never_glaucoma(pixels, context):
    sharp = report_of(pixels, context)
    assert sharp.checks[1].status == "passed"
    worse = worsened(pixels, sharp.measurements["disc_diameter_px"])
    assert {report_of(one, context).checks[1].status for one in worse} == {"passed", "not-checked"}


def test_blurring_or_darkening_a_normal_eye_never_flags_glaucoma(context):
    assert_never_glaucoma(healthy(), context)


@pytest.mark.parametrize("name", ["hrf_01_h.jpg", "hygd_187_0.jpg"])
def test_near_the_threshold_they_hardly_raise_the_score(name, corpus, context):
    pixels = no_larger_than(rgb(corpus / "fundus/full-size" / name), 700)
    sharp = report_of(pixels, context)
    worse = worsened(pixels, sharp.measurements["disc_diameter_px"])
    highest = max(report_of(one, context).checks[1].score or 0 for one in worse)
    assert 0 < highest < sharp.checks[1].score + 0.12


def test_blur_that_would_move_the_score_is_refused(corpus, context):
    for file in sorted((corpus / "fundus/hrf").glob("*.jpg"))[:6]:
        pixels = rgb(file)
        disc_px = report_of(pixels, context).measurements["disc_diameter_px"]
        blurred = report_of(cv2.GaussianBlur(pixels, (0, 0), 0.033 * disc_px), context)
        assert "blurred" in flags(blurred.checks[0]), file.name


def test_no_cataractous_or_myopic_retina_is_set_aside(corpus, context):
    rows = read_rows(corpus / "fundus/odir")
    rows = [row for row in rows if crc32(row["patient"].encode()) % 2 == 0]  # The tuning half.
    hard = [row["file"] for row in rows if row["group"] in ("cataract", "pathological-myopia")]
    found = check_paths([corpus / "fundus/odir" / file for file in hard], context)
    assert len(found) == 48
    assert all("outcome" in one.measurements for one in found)


def test_few_ordinary_photographs_are_refused(corpus, context):
    sets = ("hygd", "acrima", "hrf", "drishti-gs", "papila-small")
    files = [file for name in sets for file in sorted((corpus / "fundus" / name).rglob("*.jpg"))]
    found = check_paths(files[::16], context)
    assert len(found) > 100
    assert np.mean([one.checks[0].status != "passed" for one in found]) <= 0.05
