"""The three things asked of a git server: where a ref stands, a commit's folders, and some files.

`git fetch` does them for any server. It also starts four processes and a new TLS connection each
time, which is most of the cost of a small repository. So a server that offers protocol version 2
over HTTP to anyone is asked on the crawler's own connections, and git only reads the packs.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from skillmill.sources import addresses, limits
from skillmill.sources.entries import Source
from skillmill.sources.git import clones, wire
from skillmill.sources.git.clones import NO_SUCH_REF, Clone
from skillmill.sources.http import guard, hosts
from skillmill.sources.http.hosts import Access
from skillmill.sources.http.transport import Reply
from skillmill.sources.http.web import Web
from skillmill.sources.records import CrawlError
from skillmill.warehouse.layout import Layout

_FETCH = ("fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--filter=blob:none")


class MovedError(Exception):
    """The server redirects to another repository, whose URL is the argument."""


def is_commit(ref: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", ref))


@contextmanager
def connect(layout: Layout, access: Access, url: str, *, named: bool) -> Iterator["Remote"]:
    """Only a repository that the user `named` gets their credentials, or may be a private host."""
    mirror = (access.github_mirror or addresses.GITHUB).rstrip("/")
    url = _rebased(url, addresses.GITHUB, mirror)
    site = Source(name="", mechanism="git", location=addresses.without_credentials(url))
    web = Web(layout, access, site, at_home=named)
    greeting = _greet_if_open(web, url) if named else _greet(web, url)
    if greeting:
        answered = addresses.shown(greeting.url).removesuffix("/info/refs")
        if not named and _spelling(answered) != _spelling(url):
            raise MovedError(_rebased(answered, mirror, addresses.GITHUB))
        url = answered
    abilities = wire.fetch_abilities(greeting.body) if greeting else set()
    with clones.scratch_clone(access.timeout, personal=named) as clone:
        if {"shallow", "filter"} <= abilities:
            yield _DirectRemote(web, url, clone)
        else:
            yield Remote(web, url, clone)


def _rebased(url: str, old: str, new: str) -> str:
    return new + url.removeprefix(old) if url.startswith(f"{old}/") else url


def _spelling(url: str) -> str:
    return url.partition("//")[2].lower().removesuffix(".git")


def _greet(web: Web, url: str) -> Reply:
    """Open git's HTTP protocol. Unlike git, this checks each redirect and heeds Retry-After."""
    address = f"{url.rstrip('/')}/info/refs?service=git-upload-pack"
    reply = web.follow(address, wire.headers(), limits.REPLY_BYTES, robots=False)
    if reply.code in (401, 404, 410, 451):
        raise CrawlError("not_found", "it is deleted, private or mistyped")
    reply.content()
    if not addresses.shown(reply.url).endswith("/info/refs"):
        raise CrawlError("malformed", "it redirects to something that is not a repository")
    return reply


def _greet_if_open(web: Web, url: str) -> Reply | None:
    """None where the user's credentials or git settings could make a difference."""
    is_plain = addresses.is_http(url) and url == addresses.without_credentials(url)
    if not is_plain or clones.has_network_settings(web.access.crawl_id):
        return None
    try:
        return _greet(web, url)
    except CrawlError as error:
        if error.status in ("rate_limited", "server_error", "timeout", "interrupted"):
            raise
        return None


class Remote:
    """A server, reached through `git fetch`."""

    def __init__(self, web: Web, url: str, clone: Clone) -> None:
        self._web, self._url, self.clone = web, url, clone
        self._host = hosts.host_of(web.access, url)
        self.filters = True
        """False once the server has sent every file along with the commit."""

    def head(self, ref: str) -> str | None:
        """Return the commit that a ref stands at, without transferring any object."""
        if is_commit(ref):
            return ref
        names = (ref, f"refs/tags/{ref}", f"refs/heads/{ref}")
        refs = self._refs(names)
        return next((refs[name] for name in names if name in refs), None)

    def fetch_commit(self, ref: str) -> str:
        """Fetch one commit with its folders, and return a name for it in the clone."""
        _, messages = self._git(*_FETCH, "--depth=1", "--", self._url, ref)
        self.filters = "filtering not recognized" not in messages
        return "FETCH_HEAD"

    def fetch_files(self, names: Sequence[str]) -> None:
        self._git(*_FETCH, "--no-write-fetch-head", "--stdin", "--", self._url, lines=names)

    def _refs(self, names: Sequence[str]) -> dict[str, str]:
        output, _ = self._git("ls-remote", "--", self._url, names[0], f"{names[0]}^{{}}")
        lines = (line.partition("\t") for line in output.decode(errors="replace").splitlines())
        # A tag's commit follows the tag itself, and so replaces it.
        return {name.removesuffix("^{}"): commit for commit, _, name in lines}

    def _git(self, *args: str, lines: Sequence[str] = ()) -> tuple[bytes, str]:
        def attempt() -> tuple[bytes, str]:
            Path(self.clone.folder, "shallow.lock").unlink(missing_ok=True)
            is_remote = bool(addresses.host(self._url))
            self._host.wait_turn("", self._web.interval(self._url) if is_remote else 0)
            return self.clone.run(*self._confinement(), *args, lines=lines, online=True)

        return self._host.retrying(attempt)

    def _confinement(self) -> list[str]:
        """Keep git to the very addresses that the guard has checked."""
        if self._web.at_home:
            return []
        options, parts = ["-c", "http.followRedirects=false"], addresses.split(self._url)
        if parts and not guard.is_allowed(self._url, self._web.access.allow_hosts):
            found = ",".join(f"[{a}]" if ":" in a else a for a in guard.public_addresses(self._url))
            if ":" not in (parts.hostname or ""):
                options += [
                    "-c",
                    f"http.curloptResolve={parts.hostname}:{parts.port or 443}:{found}",
                ]
        return options


class _DirectRemote(Remote):
    def __init__(self, web: Web, url: str, clone: Clone) -> None:
        super().__init__(web, url, clone)
        self._heads: dict[str, str | None] = {}
        self._packs = 0

    def head(self, ref: str) -> str | None:
        if ref not in self._heads:
            self._heads[ref] = super().head(ref)
        return self._heads[ref]

    def fetch_commit(self, ref: str) -> str:
        if not (commit := self.head(ref)):
            raise CrawlError("not_found", NO_SUCH_REF)
        self._fetch([commit], "deepen 1")
        return commit

    def fetch_files(self, names: Sequence[str]) -> None:
        self._fetch(names)

    def _refs(self, names: Sequence[str]) -> dict[str, str]:
        return self._host.retrying(lambda: wire.list_refs(self._web, self._url, names))

    def _fetch(self, names: Sequence[str], *options: str) -> None:
        self._packs += 1
        pack = Path(self.clone.folder, "objects", "pack", f"pack-{self._packs}.pack")
        wants = [*(f"want {name}" for name in names), *options]
        self._host.retrying(functools.partial(wire.fetch, self._web, self._url, wants, pack))
        self.clone.run("index-pack", "-v", str(pack))
