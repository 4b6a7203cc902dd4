"""Typed logs and OpenREM's exports: one exam a row, or one series a row."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from statistics import median
from typing import Literal

from overread.core.kind import SIMULATOR, Context, Identity, Record, Unreadable, is_identifier
from overread.core.report import Finding
from overread.core.tables import CellError, Column, Table, read_tables
from overread.kinds.dose import nuclides
from overread.kinds.dose import quantities as q
from overread.kinds.dose.procedures import agents_named, tell
from overread.kinds.dose.read import patient
from overread.kinds.dose.read.headings import columns_for, measured_column, named_column, recognise
from overread.kinds.dose.read.neighbours import add_neighbours
from overread.kinds.dose.read.series_rows import joined_series
from overread.kinds.dose.read.values import MAX_MAGNITUDE, MAX_TEXT
from overread.kinds.dose.read.xray import CT_TYPES_BY_WORD
from overread.kinds.dose.record import (
    ADULT_YEARS,
    Administration,
    DoseRecord,
    Event,
    Modality,
    Pregnancy,
)

_TOTALS = (q.DLP, q.DAP, q.AIR_KERMA, q.FLUORO_TIME)
_CHECKED = (q.WEIGHT, q.ACTIVITY, q.CTDIVOL, q.GLANDULAR, *_TOTALS)
_OF_THE_INJECTION = (q.PRESCRIBED, q.DRAWN, q.RESIDUAL, q.EXTRAVASATED)
_BESIDE = (q.HEIGHT, q.AGE, q.UPTAKE, q.THICKNESS, *_OF_THE_INJECTION)
_NAMED = (
    *("protocol", "device", "date", "patient_id", "tracer", "radionuclide", "age_group"),
    *("test_patient", "pregnant", "accession", "series"),
)
_LEAKED = "extravasation_symptoms"
_ADMINISTERED = (q.ACTIVITY, q.UPTAKE, *_OF_THE_INJECTION, _LEAKED)
_OF_THE_EXAM = re.compile("total|exam|study")
_ANSWERS = dict.fromkeys(("y", "yes", "true", "1", "pregnant", "positive", "ja", "oui"), True)
_ANSWERS |= dict.fromkeys(
    ("n", "no", "false", "0", "not pregnant", "negative", "nein", "non"), False
)
_AGE_GROUP = re.compile(r"(\d+) ?(?:[-–]|to) ?(\d+).*|(\d+) ?\+|(adult)s?|child(?:ren)?|pa?ed.*")
_SIDES: dict[str, Literal["left", "right"]] = {"l": "left", "r": "right"}
_ROWS_FOR_A_HABIT = 10


def read_log(path: Path, context: Context) -> list[Record] | None:
    """One record an exam, or None if the table is no dose log."""
    tables = read_tables(path, recognise, context.settings.tables)
    logs = [
        _Log(table, context)
        for table in tables
        if any(columns_for(table, field) for field in (*_CHECKED, "event 1 agd"))
    ]
    if not logs:
        return None
    if not any(len(log.table) for log in logs):
        raise ValueError("The log has headings but no rows.")
    records = [record for log in logs for record in log.records(str(path))]
    add_neighbours(records)
    return records


class _Log:
    def __init__(self, table: Table, context: Context) -> None:
        self.table = table
        self._unnamed_tracer = context.settings.dose.unnamed_tracer
        found = {field: measured_column(table, field) for field in (*_CHECKED, *_BESIDE)}
        self._measured = {field: pair for field, pair in found.items() if pair}
        named = {field: named_column(table, field) for field in _NAMED}
        self._named = {field: column for field, column in named.items() if column}
        self._second_plane = {f: c for f in _TOTALS if (c := table.column(f"{f} B"))}
        self._events: dict[str, dict[str, Column]] = {}
        for column in table.columns:
            if column.field and column.field.startswith("event "):
                _, number, part = column.field.split()
                self._events.setdefault(number, {})[part] = column
        sizes = {f: q.UNITS[f][unit] for f, (_, unit) in self._measured.items() if unit}
        self._typed_in = {field: size for field, size in sizes.items() if size != 1}
        self._numbers = [self._numbers_or_error(row) for row in range(len(table))]
        ratios = [
            row[q.ACTIVITY] / row[q.WEIGHT]
            for row in self._numbers
            if isinstance(row, dict) and q.ACTIVITY in row and row.get(q.WEIGHT, 0) > 0.1
        ]
        self._habit = q.rounded(median(ratios), 3) if len(ratios) >= _ROWS_FOR_A_HABIT else None

    def records(self, path: str) -> Iterator[Record]:
        for rows in self._rows_of_each_exam():
            source = f"{path}#{self.table.label(rows[0])}"
            try:
                if len(rows) == 1:
                    yield self._exam(source, rows[0])
                else:
                    yield self._exam_of_series(source, rows)
            except CellError as error:
                yield Unreadable(source=source, case=source, reason=str(error))

    def _rows_of_each_exam(self) -> Iterable[list[int]]:
        """Rows are one exam's series if they share an accession number and a patient.

        Without that number, a column of series is needed, and a patient, a date and a protocol.
        """
        fields = ["accession", "patient_id"]
        if "accession" not in self._named:
            fields = ["patient_id", "date", "protocol"]
            if not self._named.keys() >= {"series", *fields[:2]}:
                return ([row] for row in range(len(self.table)))
        columns = [self._named[field] for field in fields if field in self._named]
        exams: dict[object, list[int]] = {}
        for row in range(len(self.table)):
            key: object = row
            with suppress(CellError):
                texts = tuple(column.text(row) for column in columns)
                key = texts if is_identifier(texts[0]) else row
            exams.setdefault(key, []).append(row)
        return exams.values()

    def _exam_of_series(self, source: str, rows: list[int]) -> DoseRecord:
        series = [self._exam(source, row) for row in rows]
        names = self._named.get("series")
        if not names:  # The same exam, exported twice.
            series = [
                one for at, one in enumerate(series) if one not in series[max(at - 50, 0) : at]
            ]
        whole = {f for f, (c, _) in self._measured.items() if _OF_THE_EXAM.search(c.heading.name)}
        return joined_series(series, [names.text(row) for row in rows] if names else None, whole)

    def _numbers_or_error(self, row: int) -> dict[str, float] | str:
        numbers: dict[str, float] = {}
        for field, (column, unit) in self._measured.items():
            try:
                value = _quantity(column, row, field, unit or "")
                if (plane := self._second_plane.get(field)) and (
                    second := _quantity(plane, row, field)
                ):
                    value = q.rounded((value or 0) + second)
            except CellError as error:
                with suppress(CellError):
                    if field == q.AGE and _AGE_GROUP.fullmatch((column.text(row) or "").lower()):
                        continue
                    if (
                        field == q.EXTRAVASATED
                        and (said := _yes_or_no(column.text(row))) is not None
                    ):
                        numbers[_LEAKED] = said
                        continue
                return str(error)
            if value is not None:
                numbers[field] = value
        return numbers

    def _exam(self, source: str, row: int) -> DoseRecord:
        if isinstance(numbers := self._numbers[row], str):
            raise CellError(numbers)
        words = {
            field: " ".join(text[:MAX_TEXT].split())
            for field, column in self._named.items()
            if field != "date" and (text := column.text(row))
        }
        performed_at, notes = self._date(row)
        patient_id, test = words.get("patient_id"), words.get("test_patient", "no").lower()
        phantom = test not in ("no", "n", "false", "0") or _suggests_phantom(
            patient_id, words.get("protocol")
        )
        age = numbers.get(q.AGE)
        age = age if age is not None and 0 <= age <= patient.MAX_AGE_YEARS else None
        height = numbers.get(q.HEIGHT)
        events = self._read_events(row, numbers)
        known = patient_id or performed_at
        return _record(
            source=source,
            identity=Identity(patient_id=patient_id, performed_at=performed_at) if known else None,
            generated=words.get("device", "").startswith(SIMULATOR),
            case=source,
            links=patient.patient_links(patient_id, phantom),
            origin="log",
            modality=_modality(numbers, events),
            protocol=words.get("protocol"),
            device=words.get("device"),
            phantom="suspected" if phantom else None,
            age_years=age,
            child=self._child(row, words) if age is None else age < ADULT_YEARS,
            weight_kg=numbers.get(q.WEIGHT) or None,
            height_m=patient.in_metres(height) if height else None,
            pregnancy=_pregnancy(words.get("pregnant")),
            totals={field: numbers[field] for field in _TOTALS if field in numbers},
            events=events,
            administrations=self._administrations(words, numbers),
            typed_in=self._typed_in,
            log_mbq_per_kg=self._habit,
            notes=notes,
        )

    def _date(self, row: int) -> tuple[datetime | None, tuple[Finding, ...]]:
        """A date that cannot be read is no reason to leave the doses beside it unchecked."""
        try:
            return self._named["date"].moment(row) if "date" in self._named else None, ()
        except CellError as error:
            return None, (Finding(code="unread-date", message=str(error), advice=True),)

    def _child(self, row: int, words: dict[str, str]) -> bool | None:
        age = self._measured.get(q.AGE)
        return _is_child(words.get("age_group") or (age[0].text(row) if age else None))

    def _administrations(
        self, words: dict[str, str], numbers: dict[str, float]
    ) -> tuple[Administration, ...]:
        tracer, named = words.get("tracer"), words.get("radionuclide")
        if not (tracer or named):
            if q.ACTIVITY not in numbers:
                return ()
            tracer, named = _told_by_protocol(words.get("protocol"), self._unnamed_tracer)
        return (_administration(tracer, named, *map(numbers.get, _ADMINISTERED)),)

    def _read_events(self, row: int, numbers: dict[str, float]) -> tuple[Event, ...]:
        events = []
        for columns in self._events.values():
            words = {part: column.text(row) or "" for part, column in columns.items()}
            if words.get("ctdivol") or words.get("dlp"):
                phantom = words.get("phantom", "").lower()
                small, large = (re.search(word, phantom) for word in ("16|head", "32|body"))
                event = Event(
                    type=CT_TYPES_BY_WORD.get(words.get("type", "").lower().split(" ")[0]),
                    protocol=words.get("protocol", "")[:MAX_TEXT] or None,
                    phantom_cm=16 if small else 32 if large else None,
                    ctdivol_mgy=_quantity(columns.get("ctdivol"), row, q.CTDIVOL),
                    dlp_mgycm=_quantity(columns.get("dlp"), row, q.DLP),
                    length_mm=_quantity(columns.get("scanninglength"), row, q.LENGTH),
                )
                events.append(event)
            elif (dose := _quantity(columns.get("agd"), row, q.GLANDULAR)) is not None:
                side = _SIDES.get(words.get("laterality", "")[:1].lower())
                events.append(Event(type="acquisition", side=side, glandular_dose_mgy=dose))
        if not events and q.CTDIVOL in numbers:
            events.append(Event(ctdivol_mgy=numbers[q.CTDIVOL]))
        if not events and q.GLANDULAR in numbers:
            dose, thickness = numbers[q.GLANDULAR], numbers.get(q.THICKNESS)
            events.append(
                Event(type="acquisition", glandular_dose_mgy=dose, thickness_mm=thickness)
            )
        return tuple(events)


def _record(**fields: object) -> DoseRecord:
    """Leaves out what is None: pydantic keeps the names that it is given, at 2 kB for them all."""
    return DoseRecord.model_validate({name: v for name, v in fields.items() if v is not None})


@lru_cache(maxsize=1 << 14)
def _administration(
    tracer: str | None, nuclide: str | None, *numbers: float | None
) -> Administration:
    """From the numbers of `_ADMINISTERED`. Rows that state the same share one."""
    activity, uptake_min, prescribed, drawn, residual, extravasated, leaked = numbers
    return Administration(
        tracer=nuclides.FDG if nuclides.names_fdg(tracer) else tracer,
        nuclide=nuclides.nuclide_named(nuclide or tracer or "") or nuclide,
        activity_mbq=activity,
        uptake_s=None if uptake_min is None else 60 * uptake_min,
        prescribed_mbq=prescribed,
        drawn_mbq=drawn,
        residual_mbq=residual,
        extravasated_percent=extravasated,
        extravasation_symptoms=bool(leaked),
    )


@lru_cache(maxsize=4096)
def _told_by_protocol(protocol: str | None, usual: str | None) -> tuple[str | None, str | None]:
    """The tracer and the nuclide. The site's usual tracer stands where the name suggests none."""
    if nuclides.names_fdg(protocol):
        return nuclides.FDG, None
    told = tell(None, None, protocol, False)
    suggests = told.nuclide or told.procedures or told.therapy or agents_named(protocol)
    return None if suggests else usual or None, nuclides.nuclide_named(protocol or "")


def _quantity(column: Column | None, row: int, field: str, unit: str | None = None) -> float | None:
    value = column.quantity(row, q.UNITS[field], unit) if column else None
    if value is not None and abs(value) > MAX_MAGNITUDE:
        raise CellError(f"The {q.label(field)} is too large to be a measurement.")
    return None if value is None else q.rounded(value)


def _suggests_phantom(patient_id: str | None, protocol: str | None) -> bool:
    return bool(patient_id or protocol) and patient.suggests_phantom(None, patient_id, [protocol])


def _yes_or_no(text: str | None) -> bool | None:
    return _ANSWERS.get((text or "").lower())


def _pregnancy(text: str | None) -> Pregnancy | None:
    """An empty cell is a man's, or an older woman's. Any word but yes or no leaves a doubt."""
    if text is None or (answer := _yes_or_no(text)) is not None:
        return None if text is None else "yes" if answer else "no"
    if re.search("possib|maybe|week", text.lower()):
        return "possible"
    return None if re.match("m$|male|not appl", text.lower()) else "unknown"


def _modality(numbers: dict[str, float], events: tuple[Event, ...]) -> Modality | None:
    if events and events[0].glandular_dose_mgy is not None:
        return "mammography"
    if q.DLP in numbers or events:
        return "CT"
    if numbers.get(q.FLUORO_TIME) or q.AIR_KERMA in numbers:
        return "fluoroscopy"
    return "radiography" if q.DAP in numbers else None


def _is_child(age_group: str | None) -> bool | None:
    group = _AGE_GROUP.fullmatch((age_group or "").lower())
    if not group:
        return None
    youngest, oldest, upwards, adult = group.groups()
    if oldest:
        return int(youngest) + int(oldest) < 2 * ADULT_YEARS
    return not (upwards or adult)
