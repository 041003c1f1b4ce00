"""The embedded judge's small models, and the file that holds their weights. Numpy only."""

import functools
import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from skillmill.core.rubric import CATEGORIES
from skillmill.rules.judge.features import BLOCKS, Features, Floats, block_of, extract

Target = Literal["category", "utility", "robustness"]
TARGETS: tuple[Target, ...] = ("category", "utility", "robustness")

FORMAT = 1
"""Raise it when `features` or the default encoder changes: older weights would misread them."""

REACH = 48
"""The largest coordinate of a placed point."""

_SHIPPED = Path(__file__).with_name("weights.npz")
_EMBEDDING_WIDTH = 384
_STORED_AS = {"terms": np.uint32, "idf": np.float16, "term_weights": np.float16, "anchors": np.int8}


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
    """A Gaussian kernel between skills and the examples that a model was fitted to.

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
        placed = self.place(points)
        distances = -2 * placed @ self.anchors.T
        distances += np.einsum("ij,ij->i", placed, placed)[:, None]
        distances += np.einsum("ij,ij->i", self.anchors, self.anchors)
        distances *= -self.decay
        likeness: Floats = np.exp(distances, out=distances)
        return likeness


@dataclass(frozen=True)
class Model:
    """Kernel ridge regression: linear in a skill's terms, Gaussian in its meaning and its shape."""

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


@functools.lru_cache(maxsize=2)
def weights_digest(data: bytes | None = None) -> str:
    """Identify a file of weights, by default the shipped one, without decoding it."""
    return hashlib.sha256(_SHIPPED.read_bytes() if data is None else data).hexdigest()[:16]


@functools.lru_cache(maxsize=2)
def load_weights(data: bytes | None = None) -> Weights:
    """Decode a file of weights, by default the shipped one, or raise ValueError."""
    file = io.BytesIO(_SHIPPED.read_bytes() if data is None else data)
    if not zipfile.is_zipfile(file):
        raise ValueError("it is not an .npz file")
    file.seek(0)
    try:
        with np.load(file, allow_pickle=False) as arrays:
            if arrays["format"] != FORMAT:
                raise ValueError("another version of skillmill wrote it")
            return {target: _model(arrays, target) for target in TARGETS}
    except (LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(str(error)) from None


def encode_weights(weights: Weights) -> bytes:
    arrays: dict[str, Any] = {"format": np.array(FORMAT)}
    for target, model in weights.items():
        arrays.update(_flatten(target, model))
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _model(arrays: Mapping[str, Any], target: Target) -> Model:
    model: Model = _unflatten(target, Model, arrays)
    trial = model.scores([extract("", "", "")], np.zeros((1, _EMBEDDING_WIDTH), np.float32))
    if (
        trial.shape != (1, len(CATEGORIES) if target == "category" else 1)
        or not len(model.vocabulary.terms) == len(model.vocabulary.idf) == len(model.term_weights)
        or not all(np.isfinite(array).all() for _, array in _flatten(target, model))
    ):
        raise ValueError(f"its {target} model is damaged")
    return model


def _flatten(prefix: str, record: Any) -> Iterator[tuple[str, Any]]:
    for name, value in vars(record).items():
        if is_dataclass(value):
            yield from _flatten(f"{prefix}.{name}", value)
        else:
            yield f"{prefix}.{name}", value.astype(_STORED_AS.get(name, np.float32))


def _unflatten(prefix: str, kind: Any, arrays: Mapping[str, Any]) -> Any:
    values = {}
    for field in fields(kind):
        name = f"{prefix}.{field.name}"
        if is_dataclass(field.type):
            values[field.name] = _unflatten(name, field.type, arrays)
        else:
            values[field.name] = arrays[name].astype("u4" if field.name == "terms" else "f4")
    return kind(**values)
