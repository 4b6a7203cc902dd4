"""Pixel geometry: the lit field of a photograph, square windows on it, and network input."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""Rows x columns x RGB. After `with_black_surround`, only what lies outside the field is 0."""

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

CLOSE_UP_PX = 128
GRADED_PX = 160
CLOSE_UP_DIAMETERS = 2.0
"""The networks see the disc in a square two disc diameters wide, whatever the camera."""
GREY_DIAMETERS = 1.6
"""The grey grader's square, which even a tight crop fills."""


@dataclass(frozen=True)
class Window:
    """A square in pixel units, in which the first pixel spans 0 to 1. It may overhang."""

    x: float
    y: float
    width: float

    @classmethod
    def whole(cls, pixels: Pixels) -> "Window":
        """The smallest square that holds the lit field."""
        field, step = coarse_field(pixels)
        left, top, width, height = cv2.boundingRect(field)
        return cls(
            (left + width / 2) * step, (top + height / 2) * step, max(width, height, 1) * step
        )

    def snapped(self) -> "Window":
        """The nearest window whose edges lie between pixels."""
        width = max(1, round(self.width))
        return Window(
            round(self.x - width / 2) + width / 2, round(self.y - width / 2) + width / 2, width
        )

    def place(self, shares: Floats) -> Floats:
        """Turn (x, y) given as shares of this window into pixel units."""
        return ((shares - 0.5) * self.width + (self.x, self.y)).astype(np.float32)


def halved(samples: NDArray[Any], factor: int) -> NDArray[Any]:
    """Shrink by a power of two. OpenCV halves several times faster than it does other ratios."""
    while factor > 1:
        rows, columns = (side // 2 for side in samples.shape[:2])
        even = samples[: 2 * rows, : 2 * columns]
        samples = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
        factor //= 2
    return samples


def resized(pixels: Pixels, width: int, height: int) -> Pixels:
    """Scale without aliasing."""
    while pixels.shape[1] >= 4 * width and pixels.shape[0] % 2 == pixels.shape[1] % 2 == 0:
        pixels = halved(pixels, 2)
    method = cv2.INTER_AREA if pixels.shape[1] > width else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))


def no_larger_than(pixels: Pixels, side_px: int) -> Pixels:
    """Shrink so that the longer side is at most `side_px`."""
    scale = side_px / max(pixels.shape[:2])
    if scale >= 1:
        return pixels
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return resized(pixels, width, height)


def view(pixels: Pixels, window: Window, size_px: int) -> Pixels:
    """What a snapped window shows, black where it overhangs."""
    width = round(window.width)
    left, top = round(window.x - width / 2), round(window.y - width / 2)
    part = pixels[max(top, 0) : max(top + width, 0), max(left, 0) : max(left + width, 0)]
    if part.shape[:2] == (width, width):
        return resized(part, size_px, size_px)
    square = np.zeros((width, width, *pixels.shape[2:]), np.uint8)
    row, column = max(-top, 0), max(-left, 0)
    square[row : row + part.shape[0], column : column + part.shape[1]] = part
    return resized(square, size_px, size_px)


def with_black_surround(pixels: Pixels) -> Pixels:
    """Set the camera's mask, and any text on it, to 0, and the field to at least 1."""
    step = max(1, max(pixels.shape) // 200)
    red, green, blue = np.ascontiguousarray(pixels[::step, ::step].transpose(2, 0, 1))
    brightest = np.maximum(np.maximum(red, green), blue)
    darkest = np.minimum(np.minimum(red, green), blue)
    corners = np.ix_([0, -1], [0, -1])
    if darkest[corners].min() > 240:  # A page prepared for printing.
        lit = darkest <= 240
    else:
        black = int(brightest[corners].min())
        grey = int((brightest - darkest)[corners].min()) < 6
        lit = brightest > (black if black < 40 and grey else 0) + 4
    opened = cv2.morphologyEx(lit.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    regions, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    field = np.zeros(pixels.shape[:2], np.uint8)
    if regions:
        # The hull keeps shadows inside the field; the stretch reaches the last row and column.
        hull = cv2.convexHull(max(regions, key=cv2.contourArea))
        stretch = (np.array(field.shape[::-1]) - 1) / np.maximum(np.array(lit.shape[::-1]) - 1, 1)
        cv2.fillConvexPoly(field, np.rint(hull * stretch).astype(np.int32), (1,))
    floored = np.asarray(cv2.max(pixels, (1.0, 1.0, 1.0, 0.0)))
    return np.asarray(cv2.bitwise_and(floored, floored, mask=field))


def lit(pixels: Pixels) -> Mask:
    """Which pixels belong to the field."""
    return pixels[..., 0] > 0


def coarse_field(pixels: Pixels) -> tuple[Pixels, int]:
    """A small plane that is 0 outside the field, and how many pixels each of its own stands for."""
    step = max(1, max(pixels.shape) // 256)
    return np.array(pixels[::step, ::step, 0]), step


def centre(mask: Mask) -> Floats:
    """A region's (x, y) in pixel units."""
    moments = cv2.moments(mask.view(np.uint8))
    return np.asarray(np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5, np.float32)


def eroded(mask: Mask, side_px: int = 3) -> Mask:
    """Without its border, where scaling has mixed in the surround."""
    return np.asarray(cv2.erode(mask.astype(np.uint8), np.ones((side_px, side_px), np.uint8)) > 0)


def standardised(pixels: Pixels) -> Floats:
    """Channels x rows x columns, each channel at zero mean and about unit spread in the field.

    This removes most of what tells one camera, flash or pigmentation from another. The floor
    under the spread keeps a clipped red or an empty blue channel from becoming pure noise.
    """
    field = eroded(lit(pixels)).view(np.uint8)
    mean, spread = np.array(cv2.meanStdDev(pixels, mask=field), np.float32)[..., None]
    planes = np.array(cv2.split(pixels), np.float32)
    planes -= mean
    planes /= spread + 0.03 * mean + 0.5
    return np.asarray(planes.clip(-5, 5, out=planes) * field, np.float32)


def in_grey(pixels: Pixels, shares: tuple[float, float, float] = (0.1, 0.85, 0.05)) -> Pixels:
    """Three equal channels, by default mostly the green, in which the rim shows best."""
    return np.asarray(cv2.transform(pixels, np.array([shares] * 3)))


def grey_window(close_up: Window) -> Window:
    """The grey grader's square, from that of an ordinary close-up."""
    return Window(close_up.x, close_up.y, close_up.width * GREY_DIAMETERS / CLOSE_UP_DIAMETERS)


def grey_close_up(pixels: Pixels, close_up: Window) -> Floats:
    """The grey grader's input, from the window of an ordinary close-up."""
    return standardised(in_grey(view(pixels, grey_window(close_up).snapped(), GRADED_PX)))
