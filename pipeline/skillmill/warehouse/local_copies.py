"""A local copy of a release in an object store, for DuckDB and FAISS to read.

A release never changes, so a copy never goes stale, and each file is fetched once.
"""

import hashlib
import json
import os
from dataclasses import replace

from platformdirs import user_cache_dir

from skillmill.core.errors import RunError
from skillmill.core.records import digest
from skillmill.warehouse import storage
from skillmill.warehouse.layout import MANIFEST
from skillmill.warehouse.releases import Release


def local_copy(release: Release) -> Release:
    """Copy what is not yet in the user's cache folder, and return the release as found there."""
    manifest = json.dumps(release.manifest, indent=2)
    home = os.path.join(user_cache_dir("skillmill"), "releases", digest(release.folder, manifest))
    # The private side holds withheld text, so the copy is for this user alone.
    os.makedirs(home, mode=0o700, exist_ok=True)
    public, private = storage.join(home, "public"), storage.join(home, "private")
    for name, entry in release.manifest["files"].items():
        _fetch(storage.join(release.folder, name), storage.join(public, name), entry["sha256"])
    storage.write(storage.join(public, MANIFEST), manifest.encode())
    if release.private is None:
        return replace(release, folder=public)
    for name in storage.names(release.private):
        if ".." not in name:
            _fetch(storage.join(release.private, name), storage.join(private, name), None)
    return replace(release, folder=public, private=private)


def _fetch(source: str, target: str, sha256: str | None) -> None:
    if storage.exists(target):
        return
    try:
        data = storage.read(source)
    except FileNotFoundError:
        raise RunError(f"{source} is missing: run `skillmill verify`") from None
    if sha256 not in (None, hashlib.sha256(data).hexdigest()):
        raise RunError(f"{source} does not match the manifest: run `skillmill verify`")
    storage.write(target, data)
