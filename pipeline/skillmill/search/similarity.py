"""How to read an embedding model's similarities, measured on a dozen sentences."""

import functools

import numpy as np

from skillmill.index.terms import unspaced_share
from skillmill.models.encoders import Encoder, Vectors
from skillmill.search.passages import PASSAGE_TOKENS

# Unrelated requests, each with its translation.
_REQUESTS = {
    "Prune the apple trees before the buds open.": "在发芽之前修剪苹果树。",
    "Add an index to the orders table.": "给订单表添加一个索引。",
    "Draft a letter to the landlord about the deposit.": "起草一封给房东的信，询问押金的事。",
    "Compute the orbit of a small satellite.": "计算一颗小卫星的轨道。",
    "Mix the vocals louder in the second chorus.": "把第二段副歌的人声调得更响。",
    "Reconcile the bank statement for March.": "核对三月份的银行对账单。",
}
_UNDERSTOOD = 0.3
"""How much nearer than chance a translation is, to a multilingual model."""
_LEAST_READABLE = 0.1


class SimilarityScale:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def above_chance(self, similarity: float) -> float:
        """Rescale so that unrelated texts get 0, which some models put above 0.7."""
        return (float(similarity) - self._chance) / (1 - self._chance)

    def readable_share(self, task: str) -> float:
        """The share of a task that the model can read. An English model finds all Chinese alike."""
        share = unspaced_share(task)
        return max(1 - share, _LEAST_READABLE) if share and not self._is_multilingual else 1.0

    @functools.cached_property
    def _english(self) -> Vectors:
        return self._encoder.encode(list(_REQUESTS), PASSAGE_TOKENS)

    @functools.cached_property
    def _chance(self) -> float:
        return min(self._compare(list(_REQUESTS))[1], 0.999)

    @functools.cached_property
    def _is_multilingual(self) -> bool:
        translated, unrelated = self._compare(list(_REQUESTS.values()))
        return (translated - unrelated) / (1 - self._chance) > _UNDERSTOOD

    def _compare(self, requests: list[str]) -> tuple[float, float]:
        """Return the mean similarity to the same request in English, and to the others."""
        similarities = self._encoder.encode(requests, PASSAGE_TOKENS, query=True) @ self._english.T
        same = np.eye(len(requests), dtype=bool)
        return float(similarities[same].mean()), float(similarities[~same].mean())
