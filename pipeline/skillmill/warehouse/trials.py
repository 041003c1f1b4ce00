"""The results of trials, as immutable Parquet files under `private/trials/rows/`.

A stored row holds its rows of `trial_skills` as a list, so that a trial appears whole or not at
all. Writers share nothing but the folder, and take no lock.
"""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from skillmill.warehouse import checksums, storage
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.tables import arrow_schema, sql_type, trial_tables

if TYPE_CHECKING:
    import pyarrow as pa

Rows = Sequence[Mapping[str, Any]]

_KEY = ("trial_id", "step")
_DEFAULTS = {"step": 1, "count": 1}


def write(layout: Layout, rows: Rows) -> None:
    """Add rows of `trials`, each with any rows of `trial_skills` as a list under that name.

    A row needs a `trial_id`. A column that it leaves out is null, or 1 for `step` and `count`.
    The warehouse is made if need be.
    """
    from skillmill.warehouse import parquet, writing

    if not rows:
        return
    data = parquet.encode(as_stored(rows))
    writing.mark(layout)
    name = f"{checksums.entry(data)['sha256']}.parquet"
    storage.write(layout.private("trials", "rows", name), data)


def as_stored(rows: Rows) -> "pa.Table":
    import pyarrow as pa

    skill = pa.struct(field for field in arrow_schema("trial_skills") if field.name not in _KEY)
    schema = arrow_schema("trials").append(pa.field("trial_skills", pa.list_(skill)))
    if unknown := {column for row in rows for column in row} - set(schema.names):
        raise KeyError(f"`trials` has no column {min(unknown)}")
    return pa.Table.from_pylist([_DEFAULTS | dict(row) for row in rows], schema)


def remove(layout: Layout, ids: set[str]) -> None:
    """Forget these trials. A file's other rows are stored again before it is deleted."""
    from skillmill.warehouse import parquet

    for file in files(layout):
        if not ids.isdisjoint(parquet.read(file, ["trial_id"])["trial_id"].to_pylist()):
            rows = parquet.read(file).to_pylist()
            write(layout, [row for row in rows if row["trial_id"] not in ids])
            storage.delete([file])


def files(layout: Layout) -> list[str]:
    """Locate the stored rows. Each file is named after its SHA-256."""
    folder = layout.private("trials", "rows")
    return [
        storage.join(folder, name) for name in storage.names(folder) if name.endswith("parquet")
    ]


def readable_files(layout: Layout) -> list[str]:
    """The `files`, each checked, and copied to this machine if it is in an object store."""
    found = files(layout)
    if storage.is_remote(layout.root):
        from skillmill.warehouse.local_copies import trial_copies

        found = trial_copies(layout, found)
    for file in found:
        if not os.path.basename(file).startswith(checksums.measure(file)["sha256"]):
            raise checksums.DamagedError(
                f"{file} is damaged: delete it, and run or import its trials again"
            )
    return found


def scan(table: str, stored: str | None) -> str:
    """Return SQL for `trials` or `trial_skills`, given SQL that reads the files, if there are any.

    A trial that was stored twice counts once: a scored row beats one whose infrastructure failed,
    and then the latest wins.
    """
    columns = trial_tables()[table].columns
    if stored is None:
        nulls = (f'NULL::{sql_type(kind)} AS "{name}"' for name, (kind, _) in columns.items())
        return f"(SELECT {', '.join(nulls)} WHERE false)"
    rows = f"""(
        FROM {stored} QUALIFY 1 = row_number() OVER (
            PARTITION BY trial_id, step ORDER BY reward IS NULL, finished_at DESC
        )
    )"""
    if table == "trial_skills":
        rows = f"(SELECT trial_id, step, unnest(trial_skills, recursive := true) FROM {rows})"
    names = ", ".join(f'"{name}"' for name in columns)
    return f"(SELECT {names} FROM {rows})"
