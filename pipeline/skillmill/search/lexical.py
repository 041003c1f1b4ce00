"""BM25 over name, description and body, weighted for tasks that are pages long."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skillmill.core.languages import is_foreign, is_plainly_english
from skillmill.index.postings import Field, Postings
from skillmill.index.terms import count_terms

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]

_FIELDS = {
    # Weight, then BM25's k1 and b. A long body matches a long task by chance, hence its b.
    Field.NAME: (0.5, 1.0, 0.75),
    Field.DESCRIPTION: (0.8, 1.0, 0.6),
    Field.BODY: (1.0, 3.0, 0.9),
}
_RARITY = 1.5
"""The power of IDF. At 1, a long task's many ordinary words outweigh its few rare ones."""
_ENGLISH_TERM = 0.8
"""How much of the corpus's share of English skills the users of an English term have, at least."""
_FOREIGN_TERM = 0.7
_FEW_SKILLS = 10
"""Added to the size of each language, so that one with few skills still has rare terms."""

_FILE_TYPE = re.compile(r"\.([A-Za-z][A-Za-z0-9]{1,5})\b", re.ASCII)


@dataclass(frozen=True)
class Terms:
    """The terms of a task that some skill uses, in descending order of weight."""

    weights: Floats
    rarity: Floats
    """IDF, scaled so that a term of one skill has about 1 in a corpus of any size."""
    is_file_type: NDArray[np.bool_]
    spans: NDArray[np.int64]
    """For each term and field, where its postings start and end."""
    is_foreign: bool
    """The task is not in English."""


@dataclass(frozen=True)
class Named:
    """The skills whose names have no term that the task lacks."""

    rows: Rows
    rarity: Floats
    is_file_type: NDArray[np.bool_]
    """The name is the extension of a file in the task, as `xlsx` is of `sales.xlsx`."""


class Lexicon:
    def __init__(self, postings: Postings, languages: Sequence[str]) -> None:
        self._postings = postings
        # English is numbered 0, whether or not any skill is in it.
        numbers = {code: at for at, code in enumerate(dict.fromkeys(["en", *languages]))}
        self._languages = np.array([numbers[code] for code in languages], np.uint8)
        self._speakers = np.bincount(self._languages, minlength=1)
        self.rarest = math.log(postings.size + 2) ** _RARITY
        """About the weight of a term that one skill alone uses."""
        self._saturation = {}
        for field, (_, k1, b) in _FIELDS.items():
            lengths = postings.lengths[field]
            mean = max(lengths.sum() / max(postings.size, 1), 1)
            self._saturation[field] = (k1 * (1 - b + b * lengths / mean)).astype(np.float32)

    def terms(self, task: str) -> Terms:
        counts = count_terms(task)
        keys = np.array(list(counts), np.uint32)[:, None] + np.arange(len(Field), dtype=np.uint32)
        sides = (np.searchsorted(self._postings.keys, keys, side) for side in ("left", "right"))
        spans = self._postings.starts[np.stack(list(sides), axis=-1)]
        users = (spans[..., 1] - spans[..., 0]).max(axis=1)
        idf = self._idf(users)
        worth, foreign = idf**_RARITY, False
        if not is_plainly_english(task):
            is_english, worth_abroad = self._by_language(spans)
            # The model of languages is slow to load, and is not needed if every word is English.
            if foreign := not (task.isascii() and is_english.all()) and is_foreign(task):
                worth = np.where(is_english, worth, worth_abroad)
        repeats = np.array(list(counts.values()))
        weights = np.where(users > 0, worth * repeats / (repeats + 1), 0).astype(np.float32)
        rarity = (idf / np.log(self._postings.size + 2)).astype(np.float32)
        types = count_terms(" ".join(_FILE_TYPE.findall(task)))
        is_file_type = np.array([term in types for term in counts], bool)
        kept = np.argsort(-weights, kind="stable")[: np.count_nonzero(users)]
        return Terms(weights[kept], rarity[kept], is_file_type[kept], spans[kept], foreign)

    def _idf(self, users: NDArray[np.number]) -> NDArray[np.float64]:
        return np.asarray(np.log1p((self._postings.size - users + 0.5) / (users + 0.5)))

    def _by_language(
        self, spans: NDArray[np.int64]
    ) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        """Tell which terms are English, and weigh each by its rarity in the language that uses it.

        "Para" is rare in the corpus and in every Spanish skill. By its IDF, any Spanish skill
        would answer a Spanish task better than the right English one.
        """
        users = np.zeros((len(spans), len(self._speakers)))
        for term, fields in enumerate(spans.tolist()):
            widest = max((self._postings.skills[start:end] for start, end in fields), key=len)
            users[term] = np.bincount(self._languages[widest], minlength=len(self._speakers))
        size, total = self._postings.size, users.sum(axis=1)
        is_english = users[:, 0] * size > _ENGLISH_TERM * self._speakers[0] * total
        # A term that a language's few skills all share is common too.
        shared = (users - 1) / np.maximum(self._speakers, 1)
        usage = np.maximum(users / (self._speakers + _FEW_SKILLS), shared).max(axis=1)
        return is_english, _FOREIGN_TERM * self._idf(np.maximum(total, usage * size)) ** _RARITY

    def named(self, terms: Terms) -> Named:
        starts, ends = terms.spans[:, Field.NAME].T
        sizes = ends - starts
        term = np.repeat(np.arange(len(sizes)), sizes)
        places = np.arange(len(term)) + (ends - np.cumsum(sizes))[term]
        rows, skill = np.unique(self._postings.skills[places], return_inverse=True)
        counts = self._postings.counts[places]
        lengths = self._postings.lengths[Field.NAME][rows]
        whole = np.bincount(skill, counts) == lengths
        is_file_type = np.bincount(skill, counts * terms.is_file_type[term]) == lengths
        rarity = np.bincount(skill, terms.rarity[term]).astype(np.float32)
        return Named(rows[whole].astype(np.intp), rarity[whole], is_file_type[whole])

    def scores(self, terms: Terms) -> Floats:
        """Score every skill."""
        scores = np.zeros(self._postings.size, np.float32)
        for weight, spans in zip(terms.weights.tolist(), terms.spans.tolist(), strict=True):
            for field, (start, end) in zip(Field, spans, strict=True):
                if start < end:
                    rows = self._postings.skills[start:end].astype(np.intp)
                    counts = self._postings.counts[start:end]
                    gains = counts / (counts + self._saturation[field][rows])
                    np.add.at(scores, rows, gains * np.float32(weight * _FIELDS[field][0]))
        return scores

    def coverage(self, terms: Terms, rows: Rows) -> Floats:
        """Return what each term adds to the score of each of a few skills: a row per skill."""
        parts = np.zeros((len(rows), len(terms.weights)), np.float32)
        wanted = rows.astype(np.int32)
        for term, spans in enumerate(terms.spans.tolist()):
            for field, (start, end) in zip(Field, spans, strict=True):
                if start < end:
                    skills = self._postings.skills[start:end]
                    places = np.minimum(np.searchsorted(skills, wanted), len(skills) - 1)
                    counts = self._postings.counts[start:end][places] * (skills[places] == wanted)
                    gains = counts / (counts + self._saturation[field][rows])
                    parts[:, term] += gains * _FIELDS[field][0]
        return parts * terms.weights
