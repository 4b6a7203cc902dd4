"""A visit: one person's photographs of one day, sorted into eyes, with their earlier visits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from overread.core.kind import Context, Identity, Record
from overread.kinds.fundus.checks.quality.faults import faults, is_gradable
from overread.kinds.fundus.read.header import Side
from overread.kinds.fundus.record import Disc, Photograph

SIDE_NAMES: dict[Side, str] = {"R": "right", "L": "left"}
_VISIT = "visit:"


@dataclass(frozen=True, slots=True)
class Eye:
    side: Side | None
    photographs: tuple[Photograph, ...]
    """The best first."""
    earlier: tuple[Photograph, ...] = ()
    """The same eye on the same camera: one photograph a day, oldest first."""

    @property
    def best(self) -> Photograph:
        return self.photographs[0]

    @property
    def disc(self) -> Disc | None:
        """Of the best photograph, if that can be graded."""
        return self.best.disc if is_gradable(self.best) else None

    @property
    def name(self) -> str:
        """As it stands in the middle of a sentence."""
        return f"the {SIDE_NAMES[self.side]} eye" if self.side else "the eye"

    @property
    def n_failures(self) -> int:
        """Shots of an eye that none shows well."""
        return 0 if self.disc else _n_shots(self.photographs)

    @property
    def n_good_shots(self) -> int:
        return _n_shots(filter(is_gradable, self.photographs))


@dataclass(frozen=True, slots=True)
class ScreeningVisit:
    eyes: tuple[Eye, ...]
    """The most suspect first."""
    photographs: tuple[Photograph, ...]
    """All of them, with failed shots of unknown side that good ones have settled."""

    @property
    def is_of_a_person(self) -> bool:
        """A picture file belongs to nobody, so it has no other eye."""
        return (self.photographs[0].case or "").startswith(_VISIT)

    def fellow_of(self, eye: Eye) -> Eye | None:
        """The eye of the other side."""
        return next(
            (one for one in self.eyes if eye.side and one.side not in (None, eye.side)), None
        )


def visit_of(identity: Identity, source: str) -> str:
    """The case of a photograph. Some cameras give each eye a study of its own."""
    if identity.patient_id and identity.performed_at:
        return f"{_VISIT}{identity.performed_at:%Y%m%d} {identity.patient_id}"
    return f"{_VISIT}{identity.study_instance_uid or source}"


def join(members: Sequence[Record], related: Sequence[Record], context: Context) -> ScreeningVisit:
    """`related` comes oldest first."""
    photographs = [one for one in members if isinstance(one, Photograph)]
    return as_visit(photographs, [one for one in related if isinstance(one, Photograph)])


def as_visit(
    photographs: Sequence[Photograph], others: Sequence[Photograph] = ()
) -> ScreeningVisit:
    """Sorts photographs into eyes. A gradable one of unknown side is an eye by itself."""
    ranked = sorted(photographs, key=_shortcomings)
    by_side: dict[Side | None, list[Photograph]] = {
        side: [one for one in ranked if one.eye == side] for side in SIDE_NAMES
    }
    unknown = [one for one in ranked if one.eye is None]
    failed = [one for one in unknown if not is_gradable(one)]
    lacking = [side for side, some in by_side.items() if not any(map(is_gradable, some))]
    if len(lacking) == 1:
        by_side[lacking[0]] += failed
    elif lacking:
        by_side[None] = failed
    eyes = [
        Eye(side, (*some,), _earlier(some[0], others)) for side, some in by_side.items() if some
    ]
    eyes += [Eye(None, (one,)) for one in unknown if is_gradable(one)]
    return ScreeningVisit(tuple(sorted(eyes, key=_suspicion, reverse=True)), tuple(photographs))


def reliable_ratio(photograph: Photograph) -> float | None:
    """The vertical cup-to-disc ratio, if a finding may rest on it alone."""
    if photograph.disc and photograph.disc.has_clear_cup and is_gradable(photograph):
        return photograph.disc.ratios.vertical_cup_disc_ratio
    return None


def _n_shots(photographs: Iterable[Photograph]) -> int:
    """One that was exported twice counts once."""
    return len({photograph.appearance for photograph in photographs})


def _shortcomings(photograph: Photograph) -> tuple[bool, int, bool, float]:
    disc = photograph.disc
    instability = (disc.instability or 0) if disc else 1
    return not disc, len([*faults(photograph)]), photograph.is_mislabelled, instability


def _suspicion(eye: Eye) -> tuple[bool, float]:
    disc = eye.disc
    return (True, disc.logit) if disc else (False, 0)


def _earlier(photograph: Photograph, others: Iterable[Photograph]) -> tuple[Photograph, ...]:
    def same(one: Photograph) -> tuple[object, ...]:
        return one.identity.patient_id, one.eye, one.camera, one.other_picture

    if not (photograph.camera and photograph.eye):
        return ()
    today = _day(photograph)
    before = [one for one in others if same(one) == same(photograph) and 0 < _day(one) < today]
    return tuple(max(visit, key=_as_yardstick) for _, visit in groupby(before, _day))


def _as_yardstick(photograph: Photograph) -> tuple[float, bool]:
    """Of several shots the largest cup counts, so that one odd outline raises no flag."""
    return reliable_ratio(photograph) or 0, is_gradable(photograph)


def _day(photograph: Photograph) -> int:
    moment = photograph.identity.performed_at
    return moment.toordinal() if moment else 0
