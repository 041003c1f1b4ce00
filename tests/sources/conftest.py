import os

import pytest
import yaml

from skillmill.core import retry
from skillmill.core.settings import CrawlOptions
from skillmill.sources import limits
from skillmill.sources.http import hosts
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from sources.servers import serving


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home of the test's own: no proxy, git setting or credential of the developer's applies."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("GIT_CONFIG", "XDG_CONFIG")):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setattr(limits, "ATTEMPTS", 2)
    monkeypatch.setattr(limits, "THROTTLED_SECONDS", 0)
    monkeypatch.setattr(retry, "FIRST_BACKOFF_SECONDS", 0)
    return tmp_path / "home"


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path / "site") as site:
        yield site


@pytest.fixture
def github(tmp_path):
    """Stands in for github.com, as the registry's `github_mirror`."""
    with serving(tmp_path / "github") as site:
        yield site


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when the crawler sleeps."""

    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(hosts, "time", clock := Clock())
    monkeypatch.setattr(retry, "time", clock)
    return clock


@pytest.fixture
def registry_of(tmp_path, github):
    def write(*sources, **rest):
        path = tmp_path / "registry.yaml"
        path.write_text(
            yaml.safe_dump({"sources": list(sources), "github_mirror": github.url, **rest})
        )
        return str(path)

    return write


@pytest.fixture
def crawl_of(run, registry_of):
    def go(*sources, tiers=None, run=run, **options):
        registry = load_sources([], registry_of(*sources, tiers=tiers or {}))
        return crawl(run, registry, CrawlOptions(**options))

    return go
