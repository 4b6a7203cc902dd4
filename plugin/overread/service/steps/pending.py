"""What assessing does about derived results that are not there yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from overread.core.checklist import NotChecked
from overread.core.kind import Derivation, DerivationInputs
from overread.core.report import CheckResult, Frozen, Outcome, Report
from overread.kinds.registry import kind_named
from overread.pipeline.assess import CaseRecords
from overread.pipeline.derive import LOST, PENDING, digest
from overread.store import derived, jobs
from overread.store.derived import DerivedRow
from overread.store.jobs import Priority, Step
from overread.store.reports import StoredReport


@dataclass(frozen=True, slots=True)
class Need:
    """One derived result that a case has the inputs for."""

    row: DerivedRow
    series: Sequence[str]
    result: Frozen | NotChecked


class Needs:
    """Notes what a batch of cases needs, while they are assessed."""

    def __init__(self, grouped: Sequence[CaseRecords]) -> None:
        self._cases = {case.id: case for case in grouped}
        self._needs: dict[str, list[Need]] = {
            case.id: [] for case in grouped if not case.unreadable and _derives(case.kind)
        }

    def derive(
        self,
        report_id: str,
        derivation: Derivation[Any, Any],
        subject: Any,
        inputs: DerivationInputs,
    ) -> Frozen | NotChecked:
        result = self._cases[report_id].saved_result(report_id, derivation, subject, inputs)
        row = DerivedRow(report_id, derivation.name, derivation.version, digest(derivation, inputs))
        self._needs[report_id].append(Need(row, inputs.series, result))
        return result

    def request(self, connection: Connection, retired: Sequence[str], priority: Priority) -> bool:
        """Drops the results that nothing needs, queues the missing, and says whether any are.

        Asking again for work that is under way would make it begin again.
        """
        wanted: dict[str, list[Need]] = self._needs | {one: [] for one in retired}
        if not wanted:
            return False
        stored = derived.of_reports(connection, wanted)
        under_way = jobs.queued(connection, Step.DERIVE, wanted)
        asked = []
        for report_id, own in wanted.items():
            digests = {name: row.digest for name, row in stored[report_id].items()}
            changed = [need.row for need in own if digests.get(need.row.name) != need.row.digest]
            if changed or len(own) != len(digests):
                series = {uid for need in own for uid in need.series}
                derived.keep_only(connection, report_id, [need.row.name for need in own], series)
                derived.save(connection, *changed)
            if changed or (report_id not in under_way and any(n.result == PENDING for n in own)):
                asked.append(report_id)
        jobs.request(connection, Step.DERIVE, asked, priority)
        return bool(asked)

    def keeping_flags(self, report: Report, old: StoredReport | None, files_digest: str) -> Report:
        """The report, with the flags that it had for as long as nothing can clear them.

        A check that waits for a result keeps its flag. So does any other while the files are the
        same, since its finding may have moved to the check that waits.
        """
        results = [need.result for need in self._needs.get(report.id, ())]
        if old is None or not (PENDING in results or LOST in results):
            return report
        may_have_moved = old.files_digest in (None, files_digest)
        found = {code for result in report.checks for code in _faults(result)}
        before = {result.check: result for result in old.checks if _faults(result) - found}
        checks = tuple(
            before.get(result.check, result) if may_have_moved or _waits(result) else result
            for result in report.checks
        )
        return report.with_checks(checks)


def _derives(kind: str | None) -> bool:
    try:
        return kind is not None and bool(kind_named(kind).derivations)
    except ImportError:
        return False


def _faults(result: CheckResult) -> set[tuple[str, str | None, str | None]]:
    return {(one.code, one.field, one.part) for one in result.findings if not one.advice}


def _waits(result: CheckResult) -> bool:
    unchecked = (item for item in result.items if item.outcome is Outcome.NOT_CHECKED)
    return any(item.remedy in (PENDING.remedy, LOST.remedy) for item in unchecked)
