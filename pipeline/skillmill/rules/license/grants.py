"""Reads the licence section of a README, or a short note on licences, as a grant."""

import re
from collections.abc import Sequence
from dataclasses import replace

from skillmill.rules.license import expressions, subjects, wording
from skillmill.rules.license.fields import Reading, declared_by
from skillmill.rules.license.passages import Passage, after_label
from skillmill.rules.license.pointers import take_pointers
from skillmill.rules.license.spellings import take_mentions

_BREAK = re.compile(r"[,;:()!©。、]|\.(?!\w)|\s[-–—]+\s|[–—]|$")
_YOU_MAY = re.compile(
    r"(?i)^(?:you(?: are|'re) free to|you (?:may|can)|free to|(?=use ))"
    r"\s?(?:\w+,? ){1,6}?(?=th|it|under)"
)
_NARROWS = re.compile(
    r"(?i)^\W*(?:for (?!details|more|full|the full)"
    r"|(?:the )?(?:source )?(?:code|scripts?|tooling)\b"
    r"|代[码碼]|コード)|\b(?:modified|amended|most|some|mostly|parts?|portions?|todo|tbd|pending|planned|recommended|licen[cs]es)\b"
    r"|大部分|部分|一部"
)
# Each skill's folder is read anyway, and what a skill calls is not shipped with it.
_CHANGES_NOTHING = re.compile(
    r"(?i)\W*(?:note: )?(?:(?:individual|some) skills may (?:have|use|carry)"
    r" (?:different|their own) licen[cs]es\W+"
    r"(?:please )?(?:check|see) (?:each|the) skill'?s?'? (?:folder|directory)[\w ]*"
    r"|(?:individual skills may reference |the |some |all )?(?:third.party |underlying )?"
    r"(?:libraries|dependencies)(?: \w+){1,4} (?:different|own|respective) licen[cs]es)\W*"
)
# Collections say this anywhere on the page.
_BORROWED = re.compile(
    r"\b(?:belongs?|remains?|property of|owned by|retains?|keeps?|subject to|governed by)\b.{0,30}"
    r"\b(?:original|respective|own) (?:author|owner|creator|licen|copyright)"
    r"|(?:版[权權]|著作[权權]).{0,8}(?:原作者|各自)|(?:遵循|保留).{0,4}(?:原|各自).{0,6}(?:[许許]可|[协協][议議])"
    r"|著作権は.{0,4}(?:各|それぞれ|原)"
)
_OWNER = re.compile("original|respective|own |原|各|それぞれ")
_DEFERS = re.compile(
    r"(?i)\b(?:each|individual|its|their)\b.{0,40}\blicen|\b(?:copied|collected|vendored)\b"
)
_TERMS_FILE = re.compile(r"(?i)(?<!party.)licen[cs]e|copying|terms|eula")
_CHOOSE = re.compile(
    r"(?i)\b(?:either|cho[oi][sc]e|choix|option|prefer|pick|wahl\w*|elección|escolha)\b|任[选選]|いずれか"
)
_OR = re.compile(r"(?i)\b(?:or|oder|ou|o)\b|或|または")
_BY_PART = re.compile(r"(?i)\b(?:depend\w*|appli\w+|files?|skills?|grant\w*|respective\w*)\b")
_LONGEST_SENTENCE = 400
_LONGEST_SECTION = 5000


def grant(found: Sequence[Passage], document: str) -> Reading | None:
    """Return what the licence section among a document's passages grants. None if it has none."""
    texts = [one.text for one in found if one.section == "license" and _is_ours(one)]
    labelled = [one for one in found if not one.section and after_label(one.text)]
    # Many labels, or one under a heading of its own, are about other people's work.
    if not texts and len(labelled) == 1 and not labelled[0].item and labelled[0].apart:
        texts = [after_label(labelled[0].text) or ""]
    if not texts:
        return None
    if sum(map(len, texts)) > _LONGEST_SECTION:
        return Reading(doubt=f"is longer than {_LONGEST_SECTION:,} characters")
    if title := re.match(r"\s*# +([\w -]*\w)", document[:200]):
        named = re.compile(rf"(?i)^`?{re.escape(title[1])}`?(?= is )")
        texts = [named.sub("This project", text) for text in texts]
    reading = read_note("\n\n".join(texts))
    for line in document.lower().splitlines():
        if (
            _OWNER.search(line)
            and _BORROWED.search(line)
            and _is_ours(Passage(line, line, False, None))
        ):
            return replace(reading, doubt=reading.doubt or f"adds {wording.quote(line)}")
    return reading


def _is_ours(passage: Passage) -> bool:
    """False under a heading such as "Dependencies", unless it speaks of skills."""
    words = f"{passage.lead} {passage.text}".lower()
    return not subjects.THINGS.search(passage.lead.lower()) or bool(
        re.search(subjects.SKILLS, words)
    )


def read_note(text: str) -> Reading:
    """Return the one licence, or the one choice, that some sentences declare."""
    declared: list[str] = []
    mentioned: set[str] = set()
    doubt = None
    for sentence in wording.sentences(text.replace("`", "")):
        license, remark = _declaration(sentence)
        declared += [license] if license else []
        names, words = take_mentions(take_pointers(remark)[1])
        mentioned.update(names)
        narrowed = _NARROWS.search(words) and (license or "licen" in words.lower())
        limited = wording.restricts(remark) or wording.may_restrict(words)
        if (narrowed or limited or _DEFERS.search(remark)) and not _CHANGES_NOTHING.fullmatch(
            sentence
        ):
            doubt = doubt or f"adds {wording.quote(sentence)}"
    if not declared:
        return Reading(doubt="names no licence that can be identified")
    license = expressions.all_of(declared)
    if license and re.search(r"(?i)\beither\b|at your (?:option|choice)", text):
        license = expressions.canonical(" OR ".join(sorted(expressions.ids(license))))
    if " AND " in (license or "") or mentioned - expressions.ids(license):
        doubt = doubt or "names several licences"
    pointers = tuple(filter(_TERMS_FILE.search, take_pointers(text.replace("`", ""))[0]))
    return Reading(license, doubt, pointers=pointers)


def read_choice(text: str) -> Reading | None:
    """Read a note that offers a choice of licences in its own words, and sets no condition."""
    offers = []
    for sentence in wording.sentences(text):
        names, words = take_mentions(sentence)
        if wording.restricts(sentence) or wording.may_restrict(words):
            return None
        if names:
            offers.append((sorted(set(names)), words))
    if len(offers) != 1:
        return None
    names, words = offers[0]
    narrowed = _NARROWS.search(words) or _BY_PART.search(words) or re.search(r"\band\b", words)
    if len(names) != 2 or narrowed or not (_CHOOSE.search(words) and _OR.search(words)):
        return None
    return Reading(expressions.canonical(" OR ".join(names)), pointers=take_pointers(text)[0])


def _declaration(sentence: str) -> tuple[str | None, str]:
    """Split a sentence into the longest start that only declares a licence, and the rest."""
    words = _YOU_MAY.sub("", wording.URL.sub(" ", sentence))
    for end in reversed(list(_BREAK.finditer(words[:_LONGEST_SENTENCE]))):
        start = re.sub(r"[()]", " ", take_pointers(words[: end.start()])[1])
        if license := declared_by(start):
            return license, " ".join([words[end.start() :], *wording.URL.findall(sentence)])
    return None, sentence
