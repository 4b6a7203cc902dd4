"""Lists a day's studies whole, though the PACS may cap its answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from string import ascii_letters, digits

from overread.service.fetch.pacs import STUDY, Answer, Pacs, PacsError

LEAST_CAP = 10
"""No PACS is supposed to stop, without a word, at fewer answers than this."""
NEARLY = 0.9
"""A cap is not exact: Orthanc's DICOMweb plugin gives one answer more or less."""
NARROWEST_SECONDS = 60
LONGEST_PREFIX = 24
_LAST_SECOND = 24 * 3600 - 1
_PUNCTUATION = "-_./"


@dataclass(frozen=True, slots=True)
class QueryWindow:
    """Part of a day's studies."""

    first: int = 0
    last: int = _LAST_SECOND
    """Seconds of the day."""
    patient_id: str = "*"

    def keys(self) -> dict[str, str]:
        keys = {} if self.patient_id == "*" else {"PatientID": self.patient_id}
        if (self.first, self.last) != (0, _LAST_SECOND):
            # Some compare times as text, where 0930 comes before 093000.
            first = _clock(self.first).removesuffix("00").removesuffix("00")
            keys["StudyTime"] = f"{first}-{_clock(self.last)}.999999"
        return keys

    def has_time(self, time: str) -> bool:
        """Whether a study's time is stated, and in its minutes."""
        minute = time.replace(":", "").ljust(4, "0")[:4]
        return bool(time) and _clock(self.first)[:4] <= minute <= _clock(self.last)[:4]

    def halves(self) -> list["QueryWindow"]:
        middle = (self.first + self.last) // 2
        return [replace(self, last=middle), replace(self, first=middle + 1)]

    def by_patient(self) -> list["QueryWindow"]:
        prefix = self.patient_id.removesuffix("*")
        if prefix == self.patient_id or len(prefix) >= LONGEST_PREFIX:
            return []
        patterns = [f"{prefix}{sign}*" for sign in digits + ascii_letters]
        if prefix:  # Orthanc takes a leading underscore for nothing, and would match everyone.
            patterns += [prefix, *(f"{prefix}{sign}*" for sign in _PUNCTUATION)]
        return [replace(self, patient_id=pattern) for pattern in patterns]


class Lister:
    def __init__(self, pacs: Pacs, largest: int = 0) -> None:
        self._pacs = pacs
        self.largest = largest
        """The most answers that the PACS has given at once. Clearly fewer are complete."""
        self.doubt: str | None = None
        """Why some studies may be missing from what was listed."""

    def studies_of(self, day: date) -> list[Answer]:
        return list(self._within(f"{day:%Y%m%d}", QueryWindow()).values())

    def _within(self, day: str, window: QueryWindow) -> dict[str, Answer]:
        refusal = None
        try:
            answers = self._pacs.find("Study", StudyDate=day, **window.keys())
        except PacsError as error:
            self._pacs.require_answer()
            answers, refusal = [], error
        found = {one[STUDY]: one for one in answers}
        self.largest = max(self.largest, len(answers))
        if not refusal and len(answers) < max(NEARLY * self.largest, LEAST_CAP):
            return found
        if not (parts := _parts(window, answers)) and refusal:
            raise refusal
        again = {uid: one for part in parts for uid, one in self._within(day, part).items()}
        if parts and found and not again:
            self.doubt = "it caps its answers, and finds nothing for a narrower query"
        return found | again


def _parts(window: QueryWindow, answers: Sequence[Answer]) -> list[QueryWindow]:
    """By time while that can tell the studies apart, and then by the start of the Patient ID."""
    # An answer from outside the window shows a PACS that ignores times.
    times_tell = all(window.has_time(one["StudyTime"]) for one in answers)
    is_wide = window.last - window.first > NARROWEST_SECONDS
    if is_wide and window.patient_id == "*" and times_tell:
        return window.halves()
    return window.by_patient()


def _clock(second: int) -> str:
    return f"{second // 3600:02}{second // 60 % 60:02}{second % 60:02}"
