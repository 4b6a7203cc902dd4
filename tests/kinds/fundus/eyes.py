"""Pictures of eyes, and short ways to their reports."""

from datetime import datetime
from functools import cache

import cv2
import numpy as np

from overread.core.kind import Identity
from overread.kinds.fundus.case import visit_of
from overread.kinds.fundus.measure.texture import TEXTURE_NAMES
from overread.kinds.fundus.record import N_EMBEDDING, Appearance, Disc, Field, Photograph, Ratios
from overread.pipeline.files import assess_readings
from overread.pipeline.read import Reading, read_instance
from overread_training.fundus import demo
from overread_training.fundus.instances import encoded, photograph

RATIO = "vertical_cup_disc_ratio"


def _halved(pixels):
    return cv2.resize(pixels, (704, 704), interpolation=cv2.INTER_AREA)


@cache
def healthy():
    """A real left eye. Its disc is 100 pixels wide, at (112, 320)."""
    return _halved(demo.retina())


@cache
def cupped():
    return _halved(demo.with_large_cup(demo.retina()))


def with_nasal_edge(pixels, x, y, diameter_px):
    """As a narrower field, centred on the fovea, would end just beside the disc at (x, y)."""
    outwards = np.sign(x - pixels.shape[1] / 2)
    middle = round(x - outwards * 2.35 * diameter_px), round(y)
    field = cv2.circle(np.zeros_like(pixels), middle, round(3 * diameter_px), (1,) * 3, cv2.FILLED)
    return pixels * field


def jpeg(pixels):
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


def rgb(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def report_of(instance, context):
    """Of pixels, a data set or a DICOM file's bytes; None if it is passed over."""
    if isinstance(instance, np.ndarray):
        instance = photograph(instance)
    content = instance if isinstance(instance, bytes) else encoded(instance)
    reading = read_instance(content, "eye.dcm", context)
    return reading and next(assess_readings([reading], context))


def reports_of(records, context):
    found = assess_readings([Reading("fundus", record) for record in records], context)
    return {report.source: report for report in found}


def visit_report(context, *records):
    """Of the visit that the first of them belongs to."""
    found = reports_of(records, context).values()
    return next(report for report in found if records[0].source in report.sources)


def flags(result):
    return [finding.code for finding in result.findings if not finding.advice]


def record(
    name, ratio=0.4, *, side="L", patient="P", year=2026, camera="Cam", look=(), field=(), **disc
):
    """A gradable photograph with chosen measurements, which the networks find healthy."""
    ratios = dict.fromkeys(Ratios.model_fields, ratio)
    measured = {
        "diameter_px": 200,
        "confidence": 0.98,
        "margin_in_view": 1,
        "outline": ((0.4, 0.5), (0.6, 0.5)),
        "cup_outline": ((0.45, 0.5), (0.55, 0.5)),
        "rim_profile": (),
        "ratios": Ratios(**ratios),
        "cup_doubt": 0.05,
        "grader_logit": -9,
        "embedding": (0,) * N_EMBEDDING,
        "texture": (0,) * len(TEXTURE_NAMES),
    }
    appearance = {
        "field_rgb": (170, 80, 40),
        "brightness": 130,
        "clipped_share": 0,
        "glare_share": 0,
        "contrast": 0.08,
        "sharpness": 0.7,
        "retina_logit": 5,
    }
    seen = {
        "width_discs": 7,
        "spots_discs": 0,
        "patches_discs": 0,
        "swelling_logit": -10,
        "right_eye_logit": {"R": 9, "L": -9, None: 0}[side],
        "cell": (0.02, 0.02),
        "heat": ((0.5, 0.5, 0.5),),
    }
    study = f"{patient}.{year}.{name}"
    identity = Identity(
        patient_id=patient, study_instance_uid=study, performed_at=datetime(year, 1, 5)
    )
    return Photograph(
        source=name,
        case=visit_of(identity, name),
        identity=identity,
        links=frozenset({f"patient:{patient}", f"study:{study}"}),
        side=side,
        camera=camera,
        appearance=Appearance(**appearance | dict(look)),
        disc=Disc(**measured | {"instability": 0.05} | disc),
        field=Field(**seen | dict(field)),
    )


def right(**changes):
    return record("right", **{"side": "R"} | changes)


def left(**changes):
    return record("left", **changes)


def blurred(name, sharpness=0.1, **changes):
    return record(name, look={"sharpness": sharpness}, **changes)
