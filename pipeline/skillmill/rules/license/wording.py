"""What the words around a licence do to it: nothing, something unclear, or take a right away.

ScanCode knows published licences. It has nothing to say about a sentence that an author adds to
one, so that is read here, and whatever sounds like a condition counts against the skill.
"""

import re
import unicodedata

_ACT = (
    r"(?:re-?)?(?:us(?:e|ed|ing|age)|distribut\w+|cop(?:y|ied|ying)|s(?:ell|elling|old|ale)"
    r"|modif\w+|reproduc\w+|shar(?:e|ed|ing)|publish\w*|sublicens\w+|extract|train\w*"
    r"|host\w*|derivatives?|commercial\w*)"
)
_NOTICE = r"(?:copyright|licen[cs]e|attribution|permission)(?: (?:notice|header|text|comment)s?)?"

# Phrases that sound like conditions and ask for nothing that a permissive licence does not. Only
# the phrase is excused, never the sentence that it stands in.
_HARMLESS = re.compile(
    "|".join(
        (
            r"all rights reserved|todos los derechos reservados|保留所有权利",
            r"(?:personal|private|non-?commercial) (?:or|and) commercial",
            r"commercial (?:or|and) (?:personal|private|non-?commercial)",
            r"(?<=you )(?:can|may|are free to) use (?:\w+ ){1,3}(?:for commercial|commercially)",
            r"(?:free to use|use it),? (?:\w+ ){0,2}(?:for|in) commercial",
            r"(?<![不许許])可(?:以|用于)?商[用业業]",
            r"^\W*commercial use(?: is)?(?: allowed| permitted)?\W*$",
            r"without (?:any )?(?:special )?(?:restriction|limitation|permission)s?(?: or fees)?",
            r"not required|no (?:additional |further )?restrictions",
            r"the only requirements? (?:is|are)|(?:requires|needs|makes) no|reserved font names?",
            r"(?:do|does) not (?:replace|change|modify|alter) the (?:grant|licen[cs]e|terms)",
            r"supplement, and do not replace",
            rf"(?:do|must) not remove (?:or \w+ )?(?:the|this) {_NOTICE}",
            r"except (?:when|where) necessary",
            rf"(?:must|shall) (?:include|retain|keep|preserve) (?:the|this) (?:\w+ )?{_NOTICE}",
            r"notices? (?:must|shall) be (?:included|retained|kept|preserved)",
            r"not (?:affiliated|endorsed|legal advice)|no (?:warrant(?:y|ies)|liability)",
            r"(?:in|into|with) (?:both )?(?:\w+ (?:and|or) )?(?:proprietary|closed.source)"
            r" (?:and \w+ )?(?:software|pro\w+)",
            r"商[业業用](?:用途)?[和及与與或、・]非商[业業用]",
            r"(?:do not|don't) (?:hesitate|need to|have to)",
            r"not (?:\w+,? ){1,4}advice|for (?:information|convenience) only",
            r"as needed|(?:根据|根據|按)需要?|[个個]人[和及与與或、]商[业業用]",
            r"(?:no|not) (?:\w+ )?(?:attribution|credit|permission) (?:is )?(?:required|needed)",
            r"(?:is|are) not (?:an? )?official\w*|no strings attached|no fine print|no gotchas",
            r"(?:by contributing,? )?you agree that your contributions",
            r"(?:complete|entire) legal agreement",
            r"(?:including,? )?but not limited to|in no event shall|permission notice",
        )
    )
)

_RESTRICTION = re.compile(
    "|".join(
        (
            r"\bproprietary\b|\bconfidential\b|\beula\b|end.user licen[cs]e|closed.source",
            r"\bnon.?(?:commercial|transferable)|\bcc.(?:by.)?n[cd]\b|source.available",
            r"\b(?:(?:may|must|shall|can|do|should) ?not|can't|don't|never|not (?:for|to)"
            r"|not (?:allowed|permitted|licen[cs]ed)(?: to| for)?)\W+"
            rf"(?:(?:be|ever|otherwise|\w+ly|\w+,|\w+ or)\W+){{0,4}}{_ACT}\b",
            rf"\bno {_ACT}\b",
            rf"\b{_ACT}\b.{{0,80}}\b(?:prohibited|forbidden|not (?:allowed|permitted))",
            r"\b(?:personal|internal|educational|academic|research|evaluation|viewing|private)"
            r" (?:\w+ ){0,2}only\b",
            r"\bonly (?:be used )?for (?:personal|internal|educational|academic|research)",
            r"\bcommercial \w+ (?:\w+ ){0,4}(?:requires?|needs?)\b",
            r"\b(?:without|requires?) (?:\w+ ){0,3}written (?:permission|consent|approval)",
            r"\b(?:additional|added|with) restrictions?\b",
            r"(?:禁止|不得|不可|严禁|嚴禁|请勿|請勿).{0,12}(?:商|分发|散布|转载|轉載|复制|複製|修改|售)",
            r"非商[业業用]|[仅僅][供限]|[专專]有|(?:商用|再配布|転載).{0,8}(?:禁|不可)|비상업|금지",
            r"\bno comercial|\bnão.comercial|\bprohibid[oa]|\bproibid[oa]|\binterdite?\b",
            r"\bverboten|\buntersagt|nicht.?kommerziell|запрещ|некоммерч",
        )
    )
)
_RESTRICTING_URL = re.compile(r"commonsclause|polyformproject|creativecommons\S{0,40}/by-n[cd]")

_CONDITION = re.compile(
    r"\b(?:not?|non|never|neither|nor|nobody|none|cannot|\w+n't|only|solely|exclusive\w*|alone"
    r"|except\w*|exclu[ds]\w+|unless|until|provided that|(?:as|so) long as|must|shall"
    r"|ha(?:ve|s) to|individual licen\w+"
    r"|prohibit\w*|forbid\w*|bann?(?:ed)?|barred|disallow\w*|denied|refrain|unauthori[sz]ed"
    r"|restrict\w*|limit(?:s|ations?|ed to)?|requir\w+|needs?|oblig\w+|subject to|governed"
    r"|agree\w*|on (?:the )?condition|rider|addendum|notwithstanding|supersed\w+|overrid\w+"
    r"|(?:additional|further|extra|special|following|other|separate|different|custom|supplemental)"
    r" (?:terms?|conditions?|clauses?|licen[cs]\w+)|terms of (?:use|service)|acceptable use"
    r"|(?:their|its) (?:own|respective|original) (?:\w+ )?(?:licen[cs]\w+|terms)"
    r"|permission|consent|approval|fees?|pay\w*|paid|purchas\w+|buy|subscri\w+|royalt\w+|revenue"
    r"|expire\w*|revo[kc]\w+|terminat\w+|withdrawn|void|reserve[sd]?|trial|competit\w+|military"
    r"|(?:commer[cs]|comerc|kommer[zs]|komer[cs])\w+|resale|resell\w*|licen[cs]e key"
    r"|for licen[cs]ing|licen[cs]ing (?:[ie]nquir\w+|options)|if you ask|contingent|off.limits"
    r"|property of"
    r"|s[oó]lo|solamente|apenas|somente|debe|deve|não|nicht|nur|kein\w*|muss|darf|ne|pas"
    r"|uniquement|seulement|vietat\w|не|только|нельзя)\b"
    r"|[不禁仅僅须須勿除需]|(?<!有)限|未[经經]|商[业業用]|附加|[额額]外|另行|[付收][费費]"
    r"|のみ|ない|ません|必要|상업|불가|없|안 ?됩|[❌🚫⛔✗✘]"
)
_COPYRIGHT = re.compile(r"copyright\b|©|\(c\)|版[权權]|著作権", re.I)
_HOLDER_WITH_TERMS = re.compile(
    r"\b(?:(?<!-)used?|usage|(?:re)?distribut(?:e|ed|ion)|sell|sale|purposes?|employees|customers)\b"
)
# "All rights reserved" is harmless after a holder's name, but not when said of a particular thing.
_RESERVES_A_PART = re.compile(r"(?:\b(?:is|are|remains?)\b.{0,80}|: ?)all rights reserved", re.I)
_ENGLISH = re.compile(r"\b(?:the|an?|and|or|of|to|in|is|are|for|by|from|with|this|it|as|on)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[。！]|\n\s*\n|\n(?=\s*(?:[-*#•]|\d+\.))")

URL = re.compile(r"(?:https?://|www\.)[!#-'*-;=?-Z_a-z~]{1,300}(?<![.,;:])", re.I)


def plain(text: str) -> str:
    """Undo look-alike forms and drop invisible characters, which could split a word."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    return "".join(char for char in text if unicodedata.category(char) != "Cf")


def sentences(text: str) -> list[str]:
    text = re.sub(r"(?m)^#.*", "\\g<0>\n", text)  # a heading ends with its line
    found = (" ".join(part.split()) for part in _SENTENCE_END.split(text))
    return [sentence for sentence in found if sentence]


def restricts(sentence: str) -> bool:
    """Whether a sentence plainly withholds a right."""
    return bool(_RESTRICTING_URL.search(sentence) or _RESTRICTION.search(_operative(sentence)))


def restriction_at(clause: str) -> re.Match[str] | None:
    """Find the words of a clause, in lower case, that plainly withhold a right."""
    blanked = clause
    for pattern in (URL, _HARMLESS):
        blanked = pattern.sub(lambda found: " " * len(found[0]), blanked)
    return _RESTRICTION.search(blanked) or _RESTRICTING_URL.search(clause)


def is_bare_copyright(text: str) -> bool:
    """Whether a text names holders, perhaps with the customary reservation, and says no more."""
    lines = [line for line in text.splitlines() if re.search(r"\w", line)]
    found = [one for line in lines for one in sentences(_HARMLESS.sub("", line.lower()))]
    rest = (_operative(line) for line in lines if not is_copyright(line))
    holders = all(re.search(r"^\W*$|\b(?:authors|contributors)\b", line) for line in rest)
    terms = any(restricts(one) or may_restrict(one) or "licen" in one for one in found)
    return holders and any(map(is_copyright, lines)) and not terms


def may_restrict(sentence: str) -> bool:
    """Whether a sentence could be a condition, or is in a language whose conditions go unseen."""
    words = _operative(sentence)
    if _CONDITION.search(words) or _RESERVES_A_PART.search(sentence):
        return True
    if is_copyright(sentence) and _HOLDER_WITH_TERMS.search(words):
        return True
    # Names are capitalised, so it is the other words that show a sentence's language.
    prose = [word for word in sentence.split() if word.isalpha() and not word[0].isupper()]
    unspaced = re.search("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{20}", words)
    return bool(unspaced) or (len(prose) >= 6 and not _ENGLISH.search(sentence.lower()))


def is_copyright(sentence: str) -> bool:
    return bool(_COPYRIGHT.match(sentence.lstrip("#*-_> ")))


def quote(text: str, length: int = 160) -> str:
    text = " ".join(text.split())
    return f'"{text}"' if len(text) <= length else f'"{text[:length]}…"'


def _operative(sentence: str) -> str:
    words = re.sub(r"[*_`]", "", URL.sub(" ", sentence).lower())
    return _HARMLESS.sub(" ", " ".join(words.split()))
