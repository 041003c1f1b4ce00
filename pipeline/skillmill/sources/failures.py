"""What can go wrong with a source or a repository. It is recorded, and the crawl goes on."""

from typing import Literal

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


class CrawlError(Exception):
    """Its detail is published, so it holds no key, no credential and no local path."""

    def __init__(self, status: Status, detail: str, *, retry: bool = False) -> None:
        super().__init__(status, detail)
        self.status: Status = status
        self.detail = detail.encode(errors="replace").decode()
        self.retry = retry
