"""Chooses, of one study, only what Overread checks: with a plan, its structures, dose and CT."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property

from pydicom import uid

from overread.core import dicom
from overread.core.settings.pacs import FetchSource
from overread.kinds.registry import SAMPLED, claimants
from overread.service.fetch.pacs import INSTANCE, SERIES, STUDY, Answer, Pacs, size_of
from overread.service.fetch.series import SeriesCopier
from overread.service.node import Node
from overread.service.orthanc.archive import MissingError
from overread.store import derived
from overread.store.fetching import FetchedStudy

USUAL_CLASSES = {
    "RTSTRUCT": uid.RTStructureSetStorage,
    "RTDOSE": uid.RTDoseStorage,
    "REG": uid.SpatialRegistrationStorage,
    "RTPLAN": uid.RTPlanStorage,
    "SR": uid.XRayRadiationDoseSRStorage,
    "PT": uid.PositronEmissionTomographyImageStorage,
    "NM": uid.NuclearMedicineImageStorage,
    "OP": uid.OphthalmicPhotography8BitImageStorage,
    "XC": uid.VLPhotographicImageStorage,
    "OT": uid.SecondaryCaptureImageStorage,
    "CT": uid.CTImageStorage,
    "CR": uid.ComputedRadiographyImageStorage,
    "DX": uid.DigitalXRayImageStorageForPresentation,
    "MG": uid.DigitalMammographyXRayImageStorageForPresentation,
}
"""By modality, in the order of retrieval: a plan comes when what it needs is there, and images when
it is known that there is no dose report."""
MOST_DOSE_SCREENS = 4
"""A CT series of no more instances may be a dose screen."""
_WITH_A_PLAN = {"RTSTRUCT", "RTDOSE", "REG"}
_PROJECTIONS = {"CR", "DX", "MG"}
_FLUOROSCOPY = {"XA", "RF"}
"""Some list a study under its images' modality alone, although it has a dose report."""
_XRAY_REPORTS = {uid.XRayRadiationDoseSRStorage, uid.EnhancedXRayRadiationDoseSRStorage}
_HAS_REPORT = "dose report"
"""Noted among a study's series."""


def may_hold_something(study: Answer, source: FetchSource) -> bool:
    """False if the PACS says what a study holds, and none of it can be ours."""
    ours = set(_our_modalities(source.kinds))
    return _may_have(study, ours | _FLUOROSCOPY if "SR" in ours else ours)


def retrieve_study(pacs: Pacs, node: Node, source: FetchSource, study: FetchedStudy) -> None:
    """Notes in `study` what it has done, also if it then fails."""
    was_seen, before = bool(study.series), study.instances
    Retriever(pacs, node, source, study).retrieve()
    if was_seen and study.instances > before:
        # What came late is checked with the rest, whose copies may have been deleted since.
        study.series.clear()
        Retriever(pacs, node, source, study).retrieve()


class Retriever:
    """For one look at one study."""

    def __init__(self, pacs: Pacs, node: Node, source: FetchSource, study: FetchedStudy) -> None:
        assert study.uid
        self._pacs, self._node, self._source = pacs, node, source
        self._study, self._uid = study, study.uid
        self._copier = SeriesCopier(pacs, node, study)
        self._listed: dict[str, list[Answer]] = {}

    def retrieve(self) -> None:
        listed = self._series_of(self._uid)
        present = {series["Modality"] for series in listed}
        ours = [one for one in _our_modalities(self._source.kinds) if one in present]
        if "RTPLAN" in ours and "RTDOSE" not in ours:
            self._doses_of_other_studies()
        elif "RTPLAN" not in ours and _WITH_A_PLAN.intersection(ours) and not self._has_plan():
            ours = [one for one in ours if one not in _WITH_A_PLAN]
        for modality in ours:
            for series in self._series_of(self._uid, modality):
                self._take(self._uid, series)
        if self._copier.failure:
            raise self._copier.failure

    def _take(self, study_uid: str, series: Answer) -> None:
        modality = series["Modality"]
        if modality == "CT":
            self._take_ct(study_uid, series)
        elif modality not in _PROJECTIONS or self._needs_images():
            self._copy_ours(study_uid, series)
        if modality == "RTSTRUCT":
            self._outlined_images(study_uid, series)
        elif modality == "RTPLAN":
            self._planned_structures(series)
        elif modality == "SR" and self._has_xray_report(series):
            self._study.series[_HAS_REPORT] = 1

    def _take_ct(self, study_uid: str, series: Answer) -> None:
        with self._node.database.read() as connection:
            is_awaited = derived.watching(connection, [series[SERIES]], ())
        if is_awaited:  # By a plan that reached the PACS before it.
            self._copy_all(study_uid, series)
            return
        if 0 < size_of(series) <= MOST_DOSE_SCREENS:
            self._copy_ours(study_uid, series)
        if self._needs_images():
            self._copier.copy_one(study_uid, series)

    def _needs_images(self) -> bool:
        return self._source.images and _HAS_REPORT not in self._study.series

    def _has_xray_report(self, series: Answer) -> bool:
        """By what has arrived, since not every PACS states classes."""
        here = self._copier.here(self._uid, series[SERIES])
        classes = map(self._node.archive.sop_class, here.instances if here else ())
        return not _XRAY_REPORTS.isdisjoint(classes)

    def _outlined_images(self, own_uid: str, structures: Answer) -> None:
        for named, uid_wanted in {
            one for file in self._files(structures) for one in _outlined(file)
        }:
            # Some name a study that the images are not in.
            found = (
                (study_uid, series)
                for study_uid in self._studies_to_search([own_uid, named], "CT")
                for series in self._series_of(study_uid)
                if series[SERIES] == uid_wanted
            )
            if images := next(found, None):
                self._copy_all(*images)

    def _planned_structures(self, plans: Answer) -> None:
        """A boost is often filed apart from the structures that it shares with the first plan."""
        named = {one for file in self._files(plans) for one in _structure_sets(file)}
        missing = {one for one in named if not self._node.archive.lookup(one, "instance")}
        for study_uid in self._studies_to_search([], "RTSTRUCT") if missing else ():
            for series in self._series_of(study_uid, "RTSTRUCT"):
                listed = {one[INSTANCE] for one in self._copier.instances(study_uid, series)}
                if not listed or listed & missing:
                    self._take(study_uid, series)

    def _doses_of_other_studies(self) -> None:
        """A study with a plan of its own has that plan's doses."""
        for study_uid in self._studies_to_search([], "RTDOSE"):
            if not self._series_of(study_uid, "RTPLAN"):
                for series in self._series_of(study_uid, "RTDOSE"):
                    self._take(study_uid, series)

    def _studies_to_search(self, likely: Iterable[str], modality: str) -> Iterator[str]:
        """Those, and only then the patient's other studies that may have this modality."""
        yield from filter(None, likely)
        for other in self._patients_studies:
            if other[STUDY] != self._uid and _may_have(other, {modality}):
                yield other[STUDY]

    def _series_of(self, study_uid: str, modality: str | None = None) -> list[Answer]:
        if study_uid not in self._listed:
            self._listed[study_uid] = self._pacs.find("Series", StudyInstanceUID=study_uid)
        return [one for one in self._listed[study_uid] if modality in (None, one["Modality"])]

    @cached_property
    def _patients_studies(self) -> list[Answer]:
        found = self._pacs.find("Study", PatientID=self._patient_id) if self._patient_id else ()
        return [one for one in found if one["PatientID"] == self._patient_id]

    @cached_property
    def _patient_id(self) -> str | None:
        """None for one that a query would take as a pattern, and so match other patients."""
        found = self._pacs.find("Study", StudyInstanceUID=self._uid)
        return next((i for one in found if set(i := one["PatientID"]).isdisjoint("*?\\")), None)

    def _has_plan(self) -> bool:
        """Whether Orthanc has a plan of its patient."""
        if not self._patient_id:
            return False
        query = {"Level": "Series", "Query": {"PatientID": self._patient_id, "Modality": "RTPLAN"}}
        found = self._node.archive.orthanc.post("/tools/find", json.dumps(query).encode())
        return bool(json.loads(found))

    def _copy_all(self, study_uid: str, series: Answer) -> None:
        self._copier.copy(study_uid, series, "all", lambda _: True)

    def _copy_ours(self, study_uid: str, series: Answer) -> None:
        kinds, modality = self._source.kinds, series["Modality"]

        def is_wanted(instance: Answer) -> bool:
            if sop_class := instance["SOPClassUID"]:
                return sop_class not in SAMPLED and _is_ours(kinds, sop_class, modality)
            return modality != "CT"

        self._copier.copy(study_uid, series, str(kinds), is_wanted)

    def _files(self, series: Answer) -> Iterator[dicom.Item]:
        here = self._node.archive.series_named(series[SERIES], None)
        for instance_id in here.instances if here else ():
            with suppress(MissingError, ValueError):  # Its own report says what is wrong with it.
                yield dicom.parse(self._node.archive.file(instance_id))


@cache
def _our_modalities(kinds: Sequence[str] | None) -> list[str]:
    return [name for name, usual in USUAL_CLASSES.items() if _is_ours(kinds, usual)]


def _is_ours(kinds: Sequence[str] | None, sop_class: str, modality: str | None = None) -> bool:
    return any(kinds is None or kind.name in kinds for kind in claimants(sop_class, modality))


def _may_have(study: Answer, modalities: set[str]) -> bool:
    stated = set(study["ModalitiesInStudy"].split("\\")) - {""}
    return not stated or not stated.isdisjoint(modalities)


def _structure_sets(plan: dicom.Item) -> set[str]:
    with suppress(ValueError):
        named = plan.items("ReferencedStructureSetSequence")
        return {found for one in named if (found := one.text("ReferencedSOPInstanceUID"))}
    return set()


def _outlined(structure_set: dicom.Item) -> set[tuple[str, str]]:
    """The UIDs of each study and series."""
    with suppress(ValueError):
        return {
            (study.text("ReferencedSOPInstanceUID") or "", series_uid)
            for frame in structure_set.items("ReferencedFrameOfReferenceSequence")
            for study in frame.items("RTReferencedStudySequence")
            for series in study.items("RTReferencedSeriesSequence")
            if (series_uid := series.text(SERIES))
        }
    return set()
