"""From pixels to everything that the checks need. The networks run here, and nowhere later."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from overread.core.inference.model import Model
from overread.core.kind import Context
from overread.kinds.fundus import TRAINER
from overread.kinds.fundus.checks.quality.faults import is_gradable
from overread.kinds.fundus.measure import clinical
from overread.kinds.fundus.measure.appearance import appearance, margin_in_view
from overread.kinds.fundus.measure.field import FieldMaps
from overread.kinds.fundus.measure.outline import Outliner, Outlines, search
from overread.kinds.fundus.measure.picture import (
    GRADED_PX,
    Floats,
    Mask,
    Pixels,
    eroded,
    grey_close_up,
    lit,
    standardised,
    view,
    with_black_surround,
)
from overread.kinds.fundus.measure.shape import with_round_field
from overread.kinds.fundus.measure.stability import STABILITY_NAMES, stability_features
from overread.kinds.fundus.measure.texture import texture_features
from overread.kinds.fundus.read.decoding import Frame
from overread.kinds.fundus.record import Appearance, Disc, Photograph, Point

OUTLINER = "fundus-outliner"
GRADER = "fundus-grader"
GREY_GRADER = "fundus-grey-grader"
FIELD = "fundus-field"
GRADABILITY = "fundus-gradability"

_MAX_FIELD_DIAMETERS = 14
"""A disc spans about 6 degrees, so this is a field of some 80."""
_MIN_DISC_SUPPORT = 0.35
_DOUBTFUL_RETINA_LOGIT = 2
_BLANK_SPREAD = 3


def measured(photograph: Photograph, frame: Frame, context: Context) -> Photograph:
    """The photograph with what its pixels show, and how far its verdict can be trusted."""
    photograph = seen(photograph, frame, context)
    look, disc, field = photograph.appearance, photograph.disc, photograph.field
    if not (look and disc and field):
        return photograph
    model = _model(GRADABILITY, context).expecting(TRAINER.feature_version, STABILITY_NAMES)
    chance = model.run(features=np.array([stability_features(look, disc)]))["score"][0]
    disc = disc.model_copy(update={"instability": round(float(chance), 3)})
    return photograph.model_copy(update={"disc": disc})


def seen(photograph: Photograph, frame: Frame, context: Context) -> Photograph:
    """The photograph with what the networks make of its pixels."""
    photograph = photograph.model_copy(update={"size_px": (frame.columns, frame.rows)})
    pixels = with_round_field(with_black_surround(frame.pixels))
    found = search(pixels, outliner(context))
    maps = FieldMaps.of(pixels, found.outlines, _model(FIELD, context))
    if found.outlines and maps.disc_support(found.outlines) < _MIN_DISC_SUPPORT:
        found = replace(found, outlines=None)
    outlines, look = found.outlines, appearance(found)
    if other := _other_picture(found.overview, look, maps):
        return photograph.model_copy(update={"other_picture": other})
    disc = _disc(pixels, outlines, frame, context) if outlines else None
    field = maps.summary(pixels, outlines)
    whole = photograph.model_copy(update={"appearance": look, "disc": disc, "field": field})
    # In a spoilt picture a small "disc" is more likely some other spot.
    if (field.width_discs or 0) > _MAX_FIELD_DIAMETERS and is_gradable(whole):
        return photograph.model_copy(update={"other_picture": "a wide-field picture"})
    return whole


def outliner(context: Context) -> Outliner:
    """The shipped outliner, as the search for a disc calls it."""
    model = _model(OUTLINER, context)

    def run(pictures: Floats) -> tuple[Floats, Floats]:
        outputs = model.run(pictures=pictures)
        return outputs["outlines"], outputs["retina"]

    return run


def _model(name: str, context: Context) -> Model:
    return context.models.named(name).expecting(TRAINER.feature_version)


def _other_picture(overview: Pixels, look: Appearance, maps: FieldMaps) -> str | None:
    """Both networks must agree, since a retina that is set aside gets no retake or referral."""
    if _is_monochrome(overview):
        return "a monochrome picture (infrared, red-free or angiography)"
    both_doubt = not look.is_retina and maps.retina_logit < _DOUBTFUL_RETINA_LOGIT
    if both_doubt and look.retina_logit + maps.retina_logit < 0 and not look.is_featureless:
        return "a picture of the outer eye, or of something else that is no retina"
    return None


def _is_monochrome(overview: Pixels) -> bool:
    """Grey, or in one colour channel alone. A blank or nearly black frame is a failed shot."""
    field = eroded(lit(overview))
    levels = cv2.meanStdDev(overview, mask=field.astype(np.uint8))
    (red, green, blue), spread = (part.ravel() for part in levels)
    if spread.max() < _BLANK_SPREAD:
        return False
    planes = cv2.split(overview)
    untinted = [(cv2.absdiff(planes[1], other) <= 2)[field].mean() for other in planes[::2]]
    return bool(np.mean(untinted) >= 0.9 or max(red, blue) < 0.1 * green)


def _disc(pixels: Pixels, outlines: Outlines, frame: Frame, context: Context) -> Disc:
    planes = standardised(view(pixels, outlines.window, GRADED_PX))
    graded = _model(GRADER, context).run(pictures=planes[None])
    grey = _model(GREY_GRADER, context).run(pictures=grey_close_up(pixels, outlines.window)[None])

    def placed(mask: Mask) -> tuple[Point, ...]:
        shares = outlines.window.place(clinical.outline(mask)) / pixels.shape[1::-1]
        return tuple((round(x, 4), round(y, 4)) for x, y in shares.tolist())

    return Disc(
        diameter_px=round(outlines.diameter_px * frame.columns / pixels.shape[1]),
        confidence=round(outlines.confidence, 3),
        margin_in_view=round(margin_in_view(outlines.close_up, outlines.disc), 2),
        outline=placed(outlines.disc),
        cup_outline=placed(outlines.cup),
        rim_profile=_brief(clinical.rim_profile(outlines.disc, outlines.cup), 3),
        ratios=clinical.ratios(outlines.disc, outlines.cup),
        cup_doubt=round(outlines.cup_doubt, 3),
        grader_logit=round(float(graded["logit"][0]), 4),
        embedding=_brief(graded["embedding"][0], 3),
        grey_logit=round(float(grey["logit"][0]), 4),
        grey_embedding=_brief(grey["embedding"][0], 3),
        texture=_brief(texture_features(outlines.close_up), 5),
    )


def _brief(values: Iterable[float], digits: int) -> tuple[float, ...]:
    return tuple(float(f"{value:.{digits}g}") for value in values)
