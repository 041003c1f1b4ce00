"""Every fetched file, compressed and stored once under its SHA-256.

So are the listings of a snapshot's skill folders, in parts that one worker can take at a time.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any

import zstandard

from skillmill.core.records import File, Folder
from skillmill.warehouse import storage
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.layout import Layout

PART_SIZE = 400


def location(layout: Layout, sha256: str) -> str:
    return layout.private("blobs", sha256[:2], sha256)


def put(layout: Layout, data: bytes) -> str:
    sha256 = hashlib.sha256(data).hexdigest()
    target = location(layout, sha256)
    if not storage.exists(target):
        storage.write(target, zstandard.compress(data, 1))
    return sha256


def get(layout: Layout, sha256: str) -> bytes:
    source = location(layout, sha256)
    if (data := _read(source)) is None:
        # Only the driver can have it fetched again, and an exception may not reach it whole.
        storage.write(_alarm(layout), b"")
        raise DamagedError(f"{source} is missing or damaged: the next build fetches it again")
    return data


def find(layout: Layout, sha256: str) -> bytes | None:
    """For readers, which write nothing: None if the blob is gone or damaged."""
    return _read(location(layout, sha256))


def damage_was_seen(layout: Layout) -> bool:
    return storage.exists(_alarm(layout))


def forget_damage(layout: Layout) -> None:
    storage.delete([_alarm(layout)])


def remove_damaged(layout: Layout) -> set[str]:
    """Read every blob, delete those that belie their names, and name the rest."""
    stored = [layout.private("blobs", name) for name in storage.names(layout.private("blobs"))]
    with ThreadPoolExecutor(8) as threads:
        sound = set(compress(stored, threads.map(lambda it: _read(it) is not None, stored)))
    storage.delete([source for source in stored if source not in sound])
    return {source.rpartition("/")[2] for source in sound}


def _read(source: str) -> bytes | None:
    try:
        data = zstandard.decompress(storage.read(source))
    except (FileNotFoundError, zstandard.ZstdError, MemoryError):
        return None
    return data if source.endswith(hashlib.sha256(data).hexdigest()) else None


def _alarm(layout: Layout) -> str:
    return layout.private("check-blobs")


def put_folders(layout: Layout, folders: Iterable[Folder]) -> tuple[tuple[str, int], ...]:
    """Store a repository's folders, and return the `parts` of its `Snapshot`."""
    ordered = sorted(folders, key=lambda folder: folder.path)
    parts = (ordered[start : start + PART_SIZE] for start in range(0, len(ordered), PART_SIZE))
    return tuple((put(layout, _encode(part)), len(part)) for part in parts)


def get_folders(layout: Layout, part: str) -> list[Folder]:
    return [
        Folder(path, _files(files), _files(inherited), tuple(refusal) if refusal else None)
        for path, files, inherited, refusal in json.loads(get(layout, part))
    ]


def reached_from(layout: Layout, parts: Iterable[str]) -> set[str]:
    """Name these listings, and the files of those that are still stored."""
    reached = set(parts)
    for part in [part for part in reached if storage.exists(location(layout, part))]:
        for folder in get_folders(layout, part):
            reached.update(f.sha256 for f in (*folder.files, *folder.inherited) if f.sha256)
    return reached


def _encode(folders: Sequence[Folder]) -> bytes:
    rows = [(f.path, _fields(f.files), _fields(f.inherited), f.refusal) for f in folders]
    return json.dumps(rows, separators=(",", ":")).encode()


def _fields(files: Sequence[File]) -> list[tuple[Any, ...]]:
    return [(f.path, f.sha256, f.size, f.mode, f.problem) for f in files]


def _files(rows: list[list[Any]]) -> tuple[File, ...]:
    return tuple(File(*row) for row in rows)
