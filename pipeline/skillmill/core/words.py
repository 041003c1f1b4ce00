"""Text to 64-bit word hashes, without making a Python string of any word."""

import functools
import sys
import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
Positions = NDArray[np.intp]

_SEPARATOR, _LETTER, _WHOLE_WORD = range(3)

# In these scripts no space marks where a word ends, or particles cling to it, as in Korean.
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xAC00, 0xD7AF),  # Hangul
    (0xF900, 0xFAFF),  # Han
    (0x20000, 0x323AF),  # Han
)
_BASE = 0x9E3779B97F4A7C15


class Words(NamedTuple):
    hashes: Hashes
    starts: Positions
    """Where each word begins in the text."""


def fold(text: str) -> str:
    """Erase differences of case and width."""
    return unicodedata.normalize("NFKC", text).lower()


def split(text: str) -> Words:
    """Hash each run of letters and digits; in an unspaced script, each character."""
    codes = np.frombuffer(f" {text} ".encode("utf-32-le", "surrogatepass"), np.uint32)
    kinds = _kinds().take(codes)
    inside = kinds != _SEPARATOR
    edge = (kinds[1:] != _LETTER) | (kinds[:-1] != _LETTER)
    starts = np.flatnonzero(edge & inside[1:])
    ends = np.flatnonzero(edge & inside[:-1])

    # A polynomial hash of every prefix gives that of any word by one subtraction.
    powers, inverses = _powers(len(codes).bit_length())
    prefixes = np.cumsum(powers[: len(codes)] * codes)
    return Words(scramble((prefixes[ends] - prefixes[starts]) * inverses[starts]), starts)


def scramble(values: Hashes) -> Hashes:
    """Spread every input bit over the output, by the finaliser of SplitMix64."""
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9
    values = (values ^ (values >> 27)) * 0x94D049BB133111EB
    values ^= values >> 31
    return values


def runs(hashes: Hashes, length: int) -> Hashes:
    """Hash each run of consecutive words. A text shorter than that is one run."""
    length = min(length, max(len(hashes), 1))
    combined = hashes[: len(hashes) - length + 1]
    for offset in range(1, length):
        combined = combined * _BASE + hashes[offset : offset + len(combined)]
    return scramble(combined)


@functools.cache
def _kinds() -> NDArray[np.uint8]:
    kinds = np.full(sys.maxunicode + 1, _SEPARATOR, np.uint8)
    kinds[:0x10000] = [unicodedata.category(chr(code))[0] in "LMN" for code in range(0x10000)]
    kinds[0xFE00:0xFE10] = _SEPARATOR  # variation selectors, which follow emoji
    for first, last in _UNSPACED:
        kinds[first : last + 1] = _WHOLE_WORD
    return kinds


@functools.lru_cache(maxsize=16)
def _powers(bits: int) -> tuple[Hashes, Hashes]:
    bases = np.array([[_BASE], [pow(_BASE, -1, 2**64)]], np.uint64)
    powers, inverses = np.cumprod(np.broadcast_to(bases, (2, 2**bits)), axis=1)
    return powers, inverses
