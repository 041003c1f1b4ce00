import base64
import pickle
import subprocess

import pytest

from skillmill.core.errors import UsageError
from skillmill.sources.git import tokens
from skillmill.stages.crawl import steps
from sources.samples import catalog, entry, skill, statuses
from sources.servers import first, git_error, login_of

TOKEN = "not-a-real-token"
LOGIN = f"x-access-token:{TOKEN}"
KIT = {"SKILL.md": skill("kit")}
NAMED = entry("kit", "git", "https://github.com/acme/kit")


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv(tokens.VARIABLE, TOKEN)


@pytest.fixture
def hub(github, monkeypatch):
    """The stand-in is the one site that the token is for, and refuses anonymous transfers."""
    monkeypatch.setattr(tokens, "SITE", github.url)
    github.publish("acme/kit", KIT)
    github.tokens[TOKEN] = []
    limiting = git_error("GitHub is temporarily limiting some unauthenticated downloads")
    github.routes["/acme/kit/git-upload-pack"] = lambda it: None if login_of(it) else limiting
    return github


def test_the_token_is_for_github_over_https_alone():
    assert tokens.settings("https://github.com/acme/kit")
    others = ["http://github.com", "https://github.com.example", "https://github.com@a.example"]
    others += ["https://github.com:8443", "https://me:word@github.com", "https://gist.github.com"]
    others += ["https://a.example/https://github.com", "ssh://git@github.com", "/github.com"]
    assert [site for site in others if tokens.settings(f"{site}/acme/kit")] == []


def test_the_token_is_read_as_people_paste_it(monkeypatch):
    for pasted in (f"{TOKEN}\r\n", f' "{TOKEN}" '):
        monkeypatch.setenv(tokens.VARIABLE, pasted)
        assert tokens.read() == TOKEN
    monkeypatch.setenv(tokens.VARIABLE, f"Bearer {TOKEN}")
    with pytest.raises(UsageError, match="a token and nothing else") as raised:
        tokens.read()
    assert TOKEN not in str(raised.value)
    monkeypatch.delenv(tokens.VARIABLE)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    assert tokens.settings("https://github.com/acme/kit") == {}


@pytest.mark.parametrize("named", [True, False])
def test_the_token_lifts_the_limit_and_is_written_nowhere(
    crawl_of, hub, site, tmp_path, monkeypatch, capfd, caplog, named
):
    seen, start, on_the_runner = [], subprocess.Popen.__init__, steps.on_the_runner

    def watched_start(process, command, **options):
        seen.append(command)
        start(process, command, **options)

    def watched_runner(run, work, jobs, key):
        seen.append(pickle.dumps((run, work, jobs)))
        return on_the_runner(run, work, jobs, key)

    monkeypatch.setattr(subprocess.Popen, "__init__", watched_start)
    monkeypatch.setattr(steps, "on_the_runner", watched_runner)
    for name in ("GIT_TRACE", "GIT_TRACE_CURL", "GIT_TRACE2", "GIT_TRACE2_EVENT"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("GIT_TRACE_REDACT", "0")
    monkeypatch.setenv("GIT_TRACE2_CONFIG_PARAMS", "http.*")
    caplog.set_level("DEBUG")
    crawl = crawl_of(NAMED if named else catalog(site, "acme/kit"))
    assert statuses(crawl) == {"acme/kit": "ok"}
    assert {login_of(request) for request in hub.asked("/acme/kit/git-upload-pack")} == {LOGIN}
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    everything = f"{crawl} {seen} {written} {capfd.readouterr()} {caplog.text} {site.requests}"
    assert "'fetch'" in everything
    assert TOKEN not in everything
    assert base64.b64encode(LOGIN.encode()).decode() not in everything


def test_a_mirror_gets_no_token(crawl_of, github):
    github.publish("acme/kit", KIT)
    assert statuses(crawl_of(NAMED)) == {"acme/kit": "ok"}
    assert not any(map(login_of, github.requests))


def test_the_token_follows_no_redirect_or_rewriting(crawl_of, hub, site, home):
    site.publish("acme/kit", KIT)
    away = (302, {"Location": f"{site.url}/acme/kit/info/refs?service=git-upload-pack"}, "")
    hub.routes["/acme/kit/info/refs"] = first(None, away)
    listed = crawl_of(catalog(site, "acme/kit"), allow_hosts=site.host)
    assert statuses(listed) == {"acme/kit": "malformed"}
    for settings in (
        f'[http "{hub.url}/acme/kit"]\nfollowRedirects = true\n',
        f'[url "{site.url}"]\ninsteadOf = {hub.url}\n',
    ):
        (home / ".gitconfig").write_text(settings)
        assert statuses(crawl_of(NAMED)) == {"acme/kit": "ok"}
    assert site.packs
    assert not any(map(login_of, site.requests))


def test_a_list_cannot_lead_the_token_to_a_private_repository(crawl_of, hub, site):
    hub.passwords["acme/kit"], hub.tokens[TOKEN] = "me:word", ["acme/kit"]
    source = catalog(site, "acme/kit")
    assert statuses(crawl_of(source)) == {"acme/kit": "not_found"}
    unclear = git_error("Try later", "advertisement")
    hub.routes["/acme/kit/info/refs"] = lambda request: None if login_of(request) else unclear
    assert statuses(crawl_of(source)) == {"acme/kit": "malformed"}
    assert not any(map(login_of, hub.requests))
    assert statuses(crawl_of(NAMED)) == {"acme/kit": "ok"}


def test_the_users_own_login_serves_where_the_token_does_not(crawl_of, hub, home):
    hub.passwords["acme/kit"] = "me:word"
    (home / "store").write_text(f"http://me:word@{hub.host}\n")
    (home / ".gitconfig").write_text(f"[credential]\nhelper = store --file {home}/store\n")
    assert statuses(crawl_of(NAMED)) == {"acme/kit": "ok"}


def test_an_expired_token_is_named_and_deletes_nothing(crawl_of, hub, site):
    source = catalog(site, "acme/kit")
    good = crawl_of(source)
    hub.tokens.clear()
    crawl = crawl_of(source)
    row = crawl.repositories[0]
    assert (row.status, row.detail) == ("no_key", "GitHub refuses SKILLMILL_GITHUB_TOKEN")
    assert crawl.snapshots == good.snapshots
