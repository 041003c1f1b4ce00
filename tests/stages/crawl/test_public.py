"""The shipped registry, with every host replaced by one on loopback that answers as documented."""

import functools
import gzip
import hashlib
import json
import re
from contextlib import ExitStack
from dataclasses import replace

import pytest

from skillmill.core.settings import CrawlOptions
from skillmill.sources import addresses
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from sources.samples import skill
from sources.servers import clawhub, serving, sitemap, zipped

TREE = "https://github.com/acme/{}/tree/main/skills/demo"
MARKETPLACE = ".claude-plugin/marketplace.json"
CLOSED_API = "User-agent: *\nAllow: /\nDisallow: /api/\n"
ZIP = zipped({"SKILL.md": skill("zip"), "_meta.json": "{}"})
HOSTED = [("ann", "one", "1.0.0"), ("bo", "one", "2.0.0"), ("ann", "two", None)]


def sha256(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def skillsdirectory(request):
    offset = int(request.query["offset"])
    pagination = {"total": 2, "limit": 100, "offset": offset, "hasMore": offset == 0}
    return {
        "skills": [{"slug": "acme-demo", "repository": f"acme/dir{offset}"}],
        "pagination": pagination,
    }


def clawhub_list(request):
    if request.query.get("cursor") == "c2":
        return {"items": [{"slug": "two", "latestVersion": None}], "nextCursor": None}
    items = [
        {"ownerHandle": owner, "slug": slug, "latestVersion": {"version": version}}
        for owner, slug, version in HOSTED[:2]
    ]
    return {"items": items, "nextCursor": "c2"}


def feed_entry(name, state="available", **candidate):
    candidate = {
        "sourceRef": "public-clawhub",
        "package": f"@acme/{name}",
        "version": "1.0.0",
        "integrity": sha256(zipped({"SKILL.md": skill("zip")})),
    } | candidate
    return {
        "type": "skill",
        "id": f"@acme/{name}",
        "state": state,
        "install": {"candidates": [candidate]},
    }


def marketplace(name):
    subdir = {"source": "git-subdir", "url": f"acme/{name}", "path": "plugins/b", "sha": "0" * 40}
    return {"plugins": [{"name": "a", "source": "./plugins/a"}, {"name": "b", "source": subdir}]}


def sitemaps(site, children):
    index = sitemap(*(site + path for path in children), index=True)
    pages = {path: sitemap(*(site + page for page in pages)) for path, pages in children.items()}
    return {"/robots.txt": CLOSED_API, "/sitemap.xml": index, **pages}


def routes(host, url):
    """What each real host is documented to answer; `url` is that of its stand-in."""
    return {
        "skillsdirectory.com": {"/api/registry": skillsdirectory},
        "clawhub.ai": {
            "/robots.txt": CLOSED_API,
            "/api/v1/skills": clawhub_list,
            **clawhub(dict.fromkeys([*HOSTED, ("acme", "fed", "1.0.0")], ZIP)),
            "/v1/feeds/skills": {
                "entries": [
                    feed_entry("fed"),
                    feed_entry("banned", "blocked"),
                    feed_entry("hosted", sourceRef="public-github", github={"repo": "acme/feed"}),
                ]
            },
        },
        "skills.sh": sitemaps(
            url,
            {
                "/sitemap-skills-1.xml": [
                    "/acme/sh/demo",
                    "/site/a.example/demo",
                    "/a.example/b/c",
                ],
                "/sitemap-owners.xml": ["/acme", "/acme/owned", "/docs/cli", "/trending"],
                "/sitemap-misc.xml": ["/blog/a/b"],
            },
        ),
        "skillsmp.com": sitemaps(
            url,
            {
                "/sitemaps/skills-popular.xml": ["/creators/acme/mp/demo", "/creators/acme"],
                "/sitemaps/repositories-discovered.xml": ["/creators/acme/mp2"],
                "/sitemaps/pages.xml": ["/about"],
            },
        ),
        "claude-plugins.dev": sitemaps(
            url, {"/sitemap-0.xml": ["/", "/skills/@acme/cp/demo", "/skills/%40acme%2Fcp2%2Fdemo"]}
        ),
        "raw.githubusercontent.com": {
            "/buzhangsan/skill-manager/raw/main/data/all_skills_with_cn.json.gz": gzip.compress(
                json.dumps([{"name": "demo", "githubUrl": TREE.format("manager")}]).encode()
            ),
            f"/anthropics/claude-plugins-official/raw/main/{MARKETPLACE}": marketplace("official"),
            f"/anthropics/claude-plugins-community/raw/HEAD/{MARKETPLACE}": marketplace(
                "community"
            ),
            "/dmgrok/agent_skills_directory/raw/main/catalog.json": {
                "skills": [{"source": {"repo": "https://github.com/acme/directory", "path": "a"}}]
            },
        },
        "docs.stripe.com": {
            "/.well-known/skills/index.json": {"skills": [{"name": "pay", "files": ["SKILL.md"]}]},
            "/.well-known/skills/pay/SKILL.md": skill("pay"),
        },
    }.get(host, {})


LISTED = {
    "skillsdirectory-api": {"acme/dir0", "acme/dir1"},
    "clawhub-api": {"127.0.0.1/ann/one", "127.0.0.1/bo/one", "127.0.0.1/two"},
    "clawhub-skills-feed": {"127.0.0.1/acme/fed", "acme/feed"},
    "skills-sh-sitemap": {"acme/sh", "acme/owned"},
    "skillsmp-sitemap": {"acme/mp", "acme/mp2"},
    "claude-plugins-dev-sitemap": {"acme/cp", "acme/cp2"},
    "skill-manager-catalog": {"acme/manager"},
    "claude-plugins-official": {"127.0.0.1/anthropics/claude-plugins-official", "acme/official"},
    "claude-plugins-community": {"127.0.0.1/anthropics/claude-plugins-community", "acme/community"},
    "agent-skills-directory": {"acme/directory"},
    "stripe-well-known": {"127.0.0.1/pay"},
}


@pytest.fixture
def stand_in(github):
    with ExitStack() as servers:

        @functools.cache
        def serve(host):
            site = servers.enter_context(serving(github.root))
            site.routes = routes(host, site.url)
            return site

        yield serve


def test_every_enabled_entry_yields_its_skills(run, github, stand_in):
    public = load_sources([], "public")
    expected, sources = dict(LISTED), []
    for source in public.sources:
        if source.mechanism in ("git", "awesome_list"):
            listed = {"acme/listed"} if source.mechanism == "awesome_list" else set()
            expected[source.name] = {source.name, *listed}
        else:
            host = addresses.host(source.location)
            path = source.location.removeprefix(addresses.origin(source.location))
            if host == "raw.githubusercontent.com":
                path = re.sub("^(/[^/]+/[^/]+)", r"\1/raw", path)
            source = replace(source, location=stand_in(host).url + path, requests_per_minute=None)
        sources.append(source)
    github.publish("any", {"README.md": f"[a]({TREE.format('listed')})", "a/SKILL.md": skill("a")})
    for repo in set().union(*expected.values()):
        path = github.root / repo.lower().removeprefix("127.0.0.1/")
        path.parent.mkdir(exist_ok=True)
        path.symlink_to(github.root / "any")

    registry = replace(public, sources=tuple(sources), github_mirror=github.url)
    result = crawl(run, registry, CrawlOptions(allow_hosts=("127.0.0.1",)))

    enabled = {row.name: row.status for row in result.sources if row.status != "disabled"}
    assert enabled == dict.fromkeys(expected, "ok")
    assert len(enabled) == 59
    found = {
        name: {row.repo for row in result.repositories if name in row.sources} for name in enabled
    }
    assert found == expected
    assert {(row.status, row.skills) for row in result.repositories} == {("ok", 1)}
    assert {s.repo for s in result.snapshots if s.site_license == "MIT-0"} == {
        "127.0.0.1/ann/one",
        "127.0.0.1/bo/one",
        "127.0.0.1/two",
        "127.0.0.1/acme/fed",
    }
    assert stand_in("chat-agents.lobehub.com").requests == []
