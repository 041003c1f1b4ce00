"""A registry and its entries, as `schemas/registry.schema.json` describes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from skillmill.core.columns import Named
from skillmill.core.records import Tier
from skillmill.sources import limits

Origin = Literal["argument", "file", "shipped"]


@dataclass(frozen=True, kw_only=True)
class Key:
    env: str
    header: str = "Authorization"


@dataclass(frozen=True, kw_only=True)
class Paging:
    style: Literal["page", "offset", "cursor"]
    param: str | None = None
    start: int | None = None
    more: str | None = None
    total: str | None = None
    next: str | None = None


@dataclass(frozen=True, kw_only=True)
class Download:
    slug: str
    url: str | None = None
    endpoint: str | None = None
    version: str | None = None
    sha256: str | None = None


@dataclass(frozen=True, kw_only=True)
class Source:
    name: str
    mechanism: str
    location: str = field(repr=False)
    """A URL, which may hold credentials, or an absolute path."""
    tier: Tier = "community"
    first_party: bool = False
    origin: Origin = "file"
    """Who named it. The user's git credentials are never used for a shipped entry, and an
    argument has no say in its repository's tier."""
    disabled: str | None = None
    ref: str | None = None
    license: str | None = None
    ignore_robots: str | None = None
    requests_per_minute: int | None = None
    max_pages: int = limits.PAGES
    key: Key | None = None
    format: Literal["plain", "marketplace", "well_known"] | None = None
    items: str | None = None
    repository: str | None = None
    download: Download | None = None
    paging: Paging | None = None
    pages: str | None = None
    sitemaps: str | None = None
    columns: Named = ()
    parts: tuple[str, ...] = field(default=(), repr=False)
    """The files of a table that were named one by one."""


@dataclass(frozen=True)
class Registry:
    sources: tuple[Source, ...]
    tiers: Mapping[str, Tier] = field(default_factory=dict)
    """By the repository's name in lower case."""
    github_mirror: str | None = None
