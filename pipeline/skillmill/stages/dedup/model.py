"""The chance that two texts are duplicates: a logistic model, fitted by benchmarks/dedup.py."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skillmill.stages.dedup.clusters import Pairs, Values
from skillmill.stages.dedup.features import CHUNK, Features, log_scale, measure
from skillmill.stages.dedup.texts import Texts
from skillmill.stages.dedup.vetoes import vetoed

SHIPPED = Path(__file__).with_name("model.json")

LIKELY = 0.5
BORDERLINE = (0.15, 0.85)
"""The chances between which an LLM, if there is one, has the last word."""

_UNRELATED_ODDS = -1.0
"""The highest log odds for two skills on one topic with little text in common: an LLM's call."""

_COPIED = 0.3
"""The share of the shorter body, code included, from which one skill may come from the other."""
_REWRITTEN, _REWRITTEN_NAMESAKE = 0.1, 0.02
"""The share of its prose that does as well: under another name, and under the same."""


class Thresholds(NamedTuple):
    least: float
    """A pair with a lower chance stays apart."""
    likely: float
    """Where the model merges, if no LLM answers."""
    sure: float
    """From here on no LLM is asked."""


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
        for start in range(0, len(pairs), CHUNK):
            part = slice(start, start + CHUNK)
            found = measure(texts, pairs[part])
            for name, values in found._asdict().items():
                odds[part] += self.weights[name] * values
            odds[part] = np.minimum(odds[part], _highest_odds(found))
            plausible = start + np.flatnonzero(expit(odds[part]) >= BORDERLINE[0])
            odds[plausible[vetoed(texts, pairs[plausible])]] = -np.inf
        return np.asarray(expit(odds))


@dataclass(frozen=True)
class Rule:
    """What merges two texts."""

    model: Model
    threshold: float | None = None
    asks_llm: bool = False

    @property
    def at(self) -> Thresholds:
        likely = self.threshold or LIKELY
        if self.asks_llm:
            return Thresholds(BORDERLINE[0], likely, self.threshold or BORDERLINE[1])
        return Thresholds(likely, likely, likely)


def _highest_odds(found: Features) -> Values:
    least = np.where(found.name >= 0.999, _REWRITTEN_NAMESAKE, _REWRITTEN)
    related = (found.containment >= log_scale(_COPIED)) | (found.prose >= log_scale(least))
    return np.where(related, np.inf, _UNRELATED_ODDS)


@functools.cache
def shipped_model() -> Model:
    stored = json.loads(SHIPPED.read_text(encoding="utf-8"))
    embeddings = {name: Calibration(**fields) for name, fields in stored.pop("embeddings").items()}
    return Model(embeddings=embeddings, **stored)
