"""What blur, darkness and framing do to the verdicts on real eyes.

python -m benchmarks.fundus_robustness [SET...]
"""

import sys
from collections import Counter

import cv2
import numpy as np

from benchmarks.common import CORPUS
from overread.core.inference.catalog import Catalog
from overread.core.kind import Context
from overread.core.settings import Settings
from overread.kinds.fundus.measure.photograph import measured
from overread.kinds.fundus.measure.picture import Window, view
from overread.kinds.fundus.read.decoding import Frame
from overread.kinds.fundus.record import Photograph
from overread.pipeline.files import assess_readings
from overread.pipeline.read import Reading
from overread_training.fundus.corpus import read_rows
from tests.kinds.fundus.eyes import with_nasal_edge

FOLDER = CORPUS / "fundus"
N_EYES = 100
RATIO = "vertical_cup_disc_ratio"


def checked(pixels, context):
    blank = Photograph(source="eye", case="eye")
    photograph = measured(blank, Frame(pixels, *pixels.shape[1::-1]), context)
    return next(assess_readings([Reading("fundus", photograph)], context))


def changed(pixels, report):
    diameter_px = report.measurements["disc_diameter_px"]
    for percent in (1, 2, 3, 5):
        blurred = cv2.GaussianBlur(pixels, (0, 0), diameter_px * percent / 100)
        yield f"Blurred by {percent}% of the disc's width", blurred
    veil = pixels[pixels[..., 0] > 20].mean(axis=0)
    yield (
        "Veiled by 70% haze",
        np.where(pixels[..., :1] > 20, 0.3 * pixels + 0.7 * veil, 0).astype(np.uint8),
    )
    for percent in (50, 25):
        yield f"Darkened to {percent}%", np.rint(pixels * (percent / 100)).astype(np.uint8)
    x, y = np.mean(report.details["photograph"]["disc_outline"], axis=0) * pixels.shape[1::-1]
    for diameters in (4, 1.5):
        window = Window(x, y, diameters * diameter_px).snapped()
        yield f"Cropped to {diameters} disc widths", view(pixels, window, round(window.width))
    yield "The field's edge beside the disc", with_nasal_edge(pixels, x, y, diameter_px)
    yield "Squeezed to 70% of its width", cv2.resize(pixels, None, fx=0.7, fy=1)


def table(sets, label, status, context):
    rows = [row for row in read_rows(FOLDER) if row["set"] in sets and row["label"] == label]
    outcomes, shifts, n_eyes = {}, {}, 0
    for index in np.random.default_rng(0).permutation(len(rows)):
        pixels = cv2.imread(str(FOLDER / rows[index]["file"]), cv2.IMREAD_COLOR_RGB)
        before = checked(pixels, context)
        if before.checks[1].status != status:
            continue
        for name, picture in changed(pixels, before):
            after = checked(picture, context)
            outcomes.setdefault(name, Counter())[after.checks[1].status] += 1
            shift = after.measurements.get(RATIO, np.nan) - before.measurements[RATIO]
            shifts.setdefault(name, []).append(abs(shift))
        if (n_eyes := n_eyes + 1) == N_EYES:
            break
    print(f"\n{n_eyes} eyes labelled {label} that are {status} as they are\n")
    print("| Change | Passed | Refused | Flagged for glaucoma | Mean shift of the ratio |")
    print("|---|---|---|---|---|")
    for name, count in outcomes.items():
        shift = f"{np.nanmean(shifts[name]):.3f}" if count["passed"] + count["flagged"] else ""
        counts = (count[outcome] for outcome in ("passed", "not-checked", "flagged"))
        print("|", " | ".join(map(str, (name, *counts, shift))), "|")


def main(sets):
    context = Context(Settings(), Catalog())
    table(sets, "normal", "passed", context)
    table(sets, "glaucoma", "flagged", context)


if __name__ == "__main__":
    main(sys.argv[1:] or ["refuge"])
