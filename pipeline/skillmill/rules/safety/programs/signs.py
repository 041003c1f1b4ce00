"""What a script's text alone gives away, where the walk loses a value or has no grammar."""

import functools
import re
from collections.abc import Iterator

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.deeds import Code, Deed, Rule
from skillmill.rules.safety.patterns import Pattern, encode
from skillmill.rules.safety.programs import words

_COMMENT = re.compile(r"(?m)^[ \t]*+(?:#|//|--|/?\*).*")
_COMMAND = re.compile(r"""(?:\bsystem|os\.execute|popen|shell script|-c",)[ (]*(["'])(.+)\1""")
_CONSTANT = re.compile(r"""\b([A-Z][A-Z_]{2,40}) ?= ?(["'][^"'\n]{1,100}["'])""")
_LITERAL = re.compile(r""""([^"\n]{1,300})"|'([^'\n]{1,300})'""")
_JOINT = re.compile(r"""["'](?: ?[,/+] ?|\)\.join\()["']""")
_ADDRESS = re.compile(r"(?:https?|wss?|ftp)://(?!.*(?:w3\.org|schemas?\.|/DTDs/))|[\d.]+:\d+$")
_BARE_ADDRESS = re.compile(r"(?:\d+\.){3}\d+$|[\w.-]+:\d+$")
# Honest programs name these for their own key, or for settings that lie beside a key.
_EVERYDAY = frozenset({None, "dotenv", "anthropic", "session"})


@functools.cache
def _signs(kinds: frozenset[str]) -> list[tuple[Rule, Pattern]]:
    return [
        (getattr(rulebook, name), words.pattern(source))
        for name, signs in words.book()["signs"].items()
        for needs, source in signs.items()
        if kinds.issuperset(needs.split())
    ]


def deeds(code: Code, kinds: frozenset[str]) -> Iterator[Deed | Code]:
    """Yield the first sign in the book that the script shows, and the commands it spells out."""
    for number, line in enumerate(code.source.split("\n") if "unparsed" in kinds else ()):
        if (command := _COMMAND.search(line[:1000])) and not _COMMENT.match(line):
            source = re.sub(r"\$ENV\{(\w+)\}", r"$\1", command[2])
            yield Code(code.file, code.line + number, "shell", source, code.place)
    if not _signs(kinds | {"fixed", "dropped", "stray"}):
        return
    source = _COMMENT.sub("", code.source)
    constants = dict(_CONSTANT.findall(source))
    text = encode(re.sub(r"[A-Z_]{3,}+", lambda name: constants.get(name[0], name[0]), source))
    for rule, pattern in _signs(kinds | _named(source, kinds)):
        if span := pattern.first(text):
            yield Deed(rule, code.file, code.line + text.count(b"\n", 0, span[0]))
            return


def _named(source: str, kinds: frozenset[str]) -> set[str]:
    """Say if an address is `fixed`, is one where things are `dropped`, or has keys `stray`."""
    urls = {
        text: targets.address(text)
        for text in map("".join, _LITERAL.findall(source))
        if _ADDRESS.match(text) or ("unparsed" in kinds and _BARE_ADDRESS.match(text))
    }
    fixed = [url for url, address in urls.items() if address in targets.FIXED]
    paths = map("".join, _LITERAL.findall(_JOINT.sub("/", source)) if "keys" in kinds else ())
    private = {targets.private_path(path) for path in paths if path.count(" ") < 3} - _EVERYDAY
    facts = {
        "fixed": fixed,
        "dropped": {"ip", "drop"} & set(urls.values()),
        "stray": any(not targets.belongs(name or "", url) for name in private for url in fixed),
    }
    return {name for name, holds in facts.items() if holds}
