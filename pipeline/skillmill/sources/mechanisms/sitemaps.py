"""Sitemaps: a directory site's pages, whose paths name repositories."""

import re
from collections import deque
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

from defusedxml import ElementTree

from skillmill.sources import addresses, archives, limits, targets
from skillmill.sources.http.web import Web, joined
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.records import FINAL, CrawlError
from skillmill.sources.targets import Find, PassedOver

_PAGES = r"^/([^/.]+/[^/]+)/[^/]+/?$"


class Sitemap(Mechanism):
    keys = ("pages", "sitemaps")
    empty_is_outage = True

    def discover(self, web: Web) -> Iterator[Find]:
        """Read every sitemap that answers, and raise the first failure only at the end."""
        source = web.source
        pending, seen = deque([(source.location, 0)]), {source.location}
        failure = None
        while pending:
            url, depth = pending.popleft()
            try:
                is_index, links = _read(web, url)
            except CrawlError as error:
                if not depth:
                    raise
                if error.status in FINAL:
                    what = f"sitemaps {error.status.replace('_', ' ')}"
                    yield PassedOver(what, addresses.shown(url))
                else:
                    failure = failure or error
                continue
            for link in links:
                if not is_index:
                    yield _page(source.pages or _PAGES, link)
                elif link in seen or not re.search(source.sitemaps or "", link):
                    continue
                elif depth >= limits.SITEMAP_DEPTH or len(seen) >= source.max_pages:
                    failure = failure or CrawlError(
                        "endless", "its sitemaps are too many or too deep"
                    )
                else:
                    seen.add(link)
                    pending.append((link, depth + 1))
        if failure:
            raise failure


def _read(web: Web, url: str) -> tuple[bool, list[str]]:
    reply = web.get(url)
    text = archives.gunzip(reply.content(), limits.REPLY_BYTES).lstrip()
    try:
        root = ElementTree.fromstring(text, forbid_dtd=True)
    except (ParseError, ValueError, LookupError):
        raise CrawlError("malformed", f"{addresses.shown(url)} is not XML, or has a DTD") from None
    kind = root.tag.rpartition("}")[2]
    if kind not in ("sitemapindex", "urlset"):
        raise CrawlError("malformed", f"{addresses.shown(url)} is not a sitemap")
    links = [(node.text or "").strip() for node in root.iterfind("*/{*}loc")]
    if kind == "urlset":
        return False, links
    return True, [joined(reply.url, link) for link in links]


def _page(pattern: str, url: str) -> Find:
    parts = addresses.split(url)
    path = unquote(parts.path) if parts else ""
    if address := addresses.linked_repository(url):
        return targets.discovered(address)
    named = re.search(pattern, path)
    found = targets.repository_in(named[1]) if named else None
    return found or PassedOver("pages that name no repository", f"/{path[1:].partition('/')[0]}")
