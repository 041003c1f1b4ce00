"""A skill's embedding: of its name and description, cached by that text and the model."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import polars as pl

from skillmill.core.records import digest
from skillmill.core.settings import Settings, chosen_model
from skillmill.core.versions import code_version
from skillmill.models import encoders
from skillmill.models.encoders import MAX_TOKENS, Encoder, Vectors, load_encoder, summary
from skillmill.warehouse import shards
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.layout import Layout

_CHECKPOINT = 256


def chosen_encoder(settings: Settings) -> Encoder:
    return load_encoder(chosen_model(settings), settings.device)


def embed_rows(layout: Layout, rows: pl.DataFrame, encoder: Encoder) -> Vectors:
    """Return the vectors of parsed rows, in order."""
    texts = shards.read(layout, rows, ["name", "description"]).drop("skill_id")
    return embed_texts(layout, [summary(*text) for text in texts.iter_rows()], encoder)


def embed_texts(layout: Layout, texts: Sequence[str], encoder: Encoder) -> Vectors:
    """Return the vectors of summaries, in order, encoding only those never seen before."""
    identity = encoder.identity
    cache = open_cache(layout, "embeddings", code_version(encoders), *map(str, astuple(identity)))
    positions: dict[str, list[int]] = {}
    for position, text in enumerate(texts):
        positions.setdefault(digest(text), []).append(position)

    new = cache.missing(positions)
    for start in range(0, len(new), _CHECKPOINT):
        batch = new[start : start + _CHECKPOINT]
        encoded = encoder.encode([texts[positions[key][0]] for key in batch], MAX_TOKENS)
        cache.store({key: vector.tobytes() for key, vector in zip(batch, encoded, strict=True)})

    vectors = np.empty((len(texts), identity.dimensions), np.float32)
    for key, data in cache.values(positions):
        vectors[positions[key]] = np.frombuffer(data, np.float32)
    return vectors
