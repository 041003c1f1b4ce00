"""Costly results by content key, as immutable Parquet segments.

Workers share nothing but the warehouse, so each appends segments of its own and learns of the
others' by listing the folder. A segment appears whole or not at all, which is all that an
interrupted build needs in order to resume.

A segment is named after its SHA-256, and is held to that before its first result is used. One
that fails is deleted, so its results are missing and get worked out again.
"""

import functools
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from skillmill.core import progress
from skillmill.core.records import digest
from skillmill.warehouse import checksums, parquet, storage
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.layout import Layout

SEGMENT = re.compile(r"(?:([\w-]+)\.)?([0-9a-f]{64})\.parquet")
"""A segment's name: the span of its bucket if it has one, and its checksum."""


class Cache:
    """Tables with a `key` column of strings. Safe to share between threads.

    It holds every key of its folder, which suits results that are few or paid for. A build keeps
    the rest in `buckets`.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._segments: set[str] = set()
        self._segment_of: dict[str, str] = {}
        self._intact: set[str] = set()

    def locate(self, keys: Iterable[str]) -> dict[str, str]:
        """Map each key that is cached to the location of its segment."""
        wanted = list(keys)
        with self._lock:
            while True:
                self._refresh()
                found = {key: self._segment_of[key] for key in wanted if key in self._segment_of}
                unchecked = set(found.values()) - self._intact
                if not (damaged := {segment for segment in unchecked if is_damaged(segment)}):
                    self._intact |= unchecked
                    return found
                self._intact |= unchecked - damaged
                for segment in damaged:
                    discard(segment)

    def missing(self, keys: Iterable[str]) -> list[str]:
        """Return the keys that are not cached, once each and in the order given."""
        wanted = dict.fromkeys(keys)
        found = self.locate(wanted)
        return [key for key in wanted if key not in found]

    def get(self, keys: Iterable[str], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield one row for each key that is cached, a segment at a time and in no set order."""
        return (table for _, table in self.segments(keys, columns))

    def segments(
        self, keys: Iterable[str], columns: Sequence[str] | None = None
    ) -> Iterator[tuple[str, pa.Table]]:
        """Like `get`, with the location of each segment."""
        by_segment = defaultdict(list)
        for key, segment in self.locate(keys).items():
            by_segment[segment].append(key)
        for segment, wanted in by_segment.items():
            table = self._read(segment, None if columns is None else ["key", *columns])
            positions = pc.index_in(pa.array(wanted), table["key"].cast(pa.string()))
            yield segment, table.take(positions)

    def put(self, table: pa.Table) -> None:
        if not table.num_rows:
            return
        data = parquet.encode(table)
        segment = storage.join(self.folder, f"{checksums.entry(data)['sha256']}.parquet")
        storage.write(segment, data)
        with self._lock:
            self._learn(segment, table["key"].to_pylist())
            self._intact.add(segment)

    def values(self, keys: Iterable[str]) -> Iterator[tuple[str, Any]]:
        """Yield each cached key with its value, from a cache whose one other column is `value`."""
        for table in self.get(keys):
            yield from zip(table["key"].to_pylist(), table["value"].to_pylist(), strict=True)

    def store(self, values: Mapping[str, str | bytes]) -> None:
        self.put(pa.table({"key": list(values), "value": list(values.values())}))

    def _read(self, segment: str, columns: Sequence[str] | None) -> pa.Table:
        return parquet.read(segment, columns)

    def _refresh(self) -> None:
        names = filter(SEGMENT.fullmatch, storage.names(self.folder))
        listed = {storage.join(self.folder, name) for name in names}
        if not self._segments <= listed:
            self._segments, self._segment_of = set(), {}
        for segment in sorted(listed - self._segments):
            try:
                self._learn(segment, parquet.read(segment, ["key"])["key"].to_pylist())
            except (DamagedError, FileNotFoundError, ValueError):
                if not is_damaged(segment):
                    raise
                discard(segment)

    def _learn(self, segment: str, keys: Iterable[str]) -> None:
        self._segments.add(segment)
        self._segment_of.update(dict.fromkeys(keys, segment))


def is_damaged(segment: str) -> bool:
    """Whether a segment is gone or belies its name. Those of format version 1 cannot tell."""
    name = segment.rpartition("/")[2]
    try:
        sha256 = checksums.measure(segment)["sha256"]
    except FileNotFoundError:
        return True
    return (named := SEGMENT.fullmatch(name)) is not None and named[2] != sha256


def discard(segment: str) -> None:
    progress.warn("damaged_cache", f"{segment} is damaged: its results are worked out again")
    storage.delete([segment])


@functools.lru_cache(maxsize=1)
def begin_build(owner: str) -> None:
    """A process can outlive a build, and must not go on trusting what it checked in that one."""
    open_cache.cache_clear()


@functools.lru_cache(maxsize=32)
def open_cache(layout: Layout, kind: str, *version: str) -> Cache:
    """Open the cache of one kind of result. `version` is all else that the results depend on."""
    return Cache(folder_of(layout, kind, *version))


def folder_of(layout: Layout, kind: str, *version: str) -> str:
    return layout.private("cache", kind, digest(*version)[:16])
