"""Rebuilds the shipped fundus models: `python -m overread_training.fundus.shipped PHOTOGRAPHS`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from sklearn.decomposition import PCA

from overread.core.inference.catalog import SHIPPED, Catalog, model_folders
from overread.core.inference.manifest import Manifest
from overread.core.kind import Context
from overread.core.settings import Settings
from overread.kinds.fundus import TRAINER
from overread.kinds.fundus.checks.anomaly import check as anomaly
from overread.kinds.fundus.checks.glaucoma.scoring import CHECK, NETWORK, SPARSE_PCA
from overread.kinds.fundus.checks.quality import check as quality
from overread.kinds.fundus.measure import photograph as measuring
from overread.kinds.fundus.measure.field import MAX_SIDE_PX
from overread.kinds.fundus.measure.photograph import (
    FIELD,
    GRADABILITY,
    GRADER,
    GREY_GRADER,
    OUTLINER,
)
from overread.kinds.fundus.measure.picture import (
    CLOSE_UP_DIAMETERS,
    CLOSE_UP_PX,
    GRADED_PX,
    Floats,
    Window,
    grey_close_up,
    standardised,
    view,
)
from overread.kinds.fundus.measure.stability import STABILITY_NAMES
from overread.kinds.fundus.read.decoding import picture_file
from overread.kinds.fundus.record import N_EMBEDDING, RECORD_VERSION, Photograph
from overread_training.common.export import write_model
from overread_training.common.folds import patient_folds
from overread_training.fundus import (
    cards,
    corpus,
    field,
    figures,
    gradability,
    grading,
    grey_grading,
    left_out,
    outlining,
    sparse_pca,
)
from overread_training.fundus.corpus import LabelledPhotograph
from overread_training.fundus.field import FieldNetwork
from overread_training.fundus.grading import RECIPES, Grader, GraderRecipe, Member
from overread_training.fundus.left_out import Measured, labels
from overread_training.fundus.networks import Outliner
from overread_training.fundus.onnx_export import exported, quantised
from overread_training.fundus.verdict import Matrix, across_cameras

COLLECTIONS = ("hygd", "acrima", "papila-small", "drishti-gs", "hrf")
"""Those with both normal and glaucomatous eyes."""
GREY_FOLDS = (("hygd",), ("acrima",), ("papila-small", "drishti-gs", "hrf"))
"""The three small collections are left out together, which saves two runs."""
SEED = 0

Examples = Sequence[LabelledPhotograph]


def main(
    photographs: Annotated[Path, typer.Argument(help="The folder that holds labels.csv.")],
    work: Annotated[Path, typer.Option(help="For checkpoints; a rerun resumes from them.")],
    out: Path = SHIPPED,
    everything: Annotated[
        bool,
        typer.Option(
            help="Also the outliner, the grader and sparse PCA. Site models rest on them."
        ),
    ] = False,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    out.mkdir(parents=True, exist_ok=True)
    examples = corpus.load(photographs)
    if everything:
        write_outliner(outlining.taught(_two_class_colour(examples), work, SEED), out)
    outliner = measuring.outliner(_context(out))
    examples = [outlining.model_labelled(outliner, example) for example in examples]
    unaffected = [e for e in examples if e.collection != "kim-grey" and not e.has_other_disease]
    network = field.taught([e for e in unaffected if not field.is_held_out(e)], work, SEED)
    grey, grey_folds = grey_grading.taught(examples, GREY_FOLDS, work, SEED)
    write_grader(GREY_GRADER, Grader([grey]), examples, out)
    if everything:
        colour = _two_class_colour(examples)
        write_grader(GRADER, _colour_grader(colour, work), colour, out)
    write_field(network, [e for e in unaffected if field.is_held_out(e)], photographs, out)
    measured = measure(examples, photographs, out)
    write_network(measured, left_out_features(measured, grey_folds), out)
    write_gradability([example for example, _ in measured], out)
    if everything:
        write_sparse_pca(measured, out)


def _context(out: Path) -> Context:
    """With the models that have been written so far, and the shipped ones for the rest."""
    return Context(Settings(), Catalog(out if model_folders(out) else None))


def _two_class_colour(examples: Examples) -> Examples:
    """In colour, a set of one class would teach that its camera means glaucoma."""
    return [e for e in examples if e.collection in (*COLLECTIONS, "papila")]


def _colour_grader(examples: Examples, work: Path) -> Grader:
    def member(recipe: GraderRecipe) -> Member:
        folds = [grading.without([name], recipe, examples, work, SEED) for name in COLLECTIONS]
        return grading.merged(folds, recipe, examples, work, SEED)

    return Grader([member(recipe) for recipe in RECIPES])


def write_outliner(network: Outliner, out: Path) -> None:
    graph = exported(network, CLOSE_UP_PX, ["outlines", "retina"], any_size=True)
    write_model(out, quantised(graph), _manifest(OUTLINER), cards.OUTLINER)


def write_grader(name: str, grader: Grader, examples: Examples, out: Path) -> None:
    is_grey = name == GREY_GRADER
    close_ups = [_close_up(e, e.truth.window, is_grey) for e in examples[::4] if e.truth]
    _, features = grader.graded(close_ups)
    pca = PCA(N_EMBEDDING, random_state=SEED).fit(features)
    axes = pca.components_ / np.sqrt(pca.explained_variance_)[:, None]
    grader.brief.load_state_dict(
        {"weight": torch.tensor(axes), "bias": torch.tensor(-axes @ pca.mean_)}
    )
    graph = exported(grader, GRADED_PX, ["logit", "embedding"])
    card = cards.GREY_GRADER if is_grey else cards.GRADER
    write_model(out, quantised(graph), _manifest(name), card)


def write_field(network: FieldNetwork, held_out: Examples, photographs: Path, out: Path) -> None:
    """Its limits come from eyes that it did not learn from, as the plugin reads them."""
    graph = exported(network, MAX_SIDE_PX, ["maps"], any_size=True)
    write_model(out, graph, _manifest(FIELD, check=anomaly.CHECK))
    context = _context(out)
    read = [_read(photographs / example.name, context) for example in held_out]
    limits, n_eyes = field.limits(read)
    figures = {"parameters": limits.model_dump(), "validation": {"held_out_eyes": n_eyes}}
    manifest = _manifest(FIELD, check=anomaly.CHECK, threshold=1, **figures)
    write_model(out, graph, manifest, cards.field(manifest))


def _read(file: Path, context: Context) -> Photograph:
    frame, _ = picture_file(file.read_bytes())
    return measuring.seen(Photograph(source="", case=None), frame, context)


def measure(examples: Examples, photographs: Path, out: Path) -> Measured:
    """The labelled eyes whose discs are found, read by the plugin with the exported networks."""
    context = _context(out)
    labelled = [e for e in examples if e.glaucoma is not None and e.collection in COLLECTIONS]
    read = ((example, _read(photographs / example.name, context)) for example in labelled)
    return [(example, photograph) for example, photograph in read if photograph.disc]


def write_gradability(examples: Examples, out: Path) -> None:
    features, moved, patients = gradability.trials(examples, _context(out), SEED)
    folds, chances = patient_folds(patients, 5, SEED), np.zeros(len(moved))
    for fold in np.unique(folds):
        own = folds == fold
        chances[own] = gradability.fit(features[~own], moved[~own]).probability(features[own])
    validation = {"copies": len(moved), "moved": int(moved.sum())}
    manifest = _manifest(
        GRADABILITY,
        check=quality.CHECK,
        features=STABILITY_NAMES,
        validation=validation | {"auc": round(figures.auc(moved, chances), 2)},
    )
    graph = gradability.fit(features, moved).graph()
    write_model(out, graph, manifest, cards.gradability(manifest))


def left_out_features(measured: Measured, grey_folds: Sequence[Member]) -> Matrix:
    """The verdict's inputs, with the logit of a grey grader that has not seen that set."""
    _, sets, _ = labels(measured)
    features = NETWORK.matrix([p.disc for _, p in measured if p.disc])
    for names, member in zip(GREY_FOLDS, grey_folds, strict=True):
        unseen = [_close_up(e, _window(e, p), True) for e, p in measured if e.collection in names]
        logits, _ = Grader([member]).graded(unseen)
        features[np.isin(sets, names), NETWORK.features.index("grey_logit")] = logits
    return features


def write_network(measured: Measured, features: Matrix, out: Path) -> None:
    glaucoma, sets, _ = labels(measured)
    verdict = across_cameras(features, glaucoma, sets)
    manifest = _manifest(
        NETWORK.name,
        features=NETWORK.features,
        threshold=verdict.threshold,
        parameters={"weights": verdict.weights.tolist(), "bias": verdict.bias, "both_eyes": True},
        validation=left_out.validation(measured, features),
    )
    write_model(out, verdict.graph(), manifest, cards.network(manifest))


def write_sparse_pca(measured: Measured, out: Path) -> None:
    glaucoma, sets, _ = labels(measured)
    features = SPARSE_PCA.matrix([p.disc for _, p in measured if p.disc])
    aucs = {}
    for name in COLLECTIONS:
        own = sets == name
        fold = sparse_pca.fit(features[~own & ~glaucoma])
        aucs[name] = round(figures.auc(glaucoma[own], fold.t2(features[own])), 2)
    model = sparse_pca.fit(features[~glaucoma])
    manifest = _manifest(
        SPARSE_PCA.name,
        features=SPARSE_PCA.features,
        threshold=model.limit,
        parameters={"sparsity": model.sparsity, "components": model.loadings.shape[1]},
        validation={"normal_eyes": int((~glaucoma).sum()), "left_out_auc": aucs},
    )
    write_model(out, model.graph(), manifest, cards.sparse_pca(manifest))


def _window(example: LabelledPhotograph, photograph: Photograph) -> Window:
    """The close-up that the plugin chose, in the example's pixels."""
    assert photograph.disc
    assert photograph.size_px
    rows, columns = example.pyramid[0].shape[:2]
    x, y = np.mean(photograph.disc.outline, axis=0) * (columns, rows)
    diameter_px = photograph.disc.diameter_px * columns / photograph.size_px[0]
    return Window(x, y, CLOSE_UP_DIAMETERS * diameter_px)


def _close_up(example: LabelledPhotograph, window: Window, is_grey: bool) -> Floats:
    if is_grey:
        return grey_close_up(example.pyramid[0], window)
    return standardised(view(example.pyramid[0], window.snapped(), GRADED_PX))


def _manifest(name: str, **fields: Any) -> Manifest:
    return Manifest(
        name=name,
        version="1" if name in (OUTLINER, GRADER, SPARSE_PCA.name) else str(RECORD_VERSION),
        basis="reference",
        data=cards.DATA,
        seed=SEED,
        feature_version=TRAINER.feature_version,
        **{"check": CHECK, "features": ("pictures",), "threshold": None} | fields,
    )


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("overread_training").setLevel(logging.INFO)
    typer.run(main)
