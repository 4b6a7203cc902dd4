"""Teaching the field network from unaffected eyes, on which changes are painted."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from overread.kinds.fundus.checks.anomaly.check import MIN_FIELD_DISCS, RetinaLimits
from overread.kinds.fundus.checks.quality.faults import is_gradable
from overread.kinds.fundus.measure.field import (
    CELL_PX,
    CHANGE_NAMES,
    DISC_PX,
    MAP_NAMES,
    local_contrast,
)
from overread.kinds.fundus.measure.picture import (
    CLOSE_UP_DIAMETERS,
    Floats,
    Pixels,
    Window,
    halved,
    lit,
)
from overread.kinds.fundus.record import Photograph
from overread_training.fundus.augment import Grid, log_uniform, rephotographed, with_flare
from overread_training.fundus.corpus import LabelledPhotograph, Truth
from overread_training.fundus.fitting import Schedule, fit, forward
from overread_training.fundus.lesions import with_harmless_marks, with_lesions, with_swollen_disc
from overread_training.fundus.lookalikes import lookalike

_STEPS, _RATE, _BATCH = 12_000, 4e-3, 12
_N_LESSONS = 28_000
"""Painting a view takes four times as long as learning from it, so each is kept: 4 GB in all."""
_VIEW_PX = 208
_LOSS_WEIGHTS = (14.0, 9.0, 5.0, 0.5, 2.0, 0.12, 0.1)
"""In the order of `MAP_NAMES`."""
_UNKNOWN = -1.0
_USUAL_SHARES = {"blood_discs": 0.985, "spots_discs": 0.99, "patches_discs": 0.975}
"""Of unaffected eyes, under each limit. Bright spots are most often harmless drusen."""
_MARGIN = 1.1
"""On each limit, as unaffected eyes score a little higher on cameras that are new."""
_SWELLING_LOGIT = -5
"""Above every unaffected eye, and far under the painted swellings, as real ones may be milder."""


def _layer(before: int, width: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(before, width, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU())


class FieldNetwork(nn.Module):
    """The logits of `MAP_NAMES`, a cell for each 8 pixels. Plain convolutions are the cheapest."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _layer(3, 16, 2), _layer(16, 32, 2), _layer(32, 32), _layer(32, 48, 2), _layer(48, 48)
        )
        self.halve = _layer(48, 64, 2)
        self.context = nn.ModuleList(_layer(64, 64, 1, dilation) for dilation in (1, 2, 3))
        self.maps = nn.Sequential(
            nn.Conv2d(48 + 64, 48, 1), nn.ReLU(), nn.Conv2d(48, len(MAP_NAMES), 1)
        )

    def forward(self, pictures: Tensor) -> tuple[Tensor]:
        fine = self.fine(pictures)
        coarse = self.halve(fine)
        for layer in self.context:
            coarse = coarse + layer(coarse)
        return (self.maps(torch.cat([fine, functional.interpolate(coarse, scale_factor=2.0)], 1)),)


def taught(examples: Sequence[LabelledPhotograph], work: Path, seed: int) -> FieldNetwork:
    torch.manual_seed(seed)
    network = FieldNetwork()
    teach(network, examples, Schedule(_STEPS, _RATE, seed), work / "field.pt")
    return network


def teach(
    network: FieldNetwork,
    examples: Sequence[LabelledPhotograph],
    schedule: Schedule,
    checkpoint: Path,
) -> None:
    """Fit to colour photographs of eyes with no disease but glaucoma."""
    eyes = [(example, example.truth) for example in examples if example.truth]
    counts = Counter(example.collection for example, _ in eyes)
    chances = np.array([counts[e.collection] ** -0.6 * _diameters(e, t) ** 2 for e, t in eyes])

    @cache
    def numbered_lesson(number: int) -> tuple[Pixels, Floats]:
        rng = np.random.default_rng([schedule.seed, 0, number])
        if number % _BATCH == 0:
            return _no_retina(rng)
        return lesson(*eyes[rng.choice(len(eyes), p=chances / chances.sum())], rng)

    def batch_loss(rng: Generator) -> Tensor:
        views = [numbered_lesson(number) for number in rng.integers(_N_LESSONS, size=_BATCH)]
        (logits,) = forward(network, [local_contrast(picture) for picture, _ in views])
        wanted = torch.from_numpy(np.stack([maps for _, maps in views]))
        known = (wanted != _UNKNOWN).float()
        losses = functional.binary_cross_entropy_with_logits(
            logits, wanted, known, reduction="none"
        )
        each = losses.sum((0, 2, 3)) / known.sum((0, 2, 3)).clamp(min=100)
        return each @ torch.tensor(_LOSS_WEIGHTS)

    fit(network, batch_loss, schedule, checkpoint)


def is_held_out(example: LabelledPhotograph) -> bool:
    """A fifth of the patients set the limits, and teach nothing."""
    return crc32(example.patient.encode()) % 5 == 0


def limits(held_out: Sequence[Photograph]) -> tuple[RetinaLimits, int]:
    """What few of the gradable whole fields reach, and how many of those there are."""
    fields = [
        one.field
        for one in held_out
        if one.field and is_gradable(one) and (one.field.width_discs or 0) >= MIN_FIELD_DISCS
    ]
    areas = {
        name: round(_MARGIN * float(np.quantile([getattr(one, name) for one in fields], share)), 3)
        for name, share in _USUAL_SHARES.items()
    }
    return RetinaLimits(**areas, swelling_logit=_SWELLING_LOGIT), len(fields)


def _diameters(example: LabelledPhotograph, truth: Truth) -> float:
    """How many discs fit across the picture."""
    return CLOSE_UP_DIAMETERS * int(min(example.pyramid[0].shape[:2])) / truth.window.width


def lesson(example: LabelledPhotograph, truth: Truth, rng: Generator) -> tuple[Pixels, Floats]:
    """A random view of the eye, perhaps with painted changes, and the maps that it should give."""
    disc_px = truth.window.width / CLOSE_UP_DIAMETERS
    width = disc_px * _VIEW_PX / DISC_PX * log_uniform(rng, 0.8, 1.3)
    size = np.array(example.pyramid[0].shape[1::-1])
    if rng.random() < 0.3 or size.max() < width:
        x, y = rng.normal((truth.window.x, truth.window.y), 0.15 * width)
    else:
        x, y = size * rng.uniform(0.2, 0.8, 2)
    grid = Grid.over(Window(x, y, width), rng, 15, _VIEW_PX)
    picture, disc = grid.picture(example), np.array(grid.coverage(truth)[..., 0])
    has_disc = disc.sum() > 0.6 * np.pi * (disc_px / grid.step_px / 2) ** 2
    swollen = has_disc and rng.random() < 0.18
    if swollen:
        picture = with_swollen_disc(picture, disc, rng)
    picture, changes = with_lesions(picture, disc, rng)
    if rng.random() < 0.08:
        picture = with_flare(picture, rng)
    picture = rephotographed(with_harmless_marks(picture, rng), rng, blur_share=0.05)

    field, on_disc = _cells(lit(picture).astype(np.float32)) > 0.5, _cells(disc)
    blood, spots, patches = (_touched(changes[name]) for name in CHANGE_NAMES)
    for small in (blood, spots):
        small[(patches != 0) & (small == 0)] = _UNKNOWN
    near_disc = cv2.dilate(on_disc, np.ones((5, 5), np.uint8)) > 0.5
    if swollen:
        blood[near_disc] = spots[near_disc] = patches[near_disc] = _UNKNOWN
    right_eye = np.full_like(on_disc, _UNKNOWN)
    if has_disc and (side := _side(example, truth)):
        right_eye[near_disc] = (side == "R") != grid.is_mirrored
    swelling = np.where(on_disc > 0.5, float(swollen), _UNKNOWN)
    maps = np.stack([blood, spots, patches, swelling, on_disc, right_eye, np.ones_like(on_disc)])
    if rng.random() < 0.04:
        # A retina behind a cataract is a retina still, though nothing else can be told of it.
        picture = _clouded(picture, rng)
        maps[:-1] = _UNKNOWN
    return picture, np.where(field, maps, _UNKNOWN).astype(np.float32)


def _side(example: LabelledPhotograph, truth: Truth) -> str | None:
    """As labelled, or else by a disc far off the middle of a field that is centred on the fovea."""
    offset = (truth.window.x - example.pyramid[0].shape[1] / 2) / truth.window.width
    return example.side or (None if abs(offset) < 0.45 else "R" if offset > 0 else "L")


def _clouded(picture: Pixels, rng: Generator) -> Pixels:
    field = lit(picture)[..., None]
    filled = np.where(
        field, picture, np.array(cv2.mean(picture, field.view(np.uint8))[:3], np.uint8)
    )
    blurred = np.asarray(
        cv2.GaussianBlur(filled, (0, 0), log_uniform(rng, 2, 10)) * field, np.uint8
    )
    return rephotographed(with_harmless_marks(with_flare(blurred, rng), rng), rng)


def _no_retina(rng: Generator) -> tuple[Pixels, Floats]:
    picture = rephotographed(lookalike(rng, _VIEW_PX), rng, blur_share=0.2)
    field = _cells(lit(picture).astype(np.float32)) > 0.5
    maps = np.full((len(MAP_NAMES), *field.shape), _UNKNOWN, np.float32)
    for name in ("disc", "retina"):
        maps[MAP_NAMES.index(name)][field] = 0
    return picture, maps


def _touched(cover: Floats) -> Floats:
    """1 for the cells that a change lies in, and unknown for those that it only grazes."""
    cells = len(cover) // CELL_PX
    strongest = cover.reshape(cells, CELL_PX, cells, CELL_PX).max(axis=(1, 3))
    return np.where(strongest > 0.4, 1, np.where(strongest > 0.12, _UNKNOWN, 0)).astype(np.float32)


def _cells(plane: Floats) -> Floats:
    return np.asarray(halved(plane, CELL_PX))
