import gzip

import pytest

from skillmill.sources.http.hosts import Access
from skillmill.sources.mechanisms.discovery import discover
from skillmill.sources.registry import load_sources
from sources.samples import entry
from sources.servers import sitemap

ALL = [f"acme/r{number}" for number in range(5)]


@pytest.fixture
def listing(layout, site, registry_of):
    def go(mechanism, path="/api", enough=None, **fields):
        (source,) = load_sources(
            [], registry_of(entry("s", mechanism, site.url + path, **fields))
        ).sources
        return discover(layout, source, access=Access(), enough=enough)

    return go


def repos(listing):
    return [target.repo for target in listing.targets]


def page(start, **rest):
    return {"skills": [{"repository": name} for name in ALL[start : start + 2]], **rest}


def by_offset(request):
    start = int(request.query["offset"])
    return page(start, total=5, more=start + 2 < 5)


@pytest.mark.parametrize(
    ("paging", "route", "requests"),
    [
        ({"style": "offset", "total": "total"}, by_offset, 3),
        ({"style": "offset", "more": "more"}, by_offset, 3),
        ({"style": "offset"}, by_offset, 4),
        ({"style": "page"}, lambda r: page(2 * int(r.query["page"]) - 2), 4),
        (
            {"style": "page", "param": "p", "start": 0},
            lambda r: 404 if r.query["p"] == "3" else page(2 * int(r.query["p"])),
            4,
        ),
        (
            {"style": "cursor", "next": "next"},
            lambda r: {
                None: page(0, next="a&b"),
                "a&b": page(9, next="c"),
                "c": page(2, next="d"),
                "d": page(4, next=None),
            }[r.query.get("cursor")],
            4,
        ),
    ],
)
def test_paging_reads_to_the_end(listing, site, paging, route, requests):
    site.routes["/api"] = route
    found = listing("index_api", "/api?limit=9", paging=paging)
    assert (found.status, repos(found)) == ("ok", ALL)
    assert [request.query["limit"] for request in site.asked("/api")] == ["9"] * requests


def test_an_endless_api_is_cut_off_and_what_it_gave_is_kept(listing, site):
    site.routes["/api"] = lambda request: [f"acme/r{request.query['page']}"]
    found = listing("index_api", paging={"style": "page"}, max_pages=3)
    assert (found.status, repos(found)) == ("endless", ALL[1:4])


def test_a_failure_half_way_is_filled_in_from_the_last_listing(listing, site):
    site.routes["/api"] = by_offset
    listing("index_api", paging={"style": "offset"})
    assert repos(listing("index_api", paging={"style": "offset"}, enough=1)) == ALL[:2]
    site.routes["/api"] = lambda r: ["acme/new"] if r.query["offset"] == "0" else 500
    found = listing("index_api", paging={"style": "offset"})
    assert (found.status, found.stale, repos(found)) == ("server_error", True, ["acme/new", *ALL])


@pytest.mark.parametrize(
    ("mechanism", "reply", "status", "kept"),
    [
        ("json_catalog", 503, "server_error", ["acme/kit"]),
        ("json_catalog", "{not json", "malformed", ["acme/kit"]),
        ("json_catalog", "[" * 100_000, "malformed", ["acme/kit"]),
        ("json_catalog", {"error": "oops"}, "malformed", ["acme/kit"]),
        ("json_catalog", "<html>Checking your browser", "blocked", ["acme/kit"]),
        ("json_catalog", 410, "not_found", []),
        ("json_catalog", [], "empty", []),
        ("index_api", [], "empty", ["acme/kit"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_last_listing_stands_in_for_an_outage_only(
    listing, site, mechanism, reply, status, kept
):
    site.routes["/api"] = ["acme/kit"]
    listing(mechanism)
    site.routes["/api"] = reply
    found = listing(mechanism)
    assert (found.status, repos(found), found.stale) == (status, kept, bool(kept))


def test_unusable_entries_are_counted(listing, site):
    site.routes["/api"] = [None, 3, {"name": "a", "repo": "file:///etc"}, {"repo": "acme/kit"}]
    found = listing("json_catalog")
    assert repos(found) == ["acme/kit"]
    assert found.detail == "passed over entries with no repository or download: 3 (unnamed, a)"


def test_sitemaps_may_nest_loop_fail_and_be_gzipped(listing, site):
    children = [f"{site.url}/{name}" for name in ("broken.xml", "a.xml.gz", "api", "inner.xml")]
    site.routes |= {
        "/api": sitemap(*children, index=True),
        "/broken.xml": '<!DOCTYPE x [<!ENTITY a "b">]><urlset>&a;</urlset>',
        "/a.xml.gz": gzip.compress(sitemap(f"{site.url}/acme/r0/demo?a=1&amp;b=2").encode()),
        "/inner.xml": sitemap("/b.xml", index=True),
        "/b.xml": sitemap(f"{site.url}/acme/r1/demo", f"{site.url}/about"),
    }
    found = listing("sitemap")
    assert (found.status, repos(found)) == ("malformed", ALL[:2])
    assert len(site.asked("/api")) == 1


def test_a_marketplace_names_repositories_in_many_ways_and_its_commands_never_run(
    listing, site, tmp_path
):
    sources = {
        "relative": "./plugins/a",
        "bare": "a",
        "github": {"source": "github", "repo": "Acme/R0", "sha": "0" * 40},
        "ssh": {"source": "url", "url": "git@example.org:acme/r1.git"},
        "subdir": {"source": "git-subdir", "url": "acme/r2", "path": "a"},
        "zip": {"source": "archive", "url": "https://example.org/a.zip", "sha256": "AB"},
        "npm": {"source": "npm", "package": "a"},
        "command": {"source": "command", "command": f"touch {tmp_path}/ran"},
    }
    path = "/acme/market/raw/main/.claude-plugin/marketplace.json"
    site.routes[path] = {"plugins": [{"name": n, "source": s} for n, s in sources.items()]}
    found = listing("json_catalog", path)
    assert [(target.url, target.own, target.sha256) for target in found.targets] == [
        (f"{site.url}/acme/market", True, None),
        ("https://github.com/acme/r0", False, None),
        ("https://example.org/acme/r1.git", False, None),
        ("https://github.com/acme/r2", False, None),
        ("https://example.org/a.zip", False, "ab"),
    ]
    assert "npm packages: 1" in found.detail
    assert "never run: 1" in found.detail
    assert not (tmp_path / "ran").exists()


def test_a_well_known_index_of_an_unknown_version_is_not_guessed_at(listing, site):
    site.routes["/.well-known/i.json"] = {"$schema": "9.9", "skills": [{"name": "a", "files": []}]}
    found = listing("json_catalog", "/.well-known/i.json")
    assert (found.status, found.targets) == ("malformed", ())
