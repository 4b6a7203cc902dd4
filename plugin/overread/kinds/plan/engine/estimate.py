"""What a plan's beams give when nothing but the plan is known: no outline, and no CT.

Each beam is calculated at its dose point, if it has one, and in the region where the beams
together give the most. NumPy alone is used, as OpenCV takes longer to import than this to run.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from overread.core.quantity import rounded
from overread.kinds.plan.engine.attenuators import wedge_doubt
from overread.kinds.plan.engine.beam_model import MOST_DEPTH_MM
from overread.kinds.plan.engine.fluence import Singles
from overread.kinds.plan.engine.linacs import kernel_widths_mm
from overread.kinds.plan.engine.sectors import PhotonBeam, blurring, why_not_covered
from overread.kinds.plan.estimates import (
    BeamEstimate,
    DepthSource,
    GroupEstimate,
    WedgeEstimate,
)
from overread.kinds.plan.geometry.beam import Floats, Plan
from overread.kinds.plan.geometry.beam_path import BeamPath

ASSUMED_DEPTH_MM, ASSUMED_DEEP_MM = 110.0, 135.0
"""With no SSD. Beams of 10 MV and more are chosen for the deeper targets."""
POINT_DOUBT_MM = 1.0
"""How far two calculations may differ on where a field's edge is."""
MOST_SECTORS = 2000
"""Of one plan. A beam counts as five, and as one more for each sector that it turns through."""

_SECTOR_DEG = 10.0
_PIXELS, _PIXEL_MM = 48, (1.5, 12.0)
_SAMPLES, _SAMPLES_A_POINT = 1600, 100
_HIGH_DOSE = 0.8
_SKIN_MM = 10.0
_UNDER_THE_SKIN_MM = 50.0
"""Where the target is taken to be, if the isocentre is on the skin or outside it."""
_STILL_DEG = 20
_COUCH_EDGE_MM = 100
_WIDTH_GROUPS = np.eye(3)[[0, 0, 1, 1, 1, 2, 2, 2]]


def estimate_plan(plan: Plan, paths: Mapping[int | None, BeamPath]) -> tuple[GroupEstimate, ...]:
    """For each fraction group. It uses the generic beams, so that it depends on no setting."""
    groups = [[beam for beam in group.beams if beam.meterset != 0] for group in plan.groups]
    scheduled = [PhotonBeam(b, paths.get(b.number, BeamPath())) for own in groups for b in own]
    gaps = {id(one.beam): why_not_covered(one.beam, one.path) for one in scheduled}
    covered = {id(one.beam): one for one in scheduled if not gaps[id(one.beam)]}
    if sum(5 + one.turn_deg / _SECTOR_DEG for one in covered.values()) > MOST_SECTORS:
        gaps, covered = dict.fromkeys(gaps, "is one of too many beams and arcs"), {}
    return tuple(
        _estimate_group(
            [_TargetPlane(covered[id(beam)]) for beam in own if id(beam) in covered],
            {beam.number: gap for beam in own if (gap := gaps[id(beam)])},
        )
        for own in groups
    )


def _estimate_group(planes: Sequence["_TargetPlane"], gaps: dict[int, str]) -> GroupEstimate:
    means = _high_dose_means(planes) if planes else []
    beams = {p.beam.number: p.estimate(mean) for p, mean in zip(planes, means, strict=True)}
    return GroupEstimate(beams=beams, gaps=gaps)


class _TargetPlane:
    """A beam's dose by sector, on the plane through its target, which stands for every depth."""

    def __init__(self, photons: PhotonBeam) -> None:
        self.photons, self.beam = photons, photons.beam
        self.widths_mm = kernel_widths_mm(photons.type.head)
        self.extent_mm = float(np.ptp(photons.span_mm, axis=1).max())
        self.sectors = photons.in_sectors(_SECTOR_DEG, _PIXELS, _PIXEL_MM)
        self.isocentre = np.array(self.beam.isocentre or (0, 0, 0), float)
        self.mu = self.sectors.fluence.sum(axis=(1, 2)).clip(1e-9)

    @cached_property
    def _skin(self) -> tuple[Floats, DepthSource]:
        """By sector, the isocentre's depth."""
        beam, ssds, places = self.beam, self.photons.path.ssd_mm, self.sectors.places
        assumed = ASSUMED_DEEP_MM if self.photons.type.energy_mv >= 10 else ASSUMED_DEPTH_MM
        if ssds is not None:
            depths = beam.sad_mm - ssds
            # Some systems end the SSD on the couch, and the air above it then looks like patient.
            if beam.rotation_deg and np.abs(np.diff(depths)).max() > _COUCH_EDGE_MM:
                below = np.cos(np.radians(beam.gantry_deg)) < 0
                depths = np.where(below, np.minimum(depths, assumed), depths)
            return np.interp(places, np.arange(len(ssds)), depths), "SSD"
        if beam.ssd_mm and beam.ssd_mm > 0 and beam.rotation_deg < _STILL_DEG:
            return np.full(len(places), beam.sad_mm - beam.ssd_mm), "SSD"
        return np.full(len(places), assumed), "assumed"

    @cached_property
    def _point(self) -> Floats | None:
        """By sector: the dose point's X and Y in the collimator's frame, and its distance."""
        if self.beam.dose_point is None or self.beam.isocentre is None:
            return None
        point: Floats = self.sectors.axes @ (self.beam.dose_point - self.isocentre)
        point[:, 2] = self.beam.sad_mm - point[:, 2]
        return point if point[:, 2].min() > self.beam.sad_mm / 2 else None

    @cached_property
    def _target(self) -> tuple[Floats, Floats, DepthSource]:
        """By sector, its depth and its distance: the dose point's, or else the isocentre's."""
        (depths, source), sad = self._skin, self.beam.sad_mm
        distances = np.full(len(depths), sad) if self._point is None else self._point[:, 2]
        if source != "assumed":
            depths = depths + distances - sad
        if self._point is not None and (stated := self.photons.path.water_depth_mm) is not None:
            places = self.sectors.places
            return np.interp(places, np.arange(len(stated)), stated), distances, "water-equivalent"
        if self._point is None and depths.max() < _SKIN_MM:
            return depths * 0 + _UNDER_THE_SKIN_MM, sad - depths + _UNDER_THE_SKIN_MM, "assumed"
        return depths, distances, source

    @cached_property
    def _weights(self) -> Floats:
        """By sector and width."""
        depths, distances, _ = self._target
        rows = np.rint(depths).clip(_SKIN_MM, MOST_DEPTH_MM).astype(np.intp)
        return self.photons.model.weights[rows] * np.square(self.beam.sad_mm / distances)[:, None]

    @cached_property
    def doses(self) -> Singles:
        """By sector, Y and X, with an empty border. Widths that are alike are blurred as one."""
        sectors, shares = self.sectors, (self._weights.sum(axis=0) + 1e-12)[:, None] * _WIDTH_GROUPS
        widths = np.exp(np.log(self.widths_mm) @ shares / shares.sum(axis=0))
        down, across = (blurring(one, one.centres_mm, widths) for one in (sectors.y, sectors.x))
        doses = np.zeros(np.add(sectors.fluence.shape, (0, 2, 2)), np.float32)
        rows = sectors.fluence.reshape(-1, sectors.x.count)
        for index, weights in enumerate((self._weights @ _WIDTH_GROUPS).T.astype(np.float32)):
            blurred = down[index] @ (rows @ across[index].T).reshape(sectors.fluence.shape)
            blurred *= weights[:, None, None]
            doses[:, 1:-1, 1:-1] += blurred
        return doses

    def samples(self, count: int, reach_mm: float, random: np.random.Generator) -> Floats:
        """Points on its rays, most where it gives the most."""
        sectors, fluence = self.sectors, self.sectors.fluence.ravel().cumsum(dtype=float)
        drawn = fluence.searchsorted(fluence[-1] * (np.arange(count) + random.random()) / count)
        sector, row, column = np.unravel_index(
            drawn.clip(max=len(fluence) - 1), sectors.fluence.shape
        )
        rise = random.uniform(-reach_mm, reach_mm, count)
        size = 1 - rise / self.beam.sad_mm
        local = np.c_[sectors.x.centres_mm[column] * size, sectors.y.centres_mm[row] * size, rise]
        points: Floats = self.isocentre + np.einsum("pa,pax->px", local, sectors.axes[sector])
        return points

    def at(self, points_mm: Floats) -> Singles:
        sectors, (count, rows, columns) = self.sectors, self.doses.shape
        offsets = (points_mm - self.isocentre).T.astype(np.float32)
        x, y, rise = sectors.axes.transpose(1, 0, 2).astype(np.float32) @ offsets
        nearness = 1 / (1 - rise / np.float32(self.beam.sad_mm)).clip(0.1)
        column = (sectors.x.index(x * nearness) + 1.5).clip(0, columns - 1).astype(np.intp)
        row = (sectors.y.index(y * nearness) + 1.5).clip(0, rows - 1).astype(np.intp)
        row += rows * np.arange(count)[:, None]
        doses: Singles = self.doses.take(row * columns + column).sum(axis=0)
        return doses

    def estimate(self, region_gy: float) -> BeamEstimate:
        photons, (depths, _, source) = self.photons, self._target
        by_sector, at_point = self.doses.sum(axis=(1, 2)), self._at_point()
        wedge = photons.path.wedge
        return BeamEstimate(
            type=photons.type,
            side_mm=round(photons.side_mm, 1),
            depth_mm=round(float(np.average(depths, weights=self.mu).clip(0, MOST_DEPTH_MM))),
            depth_source=source,
            region_gy=rounded(region_gy, 4),
            own_gy=rounded(
                float((np.square(self.doses).sum(axis=(1, 2)) / by_sector.clip(1e-9)).sum()), 4
            ),
            point_gy=at_point,
            wedge=wedge
            and WedgeEstimate(
                name=wedge.name,
                factor=round(photons.wedge_factor, 4),
                doubt=wedge_doubt(wedge),
                share=round(float(by_sector @ self.sectors.wedged / max(by_sector.sum(), 1e-9)), 3),
            ),
        )

    def _at_point(self) -> tuple[float, float, float] | None:
        if self._point is None:
            return None
        sectors, nudges = self.sectors, POINT_DOUBT_MM * np.array([-1, 0, 1])
        places = self._point[:, :2] * self.beam.sad_mm / self._point[:, 2:]
        shape = len(self.widths_mm), len(places), len(nudges), -1
        across, down = (
            blurring(raster, (own[:, None] + nudges).ravel(), self.widths_mm).reshape(shape)
            for raster, own in zip((sectors.x, sectors.y), places.T, strict=True)
        )
        doses = np.einsum("sw,wsyx->yx", self._weights, down @ sectors.fluence @ across.mT)
        return rounded(doses.min(), 4), rounded(doses[1, 1], 4), rounded(doses.max(), 4)


def _high_dose_means(planes: Sequence[_TargetPlane]) -> list[float]:
    """Each beam's mean dose in the region where their sum is near its highest."""
    random = np.random.default_rng(0)
    reach_mm = max(plane.extent_mm for plane in planes) / 3
    # One still field is much the same all over, where each segment or angle adds detail.
    wanted = min(_SAMPLES, _SAMPLES_A_POINT * sum(len(plane.beam.gantry_deg) for plane in planes))
    count = max(wanted // len(planes), 30)
    points = np.concatenate([plane.samples(count, reach_mm, random) for plane in planes])
    doses = np.array([plane.at(points) for plane in planes])
    total = doses.sum(axis=0)
    region = total >= _HIGH_DOSE * np.quantile(total, 0.99)
    means: list[float] = doses[:, region].mean(axis=1).tolist()
    return means
