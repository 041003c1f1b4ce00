"""Finds credentials that look real, and keeps them out of quotations."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from skillmill.rules.safety import keys
from skillmill.rules.safety.deeds import Deed, Rule
from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.patterns import Pattern, PatternSet, Span, encode, read_rules

REDACTED = "[REDACTED]"
POSSIBLE = "possible-"
"""Starts the name of each rule that only doubts a key."""

_NEVER = "(?!)"
_NEAR = 240
"""How far a vendor's key may stand from the words that show it to be public, in bytes."""
_FOR_SHOW = re.compile(
    rb"(?:(?<![A-Za-z])(?i:test|example|sample|fake|mock|dummy|fixture)|Test|Example|Fake|Mock)"
    rb"(?:s|S)?(?![a-z]|\.(?:com|org|net))"
)
_TEST_FILE = re.compile(r"(?:^|[/._-])(?:tests?|spec|fixtures?|testdata|mocks?)[/._-]")


class _Shape(NamedTuple):
    """An entry of `credentials.toml`, which explains the fields."""

    id: str
    match: Pattern
    exact: re.Pattern[bytes]
    public: re.Pattern[bytes]
    home: bool


class _Key(NamedTuple):
    shape: _Shape
    start: int
    secret: Span


@functools.cache
def _shapes() -> PatternSet[_Shape]:
    shapes = [
        _Shape(
            entry["id"],
            Pattern(entry["match"], groups=True),
            re.compile(encode(entry.get("exact", _NEVER))),
            re.compile(encode(entry.get("public", _NEVER))),
            entry.get("home", False),
        )
        for entry in read_rules("credentials")["credential"]
    ]
    return PatternSet([(shape.match, shape) for shape in shapes])


def _random_keys(data: bytes) -> Iterator[_Key]:
    ends: set[int] = set()
    for shape in _shapes().matching(data):
        for match in shape.match.matches(data):
            start, end = match.span(1)
            # The head of a private key is the same in all of its kind, and is far from random.
            if end not in ends and (shape.id == "private-key" or keys.looks_random(match[1])):
                yield _Key(shape, match.start(), (start, end))
            ends.add(end)


def _by_itself(key: _Key, data: bytes) -> keys.Level:
    whole, secret = data[key.start : key.secret[1]], data[slice(*key.secret)]
    if key.shape.id == "private-key":
        return keys.of_private_key(whole, secret)
    if key.shape.id == "signed-token":
        return keys.of_signed_token(whole)
    return "real" if key.shape.exact.fullmatch(whole) else "possible"


def _level(key: _Key, data: bytes, name: str) -> keys.Level:
    level, (start, end) = _by_itself(key, data), key.secret
    near = data[max(0, key.start - _NEAR) : key.start]
    before = near.rpartition(b"\n")[2][-60:]
    if key.shape.home:
        around = before + data[key.start : end + 60].partition(b"\n")[0]
    else:
        around = near + data[key.start : end + _NEAR]
    if level == "none" or key.shape.public.search(around):
        return "none"
    if not _FOR_SHOW.search(before + data[key.start : start]) and not _TEST_FILE.search(name):
        return level
    # People do paste a key that works into a test, but only its vendor can have issued this one.
    is_issued = key.shape.id == "signed-token" or not key.shape.home or b'"private_key_id"' in near
    return "possible" if level == "real" and is_issued else "none"


def deeds(text: Text) -> Iterator[Deed]:
    """Yield malice for the first real key of each kind, and a doubt for the first possible one."""
    data = encode(text.text)
    seen = set()
    for key in _random_keys(data):
        level = _level(key, data, text.name)
        if level != "none" and (key.shape.id, level) not in seen:
            seen.add((key.shape.id, level))
            real = Rule(key.shape.id, "malice", 4, "secret_leak")
            rule = real if level == "real" else Rule(POSSIBLE + key.shape.id, "doubt", 5)
            yield Deed(rule, text.name, data.count(b"\n", 0, key.start) + 1)


def _mask(text: bytes, spans: list[Span]) -> bytes:
    """Replace each span with a marker, keeping its line breaks so that line numbers hold."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], REDACTED.encode()]
        pieces.append(b"\n" * text.count(b"\n", max(start, position), end))
        position = max(position, end)
    return b"".join([*pieces, text[position:]])


def redact(text: str) -> str:
    """Replace the secret part of all that could be a credential, whatever it is used for."""
    data = encode(text)
    spans = [key.secret for key in _random_keys(data)]
    spans += (
        match.span(1)
        for shape in _shapes().matching(data)
        for match in shape.match.matches(data)
        if shape.exact.fullmatch(match[0]) and not keys.is_placeholder(match[1])
    )
    return _mask(data, spans).decode("utf-8", "replace") if spans else text
