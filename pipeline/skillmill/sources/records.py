"""What a crawl is asked for, what can go wrong in it, and the rows that it hands to the build."""

from dataclasses import dataclass
from typing import Literal

from skillmill.core.errors import UsageError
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
class CrawlOptions:
    only: tuple[str, ...] = ()
    """Names of the sources to crawl; none means all."""
    max_repos: int | None = None
    """The most repositories, folders and downloads to fetch."""
    lock: str | None = None
    """The lock file of an earlier crawl, to replay in place of discovery."""
    allow_hosts: tuple[str, ...] = ()
    """Each a HOST or HOST:PORT that discovered URLs may reach although private or plain HTTP."""
    timeout_seconds: float = 30
    """How long a server may stay silent. Deadlines are multiples of it."""

    def __post_init__(self) -> None:
        for name in ("only", "allow_hosts"):
            values = getattr(self, name)
            object.__setattr__(self, name, (values,) if isinstance(values, str) else tuple(values))
        if self.max_repos is not None and self.max_repos < 1:
            raise UsageError(f"max_repos must be at least 1, not {self.max_repos}")
        if self.timeout_seconds <= 0:
            raise UsageError(f"the timeout must be above 0, not {self.timeout_seconds}")
        if self.lock and (self.only or self.max_repos):
            raise UsageError("a lock file replays a whole crawl: leave out --only and --max-repos")
        if any("/" in host or not host for host in self.allow_hosts):
            raise UsageError("an allowed host is written HOST or HOST:PORT, with no scheme or path")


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
