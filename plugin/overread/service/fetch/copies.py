"""Deletes from Orthanc the copies that were fetched, once nobody needs to look at them."""

import time
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection

from overread.core.report import Status
from overread.core.settings.pacs import FetchSource
from overread.service.node import Node
from overread.service.orthanc.archive import MissingError
from overread.service.steps.publishing import reports_under
from overread.store import derived, fetching, reports
from overread.store.fetching import FetchedStudy
from overread.store.reports import StoredReport

STUDIES_AT_A_TIME = 20


class CopyRemover:
    def __init__(self, node: Node, source: FetchSource) -> None:
        self._node, self._source = node, source
        self._after = ""
        self._reviewed_at: dict[str, float] = {}
        """When each study was first seen to be done with, by its key."""

    def remove_some(self) -> None:
        """Goes round all studies, a few at each call. Call it only while nothing is unchecked."""
        source = self._source
        if not source.delete_reviewed and source.delete_after_days is None:
            return
        with self._node.database.read() as connection:
            page = fetching.with_copies(connection, source.name, self._after, STUDIES_AT_A_TIME)
            resting = [_resting_on(connection, study.copies or []) for study in page]
        self._after = page[-1].key if len(page) == STUDIES_AT_A_TIME else ""
        for study, theirs in zip(page, resting, strict=True):
            if self._is_done(study, theirs):
                self._reviewed_at.pop(study.key, None)
                for series_id in study.copies or ():
                    with suppress(MissingError):
                        self._node.archive.orthanc.delete(f"/series/{series_id}")
                study.copies = None
                with self._node.database.write() as connection:
                    fetching.save(connection, study)

    def _is_done(self, study: FetchedStudy, theirs: Sequence[StoredReport]) -> bool:
        source, now = self._source, time.time()
        unreviewed = [report for report in theirs if report.review == "open"]
        days = source.delete_after_days
        is_old = days is not None and now - (study.fetched_at or 0) >= days * 86400
        needs_review = any(one.status in (Status.FLAGGED, Status.ERROR) for one in unreviewed)
        if not ((source.delete_reviewed and not unreviewed) or (is_old and not needs_review)):
            self._reviewed_at.pop(study.key, None)
            return False
        if len(unreviewed) == len(theirs):  # There is no review to take back.
            return True
        return now - self._reviewed_at.setdefault(study.key, now) >= 60 * source.undo_minutes


def _resting_on(connection: Connection, series_ids: Sequence[str]) -> list[StoredReport]:
    """Their own reports, and those of any study that were calculated from them."""
    own = reports_under(connection, "series", series_ids).values()
    others = reports.find_many(connection, derived.watching(connection, (), series_ids))
    return [*(report for some in own for report in some), *others.values()]
