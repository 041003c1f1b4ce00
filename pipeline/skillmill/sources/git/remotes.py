"""One commit of a remote repository as a tree, in two transfers: its folders, then some files."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from skillmill.sources import addresses, limits, trees
from skillmill.sources.entries import Source
from skillmill.sources.git import failures, tokens
from skillmill.sources.http import guard, hosts, refusals
from skillmill.sources.http.hosts import Access
from skillmill.sources.http.web import Web
from skillmill.sources.records import NO_SUCH_REF, CrawlError
from skillmill.sources.state import Object, Objects
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

if TYPE_CHECKING:
    from skillmill.sources.git.clones import Clone

_FETCH = ("--progress", "--no-tags", "--no-recurse-submodules", "--filter=blob:none")
_OUTAGES = ("rate_limited", "server_error", "timeout", "interrupted")
T = TypeVar("T")

_BATCH = 50_000
_LAST_SECOND = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


class MovedError(Exception):
    """The server redirects to another repository, whose URL is the argument."""


def is_commit(ref: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", ref))


def mirrored(access: Access, url: str) -> str:
    """Return the address at which a repository is asked for."""
    return _rebased(url, addresses.GITHUB, _github(access))


def _github(access: Access) -> str:
    return (access.github_mirror or addresses.GITHUB).rstrip("/")


@contextmanager
def connect(layout: Layout, access: Access, url: str, *, named: bool) -> Iterator["Remote"]:
    """Only a repository that the user `named` gets their credentials, or may be a private host."""
    # GitPython fails on import where git is missing, which a build of folders must survive.
    from skillmill.sources.git import clones

    url = mirrored(access, url)
    site = Source(name="", mechanism="git", location=addresses.without_credentials(url))
    web = Web(layout, access, site, trusted=named, per_minute=limits.REPOSITORIES_PER_MINUTE)
    is_plain = addresses.is_http(url) and url == site.location
    if named and (not is_plain or tokens.settings(url) or clones.has_network_settings(access)):
        # A probe would not go where git goes, or not with the same login.
        hosts.host_of(access, url).wait_turn(web.interval(url))
        answered, is_public = url, False
    else:
        answered, is_public = _probe_named(web, url) if named else _probe(web, url)
    if not named and _spelling(answered) != _spelling(url):
        raise MovedError(_rebased(answered, _github(access), addresses.GITHUB))
    settings = [] if named else _confinement(access, answered)
    with clones.scratch_clone(access.timeout, settings, as_user=named) as clone:
        yield Remote(clone, answered, access, named=named, is_public=is_public)


class Remote:
    def __init__(
        self, clone: "Clone", url: str, access: Access, *, named: bool, is_public: bool
    ) -> None:
        """A repository `is_public` if it has just greeted a probe, which carries no login."""
        self.clone, self._url, self._host = clone, url, hosts.host_of(access, url)
        self._named, self._is_public = named, is_public
        # Otherwise a list could name a private repository that the token opens, and publish it.
        self._login = tokens.settings(url) if named or is_public else {}
        self._has_all_files = False

    def head(self, ref: str) -> str | None:
        """Return the commit that a ref stands at, without transferring any object."""
        if is_commit(ref):
            if not self._is_public:
                self.head("HEAD")  # A commit cannot move, but its repository can be taken down.
            return ref
        output = self._ask(self.clone.ls_remote, "--", self._url, ref, f"{ref}^{{}}")
        lines = (line.partition("\t") for line in output.splitlines())
        # A tag's commit follows the tag itself, and so replaces it.
        refs = {name.removesuffix("^{}"): commit for commit, _, name in lines}
        return refs.get(ref) or refs.get(f"refs/tags/{ref}") or refs.get(f"refs/heads/{ref}")

    def fetch_commit(self, ref: str) -> None:
        """Fetch one commit with its folders, as FETCH_HEAD."""
        args = (*_FETCH, "--depth=1", "--", self._url, ref)
        try:
            _, _, messages = self._ask(self.clone.fetch, *args, with_extended_output=True)
        except CrawlError as error:
            if ref == "HEAD" and error.detail == NO_SUCH_REF:
                raise CrawlError("empty", "it has no commits") from None
            raise
        self._has_all_files = "filtering not recognized" in messages

    def fetch_files(self, ids: Sequence[str]) -> None:
        if self._has_all_files:
            return
        args = (*_FETCH, "--no-write-fetch-head", "--stdin", "--", self._url)
        try:
            self._ask(self.clone.fetch, *args, lines=ids)
        except CrawlError as error:
            # The repository is there, so this must not be taken for its deletion.
            if error.status == "not_found" and error.detail != refusals.TAKEN_DOWN:
                raise CrawlError("interrupted", "the server withholds listed files") from None
            raise

    def _ask(
        self, command: Callable[..., Any], *args: str, lines: Sequence[str] = (), **options: bool
    ) -> Any:
        def attempt() -> Any:
            Path(self.clone.folder, "shallow.lock").unlink(missing_ok=True)
            self._host.wait_turn(0)
            with tempfile.TemporaryFile("w+", newline="\n") as stdin:
                stdin.writelines(f"{line}\n" for line in lines)
                stdin.seek(0)
                protocols = "https:http:ssh:git:file" if self._named else "https:http"
                online = {"GIT_ALLOW_PROTOCOL": protocols} | self.clone.variables_for(self._login)
                try:
                    return command(*args, istream=stdin, env=online, **options)
                except CrawlError as error:
                    if not (self._named and self._login) or error.retry:
                        raise self._explained(error) from None
            # It may be renamed, or private and open only to the user's own credentials.
            self._login = {}
            return attempt()

        return self._host.retrying(attempt)

    def _explained(self, error: CrawlError) -> CrawlError:
        """A 401 from a repository that was there a moment ago is no deletion."""
        if isinstance(error, failures.LoginError):
            if self._login:
                return CrawlError("no_key", f"GitHub refuses {tokens.VARIABLE}", retry=True)
            if self._is_public or error.was_greeted:
                return failures.throttled()
        return error


def _probe(web: Web, url: str) -> tuple[str, bool]:
    """Return where a repository answers, and whether it greets. Unlike git, guard each redirect."""
    headers = {"Git-Protocol": "version=2", "User-Agent": hosts.git_user_agent()}
    address = f"{url.rstrip('/')}/info/refs?service=git-upload-pack"
    reply = web.follow(address, headers, limits.REPLY_BYTES, robots=False)
    if reply.is_refusal and (failure := reply.failure()).detail == refusals.TAKEN_DOWN:
        raise failure
    if reply.code in (401, 404, 410):
        raise CrawlError("not_found", "it is deleted, private or mistyped")
    reply.content()
    if not addresses.shown(reply.url).endswith("/info/refs"):
        raise CrawlError("malformed", "it redirects to something that is not a repository")
    return addresses.shown(reply.url).removesuffix("/info/refs"), not reply.is_refusal


def _probe_named(web: Web, url: str) -> tuple[str, bool]:
    """Short of an outage, leave the repository to git, which has the user's credentials."""
    try:
        return _probe(web, url)
    except CrawlError as error:
        if error.status in _OUTAGES:
            raise
        return url, False


def _confinement(access: Access, url: str) -> list[str]:
    """Return the settings that keep git to the very addresses that the guard has checked."""
    settings, parts = ["http.followRedirects=false"], addresses.split(url)
    if parts and not guard.is_allowed(url, access.allow_hosts):
        found = ",".join(f"[{a}]" if ":" in a else a for a in guard.public_addresses(url))
        if ":" not in (parts.hostname or ""):
            settings.append(f"http.curloptResolve={parts.hostname}:{parts.port or 443}:{found}")
    return settings


def _rebased(url: str, old: str, new: str) -> str:
    return new + url.removeprefix(old) if url.startswith(f"{old}/") else url


def _spelling(url: str) -> str:
    return url.partition("//")[2].lower().removesuffix(".git")


class CommitTree:
    def __init__(self, layout: Layout, remote: Remote, ref: str, known: Objects) -> None:
        """Fetch a commit and its folders. Files that are `known` come from the warehouse."""
        self._remote, self._known = remote, known
        self._load = blobs.Loader(layout, ((each.sha256, each.pack) for each in known.values()))
        self._ids: dict[str, str] = {}
        self._sizes = {name: each.size for name, each in known.items()}
        self.modes: dict[str, int] = {}
        self.objects: Objects = {}
        """The files that have been read or recalled."""
        remote.fetch_commit(ref)
        # GitPython types the id as text, but hands over git's bytes.
        self.commit = os.fsdecode(_get(remote.clone.get_object_header, "FETCH_HEAD^{commit}")[0])
        for entry in remote.clone.ls_tree("-r", "-z", self.commit).split("\0")[:-1]:
            description, _, path = entry.partition("\t")
            mode, _, self._ids[path] = description.split()
            self.modes[path] = int(mode, 8)

    def date(self) -> str | None:
        """The commit's day in UTC, unless what its committer wrote is no time."""
        seconds = int(self._remote.clone.rev_list("--timestamp", "-1", self.commit).split()[0])
        is_time = 0 < seconds <= _LAST_SECOND
        return datetime.fromtimestamp(seconds, UTC).date().isoformat() if is_time else None

    def prepare(self, paths: Collection[str]) -> None:
        wanted = sorted({self._ids[path] for path in paths} - self._sizes.keys())
        for start in range(0, len(wanted), _BATCH):
            self._remote.fetch_files(wanted[start : start + _BATCH])
        for name in wanted:
            self._sizes[name] = _get(self._remote.clone.get_object_header, name)[2]

    def size(self, path: str) -> int:
        return self._sizes[self._ids[path]]

    def read(self, path: str) -> bytes:
        name = self._ids[path]
        if name in self._known:
            data = self._load(self._known[name].sha256)
        else:
            _, _, size, data = _get(self._remote.clone.get_object_data, name)
            if len(data) != size:
                raise CrawlError("malformed", "git cannot read one of its files to the end")
        if self.modes[path] != trees.LINK and name not in self.objects:
            self.objects[name] = Object(hashlib.sha256(data).hexdigest(), len(data))
        return data

    def recall(self, path: str) -> str | None:
        known = self._known.get(name := self._ids[path])
        if not known or not known.remembered:
            return None
        self.objects[name] = known
        return known.sha256

    def remember(self, path: str, sha256: str) -> None:
        self.objects[self._ids[path]] = Object(sha256, self.size(path), remembered=True)


def _get(read: Callable[[str], T], name: str) -> T:
    try:
        return read(name)
    except (ValueError, BrokenPipeError):
        raise CrawlError("malformed", "the server sent less than was asked for") from None
