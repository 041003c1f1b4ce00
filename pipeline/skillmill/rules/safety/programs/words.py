"""One quick pass over a program's text, which says whether parsing it can lead to anything."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from skillmill.rules.safety.deeds import Code
from skillmill.rules.safety.patterns import Pattern, PatternSet, encode, read_rules

T = TypeVar("T")
_SHORT = 3000


@functools.cache
def book() -> dict[str, Any]:
    return read_rules("programs/words")


@functools.cache
def _words() -> PatternSet[str]:
    members = [(pattern(words, "|"), kind) for kind, words in book()["words"].items()]
    return PatternSet(members, size=8)


@functools.cache
def pattern(source: str, joint: str = "") -> Pattern:
    return Pattern(joint.join(source.split()))


def finder(table: Mapping[str, T], default: T) -> Callable[[str], T]:
    """Return a function that gives the value of the first pattern that matches a whole name."""
    names, values = re.compile("|".join(f"({each})" for each in table)), [default, *table.values()]
    return functools.lru_cache(8192)(
        lambda name: values[(match.lastindex or 0) if (match := names.fullmatch(name)) else 0]
    )


def occurs(manner: str, text: str) -> bool:
    return pattern(book()["manners"][manner]).occurs(encode(text))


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
