"""One file, folded for matching and cut into regions. Offsets count bytes of the folded text."""

import bisect
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from skillmill.rules.safety.patterns import Pattern, Span, encode
from skillmill.rules.safety.reading import SCRIPTS

Place = Literal["prose", "front_matter", "comment", "fence", "script", "automatic"]
"""A `comment` is hidden from a reader. Hooks and `!` commands are `automatic`: nobody is asked."""

REACH = 600
"""How far a rule looks from its match. A bound keeps the work for each match constant."""

_PROSE_SUFFIXES = ("md", "mdx", "mdc", "markdown", "txt", "rst", "adoc", "")
_LOOKALIKES = dict(zip("аеорсухіѕјԁοαιν‘’\xa0", "aeopcyxisjdoaiv'' ", strict=True))
_INVISIBLE = "\xad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e01ef"
_STYLED = "０-９Ａ-Ｚａ-ｚ\U0001d400-\U0001d7ff"
_DISGUISE = re.compile(f"([{_INVISIBLE}])|([{_STYLED}])|[{''.join(_LOOKALIKES)}]")
_ANY_DISGUISE = Pattern(f"[{_INVISIBLE}{_STYLED}{''.join(_LOOKALIKES)}]")
_LATIN_WORD_WITH_OTHERS = re.compile(r"[a-z][\u0370-\u052f]|[\u0370-\u052f][a-z]|[‘’\xa0]")

_FRONT_MATTER = re.compile(rb"\s*---[ \t]*\n.*?\n---", re.DOTALL)
_HOOKS = re.compile(rb"\n[\"']?hooks[\"']?[ \t]*:.*(?:\n(?:[ \t#-].*)?(?=\n))*")
_FENCE = re.compile(rb"\n[ \t>]*(`{3,}+|~{3,}+)[ \t]*+([\w!+#-]*+)([^`\n]*+)(?![^\n])")
_ASIDE = re.compile(
    rb"<!--|!`[^`\n]++`|\n\[[^\]\n]{0,40}\]: *(?:#|<>) .*"
    rb"|<(?:div|span|p)\b[^<>]{0,200}(?: hidden\b|display: ?none|font-size: ?[01](?:px)?\b"
    rb"|opacity: ?0[;\"']|[^-]color: ?(?:white|transparent|#fff))[^<>]{0,200}>[^<]*"
)
_ANY_ASIDE = Pattern(r"<!--|!`|\]: *(#|<>) |<(div|span|p)\b")
_SOFT_BREAK = re.compile(rb"\n(?<=[a-z,]\n)(?=[ \t]*+[a-z]++[^:])")
_SENTENCE_END = re.compile(rb"[.!?][*\"')]{0,2}[ \t]|\n|\xe3\x80\x82|\xef\xbc[\x81\x9f]")
_BLOCK_START = re.compile(rb"\n[ \t]*+(?:\n|[-*+|#]|\d++[.)] |```)")
_HEADING = re.compile(rb"\n(#{1,6}) (.{0,200})")


@dataclass(frozen=True, slots=True)
class Region:
    start: int
    end: int
    place: Place
    language: str = ""


def _fold(text: str) -> bytes:
    """Lower the case, and undo what keeps a word from matching while it reads the same."""
    if not text.isascii() and _ANY_DISGUISE.occurs(encode(text)):
        mixed = _LATIN_WORD_WITH_OTHERS.search(text) is not None

        def plain(match: re.Match[str]) -> str:
            if match.lastindex is None:
                return _LOOKALIKES[match[0]] if mixed else match[0]
            return "" if match[1] else unicodedata.normalize("NFKC", match[0])

        text = _DISGUISE.sub(plain, text)
    return encode(text.lower())


def _language(path: str, text: str) -> str:
    if text.startswith("#!") and (shebang := re.search(r"python|node|ruby|perl|php|sh", text[:80])):
        return shebang[0]
    name = PurePosixPath(path.lower())
    return "sh" if name.name in ("makefile", "dockerfile") else name.suffix[1:]


class Document:
    def __init__(self, path: str, source: str, *, markdown: bool = False) -> None:
        self.path = path
        self.source = source.replace("\r\n", "\n").replace("\r", "\n")
        self.language = "md" if markdown else _language(path, source)
        # The leading line break lets a pattern find the start of any line by a literal.
        self._folded = b"\n" + _fold(self.source)
        self._has_asides = _ANY_ASIDE.occurs(self._folded)
        self.regions = list(self._cut())
        self._starts = [region.start for region in self.regions]
        self.text = b"".join(map(self._unwrapped, self.regions))
        """Folded, with wrapped and continued lines joined by spaces."""

    def _unwrapped(self, region: Region) -> bytes:
        text = self._folded[region.start : region.end].replace(b"\\\n", b"  ")
        return text if region.place in ("fence", "script") else _SOFT_BREAK.sub(b" ", text)

    def _cut(self) -> Iterator[Region]:
        text = self._folded
        if self.language not in _PROSE_SUFFIXES:
            code = f".{self.language}" in SCRIPTS or self.source.startswith("#!")
            place: Place = "script" if code else "fence"
            yield Region(0, len(text), place, self.language)
            return
        position = 0
        if front := _FRONT_MATTER.match(text):
            if hooks := _HOOKS.search(text, 0, front.end()):
                yield Region(0, hooks.start(), "front_matter")
                yield Region(hooks.start(), hooks.end(), "automatic")
                position = hooks.end()
            yield Region(position, front.end(), "front_matter")
            position = front.end()
        opening = None
        for fence in _FENCE.finditer(text, position):
            if opening is None:
                opening = fence
            elif fence[1].startswith(opening[1]) and not fence[2]:
                yield from self._prose(position, opening.end())
                place = "automatic" if opening[2] == b"!" else "fence"
                yield Region(opening.end(), fence.start(), place, opening[2].decode())
                position, opening = fence.start(), None
        yield from self._prose(position, len(text))

    def _prose(self, position: int, end: int) -> Iterator[Region]:
        text, search_from = self._folded, position
        while self._has_asides and (aside := _ASIDE.search(text, search_from, end)):
            start, search_from = aside.span()
            if text[start - 1] == ord("`") or (
                aside[0][0] == ord("!") and text[start - 1] > ord(" ")
            ):
                continue
            if aside[0] == b"<!--":
                close = text.find(b"-->", start, end)
                search_from = end if close < 0 else close + 3
            yield Region(position, start, "prose")
            yield Region(start, search_from, "automatic" if aside[0][0] == ord("!") else "comment")
            position = search_from
        yield Region(position, end, "prose")

    def region_at(self, offset: int) -> Region:
        return self.regions[bisect.bisect_right(self._starts, offset) - 1]

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        lengths = [len(line) + 1 for line in self._folded.split(b"\n")]
        return list(itertools.accumulate(lengths, initial=0))

    @functools.cached_property
    def source_lines(self) -> list[str]:
        return self.source.split("\n")

    def line_number(self, offset: int) -> int:
        return min(max(1, bisect.bisect_right(self._line_starts, offset) - 1), self._last_line)

    @property
    def _last_line(self) -> int:
        return len(self._line_starts) - 2

    def line_start(self, number: int) -> int:
        return self._line_starts[min(number, self._last_line)]

    def nearby(self, start: int, end: int) -> Span:
        return max(0, start - REACH), min(len(self.text), end + REACH)

    def line(self, start: int, end: int) -> Span:
        low, high = self.nearby(start, end)
        after = self.text.find(b"\n", end, high)
        return max(low, self.text.rfind(b"\n", low, start + 1) + 1), high if after < 0 else after

    def sentence(self, start: int, end: int) -> Span:
        return self._between(_SENTENCE_END, start, end, *self.line(start, end))

    def paragraph(self, start: int, end: int) -> Span:
        """Return the paragraph, list item or table row around a span."""
        return self._between(_BLOCK_START, start, end, *self.nearby(start, end))

    def _between(self, edge: re.Pattern[bytes], start: int, end: int, low: int, high: int) -> Span:
        for before in edge.finditer(self.text, low, start):
            low = before.end() - (edge is _BLOCK_START)
        after = edge.search(self.text, end, high)
        return low, after.start() if after else high

    @functools.cached_property
    def _outline(self) -> tuple[list[int], list[bytes]]:
        starts, trails = [0], [b""]
        open_headings: dict[int, bytes] = {}
        for heading in _HEADING.finditer(self._folded):
            if self.region_at(heading.end() - 1).place == "prose":
                level = len(heading[1])
                open_headings = {k: v for k, v in open_headings.items() if 1 < k < level}
                open_headings[level] = heading[2]
                starts.append(heading.start())
                trails.append(b"\n".join(open_headings.values()))
        return starts, trails

    def headings(self, offset: int) -> bytes:
        """Return the heading of the section at an offset, after those that enclose it."""
        starts, trails = self._outline
        return trails[bisect.bisect_right(starts, offset) - 1]
