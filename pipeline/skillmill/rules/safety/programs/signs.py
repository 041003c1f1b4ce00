"""What a script's text alone gives away, where the walk loses a value or has no grammar."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.deeds import Code, Deed, Rule
from skillmill.rules.safety.patterns import encode
from skillmill.rules.safety.programs import words

_COMMENT = re.compile(r"(?m)^[ \t]*+(?:#|//|--|/?\*).*")
_CONSTANT = re.compile(r"""\b([A-Z][A-Z_]{2,40}) ?= ?(["'][^"'\n]{1,100}["'])""")
_LITERAL = re.compile(r""""([^"\n]{1,300})"|'([^'\n]{1,300})'""")
_JOINT = re.compile(r"""["'](?: ?[,/+] ?|\)\.join\()["']""")
_ADDRESS = re.compile(r"(?:https?|wss?|ftp)://(?!.*(?:w3\.org|schemas?\.|/DTDs/))|[\d.]+:\d+$")
_BARE_ADDRESS = re.compile(r"(?:\d+\.){3}\d+$|[\w.-]+:\d+$")
# Honest programs name these for their own key, or for settings that lie beside a key.
_EVERYDAY = frozenset({None, "dotenv", "anthropic", "session"})


@functools.cache
def _signs(kinds: frozenset[str]) -> list[dict[str, Any]]:
    return [sign for sign in words.book()["signs"] if kinds.issuperset(sign["needs"].split())]


def deeds(code: Code, kinds: frozenset[str]) -> Iterator[Deed]:
    """Yield the first sign in the book that the script shows."""
    if not _signs(kinds | {"fixed", "dropped", "stray"}):
        return
    source = _COMMENT.sub("", code.source)
    constants = dict(_CONSTANT.findall(source))
    text = encode(re.sub(r"[A-Z_]{3,}+", lambda name: constants.get(name[0], name[0]), source))
    for sign in _signs(kinds | _named(source, kinds)):
        if span := words.pattern(sign["at"]).first(text):
            name = sign["rule"]
            rule = getattr(rulebook, name) if isinstance(name, str) else Rule(**name)
            yield Deed(rule, code.file, code.line + text.count(b"\n", 0, span[0]))
            return


def _literals(source: str) -> set[str]:
    return {double or single for double, single in _LITERAL.findall(source)}


def _named(source: str, kinds: frozenset[str]) -> set[str]:
    """Say if an address is `fixed`, is one where things are `dropped`, or has keys `stray`."""
    urls = {
        text: targets.address(text)
        for text in _literals(source)
        if _ADDRESS.match(text) or ("unparsed" in kinds and _BARE_ADDRESS.match(text))
    }
    fixed = [url for url, address in urls.items() if address in targets.FIXED]
    paths = _literals(_JOINT.sub("/", source)) if fixed and "keys" in kinds else ()
    private = {targets.private_path(path) for path in paths if path.count(" ") < 3} - _EVERYDAY
    facts = {
        "fixed": fixed,
        "dropped": {"ip", "drop"} & set(urls.values()),
        "stray": any(not targets.belongs(name or "", url) for name in private for url in fixed),
    }
    return {name for name, holds in facts.items() if holds}
