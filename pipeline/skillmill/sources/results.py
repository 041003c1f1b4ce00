"""What a crawl hands to the build. The rows are published as they are."""

from dataclasses import dataclass

from skillmill.core.records import Snapshot, Tier
from skillmill.sources.failures import Status
from skillmill.sources.registry.entries import Mechanism


@dataclass(frozen=True, kw_only=True)
class SourceRow:
    name: str
    mechanism: Mechanism
    tier: Tier
    status: Status
    detail: str | None
    stale: bool
    repositories: int


@dataclass(frozen=True, kw_only=True)
class RepositoryRow:
    repo: str
    url: str | None
    commit: str | None
    tier: Tier
    sources: tuple[str, ...]
    status: Status
    detail: str | None
    stale: bool
    skills: int


@dataclass(frozen=True, kw_only=True)
class Crawl:
    snapshots: tuple[Snapshot, ...]
    """Sorted by `repo`."""
    sources: tuple[SourceRow, ...]
    repositories: tuple[RepositoryRow, ...]
    lock: str
    """The text of the lock file that replays this crawl."""
