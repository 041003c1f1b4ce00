"""Reads a declaration, such as a `license` field, into an SPDX expression.

A clause declares a licence only if it holds nothing but names, operators and a few stock words.
So "MIT-like" and "not MIT" declare nothing, though both contain a name.
"""

import functools
import re
from dataclasses import dataclass
from typing import Literal

from skillmill.rules.license import catalog, expressions, wording
from skillmill.rules.license.pointers import take_pointers
from skillmill.rules.license.spellings import around, find_names, license_at, take_mentions

MAX_CHARS = 1000

_NO_EVIDENCE = re.compile(
    r"\W*(?:un(?:known|declared|specified)|not (?:declared|specified)|noassertion|n/a|)\W*",
    re.I,
)
_STOCK = re.compile(
    r"th(?:is|e)|an?|is|are|of|in|it|to|for|at|has|under|skills?|project|software|work|plugin"
    r"|repo(?:sitory)?|licen[cs](?:e[ds]?|ia)|licença|lizenz|released|provided|distributed"
    r"|made|available|terms|open|source|spdx|identifier|dual|either|your|option|see|refer|please"
    r"|details|complete|full|text|file|root|more|information|type|name|url|gnu|international"
    r"|these|all|licenses|contents?|published"
    r"|est[eaá]|el|la|proyecto|projeto|bajo|sob|licenciado|ce|projet|sous|distribué|dieses|projekt"
    r"|steht|unter|der|lizenziert|ist|licenza|лицензия"
    r"|(?:本|此|该|[双雙]重?|[项項]目|[仓倉][库庫]|技能|插件|[采採]用|使用|遵循|基[于於]|以|[开開]源|[许許]可[证證]?"
    r"|[协協][议議]|授[权權]|[发發][布佈]|[进進]行|ライセンス|この|プロジェクト|リポジトリ|スキル|は|の(?:下|もと)|で|す"
    r"|公開|提供|配布|され(?:てい)?ます|しています|라이[선센]스|이|프로젝트는|[를을]|따릅니다)+"
)
_OPERATORS = {"and": "AND", "&": "AND", "+": "AND", "or": "OR", "with": "WITH", "(": "(", ")": ")"}
_OPERATORS |= {"或": "OR", "または": "OR", "和": "AND"}
_CLAUSE_END = re.compile(r"[()\[\];。\n]|\.(?:\s|$)|\s[-–—]+\s|,\s*(?=(?i:see|copyright|©))")
# Pages that show a licence and are not the address that SPDX lists for it.
_OWN_ADDRESS = re.compile(
    r"https?://(?:www\.)?(?:(?:choosealicense\.com|opensource\.org)/licenses?/([a-z]+)"
    r"[\w.-]*|(?:\w+\.)?mit-license\.org)/?",
    re.I,
)
_NAMES_ITS_LINK = re.compile(r"\bn[cd]\b|non.?commercial|commons clause|polyform", re.I)
_CREDIT = re.compile(
    r"\b(?:(?:adapted|derived|forked|ported|translated) from|based on|inspired by|original\w*"
    r"|upstream|credits?|authors?|source:|copyright|all rights reserved)|^by |©",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Reading:
    """What a field or a file says, whatever the policy."""

    license: str | None = None
    doubt: str | None = None
    """Why `license` may not be the whole story, or why there is none."""
    restriction: str | None = None
    """A quotation of the words that withhold a right."""
    pointers: tuple[str, ...] = ()
    """Files that it defers to."""
    form: Literal["terms", "copyright", "page"] = "terms"
    """A file may be just a `copyright` line, or read like a `page` that sets no terms itself."""


def is_evidence(field: str) -> bool:
    if len(field) > MAX_CHARS:
        return True
    # Where a licence is asked for, "all rights reserved" is an answer.
    holder = wording.is_bare_copyright(field) and not read_declaration(field).license
    return not _NO_EVIDENCE.fullmatch(field.strip()) and not (
        holder and not take_mentions(field)[0]
    )


def loose_family(text: str) -> str | None:
    """Return the family that a declaration names without saying which member: "BSD", "Apache"."""
    if address := _OWN_ADDRESS.fullmatch(text.strip('" ')):
        return address[1] or "mit"
    words = [w for w in re.findall(r"[^\W_]+", text.lower()) if not _STOCK.fullmatch(w)]
    return words[0] if len(words) == 1 and words[0].isalpha() else None


@functools.lru_cache(maxsize=4096)
def read_declaration(text: str) -> Reading:
    if len(text) > MAX_CHARS:
        return Reading(doubt=f"is longer than {MAX_CHARS:,} characters")
    text = wording.plain(text).strip()
    if (known := catalog.find(text)) and not known.exception:
        return Reading(known.id)
    if listed := license_at(text):
        return Reading(listed)
    pointers, rest = take_pointers(text)
    whole = None if "\n" in rest else declared_by(rest)
    declared, remarks, leads = ([whole], [], True) if whole else _clauses(text)

    mentioned, restriction, doubt = [], None, None
    for remark in remarks:
        names, words = take_mentions(remark)
        mentioned += names if declared else []
        if wording.restricts(words):
            restriction = restriction or wording.quote(remark)
        elif wording.may_restrict(words) or not _CREDIT.search(remark):
            doubt = doubt or f"adds {wording.quote(remark)}"
    if not declared and re.search("all rights reserved", text, re.I) and not pointers:
        restriction = restriction or wording.quote(text)
    if any(map(wording.restricts, wording.URL.findall(text))) and not _NAMES_ITS_LINK.search(rest):
        doubt = doubt or "links to stricter terms"

    license = expressions.all_of([*declared, *mentioned, restriction and catalog.PROPRIETARY])
    if not license and (doubt or not pointers):
        only_url = wording.URL.search(text) and not remarks
        doubt = "is only a URL" if only_url else "names no licence that can be identified"
    elif declared and not leads:
        doubt = doubt or "only mentions a licence"
    return Reading(license, doubt, restriction, pointers)


def _clauses(text: str) -> tuple[list[str], list[str], bool]:
    """Sort clauses into declarations and remarks, and say whether a declaration comes first."""
    declared: list[str] = []
    remarks: list[str] = []
    leads = True
    for clause in _CLAUSE_END.split(re.sub(r"(?i)\(c\)", "©", wording.URL.sub(" ", text))):
        pointers, rest = take_pointers(clause.strip())
        if expression := declared_by(rest):
            declared.append(expression)
        elif _operators(rest) is None and not (pointers and _only_points(rest)):
            remarks.append(clause.strip())
            leads = leads and (bool(declared) or wording.is_copyright(clause.strip()))
    return declared, remarks, leads


def _only_points(rest: str) -> bool:
    """Whether the words beside a file's name, in whatever language, leave it all to the file."""
    names, _ = take_mentions(rest)
    return not (names or wording.restricts(rest) or wording.may_restrict(rest))


def declared_by(clause: str) -> str | None:
    """Return the expression that a clause declares, if it does nothing else."""
    names = list(find_names(clause))
    between = list(map(_operators, around(clause, names)))
    if not names or None in between:
        return None
    written = []
    for operators, name in zip(between, [*names, None], strict=True):
        written += [*(operators or ()), *([name.id] if name else ())]
    # With no operator between two names, as in "MIT/Apache-2.0", both are taken to apply.
    return expressions.canonical(" ".join(written)) or expressions.all_of(n.id for n in names)


def _operators(text: str) -> list[str] | None:
    """Return the operators among stock words, or None if there are other words."""
    words = re.findall(r"[^\W_]+|[()&+❌🚫]", re.sub("and/or", "and", text.lower()))
    if not all(word in _OPERATORS or _STOCK.fullmatch(word) for word in words):
        return None
    return [_OPERATORS[word] for word in words if word in _OPERATORS]
