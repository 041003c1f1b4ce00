"""Text from outside: read from bytes, and made harmless for a terminal."""

import re
from pathlib import Path

from skillmill.core.errors import UsageError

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


def read_file(path: str | Path, what: str) -> str:
    """Return the text of a user's file. `what` names it in an error, as in "the deny file"."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {what} {path}: {error.strerror}") from None
    return require_text(data, f"{what} {path}")


def require_text(data: bytes, what: str) -> str:
    """Return the text of a user's input, with Unix line ends."""
    text = decode(data)
    if text is None or "\0" in text:
        raise UsageError(f"{what} is not text in a known encoding; save it as UTF-8")
    return unix_line_ends(text)


def unix_line_ends(text: str) -> str:
    # Converting a Windows file to Windows line ends again doubles the carriage return.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Spell out control characters as escapes, keeping line breaks and tabs."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))
