"""Freeing a warehouse's space: old releases, and whatever only they needed."""

import uuid
from collections.abc import Iterator
from itertools import chain

from skillmill.build.healing import heal_fetches
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.sources import state
from skillmill.warehouse import blobs, parquet, replies, shards, storage, sweeping, writing
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.layout import DEFAULT_KEEP, MANIFEST, Layout
from skillmill.warehouse.merging import merge_segments
from skillmill.warehouse.releases import check, find_release, read_record, table_files
from skillmill.warehouse.takedowns import may_hold_denied_text


def prune(
    layout: Layout, *, keep: int | None, caches: bool, fetched: bool
) -> tuple[list[str], int]:
    """Keep the newest `keep` releases. Return the names of the others and the bytes freed.

    The LLM's replies were paid for, and are never removed.
    """
    if not storage.exists(layout.marker) and not layout.releases():
        raise UsageError(f"there is no warehouse in {layout.root}")
    with writing.claimed(layout, uuid.uuid4().hex):
        before = _size(layout)
        heal_fetches(layout)
        releases = layout.releases()
        kept = _to_keep(layout, releases, keep)
        old = [release for release in releases if release not in kept]
        for release in (*old, *_half_removed(layout, kept)):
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
        merge_segments(layout)

        records = () if fetched else (read_record(layout.build(release)) for release in kept)
        listings = {part for record in records for part in record.get("listings", ())}
        state.forget_readings(layout, listings)
        live = chain(state.live_blobs(layout), blobs.reached_from(layout, listings))
        sweeping.keep_only(layout, live)
        return old, max(0, before - _size(layout))


def _to_keep(layout: Layout, releases: list[str], keep: int | None) -> list[str]:
    """Unless told how many to keep, keep none that a takedown has overtaken."""
    kept = releases[-(keep or DEFAULT_KEEP) :]
    for release in kept[:-1]:
        if may_hold_denied_text(layout, release, kept[-1]):
            cause = f"release {release} may hold text that release {kept[-1]} denies"
            if keep:
                progress.note(f"warning: {cause}: prune without --keep to remove it")
            else:
                progress.note(f"{cause}, so it goes too")
                kept.remove(release)
    return kept


def _half_removed(layout: Layout, kept: list[str]) -> set[str]:
    """An interrupted prune, or a lost manifest, leaves text in a folder that is no release."""
    newest = max(map(int, kept), default=0)
    return {name for name in layout.begun() if name not in kept and int(name) < newest}


def _size(layout: Layout) -> int:
    return sum(sum(storage.sizes(part).values()) for part in (layout.private(), layout.release()))


def _shards(layout: Layout, name: str) -> Iterator[str]:
    """A damaged release needs none: it must not stand in the way of pruning."""
    try:
        release = find_release(layout.root, name)
        parts = table_files(release, "ledger", private=True)
        check(release, parts)
        for part in parts if parts != table_files(release, "ledger") else ():
            yield from parquet.read(part, ["shard"])["shard"].unique().to_pylist()
    except DamagedError as error:
        progress.note(f"warning: {error}")
