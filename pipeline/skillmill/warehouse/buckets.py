"""The part of a cache that belongs to some neighbouring skills.

A segment's name says between which two places, by repository and path, its skills lie. So a task
opens only the segments near its own skills, and no process learns the keys of the whole corpus.
The price is that a skill which moves far away is worked on again.
"""

import base64
import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from skillmill.warehouse import cache, checksums, parquet, storage
from skillmill.warehouse.layout import Layout

# With these, a segment's name stays within the 255 bytes that file systems allow.
_SPAN_BYTES, _SHARED_BYTES = 116, 92
_MOST_SEGMENTS = 6

_step: ContextVar[tuple[str, str] | None] = ContextVar("step", default=None)


class Span(NamedTuple):
    """Two places, perhaps cut short. It covers all that begins with its `last`."""

    first: bytes
    last: bytes

    @classmethod
    def of(cls, places: Iterable[tuple[str, str]]) -> "Span":
        spelt = [f"{repo}\x01{path}".encode() for repo, path in places] or [b""]
        return cls(min(spelt), max(spelt))

    @classmethod
    def of_rows(cls, rows: pl.DataFrame) -> "Span":
        return cls.of(zip(rows["repo"].to_list(), rows["path"].to_list(), strict=True))

    @classmethod
    def around(cls, spans: Sequence["Span"]) -> "Span":
        # UTF-8 has no byte 255, so an end that is cut short comes after all that it covers.
        last = max((span.last for span in spans), key=lambda end: end + b"\xff")
        return cls(min(span.first for span in spans), last)

    @classmethod
    def from_name(cls, name: str) -> "Span":
        shared, first, last = base64.urlsafe_b64decode(f"{name}==").split(b"\0")
        return cls(shared + first, shared + last)

    @property
    def name(self) -> str:
        alike = takewhile(lambda both: both[0] == both[1], zip(*self, strict=False))
        shared = bytes(byte for byte, _ in alike)[:_SHARED_BYTES]
        ends = (place[len(shared) :][: (_SPAN_BYTES - len(shared)) // 2] for place in self)
        return base64.urlsafe_b64encode(b"\0".join((shared, *ends))).decode().rstrip("=")

    def reaches(self, other: "Span") -> bool:
        return self.first <= other.last and other.first[: len(self.last)] <= self.last


class Bucket(cache.Cache):
    """Reads each of its segments once, whole, and lives for one batch."""

    def __init__(self, folder: str, span: Span) -> None:
        super().__init__(folder)
        self._span = span
        self._data: dict[str, bytes] = {}
        self._keys: dict[str, list[str]] = {}
        step = _step.get()
        self._listing = _listed_in(step, folder) if step else segments_in(storage.names(folder))
        for name, stored in list(self._listing.items()):
            if stored.reaches(span):
                self._open(name)

    def locate(self, keys: Iterable[str]) -> dict[str, str]:
        return {key: self._segment_of[key] for key in keys if key in self._segment_of}

    def put(self, table: pa.Table) -> None:
        if table.num_rows:
            name, data = encode_segment(self._span, table)
            storage.write(segment := storage.join(self.folder, name), data)
            self._listing[name] = self._span
            self._hold(segment, data)

    def gather(self, keys: Collection[str]) -> None:
        """Take these results from few segments from now on, writing one for them if need be."""
        for segment in sorted(self._keys, key=lambda one: sum(k in keys for k in self._keys[one])):
            self._learn(segment, self._keys[segment])
        if len(set(self.locate(keys).values())) > _MOST_SEGMENTS:
            self.put(pa.concat_tables(self.get(keys)))

    def _hold(self, segment: str, data: bytes) -> None:
        self._data[segment] = data
        self._keys[segment] = self._read(segment, ["key"])["key"].to_pylist()
        self._learn(segment, self._keys[segment])

    def _read(self, segment: str, columns: Sequence[str] | None) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self._data[segment])).read(columns, use_threads=False)

    def _open(self, name: str) -> None:
        segment = storage.join(self.folder, name)
        try:
            data = storage.read(segment)
        except FileNotFoundError:
            return
        if name.endswith(f"{checksums.entry(data)['sha256']}.parquet"):
            self._hold(segment, data)
        else:
            cache.discard(segment)


def open_bucket(layout: Layout, span: Span, kind: str, *version: str) -> Bucket:
    """Open one kind of result for some skills. `version` is all else that it depends on."""
    return Bucket(cache.folder_of(layout, kind, *version), span)


def encode_segment(span: Span, table: pa.Table) -> tuple[str, bytes]:
    """Return its name and its bytes."""
    data = parquet.encode(table)
    return f"{span.name}.{checksums.entry(data)['sha256']}.parquet", data


def segments_in(names: Iterable[str]) -> dict[str, Span]:
    found = filter(None, map(cache.SEGMENT.fullmatch, names))
    return {name[0]: Span.from_name(name[1]) for name in found if name[1]}


@contextmanager
def within_step(owner: str, step: str) -> Iterator[None]:
    """List a folder only once in a step of a build: none of its tasks needs what another writes."""
    token = _step.set((owner, step))
    try:
        yield
    finally:
        _step.reset(token)


@functools.lru_cache(maxsize=16)
def _listed_in(step: tuple[str, str], folder: str) -> dict[str, Span]:
    return segments_in(storage.names(folder))
