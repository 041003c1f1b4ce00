"""What one crawl leaves for the next: last good fetches, and what tells whether they are current.

Each record is a small note of JSON under `private/fetched/`, written by whichever worker did the
work. One that is damaged counts as absent, and costs a fetch.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from skillmill.core.records import digest
from skillmill.core.versions import code_version
from skillmill.sources import finding
from skillmill.sources.targets import Target
from skillmill.sources.trees import Contents
from skillmill.warehouse import blobs, notes, storage
from skillmill.warehouse.layout import Layout

T = TypeVar("T")

Objects = dict[str, tuple[str, int]]
"""The SHA-256 and size of stored files, by git's id for them."""


@dataclass(frozen=True)
class Page:
    """A reply that can be asked for conditionally."""

    sha256: str
    etag: str | None = None
    modified: str | None = None


@dataclass(frozen=True)
class Fetch:
    """The last good fetch of a repository or a download."""

    commit: str
    contents: Contents
    rules: str
    version: str | None = None
    """Of a download: its URL and the version that its catalog gave."""
    objects: str | None = None
    """A blob of `Objects`, which spares the next fetch every file that has not changed."""


def rules() -> str:
    """Changes when the same commit would give other contents."""
    return code_version(finding)


def load_page(layout: Layout, url: str) -> Page | None:
    page = _load(_location(layout, "pages", url), lambda fields: Page(**fields))
    return page if page and storage.exists(blobs.location(layout, page.sha256)) else None


def save_page(layout: Layout, url: str, page: Page) -> None:
    _save(_location(layout, "pages", url), asdict(page))


def load_fetch(layout: Layout, key: str) -> Fetch | None:
    fetch = _load(_location(layout, "repositories", key), _fetch)
    parts = fetch.contents.parts if fetch else ()
    return fetch if all(storage.exists(blobs.location(layout, p)) for p, _ in parts) else None


def save_fetch(layout: Layout, key: str, fetch: Fetch | None) -> None:
    _save(_location(layout, "repositories", key), fetch and asdict(fetch))


def load_objects(layout: Layout, fetch: Fetch | None) -> Objects:
    if not fetch or not fetch.objects or not storage.exists(blobs.location(layout, fetch.objects)):
        return {}
    objects: Objects = json.loads(blobs.get(layout, fetch.objects))
    return objects


def store_objects(layout: Layout, objects: Objects) -> str | None:
    return blobs.put(layout, json.dumps(objects, sort_keys=True).encode()) if objects else None


def load_listing(layout: Layout, key: str) -> list[Target]:
    location = _location(layout, "sources", key)
    return _load(location, lambda found: list(map(_target, found))) or []


def save_listing(layout: Layout, key: str, found: Iterable[Target]) -> None:
    _save(_location(layout, "sources", key), [vars(target) for target in found])


def load_ranked(layout: Layout) -> list[str]:
    """Name the repositories of the latest crawl whose tier somebody chose."""
    return _load(layout.private("fetched", "ranked.json"), list) or []


def save_ranked(layout: Layout, repos: Iterable[str]) -> None:
    _save(layout.private("fetched", "ranked.json"), sorted(repos))


def live_blobs(layout: Layout) -> set[str]:
    """Name every blob that these records refer to, which `prune` must keep."""
    live = {page.sha256 for page in _all(layout, "pages", lambda fields: Page(**fields)).values()}
    for fetch in _all(layout, "repositories", _fetch).values():
        live |= _object_blobs(layout, fetch)
        live |= blobs.reached_from(layout, (part for part, _ in fetch.contents.parts))
    return live


def forget_incomplete(layout: Layout, stored: set[str]) -> None:
    """Make the next crawl fetch again whatever needs a blob other than these."""
    for location, fetch in _all(layout, "repositories", _fetch).items():
        if not blobs.reached_from(layout, (part for part, _ in fetch.contents.parts)) <= stored:
            notes.delete(location)
        elif not _object_blobs(layout, fetch) <= stored:
            _save(location, asdict(replace(fetch, objects=None)))


def _object_blobs(layout: Layout, fetch: Fetch) -> set[str]:
    known = {sha256 for sha256, _ in load_objects(layout, fetch).values()}
    return known | {fetch.objects} if fetch.objects else known


def _target(fields: dict[str, Any]) -> Target:
    return Target(files=tuple(fields.pop("files")), pages=tuple(fields.pop("pages", ())), **fields)


def _fetch(fields: dict[str, Any]) -> Fetch:
    contents = fields.pop("contents")
    parts = tuple((part, count) for part, count in contents["parts"])
    kept = Contents(parts, contents["passed_over"], commit_date=contents.get("commit_date"))
    return Fetch(**fields, contents=kept)


def _location(layout: Layout, kind: str, key: str) -> str:
    return layout.private("fetched", kind, f"{digest(key)}.json")


def _all(layout: Layout, kind: str, build: Callable[[Any], T]) -> dict[str, T]:
    locations = notes.locations(layout.private("fetched", kind))
    return {location: record for location in locations if (record := _load(location, build))}


def _load(location: str, build: Callable[[Any], T]) -> T | None:
    try:
        return build(json.loads(notes.read(location) or b""))
    except (ValueError, TypeError, KeyError):
        return None


def _save(location: str, record: object) -> None:
    if record:
        notes.write(location, json.dumps(record).encode())
    else:
        notes.delete(location)
