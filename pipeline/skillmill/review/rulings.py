"""Recording and withdrawing rulings on the skills of a release.

`file` comes from `warehouse.ruling_files.find_file`, and `ruling_files.read` lists what it holds.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.core.rubric import RISKS
from skillmill.core.ruling_yaml import parse_rulings, revise
from skillmill.core.rulings import Kind, Ruling, follow_moves, locate, obstacle, spelt
from skillmill.core.text import one_line
from skillmill.rules.license.policy import ruled_license
from skillmill.rules.safety.credentials import redact
from skillmill.warehouse import ruling_files
from skillmill.warehouse.database import Database

Row = Mapping[str, Any]

_SKILLS = """
SELECT skill_id, repo, path, content_hash, stage, reason, scans.risk, twins
FROM (SELECT *, count(*) OVER (PARTITION BY content_hash) - 1 AS twins FROM ledger)
JOIN scans USING (skill_id)
WHERE skill_id IN (SELECT unnest(?))
ORDER BY repo, path
"""


APPLIED, WAITING = "applied", "waits for the next build"


class Change(NamedTuple):
    """What happened to the file. `undo` takes it back."""

    added: tuple[Ruling, ...] = ()
    removed: tuple[Ruling, ...] = ()
    refused: tuple[str, ...] = ()
    """A line for each skill on which the ruling could not work."""


class Standing(NamedTuple):
    ruling: Ruling
    skill_id: str
    status: str
    """APPLIED, WAITING, or why the release did not apply it."""


def record(
    database: Database,
    file: str,
    skill_ids: Sequence[str],
    kind: Kind,
    reason: str,
    value: str = "",
) -> Change:
    """Rule on skills, in place of their earlier rulings on the same question.

    `value` is the category, the other skill's id or the licence. Raises UsageError if the ruling
    can work on none of the skills.
    """
    if not (reason := one_line(reason)):
        raise UsageError("a ruling needs a reason")
    if layout := database.release.layout:
        ruling_files.refuse_lost(layout, file)
    if kind not in ("keep", "drop"):
        value = ruled_license(value) if kind == "license" else spelt(kind, value)
    if kind == "distinct_from":
        _skills(database, [value])
    rulings, refused = [], []
    for skill in _skills(database, skill_ids):
        if refusal := _refusal(skill, kind, value):
            refused.append(f"{skill['repo']}/{skill['path']} {refusal}")
            continue
        seen = skill["risk"] if kind == "keep" and skill["risk"] in RISKS else None
        place = {"repo": skill["repo"], "path": skill["path"]}
        what = _files_ruled_on(skill, kind) if kind in ("keep", "drop") else value
        rulings.append(Ruling(**place, kind=kind, value=what, reason=reason, risk=seen))
    if not rulings:
        raise UsageError(refused[0] if refused else "no skill was named")
    new = {ruling.skill_id: ruling for ruling in rulings}

    def plan(old: Sequence[Ruling]) -> Change:
        earlier = {
            ruling: key
            for ruling, key in on_skills(database, old).items()
            if key in new and new[key].question == ruling.question
        }
        added = new | {key: _reworded(new[key], one) for one, key in earlier.items()}
        return Change(tuple(added.values()), tuple(earlier), tuple(refused))

    return _apply(file, plan)


def undo(file: str, change: Change) -> Change:
    """Take a change back. A ruling that someone has made since then stays."""

    def plan(old: Sequence[Ruling]) -> Change:
        removed = set(old) & set(change.added)
        taken = {(one.skill_id, one.question) for one in old if one not in removed}
        free = (one for one in change.removed if (one.skill_id, one.question) not in taken)
        return Change(tuple(free), tuple(one for one in old if one in removed))

    return _apply(file, plan)


def on_skills(database: Database, rulings: Sequence[Ruling]) -> dict[Ruling, str]:
    """Map each ruling to its skill's id, however the place is spelt and wherever it has moved."""
    ids = {ruling: ruling.skill_id for ruling in rulings}
    query = "SELECT skill_id FROM ledger WHERE skill_id IN (SELECT unnest(?))"
    if len(database.dicts(query, [list(ids.values())])) < len(set(ids.values())):
        rows = database.dicts("SELECT skill_id, repo, path, content_hash FROM ledger ORDER BY 2, 3")
        placed = list(locate(rulings, [(row["repo"], row["path"]) for row in rows]))
        placed = follow_moves(placed, [row["content_hash"] for row in rows])
        ids |= {ruling: rows[at]["skill_id"] for ruling, at in placed if isinstance(at, int)}
    return ids


def standing(database: Database, rulings: Sequence[Ruling]) -> list[Standing]:
    """Say what the release made of each ruling."""
    query = "SELECT skill_id, ruling, value, accepted_risk, reason, detail FROM rulings"
    built = {tuple(row.values())[:-1]: row["detail"] or APPLIED for row in database.dicts(query)}
    return [
        Standing(
            one, key, built.get((key, one.kind, one.value, one.risk, redact(one.reason)), WAITING)
        )
        for one, key in on_skills(database, rulings).items()
    ]


def _apply(file: str, plan: Callable[[Sequence[Ruling]], Change]) -> Change:
    changes = []

    def changed(text: str) -> str:
        changes.append(change := plan(parse_rulings(text, file)))
        return revise(text, file, set(change.removed).__contains__, change.added)

    ruling_files.edit(file, changed)
    return changes[-1]


def _skills(database: Database, skill_ids: Sequence[str]) -> list[dict[str, Any]]:
    skills = database.dicts(_SKILLS, [list(skill_ids)])
    if missing := set(skill_ids) - {skill["skill_id"] for skill in skills}:
        raise UsageError(f"release {database.release.name} has no skill {min(missing)}")
    return skills


def _files_ruled_on(skill: Row, kind: Kind) -> str:
    """Dropping a mere copy must not drop the skill that it was copied from."""
    mere_copy = skill["twins"] and skill["stage"] not in (None, "judge", "license", "select")
    return "true" if kind == "drop" and mere_copy else str(skill["content_hash"])


def _reworded(new: Ruling, old: Ruling) -> Ruling:
    """A drop that is given again reaches the same copies as before."""
    return replace(new, value=old.value) if new.kind == old.kind == "drop" else new


def _refusal(skill: Row, kind: Kind, value: str) -> str | None:
    """Say why a ruling could never work."""
    if kind == "distinct_from" and value == skill["skill_id"]:
        return "cannot be distinct from itself"
    cause = obstacle(skill["stage"], skill["reason"]) if kind == "keep" else None
    return cause and f"cannot be kept: {cause}"
