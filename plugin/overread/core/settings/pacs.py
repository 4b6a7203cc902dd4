"""For an Orthanc that stands beside a PACS, and fetches from it or routes to it."""

from typing import Annotated, Literal

from pydantic import Field

from overread.core.settings.outputs import AnyCase, KindName, OneOrMore
from overread.core.settings.section import Section


class FetchSource(Section):
    name: str = Field(pattern=r"^[\w.-]+$")
    """In Orthanc's `DicomModalities`, or in `DicomWeb.Servers`."""
    method: Annotated[Literal["c-move", "c-get", "dicomweb"], AnyCase] = "c-move"
    kinds: Annotated[tuple[KindName, ...] | None, OneOrMore] = None
    """By default, all."""
    images: bool = True
    """For an exam with no dose report: radiographs, mammograms and one slice of each CT series."""
    every_minutes: float = Field(default=10, gt=0)
    look_back_days: int = Field(default=60, ge=0, le=3660)
    """A plan has the study date of its CT, which may be weeks old."""
    requests_per_minute: float = Field(default=300, gt=0)
    keep_free_gigabytes: float = Field(default=2, ge=0)
    """With less on the disk, fetching waits."""
    delete_reviewed: bool = False
    undo_minutes: float = Field(default=60, ge=0)
    """How long reviewed copies stay, so that a review can be taken back."""
    delete_after_days: float | None = Field(default=None, ge=0)
    """For copies with no open flag or error."""


class Routing(Section):
    hold: bool | None = None
    """Keep a copy of each instance as it is stored. By default, where Orthanc may forget."""
    hold_minutes: float | None = Field(default=None, gt=0)
    """After a patient's last instance. By default 30, or a few seconds in an archive."""
    hold_megabytes: float = Field(default=4096, gt=0)
