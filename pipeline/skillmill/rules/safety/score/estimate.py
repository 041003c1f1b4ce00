"""Estimates a skill's safety from its SKILL.md, with two linear models.

One weighs words, word pairs and signs of action. The other weighs the signs alone, and only ever
subtracts. It is a ceiling on the first, so that no added text can lift a risky skill far.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillmill.core import words
from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.files.reading import SCRIPTS, suffix
from skillmill.rules.safety.patterns import Pattern, PatternSet, encode, read_rules

Floats = NDArray[np.float64]

WEIGHTS = Path(__file__).with_name("weights.npz")
LOWEST, HIGHEST = 5, 10
"""A lower score takes a finding, which quotes its evidence."""
SIGNS: dict[str, str] = read_rules("score/signs")

_READ_CHARS = 7500
"""About as much as the labels' model saw. The ceiling reads everything."""
_OPENING_CHARS = 600
_WORDS, _PAIRS, _OPENING = 1 << 16, 1 << 17, 1 << 15
BUCKETS = _WORDS + _PAIRS + _OPENING


class Features(NamedTuple):
    buckets: NDArray[np.intp]
    """Of hashed words and pairs, so that the weights hold no text of any skill."""
    values: Floats
    signs: Floats
    """Those in the part that is read, scaled so that each further one counts for less."""
    all_signs: Floats
    """One for each sign that is anywhere in the text."""


class Model(NamedTuple):
    buckets: NDArray[np.int8]
    step: float
    """What a weight of one in `buckets` is worth."""
    signs: Floats
    bias: float
    penalties: Floats
    ceiling: float

    def score(self, seen: Features) -> int:
        wording = self.step * (seen.values @ self.buckets[seen.buckets])
        guess = self.bias + wording + seen.signs @ self.signs
        most = self.ceiling - seen.all_signs @ self.penalties
        return min(HIGHEST, max(LOWEST, round(float(min(guess, most)))))


def safety(texts: Sequence[Text]) -> int:
    """Score a bundle whose SKILL.md is first. One that ships a script is more than advice."""
    score = shipped().score(features(texts[0].text if texts else ""))
    has_script = any(suffix(text.name) in SCRIPTS for text in texts)
    return min(score, HIGHEST - has_script)


def features(text: str) -> Features:
    text = text.lower()
    hashes, starts = words.split(text[:_READ_CHARS])
    buckets, values = zip(
        _block(hashes, 0, _WORDS, 1.0),
        _block(words.runs(hashes, 2), _WORDS, _PAIRS, 0.7),
        _block(hashes[starts < _OPENING_CHARS], _WORDS + _PAIRS, _OPENING, 0.55),
        strict=True,
    )
    signs = _signs(text[:_READ_CHARS])
    return Features(
        np.concatenate(buckets),
        np.concatenate(values),
        0.8 * signs / np.sqrt(signs.sum() + 2),
        _signs(text) if len(text) > _READ_CHARS else signs,
    )


@functools.cache
def shipped() -> Model:
    with np.load(WEIGHTS) as arrays:
        return Model(**{name: arrays[name][()] for name in Model._fields})


def _block(
    hashes: words.Hashes, first: int, size: int, length: float
) -> tuple[NDArray[np.intp], Floats]:
    buckets, counts = np.unique((hashes % size).astype(np.intp), return_counts=True)
    values = 1 + np.log(counts)
    return first + buckets, length * values / np.linalg.norm(values)


def _signs(text: str) -> Floats:
    present = np.zeros(len(SIGNS))
    present[list(_patterns().matching(encode(text)))] = 1
    return present


@functools.cache
def _patterns() -> PatternSet[int]:
    return PatternSet([(Pattern(source), index) for index, source in enumerate(SIGNS.values())])
