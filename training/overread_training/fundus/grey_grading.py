"""Teaching the grey grader: a larger network learns from the labels, and it learns from that one.

Many eyes are labelled from the clinical record and show nothing. The teacher's scores say how
much a photograph does show, also for GRAPE, whose labels are of no use as it has no normal eye.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from overread.kinds.fundus.measure.picture import (
    GRADED_PX,
    Floats,
    Pixels,
    Window,
    eroded,
    grey_window,
    in_grey,
    lit,
    standardised,
    view,
)
from overread_training.fundus import grading
from overread_training.fundus.augment import Grid, cut_off, log_uniform, rephotographed
from overread_training.fundus.corpus import LabelledPhotograph, Truth, balanced_chances
from overread_training.fundus.fitting import Schedule, fit, forward
from overread_training.fundus.grading import SMOOTHING, Grader, GraderRecipe, Member
from overread_training.fundus.networks import Grey, Teacher

_BATCH = 16
_TEACHER_PX = 144
_TEACHERS_GREY_SHARE = 0.6
"""It sees colour sets in grey this often, so that what Kim's grey set teaches carries over."""
_TEACHERS_SAY = 0.75
"""Against the label's, in what the grey grader learns."""

Outlined = tuple[LabelledPhotograph, Truth]


class Lessons:
    """Random close-ups of labelled eyes, in which neither camera nor framing tells the label."""

    def __init__(self, examples: Sequence[LabelledPhotograph]) -> None:
        self._eyes = [(e, e.truth) for e in examples if e.truth and e.glaucoma is not None]
        groups = [(example.collection, bool(example.glaucoma)) for example, _ in self._eyes]
        self._chances = balanced_chances(groups)
        self._by_group: dict[tuple[str, bool], list[Outlined]] = defaultdict(list)
        for group, eye in zip(groups, self._eyes, strict=True):
            self._by_group[group].append(eye)

    def drawn(self, count: int, rng: Generator) -> list[Outlined]:
        return [self._eyes[int(n)] for n in rng.choice(len(self._eyes), count, p=self._chances)]

    def framed(self, eye: Outlined, rng: Generator, size_px: int) -> Pixels:
        """The close-up, hidden also where that of an eye of the other class would be.

        HYGD's normal discs lie by the field's edge and its glaucomatous ones in the middle, and
        Kim's normal ones are cropped wider. A network would take a dark edge for health.
        """
        example, truth = eye
        disc = grey_window(truth.window)
        x, y = rng.normal((disc.x, disc.y), 0.024 * disc.width)
        grid = Grid.over(Window(x, y, disc.width * log_uniform(rng, 0.85, 1.17)), rng, 20, size_px)
        picture = grid.picture(example)
        others = self._by_group.get((example.collection, not example.glaucoma), [eye])
        other, theirs = others[rng.integers(len(others))]
        shown = lit(picture) & lit(grid.carried(truth.window, theirs.window).picture(other))
        # Or else the eye's own edge would be known by its nasal side and its dark fringe.
        return picture * eroded(shown & shown[:, ::-1], 9)[..., None]

    def close_up(self, eye: Outlined, rng: Generator, size_px: int, grey_share: float) -> Floats:
        picture = self.framed(eye, rng, size_px)
        if rng.random() < 0.6:
            picture = cut_off(picture, rng)
        picture = rephotographed(picture, rng, blur_share=0.3 if eye[0].glaucoma else 0.45)
        if rng.random() < 0.15:
            ceiling = np.percentile(picture[..., 1], rng.uniform(80, 98)) + 1
            picture = (picture * np.float32(max(1, 255 / ceiling))).clip(0, 255).astype(np.uint8)
        if eye[0].collection == "kim-grey" or rng.random() < grey_share:
            red, green, blue = rng.dirichlet([1.5, 5, 0.7])
            picture = in_grey(picture, (red, green, blue))
        return standardised(picture)


def teach_teacher(
    network: Member, examples: Sequence[LabelledPhotograph], schedule: Schedule, checkpoint: Path
) -> None:
    """Fit to the labels of the sets that have both classes."""
    lessons = Lessons(examples)

    def batch_loss(rng: Generator) -> Tensor:
        batch = lessons.drawn(_BATCH, rng)
        pictures = [lessons.close_up(eye, rng, _TEACHER_PX, _TEACHERS_GREY_SHARE) for eye in batch]
        outputs, _ = forward(network, pictures)
        return _loss(outputs, batch, [_label(example) for example, _ in batch])

    fit(network, batch_loss, schedule, checkpoint)


def teach(
    network: Member, examples: Sequence[LabelledPhotograph], schedule: Schedule, checkpoint: Path
) -> None:
    """Fit to the teacher's scores, and to giving two of GRAPE's visits of one eye one score."""
    lessons, visits = Lessons(examples), defaultdict(list)
    for example in examples:
        if example.collection == "grape" and example.truth:
            visits[example.patient, example.side].append((example, example.truth))
    repeated = [some for some in visits.values() if len(some) > 1]

    def batch_loss(rng: Generator) -> Tensor:
        batch = lessons.drawn(_BATCH - 2, rng)
        wanted = [
            _TEACHERS_SAY * expit(example.teachers_logit) + (1 - _TEACHERS_SAY) * _label(example)
            for example, _ in batch
        ]
        one_eye = repeated[rng.integers(len(repeated))]
        batch += [one_eye[int(index)] for index in rng.choice(len(one_eye), 2, replace=False)]
        wanted += [expit(np.mean([example.teachers_logit for example, _ in one_eye]))] * 2
        outputs, _ = forward(network, [lessons.close_up(eye, rng, GRADED_PX, 1) for eye in batch])
        return _loss(outputs, batch, wanted)

    fit(network, batch_loss, schedule, checkpoint)


TEACHER = GraderRecipe(Teacher, 650, teach_teacher)
RECIPE = GraderRecipe(Grey, 1100, teach)


def taught(
    examples: Sequence[LabelledPhotograph], left_out: Sequence[Sequence[str]], work: Path, seed: int
) -> tuple[Member, list[Member]]:
    """The grader to ship, and one for each fold, whose teacher has not seen those sets either."""
    outlined = [(example, example.truth) for example in examples if example.truth]
    pictures = [
        standardised(view(example.pyramid[0], grey_window(truth.window).snapped(), _TEACHER_PX))
        for example, truth in outlined
    ]

    def scored(logits: Floats) -> list[LabelledPhotograph]:
        pairs = zip(outlined, logits.tolist(), strict=True)
        return [replace(example, teachers_logit=logit) for (example, _), logit in pairs]

    folds, opinions = [], []
    for names in left_out:
        logits, _ = Grader([grading.without(names, TEACHER, examples, work, seed)]).graded(pictures)
        folds.append(grading.without(names, RECIPE, scored(logits), work, seed))
        opinions.append(logits)
    return grading.merged(folds, RECIPE, scored(np.mean(opinions, axis=0)), work, seed), folds


def _label(example: LabelledPhotograph) -> float:
    return abs(bool(example.glaucoma) - SMOOTHING)


def _loss(outputs: Tensor, batch: Sequence[Outlined], wanted: Sequence[float]) -> Tensor:
    """On the chance of glaucoma, with the vertical ratio as a side task."""
    ratios = torch.tensor([(truth.vertical_ratio - 0.55) / 0.12 for _, truth in batch])
    return functional.binary_cross_entropy_with_logits(
        outputs[:, 0], torch.tensor(wanted, dtype=torch.float32)
    ) + 0.5 * functional.smooth_l1_loss(outputs[:, 1], ratios)
