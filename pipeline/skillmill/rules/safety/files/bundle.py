"""The texts of a skill, and the files that could not be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from skillmill.core.records import File
from skillmill.core.text import unix_line_ends
from skillmill.rules.safety import languages
from skillmill.rules.safety.files import reading


@dataclass(frozen=True, slots=True)
class Text:
    name: str
    """Its path, which for a member of an archive goes on from the archive's: `a.zip/run.sh`."""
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
    unread_executables: tuple[str, ...]
    """Those of `unread` that are, or could hold, a program."""


def open_bundle(files: Sequence[tuple[File, bytes | None]]) -> Bundle:
    texts, unread, executables = [], [], []
    for index, (file, data) in enumerate(files):
        text = None if data is None else reading.decode(file.path, data)
        if text is not None:
            language = languages.of_file(file.path, text) if index else "prose"
            texts.append(Text(file.path, file.path, language, unix_line_ends(text)))
            continue
        unread.append(file.path)
        if index == 0 or reading.could_hide_code(file, data):
            executables.append(file.path)
    return Bundle(tuple(texts), tuple(unread), tuple(executables))
