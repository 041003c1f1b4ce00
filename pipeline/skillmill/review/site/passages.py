"""Numbered lines of a skill's file, with each finding's quotation marked where it stands."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from markupsafe import Markup

from skillmill.core.records import File
from skillmill.review.evidence import Row
from skillmill.review.site.text import visible
from skillmill.rules.safety.credentials import redact
from skillmill.rules.safety.files.bundle import open_bundle

Span = tuple[int, int]

_CONTEXT_LINES = 4
_CONTEXT_CHARS = 300
_LONGEST_QUOTATION = 1_000


class Line(NamedTuple):
    number: int
    html: Markup
    risk: str | None
    """Of the finding that marks it."""


class Mark(NamedTuple):
    start: int
    end: int
    risk: str


class Part:
    """A file's text as the scan read it, or that of an archive's member or a notebook's cells."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        """Empty for the file itself."""
        self.text = redact(text).removesuffix("\n")
        self.lines = self.text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    def find(self, finding: Row) -> Mark:
        """Place the quotation. If hidden text was spelled out in it, its whole line stands in."""
        at = min(finding["line"] or 1, len(self.lines)) - 1
        start, end = self._starts[at], self._starts[at + 1] - 1
        words = (finding["quotation"] or "").removeprefix(f"{self.name}: ")[:_LONGEST_QUOTATION]
        quoted = re.compile(r"\s+".join(map(re.escape, words.split()))).search(self.text, start)
        if quoted and quoted[0] and (quoted.start() <= end or not finding["line"]):
            start, end = quoted.span()
        return Mark(start, end, finding["risk"] or "caution")

    def line_of(self, offset: int) -> int:
        return bisect(self._starts, offset) - 1

    def around(self, mark: Mark) -> list[Line]:
        """Return the marked lines and a few on either side, with any long one cut short."""
        first, last = self.line_of(mark.start), self.line_of(mark.end)
        wanted = range(len(self.lines))[max(0, first - _CONTEXT_LINES) : last + _CONTEXT_LINES + 1]
        return [self.line(at, [mark], _CONTEXT_CHARS) for at in wanted]

    def line(self, at: int, marks: Sequence[Mark], reach: int | None = None) -> Line:
        start, end = self._starts[at], self._starts[at + 1] - 1
        here = [mark for mark in marks if mark.start <= end and mark.end >= start]
        centre = max(start, here[0].start) if here else start
        left = max(start, centre - reach) if reach else start
        right = min(end, centre + 2 * reach) if reach else end
        html = marked(self.text[left:right], [(a - left, b - left) for a, b, _ in here])
        html = "… " * (left > start) + html + " …" * (right < end)
        return Line(at + 1, html, here[0].risk if here else None)


def parts(file: File, data: bytes) -> list[Part]:
    """A binary file has none."""
    texts = open_bundle([(file, data)]).texts
    return [Part(text.name.removeprefix(file.path)[1:], text.text) for text in texts]


def part_of(finding: Row, among: Sequence[Part]) -> Part | None:
    """A quotation from a member of an archive begins with the member's name."""
    quotation = finding["quotation"] or ""
    named = (part for part in among if part.name and quotation.startswith(f"{part.name}: "))
    return next(named, next((part for part in among if not part.name), None))


def marked(text: str, spans: Iterable[Span]) -> Markup:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if end > (start := max(start, position)) and text[start:end]:
            pieces.append(visible(text[position:start]))
            pieces.append(Markup("<mark>%s</mark>") % visible(text[start:end]))
            position = end
    return Markup().join([*pieces, visible(text[position:])])
