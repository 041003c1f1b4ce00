"""Finding the skills in a tree, each with its bundle and the files that may state its licence."""

import functools
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from skillmill.core.legal_files import covered_folder, is_legal_file
from skillmill.core.records import File, Folder, digest
from skillmill.sources import archives, limits, trees
from skillmill.sources.bundles import Bundle, Bundles
from skillmill.sources.exclusions import is_clutter, private_mark
from skillmill.sources.files import LFS_POINTER, Files, Put
from skillmill.sources.records import CrawlError
from skillmill.sources.trees import LINK, SUBMODULE, Contents, Tree, above, as_text, folder_of
from skillmill.warehouse.blobs import Writer

_NEARLY_SKILL = re.compile(r"(?i)(?:.*[-_. ])?skills?(?:[-_. (].*)?\.(?:md|markdown|mdx|txt)\b.*")
_AT_ONCE = 2_000
"""Skills whose bundles are worked out together, so that what they lack comes in one transfer."""


@dataclass
class Found:
    folders: list[Folder] = field(default_factory=list)
    notes: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The paths that were passed over, by cause."""
    private: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The same for paths that must not be published."""

    def add(self, other: "Found", prefix: str = "", outside: tuple[File, ...] = ()) -> None:
        """Take in another tree's skills, which lie at `prefix` and inherit files from `outside`."""
        shown = as_text(prefix)

        @functools.cache
        def moved(inherited: tuple[File, ...]) -> tuple[File, ...]:
            return (*outside, *(replace(file, path=shown + file.path) for file in inherited))

        self.folders += (
            replace(it, path=shown + it.path, inherited=moved(it.inherited))
            if shown or outside
            else it
            for it in other.folders
        )
        for ours, theirs in ((self.notes, other.notes), (self.private, other.private)):
            for what, paths in theirs.items():
                ours[what].update(prefix + path for path in paths)

    def stored(self, writer: Writer) -> Contents:
        parts, digests = writer.put_folders(self.folders)
        notes, private = trees.summary(self.notes), trees.summary(self.private)
        return Contents(parts, notes, private, digest=digest(*digests))


def find_skills(
    tree: Tree, put: Put, within: Sequence[str] = (), memory: trees.Memory | None = None
) -> Found:
    """Find the skills of a tree, or of these paths in it. Only files that they need are read."""
    finder = _Finder(Files(tree, put, memory), within)
    packages = finder.packages()
    found = finder.find(packages)
    finder.open_packages(packages, found)
    return found


class _Finder:
    def __init__(self, files: Files, within: Sequence[str] = ()) -> None:
        self._files, self._bundles = files, Bundles(files)
        self._within = tuple(self._place(path) for path in within) or ("",)
        self._skills = [path for path in self._bundles.skills if path.startswith(self._within)]
        self._legal: dict[str, list[str]] = defaultdict(list)
        for path in files.paths:
            covered = covered_folder(path)
            if covered is not None and not is_clutter(path[len(covered) :]):
                self._legal[covered].append(path)
        self._over: dict[str, list[str]] = {}
        # Neighbours inherit the same files, and share one record of them.
        self._inheritances: dict[tuple[str, ...], tuple[File, ...]] = {}

    def find(self, packages: Sequence[str] = ()) -> Found:
        files, bundles, mains = self._files, self._bundles, [*self._skills, *packages]
        legal = (path for main in mains for path in self._legal_above(main))
        files.prepare(itertools.chain(mains, legal, *map(bundles.likely_files, self._skills)))
        folders: list[Folder] = []
        for start in range(0, len(self._skills), _AT_ONCE):
            folders += self._folders(self._skills[start : start + _AT_ONCE])
        self._note_the_rest(packages)
        private = {path for path in files.private if path.startswith(self._within)}
        return Found(folders, files.notes, defaultdict(set, {"private files left out": private}))

    def packages(self) -> list[str]:
        """The archives to open: those outside all skills that are no copy of one, by their name."""
        names = {skill.split("/")[-2] for skill in self._bundles.skills if "/" in skill}
        found = [
            path
            for path in self._files.paths
            if path.lower().endswith((".skill", ".zip"))
            and (path in self._within or self._may_hold_skills(path))
            and self._files.modes[path] != SUBMODULE
            and not self._files.is_folder(f"{path}/")
        ]
        copies = {p for p in found if p[len(folder_of(p)) : p.rfind(".")] in names}
        copies -= set(self._within)
        self._files.notes["archives named like a skill's folder"] |= copies
        found = [path for path in found if path not in copies]
        self._files.notes["archives past the limits"].update(found[limits.PACKAGES :])
        return found[: limits.PACKAGES]

    def open_packages(self, packages: Sequence[str], found: Found) -> None:
        """Add the skills in archives. An archive within one of these is not opened."""
        files, room = self._files, limits.PACKAGES_BYTES
        for path in packages:
            if problem := files.stored(path).problem:
                found.notes[f"archives not read ({problem})"].add(path)
                continue
            data = files.tree.read(files.real(path))
            try:
                size = archives.size_if_it_has_skills(data)
                if size is None:
                    found.notes["archives with no SKILL.md"].add(path)
                elif size > room:
                    found.notes["archives past the limits"].add(path)
                else:
                    room -= min(size, limits.UNPACKED_BYTES)
                    inner = _Finder(Files(archives.unpack(data), files.put)).find()
                    found.add(inner, f"{path}/", self._inherited(path))
            except CrawlError as error:
                found.notes[f"archives not read ({error.status})"].add(path)

    def _folders(self, skills: Sequence[str]) -> Iterator[Folder]:
        choices = {s: self._bundles.choices(s) for s in skills if not self._refusal(s)}
        first = {skill: next(each) for skill, each in choices.items()}
        self._files.prepare(path for skill in first for path in self._needs(skill, first[skill]))
        for skill in skills:
            if skill in first:
                yield self._folder(skill, itertools.chain([first[skill]], choices[skill]))
            else:
                yield self._refused(skill)

    def _place(self, path: str) -> str:
        """Turn a path that a link names into a prefix. A file stands for its folder."""
        files = self._files
        files.prepare([])
        end = trees.follow(files.tree, path)
        if end == "" or (end and files.is_folder(f"{end}/")):
            return end and f"{end}/"
        if not end or end not in files.modes:
            raise CrawlError("not_found", f"it has no folder {path[:200]}")
        is_whole = files.modes[end] == SUBMODULE or end.lower().endswith((".skill", ".zip"))
        return end if is_whole else folder_of(end)

    def _may_hold_skills(self, archive: str) -> bool:
        """Git does not tell a file's size before it is fetched, so not every ZIP is tried."""
        depth = archive.count("/")
        is_likely = "skill" in archive.lower() or depth <= (0 if self._skills else 1)
        is_loose = self._bundles.home_of(archive) is None and not is_clutter(archive)
        return is_likely and is_loose and archive.startswith(self._within) and depth <= limits.DEPTH

    def _refusal(self, skill: str) -> tuple[str, str] | None:
        size, refusal = self._files.size(skill), None
        if original := self._bundles.original_of(skill):
            refusal = ("alias", f"it is a link to {as_text(original)}, which has its own row")
        elif self._files.modes[self._files.real(skill)] == LINK:
            refusal = ("symlink", "it is a link that leads to no file in the repository")
        elif size > limits.SKILL_BYTES:
            refusal = ("file_too_large", f"{size:,} bytes; the limit is {limits.SKILL_BYTES:,}")
        elif problem := self._files.stored(skill).problem:
            refusal = ("lfs_pointer" if problem == LFS_POINTER else "unreadable", problem)
        return refusal

    def _refused(self, skill: str) -> Folder:
        refusal, mode = self._refusal(skill), self._files.modes[skill]
        assert refusal
        main = File(skill.rpartition("/")[2], None, self._files.size(skill), mode, refusal[1])
        return Folder(as_text(skill), (main,), refusal=refusal)

    def _folder(self, skill: str, choices: Iterable[Bundle]) -> Folder:
        main = self._named(sys.intern(skill.rpartition("/")[2]), skill)
        for bundle in choices:
            if not (needs := self._needs(skill, bundle)) and not bundle.excess:
                return Folder(as_text(skill), (main,), self._inherited(skill))
            self._files.prepare(needs)
            if not (excess := bundle.excess or self._excess_bytes(bundle)):
                members = bundle.members.items()
                files = [self._named(*m) for m in members if not self._is_private_inside(m[1])]
                have = {file.sha256 for file in files}
                over = sorted(self._over_links(skill, bundle))
                linked = (self._named(f"linked/{p}", p) for p in over if is_legal_file(p))
                files += (f for f in linked if f.sha256 not in have - {None})
                named = sorted({file.path: file for file in files}.items())
                statements = (self._file(as_text(p), p) for p in over if not is_legal_file(p))
                inherited = self._inherited(skill, bundle) + tuple(statements)
                return Folder(as_text(skill), (main, *(file for _, file in named)), inherited)
        return Folder(as_text(skill), (main,), refusal=("bundle_too_large", str(excess)))

    def _needs(self, skill: str, bundle: Bundle) -> list[str]:
        return [*bundle.members.values(), *self._over_links(skill, bundle)]

    def _is_private_inside(self, path: str) -> bool:
        """Look into the files whose names do not tell."""
        files, real = self._files, self._files.real(path)
        mark = private_mark(real)
        if files.stored(real).sha256 and (mark or real in files.packed):
            data, name = files.tree.read(real), real.rpartition("/")[2]
            if (mark and mark.search(data)) or archives.holds_private_file(name, data):
                files.private.add(path)
        return path in files.private

    def _over_links(self, skill: str, bundle: Bundle) -> set[str]:
        """The files that may state the terms of what links bring in from elsewhere."""
        if not self._files.links:
            return set()
        home = folder_of(skill)
        places = {folder_of(self._files.real(path)) for path in (skill, *bundle.members.values())}
        folders = {each for place in places if not place.startswith(home) for each in above(place)}
        folders -= {*above(home)}
        legal = {path for each in folders for path in self._legal.get(each, ())}
        return legal | {path for each in folders for path in self._bundles.skills_in.get(each, ())}

    def _excess_bytes(self, bundle: Bundle) -> str | None:
        sizes = map(self._files.size, bundle.members.values())
        total = sum(size for size in sizes if size <= limits.FILE_BYTES)
        if total > limits.BUNDLE_BYTES:
            return f"it bundles {total:,} bytes; the limit is {limits.mib(limits.BUNDLE_BYTES)}"
        return None

    def _legal_above(self, path: str) -> list[str]:
        if not (home := folder_of(path)):
            return self._legal.get("", [])
        if (parent := folder_of(home[:-1])) not in self._over:
            self._over[parent] = self._legal_above(parent)
        return self._legal.get(home, []) + self._over[parent]

    def _inherited(self, path: str, bundle: Bundle | None = None) -> tuple[File, ...]:
        legal = tuple(self._legal_above(path))
        if bundle:
            home = folder_of(path)
            legal = tuple(p for p in legal if bundle.members.get(p.removeprefix(home)) != p)
        if legal not in self._inheritances:
            self._inheritances[legal] = tuple(self._file(as_text(p), p) for p in sorted(legal))
        return self._inheritances[legal]

    def _named(self, name: str, path: str) -> File:
        if as_text(name) != name:
            size, mode = self._files.size(path), self._files.modes[path]
            return File(as_text(name), None, size, mode, "its name is not UTF-8")
        return self._file(name, path)

    def _file(self, name: str, path: str) -> File:
        file = self._files.stored(path)
        return File(name, file.sha256, file.size, file.mode, file.problem)

    def _note_the_rest(self, packages: Sequence[str]) -> None:
        files, notes = self._files, self._files.notes
        for path in files.paths:
            if not path.startswith(self._within):
                continue
            if files.modes[path] == SUBMODULE:
                notes["submodules not fetched"].add(path)
            elif files.modes[path] == LINK and files.target(path) is None:
                if not is_clutter(path):
                    notes["links not followed"].add(path)
            elif path.count("/") > limits.DEPTH:
                notes[f"folders more than {limits.DEPTH} deep"].add(next(above(path)))
            elif not self._skills and path not in packages and not is_clutter(path):
                name = path.rpartition("/")[2]
                if archives.is_archive(name):
                    notes["archives not opened"].add(path)
                elif name.lower() == "skill" or _NEARLY_SKILL.fullmatch(name[-255:]):
                    notes["files named nearly SKILL.md"].add(path)
