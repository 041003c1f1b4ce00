"""The chance that two texts are duplicates: a logistic model, fitted by benchmarks/dedup.py.

Each measure of a pair is the same whichever text comes first.
"""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from skillmill.core.words import Positions
from skillmill.stages.dedup.clusters import Pairs, Values
from skillmill.stages.dedup.sketches import PADDING
from skillmill.stages.dedup.texts import Sparse, Texts

_SAME_LANGUAGE = 0.8
"""Wording that agrees beyond this is no further evidence: two fills of a template agree too."""

_DERIVED_FROM = 0.3
SHIPPED = Path(__file__).with_name("model.json")

LIKELY = 0.5
BORDERLINE = (0.15, 0.85)
"""The chances between which an LLM, if there is one, has the last word."""

_UNRELATED_ODDS = -1.0
"""The highest log odds for two skills on one topic with little text in common: an LLM's call."""

_CHUNK = 2048


class Thresholds(NamedTuple):
    least: float
    """A pair with a lower chance stays apart."""
    likely: float
    """Where the model merges, if no LLM answers."""
    sure: float
    """From here on no LLM is asked."""


def thresholds(asks_llm: bool, chosen: float | None) -> Thresholds:
    likely = chosen or LIKELY
    if asks_llm:
        return Thresholds(BORDERLINE[0], likely, chosen or BORDERLINE[1])
    return Thresholds(likely, likely, likely)


class Features(NamedTuple):
    containment: Values
    """Logarithm of how much of the shorter body is in the longer, boilerplate weighing little."""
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
    containment, boilerplate = _overlap(texts, texts.body[left], texts.body[right])
    wordings = texts.bodies.wording[texts.body[pairs.T]].astype(np.float32)
    dots = np.einsum("apw,bpw->abp", wordings, wordings)
    a, b = _Side.of(texts, left), _Side.of(texts, right)
    (swap_a, own_a), (swap_b, own_b) = _subject(texts, a, b), _subject(texts, b, a)
    return Features(
        containment=_log_scale(containment),
        boilerplate=boilerplate,
        wording=np.clip(_ratio(dots[0, 1], np.sqrt(dots[0, 0] * dots[1, 1])), 0, _SAME_LANGUAGE),
        name=_cosine(texts, a.name, b.name),
        description=_cosine(texts, a.description, b.description),
        swap=np.minimum(swap_a, swap_b),
        own_subject=np.maximum(own_a, own_b),
    )


def containment(texts: Texts, pairs: Pairs) -> Values:
    """How much of the shorter body is in the longer, boilerplate weighing little."""
    parts = (pairs[start : start + _CHUNK] for start in range(0, len(pairs), _CHUNK))
    return np.concatenate([[], *(_overlap(texts, *texts.body[part.T])[0] for part in parts)])


def unrelated(found: Features) -> NDArray[np.bool_]:
    """Whether the names differ and too little text is shared for one to come from the other."""
    return (found.name < 0.999) & (found.containment < _log_scale(_DERIVED_FROM))


def same_template(texts: Texts, pairs: Pairs) -> NDArray[np.bool_]:
    """Whether the two are one template with another subject filled in.

    A text's subject is what its description repeats of its name or title, and the other text never
    says. Either both have one in all three places, or subjects are most of what differs. This
    needs no rarity, so it holds for a template that was filled only twice.
    """
    a, b = (_Side.of(texts, rows) for rows in pairs.T)
    differences = abs((a.body + a.description) - (b.body + b.description))
    in_subjects, both_named = np.zeros(len(pairs)), np.ones(len(pairs), bool)
    for this, other in (a, b), (b, a):
        declared = (this.name + this.title).multiply(this.description).sign()
        subject = declared - declared.multiply((other.name + other.description + other.body).sign())
        in_subjects += differences.multiply(subject).sum(axis=1)
        both_named &= subject.multiply(this.name).multiply(this.title).sum(axis=1) > 0
    # Of equal bodies, only those that the exact method found to differ in subject get this far.
    same_body = np.equal(*texts.body[pairs.T])
    return np.asarray(same_body | both_named | (in_subjects > differences.sum(axis=1) / 2 + 1))


class _Side(NamedTuple):
    name: Sparse
    title: Sparse
    description: Sparse
    body: Sparse
    length: NDArray[np.uint32]

    @classmethod
    def of(cls, texts: Texts, rows: Positions) -> "_Side":
        body = texts.body[rows]
        return cls(
            name=texts.names[rows],
            title=texts.bodies.titles[body],
            description=texts.descriptions[rows],
            body=texts.bodies.counts[body],
            length=texts.bodies.lengths[body],
        )


def _overlap(texts: Texts, left: Positions, right: Positions) -> tuple[Values, Values]:
    """Estimate containment from the range of hashes in which both samples are complete."""
    a, b = texts.bodies.samples[left], texts.bodies.samples[right]
    limit = np.minimum(np.minimum(a[:, -1:], b[:, -1:]), PADDING - 1)
    row = np.arange(len(a), dtype=np.uint64)[:, None] << 32
    needles, haystack = row | a, (row | b).ravel()
    in_a, in_b = a <= limit, b <= limit
    shared = in_a & (haystack.take(np.searchsorted(haystack, needles), mode="clip") == needles)

    rarity_a, rarity_b = texts.shingle_rarity[left], texts.shingle_rarity[right]
    rare_shared, rare_a, rare_b, all_shared, all_a, all_b = (
        weights.sum(axis=1, dtype=np.uint32).astype(np.float64)
        for weights in (rarity_a * shared, rarity_a * in_a, rarity_b * in_b, shared, in_a, in_b)
    )
    plain = _ratio(all_shared, np.sqrt(all_a * all_b))
    discounted = _ratio(rare_shared, np.sqrt(rare_a * rare_b))
    return _ratio(rare_shared, np.minimum(rare_a, rare_b)), np.maximum(plain - discounted, 0)


def _subject(texts: Texts, this: _Side, other: _Side) -> tuple[Values, Values]:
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


def _cosine(texts: Texts, a: Sparse, b: Sparse) -> Values:
    def weight(bag: Sparse) -> Values:
        row = np.repeat(np.arange(bag.shape[0]), np.diff(bag.indptr))
        total = np.bincount(row, texts.word_rarity[bag.indices] ** 2, bag.shape[0])
        return np.asarray(total, np.float64)

    return _ratio(weight(a.multiply(b)), np.sqrt(weight(a) * weight(b)))


def _log_scale(share: Values | float) -> Values:
    return np.asarray(np.log(share + 0.02) / 3)


def _ratio(part: NDArray[np.number], whole: NDArray[np.number]) -> Values:
    return np.asarray(part / np.maximum(whole, 1e-9), np.float64)


@dataclass(frozen=True)
class Calibration:
    """What one embedding model's cosines mean. They do not carry over to another model."""

    nominates: float = -1
    """The least cosine at which a neighbour is compared."""
    weight: float = 0
    neutral: float = 0
    """A cosine above this adds to the odds, by `weight`; one below takes from them."""


@dataclass(frozen=True)
class Model:
    bias: float
    weights: dict[str, float]
    embeddings: dict[str, Calibration]

    def calibration(self, embedding_model: str) -> Calibration:
        return self.embeddings.get(embedding_model, Calibration())

    def chance(self, texts: Texts, pairs: Pairs, evidence: Values | float = 0) -> Values:
        """`evidence` is in log odds, from beyond the two texts."""
        odds = np.full(len(pairs), self.bias, np.float64) + evidence
        for start in range(0, len(pairs), _CHUNK):
            part = slice(start, start + _CHUNK)
            found = measure(texts, pairs[part])
            for name, values in found._asdict().items():
                odds[part] += self.weights[name] * values
            odds[part] = np.minimum(odds[part], np.where(unrelated(found), _UNRELATED_ODDS, np.inf))
            plausible = start + np.flatnonzero(expit(odds[part]) >= BORDERLINE[0])
            odds[plausible[same_template(texts, pairs[plausible])]] = -np.inf
        return np.asarray(expit(odds))


@functools.cache
def shipped_model() -> Model:
    stored = json.loads(SHIPPED.read_text(encoding="utf-8"))
    embeddings = {name: Calibration(**fields) for name, fields in stored.pop("embeddings").items()}
    return Model(embeddings=embeddings, **stored)
