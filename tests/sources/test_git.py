import os
import random
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from skillmill.core import retry
from skillmill.core.errors import RunError
from skillmill.sources import limits, state
from skillmill.sources.git import remotes
from skillmill.sources.git.remotes import CommitTree
from skillmill.sources.http import guard
from skillmill.sources.http.hosts import Access
from skillmill.sources.records import CrawlError
from skillmill.warehouse import sweeping
from sources.samples import catalog, entry, folders, skill, statuses, stored, texts
from sources.servers import CHALLENGE, CUT, STALL, commit, first, git, serving
from support import write_skill

KIT = {"LICENSE": "MIT", "a/SKILL.md": skill("a")}
NOISE = random.Random(0).randbytes(200_000)


@pytest.fixture
def kit(github):
    github.publish("acme/kit", KIT)
    return entry("kit", "git", "https://github.com/acme/kit")


@pytest.fixture(params=["probed", "unprobed"])
def either_way(request, home):
    """With a network setting of the user's, the crawler leaves even the first request to git."""
    if request.param == "unprobed":
        (home / ".gitconfig").write_text("[http]\npostBuffer = 2M\n")


@pytest.mark.usefixtures("either_way")
def test_only_skills_are_transferred_and_then_only_what_changed(crawl_of, github, kit, layout):
    files = KIT | {f"s{n}/SKILL.md": skill(f"s{n}") for n in range(30)}
    files |= {"a/data.bin": NOISE[:50_000], "src/big.bin": NOISE[::-1]}
    head = github.publish("acme/kit", files)
    crawl = crawl_of(kit)
    assert (crawl.snapshots[0].commit, crawl.repositories[0].skills) == (head, 31)
    assert len(github.packs) == 2
    assert len(github.requests) <= 6  # The probe, three for the commit and two for its files.
    assert 50_000 < sum(size for _, size in github.packs) < 100_000

    github.packs.clear()
    assert crawl_of(kit) == crawl
    assert github.packs == []

    github.publish("acme/kit", files | {"a/SKILL.md": "edited"})
    assert texts(layout, crawl_of(kit))["acme/kit:a/SKILL.md"] == "edited"
    assert sum(size for _, size in github.packs) < 10_000


@pytest.mark.parametrize(
    ("when", "day"),
    [(b"1700000000 +0900", "2023-11-14"), (b"0 +0000", None), (b"99999999999999 +0000", None)],
)
def test_a_commit_is_dated_in_utc_when_fetched_kept_or_replayed(crawl_of, tmp_path, when, day):
    commit(tmp_path / "kit", KIT, when=when)
    local, lock = entry("kit", "git", tmp_path / "kit"), tmp_path / "older.lock"
    fetched = crawl_of(local)
    lock.write_text(re.sub(r'"commit_date": [^,]+, ', "", fetched.lock))
    for crawl in (fetched, crawl_of(local), crawl_of(local, lock=str(lock))):
        assert crawl.repositories[0].commit_date == day


def test_a_server_without_filters_and_a_local_repository_give_the_same(crawl_of, github, kit):
    github.filters = False
    local = github.root / "acme/kit"
    crawl = crawl_of(kit, entry("path", "git", local), entry("url", "git", local.as_uri()))
    assert len({(snapshot.commit, snapshot.parts) for snapshot in crawl.snapshots}) == 1
    assert [row.url for row in crawl.repositories] == ["https://github.com/acme/kit", None, None]
    assert str(local) not in crawl.lock


@pytest.mark.usefixtures("either_way")
def test_a_ref_may_be_a_branch_a_tag_or_a_commit(crawl_of, github, kit):
    served = github.root / "acme/kit"
    side = commit(served, {"SKILL.md": "side"}, branch="feature/x")
    git(
        served, "-c", "user.name=T", "-c", "user.email=t@example.org", "tag", "-m", "v1", "v1", side
    )
    for ref in ("feature/x", "v1", side):
        assert crawl_of(kit | {"ref": ref}).snapshots[0].commit == side
    assert len(github.packs) == 2
    with pytest.raises(RunError, match="no such commit or ref"):
        crawl_of(kit | {"ref": "gone"})


@pytest.mark.usefixtures("either_way")
def test_an_empty_repository_answers_with_nothing(crawl_of, github, kit):
    git(github.root, "init", "--bare", "acme/empty")
    crawl = crawl_of(entry("empty", "git", "https://github.com/acme/empty"))
    assert (crawl.snapshots, crawl.sources[0].status) == ((), "empty")


@pytest.mark.parametrize(
    ("reply", "status", "stale"),
    [
        (500, "server_error", True),
        (429, "rate_limited", True),
        (CHALLENGE, "blocked", True),
        (CUT, "interrupted", True),
        ("<html>Parked domain", "blocked", True),
        (404, "not_found", False),
        (401, "not_found", False),
    ],
)
def test_the_last_commit_stands_in_for_an_outage_only(
    crawl_of, github, site, kit, reply, status, stale
):
    source = catalog(site, "acme/kit")
    before = crawl_of(source)
    github.routes["/acme/kit/info/refs"] = github.routes["/acme/kit/git-upload-pack"] = reply
    after = crawl_of(source)
    assert (after.repositories[0].status, after.repositories[0].stale) == (status, stale)
    assert after.snapshots == (before.snapshots if stale else ())


@pytest.mark.usefixtures("either_way")
def test_a_failed_transfer_is_tried_again(crawl_of, github, kit):
    github.routes["/acme/kit/git-upload-pack"] = first(None, CUT, None, None, 502, None)
    assert crawl_of(kit).repositories[0].skills == 1


@pytest.mark.usefixtures("either_way")
def test_a_silent_server_is_given_up_on(crawl_of, github, kit, monkeypatch):
    monkeypatch.setattr(limits, "ATTEMPTS", 1)
    github.routes["/acme/kit/info/refs"] = github.routes["/acme/kit/git-upload-pack"] = STALL
    with pytest.raises(RunError, match=r"no source answered: kit: .* silent"):
        crawl_of(kit, timeout_seconds=0.2)


def test_the_users_credentials_serve_only_what_they_named(crawl_of, github, site, kit, home):
    github.passwords["acme/kit"] = "me:open-sesame"
    (home / "store").write_text(f"http://me:open-sesame@{github.host}\n")
    (home / ".gitconfig").write_text(f"[credential]\nhelper = store --file {home}/store\n")
    (home / ".netrc").write_text("machine 127.0.0.1 login me password open-sesame\n")
    assert statuses(crawl_of(catalog(site, "acme/kit"))) == {"acme/kit": "not_found"}
    assert not any("authorization" in request.headers for request in github.requests)
    assert statuses(crawl_of(kit)) == {"acme/kit": "ok"}


def test_a_password_in_a_url_is_used_and_never_written(crawl_of, site, layout, capfd):
    site.publish("acme/kit", KIT)
    site.passwords["acme/kit"] = "me:open-sesame"
    url = f"http://me:open-sesame@{site.host}/acme"
    crawl = crawl_of(entry("kit", "git", f"{url}/kit"), entry("gone", "git", f"{url}/gone"))
    assert statuses(crawl) == {"127.0.0.1/acme/gone": "not_found", "127.0.0.1/acme/kit": "ok"}
    written = b"".join(path.read_bytes() for path in Path(layout.root).rglob("*") if path.is_file())
    assert "open-sesame" not in f"{crawl} {written} {capfd.readouterr()}"


def test_no_prompt_hook_or_submodule_runs(crawl_of, github, kit, home, layout, monkeypatch):
    script = home / "reference-transaction"
    script.write_text(f"#!/bin/sh\ntouch {home}/ran\n")
    script.chmod(0o755)
    settings = f"[core]\nhooksPath = {home}\naskPass = {script}\n[submodule]\nrecurse = true\n"
    (home / ".gitconfig").write_text(f"{settings}[http]\npostBuffer = 2M\n")
    monkeypatch.setenv("GIT_ASKPASS", str(script))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(home))
    modules = f'[submodule "lib"]\npath = a/lib\nurl = {github.url}/acme/lib\n'
    github.publish("acme/kit", KIT | {".gitmodules": modules, "a/lib": (0o160000, "1" * 40)})
    crawl = crawl_of(kit, entry("gone", "git", "https://github.com/acme/gone"))
    assert statuses(crawl) == {"acme/gone": "not_found", "acme/kit": "ok"}
    assert "submodule" in folders(layout, crawl.snapshots[0].parts)["a/SKILL.md"].files[1].problem
    assert not any("/lib" in request.path for request in github.requests)
    assert not (home / "ran").exists()
    assert not (home / "pack").exists()


def test_a_renamed_repository_is_fetched_once_and_stays_an_aggregator(crawl_of, github, site, kit):
    github.routes["/acme/old/info/refs"] = (
        301,
        {"Location": "/acme/kit/info/refs?service=git-upload-pack"},
        "",
    )
    crawl = crawl_of(
        catalog(site, "acme/old", name="a"),
        catalog(site, "acme/kit", name="b"),
        tiers={"Acme/Old": "aggregator"},
    )
    assert statuses(crawl) == {"acme/kit": "ok", "acme/old": "moved"}
    assert (crawl.repositories[0].sources, crawl.repositories[0].tier) == (("a", "b"), "aggregator")


def test_a_listed_repository_cannot_be_or_redirect_to_a_private_host(crawl_of, github, site):
    site.publish("acme/inner", KIT)
    inner = f"{site.url}/acme/inner"
    github.routes["/acme/away/info/refs"] = (302, {"Location": f"{inner}/info/refs"}, "")
    source = catalog(site, "acme/away", inner)
    assert set(statuses(crawl_of(source)).values()) == {"refused"}
    assert site.asked("/acme/inner/info/refs") == []
    assert statuses(crawl_of(source, allow_hosts=site.host))["127.0.0.1/acme/inner"] == "ok"


def test_a_server_of_the_old_protocol_is_fetched_without_the_users_settings(
    crawl_of, github, site, kit, home
):
    (home / ".gitconfig").write_text("[http]\nextraHeader = Authorization: Bearer word\n")
    github.version_2 = github.filters = False
    assert crawl_of(catalog(site, "acme/kit")).repositories[0].skills == 1
    assert not any("authorization" in request.headers for request in github.requests)


def test_git_variables_of_the_users_do_not_reach_a_listed_repository(
    layout, github, kit, monkeypatch
):
    given = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader"}
    given |= {"GIT_CONFIG_VALUE_0": "Authorization: Bearer word", "GIT_SSL_NO_VERIFY": "1"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    access = Access((github.host,), github_mirror=github.url)
    for named in (False, True):
        with remotes.connect(layout, access, kit["location"], named=named) as remote:
            assert remote.head("HEAD")
            seen = remote.clone.execute([sys.executable, "-c", "import os; print(*os.environ)"])
        assert any("authorization" in request.headers for request in github.requests) == named
        assert given.keys() & seen.split() == (given.keys() if named else set())


def test_git_connects_to_the_address_that_was_checked(layout, github, kit, monkeypatch):
    with ExitStack() as stack:
        try:
            checked = serving(github.root, address=("127.0.0.2", github.server_port))
            checked = stack.enter_context(checked)
        except OSError:
            pytest.skip("this system has one loopback address")
        # As if the name had resolved to the second server when the guard looked.
        monkeypatch.setattr(guard, "public_addresses", lambda url: ["127.0.0.2"])
        monkeypatch.setattr(guard, "is_public", lambda address: True)
        url = f"http://localhost:{github.server_port}/acme/kit"
        with remotes.connect(layout, Access(), url, named=False) as remote:
            remote.fetch_commit("HEAD")
    assert (len(checked.packs), len(github.packs), len(github.requests)) == (1, 0, 1)


def test_git_follows_no_redirect_that_the_probe_did_not_see(crawl_of, github, site, kit):
    site.publish("acme/inner", KIT)
    away = {"Location": f"{site.url}/acme/inner/info/refs?service=git-upload-pack"}
    github.routes["/acme/kit/info/refs"] = first(None, (302, away, ""))
    assert statuses(crawl_of(catalog(site, "acme/kit"))) == {"acme/kit": "malformed"}
    assert site.asked("/acme/inner/info/refs") == []


def test_retry_after_is_heeded(crawl_of, github, kit, monkeypatch):
    holds = []
    monkeypatch.setattr(retry.Pace, "hold", lambda _, seconds: holds.append(seconds))
    github.routes["/acme/kit/info/refs"] = first((429, {"Retry-After": "9"}, ""), None)
    assert (statuses(crawl_of(kit)), holds) == ({"acme/kit": "ok"}, [9])


def test_a_missing_file_is_not_fetched_behind_the_crawlers_back(layout, github, kit, monkeypatch):
    with remotes.connect(layout, Access(), f"{github.url}/acme/kit", named=True) as remote:
        tree = CommitTree(layout, remote, "HEAD", {})
        monkeypatch.setattr(remote, "fetch_files", lambda ids: None)
        github.requests.clear()
        with pytest.raises(CrawlError, match="less than was asked for"):
            tree.prepare(["LICENSE"])
    assert github.requests == []


@pytest.mark.parametrize("limit", ["REPOSITORY_BYTES", "LISTING_BYTES"])
def test_a_repository_past_a_limit_is_refused(crawl_of, github, site, monkeypatch, limit):
    files = {f"a/{'long' * 20}{n}": NOISE[n * 500 : (n + 1) * 500] for n in range(400)}
    github.publish("acme/kit", KIT | files)
    monkeypatch.setattr(limits, limit, 40_000)
    assert statuses(crawl_of(catalog(site, "acme/kit"))) == {"acme/kit": "too_large"}


@pytest.mark.parametrize(("timeouts", "message"), [(60, "silent"), (0, "too slowly")])
def test_git_is_ended_with_its_children(layout, github, kit, monkeypatch, timeouts, message):
    monkeypatch.setattr(limits, "ATTEMPTS", 1)
    github.routes["/acme/kit/git-upload-pack"] = STALL
    url, started = f"{github.url}/acme/kit", []
    children = psutil.Process.children
    monkeypatch.setattr(
        psutil.Process, "children", lambda *a, **k: started.extend(children(*a, **k)) or started
    )
    with remotes.connect(layout, Access(timeout=1), url, named=True) as remote:
        monkeypatch.setattr(limits, "GIT_TIMEOUTS", timeouts)
        with pytest.raises(CrawlError, match=message):
            remote.fetch_commit("HEAD")
    assert started
    _, alive = psutil.wait_procs(started, timeout=1)
    assert {process.status() for process in alive} <= {psutil.STATUS_ZOMBIE}


def test_folders_need_no_git_and_a_repository_says_that_it_does(tmp_path, github, kit):
    program = """
import sys
from skillmill.core.errors import RunError
from skillmill.sources import fetching, registry
from skillmill.sources.http.hosts import Access
from skillmill.sources.mechanisms.discovery import own_target
from skillmill.warehouse.layout import Layout

for source in registry.load_sources(sys.argv[2:], None).sources:
    try:
        job = fetching.Job(own_target(source), source)
        print(fetching.fetch(Layout(sys.argv[1]), job, Access()).status)
    except RunError as error:
        print(error)
assert "apache_beam" not in sys.modules and "skillmill.engine" not in sys.modules
"""
    sources = [write_skill(tmp_path / "demo"), f"{github.url}/acme/kit"]
    command = [sys.executable, "-c", program, tmp_path / "warehouse", *sources]
    output = subprocess.check_output(command, env=os.environ | {"PATH": ""}, text=True)
    assert output == "ok\ngit is needed to fetch repositories, and is not on PATH\n"


def test_live_blobs_are_all_that_the_next_crawl_needs(crawl_of, github, kit, layout):
    crawl_of(kit)
    github.publish("acme/kit", KIT | {"a/SKILL.md": "second"})
    crawl_of(kit)
    before = stored(layout)
    sweeping.keep_only(layout, state.live_blobs(layout))
    dead = before - stored(layout)
    assert dead.total() == 3  # The first SKILL.md, its listing and its index of objects.
    assert KIT["a/SKILL.md"].encode() in dead
    github.publish("acme/kit", KIT | {"a/SKILL.md": "second", "b/SKILL.md": "third"})
    assert list(texts(layout, crawl_of(kit)).values()) == ["second", "third"]
