"""Why a skill that was once released is not any more: a reason's code, and its detail."""

from collections.abc import Mapping, Sequence
from typing import Any

from skillmill.warehouse import caveats
from skillmill.warehouse.database import Database

Row = Mapping[str, Any]


def departures(database: Database, skills: Sequence[Row]) -> dict[str, tuple[str, str]]:
    """Explain those that this release lacks, from their `skill_id`, `repo` and `content_hash`."""
    rows = database.dicts(
        "SELECT skill_id, repo, path, content_hash, outcome, stage, reason, detail, duplicate_of "
        "FROM ledger WHERE skill_id IN (SELECT unnest(?::TEXT[])) "
        "OR (outcome = 'released' AND content_hash IN (SELECT unnest(?::TEXT[]))) ORDER BY ALL",
        [[skill[key] for skill in skills] for key in ("skill_id", "content_hash")],
    )
    found = {row["skill_id"]: row for row in rows}
    copies = {row["content_hash"]: row for row in rows if row["outcome"] == "released"}
    statuses = dict(database.stream("SELECT repo, status FROM repositories")[1])
    reasons = {}
    for skill in skills:
        if not (row := found.get(skill["skill_id"])):
            moved_to = copies.get(skill["content_hash"])
            reasons[skill["skill_id"]] = why_gone(database, moved_to, statuses.get(skill["repo"]))
        elif row["outcome"] != "released":
            reasons[skill["skill_id"]] = why_dropped(row)
    return reasons


def why_dropped(row: Row) -> tuple[str, str]:
    survivor = row["duplicate_of"] and f"duplicate of {row['duplicate_of']}"
    return row["reason"], f"dropped at {row['stage']}: {row['detail'] or survivor or row['reason']}"


def why_gone(database: Database, moved_to: Row | None, status: str | None) -> tuple[str, str]:
    """For a skill that was not even found. `status` is its repository's."""
    if moved_to:
        return "moved", f"to {moved_to['repo']}/{moved_to['path']}"
    if status is None:
        return "source_removed", "no source leads to its repository any more"
    if status != "ok":
        return "source_failed", f"its repository's status is {status}"
    if caveats.only_counts_drops(database.release.manifest) and not database.has_private_side:
        return "unlisted", "dropped or deleted: this release does not name the skills that it drops"
    return "deleted", "no longer in its repository"
