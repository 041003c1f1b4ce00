"""Between rows and arrays: load the texts of a build, and write their links back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from skillmill.core.records import digest
from skillmill.core.versions import code_version
from skillmill.core.words import Positions
from skillmill.engine.rows import DISTRUST
from skillmill.stages.dedup import sketches
from skillmill.stages.dedup.clusters import Values
from skillmill.stages.dedup.texts import Texts, assemble, gather, representatives
from skillmill.warehouse import shards
from skillmill.warehouse.cache import Cache, open_cache
from skillmill.warehouse.layout import Layout

Method = Literal["exact", "minhash", "embedding", "llm"]

_SEGMENT = 512
_ONE_AUTHORS = 250
"""A folder of an aggregator that has more skills than this is taken to mix authors."""


@dataclass(frozen=True)
class Corpus:
    """Texts in order of trust, then of id, so that nothing depends on how the rows arrived."""

    texts: Texts
    members: pl.DataFrame
    """Each `skill_id` with the position of its `text`, and its `linked_owners`."""
    firsts: pl.DataFrame
    """For each text, the first skill that has it: enough of a row to read its shard."""
    representative: Positions
    """For each text, the one that the exact method lets stand for it."""


@dataclass(frozen=True)
class Links:
    """Representatives, each with the centre that it was verified against."""

    member: Positions
    centre: Positions
    score: Values
    method: NDArray[np.str_] | Method


_kept: dict[tuple[Layout, str], Corpus] = {}


def sketch_rows(layout: Layout, rows: pl.DataFrame) -> Cache:
    """Sketch the bodies that have never been seen, and return the cache that holds them all."""
    cache = open_cache(layout, "sketches", code_version(sketches))
    new = pl.Series(cache.missing(rows["body_hash"]), dtype=pl.String)
    unseen = rows.filter(pl.col("body_hash").is_in(new.implode())).unique("body_hash")
    for part in unseen.sort("shard", "body_hash").iter_slices(_SEGMENT):
        bodies = shards.read(layout, part, ["body"])["body"]
        cache.put(sketches.sketch_all(part["body_hash"].to_list(), bodies))
    return cache


def load(layout: Layout, rows: pl.DataFrame, *, keep: bool = False) -> Corpus:
    """Load at least one parsed row.

    With `keep`, the next call is spared the work if it comes to this process with the same rows.
    """
    rows = rows.select("skill_id", "content_hash", "shard", "body_hash", "tier", "repo", "path")
    rows = rows.sort(DISTRUST, "skill_id")
    key = layout, digest(*rows["skill_id"], *rows["content_hash"], *rows["shard"])
    corpus = _kept.pop(key, None)
    _kept.clear()
    corpus = corpus or _load(layout, rows)
    if keep:
        _kept[key] = corpus
    return corpus


def _load(layout: Layout, rows: pl.DataFrame) -> Corpus:
    identity = ["body_hash", "name", "description"]
    headed = rows.hstack(shards.read(layout, rows, [*identity[1:], "front_matter"])[:, 1:])
    firsts = headed.unique(identity, keep="first", maintain_order=True).with_row_index("text")
    members = headed.join(firsts.select("text", *identity), on=identity)
    housed = _housed(members)
    members = members.select("skill_id", "text", linked_owners=_owners("front_matter"))
    del headed
    texts = assemble(firsts, gather(sketch_rows(layout, firsts).get(firsts["body_hash"])), housed)
    pa.default_memory_pool().release_unused()
    in_body = texts.bodies.owners.gather(texts.body[members["text"]])
    members = members.with_columns(pl.col("linked_owners").list.concat(in_body))
    return Corpus(texts, members, firsts.select(rows.columns), representatives(texts))


def _housed(members: pl.DataFrame) -> Positions:
    """Pair texts with their homes: their repositories, or each small folder in an aggregator."""
    gathered = pl.col("tier") == "aggregator"
    whole = members.filter(~gathered, pl.col("repo") != "").select("text", home="repo")
    folders = pl.col("path").str.split("/")
    parts = (
        members.filter(gathered)
        .select("text", "repo", folders, depth=pl.int_ranges(1, folders.list.len() - 1))
        .explode("depth")
        .drop_nulls()
        .select(
            "text", home=pl.col("repo") + "/" + pl.col("path").list.head("depth").list.join("/")
        )
        .filter(pl.len().over("home") <= _ONE_AUTHORS)
    )
    housed = pl.concat([whole, parts]).with_columns(pl.col("home").rank("dense"))
    return housed.to_numpy().astype(np.intp)


def _owners(column: str) -> pl.Expr:
    links = pl.col(column).fill_null("").str.to_lowercase().str.extract_all(sketches.OWNER)
    return links.list.eval(pl.element().str.extract(sketches.OWNER))


def write_links(rows: pl.DataFrame, corpus: Corpus, links: Links) -> pl.DataFrame:
    """Put into their centres' clusters all skills that the linked representatives stand for."""
    centres = corpus.firsts["skill_id"].gather(links.centre)
    found = pl.DataFrame(
        {
            "representative": links.member,
            "is_centre": links.member == links.centre,
            "centre_id": centres,
            "cluster_id": pl.Series(map(cluster_id, centres), dtype=pl.String),
            "method": np.broadcast_to(links.method, len(centres)),
            "score": links.score,
        }
    )
    linked = pl.col("skill_id") != pl.col("centre_id")
    method = pl.when("is_centre").then(pl.lit("exact")).otherwise("method")
    changes = (
        corpus.members.with_columns(representative=corpus.representative[corpus.members["text"]])
        .join(found, on="representative")
        .select(
            "skill_id",
            "cluster_id",
            "centre_id",
            "linked_owners",
            link_method=pl.when(linked).then(method),
            link_score=pl.when(linked).then(pl.col("score").cast(pl.Float32)),
        )
    )
    return rows.update(changes, on="skill_id", include_nulls=True)


def cluster_id(centre_id: str) -> str:
    return digest("cluster", centre_id)[:16]
