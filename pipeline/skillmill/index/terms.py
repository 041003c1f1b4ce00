"""Text to terms, the same way for a skill and for a task.

Released indexes hold these terms' hashes. Any change to what `count_terms` returns needs a new
`TOKENISER`, and this version must then stay for the releases that name it.
"""

import functools
import re
import unicodedata
import zlib
from collections import Counter

import Stemmer

TOKENISER = 1

_HAN = "\u3400-\u4dbf\u4e00-\u9fff"
# Thai, kana, Hangul and Han: scripts whose words cannot be told apart by spaces.
_UNSPACED = f"\u0e01-\u0e4e\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7a3{_HAN}"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
_WORD = re.compile(r"[^\W_]+(?:(?<=[CcFf])(?:\+\+|#)(?!\w))?")
_SPACED = bytes(c if c > 127 or chr(c).isalnum() or c in b"+#_" else 32 for c in range(256))
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST_WORD = 40

STOP_WORDS = frozenset(
    """
    a about after all also an and any are as at be been before being both but by can could did do
    does each etc for from had has have he her here his how i if in into is it its may me might
    must my no not of on only or other our please s shall she should so some such t than that the
    their them then there these they this those to too us very was we were what when where which
    while who whose why will with would you your
    """.split()  # noqa: SIM905
)


def count_terms(text: str) -> dict[int, int]:
    """Count a text's terms by hash: stemmed words, and character pairs in unspaced scripts."""
    pieces: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        for run in _UNSPACED_RUN.findall(text):
            pieces += map(str.__add__, run, run[1:]) if len(run) > 1 else ()
            pieces += _IDEOGRAPH.findall(run) if len(run) > 1 else run
        text = _UNSPACED_RUN.sub(" ", text)

    counts = {_hash(piece): count for piece, count in Counter(pieces).items()}
    # Splitting at ASCII punctuation first leaves the slower pattern only the distinct stretches.
    for stretch, count in Counter(text.encode().translate(_SPACED).split()).items():
        for term in _stretch_terms(stretch):
            counts[term] = counts.get(term, 0) + count
    return counts


@functools.lru_cache(maxsize=100_000)
def _stretch_terms(stretch: bytes) -> list[int]:
    return [term for word in _WORD.findall(stretch.decode()) for term in _word_terms(word)]


def _word_terms(word: str) -> tuple[int, ...]:
    """A word gives itself and, if it is in camel case, its parts. Numbers give nothing."""
    if len(word) > _LONGEST_WORD or word.isdecimal():
        return ()
    forms = {_fold(form) for form in (word, *_HUMP.split(word))} - STOP_WORDS
    return tuple({_hash(stem) for stem in _stemmer().stemWords(forms)})


def _fold(word: str) -> str:
    folded = word.casefold()
    return folded if folded.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", folded))


def _hash(term: str) -> int:
    """The two lowest bits are left clear for the field."""
    return zlib.crc32(term.encode()) & ~3


@functools.cache
def _stemmer() -> Stemmer.Stemmer:
    return Stemmer.Stemmer("english", 0)
