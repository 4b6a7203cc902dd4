"""Orthanc, together with what it has forgotten and we still hold."""

from contextlib import suppress
from datetime import UTC, datetime

from overread.core.kind import Identity
from overread.service.orthanc.archive import Archive, Arrival, MissingError, Orthanc, StoredSeries
from overread.service.orthanc.spool import Spool
from overread.store import holding
from overread.store.database import Database
from overread.store.holding import HeldInstance
from overread.store.instances import Instance, Level


class LostError(ValueError):
    def __init__(self, identity: Identity) -> None:
        super().__init__(
            "Orthanc deleted it before it was checked, and no copy could be held. Send it again."
        )
        self.identity = identity


class HeldArchive(Archive):
    def __init__(self, orthanc: Orthanc, database: Database, spool: Spool) -> None:
        super().__init__(orthanc)
        self._database, self._spool = database, spool

    def exists(self, level: Level, resource_id: str) -> bool:
        if super().exists(level, resource_id):
            return True
        with self._database.read() as connection:
            return holding.is_present(connection, level, resource_id)

    def arrival(self, instance_id: str) -> Arrival:
        with suppress(MissingError):
            return super().arrival(instance_id)
        for one in (one for one in self._held("instance", instance_id) if one.present):
            ids = one.id, one.series, one.study, one.patient
            instance = Instance(*ids, one.sop_class, one.file_uuid)
            return Arrival(instance, one.size, datetime.fromtimestamp(int(one.held_at), UTC), None)
        raise MissingError

    def file(self, instance_id: str) -> bytes:
        with suppress(MissingError):
            return super().file(instance_id)
        for one in self._held("instance", instance_id):
            if one.lost_identity and one.present:
                raise LostError(Identity.model_validate_json(one.lost_identity))
            with suppress(FileNotFoundError):
                return (self._spool.indexed / one.file_name).read_bytes()
            # A worker on another machine has not the folder.
            return self.orthanc.get(f"/overread/api/held/{instance_id}")
        raise MissingError

    def series(self, series_id: str) -> StoredSeries | None:
        found = super().series(series_id)
        if not (held := self._with_files(series_id)):
            return found
        ids = sorted({*(one.id for one in held), *(found.instances if found else ())})
        return StoredSeries(series_id, held[0].series_uid, ids, found.last_update if found else "")

    def series_named(self, uid: str, patient_id: str | None) -> StoredSeries | None:
        return super().series_named(uid, patient_id) or self.held_series(uid)

    def held_series(self, uid: str) -> StoredSeries | None:
        """By its DICOM UID, if any of it is held."""
        with self._database.read() as connection:
            series_id = holding.series_named(connection, uid)
        return self.series(series_id) if series_id else None

    def series_files(self, series_id: str) -> dict[str, str]:
        in_orthanc = super().series_files(series_id)
        return {one.id: one.file_uuid for one in self._with_files(series_id)} | in_orthanc

    def _with_files(self, series_id: str) -> list[HeldInstance]:
        return [one for one in self._held("series", series_id) if not one.lost_identity]

    def _held(self, level: Level, resource_id: str) -> list[HeldInstance]:
        with self._database.read() as connection:
            return holding.under(connection, level, resource_id)
