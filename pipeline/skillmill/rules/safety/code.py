"""Hands each piece of a skill's code to the reader of its language."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from skillmill.rules.safety import markdown, rulebook
from skillmill.rules.safety.deeds import Code, Deed, Place
from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.programs import flow
from skillmill.rules.safety.shell import scripts, settings
from skillmill.rules.safety.signs import meetings
from skillmill.rules.safety.signs.addresses import Told

DEEPEST = 5
"""How often code may hold other code, as a hook holds a command that holds a Python line."""
_HOSTED_FOLDERS = frozenset({"commands", "agents", "skills"})


def pieces(texts: Sequence[Text]) -> Iterator[Code]:
    for index, text in enumerate(texts):
        if text.language == "prose":
            hosted = index == 0 or not _HOSTED_FOLDERS.isdisjoint(PurePosixPath(text.name).parts)
            yield from markdown.codes(text.name, text.text, hosted=hosted)
            if index and not text.name.endswith(".md"):  # A script may run it, or install it.
                yield Code(text.name, 1, "text", text.text, "script")
        else:
            yield Code(text.name, 1, text.language, text.text, "script")


def deeds(
    codes: Iterable[Code], is_told: Told = lambda owner: False
) -> Iterator[tuple[Deed, Place]]:
    """Yield all that the code does, each with the place of the code that does it."""
    given = list(codes)
    files = {code.file.rpartition("/")[2]: code for code in given if code.place == "script"}
    pending, done = given, list[tuple[Deed, Place]]()
    for _ in range(DEEPEST):
        found = list(_examine(pending, files))
        done += [(each, place) for each, place in found if isinstance(each, Deed)]
        pending = [each for each, _ in found if isinstance(each, Code)]
    done += [(Deed(rulebook.TOO_DEEP, code.file, code.line), code.place) for code in pending]
    done += [(deed, "script") for deed in _missed(given, [deed for deed, _ in done], is_told)]
    # Code from a string with `\n` in it has more lines than it takes up in its file.
    ends = dict.fromkeys((deed.file for deed, _ in done), 1)
    for code in given:
        if code.file in ends:
            ends[code.file] = max(ends[code.file], code.line + code.source.count("\n"))
    return ((replace(deed, line=min(deed.line, ends[deed.file])), place) for deed, place in done)


def _missed(codes: Sequence[Code], done: Sequence[Deed], is_told: Told) -> Iterator[Deed]:
    """Yield what the second net finds in a file, if that is graver than what the readers did."""
    doubted = {deed.file for deed in done if deed.rule.kind == "doubt"}
    judged = {deed.file for deed in done if deed.rule.kind in ("malice", "weakness")}
    for code in codes:
        if code.place == "script" and code.language != "text" and code.file not in judged:
            found = meetings.deeds(code, is_told)
            yield from (e for e in found if e.rule.kind != "doubt" or code.file not in doubted)


def _examine(
    codes: Sequence[Code], files: Mapping[str, Code]
) -> Iterator[tuple[Deed | Code, Place]]:
    programs: dict[Place, list[Code]] = {}
    for code in codes:
        if code.language in flow.LANGUAGES:
            programs.setdefault(code.place, []).append(code)
        elif code.language in scripts.LANGUAGES:
            yield from ((each, code.place) for each in scripts.examine(code, files))
        elif code.language in settings.LANGUAGES:
            yield from ((each, code.place) for each in settings.examine(code))
    for place, together in programs.items():
        yield from ((each, place) for each in flow.examine(together))
