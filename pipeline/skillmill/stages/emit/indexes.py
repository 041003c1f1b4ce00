"""The embeddings and the search indexes, all in the order of the `skills` table."""

import numpy as np
import polars as pl
import pyarrow as pa

from skillmill.engine.rows import ALIVE
from skillmill.engine.run import Run
from skillmill.index import vectors
from skillmill.stages.emit import draft
from skillmill.stages.emit.terms import lexical_index
from skillmill.stages.shared.embeddings import embed_rows, run_encoder

_VECTORS_PER_PART = 20_000


def write(run: Run, rows: pl.DataFrame) -> None:
    released = rows.filter(ALIVE).sort("repo", "path")
    for name, data in lexical_index(run, released).items():
        draft.write_file(run, f"index/{name}", data)

    embeddings, model = embed_rows(run, released), run_encoder(run).identity
    index = vectors.build_index(embeddings, run.settings.device)
    draft.write_file(run, "index/vectors.faiss", vectors.serialize(index))
    for part, start in enumerate(range(0, len(released), _VECTORS_PER_PART)):
        block = embeddings[start : start + _VECTORS_PER_PART]
        offsets = np.arange(len(block) + 1, dtype=np.int32) * model.dimensions
        columns = {
            "skill_id": released["skill_id"].slice(start, len(block)).to_arrow(),
            "model": pa.repeat(model.name, len(block)),
            "embedding": pa.ListArray.from_arrays(offsets, block.ravel()),
        }
        draft.write_table(run, "embeddings", part, pa.table(columns))
