"""The labelled photographs that the shipped models learn from."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from overread.kinds.fundus.measure.picture import (
    CLOSE_UP_DIAMETERS,
    Floats,
    Pixels,
    Window,
    no_larger_than,
    view,
    with_black_surround,
)

TRUTH_PX = 128


@dataclass(frozen=True)
class Truth:
    """Where the disc and cup are: their coverage of each pixel of a close-up."""

    window: Window
    coverage: Floats
    """Rows x columns x (disc, cup), from 0 to 1."""
    confidence: float
    """The network's, for model-labelled outlines; 1 for experts'."""

    @property
    def by_experts(self) -> bool:
        return self.confidence == 1

    @property
    def vertical_ratio(self) -> float:
        """Cup height over disc height."""
        disc, cup = self.coverage.max(axis=1).sum(axis=0)
        return float(cup / disc)

    @property
    def horizontal_ratio(self) -> float:
        """Cup width over disc width."""
        disc, cup = self.coverage.max(axis=0).sum(axis=0)
        return float(cup / disc)


@dataclass(frozen=True)
class LabelledPhotograph:
    """One photograph, kept at several sizes so that any view of it is cheap."""

    name: str
    collection: str
    patient: str
    glaucoma: bool | None
    pyramid: tuple[Pixels, ...]
    truth: Truth | None = None
    side: str | None = None
    """R or L, where it is known."""
    has_other_disease: bool = False
    teachers_logit: float = 0
    """How glaucomatous the larger network finds it, once that has been asked."""


def pyramid(pixels: Pixels) -> tuple[Pixels, ...]:
    """The picture, and copies that each shrink by the square root of two."""
    side = max(pixels.shape)
    return tuple(no_larger_than(pixels, round(side / 2 ** (step / 2))) for step in range(6))


def read_rows(folder: Path) -> list[dict[str, str]]:
    """The rows of the folder's labels.csv."""
    with (folder / "labels.csv").open(newline="", encoding="utf-8-sig") as table:
        return list(csv.DictReader(table))


def load(folder: Path) -> list[LabelledPhotograph]:
    """Every photograph whose terms allow it in shipped weights."""
    rows = [row for row in read_rows(folder) if row["shippable"] != "no"]
    return [load_example(folder, row) for row in (*rows, *_grape_fields(folder))]


def _grape_fields(folder: Path) -> Iterator[dict[str, str]]:
    """GRAPE's whole photographs, named patient_eye_visit. Their discs are among its crops."""
    for file in sorted(folder.glob("grape/fields/*.jpg")):
        patient, eye, _ = file.stem.split("_")
        yield {
            "file": file.relative_to(folder).as_posix(),
            "set": "grape-fields",
            "patient": f"grape-{patient}",
            "eye": {"OD": "R", "OS": "L"}[eye],
            "view": "field",
            "label": "",
            "mask": "",
        }


def load_example(folder: Path, row: dict[str, str]) -> LabelledPhotograph:
    """One row's photograph, with the experts' outlines where it has them."""
    original = np.asarray(cv2.imread(str(folder / row["file"]), cv2.IMREAD_COLOR_RGB))
    pixels = with_black_surround(no_larger_than(original, 224 if row["view"] == "disc" else 640))
    truth = None
    if row["mask"]:
        mask = np.asarray(cv2.imread(str(folder / row["mask"]), cv2.IMREAD_GRAYSCALE))
        truth = _experts_truth(mask, scale=pixels.shape[1] / mask.shape[1])
    return LabelledPhotograph(
        name=row["file"],
        collection=row["set"],
        patient=row["patient"] or row["file"],
        glaucoma={"glaucoma": True, "normal": False}.get(row["label"]),
        pyramid=pyramid(pixels),
        truth=truth,
        side=row.get("eye") or None,
        has_other_disease=row["label"] == "other",
    )


def balanced_chances(groups: Sequence[tuple[str, bool]]) -> np.ndarray:
    """For (collection, glaucoma) pairs: equal classes within each collection.

    The camera then says nothing about the label. A collection counts by the root of its
    smaller class.
    """
    counts = Counter(groups)
    chances = np.array(
        [
            np.sqrt(min(counts[collection, True], counts[collection, False]))
            / counts[collection, glaucoma]
            for collection, glaucoma in groups
        ]
    )
    return np.asarray(chances / chances.sum())


def _experts_truth(mask: Pixels, scale: float) -> Truth:
    rows, columns = np.nonzero(mask)
    width = CLOSE_UP_DIAMETERS * 2 * np.sqrt(rows.size / np.pi)
    window = Window(float(columns.mean()), float(rows.mean()), width).snapped()
    planes = np.stack([mask >= 1, mask == 2], axis=2).astype(np.uint8) * np.uint8(255)
    return Truth(
        Window(window.x * scale, window.y * scale, window.width * scale),
        np.asarray(view(planes, window, TRUTH_PX) / 255, np.float32),
        confidence=1,
    )
