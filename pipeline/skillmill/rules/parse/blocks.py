"""The fenced blocks of a Markdown text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"([ \t>]*+)(?:(?:[-*]|\d++\.) ++)?(`{3,}+|~{3,}+)[ \t]*+([^`\n]*+)(?![^\n])")
_LABEL = re.compile(r"[\w!+#-]*")


class Fence(NamedTuple):
    start: int
    end: int
    """Where its content starts and ends."""
    margin: str
    label: str


def fences(text: str) -> Iterator[Fence]:
    """Yield the fenced blocks. Only a fence as long, and bare, closes one."""
    opening = None
    # A search for the marks is several times as fast as trying every line.
    for mark in re.finditer("(?:```|~~~).*" if "~~~" in text else "```.*", text):
        if not (line := _FENCE.match(text, text.rfind("\n", 0, mark.start()) + 1)):
            continue
        if opening is None:
            opening = line
        elif line[2].startswith(opening[2]) and not line[3]:
            yield _fence(opening, line.start())
            opening = None
    if opening:
        yield _fence(opening, len(text))


def _fence(opening: re.Match[str], end: int) -> Fence:
    label = _LABEL.match(opening[3].lower())
    return Fence(min(opening.end() + 1, end), end, opening[1], label[0] if label else "")
