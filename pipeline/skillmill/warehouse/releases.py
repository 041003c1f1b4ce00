"""Finding a release: in a warehouse, in a folder of its own, or copied from an object store."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from typing import Any

from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import digest
from skillmill.warehouse import storage
from skillmill.warehouse.layout import FORMAT_VERSION, MANIFEST, Layout

Location = str | os.PathLike[str]

# A downloaded manifest is a stranger's: no path in it may lead out of the folder.
_PLAIN_PATH = re.compile(r"(?!.*\.\.)[\w.-]+(/[\w.-]+)*", re.ASCII)
_MANIFEST_KEYS = {"release": str, "created_at": str, "redistributable": bool} | dict.fromkeys(
    ("settings", "models", "funnel", "commits", "files"), dict
)


@dataclass(frozen=True)
class Release:
    name: str
    folder: str
    """The public side, which holds the manifest."""
    manifest: dict[str, Any]
    layout: Layout | None = None
    """None for a release outside its warehouse."""
    private: str | None = None
    """The folder of the private tables, which may since have been removed."""

    @property
    def format_version(self) -> int:
        return int(self.manifest["format_version"])


def find_release(location: Location, name: str | None = None) -> Release:
    """Find the release of that name, else the latest. Its files stay where they are."""
    root = _root(location)
    layout = Layout(root)
    if not storage.exists(layout.marker) and storage.exists(storage.join(root, MANIFEST)):
        manifest = _read_manifest(root)
        if name is not None and not _same_name(name, manifest["release"]):
            raise UsageError(f"{root} is release {manifest['release']} alone, not {name}")
        return Release(manifest["release"], root, manifest)
    names = _release_names(layout)
    chosen = [found for found in names if name is None or _same_name(name, found)]
    if not chosen:
        raise UsageError(f"{root} has no release {name}: it has {', '.join(names)}")
    folder = layout.release(chosen[-1])
    return Release(chosen[-1], folder, _read_manifest(folder), layout, layout.build(chosen[-1]))


def table_files(release: Release, table: str, *, private: bool = False) -> list[str]:
    """Locate a table's parts: those of the private side if asked for and still there."""
    if private and release.private:
        folder = storage.join(release.private, table)
        if names := [name for name in storage.names(folder) if name.endswith(".parquet")]:
            return [storage.join(folder, name) for name in names]
    # By the manifest, not by a listing, so that a lost part is an error and not fewer rows.
    listed = (name for name in release.manifest["files"] if name.startswith(f"data/{table}/"))
    return [storage.join(release.folder, name) for name in sorted(listed)]


def _root(location: Location) -> str:
    given = os.fspath(location)
    return given.rstrip("/") if storage.is_remote(given) else os.path.abspath(given)


def _release_names(layout: Layout) -> list[str]:
    marked = storage.exists(layout.marker)
    if marked:
        _read_versioned(layout.marker)
    if names := layout.releases():
        return names
    if marked:
        raise UsageError(f"{layout.root} has no release yet: run `skillmill build`")
    raise UsageError(
        f"no warehouse or release at {layout.root}: run `skillmill build`, or give --warehouse"
    )


def _same_name(given: str, name: str) -> bool:
    return str(given).lstrip("0") == name.lstrip("0")


def _read_manifest(folder: str) -> dict[str, Any]:
    location = storage.join(folder, MANIFEST)
    manifest = _read_versioned(location)
    for key, kind in _MANIFEST_KEYS.items():
        if not isinstance(manifest.get(key), kind):
            raise RunError(f"{location} is damaged: it has no valid `{key}`")
    if not manifest["release"].isdecimal():
        raise RunError(f"{location} is damaged: a release's name is a number")
    for name, entry in manifest["files"].items():
        if not _PLAIN_PATH.fullmatch(name):
            raise RunError(f"{location} is damaged: {name!r} is not a path within the release")
        if not (isinstance(entry, dict) and "sha256" in entry and type(entry.get("bytes")) is int):
            raise RunError(f"{location} is damaged: {name} has no checksum or size")
    return manifest


def _read_versioned(location: str) -> dict[str, Any]:
    try:
        document = json.loads(storage.read(location))
    except (ValueError, RecursionError) as error:
        raise RunError(f"{location} is damaged: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("format_version"), int):
        raise UsageError(f"{location} is not skillmill's: it names no format version")
    if document["format_version"] > FORMAT_VERSION:
        raise UsageError(
            f"{location} has format version {document['format_version']}, and this skillmill "
            f"reads up to version {FORMAT_VERSION}: upgrade skillmill"
        )
    return document


def local_copy(release: Release) -> Release:
    """Copy what is not yet in the user's cache folder, and return the release as found there."""
    from platformdirs import user_cache_dir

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
