"""The file that holds the embedded judge's models: plain arrays, with no pickle."""

import functools
import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skillmill.core.rubric import CATEGORIES
from skillmill.rules.judge.features import extract
from skillmill.rules.judge.models import TARGETS, Model, Target, Weights

FORMAT = 1
"""Raise it when `features` or the default encoder changes: older weights would misread them."""

SHIPPED = Path(__file__).with_name("weights.npz")
_EMBEDDING_WIDTH = 384
_STORED_AS = {"terms": np.uint32, "idf": np.float16, "term_weights": np.float16, "anchors": np.int8}


class Accuracy(NamedTuple):
    """On repositories that a model was not fitted to."""

    figure: float
    """The share of categories that were right, or Spearman's correlation of a score."""
    labels: int


@functools.lru_cache(maxsize=2)
def weights_digest(data: bytes | None = None) -> str:
    """Identify a file of weights, by default the shipped one, without decoding it."""
    return hashlib.sha256(_file(data).getvalue()).hexdigest()[:16]


@functools.lru_cache(maxsize=2)
def load_weights(data: bytes | None = None) -> Weights:
    """Decode a file of weights, by default the shipped one, or raise ValueError."""
    if not zipfile.is_zipfile(_file(data)):
        raise ValueError("it is not an .npz file")
    try:
        with np.load(_file(data), allow_pickle=False) as arrays:
            if arrays["format"] != FORMAT:
                raise ValueError("another version of skillmill wrote it")
            return {target: _model(arrays, target) for target in TARGETS}
    except (LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(str(error)) from None


def accuracy_of(data: bytes | None = None) -> dict[Target, Accuracy]:
    """Return what was measured when a file of weights, by default the shipped one, was made."""
    with np.load(_file(data), allow_pickle=False) as arrays:
        found = {t: arrays[f"accuracy.{t}"] for t in TARGETS if f"accuracy.{t}" in arrays}
    return {t: Accuracy(float(figure), int(labels)) for t, (figure, labels) in found.items()}


def encode_weights(weights: Weights, accuracy: Mapping[Target, Accuracy]) -> bytes:
    arrays: dict[str, Any] = {"format": np.array(FORMAT)}
    arrays |= {f"accuracy.{target}": np.array(each) for target, each in accuracy.items()}
    for target, model in weights.items():
        arrays.update(_flatten(target, model))
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _file(data: bytes | None) -> io.BytesIO:
    return io.BytesIO(SHIPPED.read_bytes() if data is None else data)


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
