"""What one network sees in the whole field: the disc, the side, and what no healthy eye shows."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from overread.core.inference.model import Model
from overread.kinds.fundus.measure import clinical
from overread.kinds.fundus.measure.outline import Outlines
from overread.kinds.fundus.measure.picture import (
    Floats,
    Mask,
    Pixels,
    Window,
    eroded,
    halved,
    lit,
    view,
)
from overread.kinds.fundus.record import Field

DISC_PX = 64
"""The network sees every field at about this disc width, so that a lesion has one size."""
MAX_SIDE_PX = 432
CELL_PX = 8
"""Of the network's maps."""
CHANGE_NAMES = ("blood", "spots", "patches")
"""Small dark changes, small bright ones, and large ones."""
MAP_NAMES = (*CHANGE_NAMES, "swollen", "disc", "right_eye", "retina")

_MIN_HEAT = 0.4
_MOST_HOT_CELLS = 250


@dataclass(frozen=True)
class FieldMaps:
    """The network's logits, by name, over a square round the field."""

    window: Window
    logits: dict[str, Floats]
    inside: Mask
    """The cells that lie wholly in the field."""

    @classmethod
    def of(cls, pixels: Pixels, outlines: Outlines | None, model: Model) -> "FieldMaps":
        whole = Window.whole(pixels).snapped()
        side = side_px(whole, outlines.diameter_px if outlines else None)
        # Halving is quick, and what is then left to shrink is too little to alias.
        factor = 2 ** max(0, math.floor(math.log2(1.3 * whole.width / side)))
        small = Window(whole.x / factor, whole.y / factor, whole.width / factor).snapped()
        square = view(halved(pixels, factor), small, round(small.width))
        picture = np.asarray(
            cv2.resize(square, (side, side), interpolation=cv2.INTER_LINEAR), np.uint8
        )
        (maps,) = model.run(pictures=local_contrast(picture)[None])["maps"]
        inside = halved(lit(picture).view(np.uint8) * np.uint8(255), CELL_PX) > 250
        return cls(whole, dict(zip(MAP_NAMES, maps, strict=True)), inside)

    @property
    def retina_logit(self) -> float:
        return float(self.logits["retina"][self.inside].mean()) if self.inside.any() else 0.0

    def disc_support(self, outlines: Outlines) -> float:
        """How surely a disc lies in this outline, by the vessels that converge on it."""
        on_disc = self._cells_of(outlines)
        return float(_probability(self.logits["disc"][on_disc]).mean()) if on_disc.any() else 0.0

    def summary(self, pixels: Pixels, outlines: Outlines | None) -> Field:
        """What is stored. Only a disc that `disc_support` confirms may be given."""
        on_disc = self._cells_of(outlines) if outlines else np.zeros_like(self.inside)
        retina = eroded(np.pad(self.inside, 1))[1:-1, 1:-1] & ~on_disc
        blood, spots, patches = (_probability(self.logits[name]) * retina for name in CHANGE_NAMES)
        swollen = _probability(self.logits["swollen"]) * on_disc

        def over_disc(name: str) -> float | None:
            return round(float(self.logits[name][on_disc].mean()), 2) if outlines else None

        size = np.array(pixels.shape[1::-1])
        width, height = (self.window.width / len(retina) / size).round(4).tolist()
        return Field(
            width_discs=round(self.window.width / outlines.diameter_px, 1) if outlines else None,
            blood_discs=_area_discs(blood),
            spots_discs=_area_discs(spots),
            patches_discs=_area_discs(patches),
            swelling_logit=over_disc("swollen"),
            right_eye_logit=over_disc("right_eye"),
            cell=(width, height),
            heat=self._hottest(np.max([blood, spots, patches, swollen], axis=0), size),
        )

    def _hottest(
        self, heat: Floats, size: NDArray[np.intp]
    ) -> tuple[tuple[float, float, float], ...]:
        cells = np.argsort(-heat, axis=None)[: min(_MOST_HOT_CELLS, (heat > _MIN_HEAT).sum())]
        rows, columns = np.unravel_index(cells, heat.shape)
        places = self.window.place((np.c_[columns, rows] + 0.5) / len(heat)) / size
        hot = np.c_[places.round(3), heat[rows, columns].astype(float).round(1)]
        return tuple(map(tuple, hot.tolist()))

    def _cells_of(self, outlines: Outlines) -> Mask:
        points = outlines.window.place(clinical.outline(outlines.disc))
        shares = (points - (self.window.x, self.window.y)) / self.window.width + 0.5
        corners = np.rint(shares * len(self.inside) - 0.5).astype(np.int32)
        return np.asarray(
            cv2.fillConvexPoly(np.zeros(self.inside.shape, np.uint8), corners, (1,)) > 0
        )


def _probability(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30))), np.float32)


def _area_discs(probability: Floats) -> float:
    """Cubed, so that the faint doubt which lies over every retina adds up to little."""
    return round(float((probability**3).sum() * CELL_PX**2 / (np.pi * DISC_PX**2 / 4)), 3)


def side_px(whole: Window, disc_diameter_px: float | None) -> int:
    """How large the network sees a field."""
    wanted = DISC_PX * whole.width / disc_diameter_px if disc_diameter_px else MAX_SIDE_PX
    return int(np.clip(2 * CELL_PX * round(wanted / (2 * CELL_PX)), 96, MAX_SIDE_PX))


def local_contrast(pixels: Pixels) -> Floats:
    """Channels x rows x columns: each pixel against its surroundings, and 0 outside the field.

    This removes the camera's colour and its uneven light, and about half of any haze.
    """
    field = eroded(lit(pixels), 5).view(np.uint8)
    inside = cv2.bitwise_and(pixels, pixels, mask=field)
    total, weight = (
        cv2.GaussianBlur(halved(plane, CELL_PX).astype(np.float32), (0, 0), 3)
        for plane in (inside, field * np.uint8(255))
    )
    ground = 255 * total / (weight[..., None] + 0.5)
    planes = np.empty((3, *field.shape), np.float32)
    for plane, own, around in zip(planes, cv2.split(inside), cv2.split(ground), strict=True):
        level = cv2.resize(around, field.shape[::-1], interpolation=cv2.INTER_LINEAR)
        # The added level keeps the noise of a dark channel from counting as contrast.
        np.divide(own - level, level + 20, out=plane)
    planes *= field
    spread = cv2.norm(planes[1], cv2.NORM_L1) / max(cv2.countNonZero(field), 1)
    planes *= 2.5 / np.sqrt(spread + 0.01)
    return np.asarray(planes.clip(-5, 5, out=planes))
