"""The last cut: a floor on quality, and the user's own condition on a row of `skills`."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from skillmill.core.errors import UsageError
from skillmill.core.settings import Settings
from skillmill.engine.rows import drop
from skillmill.warehouse.tables import arrow_schema

_NO_FILES: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "lock_configuration": True,
}
_UNSTEADY = "SELECT function_name FROM duckdb_functions() WHERE stability <> 'CONSISTENT'"


def select(rows: pl.DataFrame, skills: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Drop the rows of those `skills` that fall short."""
    floor, named = settings.min_quality, pl.col("skill_id")
    # The score is rounded down, so that it never reads as if it met the floor.
    under = {
        key: f"its quality score is {math.floor(score * 1000) / 1000}, and --min-quality is {floor}"
        for key, score in skills["skill_id", "quality_score"].iter_rows()
        if score < floor
    }
    if under:
        detail = named.replace_strict(under, default=None)
        rows = drop(rows, detail.is_not_null(), "select", pl.lit("under_min_quality"), detail)
    if settings.where:
        schema = arrow_schema("skills")
        with _connected(skills.select(schema.names).to_arrow().cast(schema)) as connection:
            met = connection.execute(_query(settings.where)).fetchall()
        unmet = named.is_in(list({*skills["skill_id"]} - {key for (key,) in met}))
        detail = pl.lit(f"it does not meet --where: {settings.where}")
        rows = drop(rows, unmet, "select", pl.lit("condition_not_met"), detail)
    return rows


def check_condition(where: str | None) -> None:
    """Refuse all but one condition that gives a skill the same answer in every part and build."""
    if not where:
        return
    with _connected(arrow_schema("skills").empty_table()) as connection:
        where.encode()  # an argument may hold bytes that are not UTF-8
        if len(connection.extract_statements(_query(where))) > 1:
            raise UsageError("--where takes one condition, and no statements")
        [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [_query(where)]).fetchall()
        nodes: list[dict[str, Any]] = []
        json.loads(tree, object_hook=nodes.append)
        if sum(node.get("type") == "SELECT_NODE" for node in nodes) != 1:
            raise UsageError("--where sees one row of `skills`, and cannot hold a query")
        called = {str(node.get("function_name")) for node in nodes}
        if unsteady := called & {name for (name,) in connection.execute(_UNSTEADY).fetchall()}:
            raise UsageError(
                f"--where must always give the same rows, so it cannot call {min(unsteady)}(). "
                "For a sample, try hash(skill_id) % 10 = 0"
            )
        connection.execute(_query(where))
        if (kinds := connection.sql(f"SELECT ({where}\n) FROM skills").types) != ["BOOLEAN"]:
            raise UsageError(f"--where must be true or false of a skill, but it gives {kinds[0]}")


def _query(where: str) -> str:
    # The new line ends any comment.
    return f"SELECT skill_id FROM skills WHERE ({where}\n)"


@contextmanager
def _connected(skills: pa.Table) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config=_NO_FILES) as connection:
        connection.register("skills", skills)
        try:
            yield connection
        except (duckdb.Error, UnicodeError) as error:
            cause = " ".join(str(error).partition("\n\nLINE ")[0].split())
            raise UsageError(f"--where is not a condition on `skills`: {cause}") from None
