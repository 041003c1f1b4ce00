"""Politeness towards one host: pacing, Retry-After and backoff, shared by a worker's threads."""

import functools
import importlib.metadata
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from skillmill.core import retry
from skillmill.sources import addresses, limits
from skillmill.sources.records import CrawlError

T = TypeVar("T")

PRODUCT = "skillmill"


@functools.cache
def user_agent() -> str:
    return f"{PRODUCT}/{importlib.metadata.version(PRODUCT)} (a crawler of agent skills)"


def git_user_agent() -> str:
    """Forges serve git's protocol only to a client whose name starts like git's."""
    return f"git/2 {user_agent()}"


@dataclass(frozen=True)
class Access:
    """How one crawl may use the network."""

    allow_hosts: tuple[str, ...] = ()
    timeout: float = 30
    github_mirror: str | None = None
    crawl_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Keeps what one crawl learns of a host from the next crawl in the same process."""


class Host:
    def __init__(self, name: str) -> None:
        self._name = name
        self._pace = retry.Pace()
        self._put_off: dict[str, float] = {}
        self._down_until = 0.0
        self._failures = 0

    def wait_turn(self, source: str, gap: float) -> None:
        while True:
            if time.monotonic() < self._put_off.get(source, 0):
                raise CrawlError("rate_limited", f"{self._name} asks for too long a wait")
            if time.monotonic() < self._down_until:
                raise CrawlError("unreachable", f"{self._name} keeps failing")
            if not (wait := self._pace.take(gap)):
                return
            time.sleep(wait)

    def hold(self, source: str, seconds: float) -> None:
        """Send nothing for a while. A long wait puts the source off until the next crawl."""
        if seconds > limits.LONGEST_WAIT_SECONDS:
            self._put_off[source] = time.monotonic() + seconds
        else:
            self._pace.hold(seconds)

    def retrying(self, action: Callable[[], T]) -> T:
        """Try an action again after a failure that may pass, and notice a host that is down."""
        for attempt in range(1, limits.ATTEMPTS + 1):
            try:
                result = action()
            except CrawlError as error:
                if not error.retry:
                    raise
                failure = CrawlError(error.status, error.detail)
                if attempt < limits.ATTEMPTS:
                    time.sleep(retry.backoff(attempt))
            else:
                self._failures = 0
                return result
        self._failures += 1
        if self._failures >= limits.FAILURES_IN_A_ROW:
            self._down_until = time.monotonic() + limits.LONGEST_WAIT_SECONDS
        raise failure


_hosts: dict[tuple[Access, str], Host] = {}


def host_of(access: Access, url: str) -> Host:
    site = addresses.origin(url)
    return _hosts.setdefault((access, site), Host(site))
