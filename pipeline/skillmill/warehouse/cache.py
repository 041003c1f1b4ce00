"""Costly results by content key, as immutable Parquet segments.

Workers share nothing but the warehouse, so each appends segments of its own and learns of the
others' by listing the folder. A segment appears whole or not at all, which is all that an
interrupted build needs in order to resume.
"""

import functools
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from skillmill.core.records import digest
from skillmill.warehouse import parquet, storage
from skillmill.warehouse.layout import Layout


class Cache:
    """Tables with a `key` column of strings. Safe to share between threads."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._segments: set[str] = set()
        self._segment_of: dict[str, str] = {}

    def locate(self, keys: Iterable[str]) -> dict[str, str]:
        """Map each key that is cached to the location of its segment."""
        with self._lock:
            self._refresh()
            return {key: self._segment_of[key] for key in keys if key in self._segment_of}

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
            table = parquet.read(segment, None if columns is None else ["key", *columns])
            positions = pc.index_in(pa.array(wanted), table["key"].cast(pa.string()))
            yield segment, table.take(positions)

    def put(self, table: pa.Table) -> None:
        if not table.num_rows:
            return
        keys = table["key"].to_pylist()
        segment = storage.join(self._folder, f"{digest(*keys)}.parquet")
        storage.write(segment, parquet.encode(table))
        with self._lock:
            self._learn(segment, keys)

    def values(self, keys: Iterable[str]) -> Iterator[tuple[str, Any]]:
        """Yield each cached key with its value, from a cache whose one other column is `value`."""
        for table in self.get(keys):
            yield from zip(table["key"].to_pylist(), table["value"].to_pylist(), strict=True)

    def store(self, values: Mapping[str, str | bytes]) -> None:
        self.put(pa.table({"key": list(values), "value": list(values.values())}))

    def _refresh(self) -> None:
        listed = {storage.join(self._folder, name) for name in storage.names(self._folder)}
        if not self._segments <= listed:
            self._segments, self._segment_of = set(), {}
        for segment in sorted(listed - self._segments):
            try:
                keys = parquet.read(segment, ["key"])["key"].to_pylist()
            except pa.ArrowInvalid:
                # Cut short by a power failure. Its results are worked out again.
                keys = []
            self._learn(segment, keys)

    def _learn(self, segment: str, keys: Iterable[str]) -> None:
        self._segments.add(segment)
        self._segment_of.update(dict.fromkeys(keys, segment))


@functools.lru_cache(maxsize=32)
def open_cache(layout: Layout, kind: str, *version: str) -> Cache:
    """Open the cache of one kind of result. `version` is all else that the results depend on."""
    return Cache(layout.private("cache", kind, digest(*version)[:16]))
