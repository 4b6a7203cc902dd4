"""What is kept of one dose report, image header or row of a log."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from overread.core.kind import Record
from overread.core.report import Finding, Frozen
from overread.kinds.dose import quantities as q
from overread.kinds.dose.anatomy import Region

RECORD_VERSION = 2
FEATURE_VERSION = 1
"""Of what the models take."""
ADULT_YEARS = 18
PATIENT_LINK = "patient:"

Modality = Literal["CT", "fluoroscopy", "radiography", "mammography", "PET", "NM"]
Origin = Literal["report", "image", "screen", "log"]
EventType = Literal[
    "localiser", "spiral", "sequenced", "stationary", "free",
    "fluoroscopy", "acquisition", "rotational",
]  # fmt: skip
Pregnancy = Literal["no", "possible", "yes", "unknown"]
PROJECTIONS = ("fluoroscopy", "acquisition", "rotational")


class ScannerLimit(Frozen):
    """A dose-check value that the site set on the scanner (NEMA XR 25)."""

    level: Literal["notification", "alert"]
    field: str
    value: float
    estimate: float | None = None
    """What the scanner expected before the scan; for an alert, accumulated over the exam."""


class Event(Frozen):
    """One irradiation."""

    uid: str | None = None
    """A short digest, since a long procedure has hundreds."""
    type: EventType | None = None
    protocol: str | None = None
    region: Region | None = None
    view: Literal["frontal", "lateral"] | None = None
    phantom_cm: Literal[16, 32] | None = None
    side: Literal["left", "right"] | None = None
    ctdivol_mgy: float | None = None
    dlp_mgycm: float | None = None
    length_mm: float | None = None
    rotations: float | None = None
    """Of a CT scan whose table stood still."""
    ssde_mgy: float | None = None
    diameter_mm: float | None = None
    """The patient's, water-equivalent or else effective."""
    thickness_mm: float | None = None
    """Of the compressed breast."""
    dap_gym2: float | None = None
    air_kerma_gy: float | None = None
    glandular_dose_mgy: float | None = None
    kvp: float | None = None
    """The highest, of several tubes or pulses."""
    kvps: tuple[float, ...] = ()
    """Each tube's, where they differ."""
    limits: tuple[ScannerLimit, ...] = ()

    @model_serializer(mode="wrap")
    def _without_gaps(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Most fields are of another modality, and would triple what is stored."""
        return {name: v for name, v in serialize(self).items() if v not in (None, [], ())}

    @property
    def doses(self) -> dict[str, float]:
        """What it adds to each of the exam's totals."""
        doses = {q.DLP: self.dlp_mgycm, q.DAP: self.dap_gym2, q.AIR_KERMA: self.air_kerma_gy}
        if self.side:
            total = q.GLANDULAR_LEFT if self.side == "left" else q.GLANDULAR_RIGHT
            doses[total] = self.glandular_dose_mgy
        return {field: dose for field, dose in doses.items() if dose is not None}


class Administration(Frozen):
    """One injection, with its activity as stated at its start."""

    uid: str | None = None
    tracer: str | None = None
    nuclide: str | None = None
    coded_nuclide: str | None = None
    """Where the code contradicts the name beside it."""
    half_life_s: float | None = None
    activity_mbq: float | None = None
    started_at: datetime | None = None
    """On the device's clock."""
    utc_offset_min: int | None = None
    date_assumed: bool = False
    """The record gives only the time of day."""
    uptake_s: float | None = None
    """From the injection to the scan."""
    dynamic: bool = False
    """The scan may have started before the injection."""
    therapy: bool = False
    prescribed_mbq: float | None = None
    drawn_mbq: float | None = None
    """In the syringe beforehand."""
    residual_mbq: float | None = None
    decay_corrected: bool = False
    """Whether those two could be taken to the time of the injection."""
    extravasated_percent: float | None = None
    extravasation_symptoms: bool = False


class Nearby(NamedTuple):
    """One dose of the same protocol and device, in the rows of a log that are nearest in time."""

    median: float
    upper_quartile: float


class DoseRecord(Record):
    stored_as = "dose"

    origin: Origin
    modality: Modality | None = None
    protocol: str | None = None
    device: str | None = None
    phantom: Literal["declared", "suspected"] | None = None
    """Declared by Quality Control Subject, or suspected from a word in the name or the ID."""
    age_years: float | None = None
    child: bool | None = None
    weight_kg: float | None = None
    height_m: float | None = None
    pregnancy: Pregnancy | None = None
    """None where nothing is stated, and the sex and age give no reason to ask."""
    scope: str | None = None
    """A digest of the study or procedure step over which the totals were accumulated."""
    totals: dict[str, float] = Field(default_factory=dict)
    """As stated, by measurement name."""
    events: tuple[Event, ...] = ()
    positioned: bool = False
    """Whether any event states the beam's angle, so that a skin dose is worth trying."""
    administrations: tuple[Administration, ...] = ()
    typed_in: dict[str, float] = Field(default_factory=dict)
    """For a log: the size of each column's unit, where that is not the measurement's own."""
    log_mbq_per_kg: float | None = None
    """The median of the log that the row is from, which tells how that site doses."""
    nearby: dict[str, Nearby] = Field(default_factory=dict)
    unread: tuple[Finding, ...] = ()
    """Values that are there but could not be read. Nothing may pass on them."""
    notes: tuple[Finding, ...] = ()
    """Advice on how a doubtful value was taken."""

    @property
    def patient(self) -> str | None:
        """The link that joins one person's exams, if the ID is a real one."""
        return min((link for link in self.links if link.startswith(PATIENT_LINK)), default=None)

    def anonymous(self) -> Self:
        """The protocol and the device stay, since they name the peers and not the patient."""
        no_event = {"uid": None, "protocol": None}
        no_injection = {"uid": None, "started_at": None}
        blank = {
            "scope": None,
            "pregnancy": None,
            "positioned": False,
            "age_years": None if self.age_years is None else min(int(self.age_years), 90) * 1.0,
            "events": tuple(event.model_copy(update=no_event) for event in self.events),
            "administrations": tuple(
                a.model_copy(update=no_injection) for a in self.administrations
            ),
            "notes": (),
        }
        return super().anonymous().model_copy(update=blank)


def first_stated(records: Sequence[DoseRecord], field: str) -> object:
    """The value of a field in the first record that has one."""
    for record in records:
        if (value := getattr(record, field)) is not None:
            return value
    return None
