"""The measures of a pair of texts. Each is the same whichever text comes first."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillmill.core.words import Positions
from skillmill.stages.dedup.clusters import Pairs, Values
from skillmill.stages.dedup.columns import Sparse
from skillmill.stages.dedup.sketches import PADDING
from skillmill.stages.dedup.texts import Texts

CHUNK = 2048

_SAME_LANGUAGE = 0.8
"""Wording that agrees beyond this is no further evidence: two fills of a template agree too."""

_TELLING = 40
"""The least weight of a description. A stock phrase has less, and so is like no other."""

_BY_CHANCE = 255
"""The weight of one rare shingle: that much of their prose, any two texts may share."""

_NO_PROSE = 0.05
"""Two texts with a smaller share of prose than this are compared by their code."""


class Features(NamedTuple):
    containment: Values
    """Logarithm of how much of the shorter body is in the longer, boilerplate weighing little."""
    prose: Values
    """The same outside code and addresses, where independent skills on a topic have no overlap."""
    boilerplate: Values
    """How much of the overlap vanishes when boilerplate is discounted."""
    wording: Values
    """Cosine of the words used outside code blocks: low for a translation."""
    name: Values
    description: Values
    """Like `name`, a cosine of words weighted by rarity."""
    swap: Values
    """How much more each repeats a word of its own name or title than the other does."""
    own_subject: Values
    """The share of one's name and title that the other's text says less about."""


def measure(texts: Texts, pairs: Pairs) -> Features:
    left, right = pairs.T
    shared = overlap(texts, pairs)
    wordings = texts.wording[pairs.T].astype(np.float32)
    dots = np.einsum("apw,bpw->abp", wordings, wordings)
    a, b = Side.of(texts, left), Side.of(texts, right)
    (swap_a, own_a), (swap_b, own_b) = _subject(texts, a, b), _subject(texts, b, a)
    return Features(
        containment=log_scale(shared.rare),
        prose=log_scale(shared.prose),
        boilerplate=shared.boilerplate,
        wording=np.clip(_ratio(dots[0, 1], np.sqrt(dots[0, 0] * dots[1, 1])), 0, _SAME_LANGUAGE),
        name=_cosine(texts, a.name, b.name),
        description=_cosine(texts, a.description, b.description, _TELLING),
        swap=np.minimum(swap_a, swap_b),
        own_subject=np.maximum(own_a, own_b),
    )


def containment(texts: Texts, pairs: Pairs) -> Values:
    """How much of the shorter body is in the longer, boilerplate weighing little."""
    parts = (pairs[start : start + CHUNK] for start in range(0, len(pairs), CHUNK))
    return np.concatenate([[], *(overlap(texts, part).rare for part in parts)])


class Side(NamedTuple):
    name: Sparse
    title: Sparse
    description: Sparse
    body: Sparse
    length: NDArray[np.uint32]

    @classmethod
    def of(cls, texts: Texts, rows: Positions) -> "Side":
        return cls(
            name=texts.names[rows],
            title=texts.titles[rows],
            description=texts.descriptions[rows],
            body=texts.counts[rows],
            length=texts.lengths[rows],
        )


class Overlap(NamedTuple):
    """Shares of the shorter body that are in the longer."""

    plain: Values
    rare: Values
    prose: Values
    boilerplate: Values


def overlap(texts: Texts, pairs: Pairs) -> Overlap:
    """Estimate it from the range of hashes in which both samples are complete."""
    left, right = pairs.T
    a, b = texts.samples[left], texts.samples[right]
    limit = np.minimum(np.minimum(a[:, -1:], b[:, -1:]), PADDING - 1)
    row = np.arange(len(a), dtype=np.uint64)[:, None] << 32
    needles, haystack = row | a, (row | b).ravel()
    in_a, in_b = a <= limit, b <= limit
    found = np.searchsorted(haystack, needles)
    shared = in_a & (haystack.take(found, mode="clip") == needles)

    def sums(*weights: NDArray[np.uint8 | np.bool_]) -> list[Values]:
        return [each.sum(axis=1, dtype=np.uint32).astype(np.float64) for each in weights]

    rarity_a, rarity_b = texts.shingle_rarity[left] * in_a, texts.shingle_rarity[right] * in_b
    in_prose_b = texts.in_prose[right]
    written_a, written_b = rarity_a * texts.in_prose[left], rarity_b * in_prose_b
    written_by_both = written_a * (shared & in_prose_b.take(found, mode="clip"))
    all_shared, all_a, all_b = sums(shared, in_a, in_b)
    rare_shared, rare_a, rare_b = sums(rarity_a * shared, rarity_a, rarity_b)
    prose_shared, prose_a, prose_b = sums(written_by_both, written_a, written_b)
    plain = _ratio(all_shared, np.sqrt(all_a * all_b))
    discounted = _ratio(rare_shared, np.sqrt(rare_a * rare_b))
    rare = _ratio(rare_shared, np.minimum(rare_a, rare_b))
    prose = _ratio(np.maximum(prose_shared - _BY_CHANCE, 0), np.minimum(prose_a, prose_b))
    all_code = np.maximum(_ratio(prose_a, rare_a), _ratio(prose_b, rare_b)) < _NO_PROSE
    return Overlap(
        plain=_ratio(all_shared, np.minimum(all_a, all_b)),
        rare=rare,
        prose=np.where(all_code, rare, prose),
        boilerplate=np.maximum(plain - discounted, 0),
    )


def _subject(texts: Texts, this: Side, other: Side) -> tuple[Values, Values]:
    """Compare how often two texts use the words of the first one's name and title.

    A template filled with another subject swaps such words throughout. A copy under a new name
    does not: its body still speaks of the old subject, and hardly of the new name.
    """
    subject = (this.name + this.title).sign()
    count = subject.shape[0]
    pair = np.repeat(np.arange(count), np.diff(subject.indptr))

    def uses(bag: Sparse) -> Values:
        return np.asarray((subject + subject.multiply(bag)).data - 1, np.float64)

    here = uses(this.body) + uses(this.description)
    there = uses(other.body) + uses(other.description)
    named_there = uses(other.name)

    expected = here * np.minimum(_ratio(other.length, this.length), 1)[pair]
    swap = np.zeros(count)
    np.maximum.at(swap, pair, np.log((expected + 1) / (there + named_there + 1)))

    rarity = texts.word_rarity[subject.indices]
    surplus = _ratio(np.maximum(here - there, 0), here) * (named_there == 0)
    own = _ratio(np.bincount(pair, surplus * rarity, count), np.bincount(pair, rarity, count))
    return swap, own


def _cosine(texts: Texts, a: Sparse, b: Sparse, least: float = 0) -> Values:
    def weight(bag: Sparse) -> Values:
        row = np.repeat(np.arange(bag.shape[0]), np.diff(bag.indptr))
        total = np.bincount(row, texts.word_rarity[bag.indices] ** 2, bag.shape[0])
        return np.asarray(total, np.float64)

    return _ratio(weight(a.multiply(b)), np.maximum(np.sqrt(weight(a) * weight(b)), least))


def log_scale(share: Values | float) -> Values:
    return np.asarray(np.log(share + 0.02) / 3)


def _ratio(part: NDArray[np.number], whole: NDArray[np.number]) -> Values:
    return np.asarray(part / np.maximum(whole, 1e-9), np.float64)
