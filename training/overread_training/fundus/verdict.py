"""The last step of the default verdict: a logistic model on the grader and the outlines."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from overread.kinds.fundus.checks.glaucoma.scoring import NETWORK
from overread_training.fundus import graphs
from overread_training.fundus.corpus import balanced_chances

Matrix = NDArray[np.float64]
Flags = NDArray[np.bool_]

MIN_SENSITIVITY = 0.85

_SHARES = {"grey_logit": 1, "vertical_cup_disc_ratio": 12, "horizontal_cup_disc_ratio": -6}
"""The horizontal ratio counts against: a glaucomatous cup grows upwards and downwards first.
Fitted freely it nearly cancels the vertical one, and large round cups go unseen. The colour grader
serves site models only, as its lessons did not hide the field's edge."""


@dataclass(frozen=True)
class VerdictModel:
    weights: Matrix
    bias: float
    threshold: float = 0.5

    def logit(self, features: Matrix) -> Matrix:
        return features @ self.weights + self.bias

    def probability(self, features: Matrix) -> Matrix:
        return np.asarray(expit(self.logit(features)))

    def graph(self) -> bytes:
        return graphs.logistic(self.weights, self.bias)


def across_cameras(
    features: Matrix, glaucoma: Flags, collections: NDArray[np.str_]
) -> VerdictModel:
    """Fit to grader logits that each come from a network which never saw that collection.

    The threshold is the highest at which the collections' mean sensitivity is `MIN_SENSITIVITY`.
    """
    weight = balanced_chances(list(zip(collections, glaucoma, strict=True)))
    shares = np.array([_SHARES.get(name, 0) for name in NETWORK.features], float)
    fitted = LogisticRegression(C=1e4).fit((features @ shares)[:, None], glaucoma, weight * 1e3)
    weights = fitted.coef_[0, 0] * shares
    verdict = VerdictModel(weights, float(fitted.intercept_[0]))
    scores = verdict.probability(features)
    thresholds = np.arange(1000) / 1000
    sensitivities = [
        (scores[glaucoma & (collections == name), None] >= thresholds).mean(axis=0)
        for name in np.unique(collections[glaucoma])
    ]
    enough = np.mean(sensitivities, axis=0) >= MIN_SENSITIVITY
    return replace(verdict, threshold=float(thresholds[enough].max()))


def fine_tuned(start: VerdictModel, features: Matrix, glaucoma: Flags) -> VerdictModel:
    """Refit on every input, held close to the start."""
    spread = features.std(axis=0).clip(1e-6)
    freedom = 20  # Scaled up, the start's own logit escapes the penalty.
    inputs = np.c_[freedom * start.logit(features), features / spread]
    centre = inputs.mean(axis=0)
    fitted = LogisticRegression(C=0.03, class_weight="balanced", max_iter=500)
    fitted.fit(inputs - centre, glaucoma)
    kept, change = freedom * fitted.coef_[0, 0], fitted.coef_[0, 1:] / spread
    bias = fitted.intercept_[0] - fitted.coef_[0] @ centre + kept * start.bias
    return VerdictModel(kept * start.weights + change, float(bias))
