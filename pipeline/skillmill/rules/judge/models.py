"""The embedded judge's small models. Numpy only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from skillmill.core.rubric import CATEGORIES
from skillmill.rules.judge.features import BLOCKS, Features, Floats, block_of

Target = Literal["category", "utility", "robustness"]
TARGETS: tuple[Target, ...] = ("category", "utility", "robustness")

REACH = 48
"""The largest coordinate of a placed point."""


@dataclass(frozen=True)
class Vocabulary:
    terms: NDArray[np.uint32]
    idf: Floats

    def weigh(self, features: Features) -> tuple[NDArray[np.intp], Floats]:
        """Return the positions of known terms and their TF-IDF, each block of unit length."""
        positions, known = self.find(features.terms)
        positions = positions[known]
        values = (1 + np.log(features.counts[known])) * self.idf[positions]
        blocks = block_of(features.terms[known])
        lengths = np.sqrt(np.bincount(blocks, values**2, len(BLOCKS)))
        return positions, (values / lengths[blocks]).astype(np.float32)

    def find(self, terms: NDArray[np.uint32]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        positions = np.minimum(np.searchsorted(self.terms, terms), len(self.terms) - 1)
        return positions, self.terms[positions] == terms


@dataclass(frozen=True)
class Neighbours:
    """A Gaussian kernel between skills and a sample of those that a model was fitted to.

    Points are rounded to small whole numbers, whose products are exact in any order. So one
    matrix product serves a whole batch, and still gives each skill the same bits in every batch.
    """

    centre: Floats
    scale: Floats
    anchors: Floats
    decay: Floats

    def place(self, points: Floats) -> Floats:
        placed: Floats = np.clip(np.rint((points - self.centre) * self.scale), -REACH, REACH)
        return placed

    def likeness(self, points: Floats) -> Floats:
        return self.likeness_of_placed(self.place(points))

    def likeness_of_placed(self, placed: Floats) -> Floats:
        distances = -2 * placed @ self.anchors.T
        distances += np.einsum("ij,ij->i", placed, placed)[:, None]
        distances += np.einsum("ij,ij->i", self.anchors, self.anchors)
        distances *= -self.decay
        likeness: Floats = np.exp(distances, out=distances)
        return likeness


@dataclass(frozen=True)
class Model:
    """Scores that are linear in a skill's terms, and Gaussian in its meaning and its shape."""

    vocabulary: Vocabulary
    term_weights: Floats
    meaning: Neighbours
    meaning_weights: Floats
    shape: Neighbours
    shape_weights: Floats
    bias: Floats

    def scores(self, skills: Sequence[Features], embeddings: Floats) -> Floats:
        meanings = self.meaning.likeness(embeddings)
        shapes = self.shape.likeness(np.stack([skill.shape for skill in skills]))
        scores = np.tile(self.bias, (len(skills), 1))
        for score, skill, meaning, shape in zip(scores, skills, meanings, shapes, strict=True):
            positions, values = self.vocabulary.weigh(skill)
            score += values @ self.term_weights[positions]
            score += meaning @ self.meaning_weights + shape @ self.shape_weights
        return scores


Weights = Mapping[Target, Model]


@dataclass(frozen=True)
class Prediction:
    category: str
    margin: float
    """How far the category's score is ahead of the next."""
    utility: int
    robustness: int


def predict(weights: Weights, skills: Sequence[Features], embeddings: Floats) -> list[Prediction]:
    predictions = []
    scores = (weights[target].scores(skills, embeddings) for target in TARGETS)
    for category, (utility,), (robustness,) in zip(*scores, strict=True):
        second, first = np.argsort(category, kind="stable")[-2:]
        margin = float(category[first] - category[second])
        name = list(CATEGORIES)[first]
        predictions.append(Prediction(name, margin, whole(utility), whole(robustness)))
    return predictions


def whole(score: float) -> int:
    return min(10, max(0, round(float(score))))
