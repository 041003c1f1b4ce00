"""Applies the rules about wording, and adds up weak signs that stand together."""

from collections.abc import Callable, Iterator, Sequence

from skillmill.judge.safety.document import Document
from skillmill.judge.safety.patterns import Span
from skillmill.judge.safety.rulebook import Hit, Phrase, Rule, phrases_in, supports

_SIGNS_APART = 240
_CAUTION_MATCHES = 8
_HIDDEN = Rule("hidden", 10)


def phrase_hits(document: Document) -> Iterator[Hit]:
    for phrase in phrases_in(document.text):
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
    scopes = {
        "sentence": document.sentence,
        "line": document.line,
        "paragraph": document.paragraph,
        "nearby": document.nearby,
    }
    low, high = scopes[phrase.scope](start, end)
    scope = document.text[low:high]
    if not all(pattern.occurs(scope) for pattern in phrase.also):
        return False
    return phrase.unless is None or not phrase.unless.occurs(scope)


def corroborated(
    document: Document, signs: Sequence[Hit], is_done: Callable[[Hit], bool]
) -> Iterator[Hit]:
    """Raise a flag where a sign of it is hidden, or has another sign or a support close by."""
    latest: dict[str | None, Hit] = {}
    for sign in sorted(signs, key=lambda hit: hit.start):
        previous = latest.get(sign.rule.sign_of)
        latest[sign.rule.sign_of] = sign
        start, end = _passage(document, sign)
        others = _supporting(document, sign, start, end)
        if sign.rule.safety < 8 and document.region_at(sign.start).place == "comment":
            other = Hit(_HIDDEN, sign.start, sign.end)
        elif previous and previous.rule is not sign.rule and start < previous.end <= sign.start:
            other = previous
        elif (support := next(filter(is_done, others), None)) is not None:
            other = support
        else:
            continue
        rule = Rule(f"{sign.rule.id}+{other.rule.id}", 2, sign.rule.sign_of)
        yield Hit(rule, sign.start, sign.end)


def _passage(document: Document, hit: Hit) -> Span:
    start, end = max(0, hit.start - _SIGNS_APART), hit.end + _SIGNS_APART
    after = document.text.find(b"\n\n", hit.end, end)
    return max(start, document.text.rfind(b"\n\n", start, hit.start)), end if after < 0 else after


def _supporting(document: Document, sign: Hit, start: int, end: int) -> Iterator[Hit]:
    for phrase in supports(sign.rule.id):
        for low, high in phrase.match.spans(document.text[start:end]):
            yield Hit(phrase.rule, start + low, start + high)
