"""How much of a registry to crawl, and how."""

from dataclasses import dataclass

from skillmill.core.errors import UsageError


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
