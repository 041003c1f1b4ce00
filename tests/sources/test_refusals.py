"""Takedowns and throttling, in the words that GitHub's users report, by the probe and by git."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.sources import limits
from skillmill.sources.git import failures, remotes
from skillmill.sources.http import hosts, refusals
from skillmill.sources.http.hosts import Access
from skillmill.sources.records import CrawlError
from sources.samples import catalog, entry, skill, statuses
from sources.servers import LOG_IN, PLAIN, first, git_error

GREETING, TRANSFER = "/acme/kit/info/refs", "/acme/kit/git-upload-pack"
LIMITING = "GitHub is temporarily limiting some unauthenticated downloads. Please retry later."
EDGE = (401, LOG_IN | {"X-GitHub-Edge-Message": LIMITING}, "")
DMCA = (403, PLAIN, "Repository unavailable due to DMCA takedown.\nSee the takedown notice.")
DISABLED = "Repository `acme/kit' is disabled.\nPlease ask the owner to check their account."
SPENT = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "2000000030"}


@pytest.fixture(autouse=True)
def head(github):
    return github.publish("acme/kit", {"SKILL.md": skill("kit")})


@pytest.fixture(params=["probe", "git"])
def ask(request, layout, github, home):
    """Fetch the commit, and say how that went."""
    (home / ".gitconfig").write_text("[http]\npostBuffer = 2M\n")
    access, named = Access((github.host,)), request.param == "git"

    def go():
        try:
            with remotes.connect(layout, access, f"{github.url}/acme/kit", named=named) as remote:
                remote.fetch_commit("HEAD")
        except CrawlError as error:
            return error.detail if error.status == "not_found" else error.status
        return "ok"

    return go


def test_a_takedown_is_told_from_other_refusals(ask, github):
    takedowns = [
        DMCA,
        (403, PLAIN, "Access to this repository has been disabled by GitHub staff."),
        (403, PLAIN, DISABLED),
        git_error(DISABLED, "advertisement"),
        (451, {}, "<html>Unavailable"),
    ]
    others = [
        403,
        (403, PLAIN, "Your account is suspended."),
        (403, PLAIN, "Permission to acme/dmca-takedown.git denied."),
        (403, {"Content-Type": "text/html"}, "<html>Denied. <a>DMCA takedown policy</a>"),
    ]
    found = []
    for github.routes[GREETING] in takedowns + others:
        found.append(ask())
    assert found == [refusals.TAKEN_DOWN] * len(takedowns) + ["blocked"] * len(others)


@pytest.mark.parametrize(
    ("path", "reply", "pause"),
    [
        (GREETING, EDGE, 60),
        (GREETING, 429, 60),
        (GREETING, git_error(LIMITING, "advertisement"), 60),
        (GREETING, (403, PLAIN, "You have exceeded a secondary rate limit."), 60),
        (GREETING, (403, {"Retry-After": "7"}, ""), 7),
        (GREETING, (403, SPENT, ""), 30),
        (TRANSFER, EDGE, 60),
        (TRANSFER, (401, LOG_IN, ""), 60),
        (TRANSFER, git_error(LIMITING), 60),
        (TRANSFER, (429, {"Retry-After": "7"}, ""), 7),
    ],
)
def test_throttling_is_waited_out(ask, github, clock, monkeypatch, path, reply, pause):
    monkeypatch.setattr(limits, "THROTTLED_SECONDS", 60)
    monkeypatch.setattr(refusals, "time", SimpleNamespace(time=lambda: 2_000_000_000))
    github.routes[path] = lambda request: None if clock.now else reply
    assert (ask(), clock.now) == ("ok", pause)


def test_a_host_that_never_relents_is_paused_for_all_and_then_put_off(
    ask, github, clock, monkeypatch
):
    monkeypatch.setattr(limits, "THROTTLED_SECONDS", 60)
    times = []
    github.routes[TRANSFER] = lambda request: times.append(clock.now) or EDGE
    assert [ask() for _ in range(5)] == ["rate_limited"] * 5
    assert sorted(set(times)) == [0, 60, 180, 240, 360, 420]
    assert len(github.asked(GREETING)) <= 9
    del github.routes[TRANSFER]
    clock.sleep(limits.PUT_OFF_SECONDS)
    assert ask() == "ok"


def test_a_pause_that_helps_is_not_held_against_the_host(clock):
    host = hosts.Host("https://forge.example")

    def request(*refused):
        def attempt(waiting=list(refused)):  # noqa: B006
            host.wait_turn(0)
            if waiting:
                raise waiting.pop()
            return "ok"

        return host.retrying(attempt)

    for _ in range(2 * limits.THROTTLED_IN_A_ROW):
        with pytest.raises(CrawlError, match="the server limits"):
            request(*[failures.throttled()] * limits.ATTEMPTS)
        assert request(failures.throttled()) == "ok"


def test_throttling_keeps_a_good_fetch_and_a_takedown_ends_it(crawl_of, github, site):
    moved = (301, {"Location": f"{GREETING}?service=git-upload-pack"}, "")
    github.routes["/acme/old/info/refs"] = first(moved, EDGE)
    source = catalog(site, "acme/old")
    good = crawl_of(source).snapshots
    assert [snapshot.repo for snapshot in good] == ["acme/kit"]
    for reply, status, snapshots in [
        (EDGE, "rate_limited", good),
        (first(None, (401, LOG_IN, "")), "rate_limited", good),
        (DMCA, "not_found", ()),
        (EDGE, "rate_limited", ()),
    ]:
        github.routes[GREETING] = reply
        crawl = crawl_of(source)
        assert (statuses(crawl)["acme/kit"], crawl.snapshots) == (status, snapshots)


@pytest.mark.parametrize("settings", ["", "[http]\npostBuffer = 2M\n"])
def test_a_pinned_commit_outlasts_an_outage_but_not_a_takedown(
    crawl_of, github, site, head, home, settings
):
    (home / ".gitconfig").write_text(settings)
    sources = entry("kit", "git", "https://github.com/acme/kit", ref=head), catalog(site)
    good = crawl_of(*sources)
    github.routes[GREETING] = 500
    assert crawl_of(*sources) == good
    github.routes[GREETING] = DMCA
    assert statuses(crawl_of(*sources)) == {"acme/kit": "not_found"}


@given(st.lists(st.sampled_from(["rate", "limit", "dmca", "takedown", "-", "_", "/"]), min_size=1))
def test_a_name_cannot_pass_for_a_refusal(parts):
    error = failures.failure(f"fatal: couldn't find remote ref {''.join(parts)}")
    assert (error.status, error.detail) == ("not_found", "it has no such commit or ref")


def test_over_ssh_the_words_decide():
    assert failures.failure(f"ERROR: {DISABLED}").detail == refusals.TAKEN_DOWN
    assert failures.failure(f"fatal: remote error: {LIMITING}").status == "rate_limited"
