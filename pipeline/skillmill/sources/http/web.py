"""Requests on behalf of one source: guarded, paced, conditional, bounded, and within robots.txt."""

import base64
import functools
import os
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote, urljoin

from protego import Protego

from skillmill.core.text import decode
from skillmill.sources import addresses, limits, state
from skillmill.sources.entries import Source
from skillmill.sources.http import guard, hosts, refusals, transport
from skillmill.sources.http.hosts import Access
from skillmill.sources.http.transport import Reply
from skillmill.sources.records import CrawlError
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

_robots: dict[tuple[Access, str], tuple[Protego, float]] = {}
_robots_locks: dict[tuple[Access, str], threading.Lock] = defaultdict(threading.Lock)
_DAY = 86_400


@dataclass(frozen=True)
class Web:
    layout: Layout
    access: Access
    source: Source
    trusted: bool = False
    """The requests are for the source's own pages, so a server that the user named is trusted."""
    per_minute: int = limits.REQUESTS_PER_MINUTE

    def get(self, url: str, limit: int = limits.REPLY_BYTES) -> Reply:
        """Return the last reply of any redirects. A failure that outlasts retries is raised."""
        url = addresses.without_credentials(url)
        known = state.load_page(self.layout, url)
        asked = {"If-None-Match": known.etag, "If-Modified-Since": known.modified} if known else {}
        headers = {name: value for name, value in asked.items() if value}
        reply = self.follow(url, headers, limit, robots=not self.source.ignore_robots)
        if known and reply.code == 304:
            return Reply(reply.url, 200, reply.headers, blobs.get(self.layout, known.sha256))
        etag, modified = reply.headers.get("etag"), reply.headers.get("last-modified")
        if reply.code == 200 and (etag or modified) and f"{etag}{modified}".isascii():
            page = state.Page(blobs.put(self.layout, reply.body), etag, modified)
            state.save_page(self.layout, url, page)
        return reply

    def follow(self, url: str, headers: Mapping[str, str], limit: int, *, robots: bool) -> Reply:
        """Follow redirects by hand, so that every hop is checked and no key leaves its site."""
        for _ in range(limits.REDIRECTS + 1):
            send = functools.partial(self._send, url, headers, limit, robots=robots)
            reply = hosts.host_of(self.access, url).retrying(send)
            if reply.code not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                return reply
            url = joined(url, reply.headers["location"])
        raise CrawlError("endless", f"more than {limits.REDIRECTS} redirects")

    def _send(self, url: str, headers: Mapping[str, str], limit: int, *, robots: bool) -> Reply:
        is_own_site = addresses.origin(url) == addresses.origin(self.source.location)
        is_named = is_own_site and self.trusted and self.source.origin != "shipped"
        if guarded := not (is_named or guard.is_allowed(url, self.access.allow_hosts)):
            guard.public_addresses(url)
        if is_own_site:
            headers = {**headers, **self._credentials()}
        host = hosts.host_of(self.access, url)
        interval = max(self.interval(url), self._obey(url) if robots else 0)
        host.wait_turn(interval)
        reply = transport.send(url, headers, limit, self.access.timeout, guarded=guarded)
        if reply.is_refusal and (failure := reply.failure()).retry:
            raise failure
        if wait := refusals.wait_asked(reply.code, reply.headers):
            host.hold(wait)
        return reply

    def interval(self, url: str) -> float:
        """Seconds between requests. The user's own hosts are paced only if an entry says so."""
        if self.source.requests_per_minute:
            return 60 / self.source.requests_per_minute
        return 0 if self.access.is_users_own(url) else 60 / self.per_minute

    def _credentials(self) -> dict[str, str]:
        headers = {}
        parts = addresses.split(self.source.location)
        if parts and parts.username:
            pair = unquote(f"{parts.username}:{parts.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        if key := self.source.key:
            value = os.environ.get(key.env, "").strip()
            if not value or not value.isascii() or not value.isprintable():
                raise CrawlError("no_key", f"the environment variable {key.env} holds no key")
            is_bearer = key.header.lower() == "authorization" and " " not in value
            headers[key.header] = f"Bearer {value}" if is_bearer else value
        return headers

    def _obey(self, url: str) -> float:
        """Raise if robots.txt forbids a URL; otherwise return its Crawl-delay."""
        site = (self.access, addresses.origin(url))
        with _robots_locks[site]:
            if site not in _robots or time.monotonic() - _robots[site][1] > _DAY:
                # RFC 9309: a 4xx allows everything. A 5xx or no reply, which raise, allow nothing.
                reply = self.follow(f"{site[1]}/robots.txt", {}, limits.LIST_BYTES, robots=False)
                text = decode(reply.body) if reply.code < 300 else ""
                if text is None:
                    raise CrawlError("malformed", f"{site[1]}/robots.txt is not text")
                _robots[site] = Protego.parse(text[: limits.ROBOTS_BYTES]), time.monotonic()
        rules = _robots[site][0]
        if not rules.can_fetch(url, hosts.PRODUCT):
            raise CrawlError("disallowed", f"robots.txt forbids {addresses.shown(url)}")
        delay = rules.crawl_delay(hosts.PRODUCT) or 0
        if not delay <= limits.LONGEST_WAIT_SECONDS:
            raise CrawlError("rate_limited", f"{site[1]} asks for too long a Crawl-delay")
        return delay


def joined(base: str, link: str) -> str:
    """Resolve a link, dropping any credentials in it."""
    try:
        return addresses.without_credentials(urljoin(base, link))
    except ValueError:
        raise CrawlError("malformed", f"{addresses.shown(base)} gives a broken URL") from None
