from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from overread.kinds.fundus.checks.glaucoma.scoring import NETWORK
from overread.kinds.fundus.measure.picture import lit
from overread_training.fundus import field, figures, grading, grey_grading, outlining
from overread_training.fundus.corpus import balanced_chances, load, load_example, pyramid, read_rows
from overread_training.fundus.fitting import Schedule, fit
from overread_training.fundus.networks import Outliner
from overread_training.fundus.verdict import across_cameras


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path):
    def trained(checkpoint, steps_allowed):
        torch.manual_seed(0)
        network, allowance = torch.nn.Linear(3, 1), iter(range(steps_allowed))

        def batch_loss(rng):
            next(allowance)
            inputs = torch.from_numpy(rng.standard_normal((8, 3), np.float32))
            return (network(inputs)[:, 0] - inputs.sum(1)).square().mean()

        with suppress(StopIteration):
            fit(network, batch_loss, Schedule(250, 0.05, 0), tmp_path / checkpoint)
        return network.weight.tolist()[0]

    trained("broken.pt", 170)
    assert trained("broken.pt", 150) == trained("whole.pt", 250) == pytest.approx([1] * 3, abs=0.05)


def test_a_step_of_each_network_on_real_photographs(examples, tmp_path):
    visits = [replace(examples[0], collection="grape")] * 2
    for teach, network in (
        (outlining.teach, Outliner()),
        (grading.teach, grading.Member(grading.RECIPES[0])),
        (grey_grading.teach_teacher, grading.Member(grey_grading.TEACHER)),
        (grey_grading.teach, grading.Member(grey_grading.RECIPE)),
        (field.teach, field.FieldNetwork()),
    ):
        before = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
        teach(
            network,
            examples + visits,
            Schedule(2, 1e-3, 0),
            tmp_path / f"{teach.__module__}.{teach.__name__}",
        )
        after = torch.cat([weights.reshape(-1) for weights in network.parameters()])
        assert 0 < (after - before).abs().max() < 0.01


@pytest.fixture
def examples(corpus):
    rows = [row for row in read_rows(corpus / "fundus") if row["set"] == "drishti-gs"][:2]
    return [
        replace(load_example(corpus / "fundus", row), glaucoma=label)
        for row, label in zip(rows, (True, False), strict=True)
    ]


def test_a_dark_edge_in_one_class_shows_as_often_in_the_other(examples):
    ill, normal = examples
    edged = normal.pyramid[0].copy()
    edged[:, round(normal.truth.window.x + 0.3 * normal.truth.window.width) :] = 0
    lessons = grey_grading.Lessons([ill, replace(normal, pyramid=pyramid(edged))])
    rng, dark = np.random.default_rng(0), {True: [], False: []}
    for eye in lessons.drawn(200, rng):
        dark[eye[0].glaucoma].append(1 - lit(lessons.framed(eye, rng, 64)).mean())
    assert np.mean(dark[False]) > 0.1
    assert np.mean(dark[True]) == pytest.approx(np.mean(dark[False]), abs=0.02)


def test_what_may_not_be_shipped_is_never_loaded(tmp_path):
    (tmp_path / "labels.csv").write_text("file,set,shippable\nabsent.jpg,refuge,no\n")
    assert load(tmp_path) == []


def test_the_camera_says_nothing_about_the_label():
    groups = [("a", True)] * 90 + [("a", False)] * 9 + [("b", True), ("b", False), ("c", True)]
    chances = balanced_chances(groups)
    assert [chances[:90].sum(), chances[90:99].sum(), *chances[99:]] == pytest.approx(
        [3 / 8, 3 / 8, 1 / 8, 1 / 8, 0]
    )


def test_the_threshold_is_the_highest_that_catches_85_percent_on_the_mean_camera():
    rng = np.random.default_rng(0)
    glaucoma = rng.random(4000) < 0.3
    mild = np.arange(4000) < 400
    features = rng.normal(size=(4000, len(NETWORK.features)))
    features[glaucoma] += np.where(mild, 0.5, 2)[glaucoma, None]
    verdict = across_cameras(features, glaucoma, np.where(mild, "small", "large"))
    scores = verdict.probability(features)

    def sensitivity(threshold):
        return np.mean([np.mean(scores[glaucoma & own] >= threshold) for own in (mild, ~mild)])

    assert sensitivity(verdict.threshold) >= 0.85 > sensitivity(verdict.threshold + 0.001)


def test_auc_equals_scikit_learns_with_ties():
    rng = np.random.default_rng(0)
    glaucoma = rng.random(300) < 0.3
    scores = (rng.normal(size=300) + glaucoma).round()
    assert figures.auc(glaucoma, scores) == pytest.approx(roc_auc_score(glaucoma, scores))


def test_repeats_of_a_patient_do_not_narrow_an_interval():
    values = np.arange(50.0)
    once = figures.interval(lambda rows: values[rows].mean(), values)
    assert figures.interval(lambda rows: values.repeat(4)[rows].mean(), values.repeat(4)) == once
