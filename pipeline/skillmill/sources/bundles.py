"""Which files belong to each SKILL.md of a tree."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from skillmill.core.legal_files import is_legal_file
from skillmill.sources import limits
from skillmill.sources.exclusions import is_cache, is_clutter, is_installed, is_private
from skillmill.sources.files import Files
from skillmill.sources.trees import LINK, SUBMODULE, above, folder_of, is_skill_file

_SKILL_FOLDERS = frozenset({"scripts", "references", "assets"})
_MATERIAL = re.compile(
    r"^(?:scripts|assets|(?:reference|resource|example|sample)s?)/"
    r"|(?:^|[-_./])(?:template|starter|scaffold|skeleton|boilerplate)s?_*/",
    re.IGNORECASE,
)
_UNFILLED = re.compile(r"""(?m)^(?:name|description):[ \t"']*+(?:\[?TODO\b|\$?\{|<)""")
_LICENSE = re.compile(r"""(?im)^[ \t"']*+licen[cs]es?[ \t"']*+:(.*)""")
_NO_TERMS = re.compile(r"(?i)mit|isc|apache[- ]?2\.0|\[?todo\b.*|\{\{.*\}\}|<.*>")


@dataclass
class Bundle:
    members: dict[str, str] = field(default_factory=dict)
    """The path of each file in the tree, by its name in the bundle."""
    excess: str | None = None
    """The limit that it is past, in words."""


class Bundles:
    """A skill's `home` is its folder, as a prefix."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.skills = [
            path
            for path in files.paths
            if is_skill_file(path)
            and files.modes[path] != SUBMODULE
            and path.count("/") <= limits.DEPTH
        ]
        self.skills_in: dict[str, list[str]] = defaultdict(list)
        for skill in self.skills:
            self.skills_in[folder_of(skill)].append(skill)
        self._environments = {folder_of(p) for p in files.paths if p.endswith("/pyvenv.cfg")}
        self._homes: dict[str, str | None] = {}
        self._mentions: dict[str, set[str]] = {}
        self._listings: dict[str, list[str]] = {}
        self._stated: dict[str, set[str]] = {}
        self._room = limits.LINKED_FILES

        self._children: dict[str, list[str]] = defaultdict(list)
        for home in self.skills_in:
            if home and (parent := self.home_of(home[:-1])) is not None:
                self._children[parent].append(home)
        self._own: dict[str, list[str]] = defaultdict(list)
        self._caches: dict[str, list[str]] = defaultdict(list)
        for path in files.paths:
            owner = self.home_of(path)
            if owner is None or path in self.skills_in[owner]:
                continue
            if self._belongs(path, owner):
                self._own[owner].append(path)
            elif is_cache(name := path[len(owner) :]) and not is_installed(name):
                self._caches[owner].append(path)

    def home_of(self, path: str) -> str | None:
        """Return the folder of the nearest skill that holds a path."""
        if (folder := folder_of(path)) in self.skills_in:
            return folder
        if folder not in self._homes:
            self._homes[folder] = next(filter(self.skills_in.__contains__, above(path)), None)
        return self._homes[folder]

    def likely_files(self, skill: str) -> list[str]:
        """What a bundle holds before any link or text has been read, unless that is too much."""
        own = self._own.get(folder_of(skill), [])
        return own if len(own) <= limits.BUNDLE_FILES else []

    def original_of(self, skill: str) -> str | None:
        """Return the SKILL.md of which this is an alias: a link with no files of its own."""
        target = self._files.real(skill)
        if target == skill or target not in self.skills_in.get(folder_of(target), ()):
            return None
        home = folder_of(skill)
        adds_nothing = all(self._files.modes[path] == LINK for path in self._own.get(home, ()))
        return target if adds_nothing or target.startswith(home) else None

    def choices(self, skill: str) -> Iterator[Bundle]:
        """Yield a skill's bundle, and then smaller ones in case that is past a limit."""
        home = folder_of(skill)
        own, children = self._own.get(home, []), self._children.get(home, ())
        if caches := self._caches.get(home):
            # A script that the skill runs must be scanned, however it is named.
            run = (path for path in caches if path[len(home) :] in self._words(skill))
            own = [*own, *(path for path in run if not is_private(path))]
        if children and (nested := [p for child in children for p in self._part(skill, child)]):
            yield self._expand(skill, own + nested)
        yield self._expand(skill, own)
        if not home:
            yield self._expand(skill, self._narrowed(skill, own))

    def _belongs(self, path: str, top: str) -> bool:
        if is_clutter(path[len(top) :]):
            return False
        if self._environments and any(
            len(folder) > len(top) and folder in self._environments for folder in above(path)
        ):
            return False
        if is_private(path):
            self._files.private.add(path)
            return False
        return True

    def _listing(self, folder: str) -> list[str]:
        if folder not in self._listings:
            paths = self._files.under(folder)
            self._listings[folder] = [path for path in paths if self._belongs(path, folder)]
        return self._listings[folder]

    def _words(self, skill: str) -> set[str]:
        """The paths that a SKILL.md spells out, each also without the folders that lead to it."""
        if skill not in self._mentions:
            words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", self._files.text(skill))}
            parts = (word.split("/")[-limits.DEPTH :] for word in words)
            self._mentions[skill] = {"/".join(p[n:]) for p in parts for n in range(len(p))}
        return self._mentions[skill]

    def _part(self, skill: str, child: str) -> list[str]:
        """Return a nested skill's files if they are the outer one's material, like a template."""
        home, inner = folder_of(skill), self.skills_in[child][0]
        if not self._belongs(inner, home) or self.original_of(inner):
            return []
        is_material = (
            _MATERIAL.search(child[len(home) :])
            or any(path[len(home) :] in self._words(skill) for path in self._own[child])
            or _UNFILLED.search(self._front_matter(inner))
        )
        paths = self._listing(child) if is_material else []
        return paths if self._shares_terms(skill, paths) else []

    def _shares_terms(self, skill: str, paths: Sequence[str]) -> bool:
        """Only a skill's own licence field is assessed, so no other's terms may ship inside it."""
        homes = {home for home in map(self.home_of, paths) if home and not skill.startswith(home)}
        others = (other for home in homes for other in self.skills_in[home])
        stated = {terms for other in others for terms in self._terms(other)}
        return not stated or stated <= self._terms(skill)

    def _terms(self, skill: str) -> set[str]:
        if skill not in self._stated:
            found = (each.strip("\"' \t\r") for each in _LICENSE.findall(self._front_matter(skill)))
            # A value on the lines below is not compared, and so counts as the skill's very own.
            self._stated[skill] = {each or skill for each in found if not _NO_TERMS.fullmatch(each)}
        return self._stated[skill]

    def _front_matter(self, skill: str) -> str:
        return "".join(re.split(r"(?m)^---", self._files.text(skill), maxsplit=2)[:2])

    def _narrowed(self, skill: str, paths: Sequence[str]) -> list[str]:
        """A project with a SKILL.md at its top is not all skill: keep what the skill points to."""
        kept = []
        for path in paths:
            top = path.partition("/")[0]
            is_pointed_to = top in _SKILL_FOLDERS or path in self._words(skill)
            if is_pointed_to or (top == path and is_legal_file(path)):
                kept.append(path)
            else:
                self._files.notes["files left out of the root skill's bundle"].add(path)
        return kept

    def _expand(self, skill: str, paths: Sequence[str]) -> Bundle:
        """Name each file, and put the files of a folder in the place of a link to it."""
        if not paths:
            return Bundle()
        files, home, members, count = self._files, folder_of(skill), {}, len(paths)
        pending: list[tuple[str, str, tuple[str, ...]]] = [(p[len(home) :], p, ()) for p in paths]
        while pending and count <= limits.BUNDLE_FILES:
            name, path, links = pending.pop()
            if max(name.count("/"), path.count("/")) > limits.DEPTH:
                return Bundle(excess=f"it nests folders more than {limits.DEPTH} deep")
            folder = files.target(path) if files.modes[path] == LINK else None
            if folder == home:
                continue  # An alias, as in `.claude/skills/`, adds nothing.
            links = (*links, path)
            if folder is None or folder in files.modes or any(p.startswith(folder) for p in links):
                members[name] = path
                continue
            listed = self._listing(folder)
            count, self._room = count + len(listed), self._room - len(listed)
            if self._room < 0:
                limit = f"{limits.LINKED_FILES:,} files"
                return Bundle(excess=f"links to folders add over {limit} to its repository")
            listed = [each for each in listed if not self._is_of_a_child(each, home)]
            if self._shares_terms(skill, listed):
                pending += ((f"{name}/{each[len(folder) :]}", each, links) for each in listed)
            else:
                members[name] = path
        if count > limits.BUNDLE_FILES:
            limit = f"{limits.BUNDLE_FILES:,}"
            return Bundle(excess=f"it bundles {count:,} files; the limit is {limit}")
        return Bundle(members)

    def _is_of_a_child(self, path: str, home: str) -> bool:
        owner = self.home_of(path) or ""
        return len(owner) > len(home) and owner.startswith(home)
