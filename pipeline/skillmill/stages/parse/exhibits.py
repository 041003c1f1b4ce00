"""Each skill's licence evidence, gathered again only when a file that it rests on has changed.

Evidence cites a file by its hash alone, so each cited file gets a loose copy for later steps.
"""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace

from skillmill.core.records import Folder, Snapshot, content_hash, digest
from skillmill.core.versions import code_version
from skillmill.rules.license import evidence, packed
from skillmill.warehouse import blobs, storage
from skillmill.warehouse.buckets import Span, open_bucket
from skillmill.warehouse.layout import Layout

_CITED = re.compile('"([0-9a-f]{64})"')


def exhibits(
    layout: Layout,
    found: Mapping[str, tuple[Snapshot, Folder]],
    fields: Mapping[str, str | None],
) -> dict[str, str]:
    """Map each key of `found`, which covers a skill's path and content, to its evidence."""
    above = functools.cache(content_hash)
    keys = {
        digest(
            key,
            above(folder.inherited),
            repr((fields[key], at.tier, at.site_license, folder.stated_license)),
        ): key
        for key, (at, folder) in found.items()
    }
    span = Span.of((at.repo, folder.path) for at, folder in found.values())
    cache = open_bucket(layout, span, "exhibits", code_version(evidence, packed))
    is_loose = functools.cache(lambda sha256: storage.exists(blobs.location(layout, sha256)))
    is_good = functools.cache(lambda collected: all(map(is_loose, _CITED.findall(collected))))
    known = {key: collected for key, collected in cache.values(keys) if is_good(collected)}
    missing = {cached_as: key for cached_as, key in keys.items() if cached_as not in known}
    folders = (found[key][1] for key in missing.values())
    stored = blobs.Loader(layout, blobs.places(f for o in folders for f in o.files + o.inherited))
    held: dict[str, bytes] = {}

    def load(sha256: str) -> bytes:
        if sha256 not in held:
            held[sha256] = stored(sha256)
        return held[sha256]

    new, copied = {}, set[str]()
    for cached_as, key in missing.items():
        at, folder = found[key]
        held.clear()
        members = dict(packed.members(folder.files[1:], load))
        held.update((file.sha256, data) for file, data in members.items() if file.sha256)
        whole = replace(folder, files=(*folder.files, *members))
        new[cached_as] = evidence.collect(whole, fields[key], at.tier, at.site_license, load)
        hashes = {file.sha256 for file in whole.files + whole.inherited}
        cited = (sha256 for sha256 in _CITED.findall(new[cached_as]) if sha256 in hashes)
        copied.update(blobs.put(layout, load(sha256)) for sha256 in cited if sha256 not in copied)
    cache.store(new)
    return {keys[cached_as]: collected for cached_as, collected in (known | new).items()}
