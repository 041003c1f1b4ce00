"""What was added, changed and removed between two releases, and why."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from skillmill.warehouse.database import Database
from skillmill.warehouse.departures import why_dropped, why_gone

Kind = Literal["added", "changed", "removed"]
Row = Mapping[str, Any]


class Change(NamedTuple):
    change: Kind
    skill_id: str
    name: str
    repo: str
    path: str
    reason: str
    detail: str


# The columns compared. `commit`, `copies` and `quality_score` change when other skills do.
_COMPARED = {
    "content": ("content_hash", "modified"),
    "license": ("license", "license_status"),
    "verdict": ("judge", "category", "utility", "robustness", "safety", "flags"),
}
_SIDE = """(
    SELECT skill_id, name, repo, path, content_hash, license, license_status, outcome, stage,
        reason, detail, duplicate_of, judge, category, utility, robustness, safety, flags,
        outcome = 'released' AS released, table_name, text_hash, {key} AS key,
        coalesce(modified, false) AS modified
    FROM {ledger} AS ledger LEFT JOIN {verdicts} AS verdicts USING (skill_id)
    LEFT JOIN (SELECT name AS table_name FROM {sources} WHERE mechanism = 'table')
        ON table_name = source
    LEFT JOIN (SELECT skill_id, {text_hash} AS text_hash FROM {skills}) USING (skill_id)
)"""
_PLAIN = {"key": "skill_id", "text_hash": "NULL"}
# A table spells repositories its own way, has no bundles, and may not have a SKILL.md's own bytes.
_WITH_TABLES = {"key": "[lower(repo), path]", "text_hash": "md5(json([name, description, body]))"}
_HAS_TABLE = "FROM sources WHERE mechanism = 'table'"


def compare(old: Database, new: Database) -> list[Change]:
    """List the released skills that differ: added, changed, then removed, each by location."""
    matching = _WITH_TABLES if old.dicts(_HAS_TABLE) or new.dicts(_HAS_TABLE) else _PLAIN
    tables = ("ledger", "verdicts", "sources", "skills")
    sides = [_SIDE.format(**matching, **{t: d.scan(t) for t in tables}) for d in (old, new)]
    columns = ["released", *(column for group in _COMPARED.values() for column in group)]
    pairs = new.dicts(
        f"""
        SELECT if(a.skill_id IS NULL, NULL, a) AS was, if(b.skill_id IS NULL, NULL, b) AS now
        FROM {sides[0]} AS a FULL JOIN {sides[1]} AS b ON a.key = b.key
        WHERE (a.released OR b.released)
            AND ({" OR ".join(f"a.{column} IS DISTINCT FROM b.{column}" for column in columns)})
        """
    )
    arrived = _by_content(p["now"] for p in pairs if p["was"] is None)
    left = _by_content(p["was"] for p in pairs if p["now"] is None)
    statuses = dict(new.stream("SELECT lower(repo), status FROM repositories")[1])
    edits = _file_edits(old, new)

    changes = []
    for was, now in (pair.values() for pair in pairs):
        kind: Kind
        if not (was and was["released"]):
            kind, why = "added", _why_added(was, _twin(now, left))
        elif now and now["released"]:
            kind, why = "changed", _why_changed(was, now, edits[now["skill_id"]])
        elif now:
            kind, why = "removed", why_dropped(now)
        else:
            moved_to, status = _twin(was, arrived), statuses.get(was["repo"].lower())
            kind, why = "removed", why_gone(new, moved_to, status)
        skill = now if now and now["released"] else was
        if why[0]:
            changes.append(
                Change(kind, skill["skill_id"], skill["name"], skill["repo"], skill["path"], *why)
            )
    return sorted(changes, key=lambda change: (change.change, change.repo, change.path))


def _by_content(skills: Iterable[Row]) -> dict[str, Row]:
    return {it[key]: it for it in skills for key in ("content_hash", "text_hash") if it[key]}


def _twin(skill: Row, others: Mapping[str, Row]) -> Row | None:
    """Find the same skill in another place."""
    other = others.get(skill["content_hash"]) or others.get(skill["text_hash"])
    return other if other and _has_same_content(skill, other) else None


def _has_same_content(one: Row, other: Row) -> bool:
    """A table's row and a skill from elsewhere are compared by name, description and body."""
    column = "content_hash" if one["table_name"] == other["table_name"] else "text_hash"
    return bool(one["content_hash"] == other["content_hash"] or one[column] == other[column])


def _file_edits(old: Database, new: Database) -> dict[str, list[str]]:
    """For skills that both releases have, say which files were added, edited or removed."""
    rows = new.dicts(
        f"""
        SELECT skill_id, path, CASE
            WHEN a.path IS NULL THEN 'added'
            WHEN b.path IS NULL THEN 'removed'
            WHEN a.sha256 IS DISTINCT FROM b.sha256 THEN 'edited'
            WHEN a.mode <> b.mode THEN 'has a new mode'
        END AS edit
        FROM {old.scan("files")} AS a FULL JOIN files AS b USING (skill_id, path)
        WHERE edit IS NOT NULL AND skill_id IN (
            SELECT skill_id FROM skills INTERSECT SELECT skill_id FROM {old.scan("skills")}
        )
        ORDER BY ALL
        """
    )
    edits = defaultdict(list)
    for row in rows:
        edits[row["skill_id"]].append(f"{row['path']} {row['edit']}")
    return edits


def _why_added(was: Row | None, moved_from: Row | None) -> tuple[str, str]:
    if was:
        return "readmitted", f"was dropped at {was['stage']}: {was['reason']}"
    if moved_from:
        return "moved", f"from {moved_from['repo']}/{moved_from['path']}"
    return "new", "first found in this release"


def _why_changed(was: Row, now: Row, edits: list[str]) -> tuple[str, str]:
    moved = {
        reason: [column for column in columns if was[column] != now[column]]
        for reason, columns in _COMPARED.items()
    }
    by_text = was["table_name"] != now["table_name"]
    if _has_same_content(was, now) and (by_text or was["modified"] == now["modified"]):
        moved["content"], edits = [], []
    elif by_text:
        edits = ["its name, description or body differs"]
    values = [f"{c} {was[c]} -> {now[c]}" for c in (*moved["license"], *moved["verdict"])]
    return ",".join(reason for reason in moved if moved[reason]), "; ".join([*edits, *values])
