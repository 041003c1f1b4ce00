"""Which skills a person means to rule on, and what the ruling will leave as it is."""

import fnmatch
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from skillmill.core.errors import UsageError
from skillmill.core.places import fold
from skillmill.core.rulings import Kind, Ruling
from skillmill.review.lookup import find_skills
from skillmill.review.rulings import Standing
from skillmill.warehouse.database import Database

_DANGEROUS = """
SELECT skill_id, repo || '/' || path AS place FROM ledger JOIN scans USING (skill_id)
WHERE risk = 'dangerous' AND skill_id IN (SELECT unnest(?)) ORDER BY place
"""
_AFFECTED = """
SELECT skill.skill_id, skill.duplicate_of,
    skill.license_status <> 'allowed' AS unlicensed,
    survivor.outcome = 'released' AS stood_for,
    skill.outcome = 'released' AND EXISTS (
        FROM ledger AS other
        WHERE other.duplicate_of = skill.skill_id AND other.content_hash <> skill.content_hash
            AND other.skill_id NOT IN (SELECT unnest($ids))
    ) AS has_stand_in
FROM ledger AS skill LEFT JOIN ledger AS survivor ON survivor.skill_id = skill.duplicate_of
WHERE skill.skill_id IN (SELECT unnest($ids))
"""


def to_rule_on(database: Database, typed: Sequence[str], kind: Kind) -> tuple[list[str], list[str]]:
    """Return ids, and a line for each skill that is left out.

    Only a pattern may stand for several skills, since names are not identity. It pardons no
    dangerous one, which its author may never have read.
    """
    named = [one_skill(database, text) for text in typed if "*" not in text]
    matched = [key for text in typed if "*" in text for key in _all_fitting(database, text)]
    swept = [key for key in matched if kind == "keep" and key not in named]
    unread = {row["skill_id"]: row["place"] for row in database.dicts(_DANGEROUS, [swept])}
    notes = [
        f"{at} is dangerous: read it, and keep it by its id, {key}" for key, at in unread.items()
    ]
    if not (ids := [key for key in dict.fromkeys(named + matched) if key not in unread]):
        raise UsageError(notes[0])
    return ids, notes


def one_skill(database: Database, text: str) -> str:
    first, *others = find_skills(database, text)
    if others:
        raise UsageError(
            f"{text} matches {len(others) + 1:,} skills: give an id, such as {first['skill_id']} "
            f"or {others[0]['skill_id']}, or a pattern; `skillmill why` tells them apart"
        )
    return str(first["skill_id"])


def among_ruled(
    database: Database, made: Sequence[Standing], typed: Sequence[str]
) -> list[Standing]:
    """Choose rulings by their skills, which may be gone from the release."""
    ids: set[str] = set()
    for text in typed:
        fits = _fits(text)
        ids |= {key for one, key, _ in made if fits(key, one.repo, one.path)}
        with suppress(UsageError):
            found = () if "*" in text else find_skills(database, text)
            ids |= {skill["skill_id"] for skill in found}
        ids.update(_by_pattern(database, text) if "*" in text else ())
    return [one for one in made if one.skill_id in ids]


def caveats(database: Database, rulings: Sequence[Ruling]) -> Iterator[str]:
    """Say where new rulings will do less, or more, than their author may expect."""
    by_id = {ruling.skill_id: ruling for ruling in rulings}
    manifest = database.release.manifest
    gated, own = (
        manifest["settings"].get("license_policy") != "any",
        manifest.get("first_party", ()),
    )
    for skill in database.dicts(
        f"{_AFFECTED} ORDER BY skill.repo, skill.path", {"ids": list(by_id)}
    ):
        ruling, survivor = by_id[skill["skill_id"]], skill["duplicate_of"]
        place = f"{ruling.repo}/{ruling.path}"
        alone = skill["stood_for"] and survivor not in by_id
        if ruling.kind == "keep" and gated and skill["unlicensed"] and ruling.repo not in own:
            yield f"{place} stays withheld for its licence, which only --license overrules"
        elif ruling.kind == "keep" and alone:
            yield f"{place} will take the place of {survivor}; --distinct-from releases both"
        elif ruling.kind in ("drop", "category") and alone:
            yield f"{place} is a duplicate: {survivor} is the one that is released"
        elif ruling.kind == "drop" and skill["has_stand_in"]:
            yield f"another version of {place} may take its place: `skillmill why` lists them"


def _all_fitting(database: Database, pattern: str) -> list[str]:
    if not (found := _by_pattern(database, pattern)):
        raise UsageError(f"no name or path in release {database.release.name} fits {pattern!r}")
    return found


def _by_pattern(database: Database, pattern: str) -> list[str]:
    fits, (_, rows) = (
        _fits(pattern),
        database.stream("SELECT skill_id, name, repo, path FROM ledger"),
    )
    return [key for key, name, repo, path in rows if fits(name or "", repo, path)]


def _fits(pattern: str) -> Callable[[str, str, str], bool]:
    """Match a whole name, or a path with or without its repository and its file's name."""
    literal = re.sub(r"[?\[]", r"[\g<0>]", fold(pattern.strip()))
    whole = re.compile(fnmatch.translate(literal)).match

    def fits(name: str, repo: str, path: str) -> bool:
        files = fold(path), fold(f"{repo}/{path}")
        folders = (file.rpartition("/")[0] for file in files)
        return any(map(whole, (name.casefold(), *files, *folders)))

    return fits
