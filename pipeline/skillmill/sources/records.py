"""What can go wrong in a crawl, and the rows that it hands to the build."""

from dataclasses import dataclass
from typing import Literal

from skillmill.core.records import Snapshot, Tier

Status = Literal[
    "ok",
    "disabled",
    "skipped",
    "moved",
    "empty",
    "not_found",
    "refused",
    "disallowed",
    "blocked",
    "no_key",
    "rate_limited",
    "server_error",
    "unreachable",
    "timeout",
    "interrupted",
    "malformed",
    "endless",
    "too_large",
    "digest_mismatch",
]

FINAL: frozenset[Status] = frozenset({"not_found", "refused", "disallowed", "moved"})
"""Not an outage: the last good fetch does not stand in for these."""
NO_SUCH_REF = "it has no such commit or ref"


class CrawlError(Exception):
    """One source or repository failed. `detail` is published, so it holds no secret or path."""

    def __init__(
        self, status: Status, detail: str, *, retry: bool = False, wait: float | None = None
    ) -> None:
        super().__init__(status, detail)
        self.status: Status = status
        self.detail = detail.encode(errors="replace").decode()
        self.retry = retry
        self.wait = wait
        """The seconds for which the server asks to be left alone."""


@dataclass(frozen=True, kw_only=True)
class SourceRow:
    name: str
    mechanism: str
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
    commit_date: str | None = None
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
