"""Text from outside: read from bytes, and made harmless for a terminal."""

import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from skillmill.core.errors import UsageError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_SAMPLE_BYTES = 2**40

# C0 and C1 controls start escape sequences; the others reorder or hide what is shown.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def identify(data: bytes) -> "CharsetMatch | None":
    """Return a file's text with its `encoding` and `bom`, or None if it is not text.

    Valid UTF-8 is always read as UTF-8, and UTF-16 and UTF-32 need their byte order mark. Anything
    else is Windows-1252, if charset-normalizer finds that it reads well as that.
    """
    from charset_normalizer import from_bytes

    return from_bytes(
        data,
        # In other code pages, and in a declared one, an author could hide ASCII from the scanner.
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        preemptive_behaviour=False,
        # One sample, longer than any file. The library skips such a sample for Unicode, which it
        # would otherwise give up for looking messy, and judges a code page on the whole file.
        chunk_size=_SAMPLE_BYTES,
        steps=1 / _SAMPLE_BYTES,  # type: ignore[arg-type]
    ).best()


def decode(data: bytes) -> str | None:
    """Return a file's text without its byte order mark, or None if it is not text."""
    found = identify(data)
    return None if found is None else str(found)


def read_file(path: str | PathLike[str], what: str) -> str:
    """Return the text of a user's file. `what` names it in an error, as in "the deny file"."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {what} {path}: {error.strerror}") from None
    return require_text(data, f"{what} {path}")


def require_text(data: bytes, what: str) -> str:
    """Return the text of a user's input, with Unix line ends."""
    text = decode(data)
    if text is None:
        raise UsageError(f"{what} is not text in a known encoding; save it as UTF-8")
    if "\0" in text:
        raise UsageError(f"{what} is not text: it holds a NUL byte; save it as UTF-8")
    return unix_line_ends(text)


def unix_line_ends(text: str) -> str:
    # Converting a Windows file to Windows line ends again doubles the carriage return.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Spell out control characters as escapes, keeping line breaks and tabs."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def unfenced(text: str) -> str:
    """Blank the Markdown fence that was copied with a whole file. Lines keep their numbers."""
    fenced = re.fullmatch(r"(\s*)```\w*(\n(?:.*\n)?)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text
