"""Tails Orthanc's change log, and saves its place together with the work that it found."""

import time
from collections.abc import Sequence
from typing import Any

from overread.kinds.registry import SAMPLED
from overread.service.node import Node, installed_at
from overread.service.orthanc.triage import sample, triage
from overread.service.steps.deriving import SETTLE_SECONDS
from overread.store import derived, instances, jobs, state
from overread.store.jobs import Priority, Step

PAGE = 500
PAUSE_SECONDS, BURST_PAUSE_SECONDS = 0.02, 0.25
"""Between looks at the log, so that a burst of slices is taken in pages and not one by one."""
POLL_SECONDS = 0.25
SAVE_SECONDS = 5
"""How seldom the place is saved while the log brings no work."""
PLACE_SECONDS = 0.5
"""How often the series of other arrivals are asked for, so that a slice costs no question."""
HOLE_SECONDS = 60
"""With PostgreSQL a lower number can be committed later. This is how long one is waited for."""


class Follower:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._holes: dict[int, float] = {}
        self._holes_read_at = self._saved_at = self._placed_at = 0.0
        self._unplaced: set[str] = set()
        """Instances that are none of ours, whose series are still to be asked for."""
        self._saved: int | None = None
        self._cursor: int | None = None

    def unread(self) -> int:
        """Changes that may hold work and are not yet in the queue. Past a page, a lower bound."""
        cursor = self._cursor
        if cursor is None:
            return 1
        arrivals = _arrivals(self._page(cursor)["Changes"])
        return len(self._node.deleted_instances) + len(arrivals) + len(self._unplaced)

    def run_once(self) -> float:
        if self._cursor is None:
            self._cursor = self._first_cursor()
        deleted = list(self._node.deleted_instances.copy())[:PAGE]
        page = self._page(self._cursor)
        changes = page["Changes"]
        late = self._fillings()
        # Deletions go behind what arrived before them, since that may be their modified copy.
        deleted = deleted if page["Done"] else []
        wanted = self._to_read([*late, *changes], deleted)
        placed = set(self._unplaced if time.monotonic() - self._placed_at > PLACE_SECONDS else ())
        resting = self._resting_on(placed, deleted)
        cursor = changes[-1]["Seq"] if changes else page["Last"]
        self._note_holes(self._cursor, cursor, {change["Seq"] for change in changes})
        self._save(wanted, resting, min([cursor, *(number - 1 for number in self._holes)]))
        self._cursor = cursor
        self._unplaced -= placed
        for change in late:
            self._holes.pop(change["Seq"], None)
        for _ in deleted:
            self._node.deleted_instances.popleft()
        if not page["Done"] or len(deleted) == PAGE:
            return 0
        if changes:
            in_burst = self._node.storing.is_under_way()
            self._node.stopping.wait(BURST_PAUSE_SECONDS if in_burst else PAUSE_SECONDS)
        return POLL_SECONDS

    def _to_read(self, changes: Sequence[Any], deleted: Sequence[str]) -> dict[Priority, list[str]]:
        """Also notes the other arrivals, if they may belong to a series that is watched."""
        archive, arrivals = self._node.archive, _arrivals(changes)
        wanted = triage(archive, arrivals)
        others = set(arrivals).difference(*wanted.values())
        for change in changes if SAMPLED else ():
            if change["ChangeType"] == "NewSeries" and (series := archive.series(change["ID"])):
                wanted[Priority.BULK] += sample(archive, series.instances)
        if deleted or (others and not self._unplaced):
            with self._node.database.read() as connection:
                wanted[Priority.BULK] += instances.known(connection, deleted)
                others = others if derived.watches_any(connection) else set()
        self._unplaced |= others
        return wanted

    def _resting_on(self, arrived: set[str], deleted: Sequence[str]) -> set[str]:
        """The reports that rest on a series that has gained these instances, or been deleted."""
        if not arrived and not deleted:
            return set()
        grown, self._placed_at = self._node.archive.series_of(arrived), time.monotonic()
        with self._node.database.read() as connection:
            uids, ids = (one.uid for one in grown), [*deleted, *(one.id for one in grown)]
            return derived.watching(connection, uids, ids)

    def _first_cursor(self) -> int:
        """What Orthanc had before the first start is left to the sweep, behind new arrivals."""
        with self._node.database.read() as connection:
            saved, installed = state.load(connection, "cursor"), installed_at(connection)
        if saved is not None:
            return int(saved)
        self._node.sweep_wanted.set()
        # Some instances arrive while we are still loading.
        last: int = self._node.archive.json("/changes?last")["Last"]
        recent = self._page(max(last - PAGE, 0))["Changes"]
        since = (one["Seq"] - 1 for one in recent if one["Date"] >= f"{installed:%Y%m%dT%H%M%S}")
        return min(last, next(since, last))

    def _page(self, since: int) -> Any:
        return self._node.archive.json(f"/changes?since={since}&limit={PAGE}")

    def _note_holes(self, before: int, after: int, seen: set[int]) -> None:
        """Deleted resources leave holes too. So does a cleared log, which only a sweep mends."""
        if after - before != len(seen):  # Also when a restored index has set the numbers back.
            self._node.sweep_wanted.set()
        now = time.monotonic()
        recent = range(max(before, after - 2 * PAGE) + 1, after + 1)
        self._holes |= {number: now for number in recent if number not in seen}

    def _fillings(self) -> list[Any]:
        now = time.monotonic()
        if not self._holes or now - self._holes_read_at < 1:
            return []
        found, since, last = [], min(self._holes) - 1, max(self._holes)
        while since < last and (changes := self._page(since)["Changes"]):
            found += [change for change in changes if change["Seq"] in self._holes]
            since = changes[-1]["Seq"]
        self._holes = {n: noted for n, noted in self._holes.items() if now - noted < HOLE_SECONDS}
        # Rereading takes at most a twentieth of the time, however busy the log.
        self._holes_read_at = now + 20 * (time.monotonic() - now)
        return found

    def _save(self, wanted: dict[Priority, list[str]], resting: set[str], cursor: int) -> None:
        due = cursor != self._saved and time.monotonic() - self._saved_at > SAVE_SECONDS
        if due or resting or any(wanted.values()):
            with self._node.requesting() as connection:
                for priority, instance_ids in wanted.items():
                    jobs.request(connection, Step.READ, instance_ids, priority)
                jobs.request(connection, Step.DERIVE, resting, Priority.BULK, SETTLE_SECONDS)
                state.save(connection, "cursor", cursor)
            self._saved, self._saved_at = cursor, time.monotonic()


def _arrivals(changes: Sequence[Any]) -> list[str]:
    return [change["ID"] for change in changes if change["ChangeType"] == "NewInstance"]
