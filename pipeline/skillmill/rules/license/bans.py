"""Reads a sentence as terms of use, by the parts that its words play, in whatever order.

Terms are made of few kinds of word: the work, a prohibition, a way of passing it on, who may have
it. Talk of other things has the same words, and also names those things. So a sentence is a ban if
its parts add up to one and next to nothing is left over.
"""

import re
from collections.abc import Iterator
from typing import Literal

import re2

from skillmill.rules.license.lexicon import PARTS
from skillmill.rules.license.subjects import THINGS

Ban = Literal["work", "notice", "hint"]
"""It names the `work`; or nothing, as a `notice` does. A `hint` could also be a mere label."""

_SPACELESS = "\u3040-\u30fa\u30fc\u4e00-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W\d_{_SPACELESS}]"
_WORD = (
    "|".join(
        rf"(?P<{part}>(?<!{_LETTER})(?:{spaced})(?!{_LETTER})|{spaceless or '(?!)'})"
        for part, (spaced, spaceless) in PARTS.items()
    )
    + rf"|(?P<other>{_LETTER}+|[{_SPACELESS}])"
)
_OWNER = re.compile(
    r"(?:\b(?:of|to|by|for|within|at)(?: the)?|©[ \d-]*) ((?:[A-Z][a-z][\w&]* ?){1,3})"
)
_CLAUSE_END = re.compile(r";|,? but |^(?:unlike|however)[\w ]*, ")
_PAUSE = re.compile(r"[,、;]| [-–—]+ | and (?=.{0,25}\bbe\b)")
_CONDITION = re.compile(
    r"\b(?:if(?! you (?:want|wish|plan))|when|whether|until|while|before|after|into)\b"
    r"|[?`\"“「]|:$|如果|是否"
)
_ORDER = re.compile(r"\b(?:not|never|don't) (?:publish|post|upload|forward|transfer)\b")
_SPARE_WORDS = 4
_LONGEST = 300


def _any_of(*parts: str) -> str:
    words = "|".join(filter(None, (words for part in parts for words in PARTS[part])))
    # RE2 cannot look ahead, and its letters are those of ASCII.
    return "(?:" + re.sub(r"\(\?!.*?\)|\^", "", words).replace(r"\w", r"\S") + ")"


_WITHHOLDS, _WHAT = _any_of("no", "only", "need"), _any_of("trade", "pass", "few")
_AS_SPACES = bytes.maketrans(b"\n", b" ")
_GAP = r"(?:[^a-z.](?:[^.]*[^a-z.])?)?"
_OPTIONS = re2.Options()
_OPTIONS.max_mem = 64 << 20
_CUE = re2.compile(
    rf"(?i)(?:^|[^a-z])(?:{_any_of('closed')}|{_WITHHOLDS}{_GAP}{_WHAT}|{_WHAT}{_GAP}{_WITHHOLDS})"
    r"(?:$|[^a-z])".encode(),
    _OPTIONS,
)


def may_ban(markdown: str) -> bool:
    """A quick test of whether a sentence has the words for a ban."""
    data = markdown.replace("’", "'").encode(errors="replace")
    return _CUE.search(data.translate(_AS_SPACES, b"*_")) is not None


def ban_in(sentence: str) -> Ban | None:
    if len(sentence) > _LONGEST or not may_ban(sentence):
        return None
    words = _OWNER.sub(_without_name, sentence).lower()
    if _CONDITION.search(words):
        return None
    # A comma may part two clauses, or the words of a list.
    pieces = _PAUSE.split(words)
    return _in_clauses(_CLAUSE_END.split(words)) or _in_clauses(pieces, needs_work=True)


def names_something_else(sentence: str) -> bool:
    words = _OWNER.sub(_without_name, sentence).lower()
    return any(word.lastgroup == "other" for word in _words(words))


def _words(text: str) -> Iterator[re.Match[str]]:
    """The pattern is slow to compile, and most checks of one skill never need it."""
    return re.finditer(_WORD, text)


def _in_clauses(clauses: list[str], *, needs_work: bool = False) -> Ban | None:
    about_work = False
    for clause in clauses:
        parts = [word.lastgroup or "" for word in _words(clause)]
        # A clause goes on from the one before, whether that named the work or something else.
        about_work = about_work or "work" in parts
        if (about_work or not needs_work) and (ban := _ban(parts, about_work, clause)):
            return ban
        if "other" in parts and "work" not in parts[:2]:
            break
    return None


def _without_name(found: re.Match[str]) -> str:
    """Drop the name in "property of Example", unless its words have a part to play."""
    words = list(_words(found[1].lower()))
    kept = [word[0] for word in words if word.lastgroup != "other"]
    if len(kept) == len(words):
        return found[0]
    return f"{found[0].removesuffix(found[1])}{' '.join(kept)} "


def _ban(parts: list[str], about_work: bool, clause: str) -> Ban | None:
    has = set(parts)
    if {"no", "need"} <= has and "only" not in has and parts.index("no") < parts.index("need"):
        return None  # "No permission is needed."
    if parts[:2] == ["work", "need"] and "trade" not in has:
        return None  # "This skill needs permission to post."
    forbids = "no" in has and ("trade" in has or ("pass" in has and has & {"outside", "leave"}))
    is_firm = forbids or ({"need", "leave"} <= has and has & {"trade", "pass"})
    is_closed = "closed" in has and ("no" not in has or "pass" in has)
    is_confined = {"only", "few"} <= has and "trade" not in has
    if "no" in has and "only" in parts[parts.index("no") :]:
        is_confined = False  # "It is not for staff only."
    if "other" in has:
        is_clear = "work" in has and (is_firm or is_confined) and _is_aside(parts)
        return "work" if is_clear and not THINGS.search(clause) else None
    if about_work:
        return "work" if is_firm or is_closed or is_confined or {"no", "pass"} <= has else None
    # "Never publish without approval" is an order to the agent.
    if is_firm and not _ORDER.search(clause):
        return "notice"
    return "hint" if is_closed or is_confined else None


def _is_aside(parts: list[str]) -> bool:
    """Whether the words left over are few, and neither the subject nor what is passed on."""
    if parts.count("other") > _SPARE_WORDS or parts.index("other") < parts.index("work"):
        return False
    telling = [part for part in parts if part != "article"]
    if "no" not in parts and "need" not in parts:
        # In "only for paying Pro members" they say which people; after them, they name a topic.
        last = max(at for at, part in enumerate(parts) if part == "few")
        if "other" in parts[last:] or parts.index("other") < parts.index("only"):
            return False
    first = telling.index("other")
    return telling[first - 1] not in ("work", "trade", "pass") and bool(
        set(telling[:first]) & {"no", "only", "need"}
    )
