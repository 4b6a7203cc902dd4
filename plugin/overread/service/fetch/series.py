"""Brings one series from the PACS, and makes sure that it came."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from overread.core.kind import StoppedError
from overread.service.fetch.pacs import (
    ARE_WE_KNOWN,
    INSTANCE,
    SERIES,
    STUDY,
    Answer,
    Pacs,
    PacsError,
    size_of,
)
from overread.service.node import Node
from overread.service.orthanc.archive import MissingError, StoredSeries
from overread.store.fetching import FetchedStudy, key_of

ARRIVAL_SECONDS, LOOK_SECONDS = 2, 0.25
"""Some answer a C-MOVE before they have sent all, and a held copy takes a moment to be found."""
NOT_ARRIVED = f"the PACS says that it sent them, but they did not all arrive. {ARE_WE_KNOWN}"


class SeriesCopier:
    """For one look at one study, in which it notes what it has done."""

    def __init__(self, pacs: Pacs, node: Node, study: FetchedStudy) -> None:
        self._pacs, self._node, self._study = pacs, node, study
        self.failure: PacsError | None = None
        """A series that fails holds up no other."""

    def copy(
        self, study_uid: str, series: Answer, purpose: str, is_wanted: Callable[[Answer], bool]
    ) -> None:
        """Those of its instances that are wanted, unless it is as it was for this purpose."""
        key, count = key_of(f"{series[SERIES]} {purpose}"), size_of(series)
        if count and self._study.series.get(key) == count:
            return
        answers = self.instances(study_uid, series)
        listed = answers if len(answers) >= count else []
        if listed and self._study.series.get(key) == len(listed):
            return
        wanted = [one[INSTANCE] for one in listed if is_wanted(one)]
        here = self._uids_here(study_uid, series[SERIES]) if wanted else set()
        missing = [one for one in wanted if one not in here]
        if missing or not listed:
            # One by one costs a request each, so that is kept for when it saves much.
            is_whole = len(wanted) == len(listed) and 2 * len(missing) > len(listed)
            named = () if is_whole else missing
            # Not the stated count, in which some include what has been rejected.
            expected = len(wanted) or len(answers) or 1
            if not self._retrieve(study_uid, series[SERIES], named, expected):
                return
        self._study.series[key] = count or len(listed)

    def copy_one(self, study_uid: str, series: Answer) -> None:
        """Any one of its instances."""
        key = key_of(f"{series[SERIES]} one")
        if key in self._study.series:
            return
        if not self.here(study_uid, series[SERIES]):
            first = self.instances(study_uid, series, InstanceNumber="1")
            named = [one[INSTANCE] for one in (first or self.instances(study_uid, series))[:1]]
            if not self._retrieve(study_uid, series[SERIES], named, 1):
                return
        self._study.series[key] = 1

    def instances(self, study_uid: str, series: Answer, **keys: str) -> list[Answer]:
        """Empty if the PACS will not list them."""
        try:
            return self._pacs.find("Instance", **{STUDY: study_uid, SERIES: series[SERIES]}, **keys)
        except PacsError:
            self._pacs.require_answer()
            return []

    def here(self, study_uid: str, uid: str) -> StoredSeries | None:
        """What Orthanc has of a series, by the study's ID where that is known.

        A search by UID reads Orthanc's whole SQLite index, and so is kept for when that fails.
        """
        archive, listed = self._node.archive, []
        if study_uid != self._study.uid:
            return archive.series_named(uid, None)
        with suppress(MissingError):
            listed = archive.json(f"/studies/{self._study.orthanc_id}/series")
        found = (one for one in map(StoredSeries.of, listed) if one.uid == uid)
        return next(found, None) or archive.held_series(uid)

    def _uids_here(self, study_uid: str, uid: str) -> set[str]:
        with suppress(MissingError):
            if series := self.here(study_uid, uid):
                listed = self._node.archive.json(f"/series/{series.id}/instances")
                return {one["MainDicomTags"].get(INSTANCE) for one in listed}
        return set()

    def _retrieve(self, study_uid: str, uid: str, named: Sequence[str], expected: int) -> bool:
        """Whether Orthanc then has as many of the series as expected."""
        study, looked_in = self._study, self._study.orthanc_id
        before = _count(self.here(study_uid, uid))
        try:
            self._pacs.retrieve(study_uid, uid, named)
            after = self._await(study_uid, uid, expected)
            failure = PacsError(NOT_ARRIVED) if _count(after) < expected else None
        except PacsError as error:
            after, failure = self.here(study_uid, uid), error
        if after and _count(after) > before:
            study.instances += _count(after) - before
            study.fetched_at = time.time()
            if not before and study.orthanc_id == looked_in:
                study.copies = sorted({*(study.copies or ()), after.id})
        if failure:
            self._pacs.require_answer()
            self.failure = failure
        return not failure

    def _await(self, study_uid: str, uid: str, expected: int) -> StoredSeries | None:
        found, deadline = self.here(study_uid, uid), time.monotonic() + ARRIVAL_SECONDS
        while _count(found) < expected and time.monotonic() < deadline:
            if self._node.stopping.wait(LOOK_SECONDS):
                raise StoppedError
            # Orthanc may have passed it on, or the files name another patient than the PACS does.
            found = self._node.archive.series_named(uid, None)
            if found and study_uid == self._study.uid:
                with suppress(MissingError):
                    resource = self._node.archive.json(f"/series/{found.id}")
                    self._study.orthanc_id = resource["ParentStudy"]
        return found


def _count(series: StoredSeries | None) -> int:
    return len(series.instances) if series else 0
