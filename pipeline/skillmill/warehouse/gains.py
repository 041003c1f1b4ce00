"""The views of `warehouse/trials.sql`, for those who have trials and need no release."""

from typing import Any

import duckdb

from skillmill.warehouse import trials
from skillmill.warehouse.database import Database, Parameters, trial_views
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.releases import unreleased

JOIN_GAIN = """
LEFT JOIN (SELECT content_hash, min(gain) AS gain FROM skill_gains GROUP BY 1)
USING (content_hash)"""
"""Gives each row of `skills` the lowest gain that any model had from it: what the filters go by."""


def of_stored(layout: Layout, sql: str, parameters: Parameters = None) -> list[dict[str, Any]]:
    with Database(unreleased(layout)) as database:
        return database.dicts(sql, parameters)


def overall_uplift(rows: trials.Rows) -> list[dict[str, Any]]:
    return of_rows(rows, "FROM uplift WHERE scope = 'all'")


def of_rows(rows: trials.Rows, sql: str) -> list[dict[str, Any]]:
    """What a query would give if these were the only trials."""
    with duckdb.connect() as connection:
        connection.register("trials", trials.as_stored(rows))
        connection.execute(f"CREATE VIEW trial_skills AS {trials.scan('trial_skills', None)}")
        connection.execute("\n".join(trial_views().values()))
        found = connection.sql(sql)
        return [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
