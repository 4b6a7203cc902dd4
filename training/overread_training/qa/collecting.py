"""Loads plans, and the measurements that belong to them, from the sources of `overread train`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from overread.cli.api import is_url
from overread.core.declaration import TABLES
from overread.core.kind import Case, Context, Unreadable
from overread.features.qa.matching import Matcher
from overread.kinds.plan.case import PlanSubject
from overread.kinds.plan.checks.qa.exports import NoMeasurementsError, read_export
from overread.kinds.plan.checks.qa.measurement import Measurement
from overread.kinds.plan.checks.qa.rows import read_metrics_table
from overread.pipeline.files import list_files
from overread_training.common.sources import load_cases
from overread_training.qa.grouping import measurements_of


@dataclass(frozen=True, slots=True)
class Collected:
    cases: list[Case[PlanSubject]]
    measurements: list[list[Measurement]]
    """Each case's own."""
    left_out: list[str]
    """One sentence for each row that could not be used."""


def collect(sources: Sequence[str], context: Context) -> Collected:
    cases = load_cases("qa", sources, context)
    found = measurements_of(cases)
    plans = {str(n): case.subject.plan for n, case in enumerate(cases)}
    matcher = Matcher((n, plan) for n, plan in plans.items() if not plan.from_table)
    left_out: list[str] = []
    matched: set[str] = set()
    local = [Path(source) for source in sources if not is_url(source)]
    for path, named in list_files(local).items():
        if path.suffix.lower() not in TABLES:
            continue
        metrics = read_metrics_table(path, context)
        try:
            rows = read_export(path, context.settings).rows
        except NoMeasurementsError as error:
            if named and metrics is None:
                raise ValueError(f"{path}: {error}") from None
            rows = []
        matches = [(row, matcher.match(row)) for row in rows if row.measurements or row.fault]
        if metrics is not None and not any(match.plan for _, match in matches):
            left_out += [f"{path}: {one.reason}" for one in metrics if isinstance(one, Unreadable)]
            continue
        matched.add(str(path))
        for row, match in matches:
            if match.plan:
                found[int(match.plan.id)] += row.measurements
            else:
                left_out.append(f"{path}: {row.fault or f'Row {row.label}: {match.reason}'}")
    # Where a table of metrics names plans that are here as files, its rows would count twice.
    kept = [
        n
        for n, case in enumerate(cases)
        if case.subject.plan.source.rpartition("#")[0] not in matched
    ]
    return Collected([cases[n] for n in kept], [found[n] for n in kept], left_out)
