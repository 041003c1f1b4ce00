"""Finding the skills in a tree of files: a folder, a git commit or an archive."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from skillmill.core.legal_files import covered_folder, is_legal_file
from skillmill.core.records import File, Folder
from skillmill.core.text import decode
from skillmill.sources import limits
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

REGULAR, EXECUTABLE, LINK, SUBMODULE = 0o100644, 0o100755, 0o120000, 0o160000

_SKILL_FOLDERS = frozenset({"scripts", "references", "assets"})
_UNSAFE_PATH = re.compile(r"(^|/)(\.{0,2}|\.git)(/|$)|\x00", re.IGNORECASE)


class Tree(Protocol):
    @property
    def modes(self) -> Mapping[str, int]:
        """Git's mode for every path. Bytes that are not UTF-8 are surrogate escapes."""

    def prepare(self, paths: Collection[str]) -> None:
        """Make these files readable, all in one transfer."""

    def size(self, path: str) -> int: ...

    def read(self, path: str) -> bytes:
        """Return a file's bytes or a link's target, or raise OSError."""


@dataclass(frozen=True)
class Contents:
    parts: tuple[tuple[str, int], ...] = ()
    """As in `Snapshot`."""
    passed_over: str | None = None


def is_skill_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.isascii() and name.lower() == "skill.md"


def as_text(path: str) -> str:
    """Spell out the bytes of a name that are not UTF-8, which Arrow could not hold."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def store_skills(layout: Layout, tree: Tree, outside: tuple[File, ...] = ()) -> Contents:
    """Store every skill's files, and those above it that may state its licence. No others are read.

    Every skill also inherits the files from `outside` the tree.
    """
    reader = _Reader(tree, functools.partial(blobs.put, layout))
    found = (replace(each, inherited=outside + each.inherited) for each in reader.folders())
    return Contents(blobs.put_folders(layout, found), reader.passed_over())


def find_skills(tree: Tree, put: Callable[[bytes], str]) -> list[Folder]:
    """Like `store_skills`, without a warehouse: `put` keeps a file and returns its SHA-256."""
    return _Reader(tree, put).folders()


def resolve(tree: Tree, path: str) -> str | None:
    """Follow links as a file system would, but within the tree. None unless a file is reached."""
    done: list[str] = []
    ahead, hops = path.split("/")[::-1], 0
    while ahead:
        part = ahead.pop()
        if part == "..":
            if not done:
                return None
            done.pop()
        elif part not in ("", "."):
            here = "/".join([*done, part])
            if tree.modes.get(here) != LINK:
                done.append(part)
                continue
            hops += 1
            if hops > limits.LINK_HOPS or tree.size(here) > 4096:
                return None
            target = tree.read(here).decode("utf-8", "surrogateescape")
            if target.startswith("/"):
                return None
            ahead += target.split("/")[::-1]
    return "/".join(done) if tree.modes.get("/".join(done)) in (REGULAR, EXECUTABLE) else None


def _above(path: str) -> Iterator[str]:
    """Yield the folders that hold a path, nearest first, each as a prefix."""
    while path:
        path = path.rpartition("/")[0]
        yield f"{path}/" if path else ""


class _Reader:
    def __init__(self, tree: Tree, put: Callable[[bytes], str]) -> None:
        self._tree, self._put = tree, put
        self._stored: dict[str, File] = {}
        self._targets: dict[str, str | None] = {}
        self._notes: dict[str, list[str]] = defaultdict(list)
        self._paths = []
        for path in sorted(tree.modes):
            if _UNSAFE_PATH.search(path) or (as_text(path) != path and as_text(path) in tree.modes):
                self._notes["unsafe paths left out"].append(path)
            else:
                self._paths.append(path)
        self._skills = [p for p in self._paths if is_skill_file(p) and tree.modes[p] != SUBMODULE]
        self._bundles: dict[str, list[str]] = {next(_above(p)): [] for p in self._skills}
        self._legal: dict[str, list[str]] = defaultdict(list)
        ancestors = {folder for skill in self._skills for folder in _above(skill)}
        for path in self._paths:
            if is_skill_file(path):
                continue
            folders = list(_above(path))
            home = next((folder for folder in folders if folder in self._bundles), None)
            if home is not None:
                self._bundles[home].append(path)
            if (covered := covered_folder(path)) is not None and covered in ancestors:
                self._legal[covered].append(path)

    def folders(self) -> list[Folder]:
        legal = [path for paths in self._legal.values() for path in paths]
        small = (bundle for bundle in self._bundles.values() if len(bundle) <= limits.BUNDLE_FILES)
        self._prepare([*self._skills, *legal, *(path for bundle in small for path in bundle)])
        if "" in self._bundles and self._excess(self._bundles[""]):
            self._narrow_root()
        return [self._folder(skill) for skill in self._skills]

    def passed_over(self) -> str | None:
        for path in self._paths:
            if self._tree.modes[path] == SUBMODULE:
                self._notes["submodules not fetched"].append(path)
            elif self._tree.modes[path] == LINK and not self._targets.get(path):
                self._notes["links not followed"].append(path)
        return "; ".join(summary(what, paths) for what, paths in self._notes.items()) or None

    def _prepare(self, paths: Sequence[str]) -> None:
        modes = self._tree.modes
        links = [path for path in paths if modes[path] == LINK and not is_skill_file(path)]
        # A link may lead through any other link, and they are tiny.
        all_links = [path for path in modes if modes[path] == LINK] if links else []
        self._tree.prepare([path for path in (*paths, *all_links) if modes[path] != SUBMODULE])
        self._targets |= {link: resolve(self._tree, link) for link in links}
        self._tree.prepare([target for link in links if (target := self._targets[link])])

    def _narrow_root(self) -> None:
        """A project with a SKILL.md at its top is not all skill: keep what the skill points to."""
        tops = [p for p in self._skills if "/" not in p and self._size(p) <= limits.SKILL_BYTES]
        texts = (decode(self._tree.read(path)) for path in tops if self._file(path).sha256)
        words = re.findall(r"[\w./-]+", "\n".join(filter(None, texts)))
        mentioned = {word.removeprefix("./").lstrip("/").rstrip(".") for word in words}
        kept = []
        for path in self._bundles[""]:
            top = path.partition("/")[0]
            if top in _SKILL_FOLDERS or path in mentioned or (top == path and is_legal_file(path)):
                kept.append(path)
            else:
                self._notes["files left out of the root skill's bundle"].append(path)
        self._bundles[""] = kept
        if len(kept) <= limits.BUNDLE_FILES:
            self._prepare(kept)

    def _folder(self, skill: str) -> Folder:
        home = next(_above(skill))
        path, name, mode = as_text(skill), skill[len(home) :], self._tree.modes[skill]
        size = self._tree.size(skill)
        if mode == LINK:
            refusal = (
                "symlink",
                "it is a symbolic link; a target in the repository has its own row",
            )
        elif size > limits.SKILL_BYTES:
            refusal = ("file_too_large", f"{size:,} bytes; the limit is {limits.SKILL_BYTES:,}")
        elif problem := self._file(skill).problem:
            refusal = ("unreadable", problem)
        elif excess := self._excess(self._bundles[home]):
            files = (replace(self._file(skill), path=name),)
            return Folder(path, files, refusal=("bundle_too_large", excess))
        else:
            bundle = (self._named(file, home) for file in (skill, *self._bundles[home]))
            above = {file for folder in _above(skill) for file in self._legal.get(folder, ())}
            legal = sorted(above.difference(self._bundles[home]))
            inherited = (replace(self._file(file), path=as_text(file)) for file in legal)
            return Folder(path, tuple(bundle), tuple(inherited))
        return Folder(path, (File(name, None, size, mode, refusal[1]),), refusal=refusal)

    def _excess(self, bundle: Sequence[str]) -> str | None:
        if len(bundle) > limits.BUNDLE_FILES:
            return f"it bundles {len(bundle):,} files; the limit is {limits.BUNDLE_FILES:,}"
        total = sum(size for size in map(self._size, bundle) if size <= limits.FILE_BYTES)
        if total > limits.BUNDLE_BYTES:
            return f"it bundles {total:,} bytes; the limit is {limits.mib(limits.BUNDLE_BYTES)}"
        return None

    def _size(self, path: str) -> int:
        path = self._targets.get(path) or path
        return 0 if self._tree.modes[path] == SUBMODULE else self._tree.size(path)

    def _named(self, path: str, home: str) -> File:
        name = path[len(home) :]
        if as_text(name) == name:
            return replace(self._file(path), path=name)
        mode = self._tree.modes[path]
        return File(as_text(name), None, self._size(path), mode, "its name is not UTF-8")

    def _file(self, path: str) -> File:
        path = self._targets.get(path) or path
        if path not in self._stored:
            self._stored[path] = self._store(path)
        return self._stored[path]

    def _store(self, path: str) -> File:
        mode, size = self._tree.modes[path], self._size(path)
        if mode == SUBMODULE:
            return File(path, None, 0, mode, "a submodule, which is never fetched")
        if mode == LINK:
            return File(path, None, size, mode, "a link that leads to no file in the repository")
        if size > limits.FILE_BYTES:
            problem = f"larger than {limits.mib(limits.FILE_BYTES)}"
        else:
            try:
                data = self._tree.read(path)
            except OSError as error:
                problem = f"cannot be read: {error.strerror}"
            else:
                return File(path, self._put(data), len(data), mode)
        self._notes["files not stored"].append(path)
        return File(path, None, size, mode, problem)


def summary(what: str, names: Iterable[str]) -> str:
    """Count what was passed over, and name the first few."""
    ordered = sorted(names)
    first = ", ".join(as_text(name)[:200] for name in ordered[:3])
    return f"{what}: {len(ordered):,} ({first}{', ...' if len(ordered) > 3 else ''})"
