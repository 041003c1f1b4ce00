"""Text from outside: read from bytes, and made harmless for a terminal."""

import re

# C0 and C1 controls start escape sequences; the others reorder or hide what is shown.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def decode(data: bytes) -> str | None:
    """Return the text of a file in whatever encoding it was saved, or None if it is not text."""
    from charset_normalizer import from_bytes

    best = from_bytes(data, preemptive_behaviour=False).best()
    return None if best is None else str(best)


def printable(text: str) -> str:
    """Spell out control characters as escapes, keeping line breaks and tabs."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))
