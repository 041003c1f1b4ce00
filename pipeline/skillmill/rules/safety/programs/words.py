"""One quick pass over a program's text, which says whether parsing it can lead to anything."""

import functools

from skillmill.rules.safety.deeds import Code
from skillmill.rules.safety.patterns import Pattern, PatternSet, encode, read_rules

_SHORT = 3000


@functools.cache
def _book() -> tuple[PatternSet[str], list[frozenset[str]]]:
    book = read_rules("programs/words")
    patterns = [(Pattern("|".join(words.split())), kind) for kind, words in book["words"].items()]
    return PatternSet(patterns), [frozenset(lead.split()) for lead in book["leads"]]


def kinds(code: Code) -> frozenset[str]:
    is_short = code.place != "block" and len(code.source) < _SHORT
    return frozenset([*_book()[0].matching(encode(code.source)), *["short"] * is_short])


@functools.cache
def leads(found: frozenset[str]) -> frozenset[frozenset[str]]:
    """Return those combinations of the kinds that could make a deed."""
    return frozenset(lead for lead in _book()[1] if lead <= found)
