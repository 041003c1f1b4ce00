"""A miniature of the open ecosystem on loopback, crawled through to a release."""

import hashlib
import shutil

import skillmill
from skillmill import CrawlOptions
from sources.samples import entry, skill
from sources.servers import CHALLENGE, CUT, STALL, first, sitemap, zipped
from support import MIT, query


def test_all_five_mechanisms_reach_a_release_past_every_kind_of_failure(
    registry_of, github, site, tmp_path
):
    for name in ("direct", "listed", "indexed", "mapped", "plugin", "repeated", "doomed"):
        github.publish(f"acme/{name}", {"LICENSE": MIT, f"{name}/SKILL.md": skill(name)})
    links = "[a](https://github.com/acme/listed/tree/main/listed) https://github.com/acme/direct"
    github.publish("acme/awesome", {"README.md": links})
    archive = zipped({"SKILL.md": skill("zipped")})
    download = {"source": "archive", "url": "/a.zip", "sha256": hashlib.sha256(archive).hexdigest()}
    plugins = [
        {"name": "zipped", "source": download},
        {"name": "b", "source": {"source": "github", "repo": "acme/plugin"}},
    ]
    site.routes |= {
        "/api": first((429, {"Retry-After": "0"}, ""), {"skills": ["acme/indexed"], "total": 1}),
        "/sitemap.xml": first(500, sitemap(f"{site.url}/inner.xml", index=True)),
        "/inner.xml": first(CUT, sitemap(f"{site.url}/acme/mapped/mapped")),
        "/marketplace.json": {"plugins": plugins},
        "/a.zip": archive,
        "/repeating": ["acme/repeated"],
    }
    broken = {
        "throttled": 429,
        "failing": 500,
        "stalled": STALL,
        "challenged": CHALLENGE,
        "cut": CUT,
    }
    site.routes |= {f"/{name}": reply for name, reply in broken.items()}
    registry = registry_of(
        entry("git", "git", "https://github.com/acme/direct", tier="vendor"),
        entry("list", "awesome_list", "https://github.com/acme/awesome"),
        entry("api", "index_api", f"{site.url}/api", paging={"style": "offset", "total": "total"}),
        entry("sitemap", "sitemap", f"{site.url}/sitemap.xml"),
        entry("catalog", "json_catalog", f"{site.url}/marketplace.json", license="MIT"),
        entry("repeating", "index_api", f"{site.url}/repeating", paging={"style": "page"}),
        entry("deleted", "git", "https://github.com/acme/doomed"),
        *(entry(name, "json_catalog", f"{site.url}/{name}") for name in broken),
    )
    warehouse = tmp_path / "warehouse"

    def build():
        options = CrawlOptions(allow_hosts=(site.host,), timeout_seconds=2)
        skillmill.build(registry=registry, warehouse=warehouse, crawl_options=options, workers=1)
        sources = query(warehouse, "SELECT name, status, stale FROM sources")
        skills = query(warehouse, "SELECT name, source FROM skills")
        return {row["name"]: row["status"] + ", stale" * row["stale"] for row in sources}, {
            row["name"]: row["source"] for row in skills
        }

    outcomes = dict.fromkeys(("git", "list", "api", "sitemap", "catalog", "deleted"), "ok") | {
        "throttled": "rate_limited",
        "failing": "server_error",
        "stalled": "timeout",
        "repeating": "endless",
        "challenged": "blocked",
        "cut": "interrupted",
    }
    released = {"direct": "git", "listed": "list", "indexed": "api", "mapped": "sitemap"}
    released |= {"plugin": "catalog", "zipped": "catalog", "repeated": "repeating"}
    assert build() == (outcomes, released | {"doomed": "deleted"})

    # An outage erases nothing from the next release; a deletion does.
    shutil.rmtree(github.root / "acme/doomed")
    site.routes |= {"/api": 500, "/sitemap.xml": CHALLENGE, "/stalled": 404}
    github.routes["/acme/direct/info/refs"] = 503
    outcomes |= {"deleted": "not_found", "stalled": "not_found", "sitemap": "blocked, stale"}
    outcomes |= dict.fromkeys(("api", "git"), "server_error, stale")
    assert build() == (outcomes, released)
