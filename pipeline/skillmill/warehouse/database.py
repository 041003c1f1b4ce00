"""DuckDB over one release and its warehouse's trials, for the package's own use.

Creating a view reads its Parquet footers, so a view is created only when a query names it.
"""

import functools
import glob
import os
import re
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeVar

import duckdb

from skillmill.core.errors import RunError, UsageError
from skillmill.core.resources import data_path
from skillmill.warehouse import storage, trials
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.releases import (
    Location,
    NoReleaseError,
    Release,
    check,
    find_release,
    table_files,
)
from skillmill.warehouse.tables import sql_type, tables, trial_tables

if TYPE_CHECKING:
    import pyarrow as pa

Result = TypeVar("Result")
Parameters = Sequence[Any] | Mapping[str, Any] | None

_WORD = re.compile(r"\w+")
_READS_CATALOG = re.compile(
    r"(?i)\b(show|pragma|information_schema|(duckdb|pg|sqlite|pragma)_\w+)\b"
)
_USED = re.compile(r"(?:FROM |JOIN |[\s(](?=_))(\w+)")
"""What a definition reads: tables, views, and the helpers whose names start with `_`."""
_FETCH_ROWS = 512
_DIMENSIONS = 384
"""Of the default model, for which `views.sql` is written."""


class Database:
    """A connection in memory: it takes no lock, and writes nothing in the warehouse.

    DuckDB checks no checksum, so a table's files are checked before a query reads them. With
    `trusting`, they are checked only when a query fails, which keeps one of a few columns quick.
    """

    def __init__(self, release: Release, *, trusting: bool = False) -> None:
        if release.name and storage.is_remote(release.folder):
            from skillmill.warehouse.local_copies import local_copy

            release = local_copy(release)
        self.release = release
        spill = os.path.join(tempfile.gettempdir(), f"skillmill-{uuid.uuid4().hex}")
        self.connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": spill}
        )
        # Otherwise a query could take one of this module's variables for a table.
        self.connection.execute("SET python_enable_replacements = false")
        # A connection holds one result at a time, so a thread keeps it until the last row.
        self._lock = threading.Lock()
        self._bound: set[str] = set()
        self._trusting = trusting
        self._checked: dict[str, bool] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.close()

    def statements(self, sql: str) -> list[duckdb.Statement]:
        """Split a script, so that a syntax error anywhere in it is found before any of it runs."""
        try:
            sql.encode()
        except UnicodeEncodeError:
            raise UsageError("the SQL is not UTF-8") from None
        with self.explained():
            statements = self.connection.extract_statements(sql)
        if not statements:
            raise UsageError("the query is empty")
        return statements

    def execute(self, sql: str, parameters: Parameters = None) -> duckdb.DuckDBPyConnection:
        """Run statements and return the last one's result. Fetch it under `explained()`."""
        return self._run(sql, lambda last: self.connection.execute(last, parameters))

    def arrow(self, sql: str, parameters: Parameters = None) -> "pa.Table":
        import pyarrow as pa

        with self._lock, self.explained():
            result = self._run(sql, lambda last: self.connection.sql(last, params=parameters))
            return pa.table({}) if result is None else result.to_arrow_table()

    def batches(self, sql: str, rows: int) -> "Iterator[pa.RecordBatch]":
        """Yield a query's result a part at a time. Run no other query meanwhile."""
        with self.explained():
            yield from self._run(sql, self.connection.sql).to_arrow_reader(rows)

    def stream(
        self, sql: str, parameters: Parameters = None
    ) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """Return a query's column names, and its rows as they come."""
        result = self.execute(sql, parameters)

        def rows() -> Iterator[tuple[Any, ...]]:
            with self.explained():
                while batch := result.fetchmany(_FETCH_ROWS):
                    yield from batch

        return [column[0] for column in result.description or ()], rows()

    def dicts(self, sql: str, parameters: Parameters = None) -> list[dict[str, Any]]:
        with self._lock:
            columns, rows = self.stream(sql, parameters)
            return [dict(zip(columns, row, strict=True)) for row in rows]

    def scan(self, table: str) -> str:
        """Return SQL that reads a table, for joining releases or reading `shard`.

        A table that is newer than the release is empty, and such a column is null.
        """
        stored = tables(self.release.format_version).get(table)
        # A format version gains tables while it is in the making.
        if stored and stored.since > 1 and not table_files(self.release, table):
            stored = None
        # It gains columns too, so only those of version 1 are sure to be in the files.
        certain = tables(1)[table].columns if table in tables(1) else {}
        nulls = ", ".join(
            f'NULL::{sql_type(kind)} AS "{column}"'
            for column, (kind, _) in tables()[table].columns.items()
            if column not in certain
        )
        if stored is None:
            return f"(SELECT {nulls} WHERE false)"
        files = table_files(self.release, table, private=stored.private)
        if not files:
            raise DamagedError(f"{self.release.folder} has no {table} table: {self.release.remedy}")
        self._checked = dict.fromkeys(files, False) | self._checked
        # The largest table is left out: each of its rows has a checksum of its own.
        if not self._trusting and table != "blobs":
            self._check(files)
        parts = _read(files)
        return f"(FROM {parts} UNION ALL BY NAME SELECT {nulls} WHERE false)" if nulls else parts

    def stop_trusting(self) -> None:
        """From now on check every table that is read, and those that were."""
        self._trusting = False
        blobs = table_files(self.release, "blobs")
        self._check([file for file in self._checked if file not in blobs])

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn DuckDB's errors into one line: the user's mistake, or a damaged release."""
        try:
            yield
        except RuntimeError as error:
            if str(error) != "Query interrupted":
                raise
            self.connection.interrupt()
            raise KeyboardInterrupt from None
        except (duckdb.Error, UnicodeError, OSError) as error:
            # Damage can look like any mistake, and DuckDB seldom names the file.
            self._check(list(self._checked))
            message = " ".join(str(error).partition("\n\nLINE ")[0].split())
            ours = (self.release.folder, self.release.private)
            if any(folder and folder in message for folder in ours):
                raise RunError(f"{message} (if it is damaged, {self.release.remedy})") from error
            raise UsageError(message) from error

    def _check(self, files: Sequence[str]) -> None:
        check(self.release, (file for file in files if not self._checked[file]))
        self._checked |= dict.fromkeys(files, True)

    def _run(self, sql: str, run_last: Callable[[str], Result]) -> Result:
        *earlier, last = (statement.query for statement in self.statements(sql))
        with self.explained():
            self._bind(view_names() if _READS_CATALOG.search(sql) else _words(sql))
            for statement in earlier:
                self.connection.execute(statement)
            try:
                return run_last(last)
            except duckdb.CatalogException as error:
                if not self.release.name and self.release.layout:
                    absent = re.search(r"with name (\w+)", str(error).lower())
                    if absent and absent[1] in view_names():
                        raise NoReleaseError(self.release.layout) from None
                # The name was computed, or is misspelt and DuckDB can suggest the right one.
                self._bind(view_names())
                return run_last(last)

    def _bind(self, names: Sequence[str]) -> None:
        for name in names:
            if name in self._bound:
                continue
            if definition := self._derived(name):
                self._bind([used for used in _USED.findall(definition) if used != name])
            elif name in trial_tables():
                stored = _read(self._trial_files) if self._trial_files else None
                definition = f"CREATE VIEW {name} AS {trials.scan(name, stored)}"
            elif name in tables() and self.release.name:
                visible = ", ".join(f'"{column}"' for column in tables()[name].columns)
                definition = f'CREATE VIEW "{name}" AS SELECT {visible} FROM {self.scan(name)}'
            else:
                continue
            self.connection.execute(definition)
            self._bound.add(name)

    def _derived(self, name: str) -> str | None:
        if not self.release.name:
            return trial_views().get(name)
        # A release may hold `skill_gains`, but the trials that it came from are more recent.
        if name in trial_views() and (name not in tables() or self._trial_files):
            return trial_views()[name]
        return derived_views(self.release.manifest["models"]["embedding"]["dimensions"]).get(name)

    @functools.cached_property
    def _trial_files(self) -> list[str]:
        return trials.readable_files(self.release.layout) if self.release.layout else []

    @functools.cached_property
    def has_private_side(self) -> bool:
        """Whether `ledger`, `findings` and `files` hold the text and evidence of dropped skills."""
        ledger = functools.partial(table_files, self.release, "ledger")
        return ledger(private=True) != ledger()


def open_database(
    location: Location, release: str | None = None, *, trusting: bool = False
) -> Database:
    return Database(find_release(location, release), trusting=trusting)


@functools.cache
def derived_views(dimensions: int = _DIMENSIONS) -> dict[str, str]:
    """Map each view and macro of `warehouse/views.sql` to the statement that creates it."""
    script = data_path("warehouse", "views.sql").read_text("utf-8")
    return _statements(script.replace(f"FLOAT[{_DIMENSIONS}]", f"FLOAT[{dimensions}]"))


@functools.cache
def trial_views() -> dict[str, str]:
    """The same for `warehouse/trials.sql`."""
    return _statements(data_path("warehouse", "trials.sql").read_text("utf-8"))


def _statements(script: str) -> dict[str, str]:
    found = re.finditer(r"(?ms)^--.*?^CREATE OR REPLACE \w+ (\w+).*?;$", script)
    return {match[1]: match[0] for match in found}


def view_names() -> list[str]:
    names = tables() | derived_views() | trial_tables() | trial_views()
    return [name for name in names if not name.startswith("_")]


def _words(sql: str) -> list[str]:
    return _WORD.findall(sql.lower())


def _read(files: Sequence[str]) -> str:
    return f"read_parquet([{', '.join(map(_literal, files))}], hive_partitioning = false)"


def _literal(path: str) -> str:
    # DuckDB's globs split at a backslash; with no match, it takes the pattern as a plain path.
    pattern = path if os.sep == "/" and "\\" in path else glob.escape(path)
    return "'" + pattern.replace("'", "''") + "'"
