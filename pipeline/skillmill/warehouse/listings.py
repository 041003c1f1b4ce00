"""The skill folders of a snapshot, stored in parts that one worker can take at a time."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from skillmill.core.records import File, Folder
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

PART_SIZE = 400


def write(layout: Layout, folders: Iterable[Folder]) -> tuple[tuple[str, int], ...]:
    """Store a repository's folders, and return the `parts` of its `Snapshot`."""
    ordered = sorted(folders, key=lambda folder: folder.path)
    parts = (ordered[start : start + PART_SIZE] for start in range(0, len(ordered), PART_SIZE))
    return tuple((blobs.put(layout, _encode(part)), len(part)) for part in parts)


def read(layout: Layout, part: str) -> list[Folder]:
    return [
        Folder(path, _files(files), _files(inherited), tuple(refusal) if refusal else None)
        for path, files, inherited, refusal in json.loads(blobs.get(layout, part))
    ]


def _encode(folders: Sequence[Folder]) -> bytes:
    rows = [(f.path, _fields(f.files), _fields(f.inherited), f.refusal) for f in folders]
    return json.dumps(rows, separators=(",", ":")).encode()


def _fields(files: Sequence[File]) -> list[tuple[Any, ...]]:
    return [(f.path, f.sha256, f.size, f.mode, f.problem) for f in files]


def _files(rows: list[list[Any]]) -> tuple[File, ...]:
    return tuple(File(*row) for row in rows)
