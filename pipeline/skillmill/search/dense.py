"""The nearest skills in meaning, and what an embedding model's similarities are worth."""

import functools
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import faiss
import numpy as np

from skillmill.index.vectors import Index
from skillmill.models.encoders import Encoder, Vectors
from skillmill.search.catalog import Mask
from skillmill.search.lexical import Rows, Terms
from skillmill.search.queries import PASSAGE_TOKENS

_SAMPLE = 1024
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


class VectorSearch:
    """Over the shards of an index, whose rows follow each other."""

    def __init__(self, shards: Sequence[Index]) -> None:
        self._shards = [_Shard(index) for index in shards]
        self._starts = np.cumsum([0, *(index.ntotal for index in shards)])
        self._width, size = shards[0].d, self._starts[-1]
        self.sample = self.vectors(np.arange(0, size, size // _SAMPLE + 1))
        """Vectors from all over the corpus, to tell what an ordinary similarity is."""

    def vectors(self, rows: Rows) -> Vectors:
        found = np.empty((len(rows), self._width), np.float32)
        for shard, (start, end) in zip(self._shards, pairwise(self._starts), strict=True):
            own = (start <= rows) & (rows < end)
            found[own] = shard.vectors(rows[own] - start)
        return found

    def nearest(self, target: Vectors, count: int, mask: Mask | None) -> Rows:
        """Return `count` rows, or all that pass the mask if they are fewer."""
        found = [
            start + shard.nearest(target, count, None if mask is None else mask[start:end])
            for shard, (start, end) in zip(self._shards, pairwise(self._starts), strict=True)
        ]
        if len(found) == 1:
            return np.asarray(found[0])
        rows: Rows = np.concatenate(found)
        return rows[np.argsort(-self.vectors(rows) @ target, kind="stable")[:count]]


class _Shard:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._has_lists = isinstance(index, faiss.IndexIVF)
        if self._has_lists:
            index.make_direct_map()

    def vectors(self, rows: Rows) -> Vectors:
        found: Vectors = self._index.reconstruct_batch(rows)
        return found

    def nearest(self, target: Vectors, count: int, mask: Mask | None) -> Rows:
        kind = faiss.SearchParametersIVF if self._has_lists else faiss.SearchParameters
        parameters: Any = kind()
        passing = self._index.ntotal
        if mask is not None:
            # FAISS keeps only pointers, so both must outlive the search.
            bits = np.packbits(mask, bitorder="little")
            parameters.sel = _selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            passing = np.count_nonzero(mask)
        if self._has_lists:
            # Under a filter, it takes more lists to meet the usual number of skills.
            parameters.nprobe = math.ceil(self._index.nprobe * self._index.ntotal / max(passing, 1))
            rows = self._search(target, count, parameters)
            if len(rows) >= min(count, passing):
                return rows
            parameters.nprobe = self._index.nlist
        return self._search(target, count, parameters)

    def _search(self, target: Vectors, count: int, parameters: object) -> Rows:
        _, rows = self._index.search(target[None], count, params=parameters)
        found: Rows = rows[rows >= 0]
        return found


class SimilarityScale:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def above_chance(self, similarity: float) -> float:
        """Rescale so that unrelated texts get 0, which some models put above 0.7."""
        return (float(similarity) - self._chance) / (1 - self._chance)

    def can_read(self, task: Terms) -> bool:
        """An English model finds all Chinese alike, and all Spanish."""
        return not task.is_foreign or self._is_multilingual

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
