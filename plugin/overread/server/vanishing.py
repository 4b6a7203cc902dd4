"""Notices what Orthanc deletes unchecked, where its configuration does not show that it forgets."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy.exc import DBAPIError

from overread.kinds.registry import ONCE_PER_SERIES, SAMPLED, claimants
from overread.service.node import Node
from overread.service.orthanc.archive import Arrival, MissingError, OrthancError, UnreachableError
from overread.store import holding, instances, jobs
from overread.store.holding import HeldInstance
from overread.store.jobs import Priority, Step

TOO_MANY = 10
"""Losses in an hour. One that went before even its class was known may be none of ours."""
MOST_REMEMBERED = 5000
LOOK_SECONDS = 1
_ASKED_AT_A_DELETION = 500


class VanishingWatch:
    """For an Orthanc of which nothing is held. Its callback calls `arrived` and `deleted`."""

    def __init__(self, node: Node, on_loss: Callable[[], None]) -> None:
        self._node, self._on_loss = node, on_loss
        self._unread: dict[str, Arrival] = {}
        self._series: deque[str] = deque(maxlen=100)
        """The latest of those for which one slice stands."""
        self._lost: deque[Arrival] = deque(maxlen=MOST_REMEMBERED)
        self._lost_at: deque[float] = deque(maxlen=TOO_MANY)

    def arrived(self, instance_id: str) -> None:
        archive = self._node.archive
        with suppress(OrthancError, UnreachableError):
            try:
                sop_class = archive.sop_class(instance_id)
                if sop_class is None or (claimants(sop_class) and sop_class not in SAMPLED):
                    self._remember(archive.arrival(instance_id))
            except MissingError:
                self._lost_at.append(time.monotonic())

    def deleted(self, instance_id: str) -> None:
        # Those of one study are forgotten together, after which all would seem unread.
        with suppress(DBAPIError):
            self._drop_read([instance_id, *list(self._unread)[:_ASKED_AT_A_DELETION]])
        if arrival := self._unread.pop(instance_id, None):
            self._lost.append(arrival)
            self._lost_at.append(time.monotonic())

    def run_once(self) -> float:
        self._drop_read(list(self._unread))
        while self._lost:
            self._report(self._lost[0])
            self._lost.popleft()
        if len(self._lost_at) == TOO_MANY and time.monotonic() - self._lost_at[0] < 3600:
            message = (
                "Orthanc deletes instances before they are checked, and some may get no report."
                ' If it routes them, set "Routing": {"Hold": true} and send them again.'
            )
            self._node.health.fault("vanishing", message)
        else:
            self._node.health.mended("vanishing")
        return LOOK_SECONDS

    def _remember(self, arrival: Arrival) -> None:
        instance = arrival.instance
        self._unread.pop(arrival.original or "", None)  # Its copy is checked in its place.
        if instance.sop_class in ONCE_PER_SERIES:
            if instance.series in self._series:
                return
            self._series.append(instance.series)
        if len(self._unread) < MOST_REMEMBERED:
            self._unread[instance.id] = arrival

    def _drop_read(self, instance_ids: list[str]) -> None:
        if self._unread:
            with self._node.database.read() as connection:
                for read in instances.known(connection, instance_ids):
                    self._unread.pop(read, None)

    def _report(self, arrival: Arrival) -> None:
        """It is then read as one of which no copy could be held, and so gets that error."""
        instance = arrival.instance
        if self._node.archive.exists("instance", instance.id):  # It has been sent again.
            return
        row = HeldInstance(
            id=instance.id,
            series=instance.series,
            study=instance.study,
            patient=instance.patient,
            series_uid="",
            sop_class=instance.sop_class,
            file_uuid=instance.file_uuid,
            size=0,
            held_at=arrival.received_at.timestamp(),
            present=True,
            lost_identity=arrival.identity.model_dump_json(),
        )
        self._on_loss()
        with self._node.requesting() as connection:
            holding.save(connection, row)
            jobs.request(connection, Step.READ, [instance.id], Priority.NEW)
