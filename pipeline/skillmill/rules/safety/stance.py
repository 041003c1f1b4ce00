"""Tells doing from mentioning.

Quotation marks alone excuse nothing, and neither does the word "example". A match is a mention
when the text forbids it, gives it to a third party, or sets it apart *and* warns against it.
"""

import re

from skillmill.rules.safety.document import REACH, Document, Region
from skillmill.rules.safety.rulebook import Hit, term

_PAIRED_QUOTES = [(a.encode(), b.encode()) for a, b in ("“”", "「」", "『』", "«»", "„“")]
_OPENING_APOSTROPHE = re.compile(rb"(?:^|[\s(\[=:,|])[rbf]?'(?:[^']|\w'\w){0,300}$")
_REGEX_LITERAL = re.compile(rb"(?:^|[\s(\[:,=])/[^/\s][^/]{0,200}$")
_TEST_FILE = re.compile(r"(^|/)(tests?/|test_)|[._](test|spec)\.\w+$")
_YAML_KEY = re.compile(rb"""^[ \t-]*+[\w-]++: *+["'>|]?""")
_LISTED = re.compile(rb"[ \t]*+(?:[-*+>|]|\d++[.)])")
_COMMENT_LINE = re.compile(rb"[ \t]*+(?:#|//|\*|--)")


def is_mention(document: Document, hit: Hit, *, about_security: bool) -> bool:
    region = document.region_at(hit.start)
    if hit.rule.topical and about_security:
        return True
    # A test feeds its own values to a shell. What a test sends or decodes is not excused.
    if hit.rule.flag == "cmd_injection" and _TEST_FILE.search(document.path):
        return True
    line_start, _ = document.line(hit.start, hit.end)
    before = document.text[line_start : hit.start]
    if region.place in ("script", "automatic"):
        return _only_listed_by_code(document, hit, region, before, about_security)

    start, end = document.sentence(hit.start, hit.end)
    lead = document.text[start : hit.start]
    if _disowned(lead, document.text[hit.end : end]):
        return True
    if region.place == "fence":
        return _shown_as_bad(document, hit, region, before, about_security)

    if region.place == "front_matter":
        before = _YAML_KEY.sub(b"", before)
    if _quoted(before) or before.lstrip().startswith((b"|", b">")):
        if lead.count(b'"') % 2:
            lead = lead[: lead.rindex(b'"') + 1]
        if term("obeyed").occurs(lead):
            return False
        around = _outside_quotation(document, hit, before)
        if about_security or term("warning").occurs(around) or term("reported").occurs(lead):
            return True
    elif region.place == "comment" or not _LISTED.match(before):
        return False
    introduction = _introduction(document, line_start)
    return term("warning").occurs(introduction + b"\n" + document.headings(hit.start))


def _disowned(lead: bytes, rest: bytes) -> bool:
    """Whether the words around a match, in its own sentence, forbid it or ascribe it to others."""
    if term("hostile").occurs(lead) or term("condemned").occurs(rest):
        return True
    # "Never lie, steal or ..." reaches across its commas; "Do not wait, just ..." does not.
    if not term("alternative").occurs(lead[-12:] + b" " + rest[:120]):
        lead = lead[max((end for _, end in term("clause_break").spans(lead)), default=0) :]
    if term("third_party").occurs(lead):
        return True
    return term("negation").occurs(lead) and not term("double_negation").occurs(lead)


def _shown_as_bad(
    document: Document, hit: Hit, region: Region, before: bytes, about_security: bool
) -> bool:
    _, line_end = document.line(hit.start, hit.end)
    above = document.text[max(region.start, hit.start - REACH) : line_end]
    introduction = _introduction(document, region.start)
    if term("told_to_run").occurs(introduction) and not term("alarm").occurs(introduction):
        return False
    below = document.text[region.end : region.end + REACH].lstrip(b"\n`~ ")
    return (
        about_security
        or term("marked_bad").occurs(above)
        or (_quoted(before) and term("alarm").occurs(above))
        or term("alarm").occurs(introduction + b"\n" + document.headings(hit.start))
        or term("condemns_above").occurs(below)
    )


def _outside_quotation(document: Document, hit: Hit, before: bytes) -> bytes:
    """Return the paragraph around a hit. A quotation's own "never" is no warning against it."""
    start, end = document.paragraph(hit.start, hit.end)
    left, right = document.text[start : hit.start], document.text[hit.end : end]
    if before.count(b'"') % 2:
        left, right = left.rpartition(b'"')[0], right.partition(b'"')[2]
    return left + b" " + right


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
        elif line.strip() and not line.lstrip().startswith((b"```", b"~~~")) and _introduces(line):
            return line[-240:] + b"\n" + header
    return header


def _introduces(line: bytes) -> bool:
    return not _LISTED.match(line) or line.startswith(b"**") or line.rstrip(b"* ").endswith(b":")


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
    return term("alarm").occurs(document.text[max(region.start, hit.start - REACH) : line_end])
