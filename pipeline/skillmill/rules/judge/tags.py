"""Tags: the author's own, then the judge's."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from skillmill.rules.judge.features import hash_terms
from skillmill.rules.judge.models import Vocabulary

_MOST_TAGS = 12
_KEYWORDS = 5
_COMMON_IDF = 3.0
"""A word under this is in more than one skill of seven, and tells none apart."""

_WORD = re.compile(r"\b[A-Za-z][A-Za-z0-9]{1,23}\b", re.ASCII)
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
    """Pick the words of the name and description that are rare elsewhere and recur in the body."""
    named = _WORD.findall(name.lower().replace("_", " "))
    described = _WORD.findall(description.lower())
    words = [word for word in dict.fromkeys(named + described) if word not in _FILLER]
    positions, known = corpus.find(hash_terms("body", words))
    rarity = np.where(known, corpus.idf[positions], 2 * _COMMON_IDF).tolist()
    scores = {
        word: idf * (body_words[word] ** 0.5 + 4 * (word in named))
        for word, idf in zip(words, rarity, strict=True)
        if word in named or (idf >= _COMMON_IDF and body_words[word] > 1)
    }
    by_stem: dict[str, str] = {}
    for word in sorted(scores, key=lambda word: -scores[word]):
        by_stem.setdefault(word.removesuffix("s"), word)
    return list(by_stem.values())[:_KEYWORDS]


def _tidy(tags: Iterable[str]) -> list[str]:
    spelled = (_SEPARATORS.sub("-", tag.lower()).lstrip("-#").rstrip("-.") for tag in tags)
    return list(dict.fromkeys(tag for tag in spelled if 0 < len(tag) <= 40))
