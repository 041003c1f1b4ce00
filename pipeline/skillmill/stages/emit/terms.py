"""Stage 6's share of search: count each skill's terms once, then index a release's."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from skillmill.core.versions import code_version
from skillmill.engine.run import Run
from skillmill.index import postings
from skillmill.rules.parse import document
from skillmill.warehouse import shards
from skillmill.warehouse.cache import Cache, open_cache

# A skill without a name of its own takes its folder's, which the content hash does not cover.
_KEY = pl.concat_str("content_hash", "name").alias("key")
_BATCH = 512


def prepare_terms(run: Run, rows: pl.DataFrame) -> None:
    """Count the terms of those skills whose content has not been seen before."""
    cache = _cache(run)
    keyed = rows.with_columns(_KEY).unique("key", keep="first", maintain_order=True)
    new = keyed.filter(pl.col("key").is_in(cache.missing(keyed["key"])))
    for batch in new.iter_slices(_BATCH):
        texts = shards.read(run.layout, batch, ["name", "description", "body"]).drop("skill_id")
        entries = [postings.skill_entries(*text).tobytes() for text in texts.iter_rows()]
        cache.put(pa.table({"key": batch["key"].to_list(), "entries": entries}))


def lexical_index(run: Run, rows: pl.DataFrame) -> dict[str, bytes]:
    """Return the files that index the released rows, which must be in their final order."""
    prepare_terms(run, rows)
    return postings.encode(postings.invert(_entries(run, rows), rows.height))


def _entries(run: Run, rows: pl.DataFrame) -> Iterator[tuple[int, NDArray[np.uint64]]]:
    numbers = defaultdict(list)
    for number, key in enumerate(rows.select(_KEY).to_series()):
        numbers[key].append(number)
    for found in _cache(run).get(numbers):
        for key, data in zip(found["key"].to_pylist(), found["entries"].to_pylist(), strict=True):
            for number in numbers[key]:
                yield number, np.frombuffer(data, np.uint64)


def _cache(run: Run) -> Cache:
    version = code_version(postings, document)
    return open_cache(run.layout, "terms", version)
