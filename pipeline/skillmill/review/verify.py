"""Checking a release against its manifest, its schemas and its own promises.

The manifest is not signed: this finds damage and careless edits, not a forger who rewrites it too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from skillmill.core.errors import RunError, SkillmillError
from skillmill.warehouse import caveats, checksums, parquet, storage
from skillmill.warehouse.database import Database
from skillmill.warehouse.layout import MANIFEST
from skillmill.warehouse.releases import Release, table_files
from skillmill.warehouse.tables import arrow_schema, tables

Fault = Literal["missing", "truncated", "altered", "unlisted", "unreadable", "schema", "rows"]


class Problem(NamedTuple):
    file: str
    problem: Fault
    detail: str


_RELEASED = "(SELECT skill_id FROM ledger WHERE outcome = 'released')"
# A table, what must not be true of it, and the rows of which it is true.
_RULES = (
    ("ledger", "repeated ids", "SELECT skill_id FROM ledger GROUP BY 1 HAVING count(*) > 1"),
    ("ledger", "drops with no reason", "FROM ledger WHERE outcome = 'dropped' AND reason IS NULL"),
    ("skills", "skills not released", f"SELECT skill_id FROM skills EXCEPT ALL {_RELEASED}"),
    ("skills", "released skills missing", f"{_RELEASED} EXCEPT SELECT skill_id FROM skills"),
    (
        "skills",
        "dangerous skills",
        "SELECT skill_id FROM skills WHERE risk = 'dangerous'"
        " EXCEPT SELECT skill_id FROM rulings WHERE applied AND accepted_risk = 'dangerous'",
    ),
    ("verdicts", "skills with no verdict", f"{_RELEASED} EXCEPT SELECT skill_id FROM verdicts"),
    ("embeddings", "skills with no vector", f"{_RELEASED} EXCEPT SELECT skill_id FROM embeddings"),
    ("files", "skills with no files", f"{_RELEASED} EXCEPT SELECT skill_id FROM files"),
    (
        "blobs",
        "contents missing",
        "SELECT sha256 FROM (SELECT sha256 FROM files UNION SELECT sha256 FROM license_texts)"
        " WHERE sha256 IS NOT NULL EXCEPT SELECT sha256 FROM blobs",
    ),
    (
        "blobs",
        "contents of no released skill",
        "SELECT sha256 FROM blobs"
        " EXCEPT SELECT sha256 FROM files EXCEPT SELECT sha256 FROM license_texts",
    ),
    (
        "blobs",
        "contents unlike their hash",
        "SELECT sha256 FROM blobs WHERE sha256(content) IS DISTINCT FROM sha256",
    ),
)
_NOT_ALLOWED = "SELECT skill_id FROM skills WHERE license_status IS DISTINCT FROM 'allowed'"


def verify(release: Release) -> list[Problem]:
    """List all that is wrong with a release, and with its private files if it has any."""
    problems = [*_check_files(release), *_check_private_files(release)]
    if problems:
        # Rows cannot be trusted, or even read, until the files can.
        return problems
    with Database(replace(release, private=None), trusting=True) as database:
        try:
            return list(_check_rows(database))
        except SkillmillError as error:
            return [Problem("data", "unreadable", str(error))]


def require_sound(release: Release, problems: Sequence[Problem]) -> None:
    if problems:
        first, *others = problems
        more = f", and {len(others)} more" if others else ""
        raise RunError(f"release {release.name} is damaged: {first.file} ({first.problem}){more}")


def _check_files(release: Release) -> Iterator[Problem]:
    listed = release.manifest["files"]
    present = set(storage.names(release.folder))
    for name, entry in listed.items():
        if name not in present:
            yield Problem(name, "missing", "the manifest lists it")
        elif problem := _check_file(release, name, entry):
            yield problem
    for name in sorted(present - listed.keys() - {MANIFEST}):
        # Git, the Hub's client and file managers keep hidden files of their own.
        if not any(part.startswith(".") for part in name.split("/")):
            yield Problem(name, "unlisted", "the manifest does not list it")
    for table in tables(release.format_version):
        if not table_files(release, table):
            yield Problem(f"data/{table}", "missing", "the manifest lists no part of this table")


def _check_private_files(release: Release) -> Iterator[Problem]:
    for name, entry in release.record.get("files", {}).items():
        if fault := checksums.fault(f"{release.private}/{name}", entry):
            yield Problem(f"private/builds/{release.name}/{name}", *fault)


def _check_file(release: Release, name: str, entry: Mapping[str, Any]) -> Problem | None:
    location = storage.join(release.folder, name)
    try:
        if fault := checksums.fault(location, entry):
            return Problem(name, *fault)
        if name.startswith("data/"):
            with parquet.opened(location) as part:
                return _check_part(name, part, entry.get("rows"), release.format_version)
    except (OSError, pa.ArrowException) as error:
        return Problem(name, "unreadable", str(error))
    return None


def _check_part(name: str, part: pq.ParquetFile, rows: int | None, version: int) -> Problem | None:
    table = name.split("/")[1]
    if table not in tables(version):
        return Problem(name, "schema", f"this format has no table named {table}")
    expected, found = (
        {f.name: f.type for f in s} for s in (arrow_schema(table, version), part.schema_arrow)
    )
    if differences := [
        f"{column} is {found.get(column, 'absent')}, not {expected.get(column, 'absent')}"
        for column in expected | found
        if column not in found or column not in expected or found[column] != expected[column]
    ]:
        return Problem(name, "schema", "; ".join(differences))
    if part.metadata.num_rows != rows:
        return Problem(name, "rows", f"{part.metadata.num_rows} rows; the manifest says {rows}")
    return None


def _check_rows(database: Database) -> Iterator[Problem]:
    def count(query: str) -> int:
        return int(database.dicts(f"SELECT count(*) AS n FROM ({query})")[0]["n"])

    manifest = database.release.manifest
    listed = "released" if caveats.only_counts_drops(manifest) else "found"
    for table, key in (("ledger", listed), ("skills", "released")):
        rows, stated = count(f"FROM {table}"), manifest["funnel"].get(key)
        if rows != stated:
            yield Problem(f"data/{table}", "rows", f"{rows} rows; the funnel says {stated} {key}")
    rules = [*_RULES, *_withholding_rules()]
    if manifest["redistributable"]:
        rules.append(("skills", "skills whose licence is not allowed", _NOT_ALLOWED))
    for table, fault, query in rules:
        if broken := count(query):
            yield Problem(f"data/{table}", "rows", f"{fault}: {broken:,}")


def _withholding_rules() -> Iterator[tuple[str, str, str]]:
    for name, table in tables().items():
        dropped = f"FROM {name} ANTI JOIN {_RELEASED} USING (skill_id)"
        if table.withheld == "all":
            yield name, "private rows", f"FROM {name}"
        elif table.withheld == "rows":
            yield name, "rows of dropped skills", dropped
        elif table.withheld:
            for column in table.withheld:
                yield name, f"dropped skills with a {column}", f"{dropped} WHERE len({column}) > 0"
