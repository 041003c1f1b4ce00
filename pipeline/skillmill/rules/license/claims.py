"""The ways of saying that something may not be passed on or sold. Text is in lower case."""

import re
from typing import NamedTuple

import re2

from skillmill.rules.license import catalog, expressions, wording
from skillmill.rules.license.spellings import Name, find_names

_NOT = r"(?:(?:may|must|shall|can|should|is|are) ?not|can't)"
_WORDS = r"(?:\w+,? (?:or )?){0,4}?"
_CLOSED = r"(?:proprietary|confidential|closed.source|source.available|non.?commercial)"
_PASS_ON = r"(?:(?:re-?)?(?:distribute|sell)|republish|reproduce|sublicense|copy|share)"
_PASSED_ON = r"(?:(?:re-?)?(?:distributed|sold)|copied|shared|reproduced|republished)"
_PRIVATE = r"(?:personal|private|internal|non.?commercial)(?:[ ,/]+[\w-]+){0,3} (?:use|purposes)"
_ENGLISH = (
    rf"\b(?:is|are|remains?) (?:strictly |(?:private|copyrighted) and )?{_CLOSED}",
    rf"\bthis is an? {_CLOSED}|\bunder an? {_CLOSED} licen[cs]e",
    r"\b(?:is|are) the (?:\w+ ){0,3}(?:confidential|proprietary|exclusive) property",
    r"\b(?:is|are) (?:only )?(?:available|licen[cs]ed) (?:only )?(?:to|for) (?:pay|paid|non.?comm)",
    r"\b(?:is|are) (?:licen[cs]ed|available|provided) (?:only |solely )?(?:to|for) (?:\w+ )?"
    r"(?:purchasers|buyers|subscribers|licensees)",
    r"\b(?:is|are) (?:©|\(c\)|copyright)(?=.{0,60}all rights reserved)",
    r"\bunder (?:the |an? )?(?:cc|creative commons)(?=.{0,20}(?:\bn[cd]\b|non.?commercial))",
    r"\b(?:is|are) not open.source|proprietary (?:and|&) confidential",
    r"\b(?:is|are|remains?) all rights reserved",
    r"\b(?:is|are) (?:not covered by|excluded from) (?:the|this|that) (?:\S+ )?licen[cs]e",
    rf"\b{_NOT} (?:to )?be {_WORDS}(?:{_PASSED_ON}|used (?:for |in )?(?:any )?commercial)",
    rf"\bno part of(?=.{{0,40}} may be {_WORDS}{_PASSED_ON})",
    rf"\b(?:do not|don't|{_NOT}(?: (?:allowed|permitted) to)?) {_WORDS}"
    rf"(?:{_PASS_ON}(?:,? (?:or )?(?:{_PASS_ON}|modify))*\b|use(?= .{{0,30}}commercial))",
    r"\b(?:not (?:licensed |intended )?for|no|do(?:es)? not (?:allow|permit)) "
    r"(?:(?:public |external |re-?)distribution|resale|commercial (?:use|purposes))",
    rf"\b{_PRIVATE} only|\b(?:only|solely|strictly) (?:be used )?for {_PRIVATE}",
    r"\b(?:commercial us\w+|(?:copying or )?redistributi\w+|res(?:ale|elling)|republication"
    r"|unauthori[sz]ed (?:copying|distribution|reproduction))(?=.{0,80}\b(?:prohibited|forbidden"
    r"|not (?:allowed|permitted)|requires? .{0,30}(?:licen[cs]e|permission|consent)))",
)
_EAST_ASIAN = (
    r"(?:禁止|不得|不可|不能|不允[许許]|[严嚴]禁|[请請]?勿)[^,;]{0,12}?"
    r"(?:商用|商[业業](?:用途|目的|使用|化)|[转轉倒][载載售卖賣]|(?:再|二次)分[发發])",
    r"未[经經].{0,6}(?:[许許]可|授[权權]).{0,3}(?:不得|禁止|[严嚴]禁).{0,6}(?:分[发發]|[传傳]播)",
    r"[仅僅][供限][^,;]{0,8}(?:非商[业業用]|[个個]人|[内內]部)[^,;]{0,6}(?:使用|用途|[学學][习習])",
    r"商[用业業][^,;]{0,6}[需须須请請][^,;]{0,10}授[权權]",
    r"[为為是](?:[专專]有|[闭閉]源)(?:[软軟]件|[内內]容)",
    r"(?:商用|営利|再[配頒]布|二次配布|転載|転売)"
    r"(?=[^,;]{0,24}(?:禁止|禁じ|不可|できません|ご遠慮|許可が必要))",
    r"(?:非商用|非営利|(?:個人|社内)利用)(?:利用|目的)?(?:のみ|に限)|プロプライエタリです",
    r"(?:상업적|재배포)(?=.{0,24}(?:금지|불가|수 없))",
    r"(?:비상업적|개인적|내부).{0,12}(?:용도|목적)으?로만",
)
_EUROPEAN = (
    r"(?:prohibid|proibid|vietat)[oa]s? (?:\w+ |l')?(?:uso com+erciale?|r[ei]distribu\w+)",
    r"(?:uso com+erciale?|(?:usage|utilisation) commerciale?|r[ei]distribu\w+|kommerzielle \w+"
    r"|weiter(?:gabe|verbreitung)|коммерческое \S+|распространение)(?=.{0,60}(?:prohibid|proibid"
    r"|vietat|interdit|verboten|untersagt|запрещ|nicht (?:gestattet|erlaubt)))",
    r"(?:s[oó]lo|apenas|somente) para uso (?:no |não.)?(?:comercial|personal|pessoal|interno)",
    r"nur für (?:den |die )?(?:nicht.?kommerziell|privat|intern)\w+ (?:nutzung|gebrauch|zwecke)",
    r"usage (?:non commercial|personnel|interne) uniquement",
    r"(?:es|son|é|est|sont|ist|sind) propri[eé]t(?:ari[oa]|ári[oa]|aire|är)s?",
    r"(?:no|não) (?:se )?p(?:ue|o)de[nm]? (?:ser )?redistribu\w+",
    r"ne peu(?:t|vent) (?:pas )?être redistribu\w+",
    r"(?:darf|dürfen) nicht (?:kommerziell|weiter(?:gegeben|verbreitet))",
)
_BAN = re.compile("|".join((*_ENGLISH, *_EAST_ASIAN, *_EUROPEAN)))
_UNDER = re.compile(
    r"(?:\b(?:licen[cs]ed|(?:licen[cs]ed|released|distributed|provided|available|published|is|are)"
    r" under|bajo|sous|unter|sob)|采用|採用|遵循|は|:)"
    r"(?: (?:the|an?|terms of|gnu|la|der|licen[cs]\w+))*\W*$"
)
_NO_NEED = re.compile(r"(?:do not|don't) (?:need|have to) ")
_FOR_PART = re.compile(r"\bfor (the .+|`.+)")

# Where the talk is of licences, these are enough.
_TERSE = re.compile(
    r"^(?:unlicensed|commercial|private|internal)(?: licen[cs]e)?\W*$|は(?:適用されません|対象外)"
    r"|社外秘"
    r"|\b(?:sspl|busl|polyform|(?:business source|elastic|sustainable use) licen[cs]e)\b"
)
_EXCLUDED = re.compile(
    r"\b(?:does not (?:cover|apply to|extend to)|except(?: for)?|excluding) "
    r"((?:the )?(?:(?:contents?|files|anything) (?:of|in|under) (?:the )?)?"
    r"(?:skills(?= themselves|\W*$)|`[^`]+`|\S+/\S*))"
)
_DISCLAIMER = re.compile(
    r"illegal|unlawful|malicious|advice|warrant|liab|violat|except in compliance|to endorse"
    r"|非法|[违違]法|[仅僅]供[参參]考|不[构構]成|[责責]任"
    r"|\bmay (?:be|have) (?:under|prop|diff|other)"
    r"|\b(?:not|no|nothing|relicensed from) (?:proprietary|copyleft|[al]?gpl)|compatib|\bpatent"
)

# RE2 is many times quicker on a whole document. It cannot look ahead, and here it need not.
_STRICT_NAME = (
    r"(?:under|licen[cs]ed|bajo|sous|unter|用|循|は|:) ?(?:the |an? |la |der )?(?:licen\w+ )?\W?"
    r"(?:cc.by|creative c|gnu|[al]?gpl|mpl\b|mozilla|polyform|business source|elastic l)"
)
_EITHER = f"(?i){_BAN.pattern}|{_STRICT_NAME}"
_LOOSE = _EITHER.replace("(?=", "(?:").replace(" ?", " {0,}")
_OPTIONS = re2.Options()
_OPTIONS.max_mem = 64 << 20  # With less, it throws its automaton away again and again.
_ANY = re2.compile(re.sub(r" (?!\{)", " +", _LOOSE).encode(), _OPTIONS)
_AS_SPACES = bytes.maketrans(b"\n\t", b"  ")


class Claim(NamedTuple):
    license: str
    head: str
    """The words before those that restrict."""
    tail: str = ""


def may_hold_claim(markdown: bytes) -> bool:
    return _ANY.search(markdown.translate(_AS_SPACES, b"*_>")) is not None


def claim_of(clause: str, *, legal: bool) -> Claim | None:
    """Return what a clause imposes beyond a permissive licence. `legal` talk may be looser."""
    words = wording.URL.sub(lambda url: " " * len(url[0]), clause)
    names = [name for name in find_names(words) if name.distinctive]
    excused = _DISCLAIMER.search(words)
    if not excused and (named := _strict_license(words, names, legal)):
        return named
    found = None if _NO_NEED.search(words) else _BAN.search(words)
    if legal and not excused and not found:
        excluded = _EXCLUDED.search(words)
        if excluded and all(name.start < excluded.start() for name in names):
            return Claim(catalog.PROPRIETARY, excluded[1])
        found = wording.restriction_at(clause) or _TERSE.search(words)
    if found is None:
        return None
    return Claim(catalog.PROPRIETARY, clause[: found.start()], clause[found.end() :])


def _strict_license(words: str, names: list[Name], legal: bool) -> Claim | None:
    strict = [name for name in names if not expressions.is_permissive(name.id)]
    if not strict:
        return None
    under = _UNDER.search(words[: strict[0].start])
    either = re.search(r"\bor\b|或|または", words[names[0].end : names[-1].start])
    license = expressions.canonical((" OR " if either else " AND ").join(n.id for n in names))
    if not license or expressions.is_permissive(license) or not (legal or under):
        return None
    if legal and (part := _FOR_PART.search(words, strict[-1].end)):
        return Claim(license, part[1])
    return Claim(license, words[: strict[0].start if legal or not under else under.start()])
