"""One commit of a remote repository as a tree, in two transfers: its folders, then some files."""

import hashlib
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skillmill.crawl import trees
from skillmill.crawl.failures import CrawlError
from skillmill.crawl.remotes import Remote
from skillmill.crawl.state import Objects
from skillmill.crawl.web import Web
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

_FETCH = ("fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--filter=blob:none")
_BATCH = 50_000


@contextmanager
def open_remote(web: Web, url: str, *, named: bool) -> Iterator[Remote]:
    with tempfile.TemporaryDirectory(prefix="skillmill-") as folder:
        # All that `git init --bare` must write, without a process or the user's template hooks.
        Path(folder, "objects").mkdir()
        Path(folder, "refs").mkdir()
        Path(folder, "HEAD").write_text("ref: refs/heads/main\n")
        Path(folder, "config").write_text("[core]\nrepositoryformatversion = 1\nbare = true\n")
        yield Remote(web, url, folder, named=named)


def is_commit(ref: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", ref))


def head(remote: Remote, ref: str) -> str | None:
    """Return the commit that a ref stands at, without transferring any object."""
    if is_commit(ref):
        return ref
    command = ("-c", "protocol.version=0", "ls-remote", "--", "<url>", ref, f"{ref}^{{}}")
    output, _ = remote.talk(lambda: remote.request(*command))
    lines = (line.partition("\t") for line in output.decode(errors="replace").splitlines())
    refs = {name: commit for commit, _, name in lines}
    names = (f"{ref}^{{}}", ref, f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}")
    return next((refs[name] for name in names if name in refs), None)


@contextmanager
def open_commit(layout: Layout, remote: Remote, ref: str, known: Objects) -> Iterator["CommitTree"]:
    """Fetch a commit and its folders. Files that are `known` come from the warehouse."""

    def fetch() -> str:
        Path(remote.folder, "shallow.lock").unlink(missing_ok=True)
        return remote.request(*_FETCH, "--depth=1", "--", "<url>", ref)[1]

    try:
        is_whole = "filtering not recognized" in remote.talk(fetch)
    except CrawlError as error:
        if ref == "HEAD" and "no such commit" in error.detail:
            raise CrawlError("empty", "it has no commits") from None
        raise
    tree = CommitTree(layout, remote, known, is_whole=is_whole)
    try:
        tree.load()
        yield tree
    finally:
        tree.close()


class CommitTree:
    def __init__(self, layout: Layout, remote: Remote, known: Objects, *, is_whole: bool) -> None:
        self._layout, self._remote, self._known, self._is_whole = layout, remote, known, is_whole
        self._ids: dict[str, str] = {}
        self._sizes = {name: size for name, (_, size) in known.items()}
        self._readers: dict[str, Any] = {}
        self.commit = ""
        self.modes: dict[str, int] = {}
        self.objects: Objects = {}
        """The files that have been read."""

    def load(self) -> None:
        self.commit = self._ask("--batch-check", "FETCH_HEAD^{commit}")[0]
        listing = self._remote.local("ls-tree", "-r", "-z", self.commit)
        for entry in listing.decode("utf-8", "surrogateescape").split("\0")[:-1]:
            description, _, path = entry.partition("\t")
            mode, _, self._ids[path] = description.split()
            self.modes[path] = int(mode, 8)

    def prepare(self, paths: Collection[str]) -> None:
        wanted = sorted({self._ids[path] for path in paths} - self._sizes.keys())
        if not self._is_whole:
            for start in range(0, len(wanted), _BATCH):
                self._fetch(wanted[start : start + _BATCH])
        self._sizes |= {name: self._ask("--batch-check", name)[1] for name in wanted}

    def size(self, path: str) -> int:
        return self._sizes[self._ids[path]]

    def read(self, path: str) -> bytes:
        name = self._ids[path]
        if name in self._known:
            data = blobs.get(self._layout, self._known[name][0])
        else:
            size = self._ask("--batch", name)[1]
            data = self._readers["--batch"].stdout.read(size + 1)[:-1]
            if len(data) != size:
                raise CrawlError("malformed", "it holds a damaged file")
        if self.modes[path] != trees.LINK:
            self.objects[name] = (hashlib.sha256(data).hexdigest(), len(data))
        return data

    def close(self) -> None:
        for reader in self._readers.values():
            reader.kill()
            reader.communicate()

    def _fetch(self, names: list[str]) -> None:
        command = (*_FETCH, "--no-write-fetch-head", "--stdin", "--", "<url>")
        try:
            self._remote.talk(lambda: self._remote.request(*command, lines=names))
        except CrawlError as error:
            # The repository is there, so this must not be taken for its deletion.
            if error.status == "not_found":
                raise CrawlError(
                    "interrupted", "the server withholds files that it listed"
                ) from None
            raise

    def _ask(self, mode: str, name: str) -> tuple[str, int]:
        """Return an object's id and size, from a `git cat-file` that lasts for the whole tree."""
        if mode not in self._readers:
            self._readers[mode] = self._remote.start(("cat-file", mode), subprocess.PIPE)
        reader = self._readers[mode]
        reader.stdin.write(f"{name}\n".encode())
        reader.stdin.flush()
        match reader.stdout.readline().split():
            case [found, _, size]:
                return found.decode(), int(size)
        raise CrawlError("malformed", "the server sent less than was asked for")
