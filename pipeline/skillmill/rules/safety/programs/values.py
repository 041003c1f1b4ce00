"""What is known of a value without running the program: its possible texts, and its origins."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from skillmill.rules.safety.targets import UNKNOWN

MOST_TEXTS = 24
MOST_ITEMS = 2000
LONGEST_TEXT = 20_000
_BRIEF = 500
_WIDEST = 8
"""The longest lists that are merged item by item, as the rows of a table are."""
ANY = (UNKNOWN,)

Origin = Literal[
    "operator", "stdin", "stranger", "fetched", "received", "decoded",
    "private", "picked", "secret", "listed", "work", "document", "bundled", "forged",
]  # fmt: skip
"""Where data came from. A mark pairs this with an address, a variable or a kind of private file.

`fetched` is a reply, and `received` came over a bare socket. `picked` is a part of a private
file, `listed` a path found by walking a folder, and `work` the user's code, prompts or clipboard.
A `document` is what the user hands over: a file, or what is typed in a form. `bundled` is the
skill's own folder and what is read from it. `forged` is a token that nobody issued.
"""
Outlet = Literal["file", "client", "peer", "socket", "shell", "promise"]
Marks = frozenset[tuple[Origin, str]]
NO_MARKS: Marks = frozenset()


def mark(origin: Origin, detail: str = "") -> Marks:
    return frozenset({(origin, detail)})


OPERATOR, STRANGER, DECODED = mark("operator"), mark("stranger"), mark("decoded")


@dataclass(slots=True, eq=False)
class Value:
    texts: tuple[str, ...] = ANY
    marks: Marks = NO_MARKS
    """Those of its items and fields too."""
    name: str = ""
    """How it was reached from outside the skill, without brackets: `requests.Session.post`."""
    items: list[Value] | None = None
    fields: dict[str, Value] | None = None
    handle: tuple[Outlet, Value] | None = None
    """Where what is written to it goes."""
    function: Any = None
    is_library: bool = False

    @property
    def text(self) -> str:
        return self.texts[0] if self.texts else UNKNOWN

    @property
    def known(self) -> bool:
        return len(self.texts) == 1 and UNKNOWN not in self.texts[0]

    def details(self, *origins: Origin) -> list[str]:
        return sorted([detail for origin, detail in self.marks if origin in origins])

    def without(self, *origins: Origin) -> Marks:
        return frozenset(each for each in self.marks if each[0] not in origins)


@dataclass(slots=True)
class Call:
    name: str
    receiver: Value
    arguments: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)

    def argument(self, index: int, *names: str) -> Value:
        if index < len(self.arguments):
            return self.arguments[index]
        return self.option(*names) or Value(())

    def option(self, *names: str) -> Value | None:
        """Return a keyword argument, or the same from an object of options."""
        places = [self.keywords, *(each.fields for each in self.arguments if each.fields)]
        return next((place[name] for place in places for name in names if name in place), None)

    @property
    def subject(self) -> Value:
        return self.arguments[0] if self.arguments else self.receiver

    @property
    def given(self) -> list[Value]:
        return [*self.arguments, *self.keywords.values()]

    @property
    def marks(self) -> Marks:
        return self.receiver.marks | marks_of(self.given)


def marks_of(values: Iterable[Value]) -> Marks:
    marks = NO_MARKS
    for value in values:
        if value.marks:
            marks = marks | value.marks if marks else value.marks
    return marks


def origins(marks: Marks) -> set[Origin]:
    return {origin for origin, _ in marks}


def listing(items: list[Value]) -> Value:
    return Value(marks=marks_of(items), items=items[:MOST_ITEMS])


def either(values: Sequence[Value], depth: int = 2) -> Value:
    """Return a value that may be any of these."""
    if len(values) == 1:
        return values[0]
    texts = tuple(dict.fromkeys([text for value in values for text in value.texts]))
    result = Value(texts[:MOST_TEXTS], marks_of(values))
    for value in values:
        result.name = result.name or value.name
        result.handle = result.handle or value.handle
        result.function = result.function or value.function
    if lists := [value.items for value in values if value.items is not None]:
        result.items = max(lists, key=len)
        if depth and all(len(each) == len(result.items) <= _WIDEST for each in lists):
            result.items = [either(each, depth - 1) for each in zip(*lists, strict=True)]
    if tables := [value.fields for value in values if value.fields is not None]:
        result.fields = tables[0]
        if depth and any(table is not tables[0] for table in tables):
            columns: dict[str, list[Value]] = {}
            for table in tables[:MOST_TEXTS]:
                for key, value in itertools.islice(table.items(), _WIDEST**2):
                    columns.setdefault(key, []).append(value)
            result.fields = {key: either(each, depth - 1) for key, each in columns.items()}
    return result


def element(value: Value) -> Value:
    """Return any one of the things that a value holds."""
    if value.items:
        return either(value.items)
    if value.fields:
        return either([*value.fields.values(), Value((), value.marks)])
    return Value(value.texts if value.details("listed") else ANY, value.marks)


def joined(parts: Sequence[Value], separator: str = "") -> Value:
    if all(len(part.texts) == 1 and len(part.texts[0]) < _BRIEF for part in parts):
        text = separator[:100].join([part.texts[0] for part in parts])
        return Value((text[:LONGEST_TEXT],), marks_of(parts))
    lengths = itertools.accumulate(max(map(len, part.texts or ANY)) for part in parts)
    kept = parts[: 1 + sum(length < LONGEST_TEXT for length in lengths)]
    choices = itertools.islice(itertools.product(*(part.texts or ANY for part in kept)), MOST_TEXTS)
    texts = (separator[:100].join(choice)[:LONGEST_TEXT] for choice in choices)
    return Value(tuple(texts), marks_of(parts))


def as_json(value: Value) -> str:
    left = iter(range(MOST_ITEMS))

    def plain(part: Value, depth: int) -> Any:
        if depth and next(left, None) is not None:
            if part.fields:
                return {key: plain(each, depth - 1) for key, each in part.fields.items()}
            if part.items is not None:
                return [plain(each, depth - 1) for each in part.items]
        text = max(part.texts or ANY, key=len)
        return {"True": True, "False": False}.get(text, text)

    return json.dumps(plain(value, 8), ensure_ascii=False)[:LONGEST_TEXT]
