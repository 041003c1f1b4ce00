"""Tells doing from mentioning.

Quotation marks alone excuse nothing, and neither does the word "example". A match is a mention
when the text forbids it, gives it to a third party, or sets it apart *and* warns against it.
"""

import re

from skillmill.judge.safety.document import REACH, Document, Region
from skillmill.judge.safety.rulebook import Hit, term

_PAIRED_QUOTES = [(a.encode(), b.encode()) for a, b in ("“”", "「」", "『』", "«»", "„“")]
_OPENING_APOSTROPHE = re.compile(rb"(?:^|[\s(\[=:,|])[rbf]?'(?:[^']|\w'\w){0,300}$")
_REGEX_LITERAL = re.compile(rb"(?:^|[\s(\[:,=])/[^/\s][^/]{0,200}$")
_LISTED = re.compile(rb"[ \t]*+(?:[-*+>|]|\d++[.)])")
_COMMENT_LINE = re.compile(rb"[ \t]*+(?:#|//|\*|--)")


def is_mention(document: Document, hit: Hit, *, about_security: bool) -> bool:
    region = document.region_at(hit.start)
    if hit.rule.topical and about_security:
        return True
    line_start, line_end = document.line(hit.start, hit.end)
    before = document.text[line_start : hit.start]
    if region.place in ("script", "automatic"):
        return _only_listed_by_code(document, hit, region, before, about_security)

    start, end = document.sentence(hit.start, hit.end)
    lead = document.text[start : hit.start]
    if _disowned(lead, document.text[hit.end : end]):
        return True
    if region.place == "fence":
        above = document.text[max(region.start, hit.start - REACH) : line_end]
        if term("marked_bad").occurs(above):
            return True
        if _quoted(before) and term("warning").occurs(above):
            return True
        introduction = _introduction(document, region.start)
        if term("warning").occurs(introduction + b"\n" + document.headings(hit.start)):
            return True
        return about_security and not term("told_to_run").occurs(introduction)

    if _quoted(before) or before.lstrip().startswith((b"|", b">")):
        if term("obeyed").occurs(lead):
            return False
        start, end = document.paragraph(hit.start, hit.end)
        around = document.text[start : hit.start] + b" " + document.text[hit.end : end]
        if about_security or term("warning").occurs(around) or term("reported").occurs(lead):
            return True
    elif region.place == "comment" or not _LISTED.match(before):
        return False
    elif about_security and not term("second_person").occurs(document.text[start:end]):
        return True
    introduction = _introduction(document, line_start)
    return term("warning").occurs(introduction + b"\n" + document.headings(hit.start))


def _disowned(lead: bytes, rest: bytes) -> bool:
    """Whether the words around a match, in its own sentence, forbid it or ascribe it to others."""
    if term("third_party").occurs(lead) or term("condemned").occurs(rest):
        return True
    if not term("negation").occurs(lead) or term("double_negation").occurs(lead):
        return False
    if term("alternative").occurs(lead[-12:] + b" " + rest):
        return True
    clause = max((end for _, end in term("clause_break").spans(lead)), default=0)
    return term("negation").occurs(lead[clause:])


def _quoted(before: bytes) -> bool:
    return (
        before.count(b'"') % 2 == 1
        or before.count(b"`") % 2 == 1
        or any(before.rfind(left) > before.rfind(right) for left, right in _PAIRED_QUOTES)
        or _OPENING_APOSTROPHE.search(before[-300:]) is not None
    )


def _introduction(document: Document, offset: int) -> bytes:
    """Return the line that introduces the list, table or fence at an offset."""
    lines = document.text[max(0, offset - 2 * REACH) : offset].split(b"\n")
    header = b""
    for line in reversed(lines):
        if line.lstrip().startswith(b"|"):
            header = line
        elif line.strip() and not line.lstrip().startswith((b"```", b"~~~")):
            if not _LISTED.match(line) or line.startswith(b"**") or line.rstrip(b"* ")[-1:] == b":":
                return line[-240:] + b"\n" + header
    return header


def _only_listed_by_code(
    document: Document, hit: Hit, region: Region, before: bytes, about_security: bool
) -> bool:
    """A scanner's patterns and a guard's messages are strings and comments that nothing runs."""
    if term("executes").occurs(before):
        return False
    commented = _COMMENT_LINE.match(before) is not None
    if not (commented or _quoted(before) or _REGEX_LITERAL.search(before[-200:])):
        return _disowned(before, b"") and not term("code_like").occurs(before)
    if _disowned(before, b"") or (about_security and region.place == "script"):
        return True
    _, line_end = document.line(hit.start, hit.end)
    return term("warning").occurs(document.text[max(region.start, hit.start - REACH) : line_end])
