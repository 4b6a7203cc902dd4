"""The command line as a whole process: its cold start, a folder, and a long dose log."""

import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import CORPUS, Row, seconds_for, side_by_side
from benchmarks.speed.serving import EYE, SMALL_REPORT, VMAT, as_new
from overread_training.dose import cohort

FILES, LOG_ROWS = 300, 100_000
CHECK = (Path(sys.executable).with_name("overread"), "check", "--json")


def rows() -> Iterator[Row]:
    yield from _cold_starts()
    with TemporaryDirectory() as folder:
        yield _folder(Path(folder))
        yield from _long_logs(Path(folder))


def _cold_starts() -> Iterator[Row]:
    files = {"a VMAT plan": VMAT, "a CT dose report": SMALL_REPORT, "a photograph": EYE}
    contenders = {name: _running(*CHECK, file) for name, file in files.items()}
    contenders["bare"] = _running(sys.executable, "-c", "import pydicom, numpy, onnxruntime")
    seconds = side_by_side(contenders, 5, _children_seconds)
    for name in files:
        work = f"`overread check` on {name}, from a cold start"
        peer = "Importing pydicom, NumPy and ONNX Runtime"
        yield Row(work, seconds[name], "CPU", peer, seconds["bare"])


def _folder(folder: Path) -> Row:
    originals = [*CORPUS.glob("plans/vmat-qa-metrics/*.dcm"), *CORPUS.glob("dose/openrem/*.dcm")]
    for number, original in enumerate(islice(cycle(sorted(originals)), FILES)):
        (folder / f"{number:04}.dcm").write_bytes(as_new(original))
    two, one = (seconds_for(_running(*CHECK, "--jobs", jobs, folder)) for jobs in "21")
    work = f"`overread check` on {FILES} plans and dose records, two cores"
    return Row(work, two, "wall", "One core", one)


def _long_logs(folder: Path) -> Iterator[Row]:
    rng, log = np.random.default_rng(LOG_ROWS), folder / "log.csv"
    exams = cohort.simulate(LOG_ROWS, rng)
    cohort.plant(exams, LOG_ROWS // 100, rng)
    header = "Weight (kg),Activity (MBq),DLP (mGy.cm),Tracer"
    np.savetxt(log, exams, "%.8g,%.8g,%.8g,FDG", header=header, comments="")
    two, one = (seconds_for(_running(*CHECK, "--jobs", jobs, log)) for jobs in "21")
    work = f"`overread check` on a dose log of {LOG_ROWS:,} rows, two cores"
    yield Row(work, two, "wall", "One core", one)
    yield Row("The same, as a table", seconds_for(_running(*CHECK[:2], "--jobs", 2, log)), "wall")


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _running(*command: object) -> Callable[[], None]:
    def run() -> None:
        done = subprocess.run([*map(str, command)], stdout=subprocess.DEVNULL, check=False)
        assert done.returncode in (0, 1)

    return run
