"""What is kept of a photograph: measurements, and no pixels."""

from typing import Self

from overread.core.kind import Record
from overread.core.report import Frozen
from overread.kinds.fundus.read.header import Side

RECORD_VERSION = 3
"""Raise it when a network is trained again: stored records rest on them all."""

N_EMBEDDING = 16
UNNAMED_CAMERA = "Unnamed camera"
_MAX_CUP_DOUBT = 0.12
_MIN_RETINA_LOGIT = 3
"""Real retinas score over 7, and reddish everyday things up to 2."""

_SURE_SIDE_LOGIT = 3

Point = tuple[float, float]
"""(x, y) as shares of the photograph's width and height, from its top left corner."""


class Appearance(Frozen):
    """The measures of gradability: of the disc's close-up, or of the field if no disc was found."""

    field_rgb: tuple[float, float, float]
    """Always of the whole field, from 0 to 255."""
    brightness: float
    """The green level that a tenth of the pixels exceed."""
    clipped_share: float
    """Of the disc, where green is at its ceiling."""
    glare_share: float
    """Of the retina round the disc, where it is bright and colourless."""
    contrast: float
    """Of vessels against their ground."""
    sharpness: float
    """Fine detail over coarse."""
    retina_logit: float

    @property
    def is_retina(self) -> bool:
        return self.retina_logit > _MIN_RETINA_LOGIT

    @property
    def is_featureless(self) -> bool:
        """So dark, blurred or burnt out that nothing can say what it shows."""
        return self.contrast < 0.02 or self.sharpness < 0.25 or self.brightness < 15


class Ratios(Frozen):
    """The five clinical features of Zhou et al. 2021. None needs to know the eye's side."""

    vertical_cup_disc_ratio: float
    horizontal_cup_disc_ratio: float
    rim_disc_area_ratio: float
    thinnest_pole_rim_disc_ratio: float
    """The thinner of the superior and inferior rims, over the disc's height."""
    isnt_ratio: float
    """Rim area, (inferior + superior) / (nasal + temporal)."""


class Disc(Frozen):
    diameter_px: float
    """In the photograph as stored."""
    confidence: float
    """The outliner's mean probability inside the outline."""
    margin_in_view: float
    """The share of a ring just outside the disc that lies in the field."""
    outline: tuple[Point, ...]
    cup_outline: tuple[Point, ...]
    rim_profile: tuple[float, ...]
    """Rim width over disc diameter, clockwise on the photograph from 12 o'clock."""
    ratios: Ratios
    cup_doubt: float
    """How far the vertical ratio moves between the cup's 25% and 75% probability contours."""
    grader_logit: float
    embedding: tuple[float, ...]
    """The grader's last layer in brief, on which a site fits its own verdict."""
    texture: tuple[float, ...]
    grey_logit: float | None = None
    grey_embedding: tuple[float, ...] = (0,) * N_EMBEDDING
    instability: float | None = None
    """The chance that a faultless photograph of this disc would score clearly otherwise."""

    @property
    def logit(self) -> float:
        """The grey grader's, where the record has it."""
        return self.grader_logit if self.grey_logit is None else self.grey_logit

    @property
    def has_clear_cup(self) -> bool:
        return self.cup_doubt <= _MAX_CUP_DOUBT


class Field(Frozen):
    """What the field network sees in the whole picture."""

    width_discs: float | None
    """The field's width in disc diameters, if a disc was found."""
    blood_discs: float = 0
    spots_discs: float
    patches_discs: float
    """How much of the retina shows dark spots, bright spots and large changes, in disc areas."""
    swelling_logit: float | None
    right_eye_logit: float | None
    cell: Point
    """The width and height of a cell of the heat map."""
    heat: tuple[tuple[float, float, float], ...]
    """The middle of each unusual cell, and how unusual it is from 0 to 1."""


class Photograph(Record):
    stored_as = "fundus-photograph"

    side: Side | None = None
    """As the header states it."""
    camera: str | None = None
    other_picture: str | None = None
    """What it is, if it is no colour fundus photograph. Nothing is measured then."""
    size_px: tuple[int, int] | None = None
    """Columns and rows."""
    frame: int = 0
    """The index of the frame that was graded."""
    appearance: Appearance | None = None
    disc: Disc | None = None
    field: Field | None = None
    """This, the grey grader's results and the instability are absent from records of version 1."""

    @property
    def seen_side(self) -> Side | None:
        """By the disc against the fovea and the vessels' arches, where that is beyond doubt."""
        logit = self.field.right_eye_logit if self.field else None
        if logit is None or abs(logit) < _SURE_SIDE_LOGIT:
            return None
        return "R" if logit > 0 else "L"

    @property
    def eye(self) -> Side | None:
        """The side that it counts for. A header holds whatever the operator last chose."""
        return self.seen_side or self.side

    @property
    def is_mislabelled(self) -> bool:
        return self.side not in (None, self.eye)

    @property
    def group(self) -> str:
        return self.camera or UNNAMED_CAMERA

    def anonymous(self) -> Self:
        # Where a disc lies and how it is shaped could match it to another picture of the eye.
        disc = self.disc and self.disc.model_copy(update={"outline": (), "cup_outline": ()})
        field = self.field and self.field.model_copy(update={"heat": ()})
        return super().anonymous().model_copy(update={"disc": disc, "field": field})
