"""Settings of the plan checks."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from overread.core.settings.beams import BeamData, Calibration, PhotonEnergy
from overread.core.settings.section import Section

Rule = Literal[
    "calculated-beam-dose",
    "calculated-plan-dose",
    "calculated-dose-ratio",
    "calculated-gamma",
    "planning-ct",
    "no-beams",
    "missing-beam",
    "missing-meterset",
    "zero-meterset",
    "beam-parameters",
    "weights",
    "control-point-count",
    "closed-field",
    "lost-mlc",
    "lost-accessory",
    "crossed-leaves",
    "duplicate-beam-name",
    "mixed-positions",
    "mixed-machines",
    "isocentre-slip",
    "fractions",
    "beam-dose",
    "dose-per-fraction",
    "dose-for-field",
    "mu-per-cgy",
    "tiny-segment",
    "wedge-minimum",
    "rejected",
    "sides-agree",
    "unknown-machine",
    "energy",
    "mlc-model",
    "machine-limit",
    "other-patient",
    "other-frame",
    "isocentre-outside",
    "laterality",
    "dose-grid",
    "target-coverage",
    "hot-spot",
    "dose-for-target",
    "prescription-menu",
    "plan-limit",
    "critical-organ",
    "organ-advice",
    "site-goal",
    "field-off-target",
    "ssd",
    "bolus",
    "patient-position",
    "collision",
    "earlier-course",
    "revision",
    "verification",
]
Method = Literal["combined", "autoencoder", "mixture"]
Range = tuple[NonNegativeFloat, PositiveFloat]
Steps = Annotated[tuple[tuple[PositiveFloat, PositiveFloat], ...], Field(min_length=1)]
"""Pairs of a dose a fraction in Gy, and the largest area in cm² that may get more."""


class Limits(Section):
    dose_per_fraction_gy: Range = (0.5, 35)
    """When there are several fractions, and always in HDR brachytherapy."""
    single_fraction_gy: PositiveFloat = 90
    """The most in a course of one fraction, which functional radiosurgery reaches."""
    two_fractions_gy: PositiveFloat = 40
    """The most in two fractions. More is the mark of a count and a dose that changed places."""
    course_eqd2_gy: PositiveFloat = 230
    """The most in several fractions, as the equivalent in 2 Gy fractions with α/β = 10 Gy."""
    long_course_gy: PositiveFloat = 105
    """The most in over eight external fractions. The limit on EQD2 has to admit radiosurgery."""
    field_area_cm2: Steps = ((26, 100), (40, 6))
    """Of all that a beam opens. Lung and liver get up to 40 Gy at once, and only nerves more."""
    mean_aperture_cm2: Steps = ((12, 100),)
    """Of what a beam has open at a time. Several small targets make a wide but sparse field."""
    beam_dose_tolerance: PositiveFloat = 0.1
    """How far the summed beam doses may be from the prescription, as a share of it."""
    point_dose_ratio: PositiveFloat = 1.4
    """The most that the beams' dose point may get, over the prescription."""
    stereotactic_dose_ratio: PositiveFloat = 2.1
    """The same in a stereotactic plan, and for the maximum of any: twice is the 50% isodose."""
    conformal_mu_per_cgy: Range = (0.6, 3)
    wedged_mu_per_cgy: Range = (0.6, 6)
    modulated_mu_per_cgy: Range = (0.8, 15)
    electron_mu_per_cgy: Range = (0.7, 2.5)
    isocentre_slip_mm: Range = (0.5, 20)
    """Isocentres closer than the first are one; further apart than the second, they are meant."""
    segment_mu: NonNegativeFloat = 1
    """The least MU of a step-and-shoot segment."""
    segment_area_cm2: NonNegativeFloat = 1
    dynamic_wedge_mu: NonNegativeFloat = 20
    crossed_leaves_mm: NonNegativeFloat = 0.1
    midline_mm: NonNegativeFloat = 15
    """A target whose centre is closer than this to the body's midline is on neither side."""
    target_median: PositiveFloat = 0.85
    """The least median dose of the target, as a share of the prescription."""
    target_d95: PositiveFloat = 0.85
    """Advice is given when 95% of the target gets less than this share."""
    hot_spot: PositiveFloat = 1.25
    """Advice is given above this share of the prescription, unless the plan is stereotactic."""

    @field_validator("*")
    @classmethod
    def _rises(cls, value: object) -> object:
        if isinstance(value, tuple) and not isinstance(value[0], tuple) and value[0] >= value[1]:
            raise ValueError("the lower limit must come first")
        return value


class Machine(Section):
    """Whatever is left out is not checked."""

    energies: tuple[str, ...] | None = None
    """Such as 6X, 10FFF and 9E."""
    leaf_pairs: tuple[PositiveInt, ...] | None = None
    """One count for each layer of the MLC."""
    leaf_widths_mm: tuple[PositiveFloat, ...] | None = None
    max_field_mm: tuple[PositiveFloat, PositiveFloat] | None = None
    """In X and in Y."""
    max_beam_mu: PositiveFloat | None = None
    min_beam_mu: PositiveFloat | None = None
    max_mu_per_degree: PositiveFloat | None = None
    max_leaf_spread_mm: PositiveFloat | None = None
    """Between the most and the least extended leaf of a bank."""
    max_dose_rate_mu_min: PositiveFloat | None = None
    """Also times the arcs, for the metrics of motion."""
    max_gantry_speed_deg_s: PositiveFloat | None = None
    max_leaf_speed_mm_s: PositiveFloat | None = None
    """If given, leaves that would be faster slow the delivery down."""
    calibration: Calibration | None = None
    """Of every photon energy. With none, the output is learnt from the machine's plans."""
    beams: dict[PhotonEnergy, BeamData] = Field(default_factory=dict)
    """By energy, such as 6X and 10FFF."""


class PlanSettings(Section):
    machines: dict[str, Machine] = Field(default_factory=dict)
    """By Treatment Machine Name. Once there is a list, a machine that is not in it is flagged."""
    limits: Limits = Field(default_factory=Limits)
    rules_off: frozenset[Rule] = frozenset()
    max_dose_rate_mu_min: PositiveFloat = 600
    """For the metrics of motion, on a machine that states none."""
    max_gantry_speed_deg_s: PositiveFloat = 4.8
    closed_gap_mm: NonNegativeFloat = 0
    """A leaf pair with a gap up to this counts as closed."""
    method: Method = "combined"
    """Which of its models decide `plan-anomaly`."""
    false_flag_budget: float = Field(default=0.02, gt=0, le=0.2)
    """The share of ordinary plans that a newly trained `plan-anomaly` model may flag."""

    def beam_data(self, machine_name: str | None, energy: str) -> BeamData | None:
        """What the site has said of one photon beam, with its machine's calibration."""
        machine = self.machine(machine_name)
        if machine is None or not (machine.calibration or machine.beams):
            return None
        own = next((b for key, b in machine.beams.items() if key.upper() == energy), BeamData())
        return own.model_copy(update={"calibration": own.calibration or machine.calibration})

    def machine(self, name: str | None) -> Machine | None:
        """Whatever the letter case."""
        wanted = (name or "").casefold()
        return next((m for key, m in self.machines.items() if key.casefold() == wanted), None)
