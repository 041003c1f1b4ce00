"""The text of every skill found, kept out of the pipeline's shuffles.

Parsing writes a skill once, into a shard of its repository's neighbours. A row names its shard,
and a later step reads only the columns that it needs.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from skillmill.core.records import File, Skill
from skillmill.warehouse import parquet
from skillmill.warehouse.layout import Layout

KIND = "shards"
"""The cache that holds them."""

_WORDS = pa.list_(pa.string())
_FILE = pa.struct(
    {
        "path": pa.string(),
        "sha256": pa.string(),
        "size": pa.int64(),
        "mode": pa.int32(),
        "problem": pa.string(),
    }
)
SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "name": pa.string(),
        "description": pa.string(),
        "body": pa.string(),
        "front_matter": pa.string(),
        "license_field": pa.string(),
        "tags": _WORDS,
        "allowed_tools": _WORDS,
        "repairs": _WORDS,
        "spec_issues": _WORDS,
        "files": pa.list_(_FILE),
        "description_chars": pa.int32(),
        "body_chars": pa.int32(),
        "body_hash": pa.string(),
        "defect": pa.string(),
        "reason": pa.string(),
        "detail": pa.string(),
    }
)
KEY = pl.concat_str("skill_id", "content_hash").alias("key")
"""A row's key within its shard."""


def scan(layout: Layout, rows: pl.DataFrame, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Yield `skill_id` and the columns asked for, a shard at a time."""
    wanted = rows.select("shard", "skill_id", KEY)
    for (shard,), group in wanted.group_by("shard", maintain_order=True):
        table = parquet.read(layout.private(str(shard)), ["key", *columns])
        found = table.take(pc.index_in(pa.array(group["key"].to_list()), table["key"]))
        yield found.set_column(0, "skill_id", pa.array(group["skill_id"].to_list()))


def read(layout: Layout, rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Return `skill_id` and the columns asked for, in the order of `rows`."""
    empty = SCHEMA.empty_table().select(["key", *columns]).rename_columns(["skill_id", *columns])
    found = pl.DataFrame(pa.concat_tables([empty, *scan(layout, rows, columns)]))
    return rows.select("skill_id").join(found, on="skill_id", how="left", maintain_order="left")


def skills(layout: Layout, rows: pl.DataFrame) -> list[Skill]:
    """Load parsed skills whole, in the order of `rows`."""
    texts = read(layout, rows, ["name", "description", "body", "front_matter", "tags", "files"])
    return [_skill(text) for text in texts.with_columns(rows["content_hash"]).to_dicts()]


def _skill(text: dict[str, Any]) -> Skill:
    text["front_matter"] = json.loads(text["front_matter"])
    text["tags"] = tuple(text["tags"])
    text["files"] = tuple(File(**file) for file in text["files"])
    return Skill(**text)
