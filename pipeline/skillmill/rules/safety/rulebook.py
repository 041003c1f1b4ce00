"""Loads the rules under `rules/`. `rules/terms.toml` explains their notation."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Literal

from skillmill.rules.safety.document import Place
from skillmill.rules.safety.patterns import Pattern, PatternSet, read_rules

PHRASE_FILES = ("injection", "bypass", "exfiltration", "execution", "cautions")


class Label(StrEnum):
    """What is known of a value, where code acts on it. `rules/flows.toml` has further labels."""

    REMOTE = auto()
    FETCHED = auto()
    REQUEST = auto()
    INPUT = auto()
    DOCUMENT = auto()
    FILE = auto()
    PARAMETER = auto()
    SUGGESTIVE = auto()
    PRIVATE = auto()
    SETTINGS = auto()
    TOKEN = auto()
    SECRET = auto()
    DECODED = auto()
    BUILT = auto()
    SHADY = auto()
    PLAIN_HTTP = auto()
    INSTALLER = auto()
    LOCAL = auto()
    SANITISER = auto()
    NARROWING = auto()
    VERIFIED = auto()
    SAME_FILE = auto()


Labels = frozenset[str]
NO_LABELS: Labels = frozenset()
UNTRUSTED = frozenset(
    {
        Label.REMOTE,
        Label.FETCHED,
        Label.REQUEST,
        Label.INPUT,
        Label.DOCUMENT,
        Label.FILE,
        Label.PARAMETER,
        Label.SUGGESTIVE,
    }
)
CONFIDENTIAL = frozenset({Label.PRIVATE, Label.SETTINGS})
OF_ADDRESS = frozenset({Label.SHADY, Label.PLAIN_HTTP, Label.INSTALLER, Label.LOCAL})
"""The labels that describe an address, and pass to whatever is fetched from it."""
DOWNLOADED = frozenset({Label.REMOTE, Label.FETCHED})

# A set's automaton grows with the product of its members' sizes, so sets are kept small.
_SET_SIZE = 3
# Most files have neither of these places, and are spared the rules that apply only there.
_RARE_PLACES = frozenset({"comment", "automatic"})
_NOTATION = re.compile(r"\\.|\[(?:\\.|[^\]\\])+\]|\{([a-z_]+)\}| ")


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    safety: int
    flag: str | None = None
    sign_of: str | None = None
    """The flag that this raises together with enough other signs of it nearby."""
    idea: str = ""
    """Signs of one idea count once, with the greatest of their weights."""
    weight: int = 0
    places: frozenset[Place] | None = None
    topical: bool = False
    """Whether a skill about security may do this in the course of its subject."""


@dataclass(frozen=True, slots=True)
class Hit:
    rule: Rule
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Phrase:
    """A rule about wording: `match`, with every one of `also` and without `unless` in scope."""

    rule: Rule
    match: Pattern
    also: tuple[Pattern, ...]
    unless: Pattern | None
    scope: Literal["sentence", "line", "paragraph", "nearby"]
    """The method of `Document` that gives the span around a match."""


@dataclass(frozen=True, slots=True)
class Flow:
    """A rule about data: something with one of `sources` and all of `also` reaches `sink`."""

    rule: Rule
    sink: str
    sources: Labels
    also: Labels
    unless: Labels


@functools.cache
def _terms() -> dict[str, str]:
    files = ("terms", "flows", *PHRASE_FILES)
    return {
        name: text for file in files for name, text in read_rules(file).get("terms", {}).items()
    }


def expand(source: str) -> str:
    """Turn the rules' notation into plain RE2 syntax."""

    def replace(match: re.Match[str]) -> str:
        if match[1]:
            return f"(?:{expand(_terms()[match[1]])})"
        return r"(?:[ \t*]+)" if match[0] == " " else match[0]

    return _NOTATION.sub(replace, "".join(line.lstrip() for line in source.splitlines()))


@functools.cache
def term(name: str) -> Pattern:
    return Pattern(expand(_terms()[name]))


def _rule(entry: dict[str, Any]) -> Rule:
    return Rule(
        entry["id"],
        entry.get("safety", 10),
        entry.get("flag"),
        entry.get("sign_of"),
        entry.get("idea", ""),
        entry.get("weight", 0),
        frozenset(entry["places"]) if "places" in entry else None,
        entry.get("topical", False),
    )


def parse_phrase(entry: dict[str, Any], expand: Callable[[str], str] = expand) -> Phrase:
    return Phrase(
        _rule(entry),
        Pattern(expand(entry["match"])),
        tuple(Pattern(expand(source)) for source in entry.get("also", ())),
        Pattern(expand(entry["unless"])) if "unless" in entry else None,
        entry.get("scope", "sentence"),
    )


@functools.cache
def _entries() -> list[dict[str, Any]]:
    return [entry for file in PHRASE_FILES for entry in read_rules(file)["rule"]]


@functools.cache
def supports(flag: str) -> list[Phrase]:
    """Return the rules that count for or against a flag when they match beside a sign of it."""
    return [parse_phrase(entry) for entry in _entries() if entry.get("supports") == flag]


@functools.cache
def _phrases(*, rare: bool) -> PatternSet[Phrase]:
    phrases = [
        parse_phrase(entry)
        for entry in _entries()
        if "supports" not in entry and _RARE_PLACES.issuperset(entry.get("places", ["any"])) == rare
    ]
    return PatternSet([(phrase.match, phrase) for phrase in phrases], _SET_SIZE)


def phrases_in(text: bytes, places: Iterable[Place]) -> Iterator[Phrase]:
    """Yield the rules whose `match` occurs somewhere in the text."""
    yield from _phrases(rare=False).matching(text)
    if not _RARE_PLACES.isdisjoint(places):
        yield from _phrases(rare=True).matching(text)


class Labeller:
    """Says which of several named patterns occur in a text."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.patterns = {name: Pattern(expand(source)) for name, source in sources.items()}
        self._set = PatternSet([(pattern, name) for name, pattern in self.patterns.items()])

    def __call__(self, text: bytes) -> Labels:
        return frozenset(self._set.matching(text))


@functools.cache
def labeller(table: str) -> Labeller:
    """Load one table of patterns from `rules/flows.toml`."""
    return Labeller(read_rules("flows")[table])


@functools.cache
def _flows() -> list[Flow]:
    return [
        Flow(
            _rule(entry),
            entry["sink"],
            frozenset(entry["sources"]),
            frozenset(entry.get("also", ())),
            frozenset(entry.get("unless", ())),
        )
        for entry in read_rules("flows")["rule"]
    ]


def flow_rule(sink: str, labels: Labels, place: Place) -> Rule | None:
    """Return the first rule that objects to data with these labels reaching this sink."""
    for flow in _flows():
        if (
            flow.sink == sink
            and flow.sources & labels
            and flow.also <= labels
            and not flow.unless & labels
            and (flow.rule.places is None or place in flow.rule.places)
        ):
            return flow.rule
    return None
