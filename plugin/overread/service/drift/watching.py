"""Raises one notice about a new device or a shift in scores, in place of a flood of flags."""

import zlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from overread.core.checklist import NotChecked, withheld
from overread.core.kind import Context
from overread.core.report import CheckResult, Finding, Report, Status
from overread.kinds.registry import TRAINERS, kind_named
from overread.service.drift.devices import column_text, note_new_devices
from overread.service.drift.window import ScoreWindow
from overread.service.models.evidence import KnownDevices, Validation
from overread.store import baselines, jobs, notices, site_models
from overread.store.jobs import Priority, Step
from overread.store.notices import Answer, EarlierAnswer, Notice
from overread.store.reports import StoredReport

FOLDED = "part-of-a-shift"
"""The code of the advice that marks a flag as folded into a notice."""
UNSTATED_FLAG_RATE = 0.05
LEAST_OF_A_NEW_GROUP = 3
"""Patients. Protocol names are typed freely, and one odd name is no news."""

_WATCHED = [trainer for trainer in TRAINERS.values() if not trainer.learns_from_measurements]
"""A check that learns from measurements is watched against those instead."""


def observe(
    connection: Connection,
    context: Context,
    fresh: Sequence[Report],
    previous: Mapping[str, StoredReport],
    arrivals: Mapping[str, datetime],
) -> list[Report]:
    """The reports, with the flags that a notice explains turned into `not-checked`.

    `arrivals` says when each was received, for those that are neither backfill nor copies.
    """
    reports = list(fresh)
    arrived = (
        report
        for report in sorted((r for r in fresh if r.id in arrivals), key=lambda r: arrivals[r.id])
        if report.id not in previous or previous[report.id].device != report.device
    )
    note_new_devices(connection, arrived)
    for trainer in _WATCHED:
        scored = [
            (arrivals[report.id], index, result)
            for index, report in enumerate(reports)
            if report.kind == trainer.kind and report.id in arrivals and report.in_baselines
            if (result := _scored(report, trainer.check))
            if result.status is Status.FLAGGED or _is_news(report, previous.get(report.id))
        ]
        if not scored:
            continue
        groups = {_group(reports[index]) for _, index, _ in scored}
        watch = _Watch(connection, context, trainer.kind, trainer.check, groups)
        for at, index, result in sorted(scored, key=lambda one: one[:2]):
            report, old = reports[index], previous.get(reports[index].id)
            if _is_news(report, old):
                watch.take_note(report, result, at)
            if result.status is Status.FLAGGED:
                reports[index] = watch.fold(report, result, at, old)
        watch.save()
    released = [one.id for one in fresh if one.id in previous and _holds(previous[one.id])]
    held = [one for report in reports for one in _holds(report)]
    if released or held:
        notices.hold(connection, released, held)
    return reports


def answer(
    connection: Connection, notice: Notice, given: Answer, user: str | None, comment: str
) -> Notice:
    """Replaces any earlier answer. Flags that have come back are never held again."""
    if given == "flag-each" and notice.earliest_folded:
        since_then = baselines.listed(connection, notice.kind, notice.earliest_folded)
        jobs.request(connection, Step.ASSESS, since_then, Priority.BULK)
    said = {"answer": given, "answered_by": user, "comment": comment}
    return notices.save(connection, _revised(notice).model_copy(update=said))


def end_novelties(connection: Connection, kind: str, groups: set[str]) -> None:
    """A model that has learnt these peer groups has been activated."""
    census = baselines.census(connection, kind)
    known = groups | {device for group, device in census if group in groups}
    for notice in notices.everything(connection):
        novel = notice.cause != "shift" and notice.kind == kind and not notice.ended_at
        if novel and notice.subject in known:
            notices.save(connection, notice.model_copy(update={"ended_at": datetime.now(UTC)}))


class _Watch:
    """One check's windows, for the length of one batch."""

    def __init__(
        self, connection: Connection, context: Context, kind: str, check: str, groups: set[str]
    ) -> None:
        self._connection, self._kind, self._check = connection, kind, check
        self._label = next(one.label for one in kind_named(kind).checks if one.name == check)
        manifests = [model.manifest for model in context.models.for_check(check)]
        self._models = " ".join(f"{one.name}:{one.version}" for one in manifests)
        self._rates = {one.name: one.validation.get("flag_rate") for one in manifests}
        stored = notices.load_windows(connection, check, groups)
        self._windows = {g: ScoreWindow.model_validate_json(stored.get(g, "{}")) for g in groups}
        self._changed: set[str] = set()

    def take_note(self, report: Report, result: CheckResult, at: datetime) -> None:
        assert result.model is not None
        group, device = _group(report), column_text(report.device)
        window = self._windows[group]
        if window.models != self._models:
            self._end_shift(window, group)
            window = ScoreWindow(models=self._models, shifts=window.shifts)
            if (seen := self._seen()) and group not in seen.groups:
                known = not device or device in seen.devices
                window.novelty = "new-group" if known else "new-device"
        self._windows[group] = window
        self._changed.add(group)
        window.add(zlib.crc32((report.patient_id or report.id).encode()) & 0xFFFF, at, result)

        enough = window.novelty == "new-device" or len(window.recent) >= LEAST_OF_A_NEW_GROUP
        if window.novelty and enough and not window.announced:
            window.announced = True
            self._notice(window, group, device)
        stated = self._rates.get(result.model.name)
        rate = stated if isinstance(stated, float) else UNSTATED_FLAG_RATE
        quantities = kind_named(self._kind).quantities
        if not window.ongoing and (symptom := window.symptom(rate, quantities=quantities)):
            notice = self._report_shift(window, group, device, symptom)
            window.begin_shift(notice.id, result.model)
        if shift := window.ongoing:
            window.measure(shift, kind_named(self._kind).max_drop_factor)
            if window.is_calm(rate):
                self._end_shift(window, group)

    def fold(
        self, report: Report, result: CheckResult, at: datetime, old: StoredReport | None
    ) -> Report:
        """A flag that anyone may have seen is never taken back."""
        before = old and next((one for one in old.checks if one.check == self._check), None)
        was_folded = bool(before and any(finding.code == FOLDED for finding in before.findings))
        was_flagged = before is not None and before.status is Status.FLAGGED
        if old and not was_folded and (old.review != "open" or was_flagged):
            return report
        shifts = self._windows[_group(report)].shifts
        shift = next((one for one in shifts if one.explains(result, at, was_folded)), None)
        notice = shift and notices.find(self._connection, shift.notice)
        if not notice or notice.answer == "flag-each":
            return report
        if not was_folded:
            earliest = min(at, notice.earliest_folded or at)
            self._change(notice, folded=notice.folded + 1, earliest_folded=earliest)
        checks = tuple(_folded(one, notice) if one is result else one for one in report.checks)
        return report.with_checks(checks)

    def save(self) -> None:
        bodies = {group: self._windows[group].model_dump_json() for group in self._changed}
        notices.save_windows(self._connection, self._check, bodies)

    def _seen(self) -> KnownDevices | None:
        """What the site had when its active model came."""
        number, _ = site_models.active(self._connection).get(self._check, (0, ""))
        stored = site_models.find(self._connection, number)
        validation = stored and stored.validation
        return Validation.model_validate_json(validation).seen if validation else None

    def _notice(self, window: ScoreWindow, group: str, device: str) -> Notice:
        """All of a device's groups share one, so that one cause gives one notice."""
        subject = group if window.novelty == "new-group" else device or group
        latest = notices.latest_about(self._connection, self._kind, subject)
        if latest and not latest.ended_at:
            return latest
        news = "a new device" if window.novelty == "new-device" else "a new peer group"
        message = f"{subject} is {news}, which the site's model ({self._label}) has not learnt."
        notice = Notice(
            kind=self._kind,
            cause=window.novelty or "shift",
            subject=subject,
            device=device or None,
            message=f"{message} Train again once it has enough cases." if window.novelty else "",
            raised_at=datetime.now(UTC),
        )
        return notices.save(self._connection, notice)

    def _report_shift(self, window: ScoreWindow, group: str, device: str, symptom: str) -> Notice:
        notice = self._notice(window, group, device)
        if notice.shifted:
            return self._change(notice, shifted=(*notice.shifted, group))
        opening = f"{notice.subject} is new. " * (notice.cause != "shift")
        message = (
            f"{opening}The scores of {group} have shifted ({self._label}): {symptom}. Find out what"
            " changed. If it is intended, train again on the cases since then."
        )
        # An acknowledgement of a new device was none of this.
        if notice.answer != "flag-each":
            notice = _revised(notice)
        return self._change(notice, shifted=(group,), message=message, raised_at=datetime.now(UTC))

    def _end_shift(self, window: ScoreWindow, group: str) -> None:
        if not (shift := window.ongoing):
            return
        shift.until = max(one.at for one in window.recent)
        if notice := notices.find(self._connection, shift.notice):
            shifted = tuple(other for other in notice.shifted if other != group)
            over = not shifted and notice.cause == "shift"
            ended_at = datetime.now(UTC) if over else notice.ended_at
            self._change(notice, shifted=shifted, ended_at=ended_at)

    def _change(self, notice: Notice, **changes: object) -> Notice:
        return notices.save(self._connection, notice.model_copy(update=changes))


def _scored(report: Report, check: str) -> CheckResult | None:
    for result in report.checks:
        if result.check == check and result.model and result.score is not None and report.group:
            return result if result.status in (Status.PASSED, Status.FLAGGED) else None
    return None


def _holds(report: Report) -> list[tuple[str, str, int]]:
    """The report's ID, with each check that a notice holds and that notice's number."""
    return [
        (report.id, result.check, int(finding.value or 0))
        for result in report.checks
        for finding in result.findings
        if finding.code == FOLDED
    ]


def _revised(notice: Notice) -> Notice:
    """With its answer put away, for another answer or for news that it did not answer."""
    earlier = notice.earlier_answers
    if notice.answer:
        said = notice.model_dump(include=set(EarlierAnswer.model_fields))
        earlier = (*earlier, EarlierAnswer(**said))
    blank = {"answer": None, "answered_by": None, "comment": "", "earlier_answers": earlier}
    return notice.model_copy(update=blank | {"revision": notice.revision + 1})


def _is_news(report: Report, old: StoredReport | None) -> bool:
    """Rescoring brings no new patient."""
    return old is None or old.sources != report.sources


def _group(report: Report) -> str:
    return column_text(report.group)


def _folded(result: CheckResult, notice: Notice) -> CheckResult:
    reason = (
        f"It is unusual in the same way as many recent cases of {notice.subject}, and no further,"
        " so the model cannot judge it."
    )
    mark = Finding(code=FOLDED, message=notice.message, advice=True, value=notice.id)
    advice = (finding.model_copy(update={"advice": True}) for finding in result.findings)
    return withheld(
        result,
        NotChecked(reason, f"judge it yourself, or answer notice {notice.id}", (*advice, mark)),
    )
