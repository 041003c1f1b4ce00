"""The copy of a release in an object store, which DuckDB and search read from the disk."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace

from platformdirs import user_cache_dir

from skillmill.core.records import digest
from skillmill.warehouse import checksums, storage
from skillmill.warehouse.layout import MANIFEST, Layout
from skillmill.warehouse.releases import Release, checksums_of, damaged


def local_copy(release: Release) -> Release:
    """Copy what is not yet in the user's cache folder, and return the release as found there."""
    manifest = json.dumps(release.manifest, indent=2)
    home = os.path.join(user_cache_dir("skillmill"), "releases", digest(release.folder, manifest))
    # The private side holds withheld text, so the copy is for this user alone.
    os.makedirs(home, mode=0o700, exist_ok=True)
    public, private = storage.join(home, "public"), storage.join(home, "private")
    _fetch(release, [*release.manifest["files"], MANIFEST], release.folder, public)
    copy = replace(release, folder=public, remedy="delete this copy, and it is fetched again")
    if release.private is None:
        return copy
    names = release.record.get("files") or storage.names(release.private)
    _fetch(release, (name for name in names if ".." not in name), release.private, private)
    return replace(copy, private=private)


def trial_copies(layout: Layout, files: Iterable[str]) -> list[str]:
    """Copy those files of trials that are not yet in the cache folder. None ever changes."""
    home = os.path.join(user_cache_dir("skillmill"), "releases", digest(layout.root, "trials"))
    os.makedirs(home, mode=0o700, exist_ok=True)
    copies = {file: storage.join(home, os.path.basename(file)) for file in files}
    for file, copy in copies.items():
        if not storage.exists(copy):
            storage.write(copy, storage.read(file))
    return list(copies.values())


def _fetch(release: Release, names: Iterable[str], origin: str, folder: str) -> None:
    expected = checksums_of(release)
    for name in names:
        source, target = storage.join(origin, name), storage.join(folder, name)
        if storage.exists(target):
            continue
        try:
            data = storage.read(source)
        except FileNotFoundError:
            raise damaged(source, "it is missing", release.remedy) from None
        if source in expected and checksums.entry(data)["sha256"] != expected[source]["sha256"]:
            raise damaged(source, "its SHA-256 is not the one recorded", release.remedy)
        storage.write(target, data)
