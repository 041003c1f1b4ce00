"""What the small models see of a skill: counts of hashed terms, and the shape of its text."""

import itertools
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

BODY_CHARS = 7000
"""As much as the labels' model saw. The safety analysis, by contrast, reads everything."""

BLOCKS = ("summary", "letters", "opening", "body")
"""Kinds of term, each weighted and normalised apart: the words and word pairs of the name and
description, their 4-grams of letters, their words with the body's first, and the body's words."""

SUMMARY_MEASURES = 11

_OPENING_TOKENS = 200

# A word, one character of a script without spaces, or a run of punctuation.
_TOKEN = re.compile(r"[a-z0-9ß-ɏͰ-ӿ]+|[^\W_]|[^\w\s]+")
_NUMBERED = re.compile(r"\n *\d+\. ")
_PROPER = re.compile(r"[a-z,] [A-Z]")
_TRIGGER = re.compile(r"\b(when|whenever|triggers?|use (it |this )?for)\b|当|時|场景|触发|때")
_BODY_MARKS = (
    "`",
    "```",
    "\n#",
    "\n- ",
    "\n|",
    "://",
    "](",
    "**",
    "—",
    "(",
    "; ",
    ". ",
    " --",
    ".md",
)
_BODY_WORDS = (
    ("not", "never", "don", "only", "instead", "without"),
    ("if", "when", "unless", "otherwise", "because", "so"),
    ("the", "a", "it", "is", "that"),
    ("user",),
    ("practices", "comprehensive", "ensure", "various", "appropriate", "robust", "leverage"),
)


@dataclass(frozen=True, slots=True)
class Features:
    terms: NDArray[np.uint32]
    """Sorted hashes. The top two bits number the term's block."""
    counts: Floats
    shape: Floats
    """`SUMMARY_MEASURES` measures of the name and description, then those of the body."""
    words: Counter[str]
    """Of the body."""


def extract(name: str, description: str, body: str) -> Features:
    body = body[:BODY_CHARS]
    summary = f"{name} {description[:1500]}".lower()
    words = _TOKEN.findall(summary)
    spaced = " ".join(filter(str.isalnum, words))[:400]
    tokens = _TOKEN.findall(body.lower())
    body_counts = Counter(tokens)
    blocks = (
        Counter([*words, *map(" ".join, itertools.pairwise(words))]),
        Counter([spaced[start : start + 4] for start in range(len(spaced) - 3)]),
        Counter(filter(str.isalnum, words + tokens[:_OPENING_TOKENS])),
        body_counts,
    )
    hashes = np.concatenate([hash_terms(*each) for each in zip(BLOCKS, blocks, strict=True)])
    counts = np.fromiter(itertools.chain(*(block.values() for block in blocks)), np.float32)
    terms, first = np.unique(hashes, return_index=True)
    shape = _summary_shape(name, description, words) + _body_shape(
        description, body, words, body_counts
    )
    return Features(terms, counts[first], np.array(shape, np.float32), body_counts)


def hash_terms(block: str, terms: Iterable[str]) -> NDArray[np.uint32]:
    """Hashes stand in for terms, so that weights hold no text of the skills they were fitted to."""
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, terms)), np.uint32)
    return hashes >> np.uint32(2) | np.uint32(BLOCKS.index(block) << 30)


def block_of(terms: NDArray[np.uint32]) -> NDArray[np.intp]:
    return (terms >> np.uint32(30)).astype(np.intp)


def _summary_shape(name: str, description: str, words: list[str]) -> list[float]:
    counts = (
        len(name),
        len(description),
        len(description.encode()),
        description.count(","),
        description.count('"') + description.count("'"),
        description.count(". "),
        sum(map(str.isdigit, description)),
        len(_PROPER.findall(description)),
    )
    others = (
        min(len(description), 300),
        _TRIGGER.search(description.lower()) is not None,
        len(set(words)) / max(len(words), 1),
    )
    return [*map(math.log1p, counts), *others]


def _body_shape(
    description: str, body: str, summary: list[str], words: Counter[str]
) -> list[float]:
    """Dense, conditional, specific text scores well; thin outlines and lists of links do not."""
    data = body.encode()
    total, size, packed = words.total() + 1, len(body) + 1, len(zlib.compress(data, 1))
    promised = {word for word in summary if len(word) > 3}
    counts = (
        *map(body.count, _BODY_MARKS),
        *(sum(words[word] for word in group) for group in _BODY_WORDS),
        len(_NUMBERED.findall(body)),
    )
    others = (
        math.log(size),
        math.log(packed),
        math.log1p(len(description)),
        math.log(size / (body.count("\n") - body.count("\n\n") + 1)),
        packed / (len(data) + 1),
        len(data) / size,
        len(words) / total**0.8,
        sum(map(len, body.split("```")[1::2])) / size,
        len(promised & words.keys()) / (len(promised) + 1),
    )
    return [*(math.sqrt(count / total) for count in counts), *others]
