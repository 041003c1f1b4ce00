"""The texts of a skill, and the files that could not be read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skillmill.core import archives
from skillmill.core.records import File
from skillmill.core.skill import Skill
from skillmill.core.text import unix_line_ends
from skillmill.rules.safety import languages
from skillmill.rules.safety.files import markup, notebooks, reading


@dataclass(frozen=True, slots=True)
class Text:
    name: str
    """Distinct in its bundle: a path, `a.zip/run.sh` for a member, `a.ipynb#shell` for a part."""
    file: str
    """The file of the skill that it is or lies in."""
    language: str
    text: str
    """With Unix line ends."""


@dataclass(frozen=True, slots=True)
class Bundle:
    texts: tuple[Text, ...]
    """The SKILL.md first, if it could be read."""
    unread: tuple[str, ...]
    """The files that were not read, or not all of."""
    unread_executables: tuple[str, ...]
    """Those of `unread` that are, or could hold, a program."""


@dataclass(frozen=True, slots=True)
class _Gap:
    executable: bool


_Found = tuple[str, str, str] | _Gap
"""A name, a language and a text, or else something that was not read."""


def stored_files(skill: Skill) -> list[tuple[File, bytes | None]]:
    return [(file, skill.read(file)) for file in skill.files]


def open_bundle(files: Sequence[tuple[File, bytes | None]]) -> Bundle:
    """Read a skill's files, of which the SKILL.md is the first."""
    texts: dict[str, Text] = {}
    unread: dict[str, bool] = {}
    budget, paths = archives.Budget(), {file.path for file, _ in files}
    for index, (file, data) in enumerate(files):
        for found in _read(file.path, file.mode, data, budget):
            if isinstance(found, _Gap):
                unread[file.path] = unread.get(file.path) or found.executable or index == 0
                continue
            name, language, text = found
            while name in texts or (name != file.path and name in paths):
                name += f"#{len(texts)}"
            texts[name] = Text(name, file.path, language if index else "prose", text)
    executables = tuple(path for path, executable in unread.items() if executable)
    return Bundle(tuple(texts.values()), tuple(unread), executables)


def _read(
    name: str, mode: int, data: bytes | None, budget: archives.Budget, depth: int = 0
) -> Iterator[_Found]:
    if data is None:
        yield _Gap(reading.could_hide_code(name, mode, None))
    elif archives.is_archive(data):
        yield from _members(name, data, budget, depth)
        # An interpreter would run the bytes as they are, and a header has room for a command.
        if reading.suffix(name) in reading.SCRIPTS:
            yield _Gap(executable=True)
    else:
        texts = reading.decode(name, data)
        for label, text in zip(("", "#bytes"), texts, strict=False):
            for part, language, source in _parts(name, unix_line_ends(text)):
                yield name + label + part, language, source
        if not texts:
            yield _Gap(reading.could_hide_code(name, mode, data))
        # An old Office file keeps its theme as a ZIP, in pieces.
        if archives.ends_in_zip(data) and not data.startswith(reading.OLE_MAGIC):
            yield from _members(name, data, budget, depth)


def _parts(path: str, text: str) -> Iterator[tuple[str, str, str]]:
    suffix = reading.suffix(path)
    if suffix == ".ipynb" and (sources := notebooks.sources(text)) is not None:
        yield from ((f"#{language}", language, source) for language, source in sources.items())
        return
    yield "", languages.of_file(path, text), text
    if suffix in markup.PAGES and (script := markup.scripts(text, xml=suffix == ".svg")):
        yield "#javascript", "javascript", unix_line_ends(script)


def _members(name: str, data: bytes, budget: archives.Budget, depth: int) -> Iterator[_Found]:
    try:
        if depth == archives.DEEPEST:
            raise archives.Refused("nested too deep")
        members = archives.unpack(name, data, budget)
        if markup.is_document(members):
            words, members = markup.document(members)
            yield name, "prose", unix_line_ends(words)
    except archives.Refused:
        yield _Gap(executable=True)
        return
    caches = reading.plain_caches({member.path: member.data for member in members})
    for path, mode, content in members:
        commands = reading.commands_in_metadata(content)
        if commands:
            yield f"{name}/{path}", "shell", commands
        elif commands is None and path not in caches:
            yield from _read(f"{name}/{path}", mode, content, budget, depth + 1)
