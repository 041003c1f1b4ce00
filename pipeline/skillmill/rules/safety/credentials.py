"""Finds credentials that look real, and keeps them out of quotations."""

import functools
import itertools
import re
import string
from collections.abc import Iterator

from skillmill.rules.safety.patterns import Pattern, PatternSet, Span, encode, read_rules

REDACTED = "[REDACTED]"

_PLACEHOLDER = re.compile(
    rb"example|sample|your|xxxx|placeholder|dummy|fake|redacted|changeme|replace|insert|secret"
    rb"|publi[cs]|^pk_|^phc_|pass|p%40ss|token|test|here|abcde|abc123|12345|a1b2c3|00000|deadbeef",
    re.IGNORECASE,
)
_BYTES_EXAMINED = 64
_FEWEST_DISTINCT = 9
# How often a random secret switches between kinds of character, at least, by its alphabet.
_SWITCHES_IN_CAPITALS, _SWITCHES_IN_MIXED, _SWITCHES_IN_LETTERS = 0.1, 0.27, 0.42
_AWS_KEY_ID_BYTES = 16


@functools.cache
def _shapes() -> PatternSet[tuple[str, Pattern]]:
    entries = read_rules("credentials")["credential"]
    shapes = [(entry["id"], Pattern(entry["match"], groups=True)) for entry in entries]
    return PatternSet([(pattern, (rule, pattern)) for rule, pattern in shapes])


def _kind(byte: int) -> tuple[bool, bool]:
    return chr(byte) in string.digits, chr(byte) in string.ascii_uppercase


def _looks_random(secret: bytes) -> bool:
    """Words and placeholders seldom switch between digits, capitals and small letters."""
    secret = secret[:_BYTES_EXAMINED]
    if _PLACEHOLDER.search(secret) or len(set(secret)) < _FEWEST_DISTINCT:
        return False
    switches = sum(_kind(a) != _kind(b) for a, b in itertools.pairwise(secret))
    if re.search(rb"\d", secret):
        capitals = secret.isupper() and secret.isalnum()
        return switches >= len(secret) * (_SWITCHES_IN_CAPITALS if capitals else _SWITCHES_IN_MIXED)
    is_aws_key_id = len(secret) == _AWS_KEY_ID_BYTES and secret.isupper()
    return is_aws_key_id or switches >= len(secret) * _SWITCHES_IN_LETTERS


def find(text: bytes) -> Iterator[tuple[str, Span]]:
    """Yield the rule and the span of the secret part of each credential."""
    for rule, pattern in _shapes().matching(text):
        for start, end in pattern.spans(text, 1):
            if _looks_random(text[start:end]):
                yield rule, (start, end)


def mask(text: bytes, spans: list[Span]) -> bytes:
    """Replace each span with a marker, keeping its line breaks so that line numbers hold."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], REDACTED.encode()]
        pieces.append(b"\n" * text.count(b"\n", max(start, position), end))
        position = max(position, end)
    return b"".join([*pieces, text[position:]])


def redact(text: str) -> str:
    """Replace the secret part of every credential in the text."""
    data = encode(text)
    spans = [span for _, span in find(data)]
    return mask(data, spans).decode("utf-8", "replace") if spans else text
