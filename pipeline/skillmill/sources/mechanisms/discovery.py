"""The one way in to all mechanisms: what does this source list today?"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from skillmill.engine.run import Run
from skillmill.sources import addresses, limits, state
from skillmill.sources.entries import Mechanism, Source
from skillmill.sources.http.hosts import Access
from skillmill.sources.http.web import Web
from skillmill.sources.mechanisms import apis, catalogs, lists, sitemaps
from skillmill.sources.records import FINAL, CrawlError, Status
from skillmill.sources.targets import Find, Target

_MECHANISMS: dict[Mechanism, Callable[[Web], Iterator[Find]]] = {
    "awesome_list": lists.discover,
    "index_api": apis.discover,
    "sitemap": sitemaps.discover,
    "json_catalog": catalogs.discover,
}


@dataclass(frozen=True)
class Listing:
    targets: tuple[Target, ...] = ()
    status: Status = "ok"
    detail: str | None = None
    stale: bool = False
    answered: bool = False
    """It listed something in this crawl, or said in good order that it has nothing."""


def discover(run: Run, source: Source, *, access: Access, enough: int | None = None) -> Listing:
    """List a source, or its first `enough` targets. What it listed last fills in for a failure."""
    found: dict[str, Target] = {}
    passed_over: dict[str, Counter[str]] = defaultdict(Counter)
    key = f"{source.name} {addresses.shown(source.location)}"
    last = state.load_listing(run.layout, key)
    try:
        for find in _MECHANISMS[source.mechanism](Web(run.layout, access, source, at_home=True)):
            if not isinstance(find, Target):
                passed_over[find.what][find.name] += 1
            elif find.key not in found or (find.own and not found[find.key].own):
                found[find.key] = find
            if enough and len(found) > enough:
                return Listing(
                    tuple(found.values()), detail="cut short by --max-repos", answered=True
                )
            if len(found) > limits.LISTED:
                raise CrawlError("endless", f"it lists more than {limits.LISTED:,} entries")
        detail = "; ".join(_summary(*pair) for pair in passed_over.items()) or None
        if not found:
            raise CrawlError("empty", "; ".join(filter(None, ["it lists nothing", detail])))
    except CrawlError as error:
        # A site whose database is down may serve a well-formed page of nothing; a file means it.
        is_emptied = error.status == "empty" and source.mechanism not in ("index_api", "sitemap")
        is_gone = is_emptied or (error.status in FINAL and not _others(source, found))
        missing = {} if is_gone else {t.key: t for t in last if t.key not in found}
        answered = bool(_others(source, found)) or (error.status == "empty" and not missing)
        listed = (*found.values(), *missing.values())
        listing = Listing(listed, error.status, error.detail, bool(missing), answered)
    else:
        listing = Listing(tuple(found.values()), detail=detail, answered=True)
    state.save_listing(run.layout, key, listing.targets)
    return listing


def _others(source: Source, found: dict[str, Target]) -> int:
    """Count targets, less a list's own repository, which is known without asking."""
    return len(found) - (source.mechanism == "awesome_list" and not source.is_document)


def _summary(what: str, names: Counter[str]) -> str:
    first = ", ".join(ascii(name)[1:-1] for name, _ in names.most_common(3))
    return f"passed over {what}: {names.total():,} ({first}{', ...' if len(names) > 3 else ''})"
