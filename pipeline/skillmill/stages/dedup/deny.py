"""Takedowns: skills that must stay out of a release, and every copy of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.text import read_file
from skillmill.engine.rows import DISTRUST, drop
from skillmill.warehouse import shards
from skillmill.warehouse.layout import Layout

_LABEL = re.compile(r"(repo|repository|path|content|id)(?:\s*:\s*|\s+)(.*)", re.IGNORECASE)
_HASH = re.compile(r"(?:sha256:)?((?:[0-9a-f]{16}){1,2}|[0-9a-f]{64})", re.IGNORECASE)
_GITHUB = re.compile(
    r"(?:https?://)?(?:www\.)?github\.com/([^/]+/[^/]+?)(?:\.git)?(?:/(?:tree|blob)/[^/]+(/.*))?/?"
)


@dataclass(frozen=True)
class Entry:
    kind: Literal["place", "hash"]
    value: str
    """In lower case: a takedown should not fail on a capital letter."""


def parse_entry(line: str) -> Entry:
    """Read one takedown: a repository, a path, a skill's id or a hash, with or without a label."""
    labelled = _LABEL.fullmatch(line.strip())
    label, value = (labelled[1].lower(), labelled[2]) if labelled else (None, line.strip())
    if label in (None, "content", "id") and (found := _HASH.fullmatch(value)):
        return Entry("hash", found[1].lower())
    if label in ("content", "id"):
        raise UsageError(f"{value!r} is not a skill id, a content hash or a SHA-256")
    if url := _GITHUB.fullmatch(value):
        value = url[1] + (url[2] or "")
    value = re.sub(r"^\w+://|\.git/?$", "", value).strip("/")
    if not value:
        raise UsageError(f"{line!r} names no repository, path or content")
    return Entry("place", value.lower())


def read_deny_file(path: str) -> tuple[str, ...]:
    """Return a deny file's entries, less comments, having checked each."""
    entries = []
    for number, line in enumerate(read_file(path, "the deny file").splitlines(), 1):
        if entry := re.sub(r"(^|\s)#.*", "", line).strip():
            try:
                parse_entry(entry)
            except UsageError as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
            entries.append(entry)
    return tuple(entries)


def deny_rows(layout: Layout, rows: pl.DataFrame, denied: Sequence[str]) -> pl.DataFrame:
    """Drop the skills that the deny list names, and the other members of their clusters.

    Denying a whole repository spares copies in more trusted ones, which are its origins:
    otherwise denying one aggregator would take down everything that it copied.
    """
    if not denied:
        return rows
    entries = pl.DataFrame(
        [(text, *vars(parse_entry(text)).values()) for text in denied],
        ["entry", "kind", "value"],
        orient="row",
    )
    hits = pl.concat(
        aliases.join(entries, on=["kind", "value"]) for aliases in _aliases(layout, rows, entries)
    )
    for text in sorted(set(entries["entry"]) - set(hits["entry"])):
        progress.note(f"warning: the deny entry {text} matches no skill")

    # A named skill that the filter dropped has no cluster, so its copies are found by its body.
    named = hits.join(rows, on="skill_id").select(
        "skill_id", "entry", "body_hash", reach=pl.when("whole_repo").then(DISTRUST).otherwise(0)
    )
    clusters = rows.select("body_hash", "cluster_id").drop_nulls().unique()
    reached = (
        named.join(clusters, on="body_hash")
        .sort("reach", "entry")
        .unique("cluster_id", keep="first")
        .select("cluster_id", "reach", copy_of="entry")
    )
    marked = rows.join(
        named.group_by("skill_id").agg(pl.col("entry").min()), on="skill_id", how="left"
    ).join(reached, on="cluster_id", how="left")

    entry, copy_of = pl.col("entry"), pl.col("copy_of")
    marked = drop(marked, entry.is_not_null(), "deny", pl.lit("denied"), "denied by " + entry)
    copy = copy_of.is_not_null() & (pl.col("reach") <= DISTRUST)
    return drop(marked, copy, "deny", pl.lit("denied_copy"), "a copy of the denied " + copy_of)


def _aliases(layout: Layout, rows: pl.DataFrame, entries: pl.DataFrame) -> Iterable[pl.DataFrame]:
    """Yield everything that each skill can be denied by."""

    def alias(frame: pl.DataFrame, kind: str, value: pl.Expr, whole: bool = False) -> pl.DataFrame:
        return frame.select(
            "skill_id", kind=pl.lit(kind), value=value.str.to_lowercase(), whole_repo=whole
        )

    path = pl.col("path")
    yield alias(rows, "place", pl.col("repo"), whole=True)
    yield alias(rows, "place", path)
    yield alias(rows, "place", path.str.replace("/[^/]*$", ""))
    segments = rows.select("skill_id", "repo", parts=path.str.split("/"))
    depth = 1
    while not (segments := segments.filter(pl.col("parts").list.len() >= depth)).is_empty():
        prefix = pl.col("parts").list.head(depth).list.join("/")
        yield alias(segments, "place", pl.col("repo") + "/" + prefix)
        depth += 1

    yield alias(rows, "hash", pl.col("skill_id"))
    yield alias(rows, "hash", pl.col("content_hash"))
    if (entries.filter(kind="hash")["value"].str.len_chars() == 64).any():
        for table in shards.scan(layout, rows, ["files"]):
            files = pl.DataFrame(table).explode("files")
            yield alias(files, "hash", pl.col("files").struct.field("sha256"))
