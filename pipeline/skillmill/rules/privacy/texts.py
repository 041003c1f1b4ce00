"""Personal data in one text, whose bytes are UTF-8 or any other encoding that keeps ASCII."""

import functools
import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple, Protocol

from skillmill.rules.privacy import emails, homes, phones
from skillmill.rules.privacy.words import line_before
from skillmill.rules.safety.patterns import Pattern, PatternSet, Span, encode

Kind = Literal["email", "phone", "home"]


class _Finder(Protocol):
    SIGN: str
    """A simple pattern, without which a text has nothing to find."""

    def find(self, text: bytes, topic: str) -> Iterator[Span]:
        """Yield those that seem to be a person's."""

    def mentions(self, text: bytes) -> Iterator[Span]:
        """Yield all that could spell one. They may overlap."""

    def key(self, value: str, /) -> str:
        """Return what all spellings of a value have in common."""


_FINDERS: dict[Kind, _Finder] = {"email": emails, "phone": phones, "home": homes}
# Each is the file's notice that it was changed. None needs quoting in YAML, a shell or a path.
_MARKER = "REDACTED_BY_SKILLMILL"
MARKERS = {"email": "redacted-by-skillmill@example.invalid", "phone": _MARKER, "home": _MARKER}
_COPYRIGHT = re.compile(
    r"(?i:copyright)(?:Text:|\W{0,3}(?:©|\([cC]\)|\d{4})|:? (?!Notice|Licen|Holder|Owner)[A-Z])"
    r"|©|\([cC]\) *(?:\d{4}|[A-Z][^<]*<\Z)|版权所有|版權所有".encode()
)
_NOTICE_BYTES = 200
"""How far a copyright notice reaches along its line, which may be a whole minified script."""
_SHORTEST_PIECE = 5
_PUNCTUATION = re.compile(r"[\W_]+")


class Datum(NamedTuple):
    kind: Kind
    value: str
    """As it is written. Of a home folder, the account's name."""

    @property
    def key(self) -> tuple[Kind, str]:
        return self.kind, _FINDERS[self.kind].key(self.value)


def find(text: bytes, topic: str = "") -> list[tuple[int, Datum]]:
    """Return each with its offset, in order. `topic` is the name of the skill."""
    return sorted(
        (start, Datum(kind, text[start:end].decode()))
        for kind in _signs().matching(text)
        for start, end in _FINDERS[kind].find(text, topic)
        if not _in_copyright(text, start)
    )


def redact(text: bytes, known: Collection[Datum]) -> bytes:
    """Replace these wherever they stand, but in a copyright line. Lines keep their numbers."""
    keys = {datum.key for datum in known}
    places = sorted(
        (start, end, kind)
        for kind in {datum.kind for datum in known}
        for start, end in _FINDERS[kind].mentions(text)
        if Datum(kind, text[start:end].decode()).key in keys and not _in_copyright(text, start)
    )
    pieces, position = [], 0
    for start, end, kind in places:
        if start >= position:
            pieces += [text[position:start], MARKERS[kind].encode()]
        position = max(position, end)
    return b"".join([*pieces, text[position:]])


def redact_words(words: str, known: Collection[Datum] = (), topic: str = "") -> str:
    """Redact what was said of a skill: the `known` values, and any others."""
    text = encode(words)
    return redact(text, {*known, *(datum for _, datum in find(text, topic))}).decode()


def redact_excerpt(words: str, known: Collection[Datum], topic: str = "") -> str:
    """Redact what was cut from a skill. The cut may have left part of a value at either end."""
    words = redact_words(words, known, topic)
    for _, value in sorted(known):
        for size in range(len(value), _SHORTEST_PIECE - 1, -1):
            if words.endswith(value[:size]):
                words = words[:-size] + _MARKER
            if words.startswith(value[-size:]):
                words = _MARKER + words[size:]
    return words


def shows(tag: str, known: Collection[Datum]) -> bool:
    """Whether a tag, which has lost its case and punctuation, has the telling part of a value."""
    letters = _PUNCTUATION.sub("", tag.lower())
    for datum in known:
        name = datum.key[1].partition("@")[0]
        if _PUNCTUATION.sub("", name) in letters or tag.lower() in _PUNCTUATION.split(name):
            return True
    return False


@functools.cache
def _signs() -> PatternSet[Kind]:
    """Most texts have no sign of any kind, which one pass shows."""
    return PatternSet([(Pattern(finder.SIGN), kind) for kind, finder in _FINDERS.items()])


def _in_copyright(text: bytes, at: int) -> bool:
    return bool(_COPYRIGHT.search(line_before(text, at, _NOTICE_BYTES)))
