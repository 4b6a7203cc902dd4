"""Random views of a photograph, as other cameras and other days might have taken it."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from overread.kinds.fundus.measure.picture import (
    CLOSE_UP_PX,
    Floats,
    Pixels,
    Window,
    eroded,
    lit,
    resized,
)
from overread_training.fundus.corpus import TRUTH_PX, LabelledPhotograph, Truth


@cache
def _places(size_px: int) -> tuple[Floats, Floats]:
    """Each pixel's x and y, from -0.5 to 0.5."""
    axis = ((np.arange(size_px) + 0.5) / size_px - 0.5).astype(np.float32)
    x, y = np.meshgrid(axis, axis)
    return x, y


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A random factor."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Grid:
    """For each pixel of a view, where it lies in the photograph."""

    x: Floats
    y: Floats
    step_px: float

    @classmethod
    def over(
        cls, window: Window, rng: Generator, max_turn_deg: float, size_px: int = CLOSE_UP_PX
    ) -> "Grid":
        """The window, mirrored, turned and slightly stretched at random."""
        turn = np.radians(rng.uniform(-max_turn_deg, max_turn_deg))
        stretch = log_uniform(rng, 0.94, 1.06)
        x, y = _places(size_px)
        u = x * float(window.width * stretch * rng.choice([-1, 1]))
        v = y * float(window.width / stretch * rng.choice([-1, 1], p=[0.25, 0.75]))
        cos, sin = float(np.cos(turn)), float(np.sin(turn))
        return cls(
            np.asarray(window.x + cos * u - sin * v, np.float32),
            np.asarray(window.y + sin * u + cos * v, np.float32),
            window.width / size_px,
        )

    @property
    def is_mirrored(self) -> bool:
        """From left to right, which makes a right eye look like a left one."""
        return bool(self.x[0, -1] < self.x[0, 0])

    def with_cup_scaled(self, disc: Window, power: float) -> "Grid":
        """Stretch the inside of the disc: a power over 1 widens the cup, under 1 narrows it.

        The outlined eyes mostly have large cups, and a network would drift towards their mean.
        """
        x, y = self.x - disc.x, self.y - disc.y
        reach = np.clip(np.hypot(x, y) / (disc.width / 4), 0, 1)
        factor = (0.25 + 0.75 * reach) ** (power - 1)
        return Grid(disc.x + x * factor, disc.y + y * factor, self.step_px)

    def carried(self, start: Window, end: Window) -> "Grid":
        """The same view of another photograph, whose disc lies in `end`."""
        scale = end.width / start.width
        x = np.asarray((self.x - start.x) * scale + end.x, np.float32)
        y = np.asarray((self.y - start.y) * scale + end.y, np.float32)
        return Grid(x, y, self.step_px * scale)

    def picture(self, example: LabelledPhotograph) -> Pixels:
        """The view of the photograph."""
        index = int(np.clip(2 * np.log2(self.step_px), 0, len(example.pyramid) - 1))
        level, full = example.pyramid[index], example.pyramid[0]
        x = self.x * (level.shape[1] / full.shape[1]) - 0.5
        y = self.y * (level.shape[0] / full.shape[0]) - 0.5
        return np.asarray(cv2.remap(level, x, y, cv2.INTER_LINEAR))

    def coverage(self, truth: Truth) -> Floats:
        """The same view of the disc and cup."""
        scale, middle = TRUTH_PX / truth.window.width, TRUTH_PX / 2 - 0.5
        x = (self.x - truth.window.x) * scale + middle
        y = (self.y - truth.window.y) * scale + middle
        return np.asarray(cv2.remap(truth.coverage, x, y, cv2.INTER_LINEAR))


def with_atrophy(pixels: Pixels, disc: Floats, rng: Generator) -> Pixels:
    """Paint a pale crescent or halo round the disc, at times with pigment at its border.

    Few outlined eyes have peripapillary atrophy, and a network would take it for more disc.
    """
    moments = cv2.moments(disc)
    if moments["m00"] < 50:
        return pixels
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    growth = log_uniform(rng, 0.06, 0.6)
    reach_px = growth * np.sqrt(moments["m00"] / np.pi)
    shift = rng.normal(0, (reach_px, reach_px / 2)) - growth * centre
    outer = cv2.warpAffine(disc, np.c_[np.eye(2) * (1 + growth), shift], disc.shape)
    outer = cv2.GaussianBlur(outer, (0, 0), 3) + _grain(rng, 12) * rng.uniform(0, 0.1)
    zone = ((outer - 0.5) * rng.uniform(2, 8) + 0.5).clip(0, 1)
    pallor = zone * (1 + _grain(rng, int(rng.integers(10, 50))) * rng.uniform(0, 0.4))
    pigment = 4 * zone * (1 - zone) * _grain(rng, 6).clip(0, 1) * rng.uniform(0, 0.4)
    tint = rng.uniform(0.1, 0.6) * np.array([rng.uniform(0, 0.6), 1, rng.uniform(0.8, 1.6)])
    gain = 1 + (1 - disc)[..., None] * (pallor[..., None] * tint - pigment[..., None])
    return np.asarray((pixels * gain).clip(0, 255), np.uint8)


def with_flare(pixels: Pixels, rng: Generator) -> Pixels:
    """Paint the bright arc that a misaligned camera leaves at the field's edge, or reflections."""
    across, down = _places(len(pixels))
    if rng.random() < 0.6:
        x, y = rng.normal(0, 0.12, 2)
        flare = (
            (np.hypot(across - x, down - y) - rng.uniform(0.4, 0.55)) * rng.uniform(5, 15)
        ).clip(0, 1)
    else:
        x, y = rng.normal(0, 0.2, 2)
        size = log_uniform(rng, 0.015, 0.08)
        flare = np.exp(-((np.hypot(across - x, down - y) / size) ** rng.uniform(2, 6)))
    colour = rng.uniform(50, 220) * rng.uniform(0.7, 1, 3)
    return np.asarray((pixels + (flare * lit(pixels))[..., None] * colour).clip(0, 255), np.uint8)


def without_disc(pixels: Pixels, disc: Floats, rng: Generator) -> Pixels:
    """Hide the disc under the colour of its surroundings, so that only its vessels point to it."""
    reach_px = rng.uniform(0.2, 0.8) * np.sqrt(disc.sum() / np.pi) + 1
    distance_px = cv2.distanceTransform((disc < 0.5).astype(np.uint8), cv2.DIST_L2, 3)
    ring = (distance_px > reach_px) & (distance_px < 2 * reach_px + 2) & lit(pixels)
    colour = np.array(cv2.mean(pixels, ring.astype(np.uint8))[:3]) * log_uniform(rng, 0.7, 1.1)
    kept = ((distance_px - reach_px) / (reach_px * rng.uniform(0.05, 1))).clip(0, 1)[..., None]
    return np.asarray((pixels * kept + colour * (1 - kept)) * lit(pixels)[..., None], np.uint8)


def _grain(rng: Generator, cells: int) -> Floats:
    noise = rng.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(noise, (CLOSE_UP_PX, CLOSE_UP_PX), interpolation=cv2.INTER_CUBIC))


def cut_off(pixels: Pixels, rng: Generator) -> Pixels:
    """Sometimes hide the margins, as a tight crop or the edge of the field does."""
    x, y = _places(len(pixels))
    draw = rng.random()
    if draw < 0.25:
        shown = np.maximum(abs(x), abs(y)) < rng.uniform(0.33, 0.5)
    elif draw < 0.35:
        angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(1.5, 1.75)
        shown = np.hypot(x - distance * np.cos(angle), y - distance * np.sin(angle)) < 2
    else:
        return pixels
    return pixels * shown[..., None]


def rephotographed(pixels: Pixels, rng: Generator, blur_share: float = 0.5) -> Pixels:
    """Another camera's colours, lighting, sharpness, resolution, noise and compression."""
    field = eroded(lit(pixels)).view(np.uint8)
    mean = np.array(cv2.mean(pixels, mask=field)[:3], np.float32) + 1
    light = np.where(field[..., None] > 0, pixels, mean) / mean
    mixing = np.eye(3) + rng.uniform(-0.1, 0.3, (3, 3)) * (rng.random() < 0.6)
    light = np.asarray(cv2.transform(light, mixing / mixing.sum(axis=1, keepdims=True)))
    light = np.asarray(cv2.pow(light.clip(1e-3), log_uniform(rng, 0.6, 1.6)))
    shading = np.exp(rng.normal(0, rng.uniform(0, 0.2), (3, 3, 1)) + rng.normal(0, 0.02, (3, 3, 3)))
    light *= cv2.resize(shading.astype(np.float32), light.shape[:2], interpolation=cv2.INTER_CUBIC)
    if rng.random() < blur_share:
        light = np.asarray(cv2.GaussianBlur(light, (0, 0), log_uniform(rng, 0.5, 2.2)))
    elif rng.random() < 0.4:
        soft = cv2.GaussianBlur(light, (0, 0), log_uniform(rng, 0.8, 5))
        light += rng.uniform(0.2, 1.2) * (light - soft)
    if rng.random() < 0.6:
        red = log_uniform(rng, 50, 230)
        green = red * rng.uniform(0.35, 0.75)
        mean = np.array([red, green, green * rng.uniform(0.25, 0.95)], np.float32)
    else:
        mean *= log_uniform(rng, 0.5, 1.2)
    noise = rng.standard_normal(light.shape, np.float32) * float(rng.uniform(0, 1.4) ** 2)
    taken = (light * mean + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        side = int(rng.uniform(0.56, 1) * len(pixels))
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
        _, jpeg = cv2.imencode(".jpg", resized(taken, side, side)[..., ::-1], quality)
        taken = resized(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)), *field.shape)
    return np.asarray(taken.clip(1) * field[..., None], np.uint8)
