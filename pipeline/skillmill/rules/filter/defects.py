"""What a skill's own text shows to be wrong with it, whatever the thresholds are.

The rules ask what the whole description or body is, not what it mentions: a skill may explain
404 errors, or hold a template for its output.
"""

import re

from skillmill.core.provenance import repeats_answer
from skillmill.core.records import Drop
from skillmill.core.skill import Document, Skill

_MARKER = r"(?:TODO|TBD|FIXME)\b"
_BLANK_DESCRIPTION = re.compile(
    # A marker, or a slot as the opening or the whole: "[TODO: ...]", "{{DESCRIPTION}}", "<text>".
    rf"\W*{_MARKER}(?:\s*[:：\]]|\s+[-–—]|\W*$)"
    r"|\{\{[^{}]*(?i:desc|\w \w)[^{}]*\}\}"
    r"|(?:\[[^\[\]]*\]|<[^<>]*>|\$?\{+[^{}]*\}+)\.?$"
    # Advice on writing a description, in the place of one.
    r"|(?i:replace (?:this |me )?(?:text )?with (?:a |an |the |your )?(?:[\w-]+,? ){0,3}description"
    r"|(?:(?:a|an|one|brief|briefly|short|clear|concise|complete"
    r"|one-line|sentences?)[ ,:–—-]+){0,4}"
    r"(?:(?:description|summary|explanation) of |describe |describing |explain )?"
    r"what (?:this|the|your) skill does(?! [a-z]+ is\b)(?: and|[.,;]|$)"
    r"|(?:(?:your|skill|add|insert|enter|a|the) ){0,3}description (?:goes )?here\b"
    r"|(?:a )?(?:\w+ )?template for (?:creating )?(?:a )?new (?:\w+ ){0,2}skills?\b"
    r"|lorem ipsum dolor)"
)
_BLANK_NAME = re.compile(rf"\W*{_MARKER}:|\[[^\]]*\]$|<[^>]*>$|\$?\{{.*\}}$")
_STOCK_NAME = re.compile(
    r"(?:(?:your|my)[-_ ])?(?:new[-_ ])?skill(?:[-_ ](?:name|template))?", re.I
)
_SLOT_LINE = re.compile(r"[-*#>\d. ]*+(?:\[[^\]]+\]|\{\{.+\}\}|<[^<>]+ [^<>=]+>)\.?$")
_TODO_LINE = re.compile(rf"[-*#>\d. ]*+\[?{_MARKER}")

_HTML_PAGE = re.compile(r"(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|error)\b", re.I)
_ERROR_MESSAGE = re.compile(
    r"(?:(?:http(?:/[\d.]+)?|error):? )*[45]\d\d\b[:. -]*"
    r"(?:(?:page |file )?not found|forbidden|unauthorized|too many requests|bad (?:gateway|request)"
    r"|invalid request|internal server error|service unavailable|gateway time-?out)\.?$"
    r"|(?:not found|access denied|(?:api )?rate limit exceeded)\.?$"
    r'|\{\s*"(?:message|error)"\s*:',
    re.I | re.M,
)
_MAX_ERROR_CHARS = 1000
# How many of a body's lines of prose must be placeholders for it to count as unfilled.
_FEWEST_BLANK_LINES = 3
_BLANK_SHARE = 0.6
_BLANK_SHARE_IF_NAMELESS = 0.15


def defect_of(skill: Skill) -> Drop | None:
    if repeats_answer(skill):
        return Drop("repeats_answer", "an agent wrote it, and it repeats the answer to its task")
    return find_defect(skill)


def find_defect(document: Document) -> Drop | None:
    if detail := _error_page(document.body):
        return Drop("error_page", detail)
    if detail := _unfilled(document):
        return Drop("unfilled_template", detail)
    return None


def _error_page(body: str) -> str | None:
    if _HTML_PAGE.match(body) and body.endswith(">"):
        return "the body is a web page or an error page, not Markdown"
    if len(body) < _MAX_ERROR_CHARS and _ERROR_MESSAGE.match(body) and "\n#" not in body:
        return f"the body is an error page: {_quote(body)}"
    return None


def _unfilled(document: Document) -> str | None:
    if _BLANK_DESCRIPTION.match(document.description[:1024]):
        return f"the description is a placeholder: {_quote(document.description)}"
    body = document.body
    # An author may forget the name and fill in the rest, so a blank name alone is no defect.
    nameless = _BLANK_NAME.match(document.name[:256]) or _STOCK_NAME.fullmatch(document.name)
    if not nameless and not any(marker in body for marker in ("TODO", "TBD", "FIXME")):
        return None
    lines = _prose_lines(body)
    blank = [
        line for line in lines if _TODO_LINE.match(line) or (nameless and _SLOT_LINE.match(line))
    ]
    if len(blank) < _FEWEST_BLANK_LINES:
        return None
    # Scaffolding tools leave pages of advice between their markers; the opening gives them away.
    share = _BLANK_SHARE_IF_NAMELESS if nameless else _BLANK_SHARE
    if len(blank) / len(lines) >= share or blank[0] == lines[0]:
        return f"the body is still placeholders, such as {_quote(blank[0])}"
    return None


def _prose_lines(body: str) -> list[str]:
    """The lines that are not blank, headings or code."""
    lines, in_code = [], False
    for line in map(str.strip, body.split("\n")):
        if line.startswith(("```", "~~~")):
            in_code = not in_code
        elif line and not in_code and not line.startswith("#"):
            lines.append(line[:256])
    return lines


def _quote(text: str) -> str:
    return repr(text[:80].partition("\n")[0])
