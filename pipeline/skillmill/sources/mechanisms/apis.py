"""Index APIs: JSON entries, a page at a time, by page number, offset or cursor."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from skillmill.core.records import digest
from skillmill.sources.entries import Paging
from skillmill.sources.http.web import Web
from skillmill.sources.mechanisms import items
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.records import CrawlError
from skillmill.sources.targets import Find, PassedOver


class IndexAPI(Mechanism):
    keys = (*items.KEYS, "paging")
    empty_is_outage = True

    def discover(self, web: Web) -> Iterator[Find]:
        source, paging = web.source, web.source.paging
        position = _first(paging)
        count, seen = 0, set()
        for page in range(1, source.max_pages + 1):
            reply = web.get(_page_url(source.location, paging, position))
            if reply.code == 404 and page > 1:
                # Where nothing says which page is the last, the one after it may be a 404.
                if paging and not (paging.more or paging.total or paging.next):
                    return
                raise CrawlError("interrupted", f"page {page} is missing")
            data = reply.json()
            page_items = items.items_of(source, data)
            mark = digest(json.dumps(page_items or position))
            if mark in seen:
                raise CrawlError("endless", f"page {page} repeats an earlier page")
            seen.add(mark)
            yield from items.read_items(source, page_items, reply.url)
            count += len(page_items)
            if not paging:
                yield PassedOver("pages after the first", "the entry has no `paging`")
                return
            if (position := _next(paging, position, data, len(page_items), count)) is None:
                return
        raise CrawlError("endless", f"it goes on past max_pages, {source.max_pages:,}")


def _page_url(location: str, paging: Paging | None, position: Any) -> str:
    if not paging or position is None:
        return location
    parts, name = urlsplit(location), paging.param or paging.style
    others = [pair for pair in parse_qsl(parts.query, keep_blank_values=True) if pair[0] != name]
    return parts._replace(query=urlencode([*others, (name, position)], errors="replace")).geturl()


def _first(paging: Paging | None) -> Any:
    if not paging or paging.style == "cursor":
        return None
    return int(paging.style == "page") if paging.start is None else paging.start


def _next(paging: Paging, position: Any, data: Any, size: int, count: int) -> Any:
    """A short page is not the end: servers cap a page's size, and filter it after counting."""
    more, total = items.query(paging.more, data), items.query(paging.total, data)
    if more is False or (more is None and isinstance(total, int) and count >= total):
        return None
    if paging.style == "cursor":
        cursor = items.query(paging.next, data)
        return None if cursor in (None, "") else cursor
    if not size:
        if more:
            raise CrawlError("interrupted", "a page is empty, although it says that more follow")
        return None
    return position + (1 if paging.style == "page" else size)
