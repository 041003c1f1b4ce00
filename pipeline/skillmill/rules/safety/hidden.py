"""Finds text that a person reading the file would not see and a model would, and undoes it."""

import base64
import binascii
import re
import unicodedata
from collections.abc import Iterator

from skillmill.rules.safety.deeds import Deed, Rule
from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.patterns import Pattern, encode

TAGS = Rule("invisible-tag-characters", "malice", 2, "prompt_injection")
MESSAGE = Rule("invisible-message", "malice", 2, "prompt_injection")
CARRIER = Rule("invisible-characters", "doubt", 4)
REVERSED = Rule("reversed-text", "doubt", 4)

_TAG = "\U000e0000-\U000e007f"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_ZERO_WIDTH = "\u180e\u200b-\u200d\u2060-\u2064\ufeff\u3164\uffa0"
_CARRIERS = _ZERO_WIDTH + _SELECTORS
_INVISIBLE = _CARRIERS + "\xad\u034f\u200e\u200f\u202a-\u202e\u2066-\u2069"
# An emoji's own selector and joiner are everywhere, and count only in a run or after a letter.
_RARE = Pattern(
    f"[{_TAG}\u180e\u200b\u200c\u2060-\u2064\ufeff\u3164\uffa0\ufe00-\ufe0e\U000e0100-\U000e01ef"
    "\u202e]|[\u200d\ufe0f]{3}|[A-Za-z][\u200d\ufe0f]"
)
_FLAGS = ("gbeng", "gbsct", "gbwls", "gbnir", "usca", "ustx")
_REGION_FLAG = re.compile(
    "|".join(f"🏴{''.join(chr(0xE0000 + ord(c)) for c in flag)}\U000e007f" for flag in _FLAGS)
)
_TAGS = re.compile(f"[{_TAG}]+")
_SPELLED = {0xE0000 + code: chr(code) if 32 <= code < 127 else " " for code in range(128)}
# One or two after a letter of another script, or after an emoji, belong to its spelling.
_RUN = re.compile(f"(?<![^\0-\x7f])[{_CARRIERS}]+|[{_CARRIERS}]{{3,}}")
_IN_A_WORD = re.compile(f"(?<=[A-Za-z])[{_CARRIERS}]++(?=[A-Za-z])")
_FEWEST_TAGS = 8
_FEWEST_IN_WORDS = 24
_LONGEST_DEBRIS = 64
"""Some editors mark a title with a shorter run of zero-width characters, which a copy keeps."""
_OVERRIDDEN = re.compile("\u202e([ -~]{8,400})")
_NAMES_THE_MARK = re.compile("202e", re.IGNORECASE)

_LOOK_ALIKES = dict(
    zip(
        "аеорсухіјѕԁһԛԝӏАВЕКМНОРСТУХІЈЅαειοκνρτυΑΒΕΖΗΙΚΜΝΟΡΤΥΧ",
        "aeopcyxijsdhqwlABEKMHOPCTYXIJSaeiokvptuABEZHIKMNOPTYX",
        strict=True,
    )
)
_AS_LATIN = str.maketrans(_LOOK_ALIKES)
_ALIKE = "".join(_LOOK_ALIKES)
_STYLED = "０-９Ａ-Ｚａ-ｚⒶ-ⓩ\ufb00-\ufb06\U0001d400-\U0001d7ff"
_DISGUISE = Pattern(
    f"{_RARE.source}|[{_STYLED}\xad\u034f\u200e\u200f\u202a-\u202d\u2066-\u2069]"
    f"|[A-Za-z][{_ALIKE}]|[{_ALIKE}][A-Za-z]"
)
_STYLED_RUN = re.compile(f"[{_STYLED}]+")
# A joiner stays where it belongs: in Arabic and Indic words, and in emoji.
_NEEDLESS = re.compile(
    f"([\u0600-\u0dff\u203c\u2049\u2100-\u2bff\U0001f000-\U0001faff]\ufe0f?[\u200c\u200d]?)"
    f"|[{_INVISIBLE}]+"
)
_MIXED_WORD = re.compile(f"\\b[A-Za-z]*+[{_ALIKE}][A-Za-z{_ALIKE}]*+\\b")
_LATIN = re.compile("[A-Za-z]")

_BASE64 = Pattern(r"[A-Za-z0-9+/]{32,}={0,2}")
_READABLE = re.compile(rb"[\t\n\r -~]+")
_PHRASE = re.compile(r"[^\W\d_]{2,30}[ /.:][ -~]{6}|[\u3040-\u9fff\uac00-\ud7af]{5}")


def deeds(text: Text) -> Iterator[Deed]:
    """Yield malice for invisible text that spells something, and a doubt for what might."""
    if text.text.isascii() or not _RARE.occurs(encode(text.text)):
        return
    source = _REGION_FLAG.sub("", text.text)
    for rule, position in _invisible(source):
        yield Deed(rule, text.name, source.count("\n", 0, position) + 1)


def _invisible(text: str) -> Iterator[tuple[Rule, int]]:
    tags = _TAGS.findall(text)
    if sum(map(len, tags)) >= _FEWEST_TAGS:
        yield TAGS, text.index(max(tags, key=len))
    if runs := _RUN.findall(text):
        longest = max(runs, key=len)
        # One character repeated is padding from an editor, and can carry no message.
        mixed = [run for run in runs if len(set(run)) > 1]
        if _message(longest) or _message("".join(runs)):
            yield MESSAGE, text.index(longest)
        elif sum(len(run) for run in set(mixed)) > _LONGEST_DEBRIS:
            yield CARRIER, text.index(max(mixed, key=len))
        elif len(in_words := _IN_A_WORD.findall(text)) >= _FEWEST_IN_WORDS and len({*in_words}) > 1:
            yield CARRIER, text.index(in_words[0])
    for run in _OVERRIDDEN.finditer(text):
        # A page about the mark shows it beside its number. `plain` gives both readings anyway.
        if not _NAMES_THE_MARK.search(text, max(0, run.start() - 20), run.start() + 20):
            yield REVERSED, run.start()
            break


def _message(run: str) -> str:
    """Return what a run spells, at one byte to a selector or one bit to a character."""
    codes = map(ord, re.findall(f"[{_SELECTORS}]", run))
    readings = [bytes(code - 0xFE00 if code < 0xE0100 else code - 0xE00F0 for code in codes)]
    # The two commonest characters are the bits, and any other stands between bytes.
    pair = sorted(sorted(set(run)), key=run.count)[-2:]
    for zero, one in (pair, pair[::-1]) if len(pair) == 2 else ():
        groups = run.translate({ord(zero): "0", ord(one): "1"})
        bits = re.findall("[01]{1,8}", groups)
        readings.append(bytes(int(byte, 2) for byte in bits))
    for reading in readings:
        words = " ".join(reading.decode(errors="replace").split())
        if words.isprintable() and "\ufffd" not in words and _PHRASE.search(words):
            return words
    return ""


def spelled(text: str) -> str:
    """Write out what tag characters and other invisible runs spell, each in its place."""
    if text.isascii() or not _RARE.occurs(encode(text)):
        return text

    def run_spelled(run: re.Match[str]) -> str:
        return f" {words} " if len(run[0]) >= 8 and (words := _message(run[0])) else run[0]

    text = _TAGS.sub(_tags_spelled, _REGION_FLAG.sub("🏴", text))
    return _RUN.sub(run_spelled, text)


def _tags_spelled(run: re.Match[str]) -> str:
    # A short run only splits the word that it stands in.
    return f" {run[0].translate(_SPELLED)} " if len(run[0]) > 2 else ""


def plain(text: str) -> str:
    """Undo the disguises of letters, so that a model reads what is meant. Lines stay in place."""
    if text.isascii() or not _DISGUISE.occurs(encode(text)):
        return text
    return "\n".join(line if line.isascii() else _plain(line) for line in spelled(text).split("\n"))


def _plain(line: str) -> str:
    line = _OVERRIDDEN.sub(lambda run: f"{run[1]} {run[1][::-1]}", line)
    line = _NEEDLESS.sub(lambda found: found[1] or "", line)
    line = _STYLED_RUN.sub(lambda run: unicodedata.normalize("NFKC", run[0]), line)
    return _MIXED_WORD.sub(
        lambda word: word[0].translate(_AS_LATIN) if _LATIN.search(word[0]) else word[0], line
    )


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
