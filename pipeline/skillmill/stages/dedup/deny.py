"""Takedowns: skills that must stay out of a release, and every copy of them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from skillmill.core import progress
from skillmill.core.deny_list import Entry, parse_entries
from skillmill.core.places import Places, fold
from skillmill.engine.rows import DISTRUST, drop
from skillmill.stages.dedup import holders
from skillmill.warehouse import shards, takedowns
from skillmill.warehouse.layout import Layout

_ALIAS = re.compile("it is a link to (.*), which has its own row")
_MOST_LISTED = 10
_NAMED = {"skill_id": pl.String, "entry": pl.String, "whole_repo": pl.Boolean}
_SINGLED_OUT = {"sha256": pl.String, "entry": pl.String}


def deny_rows(layout: Layout, rows: pl.DataFrame, denied: Sequence[str]) -> pl.DataFrame:
    """Drop the skills that the deny list names, their clusters, and whatever holds their text.

    Denying a whole repository spares copies in more trusted ones, which are its origins:
    otherwise denying one aggregator would take down everything that it copied.
    """
    if not (entries := parse_entries(denied)):
        return rows
    places, files = Places(rows["repo", "path"].rows()), _files(layout, rows)
    named = pl.DataFrame(list(_skills(rows, places, entries)), _NAMED, orient="row")
    matched = set(named["entry"])
    rest = [entry for entry in entries if entry.text not in matched]
    single = pl.DataFrame(list(_single_files(files, rest)), _SINGLED_OUT, orient="row")

    reach = pl.when("whole_repo").then(DISTRUST).otherwise(0)
    named = named.join(rows, on="skill_id").select("skill_id", "entry", reach=reach)
    having = files.join(single, on="sha256").with_columns(reach=pl.lit(0, pl.Int8))
    rows = _drop_named(rows, pl.concat([named, having.select(named.columns)]))
    # A NOTICE from a folder above is no part of the skill, so copies without it may stay.
    rows = _drop_clusters(rows, pl.concat([named, having.filter("own").select(named.columns)]))

    copies = holders.find(layout, rows, files, named, having, single)
    matched |= {*having["entry"], *copies["entry"]}
    for entry in entries:
        if entry.text not in matched:
            hint = places.hint(entry.readings[-1]) if entry.kind == "place" else ""
            progress.warn("deny_unmatched", f"the deny entry {entry.text} matches no skill{hint}")
    first = copies.sort("entry", "path").unique("skill_id", keep="first")
    detail = pl.format("{} holds text denied by {}", "path", "entry")
    marked = rows.join(first.select("skill_id", held=detail), on="skill_id", how="left")
    held = pl.col("held")
    return drop(marked, held.is_not_null(), "deny", pl.lit("denied_copy"), held)


def warn_of_changes(rows: pl.DataFrame, before: pl.DataFrame, last: str) -> None:
    """Say what this build lets back in, and what the `last` release has yet to lose."""
    if len(back := takedowns.denied_in(rows, before)):
        progress.warn(
            "denied_readmitted",
            f"this build readmits what release {last} denied: {_listed(back)}. Give "
            "--deny to every build, and deny a skill that moves or goes by its files' SHA-256",
        )
    if len(left := takedowns.denied_in(before, rows)):
        progress.warn(
            "denied_in_earlier_release",
            f"release {last} still holds what is now denied: {_listed(left)}. "
            "Run `skillmill prune` to remove it",
        )


def _listed(rows: pl.DataFrame) -> str:
    places = [f"{repo}/{path}" for repo, path in rows["repo", "path"].head(_MOST_LISTED).rows()]
    more = len(rows) - len(places)
    return ", ".join(places) + (f" and {more:,} more" if more else "")


def _skills(
    rows: pl.DataFrame, places: Places, entries: Sequence[Entry]
) -> Iterator[tuple[str, str, bool]]:
    """Yield the skills that each entry names, and whether it names their whole repository."""
    skills = rows.select("skill_id", "repo", "path", "content_hash", "reason", "detail").rows()
    short: dict[tuple[str, str], list[int]] = defaultdict(list)
    for at, (skill_id, _, path, content_hash, *_) in enumerate(skills):
        keys = [("place", fold(path)), ("place", fold(path).rpartition("/")[0])]
        for key in (*keys, ("hash", skill_id), ("hash", content_hash)):
            short[key].append(at)

    for entry in entries:
        for reading in entry.readings:
            found = short.get((entry.kind, reading), []) + places.within(reading)
            for skill_id, repo, _, _, reason, detail in (skills[at] for at in found):
                whole_repo = f"{fold(repo)}/".startswith(f"{reading}/")
                yield skill_id, entry.text, whole_repo
                # An alias has no text but that of the skill which it leads to.
                if reason == "alias" and (link := _ALIAS.fullmatch(detail)):
                    for at in places.at(fold(f"{repo}/{link[1]}")):
                        yield skills[at][0], entry.text, whole_repo
            if found:
                break


def _single_files(files: pl.DataFrame, entries: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    """Yield the SHA-256 of each file that an entry names by its hash, its path or its folder."""
    by_place = any(entry.kind == "place" for entry in entries)
    distinct = files.select("repo", "path", "sha256").unique() if by_place else files.clear()
    places = Places(distinct["repo", "path"].rows())
    for entry in entries:
        if entry.kind == "place":
            found = next(filter(None, map(places.within, entry.readings)), [])
            yield from ((distinct["sha256"][at], entry.text) for at in found)
        elif len(entry.readings[0]) == 64:
            yield entry.readings[0], entry.text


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


def _drop_named(rows: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    entry = pl.col("entry")
    marked = rows.join(named.group_by("skill_id").agg(entry.min()), on="skill_id", how="left")
    marked = drop(marked, entry.is_not_null(), "deny", pl.lit("denied"), "denied by " + entry)
    return marked.select(rows.columns)


def _drop_clusters(rows: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    # A named skill that the filter dropped has no cluster, so its copies are found by its body.
    reached = (
        named.join(rows.select("skill_id", "body_hash"), on="skill_id")
        .join(rows.select("body_hash", "cluster_id").drop_nulls().unique(), on="body_hash")
        .sort("reach", "entry")
        .unique("cluster_id", keep="first")
        .select("cluster_id", "reach", "entry")
    )
    marked = rows.join(reached, on="cluster_id", how="left")
    copy = (pl.col("reach") <= DISTRUST).fill_null(False)
    detail = "a copy of the denied " + pl.col("entry")
    return drop(marked, copy, "deny", pl.lit("denied_copy"), detail).select(rows.columns)
