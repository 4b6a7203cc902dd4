"""Orthanc as the service sees it: one small interface, and the questions asked through it."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Protocol, Self

from overread.core.kind import Identity
from overread.store.instances import Instance, Level

COLLECTIONS: dict[Level, str] = {
    "patient": "patients",
    "study": "studies",
    "series": "series",
    "instance": "instances",
}


class OrthancError(Exception):
    """Orthanc refused a request."""


class MissingError(OrthancError):
    """There is no such resource, or no such metadata."""


class UnreachableError(Exception):
    """Orthanc did not answer, which says nothing about the resource."""


class Orthanc(Protocol):
    """Its REST API, through the embedded module or over HTTP."""

    def get(self, path: str) -> bytes: ...
    def post(self, path: str, body: bytes) -> bytes: ...
    def put(self, path: str, body: bytes) -> None: ...
    def delete(self, path: str) -> None: ...


@dataclass(frozen=True, slots=True)
class Arrival:
    instance: Instance
    size: int
    received_at: datetime
    original: str | None
    """The instance from which Orthanc made this one, by /modify or /anonymize."""
    patient_name: str | None = None
    """That under which Orthanc lists its study."""
    identity: Identity = field(default_factory=Identity)
    """The patient, the study and the instance, from Orthanc's index."""


@dataclass(frozen=True, slots=True)
class StoredSeries:
    id: str
    uid: str
    instances: list[str]
    last_update: str

    @classmethod
    def of(cls, resource: Any) -> Self:
        uid = resource["MainDicomTags"].get("SeriesInstanceUID", "")
        return cls(resource["ID"], uid, resource["Instances"], resource.get("LastUpdate", ""))


def orthanc_id(*identifiers: str) -> str:
    """From a Patient ID, and the UIDs of the study and the series as far as they apply."""
    digest = hashlib.sha1("|".join(identifiers).encode()).hexdigest()
    return "-".join(digest[start : start + 8] for start in range(0, 40, 8))


class Archive:
    def __init__(self, orthanc: Orthanc) -> None:
        self.orthanc = orthanc

    def json(self, path: str) -> Any:
        return json.loads(self.orthanc.get(path))

    @cached_property
    def has_labels(self) -> bool:
        """Whether labels can be written."""
        system = self.json("/system")
        return bool(system.get("HasLabels")) and not system.get("ReadOnly")

    def exists(self, level: Level, resource_id: str) -> bool:
        with suppress(MissingError):
            return self.metadata(level, resource_id) is not None
        return False

    def metadata(self, level: Level, resource_id: str) -> dict[str, str]:
        """By name, or by number where Orthanc's configuration gives none."""
        return dict(self.json(f"/{COLLECTIONS[level]}/{resource_id}/metadata?expand"))

    def sop_class(self, instance_id: str) -> str | None:
        """From the index alone. None if it is gone, or was stored before Orthanc 1.2."""
        with suppress(MissingError):
            return self.orthanc.get(f"/instances/{instance_id}/metadata/SopClassUid").decode(
                errors="replace"
            )
        return None

    def modality(self, instance_id: str) -> str:
        with suppress(MissingError):
            tags = self.json(f"/instances/{instance_id}/series")["MainDicomTags"]
            return str(tags.get("Modality", "")).strip()
        return ""

    def file_uuid(self, instance_id: str) -> str:
        return str(self.json(f"/instances/{instance_id}")["FileUuid"])

    def arrival(self, instance_id: str) -> Arrival:
        resource = self.json(f"/instances/{instance_id}")
        study = self.json(f"/instances/{instance_id}/study")
        metadata = self.metadata("instance", instance_id)
        modified_from = metadata.get("ModifiedFrom")
        instance = Instance(
            id=instance_id,
            series=resource["ParentSeries"],
            study=study["ID"],
            patient=study["ParentPatient"],
            sop_class=metadata.get("SopClassUid", "").replace("\0", ""),
            file_uuid=resource["FileUuid"],
            modified_from=modified_from if modified_from != instance_id else None,
        )
        received = metadata.get("ReceptionDate")
        received_at = datetime.fromisoformat(received) if received else datetime.now(UTC)
        original = metadata.get("AnonymizedFrom") or modified_from
        tags = resource["MainDicomTags"] | study["MainDicomTags"] | study["PatientMainDicomTags"]
        identity = Identity(
            patient_id=tags.get("PatientID") or None,
            study_instance_uid=tags.get("StudyInstanceUID"),
            sop_instance_uid=tags.get("SOPInstanceUID"),
        )
        received_at, name = received_at.replace(tzinfo=UTC), tags.get("PatientName")
        return Arrival(instance, resource["FileSize"], received_at, original, name, identity)

    def series(self, series_id: str) -> StoredSeries | None:
        with suppress(MissingError):
            return StoredSeries.of(self.json(f"/series/{series_id}"))
        return None

    def series_of(self, instance_ids: Iterable[str]) -> list[StoredSeries]:
        """With one question for each series, however many of its instances are given."""
        found, left = [], set(instance_ids)
        while left:
            with suppress(MissingError):
                found.append(StoredSeries.of(self.json(f"/instances/{left.pop()}/series")))
                left -= set(found[-1].instances)
        return found

    def lookup(self, uid: str, level: Level) -> list[str]:
        """Orthanc's IDs of what has this DICOM UID."""
        found = json.loads(self.orthanc.post("/tools/lookup", uid.encode()))
        return sorted(one["ID"] for one in found if one["Type"].lower() == level)

    def series_named(self, uid: str, patient_id: str | None) -> StoredSeries | None:
        """By its DICOM UID. If several patients have it, this one's."""
        ids = self.lookup(uid, "series")
        for series_id in ids if len(ids) > 1 else ():
            with suppress(MissingError):
                tags = self.json(f"/series/{series_id}/patient")["MainDicomTags"]
                if tags.get("PatientID") == patient_id:
                    return self.series(series_id)
        return self.series(ids[0]) if ids else None

    def series_made_from(self, series_id: str, studies: Iterable[str]) -> StoredSeries | None:
        """The series itself, or else what /modify has made of it in one of these studies."""
        if found := self.series(series_id):
            return found
        for study in studies:
            with suppress(MissingError):
                for other in self.json(f"/studies/{study}")["Series"]:
                    if self.metadata("series", other).get("ModifiedFrom") == series_id:
                        return self.series(other)
        return None

    def series_files(self, series_id: str) -> dict[str, str]:
        """The UUID of each instance's file, by the instance's ID."""
        with suppress(MissingError):
            return {
                one["ID"]: one["FileUuid"] for one in self.json(f"/series/{series_id}/instances")
            }
        return {}

    def file(self, instance_id: str) -> bytes:
        return self.orthanc.get(f"/instances/{instance_id}/file")
