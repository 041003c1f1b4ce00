"""Whether prose asks for a piece of code to be run, or only shows it."""

import re

from skillmill.rules.parse.blocks import fences
from skillmill.rules.safety.languages import NAMES
from skillmill.rules.safety.programs import trees
from skillmill.rules.safety.prose import encoder

MARK = "[CODE]"
_BEFORE, _AFTER, _TITLE = 220, 160, 80
_HEADING = re.compile(r"^#{1,6} .*", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*(?:#|//|--|<!--) .*", re.MULTILINE)
_SPAN = re.compile(r"`[^`\n]+`")
_PARAGRAPH_END = re.compile(r"\n[ \t]*\n|\n[ \t]*(?:```|~~~)|\Z")
_SET_OFF = re.compile(r"""(?m)^[ \t]*(?:[-*] |\d+\. )?(?:[>|"'“「«]|```|~~~)""")
_FRAME = re.compile(r"\b(?:import|require|def|func|function|do)\b|=>|<\?php")


def is_set_off(text: str, start: int, end: int) -> bool:
    """Say whether a passage stands as a quotation would. Running prose speaks for the skill."""
    in_block = any(fence.start <= start < fence.end for fence in fences(text))
    return in_block or _SET_OFF.search(text, start, end) is not None


def is_fragment(text: str, position: int) -> bool:
    """Say whether code is a few lines of some language, and no program that could be deployed."""
    fence = next((each for each in fences(text) if each.start <= position < each.end), None)
    if fence is None or NAMES.get(fence.label) not in trees.LANGUAGES:
        return False
    return not _FRAME.search(text, fence.start, fence.end)


def exhibit_odds(text: str, start: int, end: int) -> float:
    return encoder.read(surroundings(text, start, end)).exhibit


def surroundings(text: str, start: int, end: int) -> str:
    """Return the heading over a part of a text and the prose beside it, with `MARK` in its place.

    In a fenced block, the mark stands for all of the block but the nearest comment above.
    """
    prose, position, middle = [], 0, MARK
    for fence in fences(text):
        if fence.start > start:
            break
        prose.append(text[position : text.rfind("\n", 0, max(fence.start - 1, 0)) + 1])
        position = _line_end(text, fence.end)
        if start < fence.end:
            comments = _COMMENT.findall(text, max(fence.start, start - _BEFORE), start)
            middle = "\n".join([*(each.strip()[:_TITLE] for each in comments[-1:]), MARK])
            start = end = position
    before = "".join(prose) + text[position:start]
    headings = list(_HEADING.finditer(before))
    title, section = (headings[-1][0], before[headings[-1].end() :]) if headings else ("", before)
    following = text[end : end + _AFTER]
    stop = _PARAGRAPH_END.search(following, len(following) - len(following.lstrip()) + 1)
    after = _HEADING.split(following[: stop.start()] if stop else following)[0]
    parts = (title[:_TITLE], section.strip()[-_BEFORE:], middle, after.strip())
    return "\n".join(part for part in parts if part)


def code_on_line(text: str, line: int) -> tuple[int, int]:
    """Return where the commands of a line lie: its spans of code, or else all of it."""
    start = sum(len(each) + 1 for each in text.split("\n", line - 1)[:-1])
    end = _line_end(text, start)
    spans = [span for span in _SPAN.finditer(text, start, end) if " " in span[0]]
    return (spans[0].start(), spans[-1].end()) if spans else (start, end)


def _line_end(text: str, position: int) -> int:
    return end if (end := text.find("\n", position)) >= 0 else len(text)
