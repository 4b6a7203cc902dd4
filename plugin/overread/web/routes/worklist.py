"""What the pages need besides the reports themselves: a light listing, and patients' names."""

import json
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, Field

from overread.core.report import Review, Status, overall_status, summary_of
from overread.service import patients
from overread.service.patients import Patient
from overread.store import search
from overread.store.reports import StoredReport
from overread.web.access import ReportId, TheNode
from overread.web.routes.reports import PageRequest, found

MAX_PATIENTS = 20

router = APIRouter(prefix="/overread/api", tags=["Worklist"])

_Studies = Annotated[
    list[Annotated[str, Field(pattern=r"^[0-9a-zA-Z-]{1,64}$")]], Field(max_length=200)
]


class WorklistLine(BaseModel):
    id: str
    revision: int
    kind: str | None
    status: Status
    review: Review
    title: str
    summary: str | None = Field(description="With the filter `check`, what that check says.")
    findings: int = Field(description="How many there are, leaving advice out.")
    patient_id: str | None
    patient_name: str | None
    device: str | None
    received_at: datetime


class Worklist(BaseModel):
    items: list[WorklistLine]
    next: str | None
    counts: list[search.Count] = Field(description="Under the other filters than these two.")


class Lookup(BaseModel):
    text: str = Field(
        min_length=1,
        max_length=64,
        pattern=r"^[^\x00-\x1f]*$",
        description="Part of a name or of a Patient ID.",
    )


@router.get("/worklist")
def get_worklist(node: TheNode, wanted: Annotated[PageRequest, Query()]) -> Worklist:
    """As the search for reports, but one line of each, with the patient's name from Orthanc."""
    with node.database.read() as connection:
        reports, following = search.page(connection, wanted, wanted.limit, wanted.cursor)
        counts = search.counts(connection, wanted)
    whose = patients.of_reports(node, reports)
    lines = [_line(report, whose[report.id].name, wanted.check) for report in reports]
    return Worklist(items=lines, next=following, counts=counts)


@router.get("/worklist/stamp")
def get_stamp(node: TheNode) -> str:
    """Cheap to ask for, and different whenever the worklist is."""
    with node.database.read() as connection:
        return search.stamp(connection)


@router.get("/reports/{report_id}/patient")
def get_patient(node: TheNode, report_id: ReportId) -> Patient:
    """As the report's own file has it. All null once Orthanc has deleted the study."""
    return patients.with_other_names(node, found(node, report_id))


@router.post("/study-patients")
def get_patients(node: TheNode, studies: Annotated[_Studies, Body()]) -> dict[str, Patient]:
    """The patient of each of these studies, by Orthanc's ID. Nothing is changed."""
    return {study: patients.of_study(node.archive, study) for study in studies}


@router.post("/patient-lookups")
def look_up_patients(node: TheNode, lookup: Lookup) -> list[Patient]:
    """Up to 20 of Orthanc's patients. It is a POST so that no name reaches a proxy's log."""
    text = lookup.text.replace("\\", "?")  # To Orthanc a backslash separates alternatives.
    words = text.replace(",", " ").split()
    patterns = (
        ("PatientID", text),
        ("PatientID", f"*{text}*"),
        ("PatientName", f"*{'*'.join(words)}*"),
        ("PatientName", f"*{'*'.join(reversed(words))}*"),
    )
    tags = {}
    for tag, pattern in dict.fromkeys(patterns):
        query = {"Level": "Patient", "Query": {tag: pattern}, "Limit": MAX_PATIENTS}
        body = json.dumps(query | {"Expand": True, "CaseSensitive": False}).encode()
        for patient in json.loads(node.archive.orthanc.post("/tools/find", body)):
            tags[patient["ID"]] = patient["MainDicomTags"]
    known = [Patient.from_tags(one) for one in tags.values()][:MAX_PATIENTS]
    # A patient whom Orthanc has deleted may still have an open flag, under the ID alone.
    with node.database.read() as connection:
        has_reports = search.total(connection, search.Filter(patient_id=lookup.text)) > 0
    is_listed = any(patient.patient_id == lookup.text for patient in known)
    return [Patient(patient_id=lookup.text), *known] if has_reports and not is_listed else known


def _line(report: StoredReport, patient_name: str | None, check: str | None) -> WorklistLine:
    results = tuple(result for result in report.checks if check in (None, result.check))
    return WorklistLine.model_validate(
        vars(report)
        | {
            "summary": summary_of(results, overall_status(results)),
            "findings": sum(not one.advice for result in results for one in result.findings),
            "patient_name": patient_name,
        }
    )
