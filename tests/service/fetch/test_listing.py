"""A PACS that cuts its answer short without a word, which neither real one of the tests does."""

from datetime import date
from fnmatch import fnmatchcase

from hypothesis import given
from hypothesis import strategies as st

from overread.service.fetch.listing import LEAST_CAP, Lister


class SilentlyCapped:
    def __init__(self, studies, cap):
        self.studies, self.cap, self.queries = studies, cap, 0

    def find(self, level, **keys):
        self.queries += 1
        first, _, last = keys.get("StudyTime", "-~").partition("-")
        in_time = (one for one in self.studies if first <= one["StudyTime"] <= last)
        pattern = keys.get("PatientID", "*")
        return [one for one in in_time if fnmatchcase(one["PatientID"], pattern)][: self.cap]


def studies_at(times):
    return [
        {"StudyInstanceUID": f"1.{n}", "PatientID": f"P{n}", "StudyTime": time}
        for n, time in enumerate(times)
    ]


TIMES = st.sampled_from(["0930", "093000", "12", "115959.5", "235959", "000000"]) | st.times().map(
    lambda time: f"{time:%H%M%S}"
)


@given(st.lists(TIMES, min_size=15, max_size=80), st.integers(LEAST_CAP, 30), st.booleans())
def test_every_study_is_found(times, cap, untimed):
    studies = studies_at([""] * len(times) if untimed else times)
    found = Lister(SilentlyCapped(studies, cap)).studies_of(date(2026, 1, 5))
    assert sorted(map(str, found)) == sorted(map(str, studies))


def test_an_answer_shorter_than_an_earlier_one_costs_one_query():
    pacs = SilentlyCapped(studies_at(f"{hour:02}0000" for hour in range(20)), cap=100)
    assert len(Lister(pacs, largest=25).studies_of(date(2026, 1, 5))) == 20
    assert pacs.queries == 1


def test_a_pacs_that_ignores_times_is_not_asked_for_every_minute():
    class Timeless(SilentlyCapped):
        def find(self, level, **keys):
            return super().find(level, PatientID=keys.get("PatientID", "*"))

    pacs = Timeless(studies_at(f"{hour:02}0000" for hour in range(8, 20)), cap=10)
    assert len(Lister(pacs).studies_of(date(2026, 1, 5))) == 12
    assert pacs.queries < 300
