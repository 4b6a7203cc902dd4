"""Checks files and folders with no server, joining them as the server does."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from overread.core import dicom
from overread.core.kind import Context
from overread.core.report import Report
from overread.kinds.registry import REGISTRY, kind_named
from overread.pipeline.assess import CaseRecords, assess
from overread.pipeline.derive import LocalFiles
from overread.pipeline.group import group_into_cases, unclaimed_cases
from overread.pipeline.read import Reading, failed_reading, read_instance

BATCH = 500
"""Cases. With more, their reports outgrow the processor's cache and the allocator's pools."""


def list_files(paths: Iterable[Path]) -> dict[Path, bool]:
    """Each file once, and whether it was named or only found in a folder."""
    files: dict[Path, bool] = {}
    for path in paths:
        if path.is_dir():
            for file in sorted(path.rglob("*")):
                if not file.is_dir() and not file.name.startswith((".", "~$")):
                    files.setdefault(file, False)
        else:
            files[path] = True
    return files


def read_file(path: Path, named: bool, context: Context) -> list[Reading]:
    """What is none of ours is passed over in a folder, and is an error if it was named.

    DICOM of other classes is passed over either way, as in the server.
    """
    source, suffix = str(path), path.suffix.lower()
    entries = [entry for entry in REGISTRY if suffix in entry.suffixes]
    kind = entries[0].name if len(entries) == 1 else None
    try:
        stat = path.stat()
        dicom.check_size(stat.st_size)
        for entry in entries:
            reader = kind_named(entry.name).read_file
            if reader and (records := reader(path, context)) is not None:
                return [Reading(entry.name, record) for record in records]
        if not entries:
            reading = read_instance(path.read_bytes(), source, context)
            return [_written_at(reading, stat.st_mtime)] if reading else []
        refusal = ValueError(
            "It holds no headings of a dose log or of plan metrics. Name them with --column,"
            " as in --column dlp=Dosage."
        )
    except dicom.NotDicomError as error:
        refusal, named = error, named or suffix == ".dcm"
    except OSError as error:
        refusal, named = ValueError(f"The file cannot be opened: {error.strerror}."), True
    except Exception as error:
        return [failed_reading(kind, source, error)]
    return [failed_reading(None, source, refusal)] if named else []


def _written_at(reading: Reading, seconds: float) -> Reading:
    arrived_at = datetime.fromtimestamp(seconds, UTC)
    return replace(reading, record=reading.record.model_copy(update={"arrived_at": arrived_at}))


def read_paths(paths: Iterable[Path], context: Context) -> Iterator[Reading]:
    for path, named in list_files(paths).items():
        yield from read_file(path, named, context)


def assess_readings(
    readings: Iterable[Reading], context: Context, files: Iterable[Path] = ()
) -> Iterator[Report]:
    """Reports on what was read. `files` are all that a case may need, a plan's CT among them."""
    derive = LocalFiles(files, context).derive
    for batch in batches_of_cases(readings):
        yield from assess(batch, context, derive)


def batches_of_cases(readings: Iterable[Reading]) -> list[list[CaseRecords]]:
    readings = list(readings)
    grouped = group_into_cases(readings)
    grouped += unclaimed_cases(readings, grouped)
    return [grouped[start : start + BATCH] for start in range(0, len(grouped), BATCH)]


def check_paths(paths: Iterable[Path], context: Context) -> list[Report]:
    files = list_files(paths)
    readings = (one for path, named in files.items() for one in read_file(path, named, context))
    return list(assess_readings(readings, context, files))
