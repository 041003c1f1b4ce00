"""Finds the plain statements in a README or a body that restrict the skills.

Skills talk about licences, proprietary formats and what users may not do. So outside a licence
section a claim must be made of the work itself, or be a notice with nothing else in it.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from skillmill.rules.license import catalog, expressions, wording
from skillmill.rules.license.bans import ban_in, names_something_else
from skillmill.rules.license.claims import Claim, claim_of
from skillmill.rules.license.passages import Passage, after_label
from skillmill.rules.license.spellings import take_mentions
from skillmill.rules.license.subjects import (
    OURS,
    SKILLS,
    THINGS,
    Subject,
    subject_of,
    without_names,
)

_FILLER = re.compile(
    r"\b(?:th\w{1,3}|an?|all|any|every|each|its?|our|we|you|is|are|may|and|or|of|in|for|to|under"
    r"|here\w*|please|note|notice|important|warning|strictly|intended|provided|licen[cs]ed|released"
    r"|free|available|only|files?|contents?|texts?|folders?|director\w+|agent|contained|included"
    r"|however|also|but|use|purposes?|commercial\w*|proprietary|confidential|prohibited|forbidden"
    r"|not|terms|usage|allowed|permitted|(?:without|outside|requires) .*"
    r"|e[ls]|l[aeo]s?|est\w{0,2}|ces?|d[eu]s?|die\w*|ist|sind|o|é|queda|toute?|p\w+bid\w+"
    r"|interdit\w*|verboten|untersagt|nicht|gestattet|erlaubt|запрещ\w+)\b|[\W\d_]"
)
# What may stand between a subject and what is said of it.
_ASIDE = re.compile(
    r"\b(?:is|are|was|were|contains?|belongs?) .* and $|\(.*\)|, .*, $"
    r"|\band (?:all|its|their) .{0,40}$"
)
_OBJECT = re.compile(r" ?(?:of |de )?(?:(?:the|these|this|ces|estas) (?=skill|prompt|habil))?")
# On its own, this is as likely to be about a password or a bug.
_VAGUE = re.compile(r"(?:share|cop[yi]|reproduce)(?!.*(?:distribut|sell|sold))")
_CLAUSE_END = re.compile(r";|,? (?:but|while|whereas) |, and (?=the )|,(?=[^ -~])|(?<=[^ -~]),")
# In "MIT, except `x`, which is GPL" the exception is the subject.
_EXCEPTED = re.compile(
    r".*\b(?:except|apart from|other than) (.+?),? (?:which|that) (?:is|are)\b.*"
)
_FOOTER = re.compile(r"(?i)licen[cs]ed under ")
_NOTICE = re.compile(r"(?i)(?:copyright|©|\(c\)|版[权權]所有)\W.{0,6}\d{4}")
_RESERVED = re.compile(r"all rights reserved|保留所有[权權]利|todos los derechos|tous droits")
_LICENSED = re.compile(r"licen[cs]|\bmit\b|apache|bsd|\bisc\b|[许許]可|granted|permitted")
_CHOICE = re.compile(r"\b(?:either|your (?:option|choice)|dual.licen)|任[选選]|いずれか")
_ITEM_NAME = re.compile(r"\W*([a-z][\w.-]+(?: [\w.-]+){0,2}) ?(?:\(.*\) ?)?(?::|[-–—] |\()")
_SENTENCE_NAME = re.compile(r"([a-z][\w.-]+) (?:is|has) ")
_NOT_A_NAME = re.compile(
    r"\b(?:code|docs?|documentation|texts?|contents?|scripts?|source|note|licen\w+|use|else|rest"
    r"|(?:non)?commercial|share.?alike|no.?derivatives|restrictions?|terms)\b"
)
_SPACELESS = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_FEW_CHARACTERS = 14
"""In Chinese, Japanese and Korean, so many stand for the filler words of other languages."""
_LONGEST_LIST = 500


@dataclass(frozen=True, slots=True)
class Restriction:
    license: str
    quote: str
    subject: Subject


def restrictions(found: Sequence[Passage], *, readme: bool) -> Iterator[Restriction]:
    """Yield what restricts more than a permissive licence does, unless it is said of others."""
    # Many labels are a catalogue of other people's work.
    labelled = [one for one in found if not one.section and after_label(one.text)]
    terms = " ".join(f"{one.lead} {one.text}" for one in found if one.section == "license").lower()
    way_out = _CHOICE.search(terms) and any(map(expressions.is_permissive, take_mentions(terms)[0]))
    deed = re.search(r"-NC-|Noncommercial", " ".join(take_mentions(terms)[0]))
    for at, passage in enumerate(found):
        notice = not passage.item and (labelled == [passage] or bool(_NOTICE.match(passage.text)))
        for one in _in_passage(passage, notice or passage.section == "license", readme):
            one = replace(one, subject=_listed(one, passage, found[at + 1 : at + _LONGEST_LIST]))
            # A summary of a non-commercial licence adds nothing for a user who allows that licence.
            summary = deed and re.search("(?i)commercial|商[用业業]", one.quote)
            moot = summary if one.license == catalog.PROPRIETARY else way_out
            if one.subject.kind != "other" and not moot:
                yield one
    # Where a licence is asked for and none is named, the customary line is the answer.
    if _RESERVED.search(terms) and not _LICENSED.search(terms) and not THINGS.search(terms):
        yield Restriction(catalog.PROPRIETARY, '"All rights reserved"', Subject("work"))


def _in_passage(passage: Passage, legal: bool, readme: bool) -> Iterator[Restriction]:
    clauses = [
        (sentence, clause, claim_of(clause, legal=legal))
        for sentence in wording.sentences(after_label(passage.text) or passage.text)
        if not sentence.endswith("?")
        for clause in _CLAUSE_END.split(sentence.lower())
    ]
    lead = subject_of(passage.lead.lower()) if passage.section else None
    if lead and lead.kind == "other":
        return
    for sentence in _bans(passage, readme):
        whole = Subject("skills" if re.search(SKILLS, sentence.lower()) else "work")
        about = lead if lead and lead.names else whole
        yield Restriction(catalog.PROPRIETARY, wording.quote(sentence), about)
    if not any(claim for _, _, claim in clauses):
        return
    bare = (readme or not passage.item) and not THINGS.search(passage.lead.lower())
    # A clause with no subject goes on from the one before.
    subject = lead if lead and lead.names else None
    for sentence, clause, claim in clauses:
        stated = subject_of(claim.head, claim.tail) if claim else subject_of(clause)
        if claim and legal and (excepted := _EXCEPTED.fullmatch(claim.head)):
            stated = subject_of(excepted[1]) or stated
        named = _named(claim.head, passage.item, readme) if legal and claim else None
        subject = stated or named or subject
        if not claim or (subject and subject.kind == "other"):
            continue
        # A paragraph that opens with "Licensed under" speaks of the page that it is on.
        footer = bare and not passage.item and _FOOTER.match(passage.text)
        formal = legal or (readme and passage.section) or (footer and not claim.head.strip())
        if formal or _stands_alone(claim, clause, subject, bare):
            yield Restriction(claim.license, wording.quote(sentence), subject or Subject("work"))


def _bans(passage: Passage, readme: bool) -> Iterator[str]:
    """Yield the sentences that ban the work. One that names nothing depends on where it stands."""
    # An item of a README's list is about the thing that it lists.
    if readme and passage.item:
        return
    bare = not passage.item and not THINGS.search(passage.lead.lower())
    for sentence in wording.sentences(passage.text):
        ban = ban_in(sentence)
        if ban == "work" or (bare and (ban == "notice" or (ban == "hint" and passage.apart))):
            yield sentence
        elif names_something_else(sentence) and not _NOTICE.match(sentence):
            bare = False  # What follows is said of whatever this sentence brought up.


def _stands_alone(claim: Claim, clause: str, subject: Subject | None, bare: bool) -> bool:
    """Whether a claim is made of the work, or is a `bare` notice with nothing else in it."""
    if subject_of(claim.head):
        # A body names its own files to say how they are used.
        ours = OURS.search(claim.head) or (bare and "/" in claim.head)
        return bool(ours) and _is_filler(_ASIDE.sub(" ", claim.head))
    if not _is_filler(claim.head):
        return False
    vague = _VAGUE.search(clause)
    if OURS.match(_OBJECT.sub("", claim.tail, count=1)):
        return not vague or _is_filler(claim.tail)
    carried = subject and not subject.names
    notice = bare and not vague and claim.license == catalog.PROPRIETARY
    return _is_filler(claim.tail) and bool(carried or notice)


def _is_filler(words: str) -> bool:
    rest = _FILLER.sub("", OURS.sub(" ", without_names(words)))
    return len(rest) <= _FEW_CHARACTERS and not _SPACELESS.sub("", rest)


def _named(head: str, item: bool, readme: bool) -> Subject | None:
    """The subject of "- parser: GPL" or, in a body, of "Parser is under the GPL"."""
    name = _ITEM_NAME.match(head) if item else None if readme else _SENTENCE_NAME.match(head)
    if not name or _NOT_A_NAME.search(name[1]) or _is_filler(name[1]):
        return None
    return Subject("skills", (name[1].replace(" ", "?"),))


def _listed(one: Restriction, passage: Passage, following: Sequence[Passage]) -> Subject:
    """Confine a restriction to the list that it introduces, if each item names something."""
    items = [item.text.lower() for item in itertools.takewhile(lambda item: item.item, following)]
    if passage.item or not items:
        return one.subject
    announced = "following" in one.quote and passage.text.endswith(":")
    # "The default is MIT. Some parts are GPL:", and each item says so again.
    excepted = any(map(expressions.is_permissive, take_mentions(passage.text)[0])) and all(
        one.license in take_mentions(item)[0] for item in items
    )
    if not (announced or (excepted and one.subject.kind == "work")):
        return one.subject
    each = [subject_of(item if re.search("[ `]", item) else f"`{item}`") for item in items]
    if not all(subject and (subject.names or subject.kind == "other") for subject in each):
        return one.subject
    names = tuple(name for subject in each if subject for name in subject.names)
    return Subject("skills" if names else "other", names)
