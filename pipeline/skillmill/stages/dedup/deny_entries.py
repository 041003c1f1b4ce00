"""Which skills, or else which files, each entry of a deny list names.

An entry may have several readings, of which the first that matches anywhere stands. So each
partition lists what it has of every reading, and all choose among those matches alike.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from skillmill.core import progress
from skillmill.core.deny_list import Entry
from skillmill.core.places import Places, fold

_ALIAS = re.compile("it is a link to (.*), which has its own row")
_MATCH = pl.Schema(
    {
        "entry": pl.String(),
        "of_file": pl.Boolean(),
        "reading": pl.Int32(),
        "key": pl.String(),  # a skill's id, or a file's SHA-256
        "whole_repo": pl.Boolean(),
        "link": pl.String(),  # the place that an alias leads to
    }
)
_Match = tuple[str, bool, int, str, bool, str | None]


def match(skills: pl.DataFrame, files: pl.DataFrame, entries: Sequence[Entry]) -> pl.DataFrame:
    found = list(_skills(skills, entries))
    matched = {entry for entry, *_ in found}
    rest = [entry for entry in entries if entry.kind == "place" and entry.text not in matched]
    return pl.DataFrame([*found, *_files(files, rest)], _MATCH, orient="row").unique()


def named_skills(skills: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
    """Return those of `skills` that are named, with the `entry` and if it is a `whole_repo`."""
    named = _standing(matches).filter(~pl.col("of_file"))
    found = [named.select("entry", "whole_repo", skill_id="key")]
    # An alias has no text but that of the skill which it leads to.
    if len(aliases := named.drop_nulls("link")):
        places = Places(skills["repo", "path"].rows())
        linked = [
            (entry, whole_repo, skills["skill_id"][at])
            for entry, whole_repo, link in aliases["entry", "whole_repo", "link"].rows()
            for at in places.at(link)
        ]
        found.append(pl.DataFrame(linked, found[0].schema, orient="row"))
    return pl.concat(found).join(skills, on="skill_id")


def single_files(matches: pl.DataFrame, entries: Sequence[Entry]) -> pl.DataFrame:
    """Return the `sha256` of each file that an `entry` names by its hash, path or folder."""
    placed = _standing(matches).filter("of_file").select(sha256="key", entry="entry").unique()
    matched = set(matches["entry"])
    hashes = [
        (entry.readings[0], entry.text)
        for entry in entries
        if entry.kind != "place" and entry.text not in matched and len(entry.readings[0]) == 64
    ]
    return pl.concat([placed, pl.DataFrame(hashes, placed.schema, orient="row")])


def near_unmatched(
    skills: pl.DataFrame, matches: pl.DataFrame, entries: Sequence[Entry]
) -> pl.DataFrame:
    """Return the places that `warn_of_unmatched` may offer as hints."""
    matched, places = set(matches["entry"]), skills["repo", "path"]
    lost = [one.readings[-1] for one in entries if one.kind == "place" and one.text not in matched]
    near = Places(places.rows() if lost else ()).near
    return places[sorted({at for place in lost for at in near(place)})]


def warn_of_unmatched(
    near: pl.DataFrame, matched: Collection[str], entries: Sequence[Entry]
) -> None:
    places = Places(near.sort("repo", "path").rows())
    for entry in entries:
        if entry.text not in matched:
            hint = places.hint(entry.readings[-1]) if entry.kind == "place" else ""
            progress.warn("deny_unmatched", f"the deny entry {entry.text} matches no skill{hint}")


def _standing(matches: pl.DataFrame) -> pl.DataFrame:
    for column in (pl.col("of_file"), pl.col("reading")):
        matches = matches.filter(column == column.min().over("entry"))
    return matches


def _skills(rows: pl.DataFrame, entries: Sequence[Entry]) -> Iterator[_Match]:
    skills = rows.select("skill_id", "repo", "path", "content_hash", "reason", "detail").rows()
    places = Places(rows["repo", "path"].rows())
    short: dict[tuple[str, str], list[int]] = defaultdict(list)
    for at, (skill_id, _, path, content_hash, *_) in enumerate(skills):
        keys = [("place", fold(path)), ("place", fold(path).rpartition("/")[0])]
        for key in (*keys, ("hash", skill_id), ("hash", content_hash)):
            short[key].append(at)

    for entry in entries:
        for number, reading in enumerate(entry.readings):
            found = short.get((entry.kind, reading), []) + places.within(reading)
            for skill_id, repo, _, _, reason, detail in (skills[at] for at in found):
                whole_repo = f"{fold(repo)}/".startswith(f"{reading}/")
                alias = _ALIAS.fullmatch(detail) if reason == "alias" else None
                link = fold(f"{repo}/{alias[1]}") if alias else None
                yield entry.text, False, number, skill_id, whole_repo, link


def _files(files: pl.DataFrame, entries: Sequence[Entry]) -> Iterator[_Match]:
    distinct = files.select("repo", "path", "sha256").unique() if entries else files.clear()
    places = Places(distinct["repo", "path"].rows())
    for entry in entries:
        for number, reading in enumerate(entry.readings):
            for at in places.within(reading):
                yield entry.text, True, number, distinct["sha256"][at], False, None
