from types import SimpleNamespace

import pytest

from overread.service import storing


class Sender:
    """A clock that moves only in waits and work, with 100 instances a second while it sends."""

    def __init__(self, monkeypatch):
        self.now, self.sends_until = 1000.0, 0
        monkeypatch.setattr(storing, "time", SimpleNamespace(monotonic=lambda: self.now))
        self.storing = storing.Storing(self)

    def send(self, seconds):
        self.sends_until = self.now + seconds
        self.wait(0.1)

    def wait(self, seconds):
        for _ in range(max(round(seconds * 100), 1)):
            self.now += 0.01
            if self.now < self.sends_until:
                self.storing.note_arrival()

    def rest_after(self, worked_seconds):
        begun = self.now
        self.storing.give_way(worked_seconds)
        return self.now - begun


@pytest.fixture
def sender(monkeypatch):
    return Sender(monkeypatch)


def test_a_plan_with_its_structures_and_dose_is_no_burst(sender):
    for _ in range(3):
        sender.storing.note_arrival()
    assert sender.rest_after(1) == 0


def test_a_burst_is_under_way_until_it_ends_or_orthanc_deletes(sender):
    sender.send(0.5)
    assert sender.storing.is_under_way()
    sender.wait(1)
    assert not sender.storing.is_under_way()
    sender.send(60)
    sender.storing.note_deletion()
    assert not sender.storing.is_under_way()


@pytest.mark.parametrize(("worked", "rest"), [(0.01, 0.19), (0.05, 0.95), (5, 2)])
def test_in_a_burst_the_rest_follows_the_work_up_to_a_limit(sender, worked, rest):
    sender.send(60)
    assert sender.rest_after(worked) == pytest.approx(rest, abs=0.02)


def test_the_rest_ends_with_the_burst(sender):
    sender.send(0.5)
    assert 0.4 < sender.rest_after(1) < 0.6
    assert sender.rest_after(1) == 0


def test_endless_storing_leaves_the_checks_half_of_the_time(sender):
    sender.send(10_000)
    rested = 0
    for _ in range(3000):
        sender.wait(0.1)
        rested += sender.rest_after(0.1)
    assert rested == pytest.approx(300 + storing.ALLOWANCE_SECONDS, rel=0.02)


def test_nothing_waits_in_an_orthanc_that_deletes(sender):
    sender.storing.note_deletion()
    sender.send(10_000)
    assert sender.rest_after(1) == 0
    sender.wait(storing.WARY_SECONDS)
    assert sender.rest_after(1) > 0
