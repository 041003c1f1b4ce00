"""Fuse words and meaning into one order."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skillmill.embed.encoders import Encoder, Vectors
from skillmill.match.catalog import Catalog, Mask
from skillmill.match.dense import Rows, Space
from skillmill.match.lexical import Floats, Lexicon, Terms
from skillmill.match.passages import PASSAGE_TOKENS, split_passages

_CANDIDATES = 100
"""From each of the two indexes."""
_NAMESAKE = 0.5


@dataclass(frozen=True)
class Ranking:
    """The candidates for one task, best first."""

    passages: list[str]
    terms: Terms
    rows: Rows
    scores: Floats
    vectors: Vectors
    similarities: Floats
    """Of each candidate to each passage."""

    def reordered(self, scores: Floats) -> Self:
        order = np.argsort(-scores, kind="stable")
        return replace(
            self,
            rows=self.rows[order],
            scores=scores[order],
            vectors=self.vectors[order],
            similarities=self.similarities[order],
        )


class Ranker:
    def __init__(self, catalog: Catalog, encoder: Encoder) -> None:
        self._catalog = catalog
        self._encoder = encoder
        self._space = Space(catalog.vectors)
        self.lexicon = Lexicon(catalog.postings)

    def rank(self, task: str, k: int, mask: Mask | None) -> Ranking:
        """Rank at least `k` skills, if as many pass the mask."""
        passages = split_passages(task)
        asked = self._encoder.encode(passages, PASSAGE_TOKENS, query=True)
        terms = self.lexicon.terms(task)
        words = self.lexicon.scores(terms)
        count = min(max(k, _CANDIDATES), len(words) + 1)
        near = self._space.nearest(asked.mean(axis=0)[None], count, mask)
        rows = np.union1d(near, _highest(words, count, mask))
        vectors = self._space.vectors(rows)
        similarities = vectors @ asked.T
        scores = words[rows] / words[rows].max(initial=1e-6) + 2 * similarities.max(axis=1)
        ranking = Ranking(passages, terms, rows, scores, vectors, similarities).reordered(scores)
        seen = set()
        scores = ranking.scores.copy()
        for place, row in enumerate(ranking.rows):
            name = self._catalog.entries[row].name.casefold()
            scores[place] -= _NAMESAKE * (name in seen)
            seen.add(name)
        return ranking.reordered(scores)


def _highest(scores: Floats, count: int, mask: Mask | None) -> Rows:
    rows = np.arange(len(scores)) if mask is None else np.flatnonzero(mask)
    if len(rows) <= count:
        return rows
    return rows[np.argpartition(-scores[rows], count)[:count]]
