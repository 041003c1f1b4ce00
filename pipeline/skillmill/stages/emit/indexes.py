"""The embeddings and the search indexes, all in the order of the `skills` table."""

from collections import defaultdict

import numpy as np
import polars as pl
import pyarrow as pa

from skillmill.core.settings import Device
from skillmill.core.skill import Skill
from skillmill.engine.rows import ALIVE
from skillmill.index import postings, vectors
from skillmill.models.encoders import Encoder
from skillmill.stages.emit.draft import Draft
from skillmill.stages.shared import results
from skillmill.stages.shared.embeddings import embed_rows
from skillmill.warehouse.cache import Cache
from skillmill.warehouse.layout import Layout

_VECTORS_PER_PART = 20_000


def write(draft: Draft, rows: pl.DataFrame, encoder: Encoder, device: Device) -> None:
    released = rows.filter(ALIVE).sort("repo", "path")
    for name, data in lexical_index(draft.layout, released).items():
        draft.write_file(f"index/{name}", data)

    embeddings, model = embed_rows(draft.layout, released, encoder), encoder.identity
    index = vectors.build_index(embeddings, device)
    draft.write_file("index/vectors.faiss", vectors.serialize(index))
    for part, start in enumerate(range(0, len(released), _VECTORS_PER_PART)):
        block = embeddings[start : start + _VECTORS_PER_PART]
        offsets = np.arange(len(block) + 1, dtype=np.int32) * model.dimensions
        columns = {
            "skill_id": released["skill_id"].slice(start, len(block)).to_arrow(),
            "model": pa.repeat(model.name, len(block)),
            "embedding": pa.ListArray.from_arrays(offsets, block.ravel()),
        }
        draft.write_table("embeddings", part, pa.table(columns))


def cache_terms(layout: Layout, rows: pl.DataFrame) -> Cache:
    """Count the terms of the skills not seen before, and return the cache that has them all."""
    cache = results.open_results(layout, "terms", postings)
    results.fill(layout, cache, rows, _entries)
    return cache


def lexical_index(layout: Layout, rows: pl.DataFrame) -> dict[str, bytes]:
    """Return the files that index the released rows, which must be in their final order."""
    numbers = defaultdict(list)
    for number, key in enumerate(results.keys(rows)):
        numbers[key].append(number)
    entries = (
        (number, np.frombuffer(data, np.uint64))
        for key, data in cache_terms(layout, rows).values(numbers)
        for number in numbers[key]
    )
    return postings.encode(postings.invert(entries, rows.height))


def _entries(skill: Skill) -> bytes:
    return postings.skill_entries(skill.name, skill.description, skill.body).tobytes()
