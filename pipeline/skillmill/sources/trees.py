"""A tree of files, be it a folder, a git commit or an archive, and where its links lead."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from skillmill.sources import limits

REGULAR, EXECUTABLE, LINK, SUBMODULE = 0o100644, 0o100755, 0o120000, 0o160000

_LONGEST_LINK = 4096


class Tree(Protocol):
    @property
    def modes(self) -> Mapping[str, int]:
        """Git's mode for every path. Bytes that are not UTF-8 are surrogate escapes."""

    def prepare(self, paths: Collection[str]) -> None:
        """Make these files readable, all in one transfer."""

    def size(self, path: str) -> int: ...

    def read(self, path: str) -> bytes:
        """Return a file's bytes or a link's target, or raise OSError."""


class Memory(Protocol):
    """Spares a tree's next fetch the reading of files that have not changed."""

    def recall(self, path: str) -> str | None:
        """Return the SHA-256 of a prepared file, if it was remembered and is still stored."""

    def remember(self, path: str, sha256: str) -> None:
        """Note a file that was stored, and of whose bytes nothing else needs to be known."""


@dataclass(frozen=True)
class Contents:
    parts: tuple[tuple[str, int], ...] = ()
    """As in `Snapshot`."""
    passed_over: str | None = None
    kept_private: str | None = None
    """What was left out as private. Even the names are, so no release holds this."""
    commit_date: str | None = None
    digest: str | None = field(default=None, compare=False)
    """Of all that the parts list, wherever that is stored. It stands for a folder's commit."""
    repositories: tuple[tuple[str, int, str], ...] = ()
    """Of a table: those that its rows name, or "", each with its count of `parts` and digest."""
    states_licenses: bool = False
    """Of a table: it has a licence column."""


def is_skill_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.isascii() and name.lower() == "skill.md"


def as_text(path: str) -> str:
    """Spell out the bytes of a name that are not UTF-8, which Arrow could not hold."""
    if path.isascii():
        return path
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def folder_of(path: str) -> str:
    """Return the folder that holds a path, as a prefix."""
    return path[: path.rfind("/") + 1]


def above(path: str) -> Iterator[str]:
    """Yield the folders that hold a path, nearest first, less any past the limit on depth."""
    parts = path.split("/", limits.DEPTH)[:-1]
    for count in range(len(parts), 0, -1):
        yield "/".join(parts[:count]) + "/"
    yield ""


def follow(tree: Tree, path: str) -> str | None:
    """Follow links as a file system would. None if they leave the tree or do not end."""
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
            if len(done) > limits.DEPTH:
                return None
            if tree.modes.get(here) != LINK:
                done.append(part)
                continue
            hops += 1
            if hops > limits.LINK_HOPS or tree.size(here) > _LONGEST_LINK:
                return None
            target = tree.read(here).decode("utf-8", "surrogateescape")
            if target.startswith("/"):
                return None
            ahead += target.split("/")[::-1]
    return "/".join(done)


def resolve(tree: Tree, path: str) -> str | None:
    """Like `follow`, but None unless a file is reached."""
    end = follow(tree, path)
    return end if end and tree.modes.get(end) in (REGULAR, EXECUTABLE) else None


def submodule_paths(gitmodules: bytes) -> list[str]:
    """Outside a commit, a `.gitmodules` file is all that shows of a submodule not checked out."""
    paths = re.findall(rb'(?m)^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]+)', gitmodules)
    return [path.decode("utf-8", "surrogateescape").rstrip(" \t/") for path in paths]


def summary(notes: Mapping[str, Collection[str]]) -> str | None:
    """Count what was passed over for each cause, and name the first few."""
    lines = []
    for what, names in notes.items():
        first = ", ".join(as_text(name)[:200] for name in sorted(names)[:3])
        if names:
            lines.append(f"{what}: {len(names):,} ({first}{', ...' if len(names) > 3 else ''})")
    return "; ".join(lines) or None
