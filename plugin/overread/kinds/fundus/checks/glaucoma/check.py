"""The `glaucoma` check: whether to refer a person for glaucoma."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from overread.core.checklist import (
    Checklist,
    Flagged,
    NotApplicable,
    NotChecked,
    Passed,
    rule,
    worst,
)
from overread.core.inference.manifest import Manifest, ModelError
from overread.core.kind import Case, Context
from overread.core.report import CheckResult
from overread.kinds.fundus.case import Eye, ScreeningVisit
from overread.kinds.fundus.checks.glaucoma import cups
from overread.kinds.fundus.checks.glaucoma.calibration import CameraCalibration
from overread.kinds.fundus.checks.glaucoma.scoring import (
    CHECK,
    NETWORK,
    SPARSE_PCA,
    beside_fellow,
    is_near_limit,
    shifted,
)
from overread.kinds.fundus.checks.quality.faults import is_gradable
from overread.kinds.fundus.checks.wording import not_gradable, referral

_LESSER_SHOT_LOGITS = 1.0
"""How much more glaucomatous a lesser photograph of an eye must look before it counts."""


@dataclass(frozen=True, slots=True)
class EyeScore:
    eye: Eye
    score: float
    threshold: float
    manifest: Manifest
    highest: float
    """Of its photographs' own scores."""
    needs_second_shot: bool = False


@dataclass(frozen=True, slots=True)
class ScoredVisit:
    visit: ScreeningVisit
    scores: Sequence[EyeScore]
    """Of the gradable eyes, the highest against its threshold first."""
    is_probability: bool


@rule("disc-score", "The optic disc's look")
def disc_score(scored: ScoredVisit) -> Passed | Flagged | NotChecked:
    def verdict(one: EyeScore) -> Passed | Flagged | NotChecked:
        limit = f"under {one.threshold:.3g}"
        if one.needs_second_shot:
            return NotChecked(
                f"The disc of {one.eye.name} scores {one.score:.2f}, which is too near the limit of"
                f" {one.threshold:.3g} for one photograph to clear it.",
                f"take a second photograph of {one.eye.name}",
            )
        if one.score < one.threshold:
            message = f"The disc of {one.eye.name} scores {one.score:.2f}, {limit}."
            return Passed(message, round(one.score, 3), limit)
        what = "looks glaucomatous" if scored.is_probability else "is unlike those of normal eyes"
        return Flagged([referral(one.eye, "suspicious-disc", f"the optic disc {what}")], limit)

    ungraded = [not_gradable(eye) for eye in scored.visit.eyes if not eye.disc]
    return worst([*map(verdict, scored.scores), *ungraded])


@rule("cup-size", "The cup's size")
def cup_size(scored: ScoredVisit) -> Passed | Flagged | NotChecked:
    return cups.size(scored.visit)


@rule("cup-asymmetry", "The cup against the other eye's")
def cup_asymmetry(scored: ScoredVisit) -> Passed | Flagged | NotChecked | NotApplicable:
    return cups.asymmetry(scored.visit)


@rule("cup-growth", "The cup against the first visit's")
def cup_growth(scored: ScoredVisit) -> Passed | Flagged | NotChecked | NotApplicable:
    return cups.growth(scored.visit)


class Glaucoma:
    name = CHECK
    label = "Glaucoma"
    checklist = Checklist(CHECK, (disc_score, cup_size, cup_asymmetry, cup_growth))

    def assess(
        self, cases: Sequence[Case[ScreeningVisit]], context: Context
    ) -> list[CheckResult | None]:
        return [self._result(_scored(case.subject, context)) for case in cases]

    def count_peers(self, cases: Sequence[Case[ScreeningVisit]], context: Context) -> int:
        """Visits' worth of normal eyes: those dismissed, and those that pass unreviewed."""
        patients = [
            one.eye.best.identity.patient_id or f"#{index}"
            for index, case in enumerate(cases)
            for one in _scored(case.subject, context).scores
            if case.review == "dismissed" or (case.review == "open" and one.score < one.threshold)
        ]
        return counted_eyes(patients) // 2

    def _result(self, scored: ScoredVisit) -> CheckResult | None:
        if not scored.scores:
            return self.checklist.run(scored)
        top = scored.scores[0]
        return self.checklist.run(
            scored,
            leads=True,
            score=top.score,
            threshold=top.threshold,
            model=top.manifest.ref,
            measurements={"glaucoma_probability": round(top.score, 4)}
            if scored.is_probability
            else {},
        )


def counted_eyes(patients: Iterable[str]) -> int:
    """From each eye's patient. Repeats of a few patients do not make a population."""
    return sum(min(count, 2) for count in Counter(patients).values())


def _scored(visit: ScreeningVisit, context: Context) -> ScoredVisit:
    is_network = context.settings.fundus.method == "network"
    alone = [_alone(eye, is_network, context) for eye in visit.eyes if eye.disc]
    scores = []
    for one in alone:
        fellow = visit.fellow_of(one.eye)
        # A model whose threshold was set on single eyes is not eased by their fellows.
        if fellow and one.manifest.parameters.get("both_eyes"):
            # A fellow that cannot be graded brings no relief.
            graded = (other.score for other in alone if other.eye is fellow)
            scores.append(_one_of_two(one, next(graded, 1.0)))
        else:
            scores.append(one)
    scores.sort(key=lambda one: one.threshold - one.score)
    return ScoredVisit(visit, scores, is_network)


def _one_of_two(one: EyeScore, fellow_score: float) -> EyeScore:
    """Near the limit it takes two photographs, and the higher score counts."""
    score = float(beside_fellow(one.score, fellow_score))
    if not is_near_limit(score, one.threshold):
        return replace(one, score=score)
    highest = float(beside_fellow(one.highest, fellow_score))
    return replace(one, score=highest, needs_second_shot=one.eye.n_good_shots < 2)


def _alone(eye: Eye, is_network: bool, context: Context) -> EyeScore:
    method = NETWORK if is_network else SPARSE_PCA
    model = method.model_for(eye.best.group, context.models)
    manifest = model.manifest
    if manifest.threshold is None:
        raise ModelError(f"Model {manifest.name} has no threshold.")
    discs = [one.disc for one in eye.photographs if one.disc and is_gradable(one)]
    scores = method.scores(model, discs)
    if stored := context.standing.get(CHECK, {}).get(eye.best.group):
        calibration = CameraCalibration.model_validate(stored)
        scores = shifted(scores, calibration.lift) if calibration.model == manifest.ref else scores
    score = scores[0]
    if is_network:
        # Two people under one patient ID must not hide behind the better photograph.
        score = max([score, *shifted(scores[1:], -_LESSER_SHOT_LOGITS)])
    return EyeScore(eye, float(score), manifest.threshold, manifest, float(scores.max()))
