"""How the verdict does on each set when nothing was fitted to it: for eyes, and for people."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from overread.core.checklist import Flagged
from overread.kinds.fundus.case import as_visit
from overread.kinds.fundus.checks.glaucoma import cups
from overread.kinds.fundus.checks.glaucoma.scoring import beside_fellow, is_near_limit, logit
from overread.kinds.fundus.record import Photograph
from overread_training.fundus import figures
from overread_training.fundus.corpus import LabelledPhotograph
from overread_training.fundus.verdict import Flags, Matrix, across_cameras

Measured = Sequence[tuple[LabelledPhotograph, Photograph]]

_MIN_PEOPLE = 50


def labels(measured: Measured) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each eye's glaucoma, set and patient."""
    rows = [(e.glaucoma, e.collection, e.patient) for e, _ in measured]
    glaucoma, sets, patients = map(np.array, zip(*rows, strict=True))
    return glaucoma, sets, patients


def validation(measured: Measured, features: Matrix) -> dict[str, Any]:
    """`features` holds the logits of a grader that has not seen that eye's set."""
    glaucoma, sets, patients = labels(measured)
    by_cup = np.array([isinstance(cups.size(as_visit([one])), Flagged) for _, one in measured])
    eyes, people, rates, repeats = {}, {}, [], []
    for name in dict.fromkeys(sets.tolist()):
        own = sets == name
        fold = across_cameras(features[~own], glaucoma[~own], sets[~own])
        scores = fold.probability(features)
        flagged, ill = ((scores >= fold.threshold) | by_cup)[own], glaucoma[own]
        eyes[name] = {"eyes": int(own.sum())} | figures.screening(
            ill, scores[own], flagged, patients[own].tolist()
        )
        rates.append((figures.auc(ill, scores[own]), flagged[ill].mean(), 1 - flagged[~ill].mean()))
        shots = _shots(measured, own)
        repeats += [
            np.diff(logit(scores[list(pair)]))
            for sides in shots
            for rows in sides
            for pair in combinations(rows, 2)
        ]
        visits = np.array([[rows[0] for rows in sides] for sides in shots if len(sides) == 2])
        if len(visits) >= _MIN_PEOPLE:
            people[name] = _people(scores[visits], fold.threshold, by_cup[visits], glaucoma[visits])
    names = ("mean_auc", "mean_sensitivity", "mean_specificity")
    return dict(zip(names, np.mean(rates, axis=0).round(3).tolist(), strict=True)) | {
        "left_out": eyes,
        "people": people,
        "repeats": {"pairs": len(repeats), "spread": round(float(np.std(repeats) / np.sqrt(2)), 2)},
    }


def _shots(measured: Measured, chosen: Flags) -> list[list[list[int]]]:
    """For each patient, and each eye whose side is known, its rows."""
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in np.flatnonzero(chosen).tolist():
        example, photograph = measured[row]
        if side := example.side or photograph.eye:
            rows[example.patient][side].append(row)
    return [[*sides.values()] for sides in rows.values()]


def _people(scores: Matrix, threshold: float, by_cup: Flags, glaucoma: Flags) -> dict[str, Any]:
    """From a row for each person and a column for each eye."""
    highest = beside_fellow(scores, scores[:, ::-1]).max(axis=1)
    referred = (highest >= threshold) | by_cup.any(axis=1)
    again = is_near_limit(highest, threshold) & ~referred
    ill = glaucoma.any(axis=1)
    return {
        name: {
            "people": int(group.sum()),
            "referred": int(referred[group].sum()),
            "second_photograph": int(again[group].sum()),
        }
        for name, group in (("glaucoma", ill), ("normal", ~ill))
    }
