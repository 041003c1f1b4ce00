"""A skill's embedding: of its name and description, cached by that text and the model."""

import re
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import polars as pl
import pyarrow as pa

from skillmill.core.records import digest
from skillmill.core.settings import chosen_model
from skillmill.engine.run import Run
from skillmill.models.encoders import Encoder, Vectors, load_encoder
from skillmill.warehouse import shards
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.layout import Layout

MAX_TOKENS = 96
"""Time grows in line with tokens, and embedding is the largest part of a build."""

_CHECKPOINT = 256


def summary(name: str, description: str) -> str:
    """The text that stands for a skill. Most bodies are far longer than a model's window."""
    return " ".join(f"{re.sub('[-_]', ' ', name)}. {description}".split())


def run_encoder(run: Run) -> Encoder:
    return load_encoder(chosen_model(run.settings), run.settings.device)


def embed_rows(run: Run, rows: pl.DataFrame, encoder: Encoder | None = None) -> Vectors:
    """Return the vectors of parsed rows, in order, by the run's model unless another is given."""
    texts = shards.read(run.layout, rows, ["name", "description"]).drop("skill_id")
    summaries = [summary(*text) for text in texts.iter_rows()]
    return embed_texts(run.layout, summaries, encoder or run_encoder(run))


def embed_texts(layout: Layout, texts: Sequence[str], encoder: Encoder) -> Vectors:
    """Return the vectors of summaries, in order, encoding only those never seen before."""
    identity = encoder.identity
    cache = open_cache(layout, "embeddings", *map(str, astuple(identity)), str(MAX_TOKENS))
    keys = [digest(text) for text in texts]
    text_of = dict(zip(keys, texts, strict=True))

    new = cache.missing(keys)
    for start in range(0, len(new), _CHECKPOINT):
        batch = new[start : start + _CHECKPOINT]
        encoded = encoder.encode([text_of[key] for key in batch], MAX_TOKENS)
        cache.put(pa.table({"key": batch, "vector": [vector.tobytes() for vector in encoded]}))

    positions: dict[str, list[int]] = {key: [] for key in text_of}
    for position, key in enumerate(keys):
        positions[key].append(position)
    vectors = np.empty((len(texts), identity.dimensions), np.float32)
    for found in cache.get(text_of):
        for key, data in zip(*found.to_pydict().values(), strict=True):
            vectors[positions[key]] = np.frombuffer(data, np.float32)
    return vectors
