import gzip
import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.sources import archives, limits
from skillmill.sources.mechanisms import items
from skillmill.sources.records import CrawlError
from skillmill.sources.trees import EXECUTABLE, LINK, REGULAR
from sources.samples import entry, folders, skill, statuses, texts
from sources.servers import PLAIN, clawhub, tarred, zipped

FILES = {
    "kit-1.0/SKILL.md": "a",
    "kit-1.0/run.sh": (EXECUTABLE, "b"),
    "kit-1.0/l": (LINK, "run.sh"),
}


@pytest.mark.parametrize("pack", [zipped, tarred])
class TestArchives:
    def test_modes_are_kept_and_the_wrapping_folder_is_not(self, pack):
        tree = archives.unpack(pack(FILES))
        assert tree.modes == {"SKILL.md": REGULAR, "run.sh": EXECUTABLE, "l": LINK}
        assert [tree.read(path) for path in tree.modes] == [b"a", b"b", b"run.sh"]

    @pytest.mark.parametrize(
        "bad",
        [
            {"../x": ""},
            {"/x": ""},
            {"a\\..\\..\\x": ""},
            {"C:\\x": ""},
            {"l": (LINK, "../x")},
            {"l": (LINK, "/x")},
        ],
    )
    def test_a_name_that_leads_out_refuses_the_archive(self, pack, bad):
        with pytest.raises(CrawlError, match="leads out"):
            archives.unpack(pack(FILES | bad))

    @pytest.mark.parametrize(("limit", "value"), [("UNPACKED_BYTES", 20_000), ("ARCHIVE_FILES", 3)])
    def test_size_and_count_are_limited(self, pack, monkeypatch, limit, value):
        monkeypatch.setattr(limits, limit, value)
        assert archives.unpack(pack(FILES))
        with pytest.raises(CrawlError, match="too_large"):
            archives.unpack(pack(FILES | {"big": "0" * 30_000}))


@given(
    st.sampled_from([zipped(FILES), gzip.decompress(tarred(FILES)), tarred(FILES)]),
    st.integers(0, 600),
    st.binary(min_size=1, max_size=4),
)
def test_a_damaged_archive_is_read_or_refused(data, at, junk):
    try:
        paths = archives.unpack(data[:at] + junk + data[at + len(junk) :]).modes
    except CrawlError:
        return
    assert not any(path.startswith("/") or ".." in path.split("/") for path in paths)


def test_digests_are_checked_and_spare_the_next_download(crawl_of, site, layout):
    def listed(name, kind, data, digest=None):
        site.routes[f"/{name}"] = data
        digest = digest or hashlib.sha256(data).hexdigest()
        return {"name": name, "type": kind, "url": f"/{name}", "digest": f"sha256:{digest}"}

    site.routes["/.well-known/agent-skills/index.json"] = {
        "$schema": "https://schemas.agentskills.io/discovery/0.2.0/schema.json",
        "skills": [
            listed("lone", "skill-md", b"lone"),
            listed("tar", "archive", tarred({"SKILL.md": "tar"})),
            listed("wrong", "skill-md", b"x", "0" * 64),
            listed("future", "hologram", b"x"),
            listed("Bad--Name", "skill-md", b"x"),
        ],
    }
    source = entry(
        "s",
        "json_catalog",
        f"{site.url}/.well-known/agent-skills/index.json",
        tier="vendor",
        license="MIT",
    )
    crawl = crawl_of(source, allow_hosts=site.host)
    assert texts(layout, crawl) == {
        "127.0.0.1/lone:SKILL.md": "lone",
        "127.0.0.1/tar:SKILL.md": "tar",
    }
    assert statuses(crawl)["127.0.0.1/wrong"] == "digest_mismatch"
    lone = crawl.snapshots[0]
    assert (lone.tier, lone.site_license, lone.commit) == (
        "vendor",
        "MIT",
        hashlib.sha256(b"lone").hexdigest(),
    )
    assert crawl_of(source, allow_hosts=site.host) == crawl
    assert len(site.asked("/tar")) == 1


def test_a_folder_of_files_stays_in_its_folder(crawl_of, site, layout):
    skills = [
        {"name": "a", "files": ["SKILL.md", "ref/x y.md", "gone.md"]},
        {"name": "b", "files": ["../a/SKILL.md"]},
    ]
    top = "/.well-known/skills"
    site.routes |= {
        f"{top}/index.json": {"skills": skills},
        f"{top}/a/SKILL.md": "a",
        f"{top}/a/ref/x%20y.md": "x",
    }
    crawl = crawl_of(
        entry("s", "json_catalog", f"{site.url}{top}/index.json"), allow_hosts=site.host
    )
    assert statuses(crawl) == {"127.0.0.1/a": "ok", "127.0.0.1/b": "refused"}
    files = folders(layout, crawl.snapshots[0].parts)["SKILL.md"].files
    assert [(file.path, bool(file.problem)) for file in files] == [
        ("SKILL.md", False),
        ("gone.md", True),
        ("ref/x y.md", False),
    ]


def test_a_download_may_point_elsewhere_fail_or_be_withdrawn(crawl_of, site, github):
    github.publish("acme/kit", {"SKILL.md": skill("kit")})
    replies = {
        ("ann", "hosted", None): {"sourceRef": "public-github", "repo": "Acme/Kit"},
        ("ann", "shared", "1"): zipped({"SKILL.md": "ann's"}),
        ("bo", "shared", "2"): zipped({"SKILL.md": "bo's"}),
        **{("ann", slug, None): zipped({"SKILL.md": slug}) for slug in ("flaky", "banned", "busy")},
    }
    site.routes |= clawhub(replies)
    site.routes["/api"] = [{"slug": slug, "version": version} for _, slug, version in replies]
    endpoint = "/api/v1/download?slug={name}&version={version}"
    download = {"slug": "slug", "version": "version", "endpoint": endpoint}
    source = entry(
        "s", "json_catalog", f"{site.url}/api", download=download, license="MIT-0", tier="curated"
    )
    crawl_of(source, allow_hosts=site.host)
    replies["ann", "flaky", None] = replies["ann", "hosted", None] = 500
    replies["ann", "banned", None] = (403, PLAIN, "This skill is currently unavailable.")
    replies["ann", "busy", None] = (403, PLAIN, "Rate limit exceeded")
    crawl = crawl_of(source, allow_hosts=site.host)
    assert [(s.repo, s.tier, s.site_license) for s in crawl.snapshots] == [
        ("127.0.0.1/ann/shared", "curated", "MIT-0"),
        ("127.0.0.1/bo/shared", "curated", "MIT-0"),
        ("127.0.0.1/busy", "curated", "MIT-0"),
        ("127.0.0.1/flaky", "curated", "MIT-0"),
        ("acme/kit", "community", None),
    ]
    stale = [row.repo for row in crawl.repositories if row.stale]
    assert stale == [
        "127.0.0.1/busy",
        "127.0.0.1/flaky",
    ]


def test_a_download_on_github_leads_to_its_repository(crawl_of, site, github):
    github.publish("acme/kit", {"SKILL.md": skill("kit")})
    paths = ["releases/download/v1/a.tar.gz", "releases/latest/download/a.zip", "archive/v1.zip"]
    links = [f"https://github.com/Acme/Kit/{path}" for path in paths]
    assert {items.archive(site.url, "a", link).kind for link in links} == {"git"}
    site.routes["/.well-known/index.json"] = {
        "skills": [{"name": "a", "type": "archive", "url": links[0], "digest": "sha256:0"}]
    }
    site.routes["/market"] = {
        "plugins": [{"name": "a", "source": {"source": "archive", "url": link}} for link in links]
    }
    crawl = crawl_of(
        entry("index", "json_catalog", f"{site.url}/.well-known/index.json", tier="vendor"),
        entry("market", "json_catalog", f"{site.url}/market"),
    )
    assert [(row.repo, row.tier, row.sources, row.skills) for row in crawl.repositories] == [
        ("acme/kit", "community", ("index", "market"), 1)
    ]
