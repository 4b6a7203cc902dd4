"""The two ways from a measured disc to a score, and the model of each that serves a camera."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from overread.core.inference.catalog import Catalog
from overread.core.inference.model import Model
from overread.kinds.fundus import TRAINER
from overread.kinds.fundus.measure.texture import TEXTURE_NAMES
from overread.kinds.fundus.record import N_EMBEDDING, Disc, Ratios

CHECK = TRAINER.check
CLINICAL_NAMES = tuple(Ratios.model_fields)

TWO_CHANCES = 1.6
"""In logits. Either eye can refer a person, so each needs this much more than a lone one."""
NEAR_LIMIT = 0.6
"""In logits: the standard deviation of one eye's photographs. Within this of the threshold, one
photograph cannot clear an eye of a visit."""
FELLOW_SHARE = 0.35
"""Glaucoma mostly shows in both eyes, and a photograph's quirks in one."""
MAX_RELIEF = 0.7
"""In logits. A healthy fellow eye must not hide one-sided disease."""

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class ScoringMethod:
    """A family of models: the shipped one bears the family's name, a site's adds a camera's."""

    name: str
    features: tuple[str, ...]
    """A model takes them from the first on, so new ones go last and older models still fit."""
    row: Callable[[Disc], tuple[float, ...]]

    def matrix(self, discs: Sequence[Disc]) -> Scores:
        """A row of features for each disc."""
        return np.array([self.row(disc) for disc in discs]).reshape(-1, len(self.features))

    def model_for(self, group: str, catalog: Catalog) -> Model:
        """The site's model of this camera, or else the shipped one."""
        own = (
            model
            for model in catalog.for_check(CHECK)
            if model.manifest.parameters.get("method") == self.name
            and group in model.manifest.parameters.get("groups", ())
        )
        model = next(own, None) or catalog.named(self.name)
        taken = self.features[: len(model.manifest.features)]
        return model.expecting(TRAINER.feature_version, taken)

    def scores(self, model: Model, discs: Sequence[Disc]) -> Scores:
        """Each disc's own, before its fellow eye and its camera are allowed for."""
        features = self.matrix(discs)[:, : len(model.manifest.features)]
        return model.run(features=np.ascontiguousarray(features))["score"].ravel()


def logit(probability: ArrayLike) -> Scores:
    bounded = np.clip(np.asarray(probability, np.float64), 1e-9, 1 - 1e-9)
    return np.asarray(np.log(bounded / (1 - bounded)))


def shifted(probability: ArrayLike, logits: float | Scores) -> Scores:
    """A probability whose logit is larger by so much."""
    return np.asarray(1 / (1 + np.exp(-logit(probability) - logits)))


def beside_fellow(own: ArrayLike, fellow: ArrayLike) -> Scores:
    """The probability of one of two graded eyes, drawn a little towards a healthier fellow's."""
    relief = (FELLOW_SHARE * (logit(own) - logit(fellow))).clip(0, MAX_RELIEF)
    return shifted(own, -TWO_CHANCES - relief)


def is_near_limit(score: ArrayLike, threshold: float) -> NDArray[np.bool_]:
    """Under the threshold, by less than another photograph could move it."""
    return (np.asarray(score) < threshold) & (shifted(score, NEAR_LIMIT) >= threshold)


def _clinical(disc: Disc) -> tuple[float, ...]:
    return tuple(getattr(disc.ratios, name) for name in CLINICAL_NAMES)


def _graded(disc: Disc) -> tuple[float, ...]:
    return disc.grader_logit, *_clinical(disc), *disc.embedding, disc.logit, *disc.grey_embedding


_EMBEDDING = tuple(f"embedding_{n}" for n in range(1, N_EMBEDDING + 1))

NETWORK = ScoringMethod(
    "glaucoma-network",
    (
        "grader_logit",
        *CLINICAL_NAMES,
        *_EMBEDDING,
        "grey_logit",
        *(f"grey_{n}" for n in _EMBEDDING),
    ),
    _graded,
)
"""Scores the probability of glaucoma, were it as common as health."""

SPARSE_PCA = ScoringMethod(
    "glaucoma-sparse-pca",
    (*CLINICAL_NAMES, *TEXTURE_NAMES),
    lambda disc: (*_clinical(disc), *disc.texture),
)
"""Scores Hotelling's T² against normal eyes, on the 73 features of Zhou et al. 2021."""
