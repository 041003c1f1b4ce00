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
    kinds = book()["words"].items()
    return PatternSet([(Pattern("|".join(words.split())), kind) for kind, words in kinds])


@functools.cache
def pattern(source: str) -> Pattern:
    return Pattern("".join(source.split()))


def occurs(manner: str, text: bytes) -> bool:
    return pattern(book()["manners"][manner]).occurs(text)


def kinds(code: Code) -> frozenset[str]:
    is_short = code.place != "block" and len(code.source) < _SHORT
    return frozenset([*_words().matching(encode(code.source)), *["short"] * is_short])


@functools.cache
def leads(found: frozenset[str]) -> frozenset[str]:
    """Return those combinations of the kinds that could make a deed."""
    return frozenset(lead for lead in book()["leads"] if found.issuperset(lead.split()))
