"""Regular expressions that run in linear time, over UTF-8 bytes."""

import functools
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import re2

T = TypeVar("T")

Span = tuple[int, int]

_WINDOW = 16384
_LONGEST_MATCH = 4096


def read_rules(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text("utf-8"))


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _options(memory: int, *, groups: bool = False) -> Any:
    options = re2.Options()
    options.never_capture = not groups
    options.max_mem = memory
    options.log_errors = False
    return options


class Pattern:
    """One RE2 expression, compiled when first used."""

    def __init__(self, source: str, *, groups: bool = False) -> None:
        self.source = source
        self._groups = groups

    @functools.cached_property
    def _regexp(self) -> Any:
        return re2.compile(encode(self.source), _options(4 << 20, groups=self._groups))

    def occurs(self, text: bytes) -> bool:
        return self._regexp.search(text) is not None

    def first(self, text: bytes) -> Span | None:
        match = self._regexp.search(text)
        return match.span() if match else None

    def spans(self, text: bytes, group: int = 0) -> Iterator[Span]:
        return (match.span(group) for match in self.matches(text))

    def matches(self, text: bytes) -> Iterator[Any]:
        """Yield every match. A search may read far past its match, so each sees one window."""
        position = 0
        while position < len(text):
            limit = position + _WINDOW
            match = self._regexp.search(text, position, limit + _LONGEST_MATCH)
            if match is None or match.start() >= limit:
                position = limit
            else:
                yield match
                position = max(match.end(), position + 1)


class PatternSet(Generic[T]):
    """Many expressions, each standing for a value, tried `size` at a pass or else all at once.

    RE2 builds its automaton as it reads, and that of a few expressions has far fewer states.
    """

    def __init__(self, members: Sequence[tuple[Pattern, T]], size: int | None = None) -> None:
        self._passes: list[tuple[Any, list[T]]] = []
        size = size or len(members)
        for start in range(0, len(members), size):
            group, compiled = members[start : start + size], re2.Set.SearchSet(_options(16 << 20))
            for pattern, _ in group:
                compiled.Add(encode(pattern.source))
            compiled.Compile()
            self._passes.append((compiled, [value for _, value in group]))

    def matching(self, text: bytes) -> Iterator[T]:
        """Yield, in their order, the values of the patterns that occur in the text."""
        for compiled, values in self._passes:
            for index in sorted(compiled.Match(text) or ()):
                yield values[index]
