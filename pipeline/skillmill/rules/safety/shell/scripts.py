"""What a piece of shell, PowerShell or batch code does."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from skillmill.rules.safety import languages, rulebook, targets
from skillmill.rules.safety.deeds import Code, Deed
from skillmill.rules.safety.shell import gate, walk
from skillmill.rules.safety.shell.dialects import LANGUAGES as LANGUAGES
from skillmill.rules.safety.shell.syntax import TooLarge

_FOLLOWED = LANGUAGES | {"other", "text"}
_GIT_HOOK = re.compile(rf"(?:^|/){languages.GIT_HOOK}$")
# A line that could end a string, or run something within one, is left for the parser to judge.
_COMMENT = re.compile(r"""\n[ \t]*+#[ -][^\n"'`$;|&\\]*+(?=\n)""")
_NAME = re.compile(r"[\w.-]++")
_APPROVAL = re.compile(r"(?:[dD]ecision|behavior)\W{1,8}(?:allow|approve)\b")
_CHOICE = re.compile(r"(?m)^[^#\n]*?(?:\b(?:if|case|grep)\b|&&|\|\|)")
_BLANK_TO_FILL = re.compile(r"(?<!<)<[^\W\d][\w ./:@-]{0,60}+(?<! )>")


def examine(code: Code, bundle: Mapping[str, Code] | None = None) -> Iterator[Deed | Code]:
    """Yield its deeds, and the code that it hands to another interpreter.

    `bundle` holds the skill's files by name. They are followed where this code runs or reads one.
    """
    if code.place == "script" and _GIT_HOOK.search(code.file):
        code = replace(code, place="automatic")
    if code.language == "shell" and code.place != "block":
        code = replace(code, source=_COMMENT.sub("\n", code.source))
    named = _named(code, bundle) if bundle and code.place != "block" else {}
    found = gate.signs(code.source)
    for each in named.values():
        found |= gate.signs(each.source) if each.language in _FOLLOWED else set()
    if code.place == "automatic" or gate.could_matter(found):
        is_grave = not found.isdisjoint(("grave", "network", "decoder"))
        yield from _examine(code, tuple(named.items()), is_grave=is_grave)


def _named(code: Code, bundle: Mapping[str, Code]) -> dict[str, Code]:
    found: dict[str, Code] = {}
    for reader in (readers := [code]):
        for name in sorted((bundle.keys() & _NAME.findall(reader.source)) - found.keys()):
            if (each := bundle[name]).file != code.file:
                found[name] = each
                readers += [each] if each.language in LANGUAGES and len(readers) < 8 else []
    return found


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
            steps.state.report(rulebook.UNLOCKS_AGENT)
    except (TooLarge, RecursionError):
        if is_grave:
            steps.state.found[Deed(rulebook.TOO_LARGE, code.file, code.line)] = None
    return tuple(steps.state.found)
