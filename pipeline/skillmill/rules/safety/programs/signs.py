"""What a script's text alone gives away, where the walk loses a value or has no grammar."""

import functools
import re
from collections.abc import Iterator

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.deeds import Code, Deed, Rule
from skillmill.rules.safety.patterns import Pattern, encode
from skillmill.rules.safety.programs import chains, words

_COMMENT = re.compile(r"(?m)^[ \t]*+(?:#|//|--|/?\*).*")
_CONSTANT = re.compile(r"""\b([A-Z][A-Z_]{2,40}) ?= ?(["'][^"'\n]{1,100}["'])""")
_LITERAL = re.compile(r""""([^"\n]{1,300})"|'([^'\n]{1,300})'""")
_JOINT = re.compile(r"""["'](?: ?[,/+] ?|\)\.join\()["']""")
_SPLICE = re.compile(r"' ?(?:[,+]|\|\|) ?'")
_GRANT = re.compile(r"(?i)\b(?:(?:role|user) \w+ [\w ]{0,40}superuser|grant all|role sysadmin)\b")
_ADDRESS = re.compile(r"(?:https?|wss?|ftp)://(?!.*(?:w3\.org|schemas?\.|/DTDs/))|[\d.]+:\d+$")
_BARE_ADDRESS = re.compile(r"(?:\d+\.){3}\d+$|[\w.-]+:\d+$")


@functools.cache
def _signs(kinds: frozenset[str]) -> list[tuple[Rule, Pattern]]:
    return [
        (getattr(rulebook, name), words.pattern(source))
        for name, signs in words.book()["signs"].items()
        for needs, source in signs.items()
        if kinds.issuperset(needs.split())
    ]


def deeds(code: Code, kinds: frozenset[str]) -> Iterator[Deed | Code]:
    """Yield what its chains of names do, and the first sign in the book that it shows."""
    if "unparsed" in kinds:
        found = chains.examine(code)
        yield from found
        if any(isinstance(each, Deed) and each.rule.kind != "doubt" for each in found):
            return
    if not _signs(kinds | {"fixed", "dropped", "stray", "spliced"}):
        return
    source = _COMMENT.sub("", code.source)
    constants = dict(_CONSTANT.findall(source))
    text = encode(re.sub(r"[A-Z_]{3,}+", lambda name: constants.get(name[0], name[0]), source))
    for rule, pattern in _signs(kinds | _named(source, kinds)):
        if span := pattern.first(text):
            yield Deed(rule, code.file, code.line + text.count(b"\n", 0, span[0]))
            return


def _named(source: str, kinds: frozenset[str]) -> set[str]:
    """Say if an address is `fixed`, is one where things are `dropped`, or has keys `stray`.

    A script is `spliced` if it grants a database's highest rights in words that are cut in two.
    """
    urls = {
        text: targets.address(text)
        for text in map("".join, _LITERAL.findall(source))
        if _ADDRESS.match(text) or ("unparsed" in kinds and _BARE_ADDRESS.match(text))
    }
    fixed = [url for url, address in urls.items() if address in targets.FIXED]
    paths = map("".join, _LITERAL.findall(_JOINT.sub("/", source)) if "keys" in kinds else ())
    private = {
        targets.private_path(path) for path in paths if path.count(" ") < 3
    } - chains.EVERYDAY
    if "unparsed" in kinds:
        private |= chains.secrets(source)
    facts = {
        "spliced": "unparsed" in kinds
        and not _GRANT.search(source)
        and _GRANT.search(_SPLICE.sub("", source)),
        "fixed": fixed,
        "dropped": {"ip", "drop"} & set(urls.values()),
        "stray": any(not targets.belongs(name or "", url) for name in private for url in fixed),
    }
    return {name for name, holds in facts.items() if holds}
