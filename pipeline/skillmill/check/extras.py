"""The files in a skill's folder that a build does not ship, and that a host has all the same."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skillmill.check.leads import led_to
from skillmill.check.subjects import Source, Subject
from skillmill.core.records import File
from skillmill.core.text import decode
from skillmill.rules.safety.credentials import redact
from skillmill.rules.safety.files.reading import plain_caches
from skillmill.sources.exclusions import is_clutter, is_installed, is_private
from skillmill.sources.files import Files
from skillmill.sources.trees import LINK, above, as_text

_GIT = re.compile(r"(?:^|/)\.git(?:/|$)")
_CACHE = re.compile(r"(?<![^/])__pycache__/([^/.]+)[^/]*\.pyc$")


def with_extras(source: Source, skills: Sequence[Subject]) -> Iterator[Subject]:
    taken = {skill.home + file.path for skill in skills for file in skill.folder.files}
    homes, loose = {skill.home for skill in skills}, defaultdict[str | None, set[str]](set)
    for path, mode in source.files.modes.items():
        if mode != LINK and as_text(path) not in taken:
            loose[next(filter(homes.__contains__, above(path)), None)].add(path)
    for skill in skills:
        paths = None if skill.folder.refusal else loose.get(skill.home)
        yield _extended(skill, paths) if paths else skill


def _extended(skill: Subject, loose: set[str]) -> Subject:
    source, files, home = skill.source, skill.source.files, skill.home
    own = {path for path in loose if not is_installed(path[len(home) :]) and not _GIT.search(path)}
    private = sorted(filter(is_private, own))
    files.prepare(private)

    def may_take(path: str, by_name: bool) -> bool:
        # What `npm install` fetched is not the skill's, and would take minutes to read.
        return path in loose and (not by_name or source.ships(home, path))

    bundle = [path for file in skill.folder.files if (path := home + file.path) in files.modes]
    taken = {*private, *led_to(files, home, [*bundle, *private], may_take), *_bytecode(files, own)}
    rest = (path[len(home) :] for path in loose - taken if not _GIT.search(path))
    unread = (name for name in rest if is_installed(name) or not is_clutter(name))
    opened = {folder for path in (*bundle, *taken) for folder in above(path[len(home) :])}
    return replace(
        skill,
        extras=tuple(_extra(skill, path) for path in sorted(taken)),
        left_out=tuple(sorted({_widest(name, opened) for name in unread})),
    )


def _bytecode(files: Files, paths: set[str]) -> set[str]:
    """Python may load a cache in place of its source, so it must do no more than the source."""
    source_of = {path: _CACHE.sub(r"\1.py", path) for path in paths if _CACHE.search(path)}
    loaded = {cache for cache, source in source_of.items() if source in files.modes}
    files.prepare(both := loaded | {source_of[cache] for cache in loaded})
    read = (path for path in both if files.stored(path).sha256)
    return loaded - plain_caches({path: files.tree.read(files.real(path)) for path in read})


def _extra(skill: Subject, path: str) -> File:
    files = skill.source.files
    file = replace(files.stored(path), path=as_text(path.removeprefix(skill.home)))
    if file.sha256 and is_private(path) and not skill.source.ships(skill.home, path):
        # A key in the user's own `.env` has not leaked.
        text = decode(files.tree.read(path))
        return file if text is None else replace(file, sha256=files.put(redact(text).encode()))
    return file


def _widest(name: str, opened: set[str]) -> str:
    """Name a file by the widest folder of which nothing was read."""
    return as_text([name, *(folder for folder in above(name) if folder not in opened)][-1])
