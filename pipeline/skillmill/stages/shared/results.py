"""Applying a rule to skills once: its results are cached by each skill's content."""

import json
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import polars as pl

from skillmill.core.skill import Skill
from skillmill.core.versions import code_version
from skillmill.rules.parse import skill as parser
from skillmill.warehouse import shards
from skillmill.warehouse.cache import Cache, open_cache
from skillmill.warehouse.layout import Layout

BATCH = 400


def open_results(layout: Layout, kind: str, rule: ModuleType, *version: str) -> Cache:
    """Open the cache of a rule. The parser's code counts too, since it makes what a rule reads."""
    return open_cache(layout, kind, code_version(rule, parser, shards), *version)


def keys(rows: pl.DataFrame) -> list[str]:
    """A skill with no name of its own takes its folder's, which its content hash leaves out."""
    return (rows["content_hash"] + rows["name"]).to_list()


def uncached(
    layout: Layout, cache: Cache, rows: pl.DataFrame, size: int = BATCH
) -> Iterator[dict[str, Skill]]:
    """Yield the skills that have no result yet, by key, and few enough at a time to fit memory."""
    keyed = rows.select("skill_id", "content_hash", "shard", "path").with_columns(
        key=pl.Series(keys(rows), dtype=pl.String)
    )
    new = keyed.filter(pl.col("key").is_in(cache.missing(keyed["key"])))
    # Neighbours in a repository share files, which a rule may remember from one to the next.
    for batch in (
        new.sort("shard", "path", "skill_id")
        .unique("key", keep="first", maintain_order=True)
        .iter_slices(size)
    ):
        yield dict(zip(batch["key"], shards.skills(layout, batch), strict=True))


def fill(
    layout: Layout, cache: Cache, rows: pl.DataFrame, rule: Callable[[Skill], str | bytes]
) -> None:
    for skills in uncached(layout, cache, rows):
        cache.store({key: rule(skill) for key, skill in skills.items()})


def for_rows(
    layout: Layout, cache: Cache, rows: pl.DataFrame, rule: Callable[[Skill], object]
) -> list[Any]:
    """Return a rule's result for each row, as it comes back from JSON."""
    fill(layout, cache, rows, lambda skill: json.dumps(rule(skill)))
    found = dict(cache.values(wanted := keys(rows)))
    return [json.loads(found[key]) for key in wanted]
