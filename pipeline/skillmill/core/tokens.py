"""How many tokens a text takes, near enough for sizes and costs."""

import string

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


def estimate_tokens(text: str) -> int:
    """Estimate what a current multilingual BPE tokenizer would count, without loading one."""
    kinds = text.encode("utf-8", "replace").translate(_TO_KINDS)
    estimate = sum(weight * kinds.count(pattern) for pattern, weight in _TOKENS_PER.items())
    return max(round(estimate), min(len(text), 1))
