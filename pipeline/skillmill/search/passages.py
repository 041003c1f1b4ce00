"""Cut a task into passages that an embedding model can read whole."""

import itertools
import math
import re

PASSAGE_TOKENS = 160
"""Room for the longest passage, even of code or data."""

_TARGET = 64
_LONGEST = 96
# About one token each: a stretch of a word, a few digits, or any other character.
_TOKEN = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,3}|\S")
_BREAK = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")
# Markup and the punctuation of code take a model's time and tell it nothing.
_NOISE = re.compile(r"[`*#|{}\[\]<>\"=_~\\]+|-{2,}|\.{2,}")


def split_passages(task: str) -> list[str]:
    """Pack whole sentences and lines into passages of similar length. No word is left out."""
    pieces = [piece for line in _BREAK.split(task) for piece in _pieces(line)]
    total = sum(size for _, size in pieces)
    share = total / max(1, math.ceil(total / _TARGET - 0.5))
    passages: list[list[str]] = [[]]
    filled = 0
    for text, size in pieces:
        if filled and filled + size / 2 > share:
            passages.append([])
            filled = 0
        passages[-1].append(text)
        filled += size
    return [" ".join(passage) for passage in passages]


def _pieces(line: str) -> list[tuple[str, int]]:
    """Return a line and its size, in several parts if it is too long for one passage."""
    text = " ".join(_NOISE.sub(" ", line).split())
    if not any(map(str.isalnum, text)):
        return []
    starts = [token.start() for token in _TOKEN.finditer(text)]
    step = math.ceil(len(starts) / math.ceil(len(starts) / _LONGEST))
    cuts = [*starts[::step], len(text)]
    return [(text[start:end], step) for start, end in itertools.pairwise(cuts)]
