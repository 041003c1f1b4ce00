"""A folder on this machine, read as git would record it."""

import errno
import functools
import os
import stat
from collections.abc import Collection
from dataclasses import replace

from skillmill.sources import trees
from skillmill.sources.enclosing import files_above
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout


def read_folder(layout: Layout, root: str) -> trees.Contents:
    tree = FolderTree(root, warehouse=layout.root)
    outside = files_above(root, functools.partial(blobs.put, layout))
    contents = trees.store_skills(layout, tree, outside)
    if not tree.unreadable:
        return contents
    notes = (trees.summary("folders that cannot be read", tree.unreadable), contents.passed_over)
    return replace(contents, passed_over="; ".join(filter(None, notes)))


class FolderTree:
    def __init__(self, root: str, warehouse: str | None = None) -> None:
        """List the folder, less git's own files and any warehouse that lies within it."""
        self._root = os.path.realpath(root)
        self._sizes: dict[str, int] = {}
        self.modes: dict[str, int] = {}
        self.unreadable: list[str] = []
        parts = ("", "private", "releases") if warehouse else ()
        skipped = {os.path.realpath(f"{warehouse}/{part}") for part in parts}
        pending = [""]
        while pending:
            prefix = pending.pop()
            try:
                with os.scandir(os.path.join(self._root, prefix)) as entries:
                    for entry in entries:
                        if entry.name == ".git" or entry.path in skipped:
                            continue
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(f"{prefix}{entry.name}/")
                        else:
                            mode = trees.LINK if entry.is_symlink() else trees.REGULAR
                            self.modes[prefix + entry.name] = mode
            except OSError:
                # The folder is listed as an unreadable file, so that a bundle shows the gap.
                self.unreadable.append(prefix.rstrip("/") or ".")
                self.modes[self.unreadable[-1]] = trees.REGULAR

    def prepare(self, paths: Collection[str]) -> None:
        for path in paths:
            try:
                status = os.lstat(os.path.join(self._root, path))
            except OSError:
                continue  # `read` meets the same error, and reports it.
            self._sizes[path] = 0 if stat.S_ISDIR(status.st_mode) else status.st_size
            if stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IXUSR:
                self.modes[path] = trees.EXECUTABLE

    def size(self, path: str) -> int:
        return self._sizes.get(path, 0)

    def read(self, path: str) -> bytes:
        location = os.path.join(self._root, path)
        if self.modes[path] == trees.LINK:
            return os.fsencode(os.readlink(location))
        # Opening a named pipe would wait for a writer.
        if not stat.S_ISREG(os.lstat(location).st_mode):
            raise OSError(errno.EINVAL, "not a regular file")
        with open(location, "rb") as file:
            return file.read()
