"""Finding a release: in a warehouse or in a folder of its own, and as it was written."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.warehouse import checksums, storage
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.layout import FORMAT_VERSION, MANIFEST, RECORD, Layout

Location = str | os.PathLike[str]

# A downloaded manifest is a stranger's: no path in it may lead out of the folder.
_PLAIN_PATH = re.compile(r"(?!.*\.\.)[\w.-]+(/[\w.-]+)*", re.ASCII)
_MANIFEST = {
    "release": str,
    "created_at": str,
    "redistributable": bool,
    "settings": {"license_policy": str},
    "models": {"embedding": {"name": str, "revision": str, "dimensions": int}, "judges": list},
    "funnel": {"found": int, "released": int, "dropped": list},
    "commits": dict,
    "files": dict,
}
_BUILD_AGAIN = "run `skillmill build` for a new release, or restore the file"
_COPY_AGAIN = "copy the release again, and run `skillmill verify`"


class NoReleaseError(UsageError):
    def __init__(self, layout: Layout) -> None:
        super().__init__(f"{layout.root} has no release yet: run `skillmill build`")
        self.layout = layout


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
    record: dict[str, Any] = field(default_factory=dict)
    """The private side's `RECORD`, or nothing if that is gone or damaged."""
    remedy: str = _COPY_AGAIN
    """What to do about a damaged file."""

    @property
    def format_version(self) -> int:
        return int(self.manifest["format_version"])


def find_release(location: Location, name: str | None = None) -> Release:
    """Find the release of that name, else the latest. Only one on the Hub is downloaded."""
    root = _root(location)
    if root.startswith("hf:"):
        from skillmill.warehouse.hub import find_published

        return find_published(root, name)
    layout = Layout(root)
    if not storage.exists(layout.marker) and storage.exists(storage.join(root, MANIFEST)):
        manifest = _read_manifest(root, _COPY_AGAIN)
        require_name(root, manifest, name)
        return Release(manifest["release"], root, manifest)
    names = _release_names(layout)
    chosen = [found for found in names if name is None or _same_name(name, found)]
    if not chosen:
        raise UsageError(f"{root} has no release {name}: it has {', '.join(names)}")
    # On a disk a release appears whole, so a later one without a manifest has lost it.
    later = layout.release(f"{int(names[-1]) + 1:04}")
    if name is None and os.path.isdir(later) and not os.path.exists(f"{later}/{MANIFEST}"):
        progress.warn(
            "damaged_release", f"{later}/{MANIFEST} is missing, so {names[-1]} is the latest"
        )
    folder, private = layout.release(chosen[-1]), layout.build(chosen[-1])
    record = read_record(private)
    manifest = _read_manifest(folder, _BUILD_AGAIN, record.get("manifest"))
    return Release(chosen[-1], folder, manifest, layout, private, record, _BUILD_AGAIN)


def unreleased(layout: Layout) -> Release:
    """Stand in for a release, with no name and no tables, where only trials are to be read."""
    return Release("", layout.root, {"format_version": FORMAT_VERSION, "files": {}}, layout)


def read_record(private: str) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        record = json.loads(storage.read(storage.join(private, RECORD)))
        files = record.get("files", {}) if isinstance(record, dict) else None
        if isinstance(files, dict) and not _wrong_entry(files):
            return dict(record)
    return {}


def checksums_of(release: Release) -> dict[str, dict[str, Any]]:
    """Map the location of each file, on either side, to what was recorded of it."""
    sides = [(release.folder, release.manifest["files"])]
    if release.private:
        sides.append((release.private, release.record.get("files", {})))
    return {storage.join(top, name): entry for top, files in sides for name, entry in files.items()}


def check(release: Release, locations: Iterable[str]) -> None:
    """Raise DamagedError unless these files of the release are as they were written."""
    expected = checksums_of(release)
    for location in locations:
        if location in expected and (fault := checksums.fault(location, expected[location])):
            raise damaged(location, fault[1], release.remedy)


def table_files(release: Release, table: str, *, private: bool = False) -> list[str]:
    """Locate a table's parts: those of the private side if asked for and still there."""
    # By what was recorded, not by a listing, so that a lost part is an error and not fewer rows.
    if private and release.private:
        names = release.record.get("files") or storage.names(release.private)
        if parts := [n for n in names if n.startswith(f"{table}/") and n.endswith(".parquet")]:
            return [storage.join(release.private, name) for name in sorted(parts)]
    listed = (name for name in release.manifest["files"] if name.startswith(f"data/{table}/"))
    return [storage.join(release.folder, name) for name in sorted(listed)]


def _root(location: Location) -> str:
    given = os.fspath(location)
    return given.rstrip("/") if storage.is_remote(given) else os.path.abspath(given)


def _release_names(layout: Layout) -> list[str]:
    marked = storage.exists(layout.marker)
    if marked:
        read_marker(layout)
    if names := layout.releases():
        return names
    if marked:
        raise NoReleaseError(layout)
    raise UsageError(
        f"no warehouse or release at {layout.root}: run `skillmill build`, or give --warehouse"
    )


def require_name(location: str, manifest: dict[str, Any], name: str | None) -> None:
    if name is not None and not _same_name(name, manifest["release"]):
        raise UsageError(f"{location} is release {manifest['release']} alone, not {name}")


def _same_name(given: str, name: str) -> bool:
    return str(given).lstrip("0") == name.lstrip("0")


def read_marker(layout: Layout) -> None:
    """Refuse a warehouse whose marker is damaged, or names a newer format."""
    remedy = f'write {{"format_version": {FORMAT_VERSION}}} in it, if this is a warehouse'
    _versioned(layout.marker, storage.read(layout.marker), remedy)


def _read_manifest(folder: str, remedy: str, recorded: object = None) -> dict[str, Any]:
    location = storage.join(folder, MANIFEST)
    data = storage.read(location)
    if recorded not in (None, checksums.entry(data)):
        raise damaged(location, f"it is not what {RECORD} recorded", remedy)
    return parse_manifest(location, data, remedy)


def parse_manifest(location: str, data: bytes, remedy: str) -> dict[str, Any]:
    manifest = _versioned(location, data, remedy)
    if wrong := _wrong_key(manifest, _MANIFEST) or _wrong_entry(manifest["files"]):
        raise damaged(location, wrong, remedy)
    if not manifest["release"].isdecimal():
        raise damaged(location, "a release's name is a number", remedy)
    return manifest


def _wrong_key(document: dict[str, Any], shape: dict[str, Any]) -> str | None:
    for key, kind in shape.items():
        nested = isinstance(kind, dict)
        if not isinstance(document.get(key), dict if nested else kind):
            return f"it has no valid `{key}`"
        if nested and (wrong := _wrong_key(document[key], kind)):
            return wrong
    return None


def _wrong_entry(files: dict[str, Any]) -> str | None:
    for name, entry in files.items():
        if not _PLAIN_PATH.fullmatch(name):
            return f"{name!r} is not a path within the release"
        if not (isinstance(entry, dict) and "sha256" in entry and type(entry.get("bytes")) is int):
            return f"{name} has no checksum or size"
    return None


def _versioned(location: str, data: bytes, remedy: str) -> dict[str, Any]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise damaged(location, "it is not JSON", remedy) from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged(location, "it names no format version of skillmill's", remedy)
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{location} has format version {version}, and this skillmill knows up to version "
            f"{FORMAT_VERSION}: upgrade skillmill, or restore the file if no newer one wrote it"
        )
    return dict(document)


def damaged(location: str, how: str, remedy: str) -> DamagedError:
    return DamagedError(f"{location} is damaged ({how}): {remedy}")
