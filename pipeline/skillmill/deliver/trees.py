"""Looking at and changing a tree of files, without ever following a link in it."""

import contextlib
import hashlib
import os
import shutil
import stat
from collections.abc import Container, Iterable, Iterator
from pathlib import Path, PurePosixPath

from skillmill.sources.trees import is_skill_file

Tree = dict[str, str]
"""Maps paths to fingerprints: a file's SHA-256, with ` x` if it is executable."""

LINK = "link"
_UNREAD = "unread"


def survey(top: Path, name: str, only: Container[str] | None = None) -> Tree:
    """List all but the folders at or under `top / name`. `only` names the files worth reading."""

    def fingerprint(path: str, mode: int) -> str:
        if stat.S_ISLNK(mode):
            return LINK
        if not stat.S_ISREG(mode) or (only is not None and path not in only):
            return _UNREAD
        return sha256_of(top / path) + (" x" if mode & stat.S_IXUSR else "")

    return {path: fingerprint(path, mode) for path, mode in _leaves(top, name)}


def _leaves(top: Path, name: str) -> Iterator[tuple[str, int]]:
    waiting = [name] if os.path.lexists(top / name) else []
    while waiting:
        path = waiting.pop()
        if stat.S_ISDIR(mode := os.lstat(top / path).st_mode):
            waiting += (f"{path}/{child}" for child in os.listdir(top / path))
        else:
            yield path, mode


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def lineage(path: str) -> list[str]:
    """The path, and then each folder that it is in."""
    return [path, *map(str, PurePosixPath(path).parents[:-1])]


def remove(top: Path, paths: Iterable[str]) -> None:
    """Delete what a survey found, and the folders that this empties. A SKILL.md goes first."""
    for path in sorted(paths, key=is_skill_file, reverse=True):
        (top / path).unlink()
        with contextlib.suppress(OSError):
            for folder in lineage(path)[1:]:
                (top / folder).rmdir()


def move(source: Path, top: Path, paths: Iterable[str]) -> None:
    """Put each file in its place in one step. A SKILL.md comes last, so hosts see a whole skill."""
    for path in sorted(paths, key=is_skill_file):
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        if (top / path).is_dir() and not any(_leaves(top, path)):
            shutil.rmtree(top / path)
        (source / path).replace(top / path)
