"""Applies the rules about wording, and adds up weak signs that stand together."""

from collections.abc import Iterator, Sequence

from skillmill.judge.safety.document import Document
from skillmill.judge.safety.rulebook import Hit, Phrase, Rule, phrases_in

_SIGNS_APART = 240
_CAUTION_MATCHES = 8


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


def corroborated(document: Document, hits: Sequence[Hit]) -> Iterator[Hit]:
    """Raise a flag where two different signs of it are in one passage."""
    latest: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.start):
        flag = hit.rule.sign_of
        if flag is None:
            continue
        other = latest.get(flag)
        latest[flag] = hit
        if (
            other is None
            or other.rule is hit.rule
            or not 0 <= hit.start - other.end <= _SIGNS_APART
        ):
            continue
        if b"\n\n" not in document.text[other.end : hit.start]:
            yield Hit(Rule(f"{other.rule.id}+{hit.rule.id}", 2, flag), other.start, hit.end)
