"""Lock files: every commit and digest of a crawl, as JSON Lines."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from skillmill.core.errors import UsageError
from skillmill.core.records import TIERS
from skillmill.core.text import decode
from skillmill.sources.entries import Registry, Source
from skillmill.sources.fetching import Job
from skillmill.sources.git import remotes
from skillmill.sources.mechanisms.discovery import own_target
from skillmill.sources.records import RepositoryRow, SourceRow
from skillmill.sources.targets import Kind, Target
from skillmill.warehouse import storage

_VERSION = 1


@dataclass(frozen=True)
class Locked:
    row: RepositoryRow
    kind: Kind
    source: str
    files: tuple[str, ...] = ()
    site_license: str | None = None
    ranked: bool = False
    """A registry gives the repository its tier."""
    pages: Sequence[str] = ()
    first_party: bool = False


def encode(sources: Iterable[SourceRow], repositories: Iterable[Locked]) -> str:
    records = [{"lock_version": _VERSION}, *map(vars, sources), *map(vars, repositories)]
    return "".join(f"{json.dumps(record, default=vars)}\n" for record in records)


def read(location: str) -> tuple[list[SourceRow], list[Locked]]:
    try:
        text = decode(storage.read(str(location))) or ""
    except OSError as error:
        cause = error.strerror or "not found"
        raise UsageError(f"cannot read the lock file {location}: {cause}") from None
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    sources, repositories = [], []
    number, header = lines[0] if lines else (1, "")
    try:
        if json.loads(header)["lock_version"] != _VERSION:
            raise UsageError(f"{location} was written by another version of skillmill")
        for number, line in lines[1:]:  # noqa: B007
            if "row" in (fields := json.loads(line)):
                repositories.append(_locked(**fields))
            else:
                sources.append(SourceRow(**fields))
    except (ValueError, TypeError, KeyError):
        problem = "it is not a lock file of skillmill's, or this line is damaged"
        raise UsageError(f"{location}, line {number}: {problem}") from None
    return sources, repositories


def _locked(row: dict[str, Any], files: list[str], **rest: Any) -> Locked:
    found = RepositoryRow(sources=tuple(row.pop("sources")), **row)
    locked = Locked(found, files=tuple(files), **rest)
    is_pinned_well = locked.kind != "git" or not found.commit or remotes.is_commit(found.commit)
    if found.tier not in TIERS or locked.kind not in get_args(Kind) or not is_pinned_well:
        raise ValueError
    return locked


def jobs(repositories: Sequence[Locked], registry: Registry) -> list[Job]:
    """Pin each fetch. Paths and credentials come from the registry, never from the lock."""
    by_name = {source.name: source for source in registry.sources}
    unlisted = Source(name="", mechanism="json_catalog", location="")
    pinned = []
    for locked in repositories:
        row, source = locked.row, by_name.get(locked.source, unlisted)
        url, pages = row.url or "", tuple(locked.pages)
        target = Target(locked.kind, row.repo, url, files=locked.files, pages=pages)
        if target.is_local or target.kind in ("folder", "table"):
            own = own_target(source)
            if not own or own.kind != locked.kind:
                raise UsageError(
                    f"the lock file needs the source {locked.source}, which is not given"
                )
            target = own
        pinned.append(Job(target, source, row.commit))
    return pinned
