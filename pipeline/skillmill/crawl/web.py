"""GET on behalf of one source: guarded, paced, conditional, bounded, and within robots.txt."""

import base64
import functools
import json
import os
import re
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urljoin

import httpx
from protego import Protego

from skillmill.crawl import addresses, archives, guard, hosts, limits, state
from skillmill.crawl.failures import CrawlError, Status
from skillmill.crawl.hosts import Access
from skillmill.crawl.sources import Source
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<!--[^>]*>\s*)*<(?:!doctype html|html|head|body)", re.I
)

_robots: dict[tuple[Access, str], tuple[Protego, float]] = {}
_robots_locks: dict[tuple[Access, str], threading.Lock] = defaultdict(threading.Lock)
_DAY = 86_400


@dataclass(frozen=True)
class Reply:
    url: str
    """After redirects, and without credentials."""
    code: int
    headers: httpx.Headers
    body: bytes

    @property
    def is_html(self) -> bool:
        return bool(_HTML.match(self.body[:1024]))

    def content(self) -> bytes:
        """Return the body of a good reply, where a web page would be a challenge or an error."""
        if self.code != 200:
            raise self.failure()
        if self.is_html:
            raise CrawlError("blocked", f"{addresses.shown(self.url)} answers with a web page")
        return self.body

    def json(self) -> Any:
        try:
            text = archives.gunzip(self.content(), limits.REPLY_BYTES).decode(
                "utf-8-sig", "replace"
            )
            return json.loads(text)
        except (ValueError, RecursionError):
            raise CrawlError("malformed", f"{addresses.shown(self.url)} is not JSON") from None

    def failure(self) -> CrawlError:
        status: Status = "malformed"
        if self.code in (401, 402, 403, 407, 423, 451) or "cf-mitigated" in self.headers:
            status = "blocked"
        elif self.code in (404, 410):
            status = "not_found"
        elif self.code == 429:
            status = "rate_limited"
        elif self.code >= 500 or self.code == 408:
            status = "server_error"
        page = (
            ", with a web page such as a challenge" if status == "blocked" and self.is_html else ""
        )
        detail = f"{addresses.shown(self.url)} answers HTTP {self.code}{page}"
        return CrawlError(status, detail, retry=status in ("rate_limited", "server_error"))


@dataclass(frozen=True)
class Web:
    layout: Layout
    access: Access
    source: Source
    at_home: bool = False
    """These are the source's own pages, so the server that the user named needs no guard."""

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
            reply = hosts.retrying(self.access, hosts.host_of(self.access, url), send)
            if reply.code not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                return reply
            url = joined(url, reply.headers["location"])
        raise CrawlError("endless", f"more than {limits.REDIRECTS} redirects")

    def _send(self, url: str, headers: Mapping[str, str], limit: int, *, robots: bool) -> Reply:
        is_home = addresses.origin(url) == addresses.origin(self.source.location)
        is_named = is_home and self.at_home and self.source.origin != "shipped"
        is_allowed = guard.is_allowed(url, self.access.allow_hosts)
        if guarded := not (is_named or is_allowed):
            guard.public_addresses(url)
        headers = {**headers, **(self._credentials() if is_home else {})}
        per_minute = self.source.requests_per_minute
        if not per_minute and not is_allowed and not _is_loopback(url):
            per_minute = limits.REQUESTS_PER_MINUTE
        interval = max(60 / per_minute if per_minute else 0, self._obey(url) if robots else 0)
        host = hosts.host_of(self.access, url)
        host.wait_turn(self.source.name, interval)
        reply = _request(url, headers, limit, self.access.timeout, guarded=guarded)
        if wait := _wait_asked(reply):
            host.hold(self.source.name, wait)
        if reply.code >= 400 and (failure := reply.failure()).retry:
            raise failure
        return reply

    def _credentials(self) -> dict[str, str]:
        headers = {}
        parts = addresses.split(self.source.location)
        if parts and parts.username and self.source.mechanism != "git":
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
                text = reply.body[: limits.ROBOTS_BYTES] if reply.code < 300 else b""
                _robots[site] = Protego.parse(text.decode("utf-8-sig", "replace")), time.monotonic()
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


def _is_loopback(url: str) -> bool:
    return addresses.host(url) in ("localhost", "127.0.0.1", "::1")


def _wait_asked(reply: Reply) -> float | None:
    if reply.code >= 300 and "retry-after" in reply.headers:
        return hosts.retry_after(reply.headers["retry-after"], time.time())
    if reply.headers.get("ratelimit-remaining") == "0":
        return hosts.retry_after(reply.headers.get("ratelimit-reset", ""), time.time())
    return None


@functools.cache
def _client(*, guarded: bool) -> httpx.Client:
    """One pool each, so that a guarded request never rides on a connection that was not checked."""
    return httpx.Client(headers={"User-Agent": hosts.user_agent(), "Accept-Encoding": "gzip"})


def _request(
    url: str, headers: Mapping[str, str], limit: int, timeout: float, *, guarded: bool
) -> Reply:
    def check_peer(event: str, info: dict[str, Any]) -> None:
        """A name can resolve to one address when it is checked, and to another when it is used."""
        if event == "connection.connect_tcp.complete":
            stream = info["return_value"]
            if not guard.is_public(stream.get_extra_info("server_addr")[0]):
                stream.close()
                raise guard.refusal(url, "is not a public host")

    is_direct = not {"https", "all"} & urllib.request.getproxies().keys()
    extensions = {"trace": check_peer} if guarded and is_direct else {}
    shown, deadline = addresses.shown(url), time.monotonic() + timeout * limits.REPLY_TIMEOUTS
    try:
        with _client(guarded=guarded).stream(
            "GET", url, headers=headers, timeout=timeout, extensions=extensions
        ) as response:
            body = bytearray()
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > limit:
                    raise CrawlError("too_large", f"{shown} is larger than {limits.mib(limit)}")
                if time.monotonic() > deadline:
                    raise CrawlError("timeout", f"{shown} answers too slowly")
    # The client's own messages may quote a header, and so a key.
    except httpx.TimeoutException:
        raise CrawlError("timeout", f"{shown} is silent for {timeout:g} s", retry=True) from None
    except (httpx.ConnectError, httpx.ProxyError) as error:
        why = (
            "has a certificate that is not trusted"
            if "CERTIFICATE" in str(error)
            else "cannot be reached"
        )
        raise CrawlError("unreachable", f"{addresses.origin(url)} {why}", retry=True) from None
    except httpx.HTTPError:
        raise CrawlError("interrupted", f"the connection to {shown} was cut", retry=True) from None
    except (httpx.InvalidURL, UnicodeError):
        raise CrawlError("malformed", f"{shown[:200]!r} is not a URL") from None
    is_packed = "gzip" in response.headers.get("content-encoding", "")
    data = archives.gunzip(bytes(body), limit) if is_packed else bytes(body)
    return Reply(url, response.status_code, response.headers, data)
