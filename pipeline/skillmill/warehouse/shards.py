"""The text of every skill found, kept out of the pipeline's shuffles.

Parsing writes a skill once, into a shard of its repository's neighbours. A row names its shard,
and a later step reads only the columns that it needs.
"""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from skillmill.core.records import Drop, File, digest
from skillmill.core.skill import Document, Skill
from skillmill.warehouse import blobs, parquet
from skillmill.warehouse.layout import Layout

KIND = "shards"
"""The cache that holds them."""

_DOCUMENT = [field.name for field in dataclasses.fields(Document)]
_WORDS = pa.list_(pa.string())
_FILE = pa.struct(
    {
        "path": pa.string(),
        "sha256": pa.string(),
        "size": pa.int64(),
        "mode": pa.int32(),
        "problem": pa.string(),
        "pack": pa.string(),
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
        "reason": pa.string(),
        "detail": pa.string(),
    }
)
KEY = pl.concat_str("skill_id", "content_hash").alias("key")
"""Finds a row within its shard, as the first word of its `key`."""


def key(skill_id: str, content_hash: str, files: Sequence[File]) -> str:
    """A shard names packs, so it is no longer good for files that have been stored anew."""
    packs = digest(*(file.pack or "" for file in files))
    return f"{skill_id}{content_hash} {packs[:16]}"


def scan(layout: Layout, rows: pl.DataFrame, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Yield `skill_id` and the columns asked for, a shard at a time."""
    wanted = rows.select("shard", "skill_id", KEY)
    for (shard,), group in wanted.group_by("shard", maintain_order=True):
        table = parquet.read(layout.private(str(shard)), ["key", *columns])
        keys = pc.list_element(pc.split_pattern(table["key"], " "), 0)
        found = table.take(pc.index_in(pa.array(group["key"].to_list()), keys))
        yield found.set_column(0, "skill_id", pa.array(group["skill_id"].to_list()))


def read(layout: Layout, rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Return `skill_id` and the columns asked for, in the order of `rows`."""
    empty = SCHEMA.empty_table().select(["key", *columns]).rename_columns(["skill_id", *columns])
    found = pl.DataFrame(pa.concat_tables([empty, *scan(layout, rows, columns)]))
    return rows.select("skill_id").join(found, on="skill_id", how="left", maintain_order="left")


def record(files: Sequence[File], parsed: Skill | Drop) -> dict[str, Any]:
    """Return a shard's row for a skill, or for a file that could not be read as one."""
    listed = {"files": [{name: getattr(file, name) for name in _FILE.names} for file in files]}
    if isinstance(parsed, Drop):
        return listed | parsed._asdict()
    return {
        **listed,
        **{name: getattr(parsed, name) for name in _DOCUMENT},
        "front_matter": json.dumps(parsed.front_matter, ensure_ascii=False),
        "description_chars": len(parsed.description),
        "body_chars": len(parsed.body.strip()),
    }


def skills(layout: Layout, rows: pl.DataFrame) -> list[Skill]:
    """Load parsed skills, in the order of `rows`. It undoes `record`."""
    found = {}
    paths = dict(rows.select("skill_id", "path").iter_rows())
    for table in scan(layout, rows, [*_DOCUMENT, "files"]):
        for fields in table.to_pylist():
            skill_id = fields.pop("skill_id")
            fields["front_matter"] = json.loads(fields["front_matter"])
            fields["files"] = [File(**file) for file in fields["files"]]
            fields |= {name: tuple(each) for name, each in fields.items() if type(each) is list}
            found[skill_id] = fields
    load = blobs.Loader(layout, blobs.places(f for each in found.values() for f in each["files"]))
    return [Skill(**found[each], path=paths[each], load=load) for each in rows["skill_id"]]
