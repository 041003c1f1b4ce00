"""The embeddings and the search indexes, in shards that follow the order of the `skills` table."""

import numpy as np
import polars as pl
import pyarrow as pa

from skillmill.core.settings import Device
from skillmill.core.skill import Skill
from skillmill.engine.rows import by_piece
from skillmill.index import postings, vectors
from skillmill.models.encoders import Encoder
from skillmill.stages.emit.draft import Draft
from skillmill.stages.shared import results
from skillmill.stages.shared.embeddings import embed_rows
from skillmill.warehouse.layout import Layout


def write(draft: Draft, shard: int, rows: pl.DataFrame, encoder: Encoder, device: Device) -> None:
    """`rows` are released, and in their final order."""
    folder = f"index/{shard:05}" if shard else "index"
    for name, data in lexical_index(draft.layout, rows).items():
        draft.write_file(f"{folder}/{name}", data)

    embeddings, model = embed_rows(draft.layout, rows, encoder), encoder.identity
    index = vectors.build_index(embeddings, device)
    draft.write_file(f"{folder}/vectors.faiss", vectors.serialize(index))
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * model.dimensions
    columns = {
        "skill_id": rows["skill_id"].to_arrow(),
        "model": pa.repeat(model.name, len(rows)),
        "embedding": pa.ListArray.from_arrays(offsets, embeddings.ravel()),
    }
    draft.write_table("embeddings", shard, pa.table(columns))


def terms_of(layout: Layout, rows: pl.DataFrame) -> list[bytes]:
    return results.values(layout, results.open_results(layout, "terms", postings), rows, _entries)


def lexical_index(layout: Layout, rows: pl.DataFrame) -> dict[str, bytes]:
    terms = (data for piece in by_piece(rows) for data in terms_of(layout, piece))
    entries = enumerate(np.frombuffer(data, np.uint64) for data in terms)
    return postings.encode(postings.invert(entries, rows.height))


def _entries(skill: Skill) -> bytes:
    return postings.skill_entries(skill.name, skill.description, skill.body).tobytes()
