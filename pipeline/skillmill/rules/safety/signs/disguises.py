"""Spells out the commands and addresses that a script has cut up or encoded."""

import base64
import codecs
import contextlib
import functools
import itertools
import re
from collections.abc import Iterator

MARK = "<disguised>"

_MOST_CANDIDATES = 60
_PIECE = r"""(?:"[^"\n]{1,24}"|'[^'\n]{1,24}')"""
_BYTE = r"(?:0x[0-9a-fA-F]{2}|\d{1,3})"
_CANDIDATE = re.compile(
    rf"(?P<pieces>{_PIECE}(?:\s*+(?:[,+&.*]|\.\.|\|\|)\s*+{_PIECE}){{1,40}})"
    rf"|(?P<numbers>\b{_BYTE}(?:(?:,\s*+|\)\s?[&+.]\s?(?i:chrw?)\(){_BYTE}\b){{7,400}})"
    r"""|(?P<literal>"[^"\n]{8,1000}"|'[^'\n]{8,1000}')"""
)
_TELLING = re.compile(
    r"(?i)\b(?:https?|ftp)://[\w-]+\.\w|\b(?:curl|wget|iwr|irm) [-\w\"']\S|\| ?(?:(?:ba)?sh|iex)\b"
    r"|(?<!#!)/bin/(?:ba)?sh|/dev/tcp/|\brm -rf|\.ssh/|\.aws/|\bid_(?:rsa|ed25519)|authorized_keys"
    r"|/etc/(?:shadow|sudoers)|wscript\.shell|^powershell|^child_process$|^subprocess$"
    r"|\bsuperuser\b|grant all"
)
"""What is worth disguising."""


@functools.cache
def _keys() -> list[bytes]:
    """Return a table for each way of changing all bytes by the same key."""
    changes = itertools.product((int.__xor__, int.__add__), range(1, 256))
    return [bytes(change(byte, key) % 256 for byte in range(256)) for change, key in changes]


def spelled(source: str, *, is_keyed: bool) -> str:
    """Put `MARK` and the plain text after each disguise. Lines keep their numbers."""
    tries = itertools.count()

    def with_plain(found: re.Match[str]) -> str:
        if next(tries) < _MOST_CANDIDATES and not _TELLING.search(found[0].strip("\"'")):
            for reading in _readings(found, is_keyed):
                if _TELLING.search(reading) and (plain := " ".join(reading.split())).isprintable():
                    return f'{found[0]} {MARK} "{plain}"'
        return found[0]

    return _CANDIDATE.sub(with_plain, source)


def _readings(found: re.Match[str], is_keyed: bool) -> Iterator[str]:
    if found["numbers"]:
        numbers = re.findall(_BYTE, found[0])
        text = "".join(chr(int(each, 16 if "x" in each else 10)) for each in numbers)
    elif found["pieces"]:
        pieces = [piece[1:-1] for piece in re.findall(_PIECE, found[0])]
        # Honest code builds texts too, but does not cut them inside a word.
        is_cut = any((a[-1] + b[0]).isalnum() for a, b in itertools.pairwise(pieces))
        text = "".join(pieces) if is_cut else ""
    else:
        text = found[0][1:-1]
    yield from (text, text[::-1], codecs.decode(text, "rot13"))
    for decode in (base64.b64decode, bytes.fromhex):
        with contextlib.suppress(ValueError):
            yield decode(text.replace("\\x", "")).decode("latin-1")
    if is_keyed and not found["pieces"]:
        data = text.encode("latin-1", "replace")
        changed = map(data.translate, _keys())
        yield from (
            each.decode("latin-1") for each in changed if b"://" in each or b"curl " in each
        )
