"""Politeness towards one host: pacing, Retry-After and backoff, shared by a worker's threads."""

import functools
import importlib.metadata
import random
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import TypeVar

from skillmill.sources import addresses, limits
from skillmill.sources.failures import CrawlError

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
        self._lock = threading.Lock()
        self._next_turn = self._held_until = self._down_until = 0.0
        self._deferred: dict[str, float] = {}
        self._failures = 0

    def wait_turn(self, source: str, interval: float | None) -> None:
        """Wait until a request may go. One with no `interval` takes no turn, but obeys a hold."""
        while True:
            with self._lock:
                now = time.monotonic()
                if now < self._deferred.get(source, 0):
                    raise CrawlError("rate_limited", f"{self._name} asks for too long a wait")
                if now < self._down_until:
                    raise CrawlError("unreachable", f"{self._name} keeps failing")
                wait = max(0 if interval is None else self._next_turn, self._held_until) - now
                if wait <= 0:
                    self._next_turn = max(self._next_turn, now + (interval or 0))
                    return
            time.sleep(wait)

    def hold(self, source: str, seconds: float) -> None:
        """Send nothing for a while. A long wait puts the source off until the next crawl."""
        with self._lock:
            until = time.monotonic() + seconds
            if seconds > limits.LONGEST_WAIT_SECONDS:
                self._deferred[source] = until
            else:
                self._held_until = max(self._held_until, until)

    def record(self, *, answered: bool) -> None:
        with self._lock:
            self._failures = 0 if answered else self._failures + 1
            if self._failures >= limits.FAILURES_IN_A_ROW:
                self._down_until = time.monotonic() + limits.LONGEST_WAIT_SECONDS


_hosts: dict[tuple[Access, str], Host] = {}


def host_of(access: Access, url: str) -> Host:
    site = addresses.origin(url)
    return _hosts.setdefault((access, site), Host(site))


def retrying(host: Host, action: Callable[[], T]) -> T:
    """Try again after a failure that may pass, backing off exponentially with jitter."""
    attempt = 0
    while True:
        attempt += 1
        try:
            result = action()
        except CrawlError as error:
            if error.retry and attempt < limits.ATTEMPTS:
                time.sleep(limits.FIRST_BACKOFF_SECONDS * 2**attempt * random.uniform(0.25, 0.5))
                continue
            if error.retry:
                host.record(answered=False)
            raise CrawlError(error.status, error.detail) from None
        host.record(answered=True)
        return result


def retry_after(value: str, now: float) -> float | None:
    """Read a Retry-After header as seconds to wait. None if it is garbled."""
    if value.strip().isascii() and value.strip().isdigit():
        return float(value)
    try:
        date = parsedate_to_datetime(value)
        return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now)
    except (ValueError, OverflowError):
        return None
