"""Every fetched file, compressed and found by its SHA-256.

A source's small files lie in packs, and a `File` names its pack, so that no index of the corpus is
needed. The rest are loose, each an object named after its hash: large files, the listings of a
source's skill folders, and a copy of whatever licence evidence cites, since that gives only a hash.
"""

import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from typing import Any, NamedTuple

import zstandard

from skillmill.core.records import File, Folder
from skillmill.warehouse import packs, storage
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.layout import Layout

PART_SIZE = 400
"""Folders in a listing, which is as many as one worker takes at a time. The `commit` of a
folder is a digest of its listings, so another size would void the lock files that name one."""

Place = tuple[str, str | None]
"""A blob's SHA-256, and its pack unless it is loose."""

_LOOSE_FROM = 256 << 10
_HELD_BYTES = 64 << 20
_THREADS = 16


def location(layout: Layout, sha256: str, pack: str | None = None) -> str:
    return packs.location(layout, pack) if pack else layout.private("blobs", sha256[:2], sha256)


def places(files: Iterable[File]) -> Iterator[Place]:
    return ((file.sha256, file.pack) for file in files if file.sha256)


def put(layout: Layout, data: bytes) -> str:
    """Store a loose blob. A `Writer` is for many."""
    sha256 = hashlib.sha256(data).hexdigest()
    target = location(layout, sha256)
    if not storage.exists(target):
        storage.write(target, zstandard.compress(data, 1))
    return sha256


def get(layout: Layout, sha256: str, pack: str | None = None) -> bytes:
    """Read one blob. `get_all` and `Loader` are for many."""
    return _required(layout, sha256, pack, find(layout, sha256, pack))


def find(layout: Layout, sha256: str, pack: str | None = None) -> bytes | None:
    """For readers, which write nothing: None if the blob is gone or damaged."""
    if pack:
        return _unpacked(packs.read(layout, pack, [packs.key(sha256)]), sha256)
    try:
        return checked(storage.read(location(layout, sha256)), sha256)
    except FileNotFoundError:
        return None


def get_all(layout: Layout, wanted: Iterable[Place]) -> dict[str, bytes]:
    """Read blobs that may lie anywhere, opening each pack once."""

    def read(pack: str | None, hashes: list[str]) -> dict[str, bytes]:
        load = Loader(layout, ((sha256, pack) for sha256 in hashes))
        return {sha256: load(sha256) for sha256 in hashes}

    grouped = by_pack(dict(wanted).items())
    jobs = [*((None, [sha256]) for sha256 in grouped.pop(None, ())), *grouped.items()]
    with ThreadPoolExecutor(_THREADS if storage.is_remote(layout.root) else 1) as threads:
        found = threads.map(lambda job: read(*job), jobs)
        return {sha256: data for some in found for sha256, data in some.items()}


class Loader:
    """From a SHA-256 to its bytes, for one task. A blob that it was not told of must be loose.

    Nothing is read until it is asked for, and then so is all that the task may want of that pack.
    """

    def __init__(self, layout: Layout, wanted: Iterable[Place]) -> None:
        self._layout, self._pack_of = layout, dict(wanted)
        self._wanted = by_pack(self._pack_of.items())
        self._frames: dict[str, dict[bytes, bytes]] = {}
        self._held = 0

    def __call__(self, sha256: str) -> bytes:
        if not (pack := self._pack_of.get(sha256)):
            return get(self._layout, sha256)
        if (frames := self._frames.get(pack)) is None:
            if self._held > _HELD_BYTES:
                self._frames, self._held = {}, 0
            frames = packs.read(self._layout, pack, map(packs.key, self._wanted[pack]))
            self._frames[pack] = frames
            self._held += sum(map(len, frames.values()))
        return _required(self._layout, sha256, pack, _unpacked(frames, sha256))


class Listed(NamedTuple):
    parts: tuple[tuple[str, int], ...]
    """As in `Snapshot`."""
    digests: tuple[str, ...]
    """Of what each part lists, wherever that is stored."""


class Writer:
    """Stores one source's files, each once, and then the listings that say where they lie."""

    def __init__(self, layout: Layout, stored: Iterable[Place] = ()) -> None:
        """What the source's last fetch has `stored` stays where it is."""
        self.layout = layout
        self.pack_of = dict(stored)
        """By SHA-256. A file may not be here until `put_folders` is called."""
        self._frames: dict[str, bytes] = {}
        self._size = 0
        self._compress = zstandard.ZstdCompressor(1).compress

    def put(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        if sha256 in self.pack_of or sha256 in self._frames:
            return sha256
        if len(data) >= _LOOSE_FROM:
            self.pack_of[put(self.layout, data)] = None
            return sha256
        frame = self._compress(data)
        if len(self._frames) == packs.MOST_FILES or self._size + len(frame) > packs.MOST_BYTES:
            self._flush()
        self._frames[sha256] = frame
        self._size += len(frame)
        return sha256

    def put_folders(self, folders: Iterable[Folder]) -> Listed:
        """List folders whose files have been `put`. It may be called again with more."""
        self._flush()
        ordered, parts, digests = sorted(folders, key=lambda folder: folder.path), [], []
        for start in range(0, len(ordered), PART_SIZE):
            part = ordered[start : start + PART_SIZE]
            what = _json([_row(folder) for folder in part])
            files = (file for folder in part for file in (*folder.files, *folder.inherited))
            where = _json([file.sha256 and self.pack_of[file.sha256] for file in files])
            parts.append((put(self.layout, b"%b\n%b" % (what, where)), len(part)))
            digests.append(hashlib.sha256(what).hexdigest())
        return Listed(tuple(parts), tuple(digests))

    def _flush(self) -> None:
        if self._frames:
            frames = {packs.key(sha256): frame for sha256, frame in self._frames.items()}
            self.pack_of |= dict.fromkeys(self._frames, packs.write(self.layout, frames))
            self._frames, self._size = {}, 0


def get_folders(layout: Layout, part: str) -> list[Folder]:
    rows, where = _listing(get(layout, part))

    def files(listed: list[list[Any]]) -> tuple[File, ...]:
        return tuple(
            File(path, sha256, size, mode, problem, next(where))
            for path, sha256, size, mode, problem in listed
        )

    return [
        Folder(path, files(own), files(inherited), tuple(refusal) if refusal else None, *stated)
        for path, own, inherited, refusal, *stated in rows
    ]


def reached_from(layout: Layout, parts: Iterable[str]) -> Iterator[Place]:
    """Yield these listings, and the files of those that are still stored."""
    for part in parts:
        yield part, None
        if storage.exists(location(layout, part)):
            yield from _listed(get(layout, part))


def listed_in(layout: Layout, parts: Iterable[str]) -> Iterator[Place]:
    """Yield the files of those listings that can be read."""
    for part in parts:
        yield from _listed(find(layout, part) or b"[]")


def by_pack(wanted: Iterable[Place]) -> dict[str | None, list[str]]:
    grouped = defaultdict(list)
    for sha256, pack in wanted:
        grouped[pack].append(sha256)
    return grouped


def checked(frame: bytes, sha256: str) -> bytes | None:
    """Decompress a blob, or return None unless its hash starts with these digits."""
    try:
        data = zstandard.decompress(frame)
    except (zstandard.ZstdError, MemoryError):
        return None
    return data if hashlib.sha256(data).hexdigest().startswith(sha256) else None


def damage_was_seen(layout: Layout) -> bool:
    return storage.exists(_alarm(layout))


def forget_damage(layout: Layout) -> None:
    storage.delete([_alarm(layout)])


def _unpacked(frames: dict[bytes, bytes], sha256: str) -> bytes | None:
    return checked(frames.get(packs.key(sha256), b""), sha256)


def _required(layout: Layout, sha256: str, pack: str | None, data: bytes | None) -> bytes:
    if data is None:
        # Only the driver can have it fetched again, and an exception may not reach it whole.
        storage.write(_alarm(layout), b"")
        source = location(layout, sha256, pack)
        raise DamagedError(f"{source} is missing or damaged: the next build fetches it again")
    return data


def _alarm(layout: Layout) -> str:
    return layout.private("check-blobs")


def _listing(data: bytes) -> tuple[list[Any], Iterator[str | None]]:
    """A line of folders, and one with each file's pack. Format version 1 has only the first."""
    what, _, where = data.partition(b"\n")
    named = [pack and sys.intern(pack) for pack in json.loads(where or b"[]")]
    return json.loads(what), chain(named, repeat(None))


def _listed(data: bytes) -> list[Place]:
    rows, where = _listing(data)
    hashes = [file[1] for _, own, inherited, *_ in rows for file in own + inherited]
    return [place for place in dict.fromkeys(zip(hashes, where, strict=False)) if place[0]]


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _row(folder: Folder) -> tuple[Any, ...]:
    row = folder.path, _fields(folder.files), _fields(folder.inherited), folder.refusal
    return (*row, folder.stated_license) if folder.stated_license else row


def _fields(files: Sequence[File]) -> list[tuple[Any, ...]]:
    return [(f.path, f.sha256, f.size, f.mode, f.problem) for f in files]
