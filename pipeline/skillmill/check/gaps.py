"""The problems of a skill's folder: files that it lacks, and files that it should not hold."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from skillmill.check.results import Problem
from skillmill.check.subjects import Subject
from skillmill.core.skill import Skill
from skillmill.core.text import decode, unix_line_ends
from skillmill.rules.parse.gaps import missing_files
from skillmill.sources.exclusions import is_private
from skillmill.sources.trees import LINK

_NAME = re.compile(r"[`*\[]/?([\w-]{1,64})[`*\]]")


class Reference(NamedTuple):
    path: str
    line: int
    names: tuple[str, ...]
    """What is set off on the lines that mention it, as in "see `other-skill`'s references/a.md"."""


def references(skill: Skill) -> list[Reference]:
    """Return the paths that the SKILL.md refers to, and that its bundle lacks."""
    absent = set(missing_files(skill)) - {file.path for file in skill.files}
    text = unix_line_ends(decode(skill.read(skill.files[0]) or b"") or "") if absent else ""
    lines = [unquote(line) for line in text.split("\n")]
    return [_located(path, lines) for path in sorted(absent)]


def of_folder(subject: Subject, referred: Iterable[Reference]) -> Iterator[Problem]:
    source, home, files = subject.source, subject.home, subject.folder.files
    for path, line, names in referred:
        places = (path, *(f"{name}/{path}" for name in names))
        if not any(source.holds(home, place) for place in places):
            mend = "Add the file, or mend the path."
            yield Problem("missing_file", files[0].path, line, f"{path} is not there", mend)
    for file in files[1:]:
        if file.mode == LINK:
            message = "it is a link that leads out of the project, or to nothing"
            yield Problem("dead_link", file.path, 1, message, "Put the file itself in its place.")
    for file in subject.extras:
        if is_private(file.path) and not (source.disk and source.disk.is_ignored(home, file.path)):
            message = "a file of this name holds one person's secrets or settings"
            mend = "Take it out before you share the skill, or have git ignore it."
            yield Problem("private_file", file.path, 1, message, mend)


def _located(path: str, lines: list[str]) -> Reference:
    for spelling in (path, posixpath.basename(path)):
        if found := {at: line for at, line in enumerate(lines, 1) if spelling in line}:
            return Reference(path, min(found), (*{*_NAME.findall(" ".join(found.values()))},))
    return Reference(path, 1, ())
