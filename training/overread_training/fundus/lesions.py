"""Simulated changes painted on unaffected eyes, and the harmless marks that resemble them.

Sizes are in pixels of a picture whose disc is about `DISC_PX` wide.
"""

import cv2
import numpy as np
from numpy.random import Generator

from overread.kinds.fundus.measure.field import DISC_PX
from overread.kinds.fundus.measure.picture import Floats, Pixels, centre
from overread_training.fundus.augment import log_uniform

Change = tuple[Floats, Floats]
"""Where it lies, from 0 to 1, and the factor on each pixel's or on every pixel's colours."""


def _noise(rng: Generator, side: int, grain_px: float) -> Floats:
    cells = max(2, round(side / grain_px))
    noise = rng.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC))


def _soft(plane: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma_px))


def _spots(rng: Generator, side: int, n: int, radius_px: float, stretch: float) -> Floats:
    """Ragged ellipses of unlike size and strength, which lie roughly one way."""
    plane = np.zeros((side, side), np.float32)
    middle, scatter = rng.uniform(0.15, 0.85, 2) * side, log_uniform(rng, 30, 120)
    direction = rng.uniform(0, 180)
    for place in rng.normal(middle, scatter, (n, 2)):
        width = 2 * radius_px * log_uniform(rng, 0.55, 1.7)
        box = (
            place.tolist(),
            (width * log_uniform(rng, 1, stretch), width),
            rng.normal(direction, 25),
        )
        cv2.ellipse(plane, box, (rng.uniform(0.65, 1),), cv2.FILLED)
    rows, columns = np.indices(plane.shape, np.float32)
    reach = float(radius_px * rng.uniform(0.15, 0.6))
    x, y = (part + reach * _noise(rng, side, 1.5 * radius_px + 1) for part in (columns, rows))
    return np.asarray(cv2.remap(plane, x, y, cv2.INTER_LINEAR))


def _region(rng: Generator, side: int, radius_px: float) -> Floats:
    """Positive inside one irregular region, and about 1 at its middle."""
    rows, columns = np.indices((side, side), np.float32)
    x, y = (rng.uniform(0.15, 0.85, 2) * side).tolist()
    stretch = log_uniform(rng, 0.7, 1.4)
    bowl = 1 - np.hypot((columns - x) * stretch, (rows - y) / stretch) / radius_px
    rough = _noise(rng, side, radius_px * 0.7) + 0.4 * _noise(rng, side, radius_px * 0.2)
    return np.asarray(bowl + rough * float(rng.uniform(0.08, 0.35)), np.float32)


def _blood(rng: Generator, depth: float) -> Floats:
    tint = np.array([rng.uniform(0.1, 0.6), 1, rng.uniform(0.2, 0.9)], np.float32)
    return np.asarray(np.exp(-depth * tint), np.float32)


def _pallor(rng: Generator, low: float, high: float) -> Floats:
    tint = np.array([rng.uniform(0.2, 0.7), 1, rng.uniform(0.1, 1)], np.float32)
    return 1 + log_uniform(rng, low, high) * tint


def _dark_spots(rng: Generator, side: int, depth: float) -> Change:
    spots = np.zeros((side, side), np.float32)
    for radius_px in (log_uniform(rng, 0.9, 2), log_uniform(rng, 1.6, 5.5)):
        n, stretch = round(log_uniform(rng, 2, 45 / radius_px)), rng.choice([1.4, 1.8, 3])
        some = _spots(rng, side, n, radius_px, stretch)
        spots += _soft(some, 0.5 + radius_px * rng.uniform(0.1, 0.4))
    spots *= 1 + _noise(rng, side, 3) * float(rng.uniform(0, 0.2))
    return spots.clip(0, 1), _blood(rng, depth * log_uniform(rng, 0.55, 2))


def _bright_specks(rng: Generator, side: int, depth: float) -> Change:
    within = (3 * _region(rng, side, log_uniform(rng, 8, 70))).clip(0, 1)
    grain = _noise(rng, side, rng.uniform(1.8, 4)) + 0.6 * _noise(rng, side, rng.uniform(6, 16))
    specks = (2 * (grain - float(rng.uniform(0.8, 2.2)) - (1 - within))).clip(0, 1) * within
    return _soft(specks, rng.uniform(0.5, 0.9)), _pallor(rng, 0.9 * depth, 3.5 * depth)


def _pale_spots(rng: Generator, side: int, depth: float) -> Change:
    radius_px = log_uniform(rng, 2, 5.5)
    spots = _spots(rng, side, round(log_uniform(rng, 2, 35)), radius_px, 2)
    spots *= 1 + 0.25 * _noise(rng, side, 3)
    return _soft(spots, rng.uniform(0.7, 1.6)).clip(0, 1), _pallor(rng, 0.8 * depth, 2.5 * depth)


def _dark_patch(rng: Generator, side: int, depth: float) -> Change:
    patch = (_region(rng, side, log_uniform(rng, 9, 65)) * log_uniform(rng, 3, 15)).clip(0, 1)
    streaks = 1 + _noise(rng, side, log_uniform(rng, 3, 14)) * float(rng.uniform(0.1, 0.5))
    return (patch * streaks).clip(0, 1), _blood(rng, depth * log_uniform(rng, 1.2, 3.5))


def _scar(rng: Generator, side: int, depth: float) -> Change:
    patch = (_region(rng, side, log_uniform(rng, 7, 65)) * log_uniform(rng, 2, 15)).clip(0, 1)
    mottle = _noise(rng, side, log_uniform(rng, 3, 12)) + _noise(rng, side, 18)
    pigment = (mottle - float(rng.uniform(0.6, 3))).clip(0, 1) * float(rng.uniform(0.2, 0.6))
    shade = (1 + mottle * float(rng.uniform(0.01, 0.08))) * (1 - pigment)
    return patch, _pallor(rng, depth, 7 * depth) * shade[..., None]


def _pigment(rng: Generator, side: int, depth: float) -> Change:
    spots = _spots(rng, side, round(log_uniform(rng, 2, 25)), log_uniform(rng, 2, 6), 2)
    return _soft(spots, 0.9), np.exp(-depth * rng.uniform(1, 3, 3), dtype=np.float32)


_CHANGES = (
    (_dark_spots, "blood", 0.55),
    (_bright_specks, "spots", 0.35),
    (_pale_spots, "patches", 0.12),
    (_dark_patch, "patches", 0.1),
    (_scar, "patches", 0.2),
    (_pigment, "blood", 0.04),
)
"""Each with the map that shows it, and its chance."""


def with_lesions(pixels: Pixels, disc: Floats, rng: Generator) -> tuple[Pixels, dict[str, Floats]]:
    """The picture with some changes outside the disc, and where they lie, by map."""
    painted, depth = pixels.astype(np.float32), _vessel_depth(pixels)
    where = {name: np.zeros_like(disc) for _, name, _ in _CHANGES}
    for change, name, chance in _CHANGES:
        if rng.random() < chance:
            cover, factor = change(rng, len(pixels), depth)
            cover = cover * (1 - disc)
            painted *= 1 + cover[..., None] * (factor - 1)
            where[name] = np.maximum(where[name], cover)
    return (painted + 0.5).clip(0, 255).astype(np.uint8), where


def _vessel_depth(pixels: Pixels) -> float:
    """How much darker than their ground the vessels are. Haze dims a lesion just as much."""
    green = np.array(pixels[..., 1])
    ground = cv2.morphologyEx(green, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    return float(np.percentile((1 - (green + 1.0) / (ground + 1.0))[::2, ::2], 95).clip(0.09, 0.3))


def with_swollen_disc(pixels: Pixels, disc: Floats, rng: Generator) -> Pixels:
    """The disc loses its margin and its cup, grows, and partly buries its vessels."""
    side = len(pixels)
    x, y = centre(disc > 0.5).tolist()
    rows, columns = np.indices((side, side), np.float32)
    reach = np.hypot(columns - x, rows - y) / float(np.sqrt(disc.sum() / np.pi))
    closed = cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    vessels = (pixels + np.float32(1)) / (closed + np.float32(1))
    winding = _noise(rng, side, 9), _noise(rng, side, 9)
    near, twist = (2.2 - reach).clip(0, 1), float(rng.uniform(0, 1.8))
    vessels = cv2.remap(
        vessels, columns + twist * near * winding[0], rows + twist * near * winding[1], 1
    )
    extent = float(rng.uniform(1.2, 1.9)) * (1 + 0.08 * _noise(rng, side, 25))
    swelling = ((extent - reach) / float(rng.uniform(0.4, 0.9)) + 0.5).clip(0, 1)
    rim, around = (
        np.array(cv2.mean(closed, ((reach > low) & (reach < high)).view(np.uint8))[:3], np.float32)
        for low, high in ((0.6, 0.95), (1.6, 2.2))
    )
    colour = (around + (rim - around) * float(rng.uniform(0.5, 1.2))) * _pallor(rng, 0.02, 0.25)
    angles = (np.arctan2(rows - y, columns - x) / np.pi + 1) * 60
    fibres = np.interp(angles, np.arange(121), rng.normal(0, rng.uniform(0, 0.04), 121))
    hollow = float(rng.uniform(-0.05, 0.15)) * np.exp(-2 * reach**2)
    mound = colour * (1 + fibres * reach.clip(0, 1) - hollow)[..., None]
    ground = around + (mound - around) * swelling[..., None]
    buried = (rng.uniform(0.1, 0.7) + 0.3 * _noise(rng, side, 10)).clip(0, 1) * swelling
    swollen = ground * (1 + (vessels - 1) * (1 - buried[..., None]))
    blend = ((extent + 0.5 - reach) * 2).clip(0, 1)[..., None] * (pixels[..., :1] > 0)
    return np.asarray((pixels + (swollen - pixels) * blend).clip(0, 255), np.uint8)


def with_harmless_marks(pixels: Pixels, rng: Generator) -> Pixels:
    """Dust, a small pupil's shadow, a young retina's sheen and dark fovea, and haze."""
    side, marked = len(pixels), pixels.astype(np.float32)
    level = float(pixels[..., 1].mean()) + 10
    draws = rng.random(5)
    if draws[0] < 0.3:
        dust = np.zeros((side, side), np.float32)
        radius_px = log_uniform(rng, 2.5, 14)
        for place in rng.integers(0, side, (rng.integers(1, 5), 2)).tolist():
            cv2.circle(dust, place, round(radius_px * rng.uniform(0.8, 1.2)), (1,), cv2.FILLED)
        dust = _soft(dust, radius_px * rng.uniform(0.15, 0.5))[..., None]
        if rng.random() < 0.75:
            marked += dust * (level * log_uniform(rng, 0.05, 0.35) * rng.uniform(0.7, 1.2, 3))
        else:
            marked *= 1 - dust * rng.uniform(0.03, 0.15)
    if draws[1] < 0.25:
        shadow = _region(rng, side, log_uniform(rng, 0.6 * DISC_PX, 2.2 * DISC_PX)).clip(0, 0.7)
        marked *= 1 - _soft(shadow, 6)[..., None] * (
            rng.uniform(0.3, 1.1) * np.array([1, 0.9, 0.8], np.float32)
        )
    if draws[2] < 0.2:
        green = pixels[..., 1].astype(np.float32)
        vessels = ((_soft(green, 4) - _soft(green, 1.5)) / level - 0.015).clip(0, 0.1)
        beside = (25 * _soft(vessels, rng.uniform(3, 7)) - 15 * vessels).clip(0, 1)
        sheen = beside * (_noise(rng, side, 12) + 0.15 * _noise(rng, side, 3) + 0.3).clip(0, 1.5)
        marked += sheen[..., None] * (
            level * rng.uniform(0.1, 0.45) * np.array([0.8, 1, 1.1], np.float32)
        )
    if draws[4] < 0.3:
        rows, columns = np.indices((side, side), np.float32)
        x, y = (rng.uniform(0.1, 0.9, 2) * side).tolist()
        reach = np.hypot(columns - x, rows - y) / float(rng.uniform(7, 16))
        fovea = np.exp(-(reach**2)) + 0.5 * np.exp(-((reach / 3) ** 2))
        fovea -= float(rng.uniform(-1, 1.2) > 0) * 0.7 * np.exp(-((reach * 7) ** 2))
        marked *= 1 - fovea[..., None] * (rng.uniform(0.08, 0.3) * rng.uniform(0.4, 1, 3))
    if draws[3] < 0.2:
        veil = rng.uniform(0.1, 0.5)
        marked = marked * (1 - veil) + veil * level * rng.uniform(0.9, 1.1, 3) * (1.5, 1.1, 0.9)
    return np.asarray(marked.clip(1, 255) * (pixels[..., :1] > 0), np.uint8)
