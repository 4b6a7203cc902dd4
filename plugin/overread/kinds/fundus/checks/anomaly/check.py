"""The `retina-anomaly` check: does the field or the disc show what unaffected eyes do not?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from overread.core.checklist import Checklist, Flagged, NotChecked, Passed, rule, worst
from overread.core.kind import Case, Context
from overread.core.report import CheckResult, Frozen
from overread.kinds.fundus.case import Eye, ScreeningVisit
from overread.kinds.fundus.checks.quality.faults import has_readable_retina
from overread.kinds.fundus.checks.wording import not_gradable, referral
from overread.kinds.fundus.measure.photograph import FIELD
from overread.kinds.fundus.record import Field, Photograph

CHECK = "retina-anomaly"
MIN_FIELD_DISCS = 3.8
"""A narrower picture does not reach the fovea, which lies 2.5 diameters from the disc."""

_NOT_MEASURED = NotChecked(
    "An earlier release read it, and Orthanc no longer has it.", "send it again"
)


class RetinaLimits(Frozen):
    """What few unaffected eyes reach."""

    blood_discs: float
    spots_discs: float
    patches_discs: float
    swelling_logit: float

    def field_score(self, field: Field) -> float:
        """The changed area over its limit."""
        return max(
            field.blood_discs / self.blood_discs,
            field.spots_discs / self.spots_discs,
            field.patches_discs / self.patches_discs,
        )


class RetinaDetails(Frozen):
    unusual_sources: tuple[str, ...]
    """The photographs whose heat maps explain the flag."""


@dataclass(frozen=True, slots=True)
class JudgedVisit:
    visit: ScreeningVisit
    limits: RetinaLimits

    def has_changes(self, field: Field) -> bool:
        return self.limits.field_score(field) >= 1

    def is_swollen(self, field: Field) -> bool:
        return (
            field.swelling_logit is not None and field.swelling_logit >= self.limits.swelling_logit
        )


def _readable(eye: Eye) -> list[tuple[Photograph, Field]]:
    """Every photograph counts here, since a second one may show another part of the retina."""
    return [
        (photograph, photograph.field)
        for photograph in eye.photographs
        if photograph.field and has_readable_retina(photograph)
    ]


def _of_each_eye(
    judged: JudgedVisit,
    is_unusual: Callable[[Field], bool],
    flagged: Callable[[Eye], Flagged],
    otherwise: Callable[[Eye, list[Field]], Passed | NotChecked],
) -> Passed | Flagged | NotChecked:
    """An eye that cannot be graded may be flagged for what does show, and never passes."""

    def verdict(eye: Eye) -> Passed | Flagged | NotChecked:
        fields = [field for _, field in _readable(eye)]
        if any(map(is_unusual, fields)):
            return flagged(eye)
        if not eye.disc:
            return not_gradable(eye)
        return otherwise(eye, fields) if fields else _NOT_MEASURED

    return worst(map(verdict, judged.visit.eyes))


@rule("retina-changes", "The retina against unaffected ones")
def retina_changes(judged: JudgedVisit) -> Passed | Flagged | NotChecked:
    limit = "a score under 1"

    def flagged(eye: Eye) -> Flagged:
        reason = "the retina shows changes that unaffected eyes do not. The heat map says where"
        return Flagged([referral(eye, "unusual-retina", reason)], limit)

    def otherwise(eye: Eye, fields: list[Field]) -> Passed | NotChecked:
        if max(field.width_discs or 0 for field in fields) < MIN_FIELD_DISCS:
            message = f"The photograph of {eye.name} shows little more than the disc."
            return NotChecked(message, "send the whole field")
        score = round(max(map(judged.limits.field_score, fields)), 2)
        return Passed("No marked change was found. Mild disease is not ruled out.", score, limit)

    return _of_each_eye(judged, judged.has_changes, flagged, otherwise)


@rule("disc-margin", "The disc's margin against unaffected ones")
def disc_margin(judged: JudgedVisit) -> Passed | Flagged | NotChecked:
    reason = "the optic disc is unlike unaffected ones: its margin is indistinct"
    return _of_each_eye(
        judged,
        judged.is_swollen,
        lambda eye: Flagged([referral(eye, "unusual-disc", reason)], None),
        lambda *_: Passed("The disc's margin is like those of unaffected eyes.", None, None),
    )


class RetinaAnomaly:
    name = CHECK
    label = "Other changes"
    checklist = Checklist(CHECK, (retina_changes, disc_margin))
    details_type = RetinaDetails

    def assess(
        self, cases: Sequence[Case[ScreeningVisit]], context: Context
    ) -> list[CheckResult | None]:
        manifest = context.models.named(FIELD).manifest
        limits = RetinaLimits.model_validate(manifest.parameters)
        results = []
        for case in cases:
            judged = JudgedVisit(case.subject, limits)
            readable = [pair for eye in case.subject.eyes for pair in _readable(eye)]
            unusual = (
                p.source for p, f in readable if judged.has_changes(f) or judged.is_swollen(f)
            )
            figures = {
                "score": max((limits.field_score(field) for _, field in readable), default=0),
                "threshold": 1,
                "model": manifest.ref,
                "details": RetinaDetails(unusual_sources=(*unusual,)).model_dump(mode="json"),
            }
            results.append(
                self.checklist.run(judged, (), leads=True, **figures if readable else {})
            )
        return results
