"""Applying a rule to skills once: its results are cached by each skill's content."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

import polars as pl

from skillmill.core.skill import Skill
from skillmill.core.versions import code_version
from skillmill.engine.rows import by_piece
from skillmill.rules.parse import skill as parser
from skillmill.warehouse import shards
from skillmill.warehouse.buckets import Bucket, Span, open_bucket
from skillmill.warehouse.layout import Layout

T = TypeVar("T")

BATCH = 400

KEY = (pl.col("content_hash") + pl.col("name")).alias("key")
"""A skill with no name of its own takes its folder's, which its content hash leaves out."""


@dataclass(frozen=True)
class Results:
    layout: Layout
    kind: str
    version: tuple[str, ...]

    def near(self, piece: pl.DataFrame) -> Bucket:
        """Open those of some rows of one piece."""
        return open_bucket(self.layout, Span.of_rows(piece), self.kind, *self.version)


def open_results(layout: Layout, kind: str, rule: ModuleType, *version: str) -> Results:
    """Name the cache of a rule. The parser's code counts too, since it makes what a rule reads."""
    return Results(layout, kind, (code_version(rule, parser, shards), *version))


def keys(rows: pl.DataFrame) -> list[str]:
    return rows.select(KEY)["key"].to_list()


def per_piece(rows: pl.DataFrame, function: Callable[[pl.DataFrame], Iterable[T]]) -> list[T]:
    """Get a value for each row, in order, from a function that takes the rows of one piece."""
    found: dict[int, T] = {}
    for piece in by_piece(rows.with_row_index("position")):
        found.update(zip(piece["position"], function(piece.drop("position")), strict=True))
    return [found[position] for position in range(len(rows))]


def missing(bucket: Bucket, rows: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each `key` that has no result yet."""
    keyed = rows.select("skill_id", "content_hash", "shard", "path", KEY)
    if not (new := bucket.missing(keyed["key"].to_list())):
        return keyed.clear()
    # Neighbours in a repository share files, which a rule may remember from one to the next.
    ordered = keyed.filter(pl.col("key").is_in(new)).sort("shard", "path", "skill_id")
    return ordered.unique("key", keep="first", maintain_order=True)


def uncached(
    layout: Layout, bucket: Bucket, rows: pl.DataFrame, size: int = BATCH
) -> Iterator[dict[str, Skill]]:
    """Yield the skills that have no result yet, by key, and few enough at a time to fit memory."""
    for batch in missing(bucket, rows).iter_slices(size):
        yield dict(zip(batch["key"], shards.skills(layout, batch), strict=True))


def values(
    layout: Layout, results: Results, rows: pl.DataFrame, rule: Callable[[Skill], str | bytes]
) -> list[Any]:
    """Return a rule's text or bytes for each row."""

    def of_piece(piece: pl.DataFrame) -> Iterable[Any]:
        bucket = results.near(piece)
        for skills in uncached(layout, bucket, piece):
            bucket.store({key: rule(skill) for key, skill in skills.items()})
        found = dict(bucket.values(wanted := keys(piece)))
        return (found[key] for key in wanted)

    return per_piece(rows, of_piece)


def for_rows(
    layout: Layout, results: Results, rows: pl.DataFrame, rule: Callable[[Skill], object]
) -> list[Any]:
    """Return a rule's result for each row, as it comes back from JSON."""
    return list(map(json.loads, values(layout, results, rows, lambda one: json.dumps(rule(one)))))
