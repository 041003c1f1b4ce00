"""From what a person types to rows of the ledger."""

from collections.abc import Sequence
from typing import Any

from skillmill.core.errors import UsageError
from skillmill.warehouse.database import Database

# The most exact reading of the text that matches anything wins, with all of its matches.
_MATCHES = """
WITH named AS (
    SELECT *, regexp_replace(repo || '/' || path, '/[^/]*$', '') AS folder
    FROM (SELECT skill_id, name, outcome, stage, reason, repo, path FROM ledger)
), ranked AS (
    SELECT * EXCLUDE (folder), CASE
        WHEN skill_id = lower($text) THEN 1
        WHEN $text IN (path, repo || '/' || path, repo || ':' || path) THEN 2
        WHEN lower(name) = lower($text) OR folder IN ($text, repo || '/' || $text) THEN 3
        WHEN length($text) >= 4 AND starts_with(skill_id, lower($text)) THEN 4
        WHEN ends_with($text, '/' || repo || '/' || path) OR ends_with($text, '/' || folder) THEN 5
        WHEN ends_with('/' || repo || '/' || path, '/' || $text)
            OR ends_with('/' || folder, '/' || $text) THEN 6
        WHEN contains(path, '/') AND (
            ends_with($text, '/' || path) OR ends_with($text, folder[length(repo) + 1:])
        ) THEN 7
    END AS exactness
    FROM named
)
SELECT * EXCLUDE (exactness) FROM ranked
WHERE exactness IS NOT NULL
QUALIFY exactness = min(exactness) OVER ()
ORDER BY outcome DESC, reason, repo, path
"""
_NEAR_NAMES = """
SELECT name FROM (SELECT DISTINCT name FROM ledger)
WHERE jaro_winkler_similarity(lower(name), lower($text)) > 0.85
ORDER BY jaro_winkler_similarity(lower(name), lower($text)) DESC, name
LIMIT 3
"""


def find_skills(database: Database, wanted: str) -> list[dict[str, Any]]:
    """Match an id or its start, a name, or a path with or without its repository and file name.

    Released skills come first. No match is an error that suggests names.
    """
    text = _cleaned(wanted)
    if matches := database.dicts(_MATCHES, {"text": text}):
        return matches
    near = [row["name"] for row in database.dicts(_NEAR_NAMES, {"text": text})]
    hint = f": did you mean {' or '.join(near)}?" if near else ""
    raise UsageError(f"no skill in release {database.release.name} matches {wanted!r}{hint}")


def released_ids(database: Database, wanted: Sequence[str]) -> list[str]:
    """Read each text as exactly one released skill, or say why it is not."""
    query = "SELECT skill_id FROM skills WHERE skill_id IN (SELECT unnest(?))"
    whole = {row["skill_id"] for row in database.dicts(query, [list(map(_cleaned, wanted))])}
    return [text if text in whole else _released_id(database, text) for text in wanted]


def _cleaned(wanted: str) -> str:
    return wanted.strip().removeprefix("./").rstrip("/").encode(errors="replace").decode()


def _released_id(database: Database, wanted: str) -> str:
    first, *others = find_skills(database, wanted)
    if first["outcome"] != "released":
        raise UsageError(
            f"{wanted} was not released ({first['stage']}: {first['reason']}): "
            f"see `skillmill why {first['skill_id']}`"
        )
    if rivals := [other["skill_id"] for other in others if other["outcome"] == "released"]:
        raise UsageError(
            f"{wanted} matches {len(rivals) + 1} released skills: "
            f"give an id, such as {first['skill_id']} or {rivals[0]}"
        )
    return str(first["skill_id"])
