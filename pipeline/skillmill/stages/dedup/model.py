"""The chance that two texts are duplicates: a logistic model, fitted by benchmarks/dedup.py."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from skillmill.stages.dedup.candidates import Pairs
from skillmill.stages.dedup.features import Values, measure, same_template, unrelated
from skillmill.stages.dedup.texts import Texts

SHIPPED = Path(__file__).with_name("model.json")

LIKELY = 0.5
BORDERLINE = (0.15, 0.85)
"""The chances between which an LLM, if there is one, has the last word."""

_UNRELATED_ODDS = -1.0
"""The highest log odds for two skills on one topic with little text in common: an LLM's call."""

_CHUNK = 2048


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
