"""Takedowns: skills that must stay out of a release, their clusters, and what holds their text.

Denying a whole repository spares copies in more trusted ones, which are its origins: otherwise
denying one aggregator would take down everything that it copied. What is shared between partitions
grows with the reach of the deny list, and not with the corpus.
"""

import polars as pl

from skillmill.core.deny_list import parse_entries
from skillmill.engine.rows import ALIVE, DISTRUST, drop
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Gather, Sending, Sent, Shuffle
from skillmill.stages.dedup import deny_entries, holders
from skillmill.warehouse import shards
from skillmill.warehouse.layout import Layout

_SKILL = (
    *("skill_id", "repo", "path", "tier", "name", "content_hash", "body_hash", "cluster_id"),
    *("piece", "shard", "license_evidence", "stage", "reason", "detail"),
)


def send_skills(run: Run, *, rows: pl.DataFrame) -> Sending:
    """Their lists of files are read by piece."""
    yield Sent("skills", rows.select(_SKILL), pl.col("piece"))


def match_entries(run: Run, *, skills: pl.DataFrame) -> Sending:
    files = _files(run.layout, skills)
    yield Sent("files", files)
    yield Sent(
        "matches", deny_entries.match(skills, files, parse_entries(run.settings.deny)), "all"
    )


def find_named(
    run: Run, *, skills: pl.DataFrame, files: pl.DataFrame, matches: pl.DataFrame
) -> Sending:
    entries = parse_entries(run.settings.deny)
    reach = pl.when("whole_repo").then(DISTRUST).otherwise(0)
    named = deny_entries.named_skills(skills, matches).select("skill_id", "entry", reach=reach)
    single = deny_entries.single_files(matches, entries)
    having = files.join(single, on="sha256").with_columns(reach=pl.lit(0, pl.Int8))
    both = pl.concat([named.with_columns(own=True), having.select(*named.columns, "own")])
    yield Sent("named", both.join(skills["skill_id", "body_hash"], on="skill_id"), "all")
    yield Sent("denied", holders.denied_files(files, named, having), "all")
    yield Sent("single", single)
    yield Sent("near", deny_entries.near_unmatched(skills, matches, entries), FIRST)


def find_clusters(run: Run, *, skills: pl.DataFrame, named: pl.DataFrame) -> Sending:
    """A named skill that the filter dropped has no cluster, so its copies are found by its body."""
    # A NOTICE from a folder above is no part of the skill, so copies without it may stay.
    clusters = skills.select("body_hash", "cluster_id").drop_nulls().unique()
    reached = named.filter("own").join(clusters, on="body_hash")
    yield Sent("reached", _furthest(reached), "all")


def trace_texts(
    run: Run,
    *,
    skills: pl.DataFrame,
    files: pl.DataFrame,
    named: pl.DataFrame,
    reached: pl.DataFrame,
    denied: pl.DataFrame,
    single: pl.DataFrame,
) -> Sending:
    alive = _drop_named(skills, named, reached).filter(ALIVE)
    yield Sent("traced", holders.trace(run.layout, alive, files, denied, single), FIRST)


def find_copies(
    run: Run,
    *,
    traced: pl.DataFrame,
    denied: pl.DataFrame,
    single: pl.DataFrame,
    named: pl.DataFrame,
    near: pl.DataFrame,
) -> Sending:
    copies = holders.find(run.layout, traced, denied, single)
    matched = {*named["entry"], *copies["entry"]}
    deny_entries.warn_of_unmatched(near, matched, parse_entries(run.settings.deny))
    first = copies.sort("entry", "path").unique("skill_id", keep="first")
    detail = pl.format("{} holds text denied by {}", "path", "entry")
    yield Sent("copies", first.select("skill_id", held=detail), "all")


def drop_rows(
    run: Run,
    *,
    rows: pl.DataFrame,
    named: pl.DataFrame,
    reached: pl.DataFrame,
    copies: pl.DataFrame,
) -> Sending:
    marked, held = (
        _drop_named(rows, named, reached).join(copies, "skill_id", "left"),
        pl.col("held"),
    )
    marked = drop(marked, held.is_not_null(), "deny", pl.lit("denied_copy"), held)
    yield Sent("rows", marked.select(rows.columns))


STEPS = (
    Shuffle("dedup: list files for takedowns", send_skills),
    Shuffle("dedup: match the deny list", match_entries),
    Shuffle("dedup: find denied skills", find_named),
    Shuffle("dedup: find denied clusters", find_clusters),
    Shuffle("dedup: look for denied texts", trace_texts),
    Gather("dedup: find denied copies", find_copies),
    Shuffle("dedup: apply takedowns", drop_rows),
)


def _files(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """List each skill's own files, and those from above it that its licence rests on."""
    skills = rows.select("skill_id", "repo", skill=pl.col("path"), distrust=DISTRUST)
    bundled = (
        shards.read(layout, rows, ["files"])
        .explode("files")
        .unnest("files")
        .join(skills, on="skill_id")
        .with_columns(inner="path", own=True, ships=True)
        .with_columns(path=pl.col("skill").str.replace("[^/]*$", "") + pl.col("path"))
    )
    above = (
        rows.select("skill_id", "license_evidence")
        .explode("license_evidence")
        .unnest("license_evidence")
        .join(bundled, on=["skill_id", "sha256"], how="anti")
        .join(skills, on="skill_id")
        .with_columns(inner="path", own=False, ships=pl.col("kind").is_in(["file", "notice"]))
        .with_columns(pack=pl.lit(None, pl.String))
    )
    columns = ("skill_id", "repo", "distrust", "path", "inner", "sha256", "pack", "own", "ships")
    main = (pl.col("path") == pl.col("skill")).alias("main")
    return pl.concat(part.select(*columns, main) for part in (bundled, above)).drop_nulls("sha256")


def _furthest(reached: pl.DataFrame) -> pl.DataFrame:
    first = reached.sort("reach", "entry").unique("cluster_id", keep="first")
    return first.select("cluster_id", "reach", "entry")


def _drop_named(rows: pl.DataFrame, named: pl.DataFrame, reached: pl.DataFrame) -> pl.DataFrame:
    """Drop the skills that are named, and the clusters that they have reached."""
    entry, columns = pl.col("entry"), rows.columns
    rows = rows.join(named.group_by("skill_id").agg(entry.min()), on="skill_id", how="left")
    rows = drop(rows, entry.is_not_null(), "deny", pl.lit("denied"), "denied by " + entry)
    rows = rows.select(columns).join(_furthest(reached), on="cluster_id", how="left")
    copy = (pl.col("reach") <= DISTRUST).fill_null(False)
    detail = "a copy of the denied " + entry
    return drop(rows, copy, "deny", pl.lit("denied_copy"), detail).select(columns)
