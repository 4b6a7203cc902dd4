"""The contract between the service and a kind of record: read, join, derive, describe, check."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from pydantic import Field
from pydicom.valuerep import DA, TM

from overread.core.checklist import Checklist, NotChecked
from overread.core.dicom import Item
from overread.core.inference.catalog import Catalog
from overread.core.quantity import Quantity
from overread.core.report import CheckResult, Details, Frozen, Measurements, Review
from overread.core.settings import Settings

SIMULATOR = "Overread simulator"
"""The Manufacturer of every generated instance."""

MAX_RELATED = 200
"""How many of the newest peers are looked at under one link, so that a patient ID shared by
thousands of anonymised records costs no more than a real one. Past it, the report says so."""

_REFERENCE = "uid:"
_NOBODY = re.compile(r"anon(ym(ous|i[sz]ed))?|removed|unknown|none|no ?id|emergency|[\W0x]*")

Subject = TypeVar("Subject")
"""What a kind's checks look at: a plan with its structures, an exam, a photograph."""

Derived = TypeVar("Derived", bound=Frozen)


class Identity(Frozen):
    """Whose record it is. Names stay in Orthanc."""

    patient_id: str | None = None
    issuer: str | None = None
    """Of the patient's ID."""
    study_instance_uid: str | None = None
    series_instance_uid: str | None = None
    sop_instance_uid: str | None = None
    performed_at: datetime | None = None
    created_at: datetime | None = None
    """When the instance was written."""

    @classmethod
    def of(cls, instance: Item) -> Self:
        return cls(
            patient_id=instance.text("PatientID"),
            issuer=instance.text("IssuerOfPatientID"),
            study_instance_uid=instance.text("StudyInstanceUID"),
            series_instance_uid=instance.text("SeriesInstanceUID"),
            sop_instance_uid=instance.text("SOPInstanceUID"),
            performed_at=_first_moment(instance, ("RTPlan", "Study", "Content", "Series")),
            created_at=_first_moment(instance, ("InstanceCreation",)),
        )

    @property
    def real_patient_id(self) -> str | None:
        return self.patient_id if is_identifier(self.patient_id) else None

    def is_another_patient(self, other: "Identity") -> bool:
        """Whether their IDs or issuers differ. One that is missing or a placeholder does not."""
        ids = {self.real_patient_id, other.real_patient_id} - {None}
        return len(ids) > 1 or self.has_other_issuer(other)

    def has_other_issuer(self, other: "Identity") -> bool:
        """Whether both name an issuer, and they differ. Many devices leave it out."""
        return bool(self.issuer and other.issuer and self.issuer != other.issuer)


class LinkRole(IntEnum):
    """How a record stands to one of its links. The numbers are stored."""

    PEER = 0
    """A case among others, such as one of a patient's exams."""
    SERVES = 1
    """It has no case of its own, and is there for the peers."""
    IS = 2
    """The instance that a `reference` is to."""
    NAMES = 3
    """It refers to that instance, and is not thereby related to others that do."""


def reference(sop_instance_uid: str) -> str:
    """The link between an instance and those that name it."""
    return f"{_REFERENCE}{sop_instance_uid}"


class Record(Frozen):
    """The features of one instance, picture or table row. Stored as JSON, so keep it small."""

    stored_as: ClassVar[str]
    """Names the subclass in the database. Never change it."""
    described_as: ClassVar[str] = ""
    """For a record with no case: the title of the report that it has while no case refers to it,
    nor it to one. With none, it gets no such report."""

    source: str
    identity: Identity = Identity()
    generated: bool = False
    """As the file says of itself. Only `Case.generated` lets a simulated model judge."""
    digest: str | None = None
    """Of the file, in a server."""
    former_uids: tuple[str, ...] = ()
    """Of the instances from which Orthanc's /modify made this one, which others may still name."""
    arrived_at: datetime | None = Field(default=None, exclude=True)
    """When this content first came, in UTC; for a file, when it was written."""
    case: str | None
    """Records with one case get one report. With none, a record only serves those linked to it."""
    links: frozenset[str] = frozenset()
    """Records of one kind that share a link are related: each one's arrival reassesses the rest."""

    @property
    def sort_key(self) -> str:
        """Oldest first, and the same whatever the order of arrival."""
        moment = self.identity.performed_at or datetime.min
        return f"{moment.isoformat()} {self.identity.sop_instance_uid!a:.66} {self.source}"

    @property
    def uids(self) -> tuple[str, ...]:
        """Every SOP Instance UID that it has had, oldest first."""
        return (*self.former_uids, *filter(None, [self.identity.sop_instance_uid]))

    def is_tied_to(self, other: "Record") -> bool:
        """Whether one of the two names the other."""
        return any(
            {self.role(link), other.role(link)} == {LinkRole.IS, LinkRole.NAMES}
            for link in self.links & other.links
        )

    def role(self, link: str) -> LinkRole:
        if link.startswith(_REFERENCE):
            return LinkRole.IS if link.removeprefix(_REFERENCE) in self.uids else LinkRole.NAMES
        return LinkRole.SERVES if self.case is None else LinkRole.PEER

    @classmethod
    def upgraded(cls, body: dict[str, Any], version: int) -> dict[str, Any]:
        """Brings the JSON of an earlier feature version to today's fields.

        A deleted instance cannot be read again. A field that is only added needs just a default.
        """
        return body

    def anonymous(self) -> Self:
        """What stays for the baselines after a deletion. Subclasses drop their UIDs and labels."""
        blank = {"source": "", "identity": Identity(), "case": None, "links": frozenset()}
        return self.model_copy(update=blank | {"digest": None, "former_uids": ()})


class Unreadable(Record):
    """Stands in for a file or row that could not be read, and is reported as `error`."""

    stored_as = "unreadable"
    reason: str


@dataclass(frozen=True, slots=True)
class Context:
    settings: Settings
    models: Catalog
    standing: Mapping[str, Details] = field(default_factory=dict)
    """What the server has learnt since training, by check: that a promise has broken, say."""
    demo_files: frozenset[str] = frozenset()
    """The digests of the files that the demo has loaded."""


@dataclass(frozen=True, slots=True)
class Description:
    """What a report states besides its verdicts."""

    title: str
    device: str | None = None
    group: str | None = None
    """The peers that it is compared with, in words: machine and technique, protocol, camera."""
    in_baselines: bool = True
    """False for what no model may learn from: a phantom, a replaced plan, a blurred picture."""
    measurements: Measurements = field(default_factory=dict)
    details: Details = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Case(Generic[Subject]):
    subject: Subject
    generated: bool = False
    """In a check, known to be the demo's own. In training, as its files say."""
    results: dict[str, CheckResult] = field(default_factory=dict)
    """Of the checks that ran before this one, by name."""
    review: Review = "open"
    """For training: a dismissed flag is a normal case, on a person's word."""
    measurements: Sequence[str] = ()
    """What was measured of it, as JSON."""
    derived: Mapping[str, Frozen | NotChecked] = field(default_factory=dict)
    """By the derivation's name. `Derivation.of` gives one with its type."""


class SavedResult(Frozen):
    """A derived result as it is stored."""

    digest: str
    """Of the derivation's version and inputs."""
    failed: bool
    body: str
    """The result as JSON, or the `NotChecked` that stands for it."""


class StoppedError(Exception):
    """The result is not wanted: the node is stopping, or another worker has the job now."""


class CaseFiles(Protocol):
    """The whole files of a case, from Orthanc or from the disk."""

    def instance(self, record: Record) -> Item:
        """The file that this record was read from."""

    def series(self, series_uid: str) -> Iterator[Item]:
        """The instances of a series that have arrived, one at a time and in no order."""

    def give_way(self) -> None:
        """Lets new arrivals go first, and raises `StoppedError`. Call it every 20 ms or so."""


@dataclass(frozen=True, slots=True)
class DerivationInputs:
    """Everything that a derived result depends on. It is made again when any of this changes."""

    records: Sequence[Record]
    series: Sequence[str] = ()
    """The UIDs of series that have no records, such as a planning CT."""
    settings: Any = None
    """Those that it reads, as JSON or as a model."""


@dataclass(frozen=True, slots=True)
class Derivation(Generic[Subject, Derived]):
    """Work that needs whole files, and has a small result: a DVH, a dose calculation."""

    name: str
    version: int
    """Raise it when the result would change: stored ones are then made again."""
    result_type: type[Derived]
    inputs: Callable[[Subject, Context], DerivationInputs | None]
    """None while the case lacks what it needs."""
    derive: Callable[[Subject, CaseFiles, Context], Derived]
    """Bad input raises `ValueError`."""
    amend: Callable[[Subject, Derived], Subject] | None = None
    """Puts the result into the subject, for the description and the later derivations."""

    def of(self, case: Case[Subject]) -> Derived | NotChecked | None:
        """Its result; or why there is none yet; or None if the case lacks its inputs."""
        found = case.derived.get(self.name)
        assert found is None or isinstance(found, self.result_type | NotChecked)
        return found


@dataclass(frozen=True, slots=True)
class View:
    content: bytes
    media_type: str


class Check(Protocol[Subject]):
    name: str
    label: str

    @property
    def checklist(self) -> Checklist[Any]:
        """Its rules. Each of its results lists them all."""

    def assess(
        self, cases: Sequence[Case[Subject]], context: Context
    ) -> Sequence[CheckResult | None]:
        """One result a case, or None where the check does not apply.

        Cases come in batches so that a model runs once for many. A check gives a simulated
        model's verdict as it stands; the service withholds it from real records.
        """


@dataclass(frozen=True, slots=True)
class Kind(Generic[Subject]):
    name: str
    quantities: Mapping[str, Quantity]
    """By the name of a measurement, or of a finding's field."""
    feature_version: int
    """Of its records, which are read again when it rises. A `Trainer` has its models' own."""
    record_types: tuple[type[Record], ...]
    read: Callable[[Item, str, Context], Record | None]
    """From an instance and its source; None passes it over. Bad input raises `ValueError`."""
    join: Callable[[Sequence[Record], Sequence[Record], Context], Subject]
    """From a case's records and the records related to them, whatever their order of arrival."""
    describe: Callable[[Subject], Description]
    checks: tuple[Check[Subject], ...]
    derivations: tuple[Derivation[Subject, Any], ...] = ()
    conclude: Callable[[Sequence[CheckResult]], Measurements] | None = None
    """What follows from all of the checks together, such as whether to refer a person."""
    read_file: Callable[[Path, Context], Sequence[Record] | None] | None = None
    """From a picture or a table; None if it is not of this kind."""
    view: Callable[[Item, Details], View] | None = None
    """What the report's page draws and is too bulky to store, from the instance and the details."""
    max_drop_factor: Mapping[str, float] = field(default_factory=dict)
    """Values that new equipment or practice can cut for a whole group, and how many times."""


def is_identifier(text: str | None) -> bool:
    """False for what anonymisers give to everyone."""
    return bool(text and not _NOBODY.fullmatch(text.lower()))


def is_generated(instance: Item) -> bool:
    return instance.text("Manufacturer") == SIMULATOR


def _first_moment(instance: Item, prefixes: Sequence[str]) -> datetime | None:
    for prefix in prefixes:
        with suppress(ValueError):
            if day := DA(instance.text(f"{prefix}Date")):
                with suppress(ValueError):
                    if time := TM(instance.text(f"{prefix}Time")):
                        return datetime.combine(day, time)
                return datetime(day.year, day.month, day.day)
    return None
