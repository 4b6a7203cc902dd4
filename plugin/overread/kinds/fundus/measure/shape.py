"""Undoing the stretch of a picture that was resized without keeping its proportions.

A disc that is stretched upwards looks glaucomatous. Every camera's field is round, so the field's
edge tells the stretch.
"""

import cv2
import numpy as np

from overread.kinds.fundus.measure.picture import Floats, Pixels, coarse_field

_MIN_CORNERS = 4
"""Of the field's hull, in each quadrant. A crop has straight edges, and so few corners."""
_MAX_MISFIT = 0.02
"""Of the radius. A field whose edge is hidden by shadow fits no ellipse."""
_MIN_STRETCH, _MAX_STRETCH = 1.06, 2.0


def with_round_field(pixels: Pixels) -> Pixels:
    """The picture, widened or heightened if its field is plainly an upright or lying ellipse."""
    tallness = field_tallness(pixels)
    if tallness is None or not _MIN_STRETCH < max(tallness, 1 / tallness) < _MAX_STRETCH:
        return pixels
    wider, higher = max(tallness, 1), max(1 / tallness, 1)
    return np.asarray(cv2.resize(pixels, None, fx=wider, fy=higher), np.uint8)


def field_tallness(pixels: Pixels) -> float | None:
    """Height over width of the ellipse on the field's curved edges, if they lie on one."""
    field, _ = coarse_field(pixels)
    regions, _ = cv2.findContours(field, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not regions:
        return None
    corners = cv2.convexHull(regions[0])[:, 0]
    places = corners - (corners.min(axis=0) + corners.max(axis=0)) / 2
    if np.bincount((places > 0) @ (1, 2), minlength=4).min() < _MIN_CORNERS:
        return None
    terms = np.c_[places**2, places]
    _, misfits = _ellipse(terms)
    # Many cameras put a notch on the field's edge, to mark which way is up.
    factors, misfits = _ellipse(terms[misfits <= np.quantile(misfits, 0.85)])
    if misfits.max() > _MAX_MISFIT or factors[:2].min() <= 0:
        return None
    return float(np.sqrt(factors[0] / factors[1]))


def _ellipse(terms: Floats) -> tuple[Floats, Floats]:
    """The factors on x², y², x and y whose sum is nearest to 1, and each point's misfit."""
    factors = np.linalg.lstsq(terms, np.ones(len(terms), np.float32))[0]
    return factors, np.abs(terms @ factors - 1) / 2
