"""What a plan's own measurements say of it, under the site's present limits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, TypeVar

from overread.core.settings.qa import Qa
from overread.kinds.plan.checks.qa.measurement import MeasuredRate, Measurement, folded, outcomes
from overread.kinds.plan.record import MODULATED, PlanRecord

DAYS_BEFORE_PLAN = 14
"""A plan's date is that of its last change, which can be its approval after the measurement."""
HISTORY_AFTER = timedelta(days=90)
"""A failure entered this long after its measurement is of a course of treatment that is over."""

AnyMeasurement = TypeVar("AnyMeasurement", bound=Measurement)


@dataclass(frozen=True, slots=True)
class MeasuredVerdict:
    why: Literal["met", "failed", "failed-long-ago", "partly-measured"]
    message: str
    rate: float | None = None
    limit: str | None = None

    @property
    def settles(self) -> bool:
        """Whether it stands in for the prediction."""
        return self.why != "partly-measured"


class PlanBeams:
    """A plan's beams, each under one name however a person or an export spells it."""

    def __init__(self, plan: PlanRecord) -> None:
        beams = {beam.number: beam for group in plan.groups for beam in group.beams}.values()
        uses = Counter(folded(beam.name) for beam in beams)
        named = {b.number: b.name for b in beams if folded(b.name) and uses[folded(b.name)] == 1}
        names = {beam.number: named.get(beam.number) or f"Beam {beam.number}" for beam in beams}
        self.modulated = [
            names[beam.number]
            for beam in beams
            if beam.technique in MODULATED and beam.meterset != 0
        ]
        """Those that a measurement per beam must cover."""
        self._spellings = {
            f"{prefix}{number:0{width}}": name
            for number, name in names.items()
            for prefix in ("", "beam", "field")
            for width in (1, 2)
        }
        # A name outranks another beam's number, as it is what the planning system shows.
        self._spellings |= {folded(name): name for name in names.values()}

    def named(self, text: str | None) -> str | None:
        """The one name of the beam that has this name or number."""
        return self._spellings.get(folded(text))


def under_own_names(given: Sequence[AnyMeasurement], beams: PlanBeams) -> list[AnyMeasurement]:
    """The measurements, with each of the plan's beams spelt in one way."""
    if not any(one.beam for one in given):
        return list(given)
    return [one.model_copy(update={"beam": beams.named(one.beam) or one.beam}) for one in given]


def predates(measurement: Measurement, made: datetime | None) -> bool:
    """Whether it is dated before a plan of that date can have existed."""
    measured = measurement.measured_at
    return bool(made and measured and (made.date() - measured.date()).days > DAYS_BEFORE_PLAN)


def measured_verdict(
    plan: PlanRecord, given: Sequence[Measurement], settings: Qa
) -> MeasuredVerdict | None:
    """Any setup's failure fails it, and only a setup that covers the whole plan passes it."""
    if not given:
        return None
    beams, made = PlanBeams(plan), plan.identity.performed_at
    own, limits = under_own_names(given, beams), settings.tolerances
    judged = [one for one in own if one.criterion in limits]
    if not judged:
        criteria = " and ".join(dict.fromkeys(one.criterion for one in own))
        message = f"It was measured at {criteria} only, and the limits are for {', '.join(limits)}."
        return MeasuredVerdict("partly-measured", message)

    def closest(*results: MeasuredRate) -> Measurement:
        latest = (one for result in results for one in result.latest.values())
        return min(latest, key=lambda one: one.rate - limits[one.criterion])

    def fails(one: Measurement) -> bool:
        return one.rate < limits[one.criterion]

    if failed := [result for result in outcomes(judged) if fails(closest(result))]:
        is_history = all(_is_history(closest(one), made) and not one.promised for one in failed)
        return _worded("failed-long-ago" if is_history else "failed", closest(*failed), limits)
    timely = [one for one in judged if not predates(one, made)]
    if not timely:
        return MeasuredVerdict("partly-measured", "Its measurement is dated before the plan.")
    lacking = [(_beams_lacking(result, timely, beams), result) for result in outcomes(timely)]
    if whole := [result for names, result in lacking if not names]:
        return _worded("met", closest(*whole), limits)
    names = min((names for names, _ in lacking), key=len)
    return MeasuredVerdict("partly-measured", f"These beams have no rate yet: {', '.join(names)}.")


def _beams_lacking(
    result: MeasuredRate, given: Sequence[Measurement], beams: PlanBeams
) -> list[str]:
    if not result.setup.per_beam:
        return []
    measured = {one.beam for one in given if one.setup.key == result.setup.key}
    return [name for name in beams.modulated if name not in measured]


def _is_history(measurement: Measurement, made: datetime | None) -> bool:
    """Only the plan's own date can show that an old date is no slip of the year."""
    if not (made and measurement.measured_at) or predates(measurement, made):
        return False
    entered_at = (measurement.entered_at or datetime.now()).replace(tzinfo=None)
    return entered_at - measurement.measured_at > HISTORY_AFTER


def _worded(
    why: Literal["met", "failed", "failed-long-ago"], one: Measurement, limits: dict[str, float]
) -> MeasuredVerdict:
    tolerance = f"{limits[one.criterion]:g}%"
    message = (
        f"{'Its lowest beam, ' + one.beam + ',' if one.beam else 'It'} measured {one.rate:g}% at"
        f" {one.criterion}, {'which meets' if why == 'met' else 'under'} the tolerance limit of"
        f" {tolerance}."
    )
    return MeasuredVerdict(why, message, one.rate, f"at least {tolerance} at {one.criterion}")
