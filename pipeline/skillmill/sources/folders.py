"""A folder on this machine, read as git would record it, or an archive that stands for one."""

import errno
import hashlib
import os
import stat
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from skillmill.core.records import File, digest
from skillmill.core.versions import code_version
from skillmill.sources import archives, limits, state, trees
from skillmill.sources.checkouts import Checkout, checkout_of
from skillmill.sources.enclosing import files_above
from skillmill.sources.exclusions import is_clutter
from skillmill.sources.files import Put
from skillmill.sources.finding import Found, find_skills
from skillmill.sources.records import CrawlError
from skillmill.sources.stamps import Stamps
from skillmill.warehouse.blobs import Writer, listed_in
from skillmill.warehouse.layout import Layout

_WAREHOUSE = ("skillmill.json", "private", "releases")


def read_folder(layout: Layout, root: str, repo: str | None = None) -> trees.Contents:
    """Store what is new since the folder that goes by this name was last read."""
    rules, stamps = code_version(sys.modules[__name__]), Stamps()
    listed = _trees_at(root, layout.root, stamps)
    fingerprint = _fingerprint(listed)
    last = state.load_reading(layout, repo or root)
    if last and last.rules == rules and fingerprint and fingerprint == last.fingerprint:
        return last.contents

    writer = Writer(layout, listed_in(layout, last.parts) if last else ())
    if last and last.rules == rules:
        stamps.learn(bytes.fromhex(last.stamps), writer.pack_of)
    contents = _find(root, listed, writer.put).stored(writer)
    # What could not be read may yet be, and what git ignores is told only if there is no skill.
    if not contents.parts or any(tree.has_failed for tree in listed.values()):
        fingerprint = None
    reading = state.Reading(contents, rules, stamps.seen.hex(), fingerprint)
    state.save_reading(layout, repo or root, reading)
    return contents


def find_at(root: str, put: Put) -> Found:
    """Find the skills in a folder or an archive, and in the skill folders that it links to."""
    return _find(root, _trees_at(root), put)


def _trees_at(
    root: str, warehouse: str | None = None, stamps: Stamps | None = None
) -> dict[str, "FolderTree"]:
    """List a folder and the skill folders that it links to, by prefix. An archive has none."""
    if os.path.isfile(root):
        return {}
    tree = FolderTree(root, warehouse, stamps)
    return {"": tree} | {
        f"{name}/": FolderTree(target, warehouse, stamps)
        for name, target in tree.linked_skills.items()
    }


def _fingerprint(listed: Mapping[str, "FolderTree"]) -> str | None:
    """Digest all that decides what is found, reading no skill. None if stamps cannot tell."""
    facts = []
    for prefix, tree in listed.items():
        if not (own := tree.fingerprint()):
            return None
        above = terms_above(tree.root, lambda data: hashlib.sha256(data).hexdigest())
        facts += [prefix, own, repr(above)]
    return digest(*facts) if facts else None


def _find(root: str, listed: Mapping[str, "FolderTree"], put: Put) -> Found:
    if not listed:
        if os.path.getsize(root) > limits.UNPACKED_BYTES:
            raise CrawlError("too_large", f"it is larger than {limits.mib(limits.UNPACKED_BYTES)}")
        return find_skills(archives.unpack(Path(root).read_bytes()), put)
    found = Found()
    for prefix, tree in listed.items():
        inner = find_skills(tree, put, memory=tree)
        inner.notes["folders that cannot be read"].update(tree.unreadable)
        found.add(inner, prefix, terms_above(tree.root, put))
    if not found.folders:
        top = listed[""]
        ignored = (p for p in top.ignored if not _is_absent_or_empty(f"{top.root}/{p}"))
        found.private["paths that git ignores"].update(ignored)
    return found


def terms_above(folder: str, put: Put) -> tuple[File, ...]:
    return tuple(file for file in files_above(folder, put) if not is_clutter(file.path))


class FolderTree:
    def __init__(
        self, root: str, warehouse: str | None = None, stamps: Stamps | None = None
    ) -> None:
        """List the folder, less git's own files, those that it ignores, and any warehouse."""
        self.root = os.path.realpath(root)
        self._top = os.path.join(self.root, "")
        self.modes: dict[str, int] = {}
        self.unreadable: list[str] = []
        self.ignored: list[str] = []
        self.has_failed = False
        """Whether a file could not be read."""
        self._sizes: dict[str, int] = {}
        self._irregular: set[str] = set()
        self._stamps = stamps or Stamps()
        self._stamp_of: dict[str, bytes] = {}
        parts = ("", "private", "releases") if warehouse else ()
        self._skipped = {os.path.realpath(f"{warehouse}/{part}") for part in parts}

        checkout = checkout_of(self.root)
        pending = [("", checkout)]
        while pending:
            prefix, rules = pending.pop()
            try:
                pending += self._list(prefix, rules)
            except OSError:
                # The folder is listed as an unreadable file, so that a bundle shows the gap.
                self.unreadable.append(prefix.rstrip("/") or ".")
                self.modes[self.unreadable[-1]] = trees.REGULAR
        if checkout and checkout.top != self.root:
            self._add_submodules(checkout.top)
        self.linked_skills = self._take_linked_skills(checkout)
        """The skill folders elsewhere that links right in this one lead to, by the link's name."""

    def prepare(self, paths: Collection[str]) -> None:
        for path in paths:
            if path in self._sizes:
                continue
            try:
                status = os.lstat(location := f"{self.root}/{path}")
            except OSError:
                continue  # `read` meets the same error, and reports it.
            self._sizes[path] = 0 if stat.S_ISDIR(status.st_mode) else status.st_size
            if not stat.S_ISREG(status.st_mode):
                self._irregular.add(path)
                continue
            if status.st_mode & stat.S_IXUSR:
                self.modes[path] = trees.EXECUTABLE
            if stamp := self._stamps.of(location, status):
                self._stamp_of[path] = stamp

    def fingerprint(self) -> str | None:
        """Digest the whole tree, unless one of its files has no stamp. Ask before any is read."""
        self.prepare(self.modes)
        hasher = hashlib.sha256(repr(self.unreadable).encode())
        for path, mode in self.modes.items():
            if stamp := self._stamp_of.get(path):
                hasher.update(stamp)
            elif mode == trees.SUBMODULE or path in self._irregular:
                try:
                    target = self.read(path) if mode == trees.LINK else None
                except OSError:
                    return None
                hasher.update(repr((path, mode, self.size(path), target)).encode())
            else:
                return None
        return hasher.hexdigest()

    def recall(self, path: str) -> str | None:
        if sha256 := self._stamps.recall(self._stamp_of.get(path, b"")):
            self.remember(path, sha256)
        return sha256

    def remember(self, path: str, sha256: str) -> None:
        if stamp := self._stamp_of.pop(path, None):
            self._stamps.remember(stamp, sha256)

    def size(self, path: str) -> int:
        return self._sizes.get(path, 0)

    def read(self, path: str) -> bytes:
        location = f"{self.root}/{path}"
        if self.modes[path] == trees.LINK:
            return os.fsencode(self._link(location))
        # Opening a named pipe would wait for a writer.
        if path in self._irregular:
            raise OSError(errno.EINVAL, "not a regular file")
        try:
            with open(location, "rb", buffering=0) as file:
                return file.read()
        except OSError:
            self.has_failed = True
            raise

    def _link(self, location: str) -> str:
        """A link that ends within the folder is within it, however it is spelled."""
        end = os.path.realpath(location) if os.path.exists(location) else None
        if end and Path(end).is_relative_to(self.root):
            return os.path.relpath(end, os.path.dirname(location))
        return os.readlink(location)

    def _list(self, prefix: str, checkout: Checkout | None) -> list[tuple[str, Checkout | None]]:
        """Enter a folder's files, and return its folders."""
        folder = f"{self._top}{prefix[:-1]}" if prefix else self.root
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
        if entries.pop(".git", None) and prefix:
            checkout = Checkout(folder, folder)
        if ".gitmodules" in entries:
            self._add_submodules(folder)
        if "skillmill.json" in entries and "private" in entries:
            entries = {name: it for name, it in entries.items() if name not in _WAREHOUSE}
        folders = []
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.path in self._skipped:
                continue
            if checkout and checkout.ignores(entry.path, is_folder=is_folder):
                self.ignored.append(prefix + name)
            elif is_folder and prefix.count("/") <= limits.DEPTH:
                folders.append((f"{prefix}{name}/", checkout))
            else:
                self.modes[prefix + name] = trees.LINK if entry.is_symlink() else trees.REGULAR
        return folders

    def _add_submodules(self, top: str) -> None:
        listing = Path(top, ".gitmodules")
        if not os.path.isfile(listing) or listing.is_symlink() or not os.access(listing, os.R_OK):
            return
        for path in trees.submodule_paths(listing.read_bytes()):
            place = os.path.normpath(os.path.join(top, path))
            is_ours = place.startswith(f"{self.root}/") and "\0" not in place
            if is_ours and _is_absent_or_empty(place):
                self.modes[place[len(self.root) + 1 :]] = trees.SUBMODULE

    def _take_linked_skills(self, checkout: Checkout | None) -> dict[str, str]:
        top = {name: mode for name, mode in self.modes.items() if "/" not in name}
        if any(map(trees.is_skill_file, top)):
            return {}
        found = {}
        for name in sorted(name for name, mode in top.items() if mode == trees.LINK):
            link = os.path.join(self.root, name)
            if not os.path.isdir(link) or not os.access(link, os.R_OK):
                continue
            target = Path(os.path.realpath(link))
            if target.is_relative_to(self.root) or Path(self.root).is_relative_to(target):
                continue
            # A link that came with a clone is a stranger's, and must not reach the user's files.
            if checkout and checkout.may_track(link) and not target.is_relative_to(checkout.top):
                continue
            if any(map(trees.is_skill_file, os.listdir(target))):
                found[name] = str(target)
                del self.modes[name]
        return found


def _is_absent_or_empty(folder: str) -> bool:
    try:
        return not os.listdir(folder)
    except OSError:
        return not os.path.lexists(folder)
