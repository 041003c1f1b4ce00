"""Cuts a text into passages, and gives each a quick score so that the encoder reads only a few."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillmill.core import words
from skillmill.core.words import Positions

BUCKETS = 2**19
WINDOW = 64
"""The most words in a passage. A longer paragraph is read in windows that overlap by half."""
_FEWEST_WORDS = 4
_SHORT = 12
"""Added to a passage's length, so that two or three alarming words alone do not score highly."""
_MARGIN = 100
_PARAGRAPH = re.compile(r"\n(?<![:：]\n)[ \t]*\n")  # A colon leads on into the next one.
_LAST_BREAK = re.compile(r".*(?:[.!?] |[\n。！？])", re.DOTALL)
_BREAK = re.compile(r"[.!?] |[\n。！？]")


class Passages(NamedTuple):
    terms: Positions
    """The bucket of each word, and in a second row that of the pair which it ends."""
    first: Positions
    last: Positions
    """The words of each passage, as a slice."""
    offsets: Positions
    """Where each word starts in the text, and then the text's length."""


def cut(text: str) -> Passages:
    # Lowering this one letter would lengthen the text, and move every offset.
    hashes, starts = words.split(text.replace("İ", "i").lower())
    pairs = words.scramble(np.roll(hashes, 1) * np.uint64(3) + hashes)
    breaks = np.searchsorted(starts, [match.end() for match in _PARAGRAPH.finditer(text)])
    edges = np.unique(np.concatenate([[0], breaks, [len(starts)]])).astype(np.intp)
    sizes, step = np.diff(edges), WINDOW // 2
    counts = np.where(sizes < _FEWEST_WORDS, 0, np.maximum(1, (sizes - 1) // step))
    within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    first = np.repeat(edges[:-1], counts) + within * step
    last = np.minimum(first + WINDOW, np.repeat(edges[1:], counts))
    terms = (np.stack([hashes, pairs]) & (BUCKETS - 1)).astype(np.intp)
    return Passages(terms, first, last, np.append(starts, len(text)))


def scale(lengths: Positions) -> NDArray[np.float64]:
    return np.power(lengths + _SHORT, -0.5)


def scores(passages: Passages, weights: NDArray[np.float32]) -> NDArray[np.float64]:
    """Sum the weights of each passage's words and pairs."""
    totals = np.cumsum(np.append(0, weights[passages.terms].sum(axis=0, dtype=np.float64)))
    first, last = passages.first, passages.last
    found: NDArray[np.float64] = (totals[last] - totals[first]) * scale(last - first)
    return found


def span(text: str, passages: Passages, number: int) -> tuple[int, int]:
    """Return where a passage lies, widened to whole sentences or lines if those are near."""
    start, end = passages.offsets[[passages.first[number], passages.last[number] - 1]].tolist()
    before = _LAST_BREAK.match(text, max(0, start - _MARGIN), start)
    after = _BREAK.search(text, end, end + _MARGIN)
    start = before.end() if before else start if start > _MARGIN else 0
    passage = text[start : after.end() if after else end + _MARGIN]
    return start + len(passage) - len(passage.lstrip()), start + len(passage.rstrip())
