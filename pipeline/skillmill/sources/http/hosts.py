"""Politeness towards one host: pacing, Retry-After and backoff, shared by a worker's threads."""

import functools
import importlib.metadata
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from skillmill.core import progress, retry
from skillmill.sources import addresses, limits
from skillmill.sources.http import guard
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

    def is_users_own(self, url: str) -> bool:
        is_this_machine = addresses.host(url) in ("", "localhost", "127.0.0.1", "::1")
        return is_this_machine or guard.is_allowed(url, self.allow_hosts)


class Host:
    def __init__(self, name: str) -> None:
        self._name = name
        self._pace = retry.Pace()
        self._put_off_until = self._down_until = self._quiet_until = 0.0
        self._failures = self._vain_pauses = 0

    def wait_turn(self, gap: float) -> None:
        while True:
            if time.monotonic() < self._put_off_until:
                raise CrawlError("rate_limited", f"{self._name} limits requests for too long")
            if time.monotonic() < self._down_until:
                raise CrawlError("unreachable", f"{self._name} keeps failing")
            if not (wait := self._pace.take(gap)):
                return
            time.sleep(wait)

    def hold(self, seconds: float) -> None:
        """Send nothing for a while. During a long wait, requests fail instead of waiting."""
        if seconds > limits.LONGEST_WAIT_SECONDS:
            self._put_off_until = max(self._put_off_until, time.monotonic() + seconds)
        else:
            self._pace.hold(seconds)

    def retrying(self, action: Callable[[], T]) -> T:
        """Try an action again after a failure that may pass, and notice a host that is down."""
        pauses = 0
        for attempt in range(1, limits.ATTEMPTS + 1):
            try:
                result = action()
            except CrawlError as error:
                if not error.retry:
                    raise
                failure = CrawlError(error.status, error.detail)
                if error.status == "rate_limited":
                    usual = min(limits.THROTTLED_SECONDS * 2**pauses, limits.LONGEST_WAIT_SECONDS)
                    self._pause(error.wait or usual)
                    pauses += 1
                    continue
                if error.wait:
                    self.hold(error.wait)
                if attempt < limits.ATTEMPTS:
                    time.sleep(retry.backoff(attempt))
            else:
                self._failures = 0
                # Other successes prove nothing: GitHub greets a client, then refuses its transfer.
                self._vain_pauses = 0 if pauses else self._vain_pauses
                return result
        self._failures += 1
        self._vain_pauses += pauses == limits.ATTEMPTS
        if self._failures >= limits.FAILURES_IN_A_ROW:
            self._down_until = time.monotonic() + limits.LONGEST_WAIT_SECONDS
        if pauses and self._vain_pauses >= limits.THROTTLED_IN_A_ROW:
            self.hold(limits.PUT_OFF_SECONDS)
        raise failure

    def _pause(self, seconds: float) -> None:
        self.hold(seconds)
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + seconds
            progress.note(f"{self._name} limits requests; it gets none for {seconds:,.0f} s")


_hosts: dict[tuple[Access, str], Host] = {}


def host_of(access: Access, url: str) -> Host:
    site = addresses.origin(url)
    return _hosts.setdefault((access, site), Host(site))
