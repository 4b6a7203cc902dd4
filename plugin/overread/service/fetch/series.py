"""Brings one series from the PACS, and makes sure that it came."""

import time
from collections.abc import Callable, Sequence

from overread.core.kind import StoppedError
from overread.service.fetch.pacs import INSTANCE, SERIES, STUDY, Answer, Pacs, PacsError, size_of
from overread.service.node import Node
from overread.store.fetching import FetchedStudy, key_of

ARRIVAL_SECONDS, LOOK_SECONDS = 2, 0.1
"""Some answer a C-MOVE before they have sent all, and a held copy takes a moment to be found."""
NOT_ARRIVED = (
    "the PACS says that it sent them, but they did not all arrive."
    " Does it have this Orthanc's address under our AE title?"
)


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
        missing = [one for one in wanted if not self._node.archive.lookup(one, "instance")]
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
        if not self._node.archive.lookup(series[SERIES], "series"):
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

    def _retrieve(self, study_uid: str, uid: str, named: Sequence[str], expected: int) -> bool:
        """Whether Orthanc then has as many of the series as expected."""
        study, before = self._study, self._count_here(uid)
        try:
            self._pacs.retrieve(study_uid, uid, named)
            self._await(uid, expected)
        except PacsError as error:
            self._pacs.require_answer()
            self.failure = error
            return False
        finally:
            if (gained := self._count_here(uid) - before) > 0:
                study.instances, study.fetched_at = study.instances + gained, time.time()
                if not before:
                    ids = self._node.archive.lookup(uid, "series")
                    study.copies = sorted({*(study.copies or ()), *ids})
        return True

    def _await(self, uid: str, expected: int) -> None:
        deadline = time.monotonic() + ARRIVAL_SECONDS
        while self._count_here(uid) < expected:
            if time.monotonic() > deadline:
                raise PacsError(NOT_ARRIVED)
            if self._node.stopping.wait(LOOK_SECONDS):
                raise StoppedError

    def _count_here(self, uid: str) -> int:
        """Held copies count, since Orthanc may delete what it stores."""
        archive = self._node.archive
        # Instances of one series that name different patients are several series to Orthanc.
        found = [archive.series(one) for one in archive.lookup(uid, "series")]
        return sum(len(one.instances) for one in found or [archive.series_named(uid, None)] if one)
