"""Fuse words and meaning into one order.

Scores are fused rather than ranks, since how far a skill leads says more than that it leads. The
weights are in points; docs/measurements.md says how they were chosen.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skillmill.models.encoders import MAX_TOKENS, Encoder, Vectors
from skillmill.search.catalog import Catalog, Mask
from skillmill.search.dense import SimilarityScale, VectorSearch
from skillmill.search.lexical import Floats, Lexicon, Rows, Terms
from skillmill.search.queries import PASSAGE_TOKENS, split_passages

_CANDIDATES = 150
"""How many skills each index puts forward."""

_WORDS = 10.0
_WORDS_CURVE = 5.0
"""Points for words grow logarithmically, so that a skill for a second need stays in reach."""
_NEAREST_PASSAGE = 0.55
_WHOLE_TASK = 0.25
_ANY_TASK = -0.2
_TELLING = 0.5
"""The lexical score, in rarest terms, at which a foreign task's words earn all their points."""
_UNREADABLE = 0.1
"""What is left of the points for meaning, for a task that the model cannot read."""
_NAMED = 2.0
_RARE_NAME = 0.6
"""The rarity at which a name in the task earns all of `_NAMED`."""
_FILE_TYPE = 10.0
_REPEATED_NAME = -5.0

# Skills that are near to these sentences are near to every task, and so to none in particular.
_BOILERPLATE = (
    "Write the results to a JSON file in the following format.",
    "Read the input file, complete the task and save the output.",
    "Make sure that your answer meets all of the requirements below.",
    "You need to write a script, run it, and report what you find.",
)


@dataclass(frozen=True)
class Ranking:
    """The candidates for one task, best first."""

    passages: list[str]
    terms: Terms
    rows: Rows
    scores: Floats
    vectors: Vectors
    similarities: Floats
    """The similarity of each candidate to each passage."""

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
        # The notes on a task follow its search, and need the same vectors.
        self._embed = functools.lru_cache(1)(self._embed_passages)
        self._dense = VectorSearch(catalog.vectors)
        self._any_task = encoder.encode(_BOILERPLATE, PASSAGE_TOKENS, query=True).mean(axis=0)
        self.lexicon = Lexicon(catalog.postings, catalog.languages)
        self.scale = SimilarityScale(encoder)

    def rank(self, task: str, k: int, mask: Mask | None) -> Ranking:
        """Rank at least `k` skills, if as many pass the mask."""
        passages, asked, whole = self._embed(task)
        terms = self.lexicon.terms(task)
        if not self._catalog.entries:
            return Ranking(passages, terms, np.arange(0), whole[:0], asked[:0], asked[:0])

        words = self.lexicon.scores(terms)
        names = self.lexicon.named(terms)
        named = _NAMED * np.minimum(names.rarity / _RARE_NAME, 1)
        named += _FILE_TYPE * np.minimum(names.rarity, 1) * names.is_file_type
        count = min(max(k, _CANDIDATES), len(words))
        shortlists = (
            self._dense.nearest(whole, count, mask),
            _highest(words, count, mask),
            names.rows[_highest(named, count, None if mask is None else mask[names.rows])],
        )
        rows = np.unique(np.concatenate(shortlists))

        vectors = self._dense.vectors(rows)
        in_words, in_meaning = self._trust(words, terms)
        scores = in_words * _word_points(words, rows)
        scores += in_meaning * self._meaning_points(vectors, asked, whole)
        _, places, among_named = np.intersect1d(rows, names.rows, True, True)
        scores[places] += named[among_named]
        ranking = Ranking(passages, terms, rows, scores, vectors, vectors @ asked.T)
        return self._without_repeats(ranking.reordered(scores))

    def similarities(self, task: str, summaries: Sequence[str]) -> Floats:
        """Compare a whole task with skills that need not be in the index."""
        whole = self._embed(task)[2]
        found: Floats = self._encoder.encode(summaries, MAX_TOKENS) @ whole / np.linalg.norm(whole)
        return found

    def _embed_passages(self, task: str) -> tuple[list[str], Vectors, Vectors]:
        passages = split_passages(task)
        asked = self._encoder.encode(passages, PASSAGE_TOKENS, query=True)
        # A task tends to state its subject first, and formats and rules after.
        return passages, asked, (np.arange(1, len(asked) + 1, dtype=np.float32) ** -0.5) @ asked

    def _trust(self, words: Floats, terms: Terms) -> tuple[float, float]:
        """Return the share of their points that words and meaning keep."""
        if not terms.is_foreign:
            return 1, 1
        if not self.scale.can_read(terms):
            return 1, _UNREADABLE
        # The task may share no word with the right skill, and a trifle with some other.
        return min(1, float(words.max()) / (_TELLING * self.lexicon.rarest)), 1

    def _meaning_points(self, vectors: Vectors, asked: Vectors, whole: Vectors) -> Floats:
        """Count in standard deviations of the corpus, which mean the same for any model."""
        targets = np.vstack([whole, self._any_task, asked]).T

        def measures(skills: Vectors) -> Floats:
            products = skills @ targets
            return np.column_stack([products[:, :2], products[:, 2:].max(axis=1)])

        usual = measures(self._dense.sample)
        standard = (measures(vectors) - usual.mean(axis=0)) / (usual.std(axis=0) + 1e-6)
        points: Floats = standard @ np.array([_WHOLE_TASK, _ANY_TASK, _NEAREST_PASSAGE], np.float32)
        return points

    def _without_repeats(self, ranking: Ranking) -> Ranking:
        """Move a skill down if a better one has its name: an agent can install only one."""
        names = [self._catalog.entries[row].name.casefold() for row in ranking.rows.tolist()]
        first = {name: place for place, name in reversed(list(enumerate(names)))}
        repeats = np.array([first[name] != place for place, name in enumerate(names)], np.float32)
        return ranking.reordered(ranking.scores + _REPEATED_NAME * repeats)


def _word_points(words: Floats, rows: Rows) -> Floats:
    usual = words.mean()
    lead = np.maximum(words[rows] - usual, 0) / max(words.max() - usual, 1e-6)
    return np.asarray(_WORDS * np.log1p(_WORDS_CURVE * lead) / np.log1p(_WORDS_CURVE), np.float32)


def _highest(scores: Floats, count: int, mask: Mask | None) -> Rows:
    # Setting the zeros aside first is faster: selection is slow among many equal values.
    rows = np.flatnonzero(scores > 0 if mask is None else mask & (scores > 0))
    if len(rows) > count:
        return rows[np.argpartition(-scores[rows], count)[:count]]
    return rows
