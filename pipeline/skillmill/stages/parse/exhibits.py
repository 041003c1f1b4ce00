"""Each skill's licence evidence, gathered again only when a file that it rests on has changed."""

import functools
from collections.abc import Mapping

from skillmill.core.records import Folder, Snapshot, content_hash, digest
from skillmill.core.versions import code_version
from skillmill.rules.license import evidence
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
    cache = open_cache(layout, "exhibits", code_version(evidence))
    known = dict(cache.values(keys))
    load = functools.lru_cache(maxsize=1)(functools.partial(blobs.get, layout))
    new = {}
    for cached_as, key in keys.items():
        if cached_as not in known:
            at, folder = found[key]
            new[cached_as] = evidence.collect(folder, fields[key], at.tier, at.site_license, load)
    cache.store(new)
    return {keys[cached_as]: collected for cached_as, collected in (known | new).items()}
