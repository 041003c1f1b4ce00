"""A folder as a host sees it: with the files that git ignores, and what its links lead to."""

import errno
import functools
import os
import stat
from collections.abc import Collection
from pathlib import Path

from skillmill.sources import limits, trees
from skillmill.sources.checkouts import checkout_of
from skillmill.sources.exclusions import is_installed, is_private


class DiskTree:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.modes: dict[str, int] = {}
        self.linked: list[str] = []
        """The links to skills that lie elsewhere, which installers make."""
        self.unreadable: dict[str, str] = {}
        """The folders that could not be listed, with the cause."""
        self._statuses: dict[str, os.stat_result] = {}
        self._checkout = functools.cache(checkout_of)
        pending: list[tuple[str, str | None]] = [("", None)]
        while pending:
            prefix, reach = pending.pop()
            try:
                pending += self._list(prefix, reach)
            except OSError as error:
                self.unreadable[prefix.rstrip("/")] = error.strerror or "it cannot be listed"

    def prepare(self, paths: Collection[str]) -> None:
        for path in paths:
            try:
                status = os.stat(self._at(path), follow_symlinks=self.modes[path] != trees.LINK)
            except OSError:
                continue  # `read` meets the same error, and reports it.
            self._statuses[path] = status
            if stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IXUSR:
                self.modes[path] = trees.EXECUTABLE

    def size(self, path: str) -> int:
        return self._statuses[path].st_size if path in self._statuses else 0

    def read(self, path: str) -> bytes:
        location = self._at(path)
        if self.modes[path] == trees.LINK:
            return os.fsencode(os.path.relpath(os.path.realpath(location), Path(location).parent))
        # Opening a named pipe would wait for a writer.
        if not stat.S_ISREG(os.stat(location).st_mode):
            raise OSError(errno.EINVAL, "not a regular file")
        return Path(location).read_bytes()

    def is_tracked(self, folder: str, name: str) -> bool:
        checkout = self._checkout(self._at(folder))
        return checkout is not None and checkout.may_track(self._at(folder + name))

    def is_ignored(self, folder: str, name: str) -> bool:
        checkout = self._checkout(self._at(folder))
        return checkout is not None and checkout.ignores(self._at(folder + name))

    def _at(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, path))

    def _list(self, prefix: str, reach: str | None) -> list[tuple[str, str | None]]:
        """Enter a folder's files, and return its folders.

        `reach` is None outside a skill. In one, it is the folder that links may lead into.
        """
        if prefix.count("/") > limits.DEPTH:
            self.modes[f"{prefix}..."] = trees.REGULAR  # stands for all below, as too deep
            return []
        with os.scandir(self._at(prefix)) as listing:
            entries = list(listing)
        main = next((each for each in entries if trees.is_skill_file(each.name)), None)
        if main:
            original = Path(os.path.realpath(main))
            is_linked = main.is_symlink() and trees.is_skill_file(original.name)
            if is_linked and original.is_file() and all(_is_within(e, original) for e in entries):
                self.linked.append(prefix + main.name)
                return []
            reach = str(original.parent) if is_linked else reach or git_top(self._at(prefix)) or ""
        folders = []
        for entry in entries:
            path = prefix + entry.name
            if entry.is_symlink() and not self._follows(entry.path, reach):
                self.modes[path] = trees.LINK
                if _leads_to_skills(entry.path):
                    self.linked.append(path)
            elif not entry.is_dir():
                self.modes[path] = trees.REGULAR
            elif reach is not None or not self._is_of_no_host(prefix, entry.name):
                # No link is followed from where a link has led, so that none can multiply.
                folders.append((f"{path}/", "" if entry.is_symlink() else reach))
        return folders

    def _follows(self, link: str, reach: str | None) -> bool:
        """A stranger's link must not bring the user's own files into a report."""
        target = Path(os.path.realpath(link))
        if not reach or not os.path.exists(target) or not target.is_relative_to(reach):
            return False
        within = target.relative_to(reach)
        is_near = target.is_relative_to(self.root) or Path(link).is_relative_to(target)
        return not (is_near or ".git" in within.parts or is_private(str(within)))

    def _is_of_no_host(self, prefix: str, name: str) -> bool:
        """Git's own folder, or the packages that were installed for a project."""
        if name != ".git" and not (is_installed(name) and self.is_ignored(prefix, name)):
            return False
        return "skills" not in Path(self._at(prefix)).parts or name == ".git"


def git_top(folder: str) -> str | None:
    """Return the top of the checkout that holds a folder. A home kept in git is no project."""
    parents = (Path(folder), *Path(folder).parents)
    top = next((each for each in parents if os.path.exists(each / ".git")), None)
    return None if top in (None, Path.home()) else str(top)


def _is_within(entry: os.DirEntry[str], original: Path) -> bool:
    """Whether it is a link to the file of its own name beside another SKILL.md."""
    beside = os.path.realpath(original.parent / entry.name)
    return entry.is_symlink() and os.path.realpath(entry) == beside


def _leads_to_skills(link: str) -> bool:
    """Whether a link leads to a skill, to a folder of skills, or to a host's folder."""
    target = Path(os.path.realpath(link))
    if not os.path.isdir(target) or Path(link).is_relative_to(target):
        return False
    is_named_so = "skills" in (target.name, *Path(link).parts[-2:])
    return is_named_so or any(os.path.exists(target / name) for name in ("SKILL.md", "skills"))
