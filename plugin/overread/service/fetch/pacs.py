"""A PACS, asked through Orthanc's own DICOM and DICOMweb clients."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Event
from typing import Any, Literal
from urllib.parse import quote

from pydicom.datadict import tag_for_keyword

from overread.core.kind import StoppedError
from overread.core.settings.pacs import FetchSource
from overread.core.words import one_line
from overread.service.orthanc.remote import RemoteOrthanc

QueryLevel = Literal["Study", "Series", "Instance"]
Answer = Mapping[str, str]
"""By keyword. What the PACS did not state is empty."""

STUDY, SERIES, INSTANCE = "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"
STUDY_SIZE = "NumberOfStudyRelatedInstances"
RETURNED: dict[QueryLevel, tuple[str, ...]] = {
    "Study": (STUDY, "StudyTime", "PatientID", "ModalitiesInStudy", STUDY_SIZE),
    "Series": (SERIES, "Modality", "NumberOfSeriesRelatedInstances"),
    "Instance": (INSTANCE, "SOPClassUID"),
}
PAGE = 500
LONGEST_REQUEST_SECONDS = 1800
_NO_SUCH_STUDY = "2.25.0"
ARE_WE_KNOWN = "Are both AE titles right, and does the PACS have this Orthanc's address and port?"
_REFUSALS = ("Association Rejected", "Peer aborted", "C-MOVE SCU")
"""In Orthanc's words."""


class PacsError(Exception):
    """A query or a retrieval failed. The message holds no patient data."""


def size_of(series: Answer) -> int:
    """How many instances it has; 0 if the PACS does not say."""
    stated = series["NumberOfSeriesRelatedInstances"]
    return int(stated) if stated.isdecimal() else 0


class Pacs:
    """Over DICOM's own protocol."""

    def __init__(self, orthanc: RemoteOrthanc, source: FetchSource, stopping: Event) -> None:
        self._orthanc, self._source, self._stopping = orthanc, source, stopping
        self._next_request = 0.0

    def find(self, level: QueryLevel, **keys: str) -> list[Answer]:
        query = {"Level": level, "Query": dict.fromkeys(RETURNED[level], "") | keys}
        path = self._ask("query", query | {"Normalize": False})["Path"]
        answers = json.loads(self._orthanc.get(f"{path}/answers?expand&simplify"))
        self._orthanc.delete(path)
        return [{k: str(one.get(k) or "").strip("\0 ") for k in RETURNED[level]} for one in answers]

    def retrieve(self, study: str, series: str, instances: Sequence[str] = ()) -> None:
        """Those instances, or else the whole series."""
        whole = {STUDY: study, SERIES: series}
        resources = [whole | {INSTANCE: uid} for uid in instances] or [whole]
        order = {"Level": "Instance" if instances else "Series", "Resources": resources}
        self._ask(self._source.method.removeprefix("c-"), order)

    def require_answer(self) -> None:
        """Raises unless it answers a query that matches nothing, so tells an outage from a cap."""
        self.find("Study", StudyInstanceUID=_NO_SUCH_STUDY)

    def _path(self, action: str) -> str:
        return f"/modalities/{self._source.name}/{action}"

    def _ask(self, action: str, body: Mapping[str, object]) -> Any:
        if self._stopping.wait(self._next_request - time.monotonic()):
            raise StoppedError
        self._next_request = time.monotonic() + 60 / self._source.requests_per_minute
        path = self._path(action)
        answer = self._orthanc.send("POST", path, json=body, timeout=LONGEST_REQUEST_SECONDS)
        if self._stopping.is_set():
            raise StoppedError
        if answer.status_code == 404 and (missing := self._missing(action)):
            raise PacsError(missing)
        if not answer.is_success:
            raise PacsError(self._cause(answer.content) or f"Orthanc answers {answer.status_code}")
        return answer.json() if answer.content.strip() else None

    def _missing(self, action: str) -> str | None:
        if action == "get":
            return "C-GET needs Orthanc 1.12.6 or later"
        return "Orthanc's DicomModalities has none of that name" if action == "query" else None

    def _cause(self, answer: bytes) -> str | None:
        with suppress(ValueError, KeyError):
            said = json.loads(answer)
            # The details of a DICOMweb failure quote the URL, and so UIDs.
            details = self._source.method != "dicomweb" and said.get("Details")
            cause = one_line(details or said["Message"])
            is_refusal = any(sign in cause for sign in _REFUSALS)
            return f"{cause.rstrip('.')}. {ARE_WE_KNOWN}" if is_refusal else cause
        return None


class WebPacs(Pacs):
    """Over DICOMweb."""

    def __init__(
        self, orthanc: RemoteOrthanc, source: FetchSource, stopping: Event, root: str
    ) -> None:
        """`root` is where Orthanc's DICOMweb plugin has its routes."""
        super().__init__(orthanc, source, stopping)
        self._root = f"/{root.strip('/')}"

    def find(self, level: QueryLevel, **keys: str) -> list[Answer]:
        uri = "/studies"
        if level != "Study":
            uri += f"/{quote(keys.pop(STUDY), safe='')}/series"
        if level == "Instance":
            uri += f"/{quote(keys.pop(SERIES), safe='')}/instances"
        keywords, found = RETURNED[level], dict[str, Answer]()
        arguments = keys | {"includefield": ",".join(keywords), "limit": str(PAGE)}
        while True:  # Until a page is empty, since a server may cap it below our limit.
            query = {"Uri": uri, "Arguments": arguments | {"offset": str(len(found))}}
            page = [_by_keyword(one, keywords) for one in self._ask("get", query) or ()]
            if not (
                new := {one[keywords[0]]: one for one in page if one[keywords[0]] not in found}
            ):
                return list(found.values())
            found |= new

    def retrieve(self, study: str, series: str, instances: Sequence[str] = ()) -> None:
        whole = {"Study": study, "Series": series}
        resources = [whole | {"Instance": uid} for uid in instances] or [whole]
        self._ask("retrieve", {"Resources": resources, "Synchronous": True})

    def _missing(self, action: str) -> str | None:
        return "Orthanc's DicomWeb.Servers has none of that name, or the server has no such URL"

    def _path(self, action: str) -> str:
        return f"{self._root}/servers/{self._source.name}/{action}"


def _by_keyword(answer: Any, keywords: Sequence[str]) -> Answer:
    """From the JSON model of PS3.18 F.2."""
    values = (answer.get(f"{tag_for_keyword(one):08X}", {}).get("Value", ()) for one in keywords)
    return {k: "\\".join(map(str, value)) for k, value in zip(keywords, values, strict=True)}
