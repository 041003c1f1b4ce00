"""Personal data in a whole skill. Licence and NOTICE files must travel as they are."""

import codecs
import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from skillmill.core import archives
from skillmill.core.legal_files import is_legal_file
from skillmill.core.records import File, Folder
from skillmill.core.skill import Skill
from skillmill.rules.parse.skill import parse_skill
from skillmill.rules.privacy import emails, texts
from skillmill.rules.privacy.texts import Datum, Kind
from skillmill.rules.safety.patterns import encode

LEFT_OUT = "redaction left it out, since it cannot be edited"

_FOR_TESTS = re.compile(r"(?i)(?:^|[/._-])(?:tests?|evals?|fixtures?|mocks?)[/._-]")
_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Finding(NamedTuple):
    """The first place of a value in a file."""

    kind: Kind
    value: str
    file: str
    line: int | None


def search(skill: Skill) -> list[Finding]:
    findings, budget = [], archives.Budget()
    for file in skill.files:
        places = _places(file, skill.read(file) or b"", budget)
        found = [(line, one) for place in places for line, one in _in_place(place, skill.name)]
        if _FOR_TESTS.search(file.path):
            found = [(line, one) for line, one in found if not _may_be_invented(one)]
        if file is skill.files[0]:
            # YAML may fold a value over lines, or spell it with escapes.
            fields = encode(json.dumps(skill.front_matter, ensure_ascii=False))
            found += ((None, one) for _, one in texts.find(fields, skill.name))
        firsts = {one.key: Finding(*one, file.path, line) for line, one in reversed(found)}
        findings += sorted(firsts.values(), key=lambda one: (one.line or 0, one.kind, one.value))
    return findings


def redact(
    skill: Skill, known: Collection[Datum], repo: str, store: Callable[[bytes], str]
) -> Skill | None:
    """Return the skill without these, or None if that cannot be done.

    `store` keeps new bytes where `skill.load` finds them, and returns their SHA-256.
    """
    budget = archives.Budget()
    files = tuple(_redacted(file, skill.read(file), known, budget, store) for file in skill.files)
    if len({file.path for file in files}) < len(files):
        return None
    parsed = parse_skill(Folder(skill.path, files), repo, skill.load)
    return parsed if isinstance(parsed, Skill) and not search(parsed) else None


def _may_be_invented(datum: Datum) -> bool:
    """Tests are full of made-up firms and their staff, but a home folder gets there by accident."""
    is_at_a_firm = datum.kind == "email" and not emails.is_at_a_provider(datum.value)
    return is_at_a_firm or datum.kind == "phone"


class _Place(NamedTuple):
    text: bytes
    has_lines: bool = False


def _places(file: File, data: bytes, budget: archives.Budget) -> Iterator[_Place]:
    """Yield a file's name and its text, and those of all that it packs."""
    if is_legal_file(file.path):
        return
    members = [(one.path, one.data) for one in archives.walk(file.path, data, budget)]
    for path, content in [(file.path, data), *members]:
        yield _Place(encode(path))
        if not is_legal_file(path):
            text, _ = _narrow(content)
            yield _Place(text, not members and not _is_binary(text))


def _in_place(place: _Place, topic: str) -> Iterator[tuple[int | None, Datum]]:
    line, position, line_end = 1, 0, b"\n" if b"\n" in place.text else b"\r"
    for at, datum in texts.find(place.text, topic):
        line, position = line + place.text.count(line_end, position, at), at
        yield line if place.has_lines else None, datum


def _redacted(
    file: File,
    data: bytes | None,
    known: Collection[Datum],
    budget: archives.Budget,
    store: Callable[[bytes], str],
) -> File:
    if is_legal_file(file.path):
        return file
    places = _places(file, data or b"", budget)
    if all(texts.redact(place.text, known) == place.text for place in places):
        return file
    file = replace(file, path=texts.redact(encode(file.path), known).decode())
    if data is None:
        return file
    text, encoding = _narrow(data)
    if _is_binary(text):
        return replace(file, sha256=None, problem=LEFT_OUT, pack=None)
    text = texts.redact(text, known)
    data = text.decode().encode(encoding) if encoding else text
    return replace(file, sha256=store(data), size=len(data), pack=None)


def _narrow(data: bytes) -> tuple[bytes, str | None]:
    """Turn UTF-16 and UTF-32 into UTF-8, with the encoding that undoes it."""
    if encoding := next((name for mark, name in _WIDE.items() if data.startswith(mark)), None):
        with suppress(UnicodeError):
            return data.decode(encoding).encode(), encoding
    return data, None


def _is_binary(data: bytes) -> bool:
    return b"\0" in data or data.startswith(b"%PDF") or archives.is_packed(data)
