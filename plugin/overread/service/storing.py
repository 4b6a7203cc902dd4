"""Lets the checks give way while a sender is storing a series, since both need the processor."""

import math
import time
from collections import deque
from threading import Event

BURST_INSTANCES, BURST_SECONDS = 5, 0.2
"""So many instances within so long are a burst."""
REST_TIMES = 19
"""In a burst, a thread rests this many times as long as it has worked."""
LONGEST_REST_SECONDS = 2
ALLOWANCE_SECONDS = 20
"""Rests use this up and other time restores it, so endless storing leaves checks half the time."""
WARY_SECONDS = 600
"""No rest for so long after a deletion: Orthanc may be deleting what it has forwarded."""


class Storing:
    """Orthanc's callback tells it of each arrival and deletion, and the workers ask it to rest."""

    def __init__(self, stopping: Event) -> None:
        self._stopping = stopping
        self._arrivals: deque[float] = deque(maxlen=BURST_INSTANCES)
        self._allowance, self._counted_at = float(ALLOWANCE_SECONDS), time.monotonic()
        self._deleted_at = -math.inf

    def note_arrival(self) -> None:
        self._arrivals.append(time.monotonic())

    def note_deletion(self) -> None:
        self._deleted_at = time.monotonic()

    def is_under_way(self) -> bool:
        """Whether there is a burst to give way to."""
        return self._burst_left() > 0 and time.monotonic() - self._deleted_at >= WARY_SECONDS

    def give_way(self, worked_seconds: float) -> None:
        """Rests for as long as that much work calls for, or until the burst ends."""
        if not self.is_under_way():
            return
        begun = time.monotonic()
        allowance = min(self._allowance + begun - self._counted_at, ALLOWANCE_SECONDS)
        until = begun + min(REST_TIMES * worked_seconds, LONGEST_REST_SECONDS, allowance)
        while (rest := min(until - time.monotonic(), self._burst_left())) > 0:
            if self._stopping.wait(rest):
                return
        self._counted_at = time.monotonic()
        self._allowance = allowance - (self._counted_at - begun)

    def _burst_left(self) -> float:
        """Seconds, unless more arrives."""
        arrivals = self._arrivals.copy()
        if len(arrivals) < BURST_INSTANCES:
            return 0
        return arrivals[0] + BURST_SECONDS - time.monotonic()
