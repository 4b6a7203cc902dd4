"""Patient-specific QA: the measuring queue, measurements, and the watch over the promise."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from overread.core.settings.qa import Criterion, Name
from overread.core.settings.tables import TableSettings
from overread.features.qa import importing, ledger, measurements, queue, recording, watch
from overread.features.qa.importing import Choice, Import
from overread.features.qa.ledger import StoredMeasurement, Withdrawal
from overread.kinds.plan.checks.qa.measured import PlanBeams
from overread.kinds.plan.checks.qa.measurement import Measurement, Setup
from overread.pipeline.faults import reason_for
from overread.service.node import Node
from overread.service.reviews import UnknownReportError
from overread.web.access import Reviewer, TheNode

router = APIRouter(prefix="/overread/api", tags=["Patient-specific QA"])

_LARGEST_ID = 2**62
_FILE = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}

ReportId = Annotated[str, Path(pattern=r"^[0-9a-zA-Z-]{1,64}$")]


class Entered(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    rates: dict[Criterion, Annotated[float, Field(gt=1, le=100)]] = Field(
        min_length=1, max_length=20, description="In percent.", examples=[{"3%/2mm": 98.2}]
    )
    setup: Setup | None = Field(
        None, description="What it leaves out is as for the plan's model, or as in the settings."
    )
    beam: Name | None = None
    measured_at: datetime | None = Field(None, description="Now, unless given. Null is unknown.")


class ImportOptions(TableSettings):
    device: Name | None = None
    choices: dict[str, Choice] = Field(default_factory=dict)


class Resume(BaseModel):
    model_config = ConfigDict(extra="forbid")

    machine: Name
    physicist: Name
    comment: str = Field(pattern=r"^[^\x00]+$", max_length=4000, description="What was mended.")


class OfPlan(BaseModel):
    items: list[StoredMeasurement]
    withdrawals: list[Withdrawal] = Field(description="What no longer counts, and who said so.")
    usual_setup: Setup
    last_device: str | None = Field(description="Of the machine's latest measurement.")
    beams: list[str] = Field(description="Those that a measurement per beam must cover.")
    criteria: list[str] = Field(description="Those with limits, and then those predicted.")
    tolerances: dict[str, float] = Field(description="By criterion. A rate under its own fails.")


class MeasurementPage(BaseModel):
    items: list[StoredMeasurement]
    next: int | None = Field(description="The `after` of the next page.")


async def _content(request: Request) -> bytes:
    return await request.body()


Content = Annotated[bytes, Depends(_content)]
Options = Annotated[
    str,
    Header(
        alias="Import-Options",
        description="JSON with any of Device, Columns, DecimalMark, DateOrder and Choices."
        " Those are skip, replace or add by row, and under * for each `has-rate` row."
        " It is a header because Orthanc drops the query of a POST.",
    ),
]


@router.get("/qa/queue")
def measuring_queue(
    node: TheNode,
    machine: Name | None = None,
    backfill: Annotated[bool, Query(description="The plans from before installation.")] = False,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> queue.Queue:
    """Modulated plans that are neither passed, measured nor replaced, likely failures first."""
    with node.database.read() as connection:
        return queue.page(connection, backfill, machine, offset, limit)


@router.post("/qa/import-previews", openapi_extra={"requestBody": _FILE})
def preview_import(
    node: TheNode, content: Content, user: Reviewer, options: Options = "{}"
) -> Import:
    """What importing this CSV file or workbook would do. Nothing is written."""
    return _import(node, content, options, False, user)


@router.post("/qa/imports", openapi_extra={"requestBody": _FILE})
def import_table(
    node: TheNode, content: Content, user: Reviewer, options: Options = "{}"
) -> Import:
    """Writes the rows that are `new` or `corrected`, or chosen. Importing twice changes nothing."""
    return _import(node, content, options, True, user)


@router.get("/reports/{report_id}/measurements")
def measurements_of_plan(node: TheNode, report_id: ReportId) -> OfPlan:
    with _refusing(), node.database.read() as connection:
        report = recording.measurable(connection, report_id)
        outlook = ledger.outlook_of(report)
        predicted = [one.criterion for one in outlook.predictions] if outlook else []
        last = measurements.last_entered(connection, report.device or "")
        plan = dict(ledger.plans_of(connection, [report_id])).get(report_id)
        return OfPlan(
            items=ledger.stored_of(connection, [report_id])[report_id],
            withdrawals=ledger.withdrawals_of(connection, [report_id])[report_id],
            last_device=ledger.measurement_of(last).setup.device if last else None,
            beams=PlanBeams(plan).modulated if plan else [],
            usual_setup=recording.usual_setup(report, node.settings.qa),
            criteria=list(dict.fromkeys([*node.settings.qa.limits, *predicted])),
            tolerances=node.settings.qa.tolerances,
        )


@router.post("/reports/{report_id}/measurements")
def enter_measurement(node: TheNode, report_id: ReportId, body: Entered, user: Reviewer) -> OfPlan:
    stated = body.setup.model_dump(exclude_unset=True) if body.setup else {}
    usual = measurements_of_plan(node, report_id).usual_setup
    setup = usual.model_copy(update=stated | {"per_beam": body.beam is not None})
    moment = body.measured_at if "measured_at" in body.model_fields_set else datetime.now()
    at = moment and moment.replace(tzinfo=None)
    entered = [
        Measurement(criterion=criterion, rate=rate, setup=setup, beam=body.beam, measured_at=at)
        for criterion, rate in body.rates.items()
    ]
    with _refusing():
        recording.enter(node, report_id, entered, user)
    return measurements_of_plan(node, report_id)


@router.get("/qa/measurements")
def all_measurements(
    node: TheNode,
    after: Annotated[int, Query(ge=0, le=_LARGEST_ID)] = 0,
    limit: Annotated[int, Query(ge=1, le=5000)] = 1000,
) -> MeasurementPage:
    """In order of entry, each with the prediction that was made before it."""
    with node.database.read() as connection:
        items = list(map(ledger.stored, measurements.page(connection, after, limit)))
    return MeasurementPage(items=items, next=items[-1].id if len(items) == limit else None)


@router.delete("/qa/measurements/{measurement_id}", status_code=204)
def withdraw_measurement(
    node: TheNode, measurement_id: Annotated[int, Path(ge=0, le=_LARGEST_ID)], user: Reviewer
) -> None:
    """For one that was entered by mistake. It stays in the plan's `withdrawals`."""
    if not recording.withdraw(node, measurement_id, user):
        raise HTTPException(404, f"There is no measurement {measurement_id}.")


@router.get("/qa/machines")
def machines(node: TheNode) -> list[watch.MachineOverview]:
    """Predictions against measurements, control limits and work saved, for each machine."""
    with node.database.read() as connection:
        return watch.overview(connection, node.settings.qa)


@router.post("/qa/resumptions")
def resume_skipping(node: TheNode, body: Resume, user: Reviewer) -> list[watch.MachineOverview]:
    """Lifts a machine's suspension."""
    with _refusing():
        watch.resume(node, body.machine, body.physicist, body.comment, user)
    return machines(node)


def _import(node: Node, content: bytes, options: str, commit: bool, user: str | None) -> Import:
    try:
        chosen = ImportOptions.model_validate_json(options)
    except ValidationError as error:
        raise HTTPException(422, f"Import-Options: {error.errors()[0]['msg']}.") from None
    stated = chosen.model_dump(exclude_unset=True, exclude={"device", "choices"})
    tables = node.settings.tables.model_copy(update=stated)
    settings = node.settings.model_copy(update={"tables": tables})
    with _refusing():
        return importing.import_table(
            node, content, settings, chosen.device, chosen.choices, commit, user
        )


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except UnknownReportError as error:
        raise HTTPException(404, str(error)) from None
    except ValueError as error:
        raise HTTPException(422, reason_for(error)) from None
