"""How installed skills stand to the releases of a warehouse. Files decide, and never a claim."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skillmill.check.results import CheckedSkill, Copy
from skillmill.check.subjects import Store, Subject
from skillmill.core import words
from skillmill.core.installed import files_hash
from skillmill.core.records import File
from skillmill.core.skill import Skill
from skillmill.rules.parse.skill import parse_skill
from skillmill.sources.exclusions import is_private
from skillmill.warehouse.database import Database, open_database

_RUN_WORDS = 4
_SAME_SKILL = 0.5
"""From this similarity, a namesake is the same skill with edits."""

_SAME_MAIN_FILE = """
SELECT skill_id, outcome, list(struct_pack(files.path, sha256, size, mode)) AS files
FROM files JOIN ledger USING (skill_id)
WHERE skill_id IN (SELECT skill_id FROM files WHERE sha256 IN (SELECT unnest(?)))
GROUP BY ALL ORDER BY outcome DESC, skill_id
"""
_FATE = "SELECT name, repo, outcome, reason, duplicate_of FROM ledger WHERE skill_id = ?"
_TEXTS = "texts AS (SELECT unnest($keys) AS key, unnest($names) AS name, unnest($bodies) AS body)"
_NAMESAKES = f"""
WITH {_TEXTS}
SELECT key, skill_id, name, repo, skills.body FROM texts JOIN skills USING (name) ORDER BY skill_id
"""
# One pass over the corpus picks, for each text, its namesakes and those with most lines in common.
_CANDIDATES = f"""
WITH {_TEXTS},
ours AS (SELECT DISTINCT key, trim(unnest(string_split(body, chr(10)))) AS line FROM texts),
theirs AS (SELECT skill_id, trim(unnest(string_split(body, chr(10)))) AS line FROM skills),
sharing AS (
    SELECT key, skill_id FROM ours JOIN theirs USING (line) WHERE length(line) > 20
    GROUP BY key, skill_id
    QUALIFY row_number() OVER (PARTITION BY key ORDER BY count(DISTINCT line) DESC, skill_id) <= 5
)
SELECT key, skill_id, name, repo, body
FROM (FROM sharing UNION SELECT key, skill_id FROM texts JOIN skills USING (name))
JOIN skills USING (skill_id) ORDER BY skill_id
"""


def with_standing(
    warehouse: str, subjects: Sequence[Subject], results: Sequence[CheckedSkill], store: Store
) -> list[CheckedSkill]:
    skills = {at: one for at, one in enumerate(subjects) if one.kind == "skill"}
    with open_database(warehouse) as latest:
        changes = dict(_by_files(latest, skills))
        rest = {
            at: parse_skill(one.folder, one.source.repo, store.get)
            for at, one in skills.items()
            if at not in changes
        }
        parsed = {at: one for at, one in rest.items() if isinstance(one, Skill)}
        nearest = _nearest(latest, _CANDIDATES, parsed)
        for at in rest:
            copy = nearest.get(at)
            names = results[at].name, os.path.basename(results[at].folder)
            is_edited = copy and copy.name in names and copy.similarity >= _SAME_SKILL
            changes[at] = {"status": "modified" if is_edited else "unknown", "nearest": copy}
        unknown = {at: one for at, one in parsed.items() if changes[at]["status"] == "unknown"}
        changes |= _withdrawn_and_edited(latest, unknown)
    return [replace(result, **changes.get(at, {})) for at, result in enumerate(results)]


def _releases(latest: Database) -> Iterator[Database]:
    """Open each in turn, the newest first."""
    yield latest
    if layout := latest.release.layout:
        for name in reversed(layout.releases()):
            if name != latest.release.name:
                with open_database(layout.root, name) as release:
                    yield release


def _by_files(latest: Database, skills: dict[int, Subject]) -> Iterator[tuple[int, dict[str, Any]]]:
    hashes = {
        at: files_hash([*one.folder.files, *_code(one)])
        for at, one in skills.items()
        if not one.folder.refusal
    }
    mains = [skills[at].folder.files[0].sha256 for at in hashes]
    known: dict[str, dict[str, Any]] = {}
    for release in _releases(latest) if mains else ():
        for row in release.dicts(_SAME_MAIN_FILE, [mains]):
            if release is latest or row["outcome"] == "released":
                key = files_hash(File(**file) for file in row["files"])
                if standing := _standing(latest, release.release.name, row["skill_id"]):
                    known.setdefault(key, standing)
    return ((at, known[key]) for at, key in hashes.items() if key in known)


def _withdrawn_and_edited(latest: Database, skills: dict[int, Skill]) -> dict[int, dict[str, Any]]:
    """A sync leaves such a skill in place, for the sake of the edits."""
    found: dict[int, dict[str, Any]] = {}
    for release in _releases(latest) if skills else ():
        for at, copy in _nearest(release, _NAMESAKES, skills).items():
            was = _standing(latest, release.release.name, copy.skill_id)
            if copy.similarity >= _SAME_SKILL and was and was["status"] == "withdrawn":
                detail = f"{was['status_detail']}, and this copy is edited"
                found.setdefault(at, was | {"status_detail": detail})
    return found


def _code(skill: Subject) -> Iterator[File]:
    """What was added where a build does not look is an edit. The user's own `.env` is not."""
    return (file for file in skill.extras if not is_private(file.path))


def _standing(latest: Database, release: str, skill_id: str) -> dict[str, Any] | None:
    """Judge files that a skill had in some release by what has become of that skill."""
    is_latest = release == latest.release.name
    fate = next(iter(latest.dicts(_FATE, [skill_id])), None)
    if fate is None:
        status, detail = "withdrawn", f"{skill_id} is no longer in the sources"
    elif fate["outcome"] == "released" and is_latest:
        status, detail = "approved", f"{skill_id} of {fate['repo']}"
    elif fate["outcome"] == "released":
        status, detail = "outdated", f"{skill_id} has changed since release {release}"
    elif not fate["duplicate_of"]:
        status, detail = "withdrawn", f"{skill_id} is dropped as {fate['reason']}"
    elif is_latest:
        return None
    else:
        status, detail = "outdated", f"{fate['duplicate_of']} has taken the place of {skill_id}"
    return {"status": status, "status_detail": detail}


def _nearest(database: Database, query: str, skills: dict[int, Skill]) -> dict[int, Copy]:
    names, bodies = [one.name for one in skills.values()], [one.body for one in skills.values()]
    texts = {"keys": list(skills), "names": names, "bodies": bodies}
    ours, copies = dict(zip(skills, map(_runs, bodies), strict=True)), defaultdict(list)
    for row in database.dicts(query, texts) if skills else ():
        at, theirs = row["key"], _runs(row["body"])
        if shared := len(np.intersect1d(ours[at], theirs, assume_unique=True)):
            similarity = 100 * shared // (len(ours[at]) + len(theirs) - shared) / 100
            copies[at].append(Copy(row["skill_id"], row["name"], row["repo"], similarity))
    return {at: max(found, key=lambda copy: copy.similarity) for at, found in copies.items()}


def _runs(body: str) -> words.Hashes:
    return np.unique(words.runs(words.split(words.fold(body)).hashes, _RUN_WORDS))
