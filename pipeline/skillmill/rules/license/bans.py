"""Whole sentences that name the work itself and withhold it. Text is in lower case.

With the subject beyond doubt, the words that restrict may be looser than those in `claims`.
"""

import re2

_SELF = (
    r"(?:(?:the|all) (?:contents?|texts?) of )?(?:(?:this|these) (?:skills?|prompts?|materials?"
    r"|document|guide|playbook|instructions|repository)|(?:the|our|all) (?:skills|skill"
    r" (?:texts?|files|contents?)))(?: (?:here|in this \w+))?"
)
_PEOPLE = r"(?:employees|staff|customers|clients|subscribers|purchasers|licensees|paying \w+)"
_PASSED_ON = r"(?:disclosed|passed on|published|(?:re)?distributed|shared|(?:re)?sold|forwarded)"
_PASS_ON = r"(?:(?:re)?distribut|(?:re)?sell|resale|shar|(?:re)?publi[sc]|reproduc|disclos)\w*"
_BANNED = r"(?:is|are) (?:strictly )?(?:prohibited|forbidden|not (?:permitted|allowed))"
_SAID_OF_IT = (
    rf"(?:(?:is|are|belongs?|contains?) .{{0,80}} and )?(?:may|must|can|shall|is|are)"
    rf" ?(?:not|never) (?:to )?be (?:\w+,? (?:or )?){{0,3}}(?:{_PASSED_ON}|used commercially)",
    r"(?:is|are) free (?:only )?for (?:personal|non.?commercial) use(?: only|\.)",
    rf"(?:belongs? .{{0,60}} and )?(?:is|are) (?:\w+ )?for (?:\w+ ){{0,3}}{_PEOPLE} only",
    rf"(?:is|are) (?:restricted|limited|reserved|only) (?:to|for) (?:\w+ ){{0,3}}{_PEOPLE}",
    rf"may (?:only be used|be used only) by (?:\w+ ){{0,3}}{_PEOPLE}",
    r"(?:may (?:only )?be used|(?:is|are) licen[cs]ed) (?:only |solely )?for"
    r" (?:research|academic|evaluation|education)",
    r"(?:is|are) licen[cs]ed (?:for|to) .{0,60}\bonly\b",
    r"(?:is|are) (?:\w+ )?under (?:an? |the )?(?:nda\b|non.disclosure|(?:commercial|paid) licen)",
    r"(?:is|are) (?:not free software|(?:confidential|proprietary)(?: to | and |\.))",
    r"(?:is|are) (?:\w+ )?under (?:an? |the )?(?:polyform|business source|commons clause)",
)
_ENGLISH = (
    rf"it is (?:forbidden|prohibited|not (?:permitted|allowed)) to (?:\w+,? (?:or )?){{0,3}}"
    rf"{_PASS_ON} (?:or \w+ )?{_SELF}",
    rf"(?:use of |access to )?{_SELF} (?:{'|'.join(_SAID_OF_IT)})",
    rf"(?:(?:copying|modifying|using),? (?:or )?)*{_PASS_ON}(?:,? (?:or )?\w+){{0,3}} {_SELF}"
    rf"(?: (?:outside|without|to|with|in|by|for) .{{0,60}})? {_BANNED}",
    rf"no (?:permission|right|licen[cs]e) is (?:granted|given) to .{{0,40}}{_SELF}",
    rf"no part of {_SELF} may be (?:copied|reproduced|{_PASSED_ON})",
    rf"commercial use of {_SELF} (?:needs|requires|is subject to)",
    r"skills: .{0,40}(?:personal|internal|non.?commercial) use only",
)
_OTHER_LANGUAGES = (
    r"(?:no se permite|est[aá] prohibido|il est interdit de|é proibido|è vietato) (?:r[ei])?"
    r"(?:distribu|vend)\w+ (?:est[ae]s?|ces?|cette|quest[aoe]) (?:skill|habilidad|compétence)",
    r"diese[rs]? (?:skills?|anleitung|dokument|inhalte?) .{0,60}"
    r"nicht .{0,30}(?:weitergegeben|verbreitet|veröffentlicht|verkauft) werden",
    r"(?:ce|cette|ces) (?:skills?|compétences?|document) (?:(?:est|sont) réservée?s? .{0,6}"
    r"usage (?:interne|personnel)|.{0,60}ne \w+ (?:pas )?être (?:diffus|redistribu|revendu))",
    r"(?:quest[aoe]|est[ae]s?) (?:skills?|habilidad\w*|documento) .{0,60}(?:non?|não) p\S+"
    r" (?:essere|ser) (?:r[ei])?(?:distribu|vend|compartid|condivis)",
    r"(?:deze|dit) (?:skills?|document) .{0,60}niet .{0,20}(?:verspreid|gedeeld|verkocht)",
    r"(?:本|此|该|該)(?:技能|文[档檔]|[资資]料).{0,30}(?:[请請]?勿|不得|禁止|[严嚴]禁)"
    r"(?:外[传傳泄]|[对對]外|分[发發]|[传傳]播)",
    r"(?:本|この)(?:スキル|資料|文書)は.{0,20}(?:社内限定|部外秘|社外.{0,8}禁)",
)
PATTERN = "|".join((*_ENGLISH, *_OTHER_LANGUAGES))
_BAN = re2.compile(rf"[^\pL]*(?:\w+: |(?:unlike|however|but)[\w ]*, )?(?:{PATTERN})")


def bans_the_work(sentence: str) -> bool:
    return _BAN.match(sentence) is not None
