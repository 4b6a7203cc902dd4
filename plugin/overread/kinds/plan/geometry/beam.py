"""A plan as its control points give it, with the quirks of DICOM already resolved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from operator import sub
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Axis = Literal["X", "Y"]
Point = tuple[float, float, float]

AXES: tuple[Axis, Axis] = ("X", "Y")
STILL_DEG = 1e-3
STILL_MM = 1e-3
USUAL_SAD_MM = 1000.0


@dataclass(frozen=True, slots=True)
class Layer:
    """One multileaf collimator, in mm at the isocentre."""

    axis: Axis
    """Along which the leaves travel."""
    boundaries: Floats
    positions: Floats
    """By control point, bank (the negative side first) and leaf pair."""


@dataclass(frozen=True, slots=True)
class Collimation:
    jaws: Mapping[Axis, Floats] = field(default_factory=dict)
    """By control point and side. An axis with no jaws is absent."""
    layers: tuple[Layer, ...] = ()
    unknown: str | None = None
    """Why the shape of the field cannot be worked out, if it cannot."""


@dataclass(frozen=True, slots=True)
class Accessories:
    wedge: str | None = None
    """The Wedge Type: STANDARD, DYNAMIC or MOTORIZED."""
    block: bool = False
    cone: bool = False
    compensator: bool = False
    absent: tuple[str, ...] = ()
    """The sorts of which the beam declares more than it holds."""
    wedge_deg: float | None = None
    wedge_orientation_deg: float | None = None
    cone_mm: float | None = None
    """Its diameter at the isocentre."""
    bolus: bool = False


@dataclass(frozen=True)
class Beam:
    number: int
    gantry_deg: Floats
    """At each control point, unwrapped: 350° and then 10° reads 350, 370."""
    weights: Floats | None
    """The cumulative meterset weight at each control point."""
    final_weight: float | None = 1.0
    collimation: Collimation = field(default_factory=Collimation)
    name: str | None = None
    machine: str | None = None
    radiation: str | None = "PHOTON"
    energy: float | None = None
    """In MV or MeV, at the first control point."""
    other_energies: tuple[float, ...] = ()
    """Those that a photon or electron beam changes to."""
    fff: bool = False
    meterset: float | None = None
    unit: str = "MU"
    dose_gy: float | None = None
    """A fraction, at a point or reference that the planning system chose."""
    dose_at_point: bool = False
    """That place is a stated point, which need not lie in the target."""
    dose_point: Point | None = None
    dose_coefficients: Mapping[int, float] = field(default_factory=dict)
    """What each dose reference receives, as a multiple of `dose_gy`."""
    dose_rate: float | None = None
    collimator_deg: float | None = None
    couch_deg: float | None = None
    isocentre: Point | None = None
    isocentre_travel_mm: float = 0
    """The furthest that it gets from where it starts."""
    ssd_mm: float | None = None
    sad_mm: float = USUAL_SAD_MM
    patient_position: str | None = None
    accessories: Accessories = Accessories()
    stereotactic: bool = False
    total_body: bool = False
    declared_control_points: int | None = None

    @cached_property
    def delivered(self) -> list[float] | None:
        """The share of the meterset given by each control point; None if the weights are unfit."""
        if self.weights is None or not self.final_weight or self.final_weight < 0:
            return None
        shares: list[float] = (self.weights / self.final_weight).tolist()
        rises = differences(shares)
        return shares if rises and min(rises) > -1e-6 and max(rises) > 0 else None

    @cached_property
    def interval_mu(self) -> list[float] | None:
        cumulative = self.cumulative_mu
        return None if cumulative is None else differences(cumulative.tolist())

    @property
    def cumulative_mu(self) -> Floats | None:
        """In the beam's own unit, which for cobalt and tomotherapy is minutes."""
        delivered = self.delivered
        if delivered is None or not self.meterset or self.meterset < 0:
            return None
        return np.maximum.accumulate(delivered) * self.meterset

    @cached_property
    def steps_deg(self) -> list[float]:
        """How far the gantry turns in each interval, clockwise. Zero where there is no gantry."""
        steps = differences(self.gantry_deg.tolist())
        return [step if abs(step) > STILL_DEG else 0.0 for step in steps]

    @property
    def rotation_deg(self) -> float:
        return sum(map(abs, self.steps_deg))

    @cached_property
    def arcs(self) -> list[slice]:
        """The control points of each arc: the beam, cut wherever the gantry reverses."""
        steps = self.steps_deg
        moving = [index for index, step in enumerate(steps) if step]
        turns = [b for a, b in pairwise(moving) if steps[a] * steps[b] < 0]
        return [slice(a, b + 1) for a, b in pairwise([0, *turns, len(steps)])]


def differences(values: Sequence[float]) -> list[float]:
    """A beam has too few control points for NumPy to gain on one number of each."""
    return list(map(sub, values[1:], values))


@dataclass(frozen=True, slots=True)
class Prescription:
    """The dose of the whole course to one target."""

    dose_gy: float
    reference: int | None = None
    roi_number: int | None = None


@dataclass(frozen=True, slots=True)
class Channel:
    """One catheter of a brachytherapy application."""

    number: int
    total_time_s: float | None
    dwell_positions: int


@dataclass(frozen=True, slots=True)
class FractionGroup:
    number: int = 1
    fractions: int | None = None
    beams: tuple[Beam, ...] = ()
    """Those that treat, in order of beam number."""
    prescription: Prescription | None = None
    absent_beams: tuple[int, ...] = ()
    """Referenced, but not in the plan."""
    uncounted_beams: int = 0
    """How many more beams the group declares than it references."""
    channels: tuple[Channel, ...] = ()
    application_dose_gy: float | None = None
    high_dose_rate: bool = False
    """Brachytherapy that gives a fraction in minutes, and not over days."""


@dataclass(frozen=True, slots=True)
class Plan:
    groups: tuple[FractionGroup, ...]
    label: str | None = None
    name: str | None = None
    intent: str | None = None
    approval: str | None = None
    frame_of_reference_uid: str | None = None
    structure_set_uid: str | None = None
    replaces: tuple[str, ...] = ()
    verifies: str | None = None
    unscheduled_beams: tuple[int, ...] = ()
    """Treatment beams that no fraction group references."""
    prescription_texts: tuple[str, ...] = ()
    """What the plan says of its prescription and its site."""
    target_names: tuple[str | None, ...] = ()
    """Of the targets that get the highest dose."""
    dated: bool = False
