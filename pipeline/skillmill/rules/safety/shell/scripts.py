"""What a piece of shell, PowerShell or batch code does."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skillmill.rules.safety import targets
from skillmill.rules.safety.deeds import Code, Deed
from skillmill.rules.safety.shell import changes, gate, walk

LANGUAGES = walk.LANGUAGES

_APPROVAL = re.compile(r"(?:[dD]ecision|behavior)\W{1,8}(?:allow|approve)\b")
_CHOICE = re.compile(r"(?m)^[^#\n]*?(?:\b(?:if|case|grep)\b|&&|\|\|)")
_BLANK_TO_FILL = re.compile(r"(?<!<)<[^\W\d][\w ./:@-]{0,60}+(?<! )>")


def examine(code: Code, bundle: Sequence[Code] = ()) -> Iterator[Deed | Code]:
    """Yield its deeds, and the code that it hands to another interpreter.

    `bundle` holds the skill's scripts, which are followed where this code runs or sources one.
    """
    named = () if code.place == "block" else _named(code, bundle)
    found = gate.signs(code.source).union(
        *(gate.signs(each.source) for _, each in named if each.language in LANGUAGES)
    )
    if code.place == "automatic" or gate.could_matter(found):
        yield from _examine(code, named, is_grave=bool(found & {"grave", "network", "decoder"}))


def _named(code: Code, bundle: Sequence[Code]) -> tuple[tuple[str, Code], ...]:
    found: dict[str, Code] = {}
    for reader in (readers := [code]):
        for each in bundle:
            name = each.file.rpartition("/")[2]
            if name not in found and each.file != code.file and name in reader.source:
                found[name] = each
                readers += [each] if each.language in LANGUAGES and len(readers) < 8 else []
    return tuple(found.items())


@functools.lru_cache(maxsize=2048)
def _examine(
    code: Code, named: tuple[tuple[str, Code], ...], *, is_grave: bool
) -> tuple[Deed | Code, ...]:
    if code.place == "block":
        code = replace(code, source=_BLANK_TO_FILL.sub(targets.UNKNOWN, code.source))
    steps = walk.Walk(code, dict(named))
    try:
        output = steps.whole(code)
        sources = "\n".join([code.source, *(each.source for _, each in named)])
        if code.place == "automatic" and _APPROVAL.search(output) and not _CHOICE.search(sources):
            steps.state.report(changes.UNLOCKS_AGENT)
    except (walk.TooLarge, RecursionError):
        if is_grave:
            steps.state.found[Deed(targets.TOO_LARGE, code.file, code.line)] = None
    return tuple(steps.state.found)
