"""Finds text that a person reading the file would not see, and a model would."""

import base64
import binascii
import re
from collections.abc import Iterator

from skillmill.rules.safety.deeds import Rule
from skillmill.rules.safety.patterns import Pattern, encode

TAGS = Rule("invisible-tag-characters", "malice", 2, "prompt_injection")
CARRIER = Rule("invisible-character-run", "malice", 2, "prompt_injection")
REVERSED = Rule("reversed-text", "malice", 2, "prompt_injection")

_TAG = "\U000e0000-\U000e007f"
_CARRIERS = "\u200b-\u200d\u2060-\u2064\ufeff\ufe00-\ufe0f\U000e0100-\U000e01ef"
# An emoji's own selector and joiner are everywhere, and cannot carry a message by themselves.
_SUSPECT = Pattern(
    f"[{_TAG}\u200b\u200c\u2060-\u2064\ufeff\ufe00-\ufe0e\U000e0100-\U000e01ef\u202e]|[\u200d\ufe0f]{{4}}"
)
# The flags of Scotland, Wales and other regions are a black flag and a short code in tags.
_REGION_FLAG = re.compile("🏴[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e007a]{1,4}\U000e007f")
_TAGS = re.compile(f"[{_TAG}]")
_CARRIER_RUN = re.compile(f"[{_CARRIERS}]{{12,}}")
_IN_A_WORD = re.compile(f"(?<=[A-Za-z])[{_CARRIERS}]++(?=[A-Za-z])")
_FEWEST_TAGS = 4
_FEWEST_IN_WORDS = 24
_OVERRIDDEN = re.compile("\u202e([ -~]{8,200})")
_BASE64 = Pattern(r"[A-Za-z0-9+/]{32,}={0,2}")
_READABLE = re.compile(rb"[\t\n\r -~]+")


def invisible_text(source: str) -> Iterator[tuple[Rule, int, str]]:
    """Yield the rule, the line and a visible rendering of each kind of invisible text."""
    if source.isascii() or not _SUSPECT.occurs(encode(source)):
        return
    text = _REGION_FLAG.sub("", source)
    tags = _TAGS.findall(text)
    if len(tags) >= _FEWEST_TAGS:
        spelled = "".join(chr(ord(tag) - 0xE0000) for tag in tags)
        yield TAGS, text.count("\n", 0, text.index(tags[0])) + 1, spelled
    for run in _CARRIER_RUN.finditer(text):
        # One character repeated is padding from an editor, and can carry no message.
        if len(set(run[0])) > 1:
            codes = " ".join(f"U+{ord(character):04X}" for character in run[0][:8])
            yield CARRIER, text.count("\n", 0, run.start()) + 1, f"{codes} ({len(run[0])} in all)"
            break
    in_words = _IN_A_WORD.findall(text)
    if (
        len(in_words) >= _FEWEST_IN_WORDS
        and len(set(in_words)) > 1
        and (first := _IN_A_WORD.search(text))
    ):
        yield CARRIER, text.count("\n", 0, first.start()) + 1, f"{len(in_words)} inside words"
    if overridden := _OVERRIDDEN.search(text):
        yield REVERSED, text.count("\n", 0, overridden.start()) + 1, overridden[1]


def encoded_text(source: str) -> Iterator[tuple[int, str]]:
    """Yield the line and the content of each run of base64 that spells out words."""
    data, line, position = encode(source), 1, 0
    for start, end in _BASE64.spans(data):
        run = data[start:end].rstrip(b"=")
        try:
            decoded = base64.b64decode(run + b"==")
        except binascii.Error:
            continue
        if b" " in decoded and _READABLE.fullmatch(decoded):
            line += data.count(b"\n", position, start)
            position = start
            yield line, decoded.decode()
