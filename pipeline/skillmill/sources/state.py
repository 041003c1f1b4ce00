"""What one crawl leaves for the next: last good fetches, and what tells whether they are current.

Each record is a small note of JSON under `private/fetched/`, written by whichever worker did the
work. One that is damaged counts as absent, and costs a fetch.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from skillmill.core.records import digest
from skillmill.core.versions import code_version
from skillmill.sources import finding
from skillmill.sources.targets import Target
from skillmill.sources.trees import Contents
from skillmill.warehouse import blobs, notes, storage
from skillmill.warehouse.blobs import Place, Writer
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.sweeping import are_stored

T = TypeVar("T")


class Object(NamedTuple):
    """A stored file of a repository."""

    sha256: str
    size: int
    pack: str | None = None
    remembered: bool = False
    """See `trees.Memory`."""


Objects = dict[str, Object]
"""By git's id."""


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
    """Of a download: its URL and the version that its catalog gave. Of a table: its files'."""
    objects: str | None = None
    """A blob of `Objects`, which spares the next fetch every file that has not changed."""


@dataclass(frozen=True)
class Reading:
    """What a source on this machine held last. It never stands in for one that is gone."""

    contents: Contents
    rules: str
    stamps: str
    """`Stamps.seen`, in hex."""
    fingerprint: str | None
    """While the folder has this one, it has these contents."""

    @property
    def parts(self) -> list[str]:
        return _parts(self.contents)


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


def resume_fetch(layout: Layout, last: Fetch | None) -> tuple[Writer, Objects]:
    """Return a writer that stores nothing of the last fetch again, and that fetch's objects."""
    if not last:
        return Writer(layout), {}
    objects = _objects(layout, last)
    if last.rules != rules():
        objects = {name: each._replace(remembered=False) for name, each in objects.items()}
    listed = blobs.listed_in(layout, _parts(last.contents))
    return Writer(layout, chain(listed, _places(objects))), objects


def store_objects(writer: Writer, objects: Objects) -> str | None:
    placed = {name: it._replace(pack=writer.pack_of[it.sha256]) for name, it in objects.items()}
    return blobs.put(writer.layout, json.dumps(placed, sort_keys=True).encode()) if placed else None


def load_reading(layout: Layout, repo: str) -> Reading | None:
    reading = _load(_location(layout, "readings", repo), _reading)
    if reading and not all(storage.exists(blobs.location(layout, p)) for p in reading.parts):
        return replace(reading, fingerprint=None)
    return reading


def save_reading(layout: Layout, repo: str, reading: Reading) -> None:
    _save(_location(layout, "readings", repo), asdict(reading))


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


def live_blobs(layout: Layout) -> Iterator[Place]:
    """Yield every blob that pages and last good fetches refer to, which `prune` must keep."""
    for _, page in _all(layout, "pages", lambda fields: Page(**fields)):
        yield page.sha256, None
    for _, fetch in _all(layout, "repositories", _fetch):
        yield from _object_blobs(layout, fetch)
        yield from blobs.reached_from(layout, _parts(fetch.contents))


def forget_readings(layout: Layout, kept: set[str]) -> None:
    """Forget those with a listing that is not `kept`. A reading keeps no blob alive."""
    for location, reading in _all(layout, "readings", _reading):
        if not kept.issuperset(reading.parts):
            notes.delete(location)


def forget_incomplete(layout: Layout) -> None:
    """Make the next crawl fetch again whatever needs a blob that is gone."""
    for location, reading in _all(layout, "readings", _reading):
        if not are_stored(layout, blobs.reached_from(layout, reading.parts)):
            notes.delete(location)
    for location, fetch in _all(layout, "repositories", _fetch):
        if not are_stored(layout, blobs.reached_from(layout, _parts(fetch.contents))):
            notes.delete(location)
        elif not are_stored(layout, _object_blobs(layout, fetch)):
            _save(location, asdict(replace(fetch, objects=None)))


def _objects(layout: Layout, fetch: Fetch) -> Objects:
    if not fetch.objects or not storage.exists(blobs.location(layout, fetch.objects)):
        return {}
    return {name: Object(*it) for name, it in json.loads(blobs.get(layout, fetch.objects)).items()}


def _object_blobs(layout: Layout, fetch: Fetch) -> list[Place]:
    return [(fetch.objects, None), *_places(_objects(layout, fetch))] if fetch.objects else []


def _places(objects: Objects) -> Iterator[Place]:
    return ((each.sha256, each.pack) for each in objects.values())


def _parts(contents: Contents) -> list[str]:
    return [part for part, _ in contents.parts]


def _reading(fields: dict[str, Any]) -> Reading:
    return Reading(_contents(fields.pop("contents")), **fields)


def _contents(fields: dict[str, Any]) -> Contents:
    fields |= {name: tuple(map(tuple, fields.get(name, ()))) for name in ("parts", "repositories")}
    return Contents(**fields)


def _target(fields: dict[str, Any]) -> Target:
    return Target(files=tuple(fields.pop("files")), pages=tuple(fields.pop("pages", ())), **fields)


def _fetch(fields: dict[str, Any]) -> Fetch:
    kept = replace(_contents(fields.pop("contents")), kept_private=None, digest=None)
    return Fetch(**fields, contents=kept)


def _location(layout: Layout, kind: str, key: str) -> str:
    return layout.private("fetched", kind, f"{digest(key)}.json")


def _all(layout: Layout, kind: str, build: Callable[[Any], T]) -> Iterator[tuple[str, T]]:
    locations = notes.locations(layout.private("fetched", kind))
    return ((location, record) for location in locations if (record := _load(location, build)))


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
