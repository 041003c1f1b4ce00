"""One commit of a remote repository as a tree, in two transfers: its folders, then some files."""

import hashlib
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from skillmill.sources import limits, trees
from skillmill.sources.git.clones import NO_SUCH_REF
from skillmill.sources.git.remotes import Remote
from skillmill.sources.records import CrawlError
from skillmill.sources.state import Objects
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

_BATCH = 50_000
_HELD_BYTES = 8 * limits.MIB


@contextmanager
def open_commit(layout: Layout, remote: Remote, ref: str, known: Objects) -> Iterator["CommitTree"]:
    """Fetch a commit and its folders. Files that are `known` come from the warehouse."""
    try:
        name = remote.fetch_commit(ref)
    except CrawlError as error:
        if ref == "HEAD" and error.detail == NO_SUCH_REF:
            raise CrawlError("empty", "it has no commits") from None
        raise
    tree = CommitTree(layout, remote, known)
    try:
        tree.load(name)
        yield tree
    finally:
        tree.close()


class CommitTree:
    def __init__(self, layout: Layout, remote: Remote, known: Objects) -> None:
        self._layout, self._remote, self._known = layout, remote, known
        self._ids: dict[str, str] = {}
        self._sizes = {name: size for name, (_, size) in known.items()}
        self._held: dict[str, bytes] = {}
        self._room = _HELD_BYTES
        self._reader = remote.clone.start(("cat-file", "--batch"), subprocess.PIPE)
        self.commit = ""
        self.modes: dict[str, int] = {}
        self.objects: Objects = {}
        """The files that have been read."""

    def load(self, name: str) -> None:
        self.commit = self._ask(f"{name}^{{commit}}", keep=0)[0]
        listing, _ = self._remote.clone.run("ls-tree", "-r", "-z", self.commit)
        for entry in listing.decode("utf-8", "surrogateescape").split("\0")[:-1]:
            description, _, path = entry.partition("\t")
            mode, _, self._ids[path] = description.split()
            self.modes[path] = int(mode, 8)

    def prepare(self, paths: Collection[str]) -> None:
        wanted = sorted({self._ids[path] for path in paths} - self._sizes.keys())
        if self._remote.filters:
            for start in range(0, len(wanted), _BATCH):
                self._fetch(wanted[start : start + _BATCH])
        for name in wanted:
            # Learning a size reads the file. Most repositories are small enough to be read once.
            _, self._sizes[name], data = self._ask(name, keep=self._room)
            if data:
                self._held[name] = data
                self._room -= len(data)

    def size(self, path: str) -> int:
        return self._sizes[self._ids[path]]

    def read(self, path: str) -> bytes:
        name = self._ids[path]
        if name in self._known:
            data = blobs.get(self._layout, self._known[name][0])
        else:
            data = self._held.get(name) or self._ask(name, keep=self._sizes[name])[2]
        if self.modes[path] != trees.LINK:
            self.objects[name] = (hashlib.sha256(data).hexdigest(), len(data))
        return data

    def close(self) -> None:
        self._reader.kill()
        self._reader.communicate()

    def _fetch(self, names: list[str]) -> None:
        try:
            self._remote.fetch_files(names)
        except CrawlError as error:
            # The repository is there, so this must not be taken for its deletion.
            if error.status == "not_found":
                raise CrawlError(
                    "interrupted", "the server withholds files that it listed"
                ) from None
            raise

    def _ask(self, name: str, *, keep: int) -> tuple[str, int, bytes]:
        """Return an object's id, its size and, if that is at most `keep`, its bytes."""
        self._reader.stdin.write(f"{name}\n".encode())
        self._reader.stdin.flush()
        output = self._reader.stdout
        match output.readline().split():
            case [found, _, digits]:
                size = int(digits)
                data = output.read(size) if size <= keep else b""
                for done in range(len(data), size, limits.MIB):
                    output.read(min(limits.MIB, size - done))
                if output.read(1) == b"\n":
                    return found.decode(), size, data
        raise CrawlError("malformed", "the server sent less than was asked for")
