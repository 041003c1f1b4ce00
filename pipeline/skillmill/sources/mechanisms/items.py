"""Entries of any JSON shape, read with the JMESPath expressions of their registry entry."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import jmespath

from skillmill.sources import addresses, targets
from skillmill.sources.entries import Source
from skillmill.sources.http.web import joined
from skillmill.sources.records import CrawlError
from skillmill.sources.targets import Find, PassedOver, Target

KEYS = ("items", "repository", "download", "license")

_ITEMS = "not_null(skills, items, entries, results, data.skills, data, @)"
_REPOSITORY = "[githubUrl, repository, repo, source.repo, sourceUrl, url]"
_SLUG = re.compile(r"(?:\w[\w.-]{0,99}/)?\w[\w.-]{0,199}")


def query(expression: str | None, data: Any) -> Any:
    try:
        return jmespath.search(expression, data) if expression else None
    except (ValueError, TypeError):
        return None  # A function met a value of the wrong type.


def items_of(source: Source, data: Any) -> list[Any]:
    items = query(source.items or _ITEMS, data)
    if not isinstance(items, list):
        raise CrawlError("malformed", f"the reply has no array at `{source.items or 'skills'}`")
    return items


def read_items(source: Source, items: list[Any], base: str) -> Iterator[Find]:
    """Take an entry's repository if it names one, and otherwise its download."""
    expression = source.repository or (None if source.download else _REPOSITORY)
    for item in items:
        named = item if isinstance(item, str) and not source.repository else query(expression, item)
        choices = map(targets.repository_in, named if isinstance(named, list) else [named])
        yield (
            next(filter(None, choices), None)
            or _download(source, item, base)
            or PassedOver("entries with no repository or download", name_of(item))
        )


def name_of(item: Any) -> str:
    return addresses.shown(str(query("name || slug || id", item) or "unnamed"))[:80]


def archive(base: str, slug: Any, link: Any, sha256: Any = None) -> Target | None:
    """Name a download after its host and slug. None if either is unusable.

    GitHub's robots.txt forbids its downloads, so one of those leads to its repository instead.
    """
    if not isinstance(link, str) or not isinstance(slug, str):
        return None
    try:
        url = joined(base, link)
    except CrawlError:
        return None
    if addresses.host(url) == "github.com":
        return targets.repository_in("/".join(addresses.shown(url).split("/")[:5]))
    if not _SLUG.fullmatch(slug := slug.removeprefix("@")) or not addresses.is_http(url):
        return None
    return Target(
        "file" if addresses.shown(url).lower().endswith(".md") else "archive",
        f"{addresses.host(url)}/{slug}",
        url,
        own=addresses.host(url) == addresses.host(base) and "github" not in addresses.host(url),
        sha256=str(sha256).lower().removeprefix("sha256:") if sha256 else None,
    )


def _download(source: Source, item: Any, base: str) -> Target | None:
    if not (fields := source.download) or not isinstance(slug := query(fields.slug, item), str):
        return None
    version = str(query(fields.version, item) or "")
    link = query(fields.url, item)
    if not link and fields.endpoint:
        owner, _, name = slug.removeprefix("@").rpartition("/")
        link = fields.endpoint
        for field, value in {"owner": owner, "name": name, "version": version}.items():
            link = link.replace(f"{{{field}}}", quote(value, safe="", errors="replace"))
        link = re.sub(r"&[^&=]+=(?=&|$)", "", link)
    target = archive(base, slug, link, query(fields.sha256, item))
    return replace(target, version=version or None) if target and target.is_download else target
