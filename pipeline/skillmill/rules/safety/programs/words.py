"""One quick pass over a program's text, which says whether parsing it can lead to anything."""

import functools
from typing import Any

from skillmill.rules.safety.deeds import Code
from skillmill.rules.safety.patterns import Pattern, PatternSet, encode, read_rules

_SHORT = 3000


@functools.cache
def book() -> dict[str, Any]:
    return read_rules("programs/words")


@functools.cache
def _words() -> PatternSet[str]:
    return PatternSet([(pattern(words, "|"), kind) for kind, words in book()["words"].items()])


@functools.cache
def pattern(source: str, joint: str = "") -> Pattern:
    return Pattern(joint.join(source.split()))


def occurs(manner: str, text: bytes) -> bool:
    return pattern(book()["manners"][manner]).occurs(text)


def kinds(code: Code) -> frozenset[str]:
    is_short = code.place != "block" and len(code.source) < _SHORT
    text = encode(code.source)
    found = [*_words().matching(text), *["short"] * is_short]
    for kind in found:
        further = book()["after"].get(kind, {}).items()
        found += [name for name, words in further if pattern(words, "|").occurs(text)]
    return frozenset(found)


@functools.cache
def leads(found: frozenset[str]) -> frozenset[str]:
    """Return those combinations of the kinds that could make a deed."""
    return frozenset(lead for lead in book()["leads"] if found.issuperset(lead.split()))
