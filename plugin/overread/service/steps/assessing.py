"""The assessing step: brings a batch of reports into line with their stored records."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from overread.core.report import Report
from overread.pipeline.assess import assess, error_report
from overread.pipeline.group import unclaimed_case
from overread.service.decisions import Decisions
from overread.service.drift import watching
from overread.service.finding_keys import finding_keys
from overread.service.hooks import all_hooks, with_measurements
from overread.service.node import Node, installed_at
from overread.service.steps import deletions, pending, publishing
from overread.service.steps.loading import (
    LoadedCase,
    is_outdated,
    load_cases,
    load_record,
    standing_members,
)
from overread.store import fetching, history, instances, jobs, records, reports
from overread.store.history import CheckVerdict, Event, VerdictEvent
from overread.store.jobs import Job, Priority, Step
from overread.store.records import StoredRecord
from overread.store.reports import Change, StoredReport


def reassess(node: Node, batch: Sequence[Job], set_aside: str | None = None) -> None:
    """With `set_aside`, no check is run, and that is the reason for the error."""
    ids, priority = [job.target for job in batch], batch[0].priority
    router = node.settings.keep_identifiers
    held: dict[str, list[StoredRecord]] = defaultdict(list)
    with node.database.read() as connection:
        context = node.context(connection)
        for stored in records.of_reports(connection, ids):
            held[stored.report_id or ""].append(stored)
        members = {one: standing_members(held[one], router) for one in ids}
        orphans = [one for one in ids if all(stored.deleted for stored in members[one])]
        last_word = reports.find_many(connection, orphans)
        unsettled = [one for one in ids if not _settles(last_word.get(one), members[one], router)]
        loaded = load_cases(connection, [s for one in unsettled for s in members[one]], router)
        # Old and new features together could give a verdict that neither release would.
        outdated = [stored.id for case in loaded.values() for stored in case.outdated]
        loaded = {one: case for one, case in loaded.items() if not case.outdated}
        grouped = with_measurements(connection, {one: case.records for one, case in loaded.items()})
    needs = pending.Needs(grouped)
    if set_aside:
        fresh = [error_report(case_records, set_aside) for case_records in grouped]
    else:
        fresh = assess(grouped, context, needs.derive)
    with node.completing(batch) as connection:
        if outdated:
            unread = (one.id for one in instances.of_records(connection, outdated))
            jobs.request(connection, Step.READ, unread, priority)
        alone = _unclaimed(connection, [one for one in ids if not held[one]], loaded)
        fresh += assess([case.records for case in alone.values()], context)
        members |= {one: [stored for stored, _ in case.resting_on] for one, case in alone.items()}
        loaded |= alone
        previous = reports.find_many(connection, ids)
        files = {one: _files_digest(case) for one, case in loaded.items()}
        fresh = [needs.keeping_flags(one, previous.get(one.id), files[one.id]) for one in fresh]
        fresh = watching.observe(
            connection, context, fresh, previous, _arrivals(connection, members)
        )
        current, events = _stamp(connection, fresh, previous, members, files)
        for one in ids:
            if report := current.get(one) or previous.get(one):
                current[one] = _after_deletions(node, connection, report, held[one], members[one])
        changes = [(previous.get(one), new) for one, new in current.items()]
        retired = [one for one, report in current.items() if report.retired]
        resolving = {one: {s.id for s, _ in case.resting_on} for one, case in loaded.items()}
        gone = retired if router else [one for one, report in current.items() if report.deleted]
        _save(connection, changes, events, resolving | {one: set() for one in gone}, priority)
        if needs.request(connection, retired, priority):
            node.slow_work_arrived.set()
        for hooks in all_hooks():
            hooks.after_assessing(connection, [*current.values()])
        broken = (r.id for r in fresh if any(result.retryable for result in r.checks))
        jobs.request(connection, Step.ASSESS, broken, Priority.WAITING)


def _settles(report: StoredReport | None, members: Sequence[StoredRecord], router: bool) -> bool:
    """Whether a deleted case keeps its verdict, which may rest on records that went with it.

    A router keeps all records, though an earlier release's may lack what today's checks need.
    """
    if report is None or (router and not any(map(is_outdated, members))):
        return False
    return {stored.source for stored in members} <= {*report.sources, *report.superseded}


def _unclaimed(
    connection: Connection, ids: Sequence[str], assessed: Mapping[str, LoadedCase]
) -> dict[str, LoadedCase]:
    """Among these reports, the cases of the records that serve no other."""
    claimed_now = {stored.id for case in assessed.values() for stored, _ in case.resting_on}
    found = {}
    for stored in records.unclaimed(connection, ids) if ids else ():
        own = stored.unclaimed_id or ""
        serves = reports.served_by(connection, stored.id)
        if stored.id in claimed_now or serves - {own} or not (record := load_record(stored)):
            continue
        linked = (one.report_id or "" for one in records.related_to(connection, [stored.id]))
        if not serves and jobs.queued(connection, Step.ASSESS, linked):  # One of them may claim it.
            jobs.request(connection, Step.ASSESS, [own], Priority.BACKLOG, delay=0.1)
        else:
            found[own] = LoadedCase(unclaimed_case(stored.kind, record), [(stored, record)], ())
    return found


def _files_digest(case: LoadedCase) -> str:
    files = (s.likeness or record.digest or "" for s, record in case.resting_on if not s.superseded)
    return hashlib.sha256(" ".join(sorted(files)).encode()).hexdigest()[:16]


def _new_since(
    connection: Connection, members: Mapping[str, Sequence[StoredRecord]]
) -> dict[str, datetime]:
    """What was received earlier is the backfill: before installation, or as a PACS's history."""
    studies = {one: some[0].study or "" for one, some in members.items() if some}
    past, installed = fetching.past_until(connection, studies.values()), installed_at(connection)
    return {one: max(installed, past.get(study, installed)) for one, study in studies.items()}


def _arrivals(
    connection: Connection, members: Mapping[str, Sequence[StoredRecord]]
) -> dict[str, datetime]:
    """When each report was received, for those that are neither backfill nor copies."""
    new_since = _new_since(connection, members)
    received = (
        (one, max(stored.received_at for stored in some).replace(tzinfo=UTC))
        for one, some in members.items()
        if some and not any(stored.is_copy for stored in some)
    )
    return {one: at for one, at in received if at >= new_since[one]}


def _stamp(
    connection: Connection,
    fresh: Sequence[Report],
    previous: Mapping[str, StoredReport],
    members: Mapping[str, Sequence[StoredRecord]],
    files: Mapping[str, str],
) -> tuple[dict[str, StoredReport], dict[str, Event]]:
    """Adds what only a server knows, and notes each changed verdict for the history."""
    now, new_since = datetime.now(UTC), _new_since(connection, members)
    reviews = history.reviews(connection, [report.id for report in fresh])
    current: dict[str, StoredReport] = {}
    events: dict[str, Event] = {}
    for report in fresh:
        old, own = previous.get(report.id), members[report.id]
        newest = max(own, key=lambda stored: stored.received_at)
        received_at = newest.received_at.replace(tzinfo=UTC)
        in_baselines = report.in_baselines and not any(stored.is_copy for stored in own)
        new = StoredReport(
            **vars(report) | {"in_baselines": in_baselines},
            study=newest.study,
            received_at=received_at,
            checked_at=now,
            revision=old.revision if old else 0,
            backfill=received_at < new_since[report.id],
            files_digest=files[report.id],
            superseded=tuple(s.source for s in own if s.source not in report.sources),
            reviews={result.check: "open" for result in report.checks},
        )
        decisions = Decisions.after(reviews[report.id])
        if reviews[report.id]:
            new = decisions.applied_to(new)
        if event := _verdict(new, old, decisions):
            events[report.id] = event
        if event or (old and (old.files_digest, old.review) != (new.files_digest, new.review)):
            new = new.model_copy(update={"revision": new.revision + 1})
        current[report.id] = new
    return current, events


def _verdict(
    report: StoredReport, old: StoredReport | None, decisions: Decisions
) -> VerdictEvent | None:
    grounds = finding_keys(report)
    if old and _outline(old) == _outline(report) and finding_keys(old) == grounds:
        return None
    checks = tuple(
        CheckVerdict(
            check=result.check, status=result.status, score=result.score, model=result.model
        )
        for result in report.checks
    )
    reopened = old is not None and old.review != "open" and bool(decisions.unanswered(report))
    return VerdictEvent(
        at=report.checked_at,
        status=report.status,
        checks=checks,
        grounds=grounds,
        reopened=reopened,
    )


def _outline(report: Report) -> list[object]:
    return [(result.check, result.status, result.model) for result in report.checks]


def _after_deletions(
    node: Node,
    connection: Connection,
    report: StoredReport,
    held: Sequence[StoredRecord],
    members: Sequence[StoredRecord],
) -> StoredReport:
    if members and len(members) < len(held):
        left_out = [stored for stored in held if stored not in members]
        deletions.anonymise_or_delete(connection, left_out, keep_features=False)
    if not all(stored.deleted for stored in members):
        return report
    kept = node.settings.keep_identifiers or deletions.must_be_seen(report)
    if members and kept and not report.retired:
        return report.model_copy(update={"deleted": True})
    deletions.anonymise_or_delete(connection, members, keep_features=True)
    # The report of a record that has been claimed is only out of sight, and may come back.
    if not any(not stored.deleted for stored in records.unclaimed(connection, [report.id])):
        history.blank_comments(connection, report.id)
    return report if report.retired else deletions.retired(report)


def _save(
    connection: Connection,
    changes: Sequence[Change],
    events: Mapping[str, Event],
    resolving: Mapping[str, set[int]],
    priority: Priority,
) -> None:
    reports.save(connection, changes)
    history.append(connection, events)
    moved = reports.attach(connection, resolving)
    publishing.request(connection, changes, priority, moved)
    # A record that has gained or lost its last report may need one of its own, or no longer.
    if moved:
        jobs.request(connection, Step.ASSESS, records.unclaimed_ids(connection, moved), priority)
