"""One HTTP request and its reply, bounded in size and time, with failures in our own words."""

import functools
import json
import re
import time
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from skillmill.core.text import decode
from skillmill.sources import addresses, archives, limits
from skillmill.sources.http import guard, hosts, refusals
from skillmill.sources.records import CrawlError, Status

_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<!--[^>]*>\s*)*<(?:!doctype html|html|head|body)", re.I
)
_GIT_ERROR = re.compile(rb"(?:[0-9a-f]{4}# service=\S+\n0000)?[0-9a-f]{4}ERR ")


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

    @property
    def is_refusal(self) -> bool:
        """Git's protocol can refuse within a reply whose code is 200."""
        return self.code >= 400 or bool(_GIT_ERROR.match(self.body))

    def content(self) -> bytes:
        """Return the body of a good reply, where a web page would be a challenge or an error."""
        if self.code != 200:
            raise self.failure()
        if self.is_html:
            raise CrawlError("blocked", f"{addresses.shown(self.url)} answers with a web page")
        return self.body

    def json(self) -> Any:
        try:
            return json.loads(decode(archives.gunzip(self.content(), limits.REPLY_BYTES)) or "")
        except (ValueError, RecursionError):
            raise CrawlError("malformed", f"{addresses.shown(self.url)} is not JSON") from None

    def failure(self) -> CrawlError:
        words = self.body[:4096].decode(errors="replace")
        # A web page may speak of takedowns in its footer.
        if refusals.is_takedown(self.code, "" if self.is_html else words):
            return CrawlError("not_found", refusals.TAKEN_DOWN)
        wait = refusals.wait_asked(self.code, self.headers)
        if refusals.is_throttling(self.code, self.headers, words):
            detail = f"{addresses.origin(self.url)} limits requests (HTTP {self.code})"
            return CrawlError("rate_limited", detail, retry=True, wait=wait)
        status: Status = "malformed"
        if self.code in (401, 402, 403, 407, 423) or "cf-mitigated" in self.headers:
            status = "blocked"
        elif self.code in (404, 410):
            status = "not_found"
        elif self.code >= 500 or self.code == 408:
            status = "server_error"
        detail = f"{addresses.shown(self.url)} answers HTTP {self.code}"
        if status == "blocked" and self.is_html:
            detail += ", with a web page such as a challenge"
        return CrawlError(status, detail, retry=status == "server_error", wait=wait)


@functools.cache
def _client(*, guarded: bool) -> httpx.Client:
    """One pool each, so that a guarded request never rides on a connection that was not checked."""
    return httpx.Client(headers={"User-Agent": hosts.user_agent(), "Accept-Encoding": "gzip"})


def send(
    url: str, headers: Mapping[str, str], limit: int, timeout: float, *, guarded: bool
) -> Reply:
    """Send one request. If `guarded`, nothing is sent unless the peer's address is public."""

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
    client, body = _client(guarded=guarded), bytearray()
    try:
        with client.stream(
            "GET", url, headers=headers, timeout=timeout, extensions=extensions
        ) as response:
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
        is_untrusted = "CERTIFICATE" in str(error)
        why = "has a certificate that is not trusted" if is_untrusted else "cannot be reached"
        raise CrawlError("unreachable", f"{addresses.origin(url)} {why}", retry=True) from None
    except httpx.HTTPError:
        raise CrawlError("interrupted", f"the connection to {shown} was cut", retry=True) from None
    except (httpx.InvalidURL, UnicodeError):
        raise CrawlError("malformed", f"{shown[:200]!r} is not a URL") from None
    is_packed = "gzip" in response.headers.get("content-encoding", "")
    data = archives.gunzip(bytes(body), limit) if is_packed else bytes(body)
    return Reply(url, response.status_code, response.headers, data)
