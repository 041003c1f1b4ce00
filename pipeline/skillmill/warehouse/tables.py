"""The tables of a release, as `schemas/tables.toml` defines them."""

import functools
import tomllib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from skillmill.core.resources import data_path
from skillmill.warehouse.layout import FORMAT_VERSION

if TYPE_CHECKING:
    import pyarrow as pa

WHERE_STORED = {"ledger": "shard", "files": "pack"}
"""The column that a table has on the private side only, and in no view."""

# DuckDB knows Arrow's other names, but it counts an integer's width in bytes.
_SQL_TYPES = {"int8": "TINYINT", "float32": "FLOAT", "float64": "DOUBLE", "date32": "DATE"}


@dataclass(frozen=True)
class Table:
    row: str
    """What one row stands for."""
    columns: dict[str, list[str]]
    """Each column's type and meaning."""
    private: bool = False
    withheld: list[str] | Literal["rows", "all"] | None = None
    since: int = 1
    """The first format version that has it."""


@functools.cache
def tables(version: int = FORMAT_VERSION) -> dict[str, Table]:
    """The tables and columns that a release of this format version stores."""
    found = {}
    for name, table in _definitions()["tables"].items():
        columns = {
            column: [kind, meaning]
            for column, (kind, meaning, *since) in table["columns"].items()
            if max(since, default=1) <= version
        }
        found[name] = Table(**table | {"columns": columns})
    return {name: table for name, table in found.items() if table.since <= version}


@functools.cache
def trial_tables() -> dict[str, Table]:
    """The tables of `schemas/trials.toml`, which are in no release."""
    return {name: Table(**table) for name, table in _definitions("trials")["tables"].items()}


@functools.cache
def arrow_schema(table: str, version: int = FORMAT_VERSION) -> "pa.Schema":
    import pyarrow as pa

    columns = (tables(version) | trial_tables())[table].columns
    return pa.schema({name: _arrow_type(kind) for name, (kind, _) in columns.items()})


def sql_type(kind: str) -> str:
    """Spell a column's type for DuckDB."""
    if kind.startswith("list<"):
        return f"{sql_type(kind[5:-1])}[]"
    if fields := _definitions()["structs"].get(kind):
        members = (f'"{name}" {sql_type(inner)}' for name, inner in fields.items())
        return f"STRUCT({', '.join(members)})"
    return _SQL_TYPES.get(kind, kind)


def _arrow_type(kind: str) -> "pa.DataType":
    import pyarrow as pa

    if kind.startswith("list<"):
        return pa.list_(pa.field("element", _arrow_type(kind[5:-1])))
    if fields := _definitions()["structs"].get(kind):
        return pa.struct({name: _arrow_type(inner) for name, inner in fields.items()})
    return pa.type_for_alias(kind)


@functools.cache
def _definitions(file: str = "tables") -> dict[str, Any]:
    return tomllib.loads(data_path("schemas", f"{file}.toml").read_text("utf-8"))
