"""Each skill's licence evidence, gathered again only when a file that it rests on has changed."""

import functools
from collections.abc import Mapping
from dataclasses import replace

from skillmill.core.records import Folder, Snapshot, content_hash, digest
from skillmill.core.versions import code_version
from skillmill.rules.license import evidence, packed
from skillmill.warehouse import blobs
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.layout import Layout


def exhibits(
    layout: Layout, found: Mapping[str, tuple[Snapshot, Folder]], fields: Mapping[str, str | None]
) -> dict[str, str]:
    """Map each key of `found`, which covers a skill's path and content, to its evidence."""
    above = functools.cache(content_hash)
    keys = {
        digest(key, above(folder.inherited), repr((fields[key], at.tier, at.site_license))): key
        for key, (at, folder) in found.items()
    }
    cache = open_cache(layout, "exhibits", code_version(evidence, packed))
    known = dict(cache.values(keys))
    held: dict[str, bytes] = {}

    def load(sha256: str) -> bytes:
        if sha256 not in held:
            held[sha256] = blobs.get(layout, sha256)
        return held[sha256]

    new = {}
    for cached_as, key in keys.items():
        if cached_as in known:
            continue
        at, folder = found[key]
        held.clear()
        members = dict(packed.members(folder.files[1:], load))
        held.update((file.sha256, data) for file, data in members.items() if file.sha256)
        whole = replace(folder, files=(*folder.files, *members))
        collected = evidence.collect(whole, fields[key], at.tier, at.site_license, load)
        known[cached_as] = collected
        cited = [data for file, data in members.items() if f'"{file.sha256}"' in collected]
        for data in cited:
            blobs.put(layout, data)
        # No listing names an archive's members, so pruning removes them: each build stores them.
        if not cited:
            new[cached_as] = collected
    cache.store(new)
    return {keys[cached_as]: collected for cached_as, collected in known.items()}
