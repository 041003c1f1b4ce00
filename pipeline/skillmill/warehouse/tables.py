"""The tables of a release, as `schemas/tables.toml` defines them."""

import functools
import tomllib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from skillmill.core.resources import data_path

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Table:
    row: str
    """What one row stands for."""
    columns: dict[str, list[str]]
    """Each column's type and meaning."""
    private: bool = False
    withheld: list[str] | Literal["rows"] | None = None


@functools.cache
def tables() -> dict[str, Table]:
    return {name: Table(**table) for name, table in _definitions()["tables"].items()}


@functools.cache
def arrow_schema(table: str) -> "pa.Schema":
    import pyarrow as pa

    columns = tables()[table].columns
    return pa.schema({name: _arrow_type(kind) for name, (kind, _) in columns.items()})


def _arrow_type(kind: str) -> "pa.DataType":
    import pyarrow as pa

    if kind.startswith("list<"):
        return pa.list_(pa.field("element", _arrow_type(kind[5:-1])))
    if fields := _definitions()["structs"].get(kind):
        return pa.struct({name: _arrow_type(inner) for name, inner in fields.items()})
    return pa.type_for_alias(kind)


@functools.cache
def _definitions() -> dict[str, Any]:
    return tomllib.loads(data_path("schemas", "tables.toml").read_text("utf-8"))
