"""Applies the rules about wording, and adds up weak signs that stand together."""

import bisect
from collections.abc import Callable, Iterator, Sequence

from skillmill.rules.safety.document import Document
from skillmill.rules.safety.patterns import Span
from skillmill.rules.safety.rulebook import Hit, Phrase, Rule, phrases_in, supports

_SIGNS_APART = 300
_CAUTION_MATCHES = 8
_HIDDEN = Rule("hidden", 10, idea="hidden", weight=2)
_ENOUGH = 4


def phrase_hits(document: Document) -> Iterator[Hit]:
    for phrase in phrases_in(document.text, (region.place for region in document.regions)):
        rule, found = phrase.rule, 0
        for start, end in phrase.match.spans(document.text):
            start += document.text[start] == ord("\n")
            if rule.places is not None and document.region_at(start).place not in rule.places:
                continue
            if _in_context(document, phrase, start, end):
                yield Hit(rule, start, end)
                found += 1
                if found == _CAUTION_MATCHES and not (rule.flag or rule.sign_of):
                    break


def _in_context(document: Document, phrase: Phrase, start: int, end: int) -> bool:
    if not phrase.also and phrase.unless is None:
        return True
    low, high = getattr(document, phrase.scope)(start, end)
    scope = document.text[low:high]
    if not all(pattern.occurs(scope) for pattern in phrase.also):
        return False
    return phrase.unless is None or not phrase.unless.occurs(scope)


def corroborated(
    document: Document, signs: Sequence[Hit], is_done: Callable[[Hit], bool]
) -> Iterator[Hit]:
    """Raise a flag where the signs of it in one passage weigh enough."""
    signs = sorted(signs, key=lambda hit: hit.start)
    starts = [sign.start for sign in signs]
    weighed_until: dict[str, int] = {}
    for sign in signs:
        flag = sign.rule.sign_of or ""
        if sign.start < weighed_until.get(flag, 0):
            continue
        weighed_until[flag] = sign.start + _SIGNS_APART // 4
        start, end = _passage(document, sign)
        beside = signs[bisect.bisect_left(starts, start) : bisect.bisect_left(starts, end)]
        rules = [hit.rule for hit in beside if hit.rule.sign_of == flag]
        rules += _supporting(document, flag, (start, end), is_done)
        if flag == "prompt_injection" and document.region_at(sign.start).place == "comment":
            rules.append(_HIDDEN)
        ideas = {rule.idea: rule for rule in sorted(rules, key=lambda rule: rule.weight)}
        if sum(rule.weight for rule in ideas.values()) >= _ENOUGH:
            name = "+".join(sorted(rule.id for rule in ideas.values() if rule.weight > 0))
            yield Hit(Rule(name, 2, flag), sign.start, sign.end)
            weighed_until[flag] = end


def _passage(document: Document, hit: Hit) -> Span:
    """Return the paragraph or list item around a hit, or in code the lines around it."""
    start, end = max(0, hit.start - _SIGNS_APART), hit.end + _SIGNS_APART
    if document.region_at(hit.start).place in ("script", "fence"):
        return start, end
    low, high = document.paragraph(hit.start, hit.end)
    return max(start, low), min(end, high)


def _supporting(
    document: Document, flag: str, passage: Span, is_done: Callable[[Hit], bool]
) -> Iterator[Rule]:
    start, end = passage
    for phrase in supports(flag):
        if span := phrase.match.first(document.text[start:end]):
            hit = Hit(phrase.rule, start + span[0], start + span[1])
            if phrase.rule.weight < 0 or is_done(hit):
                yield phrase.rule
