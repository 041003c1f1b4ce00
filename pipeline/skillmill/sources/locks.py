"""Lock files: every commit and digest of a crawl, as JSON Lines."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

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


def encode(sources: Iterable[SourceRow], repositories: Iterable[Locked]) -> str:
    records = [{"lock_version": _VERSION}, *map(vars, sources), *map(vars, repositories)]
    return "".join(f"{json.dumps(record, default=vars)}\n" for record in records)


def read(location: str) -> tuple[list[SourceRow], list[Locked]]:
    try:
        lines = (decode(storage.read(str(location))) or "").splitlines()
        header, *records = (json.loads(line) for line in lines if line.strip())
        if header["lock_version"] != _VERSION:
            raise UsageError(f"{location} was written by another version of skillmill")
        repositories = []
        for fields in (record for record in records if "row" in record):
            row = RepositoryRow(**fields["row"] | {"sources": tuple(fields["row"]["sources"])})
            locked = Locked(**fields | {"row": row, "files": tuple(fields["files"])})
            if row.tier not in TIERS or locked.kind not in get_args(Kind):
                raise ValueError
            if locked.kind == "git" and row.commit and not remotes.is_commit(row.commit):
                raise ValueError
            repositories.append(locked)
        return [SourceRow(**fields) for fields in records if "row" not in fields], repositories
    except OSError as error:
        raise UsageError(
            f"cannot read the lock file {location}: {error.strerror or 'not found'}"
        ) from None
    except (ValueError, TypeError, KeyError):
        raise UsageError(f"{location} is not a lock file of skillmill's, or is damaged") from None


def jobs(repositories: Sequence[Locked], registry: Registry) -> list[Job]:
    """Pin each fetch. Paths and credentials come from the registry, never from the lock."""
    by_name = {source.name: source for source in registry.sources}
    unlisted = Source(name="", mechanism="json_catalog", location="")
    pinned = []
    for locked in repositories:
        row, source = locked.row, by_name.get(locked.source, unlisted)
        target = Target(locked.kind, row.repo, row.url or "", files=locked.files)
        if target.is_local or target.kind == "folder":
            own = own_target(source)
            if not own or own.kind != locked.kind:
                raise UsageError(
                    f"the lock file needs the source {locked.source}, which is not given"
                )
            target = own
        pinned.append(Job(target, source, row.commit))
    return pinned
