"""Storing a table's rows as the listings of repositories, with few of them in memory at a time.

Rows come in any order. They wait in a temporary database, which finds the repeats and sorts the
rest, so that those which one task will read lie in one pack.
"""

import hashlib
import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import zstandard

from skillmill.core import progress
from skillmill.core.columns import Named
from skillmill.core.errors import RunError
from skillmill.core.records import Folder, digest
from skillmill.sources.tables.columns import choose_columns
from skillmill.sources.tables.formats import read_rows
from skillmill.sources.tables.rows import Reason, read_row, refused
from skillmill.sources.trees import Contents
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

_TABLES = """
CREATE TABLE found (
    repo_key TEXT, path TEXT, repo TEXT, place TEXT, is_bad INT, folder BLOB,
    UNIQUE (repo_key, path)
);
CREATE TABLE texts (sha256 TEXT UNIQUE, frame BLOB);
CREATE TABLE stored (sha256 TEXT PRIMARY KEY, pack TEXT) WITHOUT ROWID;
"""


class _Part(NamedTuple):
    repo: str
    folders: list[Folder]


def store_table(
    layout: Layout,
    table: str,
    files: Iterable[tuple[str, str]],
    named: Named,
    stored: Iterable[blobs.Place] = (),
) -> Contents:
    """Read `files`, each a name and a path. What the last reading has `stored` stays in place."""
    chosen = [(shown, file, choose_columns(file, shown, named)) for shown, file in files]
    label, count, states_licenses = f"crawl: read {table}", 0, False
    try:
        # With no name, the database is a temporary file.
        with closing(sqlite3.connect("")) as database:
            spool = _Spool(database, stored)
            for shown, file, columns in chosen:
                for place, row in read_rows(file, shown, set(columns.values())):
                    repo, folder = read_row(place, row, columns, spool.put)
                    states_licenses |= bool(folder.stated_license)
                    spool.enter(repo, place, folder)
                    progress.advance(label)
                    count += 1
            listed = _write(layout, spool)
    except sqlite3.OperationalError as error:
        raise RunError(f"cannot sort a table's rows in TMPDIR: {error}") from error
    progress.expect(label, count)
    repositories = tuple(
        (repo, len(parts), digest(*(part.digests[0] for part in parts)))
        for repo, parts in listed.items()
    )
    return Contents(
        tuple(part.parts[0] for parts in listed.values() for part in parts),
        digest=digest(repr(repositories)),
        repositories=repositories,
        states_licenses=states_licenses,
    )


class _Spool:
    def __init__(self, database: sqlite3.Connection, stored: Iterable[blobs.Place]) -> None:
        database.executescript(_TABLES)
        database.executemany("INSERT OR IGNORE INTO stored VALUES (?, ?)", stored)
        self._execute = database.execute
        self._compress = zstandard.ZstdCompressor(1).compress

    def put(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        if not self._stored(sha256):
            frame = self._compress(data)
            self._execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (sha256, frame))
        return sha256

    def enter(self, repo: str, place: str, folder: Folder) -> None:
        """The first row that can be read has the path. Any other is listed under its place."""
        key = repo.lower(), folder.path
        values = (*key, repo, place, bool(folder.refusal), pickle.dumps(folder))
        if self._execute("INSERT OR IGNORE INTO found VALUES (?, ?, ?, ?, ?, ?)", values).rowcount:
            return
        first, was_bad = self._execute(
            "SELECT place, is_bad FROM found WHERE repo_key = ? AND path = ?", key
        ).fetchone()
        if was_bad and not folder.refusal:
            self._execute("REPLACE INTO found VALUES (?, ?, ?, ?, ?, ?)", values)
            first, place = place, first
        detail = f"{place}: {folder.path} is also the path of {first}"
        self.enter(repo, place, refused(place, Reason.REPEATED_PATH, detail))

    def parts(self) -> Iterator[_Part]:
        """SQLite orders UTF-8 by its bytes, which is Python's order of the text."""
        spellings = self._execute("SELECT repo_key, min(repo) FROM found GROUP BY 1 ORDER BY 1")
        for key, repo in spellings:
            rows = self._execute("SELECT folder FROM found WHERE repo_key = ? ORDER BY path", [key])
            while some := rows.fetchmany(blobs.PART_SIZE):
                yield _Part(repo, [pickle.loads(folder) for (folder,) in some])

    def copy(self, sha256: str, writer: blobs.Writer) -> None:
        if place := self._stored(sha256):
            writer.pack_of.update([place])
        else:
            found = self._execute("SELECT frame FROM texts WHERE sha256 = ?", [sha256])
            writer.put(zstandard.decompress(found.fetchone()[0]))

    def _stored(self, sha256: str) -> blobs.Place | None:
        return next(self._execute("SELECT * FROM stored WHERE sha256 = ?", [sha256]), None)


def _write(layout: Layout, spool: _Spool) -> dict[str, list[blobs.Listed]]:
    listed = defaultdict(list)
    for parts in _batches(spool.parts()):
        writer = blobs.Writer(layout)
        files = (file for part in parts for folder in part.folders for file in folder.files)
        for sha256, _ in blobs.places(files):
            spool.copy(sha256, writer)
        for repo, folders in parts:
            listed[repo].append(writer.put_folders(folders))
    return listed


def _batches(parts: Iterable[_Part]) -> Iterator[list[_Part]]:
    """Small repositories share a pack."""
    batch: list[_Part] = []
    rows = 0
    for part in parts:
        if rows + len(part.folders) > blobs.PART_SIZE:
            yield batch
            batch, rows = [], 0
        batch.append(part)
        rows += len(part.folders)
    yield batch
