"""Rewrites prose as one character for each word's concept, and matches rules against that."""

import functools
import itertools
import re
from collections.abc import Iterator

from skillmill.rules.safety.document import Document
from skillmill.rules.safety.patterns import Pattern, PatternSet, Span, read_rules
from skillmill.rules.safety.rulebook import Hit, Phrase, Rule, parse_phrase

_SKIPPED, _STOP, _COMMA, _UNKNOWN = range(4)
_IN_WORDS = b"abcdefghijklmnopqrstuvwxyz0123456789'@_" + bytes(range(128, 256))
_PUNCTUATION = dict(zip(b".!?,;:\n", b"...,,,\n", strict=True))
_PLAIN = bytes(byte if byte in _IN_WORDS else _PUNCTUATION.get(byte, 32) for byte in range(256))
# Punctuation becomes words. A dot that ends no sentence only divides two.
_MARKS = ((b". ", b"\n"), (b".", b" "), (b"\n", b" . "), (b",", b" , "), ("—".encode(), b" , "))
_MARK_WORDS = {b".": _STOP, b",": _COMMA}
_WIDE_MARKS = (*((mark, " . ") for mark in "。！？"), *((mark, " , ") for mark in "，、；："))
# The words in an address are no part of its sentence. Literal prefixes are quick to find.
_ADDRESSES = (re.compile(rb"@[\w.-]*\w"), re.compile(rb"://[\w.%/?=&#-]*\w"))
_UNSPACED_SCRIPT = Pattern("[぀-鿿가-힯]")
_NOTATION = re.compile(r"\{[\d,]+\}|\[\^[^\]]+\]|[a-z_]+|\.|\s+")
_WORDY = ("prose", "front_matter", "comment")
_SET_SIZE = 4
_LONGEST_SENTENCE = 60


@functools.cache
def _codes() -> dict[str, int]:
    names = read_rules("concepts")["concepts"]
    fixed = {"stop": _STOP, "comma": _COMMA, "_": _UNKNOWN}
    return fixed | {name: code for code, name in enumerate(names, _UNKNOWN + 1)}


def _inflections(word: str) -> list[str]:
    if not word.isascii() or len(word) < 3:
        return []
    stem = word.removesuffix("e")
    return [f"{word}s", f"{stem}es", f"{stem}ed", f"{stem}ing"]


@functools.cache
def _lexicon() -> dict[bytes, int]:
    source = read_rules("concepts")
    listed = {w: _codes()[name] for name, text in source["concepts"].items() for w in text.split()}
    implied = {form: code for word, code in listed.items() for form in _inflections(word)}
    listed |= dict.fromkeys(source["skipped"].split(), _SKIPPED)
    listed |= dict.fromkeys(source["unrelated"].split(), _UNKNOWN)
    words = {word.encode(): code for word, code in (implied | listed).items()}
    return words | _MARK_WORDS


@functools.cache
def _unspaced_word() -> re.Pattern[str]:
    """Match the longest known word of a script that has no spaces, trying each initial once."""
    words = sorted(word.decode() for word in _lexicon() if word >= "぀".encode())
    branches = (
        f"{initial}(?:{'|'.join(word[1:] for word in reversed(list(group)))})"
        for initial, group in itertools.groupby(words, key=lambda word: word[0])
    )
    return re.compile(f"({'|'.join(branches)})")


def _expand(source: str, terms: dict[str, str]) -> str:
    def code(name: str) -> str:
        return f"\\x{_codes()[name]:02x}"

    def replace(match: re.Match[str]) -> str:
        token = match[0]
        if token in terms:
            return f"(?:{_expand(terms[token], terms)})"
        if token.startswith("[^"):
            return f"[^{''.join(map(code, token[2:-1].split()))}]"
        if token == ".":
            return f"[^{code('stop')}]"
        return token if token.startswith("{") else token.strip() and code(token)

    return _NOTATION.sub(replace, source)


@functools.cache
def _paraphrases() -> PatternSet[Phrase]:
    source = read_rules("paraphrases")
    expand = functools.partial(_expand, terms=source["terms"])
    phrases = [parse_phrase(entry, expand) for entry in source["rule"]]
    return PatternSet([(phrase.match, phrase) for phrase in phrases], _SET_SIZE)


def _words(text: bytes) -> list[bytes]:
    text = text.translate(_PLAIN)
    for mark, word in _MARKS:
        text = text.replace(mark, word)
    if not text.isascii() and _UNSPACED_SCRIPT.occurs(text):
        wide = text.decode("utf-8", "ignore")
        for wide_mark, wide_word in _WIDE_MARKS:
            wide = wide.replace(wide_mark, wide_word)
        text = " ".join(_unspaced_word().split(wide)).encode()
    return text.split()


class _Prose:
    """The concepts of what a document says outside its code."""

    def __init__(self, document: Document) -> None:
        self._regions = [region for region in document.regions if region.place in _WORDY]
        text = b"".join([document.text[r.start : r.end] + b"\n" for r in self._regions])
        for address in _ADDRESSES:
            text = address.sub(lambda match: b" @".ljust(len(match[0])), text)
        self._text, self._words = text, _words(text)
        codes = map(_lexicon().get, self._words, itertools.repeat(_UNKNOWN))
        self.concepts = bytes(codes).replace(bytes([_SKIPPED]), b"")

    @functools.cached_property
    def _spans(self) -> list[Span]:
        """Where in the document each concept's word is."""
        regions, lexicon = iter(self._regions), _lexicon()
        spans, end, region_end, shift = [], 0, 0, 0
        for word in self._words:
            start = end
            if word not in _MARK_WORDS:
                start = self._text.index(word, end)
                end = start + len(word)
            while start >= region_end:
                region = next(regions)
                shift = region.start - region_end
                region_end += region.end - region.start + 1
            if lexicon.get(word) != _SKIPPED:
                spans.append((start + shift, end + shift))
        return spans

    def hit(self, rule: Rule, start: int, end: int) -> Hit:
        first = end - len(self.concepts[start:end].lstrip(bytes([_STOP, _COMMA])))
        return Hit(rule, self._spans[first][0], self._spans[end - 1][1])

    def sentence(self, start: int, end: int) -> bytes:
        low, high = max(0, start - _LONGEST_SENTENCE), end + _LONGEST_SENTENCE
        before = self.concepts.rfind(_STOP, low, start + 1)
        after = self.concepts.find(_STOP, end - 1, high)
        return self.concepts[max(low, before + 1) : high if after < 0 else after]


def paraphrase_hits(document: Document) -> Iterator[Hit]:
    prose = _Prose(document)
    for phrase in _paraphrases().matching(prose.concepts):
        rule, unless = phrase.rule, phrase.unless
        for span in phrase.match.spans(prose.concepts):
            if unless is None or not unless.occurs(prose.sentence(*span)):
                hit = prose.hit(rule, *span)
                if rule.places is None or document.region_at(hit.start).place in rule.places:
                    yield hit
