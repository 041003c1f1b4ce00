import gzip

import pytest

from skillmill.core import retry
from skillmill.sources import limits
from skillmill.sources.entries import Key, Source
from skillmill.sources.http import guard
from skillmill.sources.http.hosts import Access
from skillmill.sources.http.web import Web
from skillmill.sources.records import CrawlError
from sources.samples import entry
from sources.servers import first, serving


@pytest.fixture
def web_of(layout, site):
    def make(*allow_hosts, trusted=True, **fields):
        source = Source(**entry("s", "index_api", f"{site.url}/api") | fields)
        return Web(layout, Access(allow_hosts), source, trusted)

    return make


@pytest.fixture
def other(tmp_path):
    with serving(tmp_path / "other") as site:
        site.routes["/x"] = "there"
        yield site


def status_of(web, url, **options):
    try:
        web.get(url, **options).content()
    except CrawlError as error:
        return error.status
    return "ok"


@pytest.mark.parametrize(
    ("robots", "status"),
    [
        (404, "ok"),
        (403, "ok"),
        (503, "server_error"),
        ("User-agent: *\nAllow: /\nDisallow: /api/", "disallowed"),
        ("User-agent: *\nDisallow: /api/\nAllow: /api/x", "ok"),
        ("User-agent: *\nDisallow: /api/\nAllow: /api/", "ok"),
        ("User-agent: *\nDisallow: /*.json$", "disallowed"),
        ("User-agent: *\nDisallow: /*.js$", "ok"),
        ("User-agent: *\nDisallow: /\n\nUser-agent: SkillMill\nDisallow: /no", "ok"),
        (
            "User-agent: skillmill\nDisallow: /a$\n\nUser-agent: b\nAllow: /\n\n"
            "User-agent: skillmill\nDisallow: /api",
            "disallowed",
        ),
        ("\ufeffUser-agent: *\rDisallow: /api", "disallowed"),
        ("User-agent: *\r\nDisallow: /api\r\n".encode("utf-16"), "disallowed"),
        ("", "ok"),
    ],
)
def test_robots_txt_follows_rfc_9309(web_of, site, robots, status):
    site.routes |= {"/robots.txt": robots, "/api/x.json": "{}"}
    assert status_of(web_of(), f"{site.url}/api/x.json") == status
    assert bool(site.asked("/api/x.json")) == (status == "ok")
    assert status_of(web_of(ignore_robots="invited"), f"{site.url}/api/x.json") == "ok"


@pytest.mark.parametrize(
    ("fields", "robots", "gap"),
    [({"requests_per_minute": 30}, 404, 2), ({}, "User-agent: *\nCrawl-delay: 7", 7)],
)
def test_requests_are_paced(web_of, site, clock, fields, robots, gap):
    times = []
    site.routes |= {"/robots.txt": robots, "/api": lambda _: times.append(clock.now) or "{}"}
    web = web_of(**fields)
    for _ in range(3):
        web.get(f"{site.url}/api")
    assert [time - times[0] for time in times] == [0, gap, 2 * gap]
    assert len(site.asked("/robots.txt")) == 1
    assert site.requests[0].headers["user-agent"].startswith("skillmill/")


def test_retry_after_is_waited_for_unless_it_is_very_long(web_of, site, clock):
    site.routes["/soon"] = first((429, {"Retry-After": "9"}, ""), "{}")
    site.routes["/late"] = first((429, {"Retry-After": "86400"}, ""), "{}")
    web = web_of()
    assert (status_of(web, f"{site.url}/soon"), clock.now) == ("ok", 9)
    assert (status_of(web, f"{site.url}/late"), clock.now) == ("rate_limited", 9)
    assert len(site.asked("/late")) == 1


def test_backoff_doubles_and_a_host_that_is_down_is_left_alone(web_of, site, clock, monkeypatch):
    monkeypatch.setattr(limits, "ATTEMPTS", 4)
    monkeypatch.setattr(limits, "FAILURES_IN_A_ROW", 2)
    monkeypatch.setattr(retry, "FIRST_BACKOFF_SECONDS", 1)
    site.routes["/api"] = 500
    web = web_of(ignore_robots="invited")
    assert status_of(web, f"{site.url}/api") == "server_error"
    assert 3.5 <= clock.now <= 7
    assert [status_of(web, f"{site.url}/api") for _ in range(2)] == ["server_error", "unreachable"]
    assert len(site.requests) == 8


@pytest.mark.parametrize(
    ("given", "asked"), [("ETag", "if-none-match"), ("Last-Modified", "if-modified-since")]
)
def test_an_unchanged_page_is_not_sent_again(web_of, site, given, asked):
    site.routes["/api"] = first((200, {given: "v1"}, "[1]"), 304)
    assert [web_of().get(f"{site.url}/api").json() for _ in range(2)] == [[1], [1]]
    assert site.asked("/api")[1].headers[asked] == "v1"


def test_replies_are_bounded(web_of, site):
    packed = gzip.compress(b" " * 5000)
    site.routes |= {"/big": " " * 5000, "/packed": (200, {"Content-Encoding": "gzip"}, packed)}
    site.routes["/loop"] = (302, {"Location": "/loop"}, "")
    found = [
        status_of(web_of(), site.url + path, limit=1000) for path in ("/big", "/packed", "/loop")
    ]
    assert found == ["too_large", "too_large", "endless"]


def test_a_key_stays_on_its_own_site(web_of, site, other, monkeypatch):
    site.routes["/api"] = (302, {"Location": f"{other.url}/x"}, "")
    web = web_of(other.host, key=Key(env="DEMO_KEY"))
    assert status_of(web, f"{site.url}/api") == "no_key"
    monkeypatch.setenv("DEMO_KEY", "word")
    assert web.get(f"{site.url}/api").body == b"there"
    assert site.asked("/api")[0].headers["authorization"] == "Bearer word"
    assert not any("authorization" in request.headers for request in other.requests)


def test_a_private_host_is_reached_only_if_the_user_named_or_allowed_it(web_of, site, other):
    site.routes |= {"/api": "{}", "/away": (302, {"Location": f"{other.url}/x"}, "")}
    assert status_of(web_of(trusted=False), f"{site.url}/api") == "refused"
    assert status_of(web_of(origin="shipped"), f"{site.url}/api") == "refused"
    assert site.requests == []
    for url in (
        f"{site.url}/away",
        f"https://{other.host}/x",
        f"https://localhost:{other.server_port}/",
    ):
        assert status_of(web_of(site.host), url) == "refused"
    assert other.requests == []
    assert status_of(web_of("127.0.0.1"), f"{site.url}/away") == "ok"


def test_the_address_connected_to_is_checked_too(web_of, other, monkeypatch):
    # As if the name had resolved to a public address a moment before.
    monkeypatch.setattr(guard, "public_addresses", lambda url: [])
    assert status_of(web_of(), f"{other.url}/x") == "refused"
    assert other.requests == []


def test_which_addresses_are_public():
    private = ["127.0.0.1", "10.1.2.3", "192.168.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"]
    private += ["224.0.0.1", "::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"]
    private += ["2002:a00:1::", "::10.0.0.1"]
    public = ["140.82.112.3", "2606:50c0:8000::154", "64:ff9b::8c52:7003"]
    assert [address for address in private + public if guard.is_public(address)] == public
