"""One commit of a remote repository as a tree, in two transfers: its folders, then some files."""

import hashlib
import os
from collections.abc import Callable, Collection
from typing import TypeVar

from skillmill.sources import trees
from skillmill.sources.git.remotes import Remote
from skillmill.sources.records import CrawlError
from skillmill.sources.state import Objects
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

T = TypeVar("T")

_BATCH = 50_000


class CommitTree:
    def __init__(self, layout: Layout, remote: Remote, ref: str, known: Objects) -> None:
        """Fetch a commit and its folders. Files that are `known` come from the warehouse."""
        self._layout, self._remote, self._known = layout, remote, known
        self._ids: dict[str, str] = {}
        self._sizes = {name: size for name, (_, size) in known.items()}
        self.modes: dict[str, int] = {}
        self.objects: Objects = {}
        """The files that have been read."""
        remote.fetch_commit(ref)
        # GitPython types the id as text, but hands over git's bytes.
        self.commit = os.fsdecode(_get(remote.clone.get_object_header, "FETCH_HEAD^{commit}")[0])
        for entry in remote.clone.ls_tree("-r", "-z", self.commit).split("\0")[:-1]:
            description, _, path = entry.partition("\t")
            mode, _, self._ids[path] = description.split()
            self.modes[path] = int(mode, 8)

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
            data = blobs.get(self._layout, self._known[name][0])
        else:
            _, _, size, data = _get(self._remote.clone.get_object_data, name)
            if len(data) != size:
                raise CrawlError("malformed", "git cannot read one of its files to the end")
        if self.modes[path] != trees.LINK:
            self.objects[name] = (hashlib.sha256(data).hexdigest(), len(data))
        return data


def _get(read: Callable[[str], T], name: str) -> T:
    try:
        return read(name)
    except (ValueError, BrokenPipeError):
        raise CrawlError("malformed", "the server sent less than was asked for") from None
