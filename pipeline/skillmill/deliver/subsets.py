"""Some of the released skills: by a condition in SQL, or by their ids."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.warehouse.database import Database
from skillmill.warehouse.gains import JOIN_GAIN


class Chosen(NamedTuple):
    skill_id: str
    name: str
    description: str
    repo: str
    content_hash: str
    license: str | None
    risk: str
    spec_issues: list[str]


def ids_where(database: Database, condition: str) -> list[str]:
    gain = JOIN_GAIN if "gain" in condition.lower() else ""
    rows = database.dicts(f"SELECT skill_id FROM {_skills(database)} {gain} WHERE {condition}")
    return [row["skill_id"] for row in rows]


def risks_where(database: Database, condition: str) -> dict[str, str]:
    ids = ids_where(database, condition)
    rows = rows_of(database, f"SELECT skill_id, risk FROM {_skills(database)}", ids)
    return {row["skill_id"]: row["risk"] for row in rows}


def _skills(database: Database) -> str:
    """In format version 1, only `scans` has a risk."""
    if database.release.format_version > 1:
        return "skills"
    columns = "skills.* REPLACE (scans.risk AS risk)"
    return f"(SELECT {columns} FROM skills JOIN scans USING (skill_id)) AS skills"


def rows_of(database: Database, select: str, ids: Sequence[str]) -> list[dict[str, Any]]:
    condition = "skill_id IN (SELECT unnest(?::TEXT[]))"
    return database.dicts(f"{select} WHERE {condition} ORDER BY ALL", [ids])


def read_chosen(database: Database, ids: Sequence[str]) -> list[Chosen]:
    """Return each skill once, in the order of `ids`."""
    rows = rows_of(database, f"SELECT {', '.join(Chosen._fields)} FROM {_skills(database)}", ids)
    skills = {row["skill_id"]: Chosen(**row)._replace(name=row["name"] or "") for row in rows}
    for skill_id in ids:
        if skill_id not in skills:
            raise UsageError(f"{skill_id} is not a skill of release {database.release.name}")
    return [skills[skill_id] for skill_id in dict.fromkeys(ids)]
