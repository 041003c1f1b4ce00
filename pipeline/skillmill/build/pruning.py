"""Freeing a warehouse's space: old releases, and whatever only they needed."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress

from skillmill.core.errors import UsageError
from skillmill.sources.state import live_blobs
from skillmill.warehouse import blobs, parquet, replies, shards, storage, writing
from skillmill.warehouse.layout import MANIFEST, Layout


def prune(layout: Layout, *, keep: int, caches: bool, fetched: bool) -> tuple[list[str], int]:
    """Keep the newest `keep` releases. Return the names of the others and the bytes freed.

    The LLM's replies were paid for, and are never removed.
    """
    if not storage.exists(layout.marker):
        raise UsageError(f"there is no warehouse in {layout.root}")
    with writing.claimed(layout, uuid.uuid4().hex):
        before = _size(layout)
        releases = layout.releases()
        old, kept = releases[:-keep], releases[-keep:]
        for release in old:
            # Without its manifest it is no release, even if the rest is interrupted.
            storage.delete([layout.release(release, MANIFEST)])
            storage.delete_folder(layout.release(release))
            storage.delete_folder(layout.build(release))
        if fetched:
            storage.delete_folder(layout.private("fetched"))

        needed = {shard for release in kept for shard in _shards(layout, release)}
        unused = [
            name
            for name in (f"cache/{name}" for name in storage.names(layout.private("cache")))
            if (kind := name.split("/")[1]) != replies.KIND
            and name not in needed
            and (caches or kind == shards.KIND)
        ]
        storage.delete([layout.private(name) for name in unused])

        live = set() if fetched else live_blobs(layout)
        for release in () if fetched else kept:
            live.update(_blobs(layout, release))
        stored = storage.names(layout.private("blobs"))
        storage.delete([layout.private("blobs", name) for name in stored if name[3:] not in live])
        return old, max(0, before - _size(layout))


def _size(layout: Layout) -> int:
    return sum(sum(storage.sizes(part).values()) for part in (layout.private(), layout.release()))


def _shards(layout: Layout, release: str) -> Iterator[str]:
    folder = layout.build(release, "ledger")
    for name in storage.names(folder):
        yield from parquet.read(storage.join(folder, name), ["shard"])["shard"].unique().to_pylist()


def _blobs(layout: Layout, release: str) -> Iterator[str]:
    with suppress(FileNotFoundError):
        for part in json.loads(storage.read(layout.build(release, "build.json")))["listings"]:
            # An earlier `prune --fetched` leaves a release whose sources are gone.
            if storage.exists(blobs.location(layout, part)):
                yield part
                for folder in blobs.get_folders(layout, part):
                    yield from (f.sha256 for f in (*folder.files, *folder.inherited) if f.sha256)
