"""Cuts a README or a skill's body into the passages that may speak of its licence."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

import re2

from skillmill.core.text import unix_line_ends
from skillmill.rules.license import bans, wording
from skillmill.rules.license.claims import may_hold_claim

_LICENSE = (
    r"licen[cs](?:e[ds]?|ing|ias?)|licenças?|licenza|lizenz(?:en|ierung)?|лицензия|ライセンス|라이[선센]스"
    r"|(?:开源|開源|使用|授[权權])?(?:[许許]可[证證]?|授[权權])(?:[协協][议議])?|(?:开源|開源|使用)[协協][议議]"
)
_TERMS = (
    r"copyright|legal|terms(?: of use)?|usage (?:terms|rights|restrictions)|nutzungsbedingungen"
    r"|版[权權]|使用[条條]款|著作権|利用(?:規約|条件)|저작권"
)
# A title may go on to a second subject, but "License checker" is about something else.
_TITLE = re.compile(
    rf"(?:(?:\w+,? ){{1,2}}(?:and|y|e|et|und|&|/) |\w{{2,4}}[与與和及と・/]|(?:project|skills?|the"
    rf"|mit|open.source|content) |[项項]目)?(?:(?P<license>{_LICENSE})|{_TERMS})"
    r"(?: (?:information|info|notices?|terms|notes?|agreement)"
    r"|[声聲]明|[说說]明|信息|[条條]款|について|情報)?"
    r"(?:(?: (?:and|y|e|et|und|및) | ?[&/,(|与與和及と・] ?)[\w ,&)]{1,30})?(?:: *(?P<rest>.*))?",
    re.I,
)
_LABEL = re.compile(rf"\W*(?:{_LICENSE}) ?: *(?=\S)", re.I)
_CUE = re2.compile(
    r"(?im)^[^a-z\n]*(?:<[^>\n]*>|:\w+:|[^a-z\n])*(?:[a-z,.-]+[ &/]+){0,3}"
    rf"(?:{_LICENSE}|{_TERMS})"
    r"(?:[^a-z\n]*$|[^a-z\n]*[:&/(<]|,| (?:and|y|e|et|und|info|not|terms|agr))"
    r"|^\W*(?:copyright|©|\(c\)|版[权權]所有).{0,12}\d{4}|licen[cs]ed\s+under|(?:[采採]用|遵循|は)\W*(?:cc|[al]?gpl)".encode()
)
_FRONT_MATTER = re.compile(r"\A\s*---\n.*?\n---[ \t]*$", re.S | re.M)
_FENCE = re.compile(r"[\s>]*(`{3,}(?!.*`)|~{3,})(.*)")
_HEADING = re.compile(r" {0,3}(#{1,6})(?!#) ?(.+)|\s*<h([1-6])\b[^>]*>(.+)", re.I)
_BOLD_LINE = re.compile(r"\*\*[^*]{1,40}\*\*:?\s*")
_RULE = re.compile(r" {0,3}([-=*_~])\1{2,}\s*")
_ITEM = re.compile(r"[\s>]*(?:[-*+•] |\d+[.)] |\|)")
_BLOCK_END = re.compile(r"\n(?=\n|[ \t]*(?:[-*+] |\|)|#{1,6} \S)")
_LINK = re.compile(r"!?\[([^\[\]]{0,200})\](?:\(([^()\s]{0,300})[^()]{0,100}\)|\[[^\[\]]{0,50}\])")
_MARKUP = re.compile(
    r"</?[a-z][^<>:]{0,12}(?: [^<>]{0,300})?>|<!--|-->|\[![A-Z]+\]|\*+|\b__?|__?\b"
)
_LONGEST = 4000
"""A longer paragraph is read in parts, since some patterns take more than linear time."""


@dataclass(frozen=True, slots=True)
class Passage:
    """A paragraph, a list item or a table's row, as plain text."""

    text: str
    lead: str
    """What introduces it: the headings around it, and for an item the line above the list."""
    item: bool
    section: str | None
    """`license` under a heading such as "License", `terms` under "Copyright" and the like."""
    apart: bool = False
    """It stands under the page's title or after a rule, and so under no subject's heading."""


def passages(text: str) -> Iterator[Passage]:
    """Yield the licence sections whole, and elsewhere only passages with a telling word."""
    text = _FRONT_MATTER.sub("", unix_line_ends(text), count=1)
    # Most documents have neither, and what a whole one lacks need not be sought in each block.
    cued, banning = _has_cue(text), bans.may_ban(_BLOCK_END.sub(".", text))
    if not cued and not banning:
        return

    def tells(block: str) -> bool:
        return (cued and _has_cue(block)) or (banning and _has_ban(block))

    section, depth, heading, lead = None, 0, "", ""
    parents: dict[int, str] = {}
    apart = True
    for level, block in _blocks(text):
        if level:
            apart = level == 1 and not parents
            parents = {at: title for at, title in parents.items() if 1 < at < level}
            title = _TITLE.fullmatch(_title(block)) if cued and _has_cue(block) else None
            if title and not (section and level > depth):
                section, depth = "license" if title["license"] else "terms", level
                heading, lead = " ".join(parents.values()), ""
                if title["rest"] or title[0].lower().startswith("mit "):
                    yield Passage(title["rest"] or title[0], heading, False, section)
                continue
            section = section if level > depth else None
            parents[level], heading, lead = block[:200], block[:200], ""
            if not section and tells(block):
                yield Passage(_plain(block[:_LONGEST]), "", False, None)
        elif not block:
            section, apart = None, True
        else:
            item = _ITEM.match(block)
            if section or tells(block):
                for start in range(item.end() if item else 0, len(block), _LONGEST):
                    words = _plain(block[start : start + _LONGEST])
                    above = f"{heading} {lead if item else ''}"
                    yield Passage(words, above, bool(item), section, apart)
            if not item:
                lead = block[-200:] if block.rstrip("* ").endswith((":", "：")) else ""


def after_label(text: str) -> str | None:
    """Return what follows "License:" at the start of a passage."""
    label = _LABEL.match(text)
    return text[label.end() :] if label else None


def unfenced(text: str) -> Iterator[str]:
    """Yield the lines of Markdown, with a blank one for each line of a code block."""
    fences: list[str] = []
    for line in text.split("\n"):
        fence = _FENCE.match(line) if "```" in line or "~~~" in line else None
        if fence and fences and not fence[2].strip() and fence[1].startswith(fences[-1]):
            fences.pop()
        elif fence and (not fences or (fence[2].strip() and fence[1] == fences[-1])):
            # Authors nest examples in a template without making its fence longer.
            fences.append(fence[1])
        yield "" if fence or fences else line


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    """Yield headings with their level, and other blocks at level 0. A rule is an empty block."""
    lines: list[str] = []
    for line in (*unfenced(text), ""):
        # Most lines are plain prose or blank, and need none of the patterns.
        if line[:1].isalpha():
            lines.append(line.strip())
            continue
        if not line and not lines:
            continue
        heading, rule = _HEADING.match(line), _RULE.fullmatch(line)
        bold = not lines and _BOLD_LINE.fullmatch(line) and _TITLE.fullmatch(_title(line))
        if rule and len(lines) == 1 and len(lines[0]) < 40 and _TITLE.fullmatch(_title(lines[0])):
            yield 2, lines.pop()
            continue
        ends = heading or rule or bold or not line.strip(" \t>")
        if lines and (ends or _ITEM.match(line) or line.startswith("**")):
            yield 0, " ".join(lines)
            lines = []
        if heading:
            yield len(heading[1] or "") or int(heading[3]), heading[2] or heading[4]
        elif rule or bold:
            yield (0, "") if rule else (6, line)
        elif not ends:
            lines.append(line.strip().lstrip("> "))


def _has_cue(text: str) -> bool:
    data = text.encode(errors="replace")
    return _CUE.search(data) is not None or may_hold_claim(data)


def _has_ban(block: str) -> bool:
    return bans.may_ban(block) and any(
        map(bans.ban_in, wording.sentences(_plain(block[:_LONGEST])))
    )


def _title(heading: str) -> str:
    words = _plain(re.sub(r":\w+:", "", heading[:300]))
    return re.sub(r"^[\W\d]*(?:[一二三四五六七八九十]+、)?", "", words).rstrip("#: ")


def _plain(markdown: str) -> str:
    text = _LINK.sub(_link, wording.plain(html.unescape(markdown)))
    return " ".join(_MARKUP.sub("", text).strip("| ").replace("|", " : ").split())


def _link(link: re.Match[str]) -> str:
    """Keep a target where it says something: a file's name, or a licence's address."""
    words, target = link[1], (link[2] or "").partition("#")[0]
    if not target or link[0].startswith("!"):
        return words
    return f"{words} ({target if ':' in target or target.startswith('.') else './' + target})"
