"""Taking blobs out of a warehouse: those that are damaged, and those that nothing needs.

Only the holder of the build lock may do so. A pack is replaced whole, so a kill loses nothing.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from skillmill.warehouse import blobs, packs, storage
from skillmill.warehouse.blobs import Place
from skillmill.warehouse.layout import Layout


def remove_damaged(layout: Layout) -> None:
    """Read every blob, and remove those that belie their hashes."""

    def check_pack(pack: str) -> None:
        frames = packs.read(layout, pack)
        sound = {
            k: frame for k, frame in frames.items() if blobs.checked(frame, k.hex()) is not None
        }
        if not sound or len(sound) < len(frames):
            _replace(layout, pack, sound)

    def check_loose(sha256: str) -> None:
        if blobs.find(layout, sha256) is None:
            storage.delete([blobs.location(layout, sha256)])

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(check_pack, packs.names(layout)))
        list(threads.map(check_loose, _loose(layout)))


def are_stored(layout: Layout, wanted: Iterable[Place]) -> bool:
    grouped = blobs.by_pack(set(wanted))
    return all(
        set(map(packs.key, hashes)).issubset(packs.keys(layout, pack))
        if pack
        else all(storage.exists(blobs.location(layout, sha256)) for sha256 in hashes)
        for pack, hashes in grouped.items()
    )


def keep_only(layout: Layout, live: Iterable[Place]) -> None:
    """Remove every other blob. The loose copy of a packed file stays as long as the file does."""
    unneeded = set(_loose(layout))
    # With no name, the database is a temporary file, so a corpus's hashes need not fit in memory.
    with closing(sqlite3.connect("")) as marks:
        marks.execute("CREATE TABLE live (pack, key, PRIMARY KEY (pack, key)) WITHOUT ROWID")
        for sha256, pack in live:
            unneeded.discard(sha256)
            if pack:
                marks.execute("INSERT OR IGNORE INTO live VALUES (?, ?)", (pack, packs.key(sha256)))
        for pack in packs.names(layout):
            kept = {key for (key,) in marks.execute("SELECT key FROM live WHERE pack = ?", [pack])}
            if not kept:
                _replace(layout, pack, {})
            elif kept != set(packs.keys(layout, pack)):
                _replace(layout, pack, packs.read(layout, pack, kept))
    storage.delete([blobs.location(layout, sha256) for sha256 in unneeded])


def _loose(layout: Layout) -> list[str]:
    return [name.rpartition("/")[2] for name in storage.names(layout.private("blobs"))]


def _replace(layout: Layout, pack: str, frames: Mapping[bytes, bytes]) -> None:
    if frames:
        packs.write(layout, frames, pack)
    else:
        storage.delete([packs.location(layout, pack)])
