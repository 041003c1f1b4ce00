"""The one way in to all mechanisms: what does this source list today?"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from skillmill.sources import addresses, limits, state
from skillmill.sources.entries import Source
from skillmill.sources.http.hosts import Access
from skillmill.sources.http.web import Web
from skillmill.sources.mechanisms import apis, catalogs, lists, repository, sitemaps, tables
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.records import FINAL, CrawlError, Status
from skillmill.sources.targets import Target, joined
from skillmill.warehouse.layout import Layout

MECHANISMS: dict[str, Mechanism] = {
    "git": repository.Repository(),
    "awesome_list": lists.AwesomeList(),
    "index_api": apis.IndexAPI(),
    "sitemap": sitemaps.Sitemap(),
    "json_catalog": catalogs.JSONCatalog(),
    "folder": repository.Folder(),
    "table": tables.Table(),
}


@dataclass(frozen=True)
class Listing:
    targets: tuple[Target, ...] = ()
    status: Status = "ok"
    detail: str | None = None
    stale: bool = False
    answered: bool = False
    """The source listed something in this crawl, or gave a valid reply that lists nothing."""


def own_target(source: Source) -> Target | None:
    return MECHANISMS[source.mechanism].own(source)


def discover(layout: Layout, source: Source, access: Access, enough: int | None = None) -> Listing:
    """List a source, or its first `enough` targets. What it listed last fills in for a failure."""
    mechanism, own = MECHANISMS[source.mechanism], own_target(source)
    found = {own.key: own} if own else {}
    passed_over: dict[str, Counter[str]] = defaultdict(Counter)
    key = f"{source.name} {addresses.shown(source.location)}"
    last = state.load_listing(layout, key)
    try:
        for find in mechanism.discover(Web(layout, access, source, trusted=True)):
            if not isinstance(find, Target):
                passed_over[find.what][find.name] += 1
            elif find.key not in found or (find.own and not found[find.key].own):
                found[find.key] = find
            else:
                found[find.key] = joined(found[find.key], find)
            if enough and len(found) > enough:
                return Listing((*found.values(),), detail="cut short by --max-repos", answered=True)
            if len(found) > limits.LISTED:
                raise CrawlError("endless", f"it lists more than {limits.LISTED:,} entries")
        detail = "; ".join(_summary(*pair) for pair in passed_over.items()) or None
        if not found:
            raise CrawlError("empty", "; ".join(filter(None, ["it lists nothing", detail])))
    except CrawlError as error:
        has_listed = any(target != own for target in found.values())
        is_emptied = error.status == "empty" and not mechanism.empty_is_outage
        is_gone = is_emptied or (error.status in FINAL and not has_listed)
        missing = {} if is_gone else {t.key: t for t in last if t.key not in found}
        answered = has_listed or (error.status == "empty" and not missing)
        listed = (*found.values(), *missing.values())
        listing = Listing(listed, error.status, error.detail, bool(missing), answered)
    else:
        listing = Listing(tuple(found.values()), detail=detail, answered=True)
    state.save_listing(layout, key, listing.targets)
    return listing


def _summary(what: str, names: Counter[str]) -> str:
    first = ", ".join(ascii(name)[1:-1] for name, _ in names.most_common(3))
    return f"passed over {what}: {names.total():,} ({first}{', ...' if len(names) > 3 else ''})"
