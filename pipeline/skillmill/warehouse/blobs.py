"""Every fetched file, compressed and stored once under its SHA-256.

So are the listings of a snapshot's skill folders, in parts that one worker can take at a time.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

import zstandard

from skillmill.core.errors import RunError
from skillmill.core.records import File, Folder
from skillmill.warehouse import storage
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
    try:
        data = zstandard.decompress(storage.read(source))
    except (FileNotFoundError, zstandard.ZstdError):
        data = None
    if data is None or hashlib.sha256(data).hexdigest() != sha256:
        raise RunError(
            f"{source} is missing or damaged: run `skillmill prune --fetched` and build again"
        )
    return data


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


def _encode(folders: Sequence[Folder]) -> bytes:
    rows = [(f.path, _fields(f.files), _fields(f.inherited), f.refusal) for f in folders]
    return json.dumps(rows, separators=(",", ":")).encode()


def _fields(files: Sequence[File]) -> list[tuple[Any, ...]]:
    return [(f.path, f.sha256, f.size, f.mode, f.problem) for f in files]


def _files(rows: list[list[Any]]) -> tuple[File, ...]:
    return tuple(File(*row) for row in rows)
