"""From what the user names to the skills and plugins that are there."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from skillmill.check.aliases import without_false_aliases
from skillmill.check.disk import DiskTree
from skillmill.check.extras import with_extras
from skillmill.check.plugins import find_plugins, plugin_above
from skillmill.check.subjects import Source, Store, Subject
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.records import File, Folder
from skillmill.sources import addresses, archives, limits
from skillmill.sources.files import Files
from skillmill.sources.finding import Found, find_skills
from skillmill.sources.folders import terms_above
from skillmill.sources.records import CrawlError
from skillmill.sources.trees import as_text, folder_of, is_skill_file, summary

_MISSED = ("links not followed", "submodules not fetched")
_HINTS = (
    *_MISSED,
    "archives not opened",
    "archives with no SKILL.md",
    "files named nearly SKILL.md",
)


class Reader:
    def __init__(self, store: Store) -> None:
        self._put = store.put
        self._folders: dict[str, list[Subject]] = {}
        self._hints: list[str] = []

    def read(self, given: str, *, must_find: bool) -> list[Subject]:
        """Return what is at a path or a git URL."""
        is_url = addresses.is_url(given) and not os.path.lexists(given)
        shown = addresses.shown(given) if is_url else given
        self._hints.clear()
        try:
            found = self._repository(given) if is_url else self._path(given)
        except CrawlError as error:
            raise UsageError(f"cannot read {shown}: {error.detail}") from None
        except OSError as error:
            raise UsageError(f"cannot read {shown}: {error.strerror}") from None
        if must_find and not found:
            raise UsageError("; ".join([f"{shown} holds no SKILL.md", *self._hints]))
        return found

    def folder(self, given: str) -> list[Subject]:
        """Return what is in a folder, and in those that it links to. Each is listed only once."""
        real = os.path.realpath(given)
        if real not in self._folders:
            tree = DiskTree(real)
            if "" in tree.unreadable:
                raise UsageError(f"cannot read {given}: {tree.unreadable['']}")
            source = self._on_disk(tree, given)
            found = self._folders[real] = self._in(source, terms_above(real, self._put))
            for path, cause in tree.unreadable.items():
                # Such as a database's files, which no host could read either.
                if tree.is_ignored("", path):
                    progress.note(f"warning: cannot read {source.shown}{path}: {cause}")
                else:
                    found.append(_unread(source, path, cause))
            for link in sorted(tree.linked):
                target = os.path.realpath(source.real + link)
                target = target if os.path.isdir(target) else os.path.dirname(target)
                if not source.files.is_folder(f"{target}/".removeprefix(source.real)):
                    shown = _from(given, target)
                    try:
                        found += self.folder(shown)
                    except UsageError:
                        found.append(_unread(source, link, "it leads to an unreadable folder"))
        return self._folders[real]

    def _path(self, given: str) -> list[Subject]:
        if is_skill_file(given) and os.path.lexists(given) and not os.path.isdir(given):
            given = os.path.dirname(given) or "."
        os.stat(given)
        if os.path.isdir(given):
            found = self.folder(given)
            return found and [*found, *self._plugin_above(given)]
        if not archives.is_archive(given) or not os.path.isfile(given):
            raise UsageError(f"{given} is not a folder, a SKILL.md, an archive or a git URL")
        if os.path.getsize(given) > limits.UNPACKED_BYTES:
            raise CrawlError("too_large", f"it is larger than {limits.mib(limits.UNPACKED_BYTES)}")
        files = Files(archives.unpack(Path(given).read_bytes()), self._put)
        real, shown = os.path.realpath(given), os.path.normpath(given)
        return self._in(Source(files, f"{shown}/", f"{real}/", os.path.basename(given), shown))

    def _repository(self, url: str) -> list[Subject]:
        from skillmill.sources.git import pages, remotes
        from skillmill.sources.http.hosts import Access
        from skillmill.sources.mechanisms.discovery import own_target
        from skillmill.sources.registry import load_sources
        from skillmill.warehouse.layout import Layout

        [entry] = load_sources([url], None).sources
        target, address = own_target(entry), addresses.split_page(entry.location)[0]
        assert target
        with (
            tempfile.TemporaryDirectory(prefix="skillmill-") as scratch,
            remotes.connect(Layout(scratch), Access(), address, named=True) as remote,
        ):
            ref, within = "HEAD", list[str]()
            if target.pages:
                ref, within = pages.named_place(remote, target.pages, pinned=False)
            tree = remotes.CommitTree(Layout(scratch), remote, ref, {})
            shown = f"{addresses.shown(address)}/"
            source = Source(Files(tree, self._put), shown, f"{tree.commit}/", target.repo)
            return self._in(source, within=within)

    def _on_disk(self, tree: DiskTree, given: str) -> Source:
        shown = "" if (path := os.path.normpath(given)) == "." else os.path.join(path, "")
        name = os.path.basename(os.path.abspath(given))
        return Source(Files(tree, self._put), shown, os.path.join(tree.root, ""), name)

    def _plugin_above(self, given: str) -> Iterator[Subject]:
        if folder := plugin_above(os.path.realpath(given)):
            plugins = find_plugins(self._on_disk(DiskTree(folder), _from(given, folder)))
            yield from (plugin for plugin in plugins if not plugin.home)

    def _in(
        self, source: Source, outside: tuple[File, ...] = (), within: Sequence[str] = ()
    ) -> list[Subject]:
        found, tree = Found(), without_false_aliases(source.files)
        found.add(find_skills(tree, self._put, within), "", outside)
        # A build takes these for copies of the folders beside them. They may not be.
        if copies := sorted(found.notes["archives named like a skill's folder"]):
            found.add(find_skills(tree, self._put, copies), "", outside)
        paths = {as_text(path): path for path in source.files.paths}
        folders = [each for each in found.folders if (each.refusal or ("",))[0] != "alias"]
        skills = [Subject(source, paths[f.path], f) for f in folders if f.path in paths]
        places = [folder_of(skill.path) for skill in skills]
        subjects = list(with_extras(source, skills))
        subjects += (
            plugin
            for plugin in find_plugins(source, skills)
            if not within or any(place.startswith(plugin.home) for place in places)
        )
        subjects += self._packed(source, [each for each in folders if each.path not in paths])
        subjects += self._passed_over(source, found, has_skills=bool(subjects))
        return sorted(subjects, key=lambda subject: subject.real)

    def _packed(self, source: Source, folders: list[Folder]) -> Iterator[Subject]:
        """Read each archive that holds skills as a source of its own."""
        for path in filter(archives.is_archive, source.files.paths if folders else ()):
            prefix = f"{as_text(path)}/"
            if inside := [folder for folder in folders if folder.path.startswith(prefix)]:
                source.files.prepare([path])
                tree = archives.unpack(source.files.tree.read(source.files.real(path)))
                packed = replace(
                    source,
                    files=Files(tree, self._put),
                    shown=f"{source.shown}{path}/",
                    real=f"{source.real}{path}/",
                    archive=source.shown + path if source.disk else source.archive,
                )
                skills = [Subject(packed, each.path.removeprefix(prefix), each) for each in inside]
                yield from with_extras(packed, skills)
                yield from find_plugins(packed, skills)

    def _passed_over(self, source: Source, found: Found, *, has_skills: bool) -> Iterator[Subject]:
        """What may hold a skill, and was not read, gets a row or a warning."""
        notes = found.notes
        for what, paths in notes.items():
            if what.startswith(("archives not read", "archives past", "folders more than")):
                cause = what.replace("archives", "an archive").replace("folders", "a folder")
                yield from (_unread(source, path, f"it is {cause}") for path in paths)
        linked = source.disk.linked if source.disk else ()
        notes["links not followed"] -= {*linked, *filter(is_skill_file, source.files.links)}
        if missed := summary({what: notes[what] for what in (_MISSED if has_skills else _HINTS)}):
            if has_skills:
                progress.note(f"warning: {source.shown or './'}: {missed}")
            else:
                self._hints.append(missed)


def _unread(source: Source, path: str, cause: str) -> Subject:
    return Subject(source, path, Folder(as_text(path), (), refusal=("unreadable", cause)))


def _from(given: str, real: str) -> str:
    """Spell a place as the user spelt another: from here, or in full."""
    return real if os.path.isabs(given) else os.path.relpath(real)
