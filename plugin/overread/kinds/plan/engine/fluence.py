"""The fluence that moving jaws and leaves let through, for the dose and the QA simulator alike."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from overread.kinds.plan.geometry.apertures import clipped_heights
from overread.kinds.plan.geometry.beam import Floats

Singles = NDArray[np.float32]
Indices = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class LeafModel:
    gap_mm: float = 0.0
    """What rounded leaf ends add to every gap."""
    transmission: float = 0.0
    tongue_mm: float = 0.0
    """The width that is shaded where a leaf's side is exposed."""


@dataclass(frozen=True, slots=True)
class Steps:
    """A beam as steps in which everything moves evenly, in mm at the isocentre.

    The first axis is a step's start and end, or has one entry where nothing moves.
    """

    left: Floats
    right: Floats
    """Then by step and strip."""
    along: Floats
    across: Floats
    """The jaws along and across the leaves' travel: then by step and side."""
    boundaries: Floats
    mu: Floats


@dataclass(frozen=True, slots=True)
class Raster:
    """The centres of pixels along one axis."""

    first_mm: float
    pixel_mm: float
    count: int

    @classmethod
    def spanning(cls, low_mm: float, high_mm: float, pixel_mm: float) -> "Raster":
        count = int(np.ceil((high_mm - low_mm) / pixel_mm)) + 1
        return cls((low_mm + high_mm - (count - 1) * pixel_mm) / 2, pixel_mm, count)

    @property
    def centres_mm(self) -> Floats:
        return self.first_mm + self.pixel_mm * np.arange(self.count)

    @property
    def edges_mm(self) -> Floats:
        return self.first_mm + self.pixel_mm * (np.arange(self.count + 1) - 0.5)

    def index(self, places_mm: Singles) -> Singles:
        return (places_mm - np.float32(self.first_mm)) * np.float32(1 / self.pixel_mm)


def summed_fluence(
    steps: Steps, leaves: LeafModel, sectors: Indices, along: Raster, across: Raster
) -> Singles:
    """In MU, by sector, pixel across the leaves and pixel along them. Each step has a sector."""
    edges, boundaries = along.edges_mm, steps.boundaries
    jaws = steps.along.clip(edges[0], edges[-1])
    low, high = jaws[..., :1], jaws[..., 1:]
    left = np.clip(steps.left - leaves.gap_mm / 2, low, high)
    right = np.clip(steps.right + leaves.gap_mm / 2, left, high)
    exposed = clipped_heights(boundaries, steps.across).mean(axis=0) / np.diff(boundaries)
    mu = steps.mu[:, None] * exposed
    opened = _swept(left, right, mu, sectors, along)
    strips = opened * np.float32(1 - leaves.transmission)
    if leaves.transmission:
        # The jaws along the leaves are the same for every strip.
        places = (jaws.mean(axis=0)[..., None] - edges[:-1]) / along.pixel_mm
        between = np.diff(places.clip(0, 1), axis=1)[:, 0].astype(np.float32)
        leaking = (leaves.transmission * mu).astype(np.float32)
        for sector, strip in enumerate(strips):
            own = sectors == sector
            strip += leaking[own].T @ between[own]
    rows = across.edges_mm
    cover = np.diff(np.clip(boundaries, rows[:-1, None], rows[1:, None])) / across.pixel_mm
    fluence: Singles = cover.astype(np.float32) @ strips
    if leaves.tongue_mm and len(boundaries) > 2:
        # A side is exposed where just one of two neighbouring pairs is open.
        starts = np.maximum(left[..., 1:], left[..., :-1])
        ends = np.maximum(np.minimum(right[..., 1:], right[..., :-1]), starts)
        both = _swept(starts, ends, np.minimum(mu[:, 1:], mu[:, :-1]), sectors, along)
        sides = opened[:, 1:] + opened[:, :-1] - 2 * both
        # A jaw's edge is no leaf's side.
        sides *= (exposed[:, 1:] * exposed[:, :-1]).any(axis=0)[:, None]
        nearness = 1 - np.abs(across.centres_mm[:, None] - boundaries[1:-1]) / across.pixel_mm
        shade = leaves.tongue_mm / 2 / across.pixel_mm * nearness.clip(0)
        fluence -= shade.astype(np.float32) @ sides
    return fluence


def _swept(starts: Floats, ends: Floats, mu: Floats, sectors: Indices, along: Raster) -> Singles:
    """By sector, strip and pixel: the MU between two moving edges.

    An edge that moves evenly leaves a ramp, which is two impulses summed twice. A still edge is
    a ramp one pixel wide, so each pixel gets exactly the share of it that is open.
    """
    shape = (int(sectors.max()) + 1, mu.shape[1], along.count + 4)
    used = np.flatnonzero((mu > 0) & (ends > starts).any(axis=0))
    rows = ((sectors[:, None] * shape[1] + np.arange(shape[1])) * shape[2]).take(used)
    tips = np.stack([part.reshape(len(part), -1).take(used, axis=1) for part in (starts, ends)])
    tips = (tips - along.first_mm) / along.pixel_mm + 1
    widths = np.sqrt(np.square(tips[:, -1] - tips[:, 0]) + 1)
    middles, slopes = tips.mean(axis=1), mu.take(used) / widths * [[1], [-1]]
    places = np.array([middles - widths / 2, middles + widths / 2]).clip(0, along.count + 1)
    cells, signed = places.astype(np.intp), np.array([slopes, -slopes])
    later, size = signed * (places - cells), shape[0] * shape[1] * shape[2]
    cells += rows
    impulses = np.bincount(np.ravel([cells, cells + 1]), np.ravel([signed - later, later]), size)
    swept = impulses.reshape(-1, shape[2]) @ _ramps(shape[2])[:, : along.count]
    return swept.astype(np.float32).reshape(*shape[:2], -1)


@lru_cache(maxsize=16)
def _ramps(count: int) -> Floats:
    """The matrix that sums a row twice, which is faster than two running sums."""
    return np.triu(np.ones((count, count))).cumsum(axis=1)
