"""Choosing released skills by a condition in SQL."""

from skillmill.warehouse.database import Database


def ids_where(database: Database, condition: str) -> list[str]:
    rows = database.dicts(f"SELECT skill_id FROM skills WHERE {condition}")
    return [row["skill_id"] for row in rows]
