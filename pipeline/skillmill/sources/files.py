"""The files of a tree: which may be read, where links lead, and each stored once."""

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from skillmill.core.archives import is_packed
from skillmill.core.records import File
from skillmill.core.text import decode
from skillmill.sources import limits, trees
from skillmill.sources.exclusions import is_clutter, is_private
from skillmill.sources.trees import LINK, SUBMODULE, Memory, Tree, as_text

Put = Callable[[bytes], str]
"""Keeps a file, and returns its SHA-256."""

LFS_POINTER = "a Git LFS pointer, whose content was not fetched"

_UNSAFE_PATH = re.compile(r"/(?:\.{0,2}|\.(?i:git))(?:/|$)")
_LFS = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n"
    rb"(?:.+\n){1,11}size (\d{1,15})\s*"
)


class Files:
    def __init__(self, tree: Tree, put: Put, memory: Memory | None = None) -> None:
        self.tree, self.put, self.modes, self._memory = tree, put, tree.modes, memory
        self.notes: dict[str, set[str]] = defaultdict(set)
        """What was passed over, by cause."""
        self.private: set[str] = set()
        """What was left out of a skill as private."""
        self.packed: set[str] = set()
        """The stored files that are archives, going by their bytes."""
        self.paths: list[str] = []
        for path in sorted(self.modes):
            if is_unsafe(path) or (as_text(path) != path and as_text(path) in self.modes):
                self.notes["unsafe paths left out"].add(path)
            else:
                self.paths.append(path)
        self.links = [path for path in self.paths if self.modes[path] == LINK]
        self._prepared: set[str] = set()
        self._stored: dict[str, File] = {}
        self._targets: dict[str, str | None] = {}

    def under(self, folder: str) -> list[str]:
        start, end = self._span(folder)
        return self.paths[start:end]

    def is_folder(self, folder: str) -> bool:
        start, end = self._span(folder)
        return start < end

    def prepare(self, paths: Iterable[str]) -> None:
        """Make files readable: one transfer for them, and one for what links among them lead to."""
        new = {path for path in paths if self.modes[path] != SUBMODULE} - self._prepared
        if not self._prepared:
            # A link may lead through any other link, and they are tiny.
            self.tree.prepare([*new, *(p for p, mode in self.modes.items() if mode == LINK)])
        elif new:
            self.tree.prepare(new)
        self._prepared |= new
        if targets := {self.real(p) for p in new if self.modes[p] == LINK} - self._prepared:
            self.prepare(targets)

    def target(self, link: str) -> str | None:
        """Return the file that a link leads to, or the folder as a prefix."""
        if link not in self._targets:
            self._targets[link] = self._follow(link)
        return self._targets[link]

    def real(self, path: str) -> str:
        """Return the file that a link leads to. Any other path stands for itself."""
        if self.modes[path] != LINK:
            return path
        target = self.target(path)
        return target if target in self.modes and target else path

    def size(self, path: str) -> int:
        path = self.real(path)
        return 0 if self.modes[path] == SUBMODULE else self.tree.size(path)

    def text(self, path: str) -> str:
        """Return a SKILL.md as text, or nothing if it cannot be had."""
        self.prepare([path])
        is_read = self.size(path) <= limits.SKILL_BYTES and self.stored(path).sha256
        return (is_read and decode(self.tree.read(self.real(path)))) or ""

    def stored(self, path: str) -> File:
        path = self.real(path)
        if path not in self._stored:
            self._stored[path] = self._store(path)
        return self._stored[path]

    def _span(self, folder: str) -> tuple[int, int]:
        if not folder:
            return 0, len(self.paths)
        # "0" sorts right after "/".
        start, end = (bisect.bisect_left(self.paths, folder[:-1] + last) for last in "/0")
        return start, end

    def _follow(self, link: str) -> str | None:
        end = trees.follow(self.tree, link)
        if not end:
            return end
        shared = next(folder for folder in trees.above(link) if end.startswith(folder))
        if is_clutter(end[len(shared) :]) and not trees.is_skill_file(end):
            return None
        if end not in self.modes:
            return f"{end}/" if self.is_folder(f"{end}/") else None
        return None if is_private(end) or is_unsafe(end) else end

    def _store(self, path: str) -> File:
        mode, size = self.modes[path], self.size(path)
        if mode == SUBMODULE:
            return File(path, None, 0, mode, "a submodule, which is never fetched")
        if mode == LINK:
            is_dead = self.target(path) is None
            end = "no file in the repository" if is_dead else "a loop or to another licence"
            return File(path, None, size, mode, f"a link that leads to {end}")
        if size > limits.FILE_BYTES:
            problem = f"larger than {limits.mib(limits.FILE_BYTES)}"
        elif self._memory and (known := self._memory.recall(path)):
            return File(path, known, size, mode)
        else:
            try:
                data = self.tree.read(path)
            except OSError as error:
                problem = f"cannot be read: {error.strerror}"
            else:
                if is_packed(data):
                    self.packed.add(path)
                # Even a pointer is kept, for the next fetch looks for all that this one read.
                sha256 = self.put(data)
                if not (pointer := len(data) < 1024 and _LFS.fullmatch(data)):
                    if self._memory and path not in self.packed:
                        self._memory.remember(path, sha256)
                    return File(path, sha256, len(data), mode)
                size, problem = int(pointer[1]), LFS_POINTER
        self.notes["files not stored"].add(path)
        return File(path, None, size, mode, problem)


def is_unsafe(path: str) -> bool:
    return "\0" in path or bool(_UNSAFE_PATH.search(f"/{path}"))
