"""The corpus's real plans: the rules' flags, and the metrics against other tools' values."""

import csv
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import CORPUS
from benchmarks.plan_cohorts import print_table
from overread.core.inference.catalog import Catalog
from overread.core.kind import Context
from overread.core.report import Report, Status
from overread.core.settings import Settings
from overread.pipeline.files import check_paths

FOLDER = CORPUS / "plans"
INDEPENDENT = "plans.md"


def table(name: str) -> list[dict[str, str]]:
    with (FOLDER / name).open(newline="") as file:
        return list(csv.DictReader(file))


def report_flags(reports: dict[str, Report]) -> None:
    flagged = [
        (name, report.summary)
        for name, report in reports.items()
        if report.checks[0].status is Status.FLAGGED
    ]
    counts = Counter(str(report.checks[0].status) for report in reports.values())
    print_table(f"plan-rules: {dict(counts)}. The flags:", ("Plan", "Why"), flagged)


def report_agreement(reports: dict[str, Report]) -> None:
    differences = defaultdict(list)
    for row in table("peer-values.csv"):
        ours = reports[row["file"]].measurements.get(row["metric"].lower())
        if row["peer"] == INDEPENDENT and ours is not None:
            theirs = float(row["value"])
            apart = abs(ours - theirs) / max(abs(theirs), 1e-4)
            differences[row["file"]].append((apart, row["metric"], ours, theirs))
    every = np.array([entry[0] for entries in differences.values() for entry in entries])
    rows = [
        (name, *entry[1:])
        for name, entries in differences.items()
        for entry in entries
        if entry[0] > 0.01
    ]
    title = f"{(every <= 0.01).sum()} of {len(every)} values of {len(differences)} plans agree"
    print_table(f"{title} within 1%. The rest:", ("Plan", "Metric", "Ours", "Theirs"), rows)


if __name__ == "__main__":
    paths = [FOLDER / row["file"] for row in table("manifest.csv")]
    checked = check_paths(paths, Context(Settings(), Catalog()))
    by_name = {str(Path(report.source).relative_to(FOLDER)): report for report in checked}
    report_flags(by_name)
    report_agreement(by_name)
