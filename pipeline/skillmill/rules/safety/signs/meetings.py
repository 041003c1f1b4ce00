"""Finds abilities that stand close together, and that honest code seldom combines."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from skillmill.rules.safety import rulebook
from skillmill.rules.safety.deeds import Code, Deed, Rule
from skillmill.rules.safety.patterns import Pattern, PatternSet, encode, read_rules
from skillmill.rules.safety.programs import trees
from skillmill.rules.safety.signs import addresses, disguises

_LARGEST, _SHORT = 20_000, 4000
_NEAR = 600
"""How far from the first sign of a meeting the others may stand, in bytes."""
_MOST_PLACES = 8
_CALLS = frozenset({"send", "upload", "run", "eval", "launch", "socket"})
_FOLLOWED = trees.LANGUAGES | {"shell"}
_DATA = re.compile(r"(?i)\.(?:jsonl?|csv|tsv|xml|xsd|svg|html?|s?css|lock|map|log)$")
_COMMENT = re.compile(r"""\n[ \t]*+(?:#(?![\[!*])|//|-- |/?\*[\s*]|' |(?i:rem) ).*""")
_MESSAGE = re.compile(
    r"""\n[ \t]*+(?:echo(?: -e)? |print\(f?|console\.\w+\()"(?:[^"$\n]|\$[^(\n])*+"\)?;?(?=\n)"""
)
_OWN_USE = re.compile(r"-i\W{1,4}\S{0,60}(?:\.ssh|id_)\S*|[,{]\s{0,40}env ?[=:] ?\S+")
"""A key that only logs in, and an environment that is only handed to a child."""
_JOINED = Pattern(
    r"""concat|\bjoin\b|implode|paste0|["']\s?(?:[+&.*]|\.\.|\|\|)\s?["']|decode|base64|atob"""
    r"|unpack|hex|reverse|\[::-1"
)
_CONSTANT = re.compile(r"""\b([A-Z][A-Z_]{2,40}) ?:?= ?(["'][^"'\n]{1,100}["'])""")
_STRING = re.compile(rb""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""")


class _Meeting(NamedTuple):
    rule: Rule
    signs: list[str]
    if_unparsed: bool
    facts: frozenset[str]
    """What must be so of an address among the signs."""


@functools.cache
def _book() -> tuple[dict[str, Pattern], list[_Meeting]]:
    book = read_rules("signs/meetings")
    signs = {name: Pattern(_joined(words)) for name, words in book["signs"].items()}
    return signs, [
        _Meeting(
            getattr(rulebook, rule),
            [name for name in names if name in signs],
            "unparsed" in names,
            addresses.FACTS.intersection(names),
        )
        for rule, lines in book["meetings"].items()
        for names in map(str.split, lines)
    ]


def _joined(words: str) -> str:
    return "|".join(re.sub(r"\n ", "", words).split())


@functools.cache
def _firsts() -> PatternSet[str]:
    patterns, meetings = _book()
    names = dict.fromkeys(each.signs[0] for each in meetings)
    return PatternSet([(patterns[name], name) for name in names], size=6)


def deeds(code: Code, is_told: addresses.Told) -> Iterator[Deed]:
    """Yield the gravest meeting in a script, if it has one."""
    is_data = code.language not in _FOLLOWED and _DATA.search(code.file)
    if len(code.source) > _LARGEST or is_data:
        return
    for meeting, line, around in _places(code.source, code.language):
        if not meeting.facts or meeting.facts.issubset(addresses.facts(around, is_told)):
            yield Deed(meeting.rule, code.file, code.line + line)
            return


@functools.lru_cache(maxsize=512)
def _places(source: str, language: str) -> tuple[tuple[_Meeting, int, bytes], ...]:
    """Return each place where the signs of a meeting are: its line, and the text around it."""
    patterns, meetings = _book()
    text = _plain(source, patterns)
    is_short, is_unparsed = len(source) < _SHORT, language in ("other", "perl")
    firsts = set(_firsts().matching(text))

    @functools.cache
    def places(sign: str) -> list[tuple[int, bytes]]:
        spans = itertools.islice(patterns[sign].spans(text), _MOST_PLACES)
        return [(end - 1, text[max(0, end - _NEAR) : end + _NEAR]) for _, end in spans]

    @functools.cache
    def shows(part: bytes, sign: str) -> bool:
        return patterns[sign].occurs(part)

    @functools.cache
    def acts(part: bytes) -> bool:
        """Tests and lists of patterns hold attacks as strings, and call nothing."""
        bare = _STRING.sub(b'""', part)
        return any(shows(bare, sign) for sign in _CALLS)

    return tuple(
        (each, text.count(b"\n", 0, at), part)
        for each in meetings
        if each.signs[0] in firsts
        and (is_short or each.rule.kind == "doubt")
        and (is_unparsed or not each.if_unparsed)
        for at, part in places(each.signs[0])
        if all(shows(part, sign) for sign in each.signs[1:])
        and (language not in _FOLLOWED or _CALLS.isdisjoint(each.signs) or acts(part))
    )


def _plain(source: str, patterns: dict[str, Pattern]) -> bytes:
    """Return it in lower case, without comments, and with constants and disguises spelled out."""
    source = _MESSAGE.sub("\n", _COMMENT.sub("\n", f"\n{source}\n"))[1:]
    source = _OWN_USE.sub("", source)
    if len(source) < _SHORT:
        if constants := dict(_CONSTANT.findall(source)):
            source = re.sub(r"[A-Z_]{3,}+", lambda name: constants.get(name[0], name[0]), source)
        lower = encode(source).lower()
        if (is_keyed := patterns["scrambled"].occurs(lower)) or _JOINED.occurs(lower):
            source = disguises.spelled(source, is_keyed=is_keyed)
    return encode(source).lower()
