"""A skill's embedding: of its name and description, cached by that text and the model."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import polars as pl

from skillmill.core.records import digest
from skillmill.core.settings import PROFILE_MODELS, Settings, chosen_model
from skillmill.core.versions import code_version
from skillmill.models import encoders
from skillmill.models.encoders import MAX_TOKENS, Encoder, Vectors, load_encoder, summary
from skillmill.stages.shared.results import per_piece
from skillmill.warehouse import shards
from skillmill.warehouse.buckets import Span, open_bucket
from skillmill.warehouse.layout import Layout

_CHECKPOINT = 512


def chosen_encoder(settings: Settings) -> Encoder:
    return load_encoder(chosen_model(settings), settings.device)


def fits_the_pool(settings: Settings) -> bool:
    """Any other model runs under torch, which uses every core, or the GPU, from one process."""
    return chosen_model(settings) == PROFILE_MODELS["default"]


def embed_rows(layout: Layout, rows: pl.DataFrame, encoder: Encoder) -> Vectors:
    """Return the vectors of parsed rows, in order."""

    def of_piece(piece: pl.DataFrame) -> Vectors:
        texts = shards.read(layout, piece, ["name", "description"]).drop("skill_id")
        summaries = [summary(*text) for text in texts.iter_rows()]
        return embed_texts(layout, Span.of_rows(piece), summaries, encoder)

    return np.array(per_piece(rows, of_piece), np.float32).reshape(-1, encoder.identity.dimensions)


def embed_texts(layout: Layout, span: Span, texts: Sequence[str], encoder: Encoder) -> Vectors:
    """Return the vectors of some skills' summaries, in order, encoding only the new ones."""
    identity = encoder.identity
    version = code_version(encoders), *map(str, astuple(identity))
    cache = open_bucket(layout, span, "embeddings", *version)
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
