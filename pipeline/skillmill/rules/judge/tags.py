"""Tags: the author's own, then the judge's."""

import re
from collections import Counter
from collections.abc import Iterable

from skillmill.rules.judge.features import hash_terms
from skillmill.rules.judge.models import Vocabulary

_MOST_TAGS = 12
_OF_THE_NAME, _BEYOND_THE_NAME = 2, 4
_RECURS = 5
"""How often the body must use a word that the description does not."""
_STEM = 5
_COMMON_IDF = 3.0
"""A word under this is in more than one skill of seven, and tells none apart."""
_RARE_IDF = 4.0

_WORD = re.compile(r"\b[A-Za-z][A-Za-z0-9]{1,23}\b", re.ASCII)
_WHOLE_WORD = re.compile(rf"(?<!-){_WORD.pattern}(?!-)", re.ASCII)
_BODY_WORD = re.compile(r"[a-z][a-z0-9]{3,23}")
_PROPER = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z0-9]+\b")
_SEPARATORS = re.compile(r"[^\w+#.]+|_+")
_FILLER_TEXT = """
a about an and any are as asks at be by can expert for from helper helps how in including into
is it its md mentions my needs of on or pro provides says should skill skills such that the this
to trigger triggers use used user users uses using via wants when whenever with you your
want
al aux avec ce ces dans de des du en est et la le les ou par pour que qui sur un une utiliser
com como con cuando da del do dos el em las los os para por quando se uma una usar usuario
bei das dem den der die ein eine fur mit oder und von wenn zu
"""
_FILLER = frozenset(_FILLER_TEXT.split())


def merge(authors: Iterable[str], judges: Iterable[str], category: str) -> list[str]:
    """Spell tags one way, once each. A skill with no other tag gets its category."""
    own, added = _tidy(authors), _tidy(judges)
    merged = list(dict.fromkeys([*own, *added]))[: max(_MOST_TAGS, len(own))]
    return merged or [category.lower()]


def keywords(
    name: str, description: str, body_words: Counter[str], corpus: Vocabulary
) -> list[str]:
    """Pick the name's most telling words, then words that say more than the name does.

    Those are rare elsewhere and recur in the body. The description's count for more, and the
    proper nouns among them most.
    """
    named = _WORD.findall(name.lower().replace("_", " "))
    proper = {word.lower() for word in _PROPER.findall(description)}
    described = proper.union(_WHOLE_WORD.findall(description.lower()))
    frequent = [word for word, count in body_words.items() if count >= _RECURS]
    words = sorted({*named, *described, *filter(_BODY_WORD.fullmatch, frequent)} - _FILLER)
    positions, known = corpus.find(hash_terms("body", words))
    scores: dict[str, float] = {}
    for word, idf, is_known in zip(words, corpus.idf[positions].tolist(), known, strict=True):
        rarity, uses = idf if is_known else 2 * _COMMON_IDF, body_words[word]
        if word in described or word in named:
            fits = rarity >= _COMMON_IDF and uses + (word in proper or word in named) > 1
        else:  # A word of the body alone that no other skill has is mostly an identifier.
            fits = is_known and rarity >= _RARE_IDF
        if fits:
            weight = 1 + 2 * (word in described) + (word in proper)
            scores[word] = rarity * (uses + 1) ** 0.5 * weight
    ranked = sorted(scores, key=lambda word: -scores[word])
    own = [word for word in ranked if word in named] or [w for w in named if w in words][:1]
    said = {word[:_STEM].removesuffix("s") for word in named}
    more: dict[str, str] = {}
    for word in ranked:
        if (stem := word[:_STEM].removesuffix("s")) not in said:
            more.setdefault(stem, word)
    return [*own[:_OF_THE_NAME], *list(more.values())[:_BEYOND_THE_NAME]]


def _tidy(tags: Iterable[str]) -> list[str]:
    spelled = (_SEPARATORS.sub("-", tag.lower()).lstrip("-#").rstrip("-.") for tag in tags)
    return list(dict.fromkeys(tag for tag in spelled if 0 < len(tag) <= 40))
