"""The shape of a skill's body: how long it is, how it is laid out, and in what language."""

import re
import string
from typing import Literal, NamedTuple

from skillmill.core.languages import language_of

SizeClass = Literal["compact", "standard", "detailed", "comprehensive"]

# Each class starts at this many tokens. The Agent Skills specification advises under 5,000.
_SIZE_CLASSES: tuple[tuple[int, SizeClass], ...] = (
    (5000, "comprehensive"),
    (2000, "detailed"),
    (800, "standard"),
    (0, "compact"),
)

# Each byte of UTF-8 becomes a letter for its kind; a character's first byte tells its script.
_KINDS = {
    ".": range(0x80),
    "a": string.ascii_letters.encode(),
    "0": string.digits.encode(),
    " ": b" \t",
    "\n": b"\n",
    "-": range(0x80, 0xC0),  # the rest of a character
    "2": range(0xC0, 0xE0),  # accents, Greek, Cyrillic, Arabic
    "3": range(0xE0, 0xF0),  # Indic scripts, symbols
    "j": [0xE3],  # kana and CJK punctuation
    "h": range(0xE4, 0xEA),  # Han
    "k": range(0xEA, 0xEE),  # Hangul
    "4": range(0xF0, 0x100),  # emoji
}
_KIND_OF = {byte: ord(kind) for kind, members in _KINDS.items() for byte in members}
_TO_KINDS = bytes(_KIND_OF[byte] for byte in range(256))
# Tokens per occurrence: a least-squares fit, checked by benchmarks/parse.py.
_TOKENS_PER = {
    b"a": 0.05,
    b" a": 0.75,
    b".a": 0.57,
    b"0": 1.36,
    b".": 1.15,
    b"..": -1.56,
    b"\n": 0.57,
    b"2": 0.32,
    b"3": 0.81,
    b"j": 0.67,
    b"h": 1.05,
    b"k": 0.69,
    b"4": 5.23,
}

_FENCE = re.compile(r"\n[ \t>]*+(?:(?:[-*]|\d++\.) )?(`{3,}+|~{3,}+)([^\n]*)")
_STEP = re.compile(
    r"\n {0,3}(?:#{1,6} +)?(?:\*\*)?"
    r"(?:\d{1,3}(?:[.)][ *]|、)|(?i:step|étape|schritt|paso|шаг|步[骤驟]|ステップ) ?\d"
    r"|第[\d一二三四五六七八九十]{1,3}步)"
)


class Profile(NamedTuple):
    tokens: int
    size_class: SizeClass
    steps: int
    examples: int
    language: str


def profile(body: str) -> Profile:
    tokens = estimate_tokens(body)
    prose, code_blocks = _without_code(body)
    return Profile(
        tokens=tokens,
        size_class=next(name for least, name in _SIZE_CLASSES if tokens >= least),
        steps=len(_STEP.findall(prose)),
        examples=code_blocks,
        language=language_of(prose),
    )


def estimate_tokens(text: str) -> int:
    """Estimate what a current multilingual BPE tokenizer would count, without loading one."""
    kinds = text.encode("utf-8", "replace").translate(_TO_KINDS)
    estimate = sum(weight * kinds.count(pattern) for pattern, weight in _TOKENS_PER.items())
    return max(round(estimate), min(len(text), 1))


def _without_code(body: str) -> tuple[str, int]:
    """Cut out fenced code blocks, and count them. Only a fence as long, and bare, closes one."""
    text = "\n" + body
    kept, start, blocks, opener = [], 0, 0, ""
    for line in _FENCE.finditer(text):
        fence, info = line.groups()
        if not opener and "`" not in info:
            kept.append(text[start : line.start()])
            blocks, opener = blocks + 1, fence
        elif opener and fence.startswith(opener) and not info.strip():
            start, opener = line.end(), ""
    if not opener:
        kept.append(text[start:])
    return "".join(kept), blocks
