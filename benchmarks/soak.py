"""Orthanc's memory over many mixed instances with the worklist open, and what leaves the process.

python -m benchmarks.soak [--instances N]
"""

import argparse
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from itertools import count, cycle
from random import Random

import pydicom
from numpy.random import default_rng
from playwright.sync_api import Page, sync_playwright
from pydicom import Dataset, uid

from benchmarks.common import CORPUS
from overread.core import dicom
from overread.kinds.plan.read.rois import read_structure_set
from overread_training.fundus.instances import photograph
from tests.nodes.tracing import Traced
from tests.support import samples, traffic
from tests.support.server import Server, as_bytes

ROUND = 500
EXAMS, PLANS, PHOTOGRAPHS, PET_SLICES, REAL_FILES = 15, 4, 2, 100, 2
"""Of a round. CT slices make up the rest."""
TREATMENT_EVERY = 4
"""So many rounds have one real plan with its structures and dose, and a CT of full size."""
SIDE = 512
MARK = f"{traffic.MARK}T"
"""In the patient ID of those."""
PEAK_MB = 700
LEVEL_MB = 20
"""The most that the last third of the run may add to the middle third's peak."""
PATIENCE_SECONDS = 3600


def real_files() -> Iterator[bytes]:
    """The largest of each kind first, as they set the peak. Each time under a new, marked name."""
    kinds = [
        sorted(CORPUS.glob(pattern), key=lambda path: -path.stat().st_size)
        for pattern in ("plans/**/*.dcm", "dose/**/*.dcm", "fundus/full-size/*.jpg")
    ]
    largest = [path for paths in kinds for path in paths[:5]]
    others = [path for paths in kinds for path in paths[5:]]
    Random(0).shuffle(others)
    for number, path in enumerate(cycle([*largest, *others])):
        is_picture = path.suffix == ".jpg"
        instance = (
            photograph(path.read_bytes()) if is_picture else pydicom.dcmread(path, force=True)
        )
        instance.PatientID = instance.PatientName = f"{traffic.MARK}R{number}"
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            setattr(instance, keyword, uid.generate_uid())
        instance.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian)
        yield as_bytes(instance)


def treatments() -> Iterator[list[bytes]]:
    """The corpus has no whole CT, so each gets one of water, with a slice at each outline."""
    sets = CORPUS / "plans" / "sets"
    paths = [
        [sets / "pps-brain" / name for name in ("RS.dcm", "RD_vmat.dcm", "RP_vmat.dcm")],
        [
            *sorted((sets / "dicompyler").iterdir())[::-1],
            sets.parent / "dicompyler/breast_boost.dcm",
        ],
    ]
    for number, files in enumerate(cycle(paths)):
        structures, dose, plan = (pydicom.dcmread(path, force=True) for path in files)
        made = [*planning_ct(structures), structures, dose, plan]
        for instance in made:
            instance.PatientID = instance.PatientName = f"{MARK}{number}"
            for element in instance.iterall():
                if element.VR == "UI" and element.value and "Class" not in element.keyword:
                    element.value = uid.generate_uid(entropy_srcs=[str(number), element.value])
        yield [as_bytes(instance) for instance in made]


def planning_ct(structures: Dataset) -> Iterator[Dataset]:
    """With noise, since a uniform CT is taken for a dummy and left out of the calculation."""
    (frame,) = structures.ReferencedFrameOfReferenceSequence
    (series,) = frame.RTReferencedStudySequence[0].RTReferencedSeriesSequence
    body = read_structure_set(dicom.parse(as_bytes(structures))).body
    assert body
    assert body.contours
    left, top, _ = body.contours.bounds_mm.mean(axis=0).round() - SIDE // 2
    for number, level in enumerate(body.contours.levels_mm):
        image = samples.ct_slice("planning", number, size=SIDE)
        image.StudyInstanceUID = structures.StudyInstanceUID
        image.SeriesInstanceUID = series.SeriesInstanceUID
        image.FrameOfReferenceUID, image.PatientPosition = frame.FrameOfReferenceUID, "HFS"
        image.ImagePositionPatient = [left, top, round(level, 2)]
        image.ImageOrientationPatient, image.PixelSpacing = [1, 0, 0, 0, 1, 0], [1, 1]
        image.RescaleIntercept, image.RescaleSlope = -1000, 1
        image.PixelData = default_rng(number).integers(990, 1011, SIDE**2, "<u2").tobytes()
        yield image


def calculated_on_ct(server: Server) -> int:
    """How many plans had their dose calculated in their CT's densities."""
    plans = (one for one in server.reports(kind="plan") if MARK in (one["patient_id"] or ""))
    return sum(
        (item["item"], item["outcome"]) == ("planning-ct", "passed")
        for plan in plans
        for check in server.get(f"/overread/api/reports/{plan['id']}")["checks"]
        for item in check["items"]
    )


def mixed_round(numbers: Iterator[int], real: Iterator[bytes], first: list[bytes]) -> list[bytes]:
    exams = [next(numbers) for _ in range(EXAMS)]
    files = first + [traffic.ct_report(number) for number in exams]
    files += [traffic.injection(number, 265.0 if number % 10 else 2650.0) for number in exams]
    files += [traffic.plan(next(numbers)) for _ in range(PLANS)]
    files += [traffic.photograph(next(numbers)) for _ in range(PHOTOGRAPHS)]
    files += [next(real) for _ in range(REAL_FILES)]
    files += traffic.slices(exams[0], PET_SLICES)
    return files + traffic.slices(exams[0], ROUND - len(files), uid.CTImageStorage)


def look_at(page: Page, report_id: str) -> None:
    """Without a reload, as someone who keeps the worklist open all day."""
    move = "query => { history.pushState(null, '', query); dispatchEvent(new Event('popstate')) }"
    page.evaluate(move, f"?report={report_id}")
    page.locator(".report-body").wait_for()


def soak(server: Server, page: Page, rounds: int) -> list[float]:
    """The resident memory after each round."""
    numbers, real, rng, resident = count(), real_files(), Random(0), []
    planned = treatments()
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    page.goto(f"{server.url}/overread/")
    for done in range(1, rounds + 1):
        treatment = next(planned) if done % TREATMENT_EVERY == 1 else []
        for file in mixed_round(numbers, real, treatment):
            server.upload(file)
        server.settle(PATIENCE_SECONDS)
        look_at(page, rng.choice(server.get("/overread/api/reports", limit=20)["items"])["id"])
        resident.append(server.memory_mb())
        if done % max(rounds // 10, 1) == 0:
            peak = server.memory_mb("VmHWM")
            print(
                f"{done * ROUND:>7,} instances: {resident[-1]:.0f} MB, peak {peak:.0f}", flush=True
            )
    return resident


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=int, default=50_000)
    rounds = max(parser.parse_args().instances // ROUND, 3)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        server = Traced(folder)
        try:
            server.start(PATIENCE_SECONDS).settle(PATIENCE_SECONDS)
            print(f"{len(server.status()['models'])} models: {server.memory_mb():.0f} MB")
            resident = soak(server, page, rounds)
            peak, faults = server.memory_mb("VmHWM"), server.status()["faults"]
            stored = server.get("/statistics")["CountInstances"]
            reports = server.get("/overread/api/reports", limit=1)["total"]
            errors = [report["summary"] for report in server.reports(status="error")]
            on_ct = calculated_on_ct(server)
            server.stop()
        finally:
            server.kill()
        destinations, leaks = server.destinations(), server.log.count(traffic.MARK)
    third = rounds // 3
    growth = max(resident[-third:]) - max(resident[-2 * third : -third])
    print(f"{stored:,} instances, {reports:,} reports; errors: {errors}; faults: {faults}")
    sent = len(range(0, rounds, TREATMENT_EVERY))
    print(f"{on_ct} of {sent} plans with a dose were calculated on their CT")
    print(f"Peak {peak:.0f} MB (aim: under {PEAK_MB}); the last third added {growth:.0f} MB")
    print(f"Connections: {sorted(destinations)}; names or patient IDs in the log: {leaks}")
    is_level = peak < PEAK_MB and growth <= LEVEL_MB
    sys.exit(bool(not is_level or on_ct != sent or destinations or leaks or faults))


if __name__ == "__main__":
    main()
