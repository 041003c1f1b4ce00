"""The embedded judge's small models, and the file that holds their weights. Numpy only."""

import functools
import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from skillmill.errors import UsageError
from skillmill.judge.features import BLOCKS, Features, Floats, block_of, extract
from skillmill.judge.rubric import CATEGORIES
from skillmill.warehouse import storage

Target = Literal["category", "utility", "robustness"]
TARGETS: tuple[Target, ...] = ("category", "utility", "robustness")

FORMAT = 1
"""Raise it when `features` or the default encoder changes: older weights would misread them."""

_SHIPPED = str(Path(__file__).with_name("weights.npz"))
_EMBEDDING_WIDTH = 384


@dataclass(frozen=True)
class Inputs:
    """Turns a skill into one model's sparse and dense inputs, alike in training and in use."""

    terms: NDArray[np.uint32]
    idf: Floats
    shape_mean: Floats
    shape_scale: Floats
    waves: Floats
    """Random Fourier features of the shape, through which a linear model can fit curves."""

    def sparse(self, features: Features) -> tuple[NDArray[np.intp], Floats]:
        """Return the positions of known terms and their TF-IDF, each block of unit length."""
        positions, known = self.find(features.terms)
        positions = positions[known]
        values = (1 + np.log(features.counts[known])) * self.idf[positions]
        blocks = block_of(features.terms[known])
        lengths = np.sqrt(np.bincount(blocks, values**2, len(BLOCKS)))
        return positions, (values / lengths[blocks]).astype(np.float32)

    def dense(self, features: Features, embedding: Floats) -> Floats:
        shape = np.clip((features.shape - self.shape_mean) / self.shape_scale, -3, 3)
        angles = shape @ self.waves
        return np.concatenate([embedding, shape, np.cos(angles), np.sin(angles)])

    def find(self, terms: NDArray[np.uint32]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        positions = np.minimum(np.searchsorted(self.terms, terms), len(self.terms) - 1)
        return positions, self.terms[positions] == terms


@dataclass(frozen=True)
class Model(Inputs):
    term_weights: Floats
    dense_weights: Floats
    bias: Floats

    def scores(self, features: Features, embedding: Floats) -> Floats:
        """One skill at a time: a matrix product would round differently in each batch."""
        positions, values = self.sparse(features)
        from_terms = values @ self.term_weights[positions]
        total: Floats = (
            from_terms + self.dense(features, embedding) @ self.dense_weights + self.bias
        )
        return total


Weights = Mapping[Target, Model]


@dataclass(frozen=True)
class Prediction:
    category: str
    margin: float
    """How far the category's score is ahead of the next."""
    utility: int
    robustness: int


def predict(weights: Weights, features: Features, embedding: Floats) -> Prediction:
    category, utility, robustness = (weights[t].scores(features, embedding) for t in TARGETS)
    second, first = np.argsort(category)[-2:]
    return Prediction(
        category=list(CATEGORIES)[first],
        margin=float(category[first] - category[second]),
        utility=whole(utility[0]),
        robustness=whole(robustness[0]),
    )


def whole(score: float) -> int:
    return min(10, max(0, round(float(score))))


def weights_digest(location: str | None) -> str:
    """Identify a file of weights, by default the shipped one, without decoding it."""
    return _shipped_digest() if location is None else _digest(_read(location))


def load_weights(location: str | None = None) -> Weights:
    return _load(location or _SHIPPED, weights_digest(location))


def encode_weights(weights: Weights) -> bytes:
    arrays: dict[str, Any] = {"format": np.array(FORMAT)}
    for target, model in weights.items():
        for field in fields(model):
            arrays[f"{target}.{field.name}"] = getattr(model, field.name)
        for name in ("idf", "term_weights"):
            arrays[f"{target}.{name}"] = getattr(model, name).astype(np.float16)
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


@functools.lru_cache(maxsize=2)
def _load(location: str, _content: str) -> Weights:
    data = _read(location)
    try:
        if not zipfile.is_zipfile(io.BytesIO(data)):
            raise ValueError("it is not an .npz file")
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            if arrays["format"] != FORMAT:
                raise ValueError("another version of skillmill wrote it")
            return {target: _model(arrays, target) for target in TARGETS}
    except (ValueError, LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(
            f"{location} does not hold weights from `skillmill train judge`: {error}"
        ) from None


def _model(arrays: Mapping[str, Any], target: Target) -> Model:
    stored = {field.name: arrays[f"{target}.{field.name}"] for field in fields(Model)}
    terms = stored.pop("terms").astype(np.uint32)
    model = Model(terms, **{name: array.astype(np.float32) for name, array in stored.items()})
    trial = model.scores(extract("", "", ""), np.zeros(_EMBEDDING_WIDTH, np.float32))
    if (
        trial.shape != (len(CATEGORIES) if target == "category" else 1,)
        or not len(terms) == len(model.idf) == len(model.term_weights)
        or not all(np.isfinite(array).all() for array in (trial, *stored.values()))
    ):
        raise ValueError(f"its {target} model is damaged")
    return model


def _read(location: str) -> bytes:
    try:
        return storage.read(location)
    except OSError as error:
        cause = error.strerror or "no such file"
        raise UsageError(f"cannot read the judge's weights {location}: {cause}") from None


@functools.cache
def _shipped_digest() -> str:
    return _digest(_read(_SHIPPED))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
