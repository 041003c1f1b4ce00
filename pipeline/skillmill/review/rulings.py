"""Recording and withdrawing rulings on the skills of a release.

`file` comes from `warehouse.ruling_files.find_file`, and `ruling_files.read` lists what it holds.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.core.rubric import RISKS, gravest
from skillmill.core.rulings import KINDS, Kind, Ruling, locate, parse_rulings, revise, spelt
from skillmill.core.text import one_line
from skillmill.rules.license.policy import ruled_license
from skillmill.warehouse import ruling_files
from skillmill.warehouse.database import Database

Row = Mapping[str, Any]

_SKILLS = """
SELECT skill_id, repo, path, content_hash, stage, reason, license_status, scans.risk
FROM ledger JOIN scans USING (skill_id)
WHERE skill_id IN (SELECT unnest(?))
ORDER BY repo, path
"""


class Change(NamedTuple):
    """What happened to the file. `undo` takes it back."""

    added: tuple[Ruling, ...] = ()
    removed: tuple[Ruling, ...] = ()
    refused: tuple[str, ...] = ()
    """A line for each skill on which the ruling could not work."""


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
    if kind not in ("keep", "drop"):
        value = ruled_license(value) if kind == "license" else spelt(kind, value)
    if kind == "distinct_from":
        _skills(database, [value])
    rulings, refused = [], []
    for skill in _skills(database, skill_ids):
        if obstacle := _obstacle(skill, kind, value):
            refused.append(f"{skill['repo']}/{skill['path']} {obstacle}")
            continue
        seen = skill["risk"] if kind == "keep" and skill["risk"] in RISKS else None
        place = {"repo": skill["repo"], "path": skill["path"]}
        what = skill["content_hash"] if kind in ("keep", "drop") else value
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
        added = new | {key: _still_accepting(new[key], one) for one, key in earlier.items()}
        return Change(tuple(added.values()), tuple(earlier), tuple(refused))

    return _apply(file, plan)


def withdraw(
    database: Database, file: str, skill_ids: Iterable[str], kinds: Collection[Kind] = KINDS
) -> Change:
    """Remove the rulings of these kinds on these skills, which may be gone from the release."""
    wanted = set(skill_ids)

    def plan(old: Sequence[Ruling]) -> Change:
        placed = on_skills(database, old)
        return Change((), tuple(one for one in old if placed[one] in wanted and one.kind in kinds))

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
    """Map each ruling to its skill's id, however a person spelt the place."""
    placed = {ruling: ruling.skill_id for ruling in rulings}
    query = "SELECT skill_id FROM ledger WHERE skill_id IN (SELECT unnest(?))"
    known = {row["skill_id"] for row in database.dicts(query, [list(placed.values())])}
    if others := [ruling for ruling, key in placed.items() if key not in known]:
        rows = database.dicts("SELECT skill_id, repo, path FROM ledger")
        found = locate(others, [(row["repo"], row["path"]) for row in rows])
        placed |= {ruling: rows[at]["skill_id"] for ruling, at in found if isinstance(at, int)}
    return placed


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


def _still_accepting(new: Ruling, old: Ruling) -> Ruling:
    """A pardoned skill shows a lower risk, which must not narrow the pardon when it is reworded."""
    if new.kind == "keep" and old.value == new.value and old.risk:
        return replace(new, risk=gravest(old.risk, new.risk or "clear"))
    return new


def _obstacle(skill: Row, kind: Kind, value: str) -> str | None:
    """Say why a ruling could never work."""
    if kind == "distinct_from" and value == skill["skill_id"]:
        return "cannot be distinct from itself"
    if kind != "keep":
        return None
    if skill["stage"] == "deny":
        return "cannot be kept: it is taken down, which only a change to --deny lifts"
    if skill["stage"] == "parse":
        return f"cannot be kept: it could not be read as a skill ({skill['reason']})"
    if skill["reason"] == "alias":
        return "cannot be kept: it is only a link, so rule on the skill that it leads to"
    if skill["reason"] == "credential":
        return "cannot be kept: it holds a credential, which must be removed at its source"
    return None
