"""Many small files as one object, which is read by range.

A pack is a count, an index of that many entries, and a zstd frame for each file. It begins with
its own index so that `prune` can take files out of it and leave every reference to it good.
"""

import hashlib
import struct
from collections.abc import Iterable, Iterator, Mapping

from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout

MOST_FILES = 512
MOST_BYTES = 4 << 20
"""Of a pack's frames together."""

_COUNT = struct.Struct(">I")
_ENTRY = struct.Struct(">16sII")
"""A file's key, and where its frame starts and ends."""
_HEAD = _COUNT.size + MOST_FILES * _ENTRY.size
_GAP = 32 << 10
"""So many bytes between two frames cost less than a second request."""

Span = tuple[int, int]


def key(sha256: str) -> bytes:
    return bytes.fromhex(sha256[:32])


def location(layout: Layout, pack: str) -> str:
    return layout.private("packs", pack[:2], pack)


def names(layout: Layout) -> list[str]:
    return [name.rpartition("/")[2] for name in storage.names(layout.private("packs"))]


def write(layout: Layout, frames: Mapping[bytes, bytes], pack: str | None = None) -> str:
    """Store frames by key, in place of a `pack` or else under a name that their keys decide."""
    pack = pack or hashlib.sha256(b"".join(frames)).hexdigest()[:32]
    entries, start = [], _COUNT.size + len(frames) * _ENTRY.size
    for each, frame in frames.items():
        entries.append(_ENTRY.pack(each, start, start + len(frame)))
        start += len(frame)
    data = b"".join([_COUNT.pack(len(frames)), *entries, *frames.values()])
    storage.write(location(layout, pack), data)
    return pack


def keys(layout: Layout, pack: str) -> list[bytes]:
    return list(_index(_fetch(location(layout, pack), 0, _HEAD)))


def read(layout: Layout, pack: str, wanted: Iterable[bytes] | None = None) -> dict[bytes, bytes]:
    """Return the frames that a pack has of those wanted, or all. They may be damaged."""
    source = location(layout, pack)
    head = _fetch(source, 0, _HEAD)
    index = _index(head)
    spans = {index[each]: each for each in (index if wanted is None else wanted) if each in index}
    frames: dict[bytes, bytes] = {}
    for run in _neighbours(sorted(spans)):
        first, last = run[0][0], run[-1][1]
        data = head[first:last] + _fetch(source, max(first, len(head)), last)
        frames |= {spans[start, end]: data[start - first : end - first] for start, end in run}
    return frames


def _index(head: bytes) -> dict[bytes, Span]:
    """Damage gives fewer entries or wrong ones, and the hashes of the files then show it."""
    stated, entries = int.from_bytes(head[: _COUNT.size]), head[_COUNT.size :]
    count = min(stated, len(entries) // _ENTRY.size)
    return {
        each: (start, end)
        for each, start, end in _ENTRY.iter_unpack(entries[: count * _ENTRY.size])
        if start < end <= _HEAD + MOST_BYTES
    }


def _neighbours(spans: Iterable[Span]) -> Iterator[list[Span]]:
    run: list[Span] = []
    for span in spans:
        if run and span[0] - run[-1][1] > _GAP:
            yield run
            run = []
        run.append(span)
    if run:
        yield run


def _fetch(source: str, start: int, end: int) -> bytes:
    try:
        return storage.read_range(source, start, end) if start < end else b""
    except FileNotFoundError:
        return b""
